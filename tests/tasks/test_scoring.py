import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from seqeval import metrics as seqeval
from sklearn import metrics as sklearn

from pixlm.tasks import get_task
from pixlm.tasks.held_out import trained_on
from pixlm.tasks.scoring import score
from pixlm.tasks.stats import paired_test
from pixlm.text.labelled import Example
from pixlm.text.seen import Seen

pytestmark = pytest.mark.filterwarnings("ignore")
TAGS = st.sampled_from(["O", "O", "B-PER", "I-PER", "B-LOC", "I-LOC", "E-LOC", "S-PER"])
SENTENCES = st.lists(st.lists(st.tuples(TAGS, TAGS), min_size=1, max_size=8), min_size=1, max_size=6)


@given(st.lists(st.tuples(st.sampled_from("abcd"), st.sampled_from("abce")), min_size=1, max_size=30))
def test_classification_scores_agree_with_scikit_learn(pairs):
    gold, predicted = map(list, zip(*pairs, strict=True))
    scores = score(gold, predicted)
    assert scores["macro_f1"] == pytest.approx(100 * sklearn.f1_score(gold, predicted, average="macro"))
    assert scores["accuracy"] == pytest.approx(100 * sklearn.accuracy_score(gold, predicted))
    report = sklearn.classification_report(gold, predicted, output_dict=True)
    for label, row in scores["by_label"].items():
        theirs = report[label]
        expected = [100 * theirs[name] for name in ("precision", "recall", "f1-score")] + [theirs["support"]]
        assert list(row.values()) == pytest.approx(expected)


@given(SENTENCES)
def test_tagging_scores_agree_with_seqeval_and_scikit_learn(sentences):
    gold = [["B-PER"], *([truth for truth, _ in sentence] for sentence in sentences)]
    predicted = [["B-PER"], *([guess for _, guess in sentence] for sentence in sentences)]
    scores = score(gold, predicted, ignored_labels=["O", "absent"])
    assert scores["entity_micro_f1"] == pytest.approx(100 * seqeval.f1_score(gold, predicted))
    assert scores["entity_macro_f1"] == pytest.approx(
        100 * seqeval.f1_score(gold, predicted, average="macro")
    )
    assert scores["accuracy"] == pytest.approx(100 * seqeval.accuracy_score(gold, predicted))
    flat = [[tag for tags in each for tag in tags] for each in (gold, predicted)]
    kept = sorted({*flat[0], *flat[1]} - {"O"})
    assert scores["macro_f1"] == pytest.approx(100 * sklearn.f1_score(*flat, labels=kept, average="macro"))


def noisy(gold, error_rate, seed):
    flips = np.random.default_rng(seed).random(len(gold)) < error_rate
    return [{"a": "b", "b": "a"}[label] if flip else label for label, flip in zip(gold, flips, strict=True)]


def test_the_accuracy_interval_is_the_binomial_one():
    gold = ["a", "b"] * 1000
    scores = score(gold, noisy(gold, 0.3, 0))
    half = 1.96 * (scores["accuracy"] * (100 - scores["accuracy"]) / len(gold)) ** 0.5
    expected = [scores["accuracy"] - half, scores["accuracy"] + half]
    assert scores["intervals"]["accuracy"] == pytest.approx(expected, abs=0.3)


def test_pairing_finds_a_small_gain_that_separate_intervals_hide():
    gold = ["a", "b"] * 300
    worse, better, other = noisy(gold, 0.3, 0), noisy(gold, 0.28, 0), noisy(gold, 0.3, 2)
    assert score(gold, better)["macro_f1"] < score(gold, worse)["intervals"]["macro_f1"][1]
    first, second, third = (
        get_task("classification").resample(gold, each, ()) for each in (worse, better, other)
    )
    assert paired_test(first, second)["p_value"] < 0.01 and paired_test(first, second)["interval"][0] > 0
    assert paired_test(first, third)["p_value"] > 0.05
    assert paired_test(first, first) == {"difference": 0, "interval": [0, 0], "p_value": 1}


def test_items_that_are_also_in_train_are_counted_and_left_out():
    test = [Example("cafe\u0301  noir", "a"), Example("new", "a"), Example("newer", "b")]
    task = get_task("classification")
    trained = trained_on(Seen().adding("train", ["café noir"]), test, task.shape)
    scores = task.score_flagged(test, ["a", "b", "b"], trained, ())
    assert (scores["also_in_train"], scores["not_in_train"]["accuracy"]) == (1, 50)
