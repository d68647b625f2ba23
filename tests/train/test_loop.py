import json
import math
import os
import random
import shutil
import signal
import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file

import pixlm
from pixlm.families import get_family
from pixlm.families.blocks import MaskedObjective
from pixlm.train import loop, state
from pixlm.train.schedule import Schedule
from pixlm.train.settings import TrainingConfig

LOOPBACK = "lo0" if sys.platform == "darwin" else "lo"


def weights(folder):
    return load_file(folder / "model.safetensors")


def assert_same_weights(first, second, tolerance=0.0):
    torch.testing.assert_close(weights(first), weights(second), atol=tolerance, rtol=0)


def test_published_checkpoints_get_the_papers_tables():
    pretraining = get_family("pixel").training("pretraining", None, {})
    assert (pretraining.learning_rate, pretraining.epochs, pretraining.batch_size) == (1.875e-5, 15, 32)
    assert (pretraining.weight_decay, pretraining.schedule, pretraining.warmup_share) == (
        0.05,
        "cosine",
        0.05,
    )
    stages = [
        get_family("pixel").training(stage, None, {}) for stage in ("classification", "entities", "tagging")
    ]
    assert [(each.batch_size, each.max_length, each.patience) for each in stages] == [
        (32, 256, 20),
        (64, 196, 5),
        (64, 256, 5),
    ]
    assert get_family("units").training("pretraining", "units", {"steps": 5}).minutes is None


@pytest.mark.parametrize("name", ["linear", "cosine"])
def test_the_rate_follows_transformers_schedule_but_wastes_no_step_at_zero(name):
    from transformers import get_scheduler

    schedule = Schedule(TrainingConfig(steps=50, warmup_steps=10, schedule=name, learning_rate=1), 100, 0)
    rate = get_scheduler(name, torch.optim.SGD([torch.zeros(1)], 1), 10, 50).lr_lambdas[0]
    expected = [rate(step + (step < 10)) for step in range(50)]
    assert [schedule.learning_rate(step, 0) for step in range(50)] == pytest.approx(expected)


@pytest.mark.parametrize("budget", [{"steps": 63}, {"minutes": 63 / 60}])
def test_a_warm_up_longer_than_the_run_takes_a_third_of_it(budget):
    schedule = Schedule(TrainingConfig(**budget, warmup_steps=100, learning_rate=1), 100, 0)
    rates = [schedule.learning_rate(step, seconds=step) for step in range(63)]
    # The clock is read before a step, so a budget in minutes peaks one step later.
    rising = [max(0.01, (step + ("steps" in budget)) / 21) for step in range(21)]
    assert rates == pytest.approx(rising + [1 - step / 42 for step in range(42)])


def test_frozen_weights_stay_as_they_are_in_that_stage_only(toy, tmp_path):
    task = {"task": toy.tags, "finetuning": {"steps": 1}}
    pixlm.adapt(toy.corpus, tmp_path / "run", start=toy.units, steps=2, freeze="context", **task)
    start, adapted, tuned = map(weights, (toy.units, tmp_path / "run/model", tmp_path / "run/task"))
    # Pre-training never trains the table, which counted vectors stand in for.
    kept = ("context.", "units.table", "units.from_hashes.")
    assert all(torch.equal(start[name], adapted[name]) == name.startswith(kept) for name in start)
    assert not torch.equal(adapted["context.top.weight"], tuned["context.top.weight"])
    with pytest.raises(pixlm.PixlmError, match=r"names include .*units\.table"):
        pixlm.adapt(toy.corpus, tmp_path / "typo", start=toy.units, steps=1, freeze="contxt")


def test_each_epoch_is_another_order_of_all_examples():
    schedule = Schedule(TrainingConfig(epochs=2, batch_size=4), 10, 0)
    first, second = (
        [int(i) for step in steps for i in schedule.indices(step)] for steps in ((0, 1, 2), (3, 4, 5))
    )
    assert sorted(first) == sorted(second) == list(range(10)) and first != second
    assert schedule.progress(5, 0) < schedule.progress(6, 0) == 1


def test_a_budget_in_minutes_ends_the_run(toy, tmp_path, monkeypatch):
    clock = type("Clock", (), {"now": 0, "monotonic": lambda self: self.now})()
    step = loop.Trainer.step
    monkeypatch.setattr(loop, "time", clock)
    monkeypatch.setattr(
        loop.Trainer, "step", lambda self: (step(self), setattr(clock, "now", clock.now + 10))
    )
    assert pixlm.adapt(toy.corpus, tmp_path, start=toy.units, minutes=2)["pretraining"]["steps"] == 12


