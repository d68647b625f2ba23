"""Taggers and segmenters on raw text, from training to the command line."""

import random
from itertools import product

import conllu
import numpy as np
import pytest

import pixlm
from pixlm.nn.crf import tag_probabilities
from pixlm.nn.splitter import Splitter
from pixlm.tasks import get_task

TAGS = {"sun": "B-SKY", "moon": "B-SKY", "new": "B-CITY", "york": "I-CITY"}


def rows(count, seed):
    rng = random.Random(seed)
    phrases = ["sun", "moon", "new york", "the", "over", "is", "old"]
    return [[*" ".join(rng.choices(phrases, k=5)).split(), "."] for _ in range(count)]


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    folder = tmp_path_factory.mktemp("entities")
    for seed, (split, count) in enumerate({"train": 60, "dev": 8, "test": 12}.items()):
        blocks = ("".join(f"{word}\t{TAGS.get(word, 'O')}\n" for word in row) for row in rows(count, seed))
        (folder / f"{split}.bio").write_text("\n".join(blocks))
    return folder


@pytest.fixture(scope="module")
def tagger(toy, task, tmp_path_factory):
    out = tmp_path_factory.mktemp("tagger") / "run"
    return out, pixlm.finetune(toy.units, task, out, steps=20)


def test_entities_have_offsets_into_the_input(tagger):
    text = " the\u200bmoon is over new  york."
    found, given = pixlm.load(tagger[0]).predict([text, ["the moon", "york."]])
    assert found["words"] == ["the", "moon", "is", "over", "new", "york", "."]
    assert [text[start:end] for start, end in found["offsets"]] == found["words"]
    assert all(0.5 < entity.pop("score") <= 1 for entity in found["entities"])
    assert found["entities"] == [
        {"start": 5, "end": 9, "label": "SKY", "text": "moon"},
        {"start": 18, "end": 27, "label": "CITY", "text": "new  york"},
    ]
    assert given["words"] == ["the moon", "york."] and given.keys() == {"words", "tags"}


def test_a_document_longer_than_the_model_is_tagged_whole(tagger):
    model = pixlm.load(tagger[0])
    lines = model.network.max_length // 4
    [found] = model.predict("the sun is old.\n" * lines)
    assert [entity["start"] for entity in found["entities"]] == list(range(4, 16 * lines, 16))


def test_a_run_reports_its_score_from_raw_text(tagger, cli, tmp_path):
    test = tagger[1]["finetuned"]["test"]
    assert test["from_raw_text"]["entity_micro_f1"] == test["entity_micro_f1"] == 100
    # The model cuts `sun.` in two, so of 3 gold and 4 found words 2 match, and of 2 entities 1.
    (tmp_path / "test.bio").write_text("moon\tB-SKY\nthe\tO\nsun.\tB-SKY\n")
    raw = pixlm.evaluate(tagger[0], tmp_path / "test.bio")["from_raw_text"]
    assert (raw["word_f1"], raw["entity_micro_f1"]) == pytest.approx((400 / 7, 50))
    assert "From raw text" in cli("evaluate", tagger[0], "--task", tmp_path / "test.bio").out


def test_conllu_output_is_read_by_the_conllu_library(tagger, cli):
    first, second = conllu.parse(cli("predict", tagger[0], "the\nsun.", "", "moon", "--format", "conllu").out)
    assert first.metadata == {"sent_id": "1", "text": "the sun."} and second.metadata["sent_id"] == "3"
    assert [(word["form"], word["upos"], word["misc"]) for word in first] == [
        ("the", "O", None),
        ("sun", "B-SKY", {"SpaceAfter": "No"}),
        (".", "O", None),
    ]


def test_tag_probabilities_equal_sums_over_all_sequences():
    rng = np.random.default_rng(0)
    emissions, transitions = (rng.normal(size=(4, size)).astype(np.float32) for size in (3, 4))
    paths, tags = np.array(list(product(range(3), repeat=4))), np.array([2, 0, 1, 1])
    edged = np.pad(paths, ((0, 0), (1, 1)), constant_values=3)
    odds = np.exp(emissions[range(4), paths].sum(1) + transitions[edged[:, :-1], edged[:, 1:]].sum(1))
    found = tag_probabilities(emissions, transitions, tags, np.array([0, 4]))
    assert found == pytest.approx(odds @ (paths == tags) / odds.sum(), abs=1e-5)


def test_word_f1_counts_words_with_both_ends_right():
    # The first guess leaves out a word mark, which must not shift the words after it.
    gold, guessed = [["ab", "፡", "c d", "ab"], ["a", "aa"]], [["ab", "c d", "a", "b"], ["aa", "a"]]
    assert get_task("segmentation").score(gold, guessed, [])["word_f1"] == pytest.approx(100 * 2 * 2 / 12)


@pytest.mark.parametrize("encoder", ["units", "pixel"])
def test_a_segmenter_learns_the_words_of_unspaced_text(toy, encoder, cli, tmp_path):
    rng, words = random.Random(0), ["ja!", "ne?", "a-b", "x"]
    lines = ["|".join(part for word in rng.choices(words, k=4) for part in (word, "-")) for _ in range(40)]
    (tmp_path / "task").mkdir()
    for split, part in {"train": lines[:28], "dev": lines[28:32], "test": lines[32:]}.items():
        (tmp_path / "task" / f"{split}.txt").write_text("\n".join(part))
    out = tmp_path / "run"
    results = pixlm.finetune(getattr(toy, encoder), tmp_path / "task", out, kind="segmentation", steps=2)
    assert results["word_f1"] == results["baselines"]["longest dictionary match"]["word_f1"] == 100
    assert results["baselines"]["CRF"]["word_f1"] > results["finetuned"]["test"]["encoder_alone"]
    assert pixlm.evaluate(out, tmp_path / "task")["word_f1"] == 100
    assert pixlm.load(out).predict(["a-b-x- ja!", ""]) == [
        {"words": ["a-b", "-", "x", "-", "ja!"], "offsets": [[0, 3], [3, 4], [4, 5], [5, 6], [7, 10]]},
        {"words": [], "offsets": []},
    ]
    assert cli("predict", out, "x-a-b").out == "x - a-b\n"


@pytest.mark.parametrize(
    ("own_dev", "examples", "learned"), [(False, None, 72), (True, None, 72), (False, 40, 40)]
)
def test_a_segmenter_learns_from_a_dev_set_only_if_it_was_drawn_from_the_training_file(
    own_dev, examples, learned, toy, tmp_path, monkeypatch
):
    sizes, learn = [], Splitter.learn
    monkeypatch.setattr(
        Splitter, "learn", lambda rows, renderer: sizes.append(len(rows)) or learn(rows, renderer)
    )
    (task := tmp_path / "task").mkdir()
    for split, rows in {
        "train": range(72),
        "test": range(72, 80),
        "dev": range(80, 80 + 9 * own_dev),
    }.items():
        if rows:
            (task / f"{split}.txt").write_text("".join(f"one|two|n{row}\n" for row in rows))
    pixlm.finetune(toy.units, task, tmp_path / "run", kind="segmentation", examples=examples, steps=1)
    assert sizes[-1] == max(sizes) == learned
