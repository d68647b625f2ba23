"""The quick ways in which the default model predicts give what the plain ways give."""

import gc
from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pixlm import Renderer
from pixlm.families.units import features, linear_classifier, tables
from pixlm.families.units.config import UnitConfig
from pixlm.families.units.fingerprints import extend, read_units
from pixlm.families.units.network import Context
from pixlm.families.units.vectors import Lexicon
from pixlm.nn.packing import Packing
from pixlm.tasks.inference import without_cycle_collection

RENDERER = Renderer(layout="aligned", font_size=6, baseline=10)
WORDS = ["བོད", "ཡིག", "river", "riverside", "driver", "汉", "ស្ក", "!", "unseen", "sides"]
TEXTS = st.lists(st.lists(st.sampled_from(WORDS), max_size=12).map(" ".join), min_size=1, max_size=4)
TRAIN = [" ".join(np.random.default_rng(seed).choice(WORDS[:-2], 1 + seed % 7)) for seed in range(30)]


def units_of(texts):
    return read_units(RENDERER, texts, "strokes")


@pytest.fixture(scope="module")
def lexicon():
    lexicon, rng = Lexicon(0, 8), np.random.default_rng(0)
    keys = features.bags_of(units_of(TRAIN), 2).keys
    lexicon.topics.fill(keys, rng.integers(-20, 20, (len(keys), 8)))
    lexicon.idf.fill(keys, 1 + 5 * rng.random((len(keys), 1)))
    return lexicon


# With few buckets, many features of one text share one.
@pytest.mark.parametrize("buckets", [64, 1 << 24])
def test_a_classifiers_logits_are_those_of_its_training_features(monkeypatch, lexicon, buckets):
    monkeypatch.setattr(linear_classifier, "_BUCKETS", buckets)
    classifier = linear_classifier.LinearClassifier()
    train = linear_classifier.text_features(units_of(TRAIN), lexicon, 3)
    classifier.fit(train, np.arange(30) % 3, 3, 0.5, lexicon.passages)

    @given(TEXTS)
    def check(texts):
        units = units_of([*texts, "river " * 1100])
        plain = classifier(linear_classifier.text_features(units, lexicon, 3))
        np.testing.assert_allclose(classifier.logits(units, lexicon, 3), plain, atol=1e-4)

    check()


@given(TEXTS, st.sampled_from([0.0, 0.5]))
def test_topics_and_hashed_vectors_are_sums_over_each_texts_features(lexicon, texts, focus):
    batch = units_of(texts)
    topics = features.topics_of(batch, lexicon, focus)
    hashed = features.hashed_tfidf(features.bags_of(batch, 2), lexicon, 32)
    idf = dict(zip(lexicon.idf.keys.tolist(), lexicon.idf.values[:, 0].tolist(), strict=True))
    vectors = dict(zip(lexicon.topics.keys.tolist(), lexicon.topics.values.astype(float), strict=True))
    for number, units in enumerate(units_of([text]) for text in texts):
        own, hashes = units.which.tolist(), units.hashes[units.which]
        pairs = Counter(extend(np.roll(hashes, 1), hashes).tolist())
        of_units = lexicon.topics.of_units(units)
        terms = [(of_units[unit], count) for unit, count in Counter(own).items()]
        terms += [(vectors[pair], count) for pair, count in pairs.items() if pair in vectors]
        total = sum((1 + np.log(count)) * np.linalg.norm(each) ** focus * each for each, count in terms)
        np.testing.assert_allclose(topics[number], total / np.linalg.norm(total), atol=1e-5)

        counts = Counter((key, features.KIND_WEIGHTS[features.UNIT]) for key in hashes.tolist())
        counts.update({(key, features.KIND_WEIGHTS[features.PAIR]): count for key, count in pairs.items()})
        for row in (row for unit in own for row in range(*units.window_bounds[unit : unit + 2])):
            weight = features.KIND_WEIGHTS[features.WINDOW] * 20 / int(units.window_widths[row])
            counts[int(units.windows[row]), weight] += 1
        total = np.zeros(32)
        for (key, weight), count in counts.items():
            rarity = idf.get(key, max(idf.values())) ** 0.7
            total[key % 32] += (1 if key >> 63 else -1) * (1 + np.log(count)) * rarity * weight
        np.testing.assert_allclose(hashed[number], total / np.linalg.norm(total), atol=1e-5)


KEYS = st.lists(st.integers(0, 40) | st.integers(0, 2**64 - 1))


@given(KEYS, KEYS)
def test_keys_are_found_as_in_a_list(stored, others):
    known, wanted = sorted(set(stored)), np.array(stored + others, np.uint64)
    found = tables.KeyIndex(np.array(known, np.uint64))(wanted)
    assert found.tolist() == [known.index(key) if key in known else -1 for key in wanted.tolist()]
    keys, places = tables.distinct(wanted)
    assert keys.tolist() == list(dict.fromkeys(wanted.tolist())) and np.array_equal(keys[places], wanted)


@pytest.mark.parametrize("wanted", [None, torch.arange(0, 1200, 7)])
def test_the_convolutions_of_prediction_are_the_matrix_products_of_training(wanted):
    torch.manual_seed(0)
    context = Context(UnitConfig(hidden_size=16, feature_size=24, num_hidden_layers=3))
    arguments = torch.randn(1200, 16), Packing(np.tile([1, 2, 3, 14], 60), torch.device("cpu")), wanted, 0.0
    with torch.inference_mode():
        quick = context(*arguments)
    torch.testing.assert_close(quick, context(*arguments).detach(), atol=1e-4, rtol=1e-4)


def test_cycle_collection_is_left_as_it_was_found():
    with pytest.raises(ValueError), without_cycle_collection():
        with without_cycle_collection():
            pass
        assert not gc.isenabled()
        raise ValueError
    assert gc.isenabled()