def test_slow_dev_scores_leave_most_of_the_minutes_to_training(toy, tmp_path, monkeypatch):
    clock = type("Clock", (), {"now": 0, "monotonic": lambda self: self.now})()
    monkeypatch.setattr(loop, "time", clock)

    def slowed(method, seconds):
        return lambda self: (method(self), setattr(clock, "now", clock.now + seconds))[0]

    monkeypatch.setattr(loop.Trainer, "step", slowed(loop.Trainer.step, 2))
    monkeypatch.setattr(MaskedObjective, "validate", slowed(MaskedObjective.validate, 10))
    training = pixlm.adapt(toy.corpus, tmp_path, start=toy.units, minutes=2)["pretraining"]
    assert training["steps"] >= 40 and training["dev_curve"][-1]["step"] == training["steps"]


def test_patience_stops_early_and_the_best_weights_are_kept(toy, tmp_path, monkeypatch):
    from pixlm.tasks.supervised import Supervised

    # The later scores are those of the blends with the linear path.
    scores, seen = iter([0, 50, 70, 60, 65, *[80] * 9]), []

    def validate(self):
        seen.append(self.model.head.weight.detach().clone())
        return {self.metric: next(scores)}

    monkeypatch.setattr(Supervised, "validate", validate)
    results = pixlm.finetune(toy.units, toy.tags, tmp_path, epochs=10, patience=2)
    assert results["finetuned"]["training"]["epochs"] == 4
    assert torch.equal(weights(tmp_path / "task")["head.weight"], seen[2])


@pytest.mark.parametrize("start", ["units", "pixel"])
def test_zero_steps_leave_every_weight_as_loaded(toy, tmp_path, start):
    pixlm.adapt(toy.corpus, tmp_path, start=getattr(toy, start), steps=0)
    assert_same_weights(tmp_path / "model", getattr(toy, start))


def test_bfloat16_trains_like_float32(toy, tmp_path):
    for start in (toy.units, toy.pixel):
        losses = [
            pixlm.adapt(toy.corpus, tmp_path / f"{start.name}{name}", start=start, steps=3, precision=name)
            for name in ("float32", "bfloat16")
        ]
        first, second = (each["pretraining"]["best"]["loss"] for each in losses)
        assert first != second and math.isclose(first, second, rel_tol=0.02)


def test_a_hosts_own_signal_handler_still_decides(toy, tmp_path, monkeypatch):
    heard, step = [], loop.Trainer.step
    monkeypatch.setattr(loop.Trainer, "step", lambda self: (step(self), signal.raise_signal(signal.SIGTERM)))
    earlier = signal.signal(signal.SIGTERM, lambda *_: heard.append(any(tmp_path.glob("unfinished/*.pt"))))
    try:
        pixlm.adapt(toy.corpus, tmp_path, start=toy.units, steps=2)
    finally:
        signal.signal(signal.SIGTERM, earlier)
    assert heard == [True, True]


