from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.svm import LinearSVC

from pixlm import Renderer
from pixlm.families.units import linear_path
from pixlm.families.units.config import UnitConfig
from pixlm.families.units.fingerprints import _describe, _hash_units, read_units
from pixlm.families.units.linear_path import LinearPath, count_features
from pixlm.families.units.model import UnitModel
from pixlm.tasks import get_task

RENDERER = Renderer(layout="aligned", font_size=6, baseline=10)
WORDS = ["བོད", "སྒྲོན", "ཡིག", "river", "riverside", "汉", "ស្ក", "!"]
TEXTS = st.lists(st.lists(st.sampled_from(WORDS), max_size=12), min_size=1, max_size=5)


def windows_of(text):
    units = read_units(RENDERER, [text])
    return set(units.windows[slice(*units.window_bounds[units.which[0] :][:2])].tolist())


def small_model(kind="classification"):
    torch.manual_seed(0)
    config = UnitConfig(
        table_rows=256, table_width=8, hidden_size=16, feature_size=24, dropout=0, unit_dropout=0
    )
    model = UnitModel(config, RENDERER, get_task(kind).new_head(["a", "b", "c"]) if kind else None)
    torch.nn.init.normal_(model.head.weight)
    return model


@given(TEXTS)
def test_units_are_the_same_exactly_when_their_text_is(texts):
    units = read_units(RENDERER, [" ".join(words) for words in texts])
    expected = [word for words in texts for word in [*(words or ["blank"]), "black"]]
    assert units.counts.tolist() == [max(1, len(words)) + 1 for words in texts]
    assert (
        len(set(zip(expected, units.which.tolist(), strict=True))) == len(set(expected)) == len(units.hashes)
    )


def test_a_word_of_a_list_is_one_unit():
    units = read_units(RENDERER, [["བོད་ཡིག", "", "བོད"], "བོད་ཡིག", []])
    assert units.counts.tolist() == [4, 3, 2] and units.word_starts.tolist() == [0, 1, 2]
    assert units.which[0] != units.which[2] == units.which[4]


def test_spaces_and_tshegs_give_the_same_input():
    model = small_model().eval()
    spaced, ordinary = model(model.encode(["བོད ཡིག སྒྲོན", "བོད་ཡིག་སྒྲོན་"]))
    torch.testing.assert_close(spaced, ordinary)


def test_the_input_is_pixels_alone():
    # Latin and Cyrillic letters that the font draws alike.
    latin, cyrillic = RENDERER.batch(["cop", "\u0441\u043e\u0440"])
    assert np.array_equal(latin.pixels, cyrillic.pixels)
    model = small_model().eval()
    torch.testing.assert_close(*model(model.encode([latin.input, cyrillic.input])))


def test_an_unseen_word_shares_windows_with_its_parts():
    assert len(windows_of("unhappiness") & windows_of("happiness")) > 3 * len(
        windows_of("unhappiness") & windows_of("metallurgy")
    )
    assert windows_of("walking") & windows_of("sleeping")


def test_the_hashes_that_checkpoints_depend_on_do_not_change():
    patches = (np.arange(512) * 37 % 251).astype(np.uint8).reshape(2, 16, 16)
    windows, *_ = _describe(patches, np.array([0]), np.array([2]))
    whole = _hash_units(patches.reshape(2, -1).view(np.uint64), np.array([0, 2]))
    assert (int(whole[0]), len(windows), int(windows.sum())) == (
        16322988326346995750,
        19,
        13663701696852508950,
    )


@given(TEXTS)
def test_encoding_each_distinct_unit_once_gives_the_gradients_of_one_text_at_a_time(texts):
    model, texts = small_model(), [" ".join(words) for words in texts]
    together = model(model.encode(texts))
    alone = torch.cat([model(model.encode([text])) for text in texts])
    torch.testing.assert_close(together, alone, atol=1e-4, rtol=1e-4)
    gradients = [torch.autograd.grad(each.sum(), model.units.parameters()) for each in (together, alone)]
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-3)


def test_a_masked_unit_leaves_no_trace():
    model = small_model(None).eval()
    outputs = []
    for hidden in ("ཡིག", "riverside"):
        units = model.encode([f"བོད {hidden} 汉"])
        units.masked = np.array([False, True, False, False])
        outputs.append(model(units))
    torch.testing.assert_close(*outputs)


@given(TEXTS.filter(all))
def test_the_counts_are_those_of_units_pairs_and_windows(texts):
    counts = count_features(read_units(RENDERER, [" ".join(words) for words in texts]))
    for number, words in enumerate(texts):
        row = counts[[number]]
        expected = Counter([*words, "edge", *pairwise(["edge", *words, "edge"]), "length"])
        assert sorted(row.data[row.indices < linear_path._BUCKETS]) == sorted(expected.values())


@pytest.mark.parametrize("labels", [2, 3])
def test_the_linear_path_is_scikit_learns_tf_idf_and_svm(labels, monkeypatch):
    monkeypatch.setattr(linear_path, "_WINDOW_WEIGHT", 1.0)
    rng = np.random.default_rng(0)
    texts = [" ".join(rng.choice(WORDS, 4)) for _ in range(60)] + ["never seen ཆུ"]
    targets = rng.integers(labels, size=50)
    counts = count_features(read_units(RENDERER, texts))
    ours = LinearPath.fit(counts[:50], targets, labels)(counts[50:]).numpy()

    filled = np.unique(counts[:50].indices)
    dense = np.array([[dict(zip(r.indices, r.data, strict=True)).get(b, 0) for b in filled] for r in counts])
    tfidf = TfidfTransformer(sublinear_tf=True).fit(dense[:50])
    solver = LinearSVC(C=0.7, class_weight="balanced").fit(tfidf.transform(dense[:50]).toarray(), targets)
    expected = solver.decision_function(tfidf.transform(dense[50:]))
    np.testing.assert_allclose(ours, np.c_[-expected, expected] if labels == 2 else expected, atol=0.01)
