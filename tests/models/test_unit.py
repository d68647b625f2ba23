from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pixlm import Renderer
from pixlm.families.units import features, fingerprints
from pixlm.families.units.config import UnitConfig
from pixlm.families.units.model import UnitModel
from pixlm.tasks import get_task

RENDERER = Renderer(layout="aligned", font_size=6, baseline=10)
WORDS = ["བོད", "སྒྲོན", "ཡིག", "river", "riverside", "汉", "ស្ក", "!"]
TEXTS = st.lists(st.lists(st.sampled_from(WORDS), max_size=12), min_size=1, max_size=5)


def read_units(renderer, inputs):
    return fingerprints.read_units(renderer, inputs, "strokes")


def windows_of(text):
    units = read_units(RENDERER, [text])
    return set(units.windows[slice(*units.window_bounds[units.which[0] :][:2])].tolist())


def small_model(kind="classification"):
    torch.manual_seed(0)
    sizes = {"table_rows": 256, "table_width": 8, "hidden_size": 16, "feature_size": 24}
    config = UnitConfig(**sizes, near_width=0, dropout=0, unit_dropout=0, table_dropout=0)
    model = UnitModel(config, RENDERER, get_task(kind).new_head(["a", "b", "c"]) if kind else None)
    torch.nn.init.normal_(model.head.weight)
    torch.nn.init.normal_(model.units.table, std=0.02)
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


@pytest.mark.parametrize(
    ("windows", "count", "total"),
    [("sampled", 19, 13663701696852508950), ("strokes", 33, 16026530942468450127)],
)
def test_the_hashes_that_checkpoints_depend_on_do_not_change(windows, count, total):
    patches = (np.arange(512) * 37 % 251).astype(np.uint8).reshape(2, 16, 16)
    bounds, widths = np.array([0, 2]), np.array(fingerprints._WINDOW_WIDTHS[windows])
    whole = fingerprints._hash_pixels(patches.reshape(2, -1).view(np.uint64), bounds)
    _, found, *_ = fingerprints._describe(
        patches, bounds, np.array([0]), whole, np.array([0, 1]), widths, windows == "strokes"
    )
    assert (int(whole[0]), len(found), int(found.sum())) == (16322988326346995750, count, total)


def test_windows_have_one_hash_exactly_when_they_have_the_same_pixels():
    words = ["river", "riverside", "driver", "side", "aside", "rivers"]
    units, pixels_of = read_units(RENDERER, words), {}
    for word, unit in zip(words, units.which[::2], strict=True):
        pixels = RENDERER(word).pixels[:, :-16]
        inked = np.flatnonzero((pixels < 255).any(0))
        pixels = pixels[:, inked[0] : inked[-1] + 1]
        for row in range(*units.window_bounds[unit : unit + 2]):
            width, place = int(units.window_widths[row]), units.window_places[row]
            if place != fingerprints.INSIDE:
                part = pixels[:, :width] if place == fingerprints.PREFIX else pixels[:, -width:]
                pixels_of.setdefault(units.windows[row], []).append((place, part.tobytes()))
    assert all(len(set(parts)) == 1 for parts in pixels_of.values())
    assert len({parts[0] for parts in pixels_of.values()}) == len(pixels_of)
    assert max(map(len, pixels_of.values())) >= 3


def test_a_given_word_has_the_hash_of_its_syllables_as_a_pair():
    units = read_units(RENDERER, [["བོད་ཡིག"], "བོད་ཡིག"])
    word, _, first, second, _ = units.hashes[units.which]
    assert word == fingerprints.extend(first, second) != fingerprints.extend(second, first)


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
def test_the_counts_are_those_of_units_pairs_and_triples(texts):
    bags = features.bags_of(read_units(RENDERER, [" ".join(words) for words in texts]), 3)
    for row, words in zip(bags.counts.toarray(), texts, strict=True):
        edged = ["edge", *words, "edge"]
        runs = [edged[1:], pairwise(edged), zip(edged, edged[1:], edged[2:], strict=False)]
        for kind, found in zip((features.UNIT, features.PAIR, features.PHRASE), runs, strict=True):
            assert sorted(row[(bags.kinds == kind) & (row > 0)]) == sorted(Counter(found).values())


@given(TEXTS.filter(all))
def test_a_words_features_do_not_depend_on_the_other_sentences_of_its_batch(sentences):
    def by_word(batch):
        keys, bounds = features.word_features(read_units(RENDERER, batch))
        return [keys[start:end].tolist() for start, end in pairwise(bounds)]

    assert by_word(sentences) == [keys for words in sentences for keys in by_word([words])]
