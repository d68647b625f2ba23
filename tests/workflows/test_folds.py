"""`examples`, `folds`, the main metric of span tags, and the CRF baseline."""

import json
from collections import Counter

import numpy as np
import pytest
from seqeval.metrics import f1_score as entity_f1
from sklearn.metrics import f1_score

import pixlm
from pixlm.tasks import crf_baseline, get_task
from pixlm.tasks.sampling import Sampling
from pixlm.text.labelled import Example, TaskData
from pixlm.text.seen import Seen
from pixlm.workflows.run import Run

RNG = np.random.default_rng(1)
TEXTS = [" ".join("".join(RNG.choice(list("abcdefghiklmnop"), 5)) for _ in range(7)) for _ in range(400)]
ROWS = [Example(text, "xy"[text < "h"]) for text in TEXTS]
QUICK = {"steps": 1, "fit": False}


def table(path, rows):
    path.write_text("text\tlabel\n" + "".join(f"{text}\t{label}\n" for text, label in rows))
    return path


def arranged(train, dev=(), test=(), carved=(), kind="classification", seen=None, **sampling):
    data = TaskData(kind, list(train), list(dev), list(test), {}, carved)
    return Sampling(**sampling).apply("task", get_task(kind), data, 0, seen or Seen())


def test_each_row_is_tested_once_and_its_copies_are_in_its_fold():
    rows = ROWS[:60] + [Example(text.upper() + "!", label) for text, label in ROWS[:9]]
    final, folds = arranged(rows[:50], rows[50:55], rows[55:], folds=4)
    assert (final.train, final.dev, final.test) == (rows, [], [])
    assert sorted(row for fold in folds for row in fold.test) == sorted(rows)
    for fold in folds:
        assert sorted(fold.train + fold.test) == sorted(rows)
        train, test = ({text.lower().strip("!") for text, _ in split} for split in (fold.train, fold.test))
        assert not train & test


