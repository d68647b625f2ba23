"""Nothing that a model has trained or pre-trained on is in its test set uncounted."""

import hashlib
import json
import shutil

import numpy as np
import pytest

import pixlm
from pixlm.checkpoint import load_checkpoint
from pixlm.tasks.held_out import holding_out_unseen, trained_on, with_task
from pixlm.tasks.reading import TaskOptions
from pixlm.text.labelled import Example, Shape, TaskData, read_task
from pixlm.text.seen import Seen

RNG = np.random.default_rng(0)
TEXTS = [" ".join("".join(RNG.choice(list("abcdefghiklmnop"), 5)) for _ in range(7)) for _ in range(200)]
QUICK = {"steps": 1, "fit": False}
SINGLE_SPLIT = QUICK | {"folds": 1}


def table(path, texts):
    path.parent.mkdir(exist_ok=True)
    path.write_text("text\tlabel\n" + "".join(f"{text}\t{'xy'[text < 'h']}\n" for text in texts))
    return path


def folder(path, train, dev, test):
    for split, texts in {"train": train, "dev": dev, "test": test}.items():
        table(path / f"{split}.tsv", texts)
    return path


def inputs(examples):
    return {example.input for example in examples}


@pytest.fixture(scope="module", params=["units", "pixel"])
def first(request, toy, tmp_path_factory):
    root = tmp_path_factory.mktemp("first")
    pixlm.finetune(
        getattr(toy, request.param), table(root / "v1.tsv", TEXTS[:100]), root / "r1", **SINGLE_SPLIT
    )
    return root / "r1", read_task(root / "v1.tsv")


def test_a_grown_task_is_not_tested_on_what_an_earlier_one_trained(first, tmp_path):
    run, v1 = first
    v2 = table(tmp_path / "v2.tsv", TEXTS[:154])
    assert inputs(read_task(v2).test) & inputs(v1.train)
    data = TaskOptions().read(v2, seen=load_checkpoint(run).history.seen)
    assert inputs(v1.test) <= inputs(data.test) and not inputs(data.test) & inputs(v1.train + v1.dev)
    assert not inputs(data.dev) & inputs(v1.train)
    results = pixlm.finetune(run, v2, tmp_path / "r2", **SINGLE_SPLIT)
    assert results["task"]["sizes"] == {"train": 124, "dev": 15, "test": 15}
    assert results["finetuned"]["test"]["also_in_train"] == 0
    assert pixlm.evaluate(tmp_path / "r2", v2) == results["finetuned"]["test"]


def test_a_users_test_split_is_kept_and_what_an_ancestor_trained_on_is_counted(first, tmp_path):
    run, v1 = first
    old = [example.input.upper() for example in v1.train[:4]]
    task = folder(tmp_path / "task", TEXTS[100:130], TEXTS[130:140], old + TEXTS[140:150])
    scores = pixlm.finetune(run, task, tmp_path / "r2", **QUICK)["finetuned"]["test"]
    assert (scores["items"], scores["also_in_train"], scores["not_in_train"]["items"]) == (14, 4, 10)
    assert pixlm.evaluate(tmp_path / "r2", task) == scores


def test_a_task_that_was_trained_on_whole_is_refused_and_a_new_class_stays_in_train():
    rows = [Example(text, "ab"[number % 2]) for number, text in enumerate(TEXTS[:40])]
    data = TaskData("classification", rows[:30], rows[30:35], rows[35:], {}, ("dev", "test"))
    with pytest.raises(pixlm.PixlmError, match="too few can be held out"):
        holding_out_unseen(Seen().adding("train", TEXTS[:40]), data, "task", 0)
    rows[:6] = [Example(text, "new") for text in TEXTS[:6]]
    data = TaskData("classification", rows[:30], rows[30:35], rows[35:], {}, ("dev", "test"))
    drawn = holding_out_unseen(Seen().adding("train", TEXTS[6:40]), data, "task", 0)
    assert [each.target for each in drawn.train].count("new") == 1


def test_pairs_that_share_one_text_are_different_examples():
    train, test = ([Example((TEXTS[0] + ".", other), "a")] for other in ("It is so.", "It is not."))
    seen = with_task(Seen(), TaskData("classification", train, [], [], {}))
    assert trained_on(seen, train + test, Shape.LABELLED_TEXTS).tolist() == [True, False]


@pytest.mark.parametrize("corpus", ["the task", "longer lines", "prepared"])
def test_adapt_leaves_the_dev_and_test_texts_out(toy, tmp_path, corpus):
    source = task = folder(tmp_path / "task", TEXTS[:60], TEXTS[60:70], TEXTS[70:85])
    if corpus != "the task":
        source = tmp_path / "corpus.txt"
        source.write_text("".join(f"He said: {text.replace(' ', '')} and left.\n" for text in TEXTS[:85]))
    if corpus == "prepared":
        pixlm.prepare(source, tmp_path / "clean", fonts=[toy.font])
        source = tmp_path / "clean"
    results = pixlm.adapt(
        source, tmp_path / "run", start=toy.units, task=task, finetuning={"steps": 1}, **QUICK
    )
    assert (results["corpora"][0]["in_task"], results["corpora"][0]["lines"]) == (25, 60)
    assert results["after"]["test"]["also_in_train"] == 0