def test_tensorboard_gets_the_curves(toy, tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    results = pixlm.adapt(toy.corpus, tmp_path, start=toy.units, steps=5, tracker="tensorboard")
    events = EventAccumulator(str(tmp_path / "logs" / "pretraining" / "pixlm")).Reload()
    expected = [point["loss"] for point in results["pretraining"]["dev_curve"]]
    assert [event.value for event in events.Scalars("dev/loss")] == pytest.approx(expected)


def adapt_arguments(toy, out):
    task = ["--task", toy.topics, "--task-set", "steps=6", "--task-set", "batch_size=16"]
    return ["adapt", toy.corpus, "--from", toy.units, "--steps", 8, *task, "--out", out]


# Runs the command line, and signals itself at one of the 20 steps of the three trainings.
SIGNALLED = """
import itertools, os, sys
from pixlm.cli.app import main
from pixlm.train import loop
loop.SAVE_EVERY_SECONDS, loop._MOST_TIME_SAVING = 0, float("inf")
step, count = loop.Trainer.step, itertools.count()
def signalling(self):
    step(self)
    if next(count) == int(sys.argv[2]):
        os.kill(os.getpid(), int(sys.argv[1]))
loop.Trainer.step = signalling
main(sys.argv[3:])
"""


@pytest.fixture(scope="module")
def unbroken(toy, tmp_path_factory):
    out = tmp_path_factory.mktemp("unbroken")
    pixlm.adapt(
        toy.corpus, out, start=toy.units, steps=8, task=toy.topics, finetuning={"steps": 6, "batch_size": 16}
    )
    return out


def assert_same_run(first, second):
    for name in ("model", "task"):
        assert_same_weights(first / name, second / name)
    ours, theirs = (json.loads((folder / "results.json").read_text()) for folder in (first, second))
    for stage in ("before", "after"):
        assert ours[stage]["test"] == theirs[stage]["test"]
        assert ours[stage]["training"]["train_curve"] == theirs[stage]["training"]["train_curve"]
    assert sorted(path.name for path in first.iterdir()) == sorted(path.name for path in second.iterdir())


@pytest.mark.parametrize(
    ("number", "steps"),
    [(signal.SIGKILL, range(1, 8)), (signal.SIGTERM, range(8, 13)), (signal.SIGINT, range(14, 19))],
)
def test_a_stopped_run_resumes_to_the_same_weights(toy, unbroken, tmp_path, cli, number, steps):
    arguments = adapt_arguments(toy, tmp_path)
    command = [sys.executable, "-c", SIGNALLED, int(number), random.Random(number).choice(steps), *arguments]
    stopped = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert stopped.returncode and "Traceback" not in stopped.stderr
    assert "differs from this one in: seed" in cli(*arguments, "--seed", 1).err
    resumed = cli(*arguments)
    assert resumed.code == 0 and "Resuming from step" in resumed.err
    assert_same_run(tmp_path, unbroken)


def test_a_full_disk_keeps_the_last_checkpoint(toy, unbroken, tmp_path, cli, monkeypatch):
    room = iter([True] * 3)

    def flush(path):
        if not next(room, False):
            path.write_bytes(b"half")
            raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(loop, "SAVE_EVERY_SECONDS", 0)
        patch.setattr(loop, "_MOST_TIME_SAVING", math.inf)
        patch.setattr(state, "flush_to_disk", flush)
        failed = cli(*adapt_arguments(toy, tmp_path))
    assert failed.code == 1 and "No space left" in failed.err and "same command" in failed.err
    assert "Resuming from step 3" in cli(*adapt_arguments(toy, tmp_path)).err
    assert_same_run(tmp_path, unbroken)


@pytest.mark.parametrize("zeros", [b"", b"\0" * 1000], ids=["truncated", "zeroed"])
def test_a_damaged_state_names_its_remedy_which_then_works(toy, unbroken, tmp_path, cli, monkeypatch, zeros):
    step = loop.Trainer.step
    with monkeypatch.context() as patch:
        patch.setattr(loop.Trainer, "step", lambda self: (step(self), signal.raise_signal(signal.SIGINT)))
        cli(*adapt_arguments(toy, tmp_path))
    (path,) = tmp_path.rglob("pretraining.pt")
    whole = path.read_bytes()
    cut = len(whole) // 4
    path.write_bytes(whole[:cut] + (zeros and zeros + whole[cut + len(zeros) :]))
    refused = cli(*adapt_arguments(toy, tmp_path))
    assert refused.code == 1 and "pretraining.pt is damaged" in refused.err and "--overwrite" in refused.err
    assert cli(*adapt_arguments(toy, tmp_path), "--overwrite").code == 0
    assert_same_run(tmp_path, unbroken)


# 82 examples in batches of 27 split 14 to 13, and each epoch ends with a batch of one.
UNEVEN = """
import sys, pixlm
from pathlib import Path
out, units, pixel, corpus, tags = map(Path, sys.argv[1:6])
plain = {"adam_epsilon": 1e-3, "micro_batch_size": int(sys.argv[6]), "precision": "float32"}
for start in (units, pixel):
    pixlm.adapt(corpus, out / start.name, start=start, steps=4, batch_size=5, **plain)
    pixlm.adapt(corpus, out / start.name / "idle", start=start, steps=2, batch_size=1, **plain)
    pixlm.finetune(start, tags, out / start.name / "tags", epochs=1, batch_size=27, **plain)
"""


def test_two_processes_make_the_update_of_one(toy, tmp_path, launcher):
    starts = []
    for start in (toy.units, toy.pixel):
        # Dropout is the one thing that differs between processes.
        starts.append(shutil.copytree(start, tmp_path / start.name))
        config = json.loads((start / "config.json").read_text())
        config |= {name: 0 for name in config if "dropout" in name}
        (starts[-1] / "config.json").write_text(json.dumps(config))
    script = tmp_path / "uneven.py"
    script.write_text(UNEVEN)
    for name, prefix, micro_batch in (("one", [], 100), ("two", launcher, 2)):
        command = [
            sys.executable,
            *prefix,
            script,
            tmp_path / name,
            *starts,
            toy.corpus,
            toy.tags,
            micro_batch,
        ]
        subprocess.run(
            list(map(str, command)), check=True, env={**os.environ, "GLOO_SOCKET_IFNAME": LOOPBACK}
        )
    for start in starts:
        for model in ("model", "idle/model", "tags/task"):
            assert_same_weights(
                tmp_path / "one" / start.name / model, tmp_path / "two" / start.name / model, 1e-6
            )
        before, after = weights(start), weights(tmp_path / "two" / start.name / "model")
        assert max((before[name] - after[name]).abs().max() for name in before) > 1e-3
    results = json.loads((tmp_path / "two" / "units" / "results.json").read_text())
    assert results["pretraining"]["hardware"]["processes"] == 2