def test_folds_spread_each_class_and_keep_pairs_with_one_spelling_together():
    _, folds = arranged(
        [Example(text, "rare" if n < 5 else "usual") for n, text in enumerate(TEXTS[:50])], folds=5
    )
    assert [Counter(label for _, label in fold.test) for fold in folds] == [{"rare": 1, "usual": 9}] * 5
    pairs = [Example(text, TEXTS[100 + number // 2]) for number, text in enumerate(TEXTS[:40])]
    for fold in arranged(pairs, kind="transliteration", folds=3)[1]:
        assert not {latin for _, latin in fold.train} & {latin for _, latin in fold.test}


def test_folds_do_not_score_what_the_start_was_fine_tuned_on():
    _, folds = arranged(ROWS[:40], folds=3, seen=Seen().adding("train", TEXTS[:25]))
    assert sorted(row for fold in folds for row in fold.test) == sorted(ROWS[25:40])
    with pytest.raises(pixlm.PixlmError, match="too few for 3 folds"):
        arranged(ROWS[:40], folds=3, seen=Seen().adding("train", TEXTS[:39]))


@pytest.mark.parametrize(
    ("size", "carved", "folds", "count"),
    [(29, ("test",), None, 5), (30, ("test",), None, 0), (5, (), None, 0), (5, ("test",), 1, 0)],
)
def test_only_a_small_drawn_test_set_is_cross_validated_by_default(size, carved, folds, count):
    assert len(arranged(ROWS[:100], ROWS[100:110], ROWS[110 : 110 + size], carved, folds=folds)[1]) == count


def test_a_draw_of_examples_is_announced(caplog):
    with caplog.at_level("INFO", "pixlm"):
        arranged(ROWS[:40], folds=2, examples=10)
    assert caplog.text.count("Training uses 10 of the examples, drawn with seed 0.") == 1


def test_examples_are_drawn_by_seed_with_a_fifth_for_dev():
    rows = [*ROWS[:200], Example("lone", "rare")]
    small, large, other = (
        arranged(rows, ROWS[200:205], ROWS[205:], examples=count, seed=seed)[0]
        for count, seed in ((20, 0), (50, 0), (20, 1))
    )
    assert (len(large.train), len(large.dev), large.test) == (50, 10, ROWS[205:])
    assert small.train == large.train[:20] != other.train and rows[-1] in other.train
    assert set(ROWS[200:205]) < set(large.dev) and not set(large.dev) & set(large.train)
    for fold in arranged(rows, examples=20, folds=2)[1]:
        assert (len(fold.train), len(fold.dev)) == (20, 4) and not {*fold.train, *fold.dev} & {*fold.test}
    for wrong in ({"examples": 202}, {"examples": 0}, {"folds": 2.5}):
        with pytest.raises(pixlm.PixlmError, match=r"--examples|--folds"):
            arranged(rows, **wrong)


def test_a_small_file_is_cross_validated_and_the_run_resumes(toy, tmp_path, monkeypatch):
    task, out, started, train = table(tmp_path / "task.tsv", ROWS[:50]), tmp_path / "run", [], Run.train

    def interrupted_once(run, name, *rest):
        started.append(name)
        if len(started) == 3:
            raise KeyboardInterrupt
        return train(run, name, *rest)

    monkeypatch.setattr(Run, "train", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        pixlm.finetune(toy.units, task, out, **QUICK)
    results = pixlm.finetune(toy.units, task, out, **QUICK)
    assert started == [*(f"finetuning-fold-{number}" for number in (1, 2, 3, 3, 4, 5)), "finetuning"]
    answers, scores = json.loads((out / "predictions.json").read_text()), results["finetuned"]["test"]
    assert results["macro_f1"] == pytest.approx(100 * f1_score(*answers.values(), average="macro"))
    assert (scores["items"], scores["also_in_train"], len(scores["folds"])) == (50, 0, 5)
    assert {each["items"] for each in results["baselines"].values()} == {50}
    assert results["finetuned"]["training"]["examples"] == 50
    assert pixlm.evaluate(out, table(tmp_path / "sorted.tsv", sorted(ROWS[:50]))) == scores
    assert pixlm.evaluate(out, table(tmp_path / "grown.tsv", ROWS[:57]))["items"] == 7
    report = (out / "report.html").read_text()
    assert "5 folds of cross-validation" in report and "50 items were scored by cross-validation" in report


def test_adapt_with_folds_pretrains_on_none_of_the_task(toy, tmp_path):
    task = table(tmp_path / "task.tsv", ROWS[:30])
    options = {"start": toy.units, "task": task, "folds": 2, "finetuning": {"steps": 1}, **QUICK}
    results = pixlm.adapt(TEXTS[:80], tmp_path / "run", **options)
    assert results["corpora"][0]["in_task"] == 30
    before, after = (results[key]["test"] for key in ("before", "after"))
    assert (before["items"], after["items"], after["also_in_train"]) == (30, 30, 0)
    assert results["gain"]["difference"] == pytest.approx(after["macro_f1"] - before["macro_f1"])


def test_span_tags_lead_with_entities_and_a_small_test_set_is_kept(toy, tmp_path):
    results = pixlm.finetune(toy.units, toy.tags, tmp_path, examples=40, steps=4, fit=False)
    answers, tuned = json.loads((tmp_path / "predictions.json").read_text()), results["finetuned"]
    assert results["metric"] == tuned["training"]["metric"] == "entity_micro_f1"
    assert results["entity_micro_f1"] == pytest.approx(100 * entity_f1(*answers.values()))
    assert results["macro_f1"] == tuned["test"]["macro_f1"]
    assert pixlm.evaluate(tmp_path, toy.tags) == tuned["test"]
    assert results["baselines"]["CRF"]["entity_micro_f1"] == 100
    assert results["task"]["sizes"] == {"train": 40, "dev": 8, "test": 24}
    assert "these scores are rough" in (tmp_path / "report.html").read_text()


def test_the_crf_reads_context_and_trains_on_a_bounded_sample():
    rows = [
        Example([cue, text[:5], "came"], ["O", tag, "O"])
        for text, (cue, tag) in zip(TEXTS, [("Mr", "B-PER"), ("in", "B-LOC")] * 200, strict=True)
    ]
    gold = [tags for _, tags in rows[300:]]
    assert crf_baseline.crf_baseline(rows[:300], rows[300:]) == {"CRF": gold}
    sampled = crf_baseline.crf_baseline(rows[:300] * 3, rows[300:], most_words=2400)
    assert sampled == {"CRF, on 2,400 words": gold}


def test_a_study_draws_examples_and_keeps_every_fold_out_of_pretraining(toy, tmp_path):
    table(tmp_path / "task.tsv", ROWS[:40])
    (tmp_path / "corpus.txt").write_text("\n".join(TEXTS[:90]))
    recipe = tmp_path / "recipe.toml"
    text = f"""
        start = '{toy.units}'
        seeds = [1]
        fit = false
        pretraining.steps = 1
        finetuning.steps = 1
        corpora.text = "corpus.txt"
        tasks.task = {{ path = "task.tsv", folds = 2 }}
        conditions.few = {{ corpora.text = "all", grid.examples = [10, 15] }}
    """
    recipe.write_text(text)
    results = pixlm.study(recipe, tmp_path / "out")
    for count in (10, 15):
        cell = results["conditions"][f"few, examples {count}"]["task"]
        run = json.loads((tmp_path / "out" / cell["runs"][0]["folder"] / "results.json").read_text())
        assert run["task"]["sizes"] == {"train": count, "dev": count // 5, "test": 40}
        assert run["finetuned"]["test"]["also_in_train"] == 0
    assert len(results["baselines"]) == 2 * len(run["baselines"])
    recipe.write_text(text + 'conditions.joint.finetune_on = "task"')
    with pytest.raises(pixlm.PixlmError, match="need a fixed test set"):
        pixlm.study(recipe, tmp_path / "other", dry_run=True)
