import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import pixlm
from pixlm.errors import PixlmError
from pixlm.train import loop

WORDS = ["river", "smoke", "quiet", "flaming"]


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    rng = np.random.default_rng(0)
    lines = ["A<b>А河", *(" ".join(rng.choice(WORDS, 4)) for _ in range(400))]
    # Only the held-out end has a z.
    path = tmp_path_factory.mktemp("glyph") / "corpus.txt"
    path.write_text("\n".join([*lines, *["smoke river zzz"] * 20]), encoding="utf-8")
    return path


@pytest.fixture
def adapt(corpus, latin, small):
    def run(out, model=(), text=corpus, **options):
        options = {"batch_size": 16, "held_out_blocks": 40} | options
        settings = small | dict(model)
        return pixlm.adapt(text, out, start="glyph-tiny", model_settings=settings, fonts=[latin], **options)

    return run


@pytest.mark.parametrize("arm", ["glyphs", "index"])
def test_a_run_learns_to_complete_words_and_accounts_for_its_text(adapt, corpus, tmp_path, cli, arm):
    results = adapt(tmp_path, {"input": arm}, steps=150, learning_rate=1e-2, dev_samples=[20, 32])
    model = pixlm.load(tmp_path)
    predictions = model.predict(["quiet ri", "river sm"], continue_by=3)
    assert [each["continuation"] for each in predictions] == ["ver", "oke"]
    assert cli("predict", tmp_path, "smoke q", "--json").json["label"] == "u"
    assert model.embed(["a", "river"])[0] == pytest.approx(model.embed("a")[0], abs=1e-5)
    assert "z" not in model.network.vocabulary and results["test"]["outside_vocabulary"]
    assert results["test"]["accuracy"] > results["baselines"]["unigram"]["accuracy"] + 20
    assert [point["samples"] for point in results["pretraining"]["dev_curve"]][:3] == [0, 32, 480]
    (counts,) = results["corpora"]
    used = 8 * sum(counts[f"{part}_sequences"] for part in ("train", "dev", "test"))
    assert used + counts["characters_unused"] == counts["characters"] == len(corpus.read_text("utf-8")) + 1
    scores = pixlm.evaluate(tmp_path, corpus)
    assert scores["items"] + scores["skipped_as_seen"] == counts["characters"]
    # The last twentieth is scored, less its lines that repeat an earlier one.
    lines = corpus.read_text("utf-8").split("\n")
    tails = [n for n in range(len(lines)) if 0.04 < len("\n".join(lines[n:])) / counts["characters"] < 0.06]
    assert scores["items"] in {sum(len(x) + 1 for x in lines[n:] if x not in lines[:n]) for n in tails}
    assert results["cost"]["samples_per_second"] > 0
    if arm == "glyphs":
        assert results["glyphs"] == {"missing": [{"char": "河", "count": 1}], "identical": ["AА"]}
        assert "U+6CB3" in (tmp_path / "report.html").read_text("utf-8")


def test_a_stopped_run_resumes_to_the_same_weights(adapt, tmp_path, monkeypatch):
    monkeypatch.setattr("pixlm.workflows.run.write_run_report", lambda *_: None)
    options = {"epochs": 2, "curriculum": [20, 20], "regime": "incremental", "micro_batch_size": 6}
    whole = adapt(tmp_path / "whole", **options)
    step = loop.Trainer.step

    def stopping(trainer):
        if trainer.state.step == 3:
            trainer._save()
            raise KeyboardInterrupt
        step(trainer)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop.Trainer, "step", stopping)
        adapt(tmp_path / "parts", **options)
    parts = adapt(tmp_path / "parts", **options)
    assert parts["pretraining"]["dev_curve"] == whole["pretraining"]["dev_curve"]
    assert [point["samples"] for point in parts["pretraining"]["dev_curve"]] == [0, 20, 60]
    first, second = (load_file(tmp_path / name / "model/model.safetensors") for name in ("whole", "parts"))
    torch.testing.assert_close(first, second, atol=0, rtol=0)


def test_two_processes_with_micro_batches_make_the_update_of_one(corpus, latin, small, tmp_path, launcher):
    # The second step has one sequence, so one process has no share. A large epsilon keeps rounding small.
    options = {"start": "glyph-tiny", "model_settings": small, "fonts": [str(latin)], "held_out_blocks": 0}
    options |= {"steps": 3, "batch_size": 9, "curriculum": [10], "optimizer": "adamw", "adam_epsilon": 1e-2}
    options |= {"precision": "float32"}
    pixlm.adapt(corpus, tmp_path / "one", **options)
    script = tmp_path / "train.py"
    script.write_text("import json, sys, pixlm; pixlm.adapt(*sys.argv[1:3], **json.loads(sys.argv[3]))")
    arguments = [
        script,
        corpus,
        tmp_path / "two",
        json.dumps(options | {"micro_batch_size": 2, "device": "cpu"}),
    ]
    loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    subprocess.run([sys.executable, *launcher, *arguments], check=True, env=os.environ | loopback)
    one, two = (pixlm.load(tmp_path / name).network for name in ("one", "two"))
    torch.testing.assert_close(one.state_dict(), two.state_dict(), atol=2e-5, rtol=0)
    assert (two.input.body.stem[0].weight - two.untrained().input.body.stem[0].weight).abs().max() > 1e-3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"text": ["too short"]}, "Give more text"),
        ({"text": ["河水很清" * 50]}, "no glyph"),
        ({"blocks": [10**6]}, "budget"),
        ({"font_size": 9}, "resolution"),
        ({"layout": "bigram"}, "--layout"),
    ],
)
def test_mistakes_are_explained(adapt, tmp_path, options, message):
    with pytest.raises(PixlmError, match=message):
        adapt(tmp_path, steps=1, **options)


@pytest.mark.parametrize("name", ["paper3", "paper3-laptop"])
def test_the_recipes_plan(name, tmp_path, cli):
    recipe = Path(__file__).parents[2] / "recipes" / f"{name}.toml"
    parsed = tomllib.loads(recipe.read_text("utf-8"))
    files = {path: path for path in parsed["corpora"].values()}
    files |= {
        "hanzi/ids.txt": "U+6253\t打\t⿰扌丁\n",
        "mcq/ceval/val/a_val.csv": "question,A,B,answer\nq,a,b,A\n",
    }
    for path, text in files.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text, encoding="utf-8")
    outcome = cli("study", recipe, "--data", tmp_path, "--out", tmp_path / "out", "--dry-run")
    assert outcome.code == 0, outcome.err