def test_a_later_task_counts_what_stood_in_the_pretraining_text(toy, tmp_path):
    lines = [f"{a.replace(' ', '')} {b}" for a, b in zip(TEXTS[:30], TEXTS[30:60], strict=True)]
    pixlm.adapt(lines, tmp_path / "adapted", start=toy.units, held_out_blocks=0, **QUICK)
    task = folder(tmp_path / "task", TEXTS[100:130], TEXTS[130:140], TEXTS[25:32] + TEXTS[140:150])
    scores = pixlm.finetune(tmp_path / "adapted", task, tmp_path / "run", **QUICK)["finetuned"]["test"]
    assert (scores["also_in_train"], scores["not_in_train"]["items"]) == (7, 10)
    assert pixlm.evaluate(tmp_path / "run", task)["also_in_train"] == 7


def test_a_glyph_model_is_scored_on_the_lines_that_it_did_not_train_on(toy, tmp_path):
    options = {"start": "glyph-tiny", "fonts": [toy.font], "model_settings": {"hidden_size": 16}, "steps": 1}
    # The end, which is the test part, repeats the beginning.
    results = pixlm.adapt(TEXTS[:100] + TEXTS[:10], tmp_path / "run", **options)
    assert results["test"]["also_in_train"] >= 0.5 * results["test"]["items"]
    (tmp_path / "mixed.txt").write_text("\n".join(TEXTS[20:25] + TEXTS[150:153]))
    scores = pixlm.evaluate(tmp_path / "run", tmp_path / "mixed.txt")
    assert (scores["skipped_as_seen"], scores["items"]) == (5 * 42, 3 * 42)


def test_nine_paths_are_nine_corpora(toy, tmp_path):
    paths = [tmp_path / f"{number}.txt" for number in range(9)]
    for number, path in enumerate(paths):
        path.write_text("\n".join(TEXTS[5 * number : 5 * number + 5]))
    for count in (8, 9):
        results = pixlm.adapt(paths[:count], tmp_path / "run", start=toy.units, dry_run=True, **QUICK)
        assert [corpus["name"] for corpus in results["corpora"]] == [path.name for path in paths[:count]]


@pytest.mark.parametrize("damage", ["no key", "wrong type", "a list", "wrong reading", "cut", "deleted"])
def test_a_damaged_record_gets_a_message(first, tmp_path, damage):
    model = shutil.copytree(first[0] / "task", tmp_path / "model")
    record, hashes = json.loads((model / "task.json").read_text()), model / "trained_on.npz"
    changed = {
        "no key": {"reading": record["reading"]},
        "wrong type": record | {"rows": "many"},
        "a list": [],
        "wrong reading": record | {"reading": {"split_seed": "x"}},
    }
    (model / "task.json").write_text(json.dumps(changed.get(damage, record)))
    if damage == "cut":
        hashes.write_bytes(hashes.read_bytes()[:500])
    elif damage == "deleted":
        hashes.unlink()
    with pytest.raises(pixlm.PixlmError, match=r"(task\.json|trained_on\.npz).*Restore it"):
        pixlm.evaluate(model, first[0].parent / "v1.tsv")


def test_the_records_of_the_first_release_are_read_and_handed_down(shared, toy, tmp_path):
    released = shared / "released" / "0.2.0"
    expected = json.loads((released / "expected.json").read_text("utf-8"))["tiny-classifier"]["inputs"]
    model = shutil.copytree(released / "tiny-classifier", tmp_path / "model")
    record = json.loads((model / "task.json").read_text())
    # The rule of 0.2.0, written out.
    keys = [hashlib.blake2b(" ".join(text.split()).encode(), digest_size=6).hexdigest() for text in expected]
    known = [key in record["train"].split() for key in keys]
    assert any(known)
    task = folder(tmp_path / "task", TEXTS[:20], TEXTS[20:24], TEXTS[24:28])
    pixlm.finetune(model, task, tmp_path / "run", fonts=[toy.font], **QUICK)
    assert load_checkpoint(tmp_path / "run").history.seen.has("train", expected).tolist() == known
    del record["train"]
    (model / "task.json").write_text(json.dumps(record))
    with pytest.raises(pixlm.PixlmError, match=r"task\.json is damaged \(train: .*Restore it"):
        pixlm.load(model)


def test_one_corpus_takes_a_lone_number_of_blocks(toy, tmp_path):
    results = pixlm.adapt([" ".join(TEXTS)] * 9, tmp_path / "run", start=toy.units, blocks=2, **QUICK)
    assert results["pretraining"]["examples"] == 2
