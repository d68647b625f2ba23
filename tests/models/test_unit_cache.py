"""The cache of units gives what rendering each input whole gives."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pixlm import Renderer
from pixlm.families.units import unit_cache
from pixlm.families.units.fingerprints import read_units
from pixlm.families.units.unit_cache import UnitCache

RENDERER = Renderer(layout="aligned", font_size=6, baseline=10)
SHORT = RENDERER.replace(max_patches=8)
PIECES = [
    *["བོད", "ཡིག", "ི", "་", "\u0f0c", "ស", "្", "ក", "தமிழ்", "سلام", "汉", "ᠮᠣᠩ", "\u202f", "!", "1", "w" * 20],
    *[
        "cop",
        "\u0441\u043e\u0440",
        "é",
        "e\u0301",
        " ",
        " ",
        "\n",
        "\u200b",
        "\u200d",
        "👩",
        "\U0010ffff",
        "\ud800",
    ],
]
TEXT = st.lists(st.sampled_from(PIECES), max_size=6).map("".join)
INPUTS = st.lists(TEXT | st.tuples(TEXT, TEXT) | st.lists(TEXT, max_size=4), min_size=1, max_size=4)
CACHES = {windows: UnitCache(windows) for windows in ("strokes", "sampled")}


def assert_as_rendered_whole(cache, renderer, inputs, windows="strokes"):
    np.testing.assert_equal(vars(cache.read(renderer, inputs)), vars(read_units(renderer, inputs, windows)))


@pytest.mark.parametrize(
    ("renderer", "windows"), [(RENDERER, "strokes"), (RENDERER, "sampled"), (SHORT, "strokes")]
)
@settings(max_examples=150)
@given(INPUTS)
def test_cached_units_are_those_of_the_whole_rendering(renderer, windows, inputs):
    assert_as_rendered_whole(CACHES[windows], renderer, inputs, windows)


def test_a_unit_is_rendered_once_until_the_cache_is_full(monkeypatch):
    rendered, cache = [], UnitCache("strokes")

    def recording(renderer, inputs, *options):
        rendered.extend(filter(None, inputs))
        return read_units(renderer, inputs, *options)

    monkeypatch.setattr(unit_cache, "read_units", recording)
    cache.read(RENDERER, ["a b a", ("b", "c")])
    monkeypatch.setattr(unit_cache, "_MOST_BYTES", 1000)
    cache.read(RENDERER, [["c", "d"]])
    assert rendered == ["a", "b", "c", "d"]
    cache.read(RENDERER, ["a"])
    assert rendered[4:] == ["a"]


def test_threads_and_copies_share_a_cache_that_grows():
    cache = UnitCache("strokes")
    batches = [[f"{number} {number + 1}" for number in range(at, at + 2500)] for at in (0, 900, 1800, 0)]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda batch: assert_as_rendered_whole(cache, RENDERER, batch), batches))
    assert len(pickle.dumps(cache)) < 200
    assert_as_rendered_whole(copy.deepcopy(cache), RENDERER, ["1 2"])
    assert_as_rendered_whole(cache, RENDERER.replace(font_size=7), ["1 2"])
