import math
from collections import Counter

import numpy as np
import pytest
from scipy.stats import binomtest

from pixlm.families.glyph.next_character import log_probabilities, predict_next, score_text
from pixlm.families.glyph.scores import Outcomes, counting_baselines
from pixlm.families.glyph.vocabulary import Vocabulary
from pixlm.text.scripts import code_points


def after(model, context):
    return model(model.encode([context]))[0, -1].log_softmax(0).detach().numpy()


def plain(model, context, character):
    number = model.vocabulary.index(character) if character in model.vocabulary else 0
    return after(model, context)[number] - (0 if number else math.log(4))


def test_log_probabilities_are_those_of_one_character_at_a_time(make, caplog):
    model = make()
    pairs = [("abc", "de"), ("abc", "dЖ"), ("abcd", "e"), ("", "a"), ("a" * 20 + "bcd", "e"), ("a", "")]
    found = log_probabilities(model, *zip(*pairs, strict=True))
    for (context, rest), values in zip(pairs, found, strict=True):
        expected = [plain(model, context + rest[:at], character) for at, character in enumerate(rest)]
        assert values == pytest.approx(expected, abs=1e-4)
    assert "1 of 6 texts lost their start" in caplog.text
    long = "bcdefghijklmn"
    (values,) = log_probabilities(model, ["a"], [long])
    assert len(values) == len(long)
    assert values[-1] == pytest.approx(plain(model, long[:-1], "n"), abs=1e-4)


def test_a_text_is_scored_whole(make):
    model, stream = make(), "\na bad Жab\nhill on a hill\n"
    places = range(1, len(stream))
    contexts = [stream[(at - 1) // 8 * 8 : at] for at in places]
    values = [plain(model, context, stream[at]) for context, at in zip(contexts, places, strict=True)]
    tops = [[model.vocabulary[1 + n] for n in np.argsort(-after(model, each)[1:])[:5]] for each in contexts]
    scores = score_text(model, stream.split("\n")[1:-1])
    assert (scores["items"], scores["outside_vocabulary"]) == (len(places), 1)
    assert scores["perplexity"] == pytest.approx(math.exp(-np.mean(values)), rel=1e-4)
    for name, most in {"accuracy": 1, "top5": 5}.items():
        hits = [stream[at] in top[:most] for at, top in zip(places, tops, strict=True)]
        assert scores[name] == pytest.approx(100 * np.mean(hits))


def test_a_continuation_takes_the_likeliest_character_each_time(make):
    model, texts = make(), ["ab", "", "abcdefghijk"]
    for text, prediction in zip(texts, predict_next(model, texts, 10), strict=True):
        added = ""
        for _ in range(10):
            added += model.vocabulary[1 + after(model, text + added)[1:].argmax()]
        assert (prediction["label"], prediction["continuation"]) == (added[0], added.split("\n")[0])
        assert prediction["scores"][added[0]] == pytest.approx(
            math.exp(plain(model, text, added[0])), rel=1e-3
        )
        assert prediction.get("truncated") == (3 if len(text) > 8 else None)
    assert predict_next(model, [], 3) == []


def test_intervals_count_sequences_whose_characters_agree_as_one():
    ranks = np.repeat(np.arange(200) % 4, 10)
    alone = Outcomes(ranks, -1.0 * ranks, np.arange(2000)).scores()
    together = Outcomes(ranks, -1.0 * ranks, np.arange(2000) // 10).scores()
    assert (alone["design_effect"], together["design_effect"]) == pytest.approx((1, 10), rel=0.01)
    for scores, items in ((alone, 2000), (together, 200)):
        expected = 100 * np.array(binomtest(items // 4, items).proportion_ci(method="wilson"))
        assert scores["intervals"]["accuracy"] == pytest.approx(expected, abs=0.03)


def test_the_baselines_are_those_of_plain_counting():
    train, test = "abababacabcab", "abcbza"
    (scores,) = counting_baselines(
        Vocabulary(characters="abc"), [code_points(train)[None]], [code_points(test)[None]]
    )
    singles, pairs = Counter(train[1:]), Counter(train[at : at + 2] for at in range(len(train) - 1))

    def unigram(_, second):
        return (singles[second] + 1) / (singles.total() + 4)

    def bigram(first, second):
        row = [count for pair, count in pairs.items() if pair[0] == first]
        share = unigram(first, second)
        return (max(pairs[first + second] - 0.75, 0) + 0.75 * len(row) * share) / sum(row) if row else share

    for name, chance in {"unigram": unigram, "bigram": bigram}.items():
        expected = math.exp(-np.mean(np.log(list(map(chance, test, test[1:])))))
        assert scores[name]["perplexity"] == pytest.approx(expected)
    # Only a → b is right: a and b tie as unigrams, and a tie is no right answer.
    assert (scores["unigram"]["accuracy"], scores["bigram"]["accuracy"]) == (0, 20)
