"""What is scored, and what counts as trained on."""

import os
import tracemalloc
from pathlib import Path
from types import SimpleNamespace

import pytest

from pixlm.errors import PixlmError
from pixlm.nn.history import History, Trained
from pixlm.tasks import get_task
from pixlm.tasks.held_out import trained_on, with_task
from pixlm.tasks.segmentation import _longest_matches
from pixlm.text.labelled import Example, TaskData
from pixlm.text.pieces import Pieces
from pixlm.text.questions import holds_questions
from pixlm.text.seen import Seen


def test_pictures_with_similar_names_are_different_examples():
    train = [Example("/data/scans/kitab.1.png", "one"), Example("/data/scans/1_11.png", "two")]
    others = [Example("/data/scans/kitab.2.png", "three"), Example("/data/scans/11_1.png", "four")]
    relabelled = Example(train[0].input, "five")
    data = TaskData("ocr", train, [], [*others, relabelled], {})
    assert trained_on(with_task(Seen(), data), data.test, data.shape).tolist() == [False, False, True]


@pytest.mark.parametrize(("kind", "target"), [("classification", "a"), ("multilabel", ["a"])])
def test_a_model_of_pairs_is_not_scored_on_single_texts(kind, target):
    model = SimpleNamespace(history=History(input=Trained(pairs=True)), labels=["a", "b"])
    pairs, singles = (TaskData(kind, [], [], [Example(text, target)], {}) for text in (("x", "y"), "x"))
    get_task(kind).require_comparable(model, pairs, "test.tsv")
    with pytest.raises(PixlmError, match="trained on pairs"):
        get_task(kind).require_comparable(model, singles, "test.tsv")


def test_the_dictionary_baseline_takes_little_memory_for_a_line_that_was_never_segmented():
    pieces, unsegmented = Pieces(["天地人天地"], []), "天" * 10_000
    train = [Example("", ["天", "天地", "天地人心", unsegmented])]
    tracemalloc.start()
    opens = _longest_matches(pieces, train)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert opens == [True, False, True, True, False] and peak < 1_000_000


@pytest.mark.skipif(not Path("/dev/fd").is_dir(), reason="needs the pipes that a shell's <(...) makes")
def test_looking_for_questions_takes_nothing_from_a_pipe():
    output, into = os.pipe()
    os.write(into, b"running text\n")
    os.close(into)
    with os.fdopen(output) as pipe:
        assert not holds_questions(f"/dev/fd/{output}")
        assert pipe.read() == "running text\n"
