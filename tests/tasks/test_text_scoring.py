import random

import jiwer
import numpy as np
import pytest
import sacrebleu

from pixlm.tasks.scoring import score
from pixlm.tasks.stats import RESAMPLES, interval, paired_test
from pixlm.tasks.text_scoring import METRICS, chrf, resampled, score_texts

WORDS = ["saben", "uwong", "kalairaké", "kanthi", "mardika,", "lan", "(darbé)", "Martabat.", "ꦲꦏ꧀", "3"]


def corpus(seed, size=30, noise=0.2):
    rng = random.Random(seed)
    gold = [rng.choices(WORDS, k=rng.randrange(9)) for _ in range(size)]
    predicted = [
        [rng.choice(["", word[1:], f"{word} {word}"]) if rng.random() < noise else word for word in words]
        for words in gold
    ]
    return [" ".join(words) for words in gold], [" ".join(words) for words in predicted]


def by_the_libraries(gold, predicted):
    return {
        "chrf": sacrebleu.corpus_chrf(predicted, [gold], word_order=2).score,
        "bleu": sacrebleu.corpus_bleu(predicted, [gold]).score,
        "wer": 100 * jiwer.wer(gold, predicted),
        "cer": 100 * jiwer.cer(gold, predicted),
    }


@pytest.mark.parametrize(
    ("gold", "predicted"),
    [
        *map(corpus, range(3)),
        (["saben uwong", "lan"], ["", ""]),
        (["", " "], ["saben uwong", ""]),
        ([""], [""]),
        (["a"], ["a b\nc\td"]),
    ],
)
def test_scores_equal_the_libraries_own(gold, predicted):
    scores = score_texts(gold, predicted)
    assert {metric: scores[metric] for metric in METRICS} == pytest.approx(by_the_libraries(gold, predicted))
    assert chrf(gold, predicted) == scores["chrf"]
    assert scores["items"] == len(gold)
    assert np.isfinite(list(scores["intervals"].values())).all()


def test_a_bootstrap_sample_scores_as_that_corpus_would():
    gold, predicted = corpus(0)
    values = {metric: resampled(metric, gold, predicted) for metric in METRICS}
    rng = np.random.default_rng(0)
    for sample in (1, 2, 3):
        drawn = rng.integers(len(gold), size=len(gold))
        expected = by_the_libraries([gold[i] for i in drawn], [predicted[i] for i in drawn])
        assert {metric: value[sample] for metric, value in values.items()} == pytest.approx(expected)
    assert values["chrf"].shape == (1 + RESAMPLES,)
    assert score_texts(gold, predicted)["intervals"]["wer"] == interval(values["wer"])


def test_the_paired_test_tells_a_better_system_from_the_same_one():
    gold, worse = corpus(0, noise=0.4)
    first, second = resampled("chrf", gold, worse), resampled("chrf", gold, gold)
    assert paired_test(first, second)["p_value"] < 0.01
    assert paired_test(first, first)["p_value"] == 1
    assert paired_test(first, second)["difference"] == pytest.approx(100 - first[0])


def test_signatures_name_the_settings():
    signatures = score_texts(*corpus(0))["signatures"]
    assert signatures["chrf"].startswith("nrefs:1|case:mixed|eff:yes|nc:6|nw:2|space:no|version:")
    assert signatures["bleu"].startswith("nrefs:1|case:mixed|eff:no|tok:13a|smooth:exp|version:")


def test_unequal_lengths_are_not_cut_to_fit():
    with pytest.raises(ValueError, match="1 predictions against 2"):
        score_texts(["a", "b"], ["a"])


def test_label_intervals_draw_the_same_samples():
    gold, predicted = list("aabbbcab" * 4), list("abbbacab" * 4)
    right, rng = np.equal(gold, predicted), np.random.default_rng(0)
    samples = [100 * right[rng.integers(32, size=32)].mean() for _ in range(RESAMPLES)]
    assert score(gold, predicted)["intervals"]["accuracy"] == pytest.approx(
        np.percentile(samples, [2.5, 97.5])
    )
