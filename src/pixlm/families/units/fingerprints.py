"""Hashes of what a unit looks like: of all its pixels, and of narrow windows of them.

A unit always draws alike in the aligned layout, and a letter draws alike in every unit. So the hashes do
the work of words and of character n-grams, with no list of either. Checkpoints depend on these exact values.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pixlm.nn.base import Encoded
from pixlm.render.renderer import Renderer
from pixlm.render.strips import Input
from pixlm.text.compiled import compiled

# In pixels: about one letter, two, and three or four.
_WINDOW_WIDTHS = (6, 12, 22)
# Inside a unit, one window in this many is kept. Its hash decides, so the choice is the same in every unit.
_ONE_WINDOW_IN = 4


@dataclass
class Units(Encoded):
    """A batch as sequences of units. Each distinct unit is described once."""

    patches: NDArray[np.uint8]
    # The first patch of each unit in turn, and the end.
    bounds: NDArray[np.int64]
    # Units in each input; and for each unit in turn, which distinct one it is.
    counts: NDArray[np.int64]
    which: NDArray[np.int64]
    # For each distinct unit: its hash, its windows' hashes end to end, and the ink at its two ends.
    hashes: NDArray[np.uint64]
    windows: NDArray[np.uint64]
    window_bounds: NDArray[np.int64]
    ends: NDArray[np.uint8]
    # The unit of each word, for tagging.
    word_starts: NDArray[np.int64]
    # For each unit, whether it is hidden from the encoder in pre-training.
    masked: NDArray[np.bool_] | None = None


def read_units(renderer: Renderer, inputs: Sequence[Input]) -> Units:
    batch = renderer.batch(inputs)
    stops = np.cumsum(batch.lengths)
    # In a word list each word is one unit: a tag belongs to the whole word, and not to its first syllable.
    opens = batch.unit_starts & ~np.repeat([isinstance(item, list) for item in inputs], batch.lengths)
    opens[np.concatenate([batch.first_patches, stops - batch.lengths, stops - 1])] = True
    bounds = np.append(np.flatnonzero(opens), len(batch.patches))
    words = batch.patches.reshape(len(batch.patches), -1).view(np.uint64)
    hashes, examples, which = np.unique(_hash_units(words, bounds), return_index=True, return_inverse=True)
    windows, window_bounds, ends = _describe(batch.patches, bounds[examples], bounds[examples + 1])
    return Units(
        batch.lengths,
        batch.truncated,
        batch.missing,
        patches=batch.patches,
        bounds=bounds,
        counts=np.diff(np.searchsorted(bounds, stops), prepend=0),
        which=which,
        hashes=hashes,
        windows=windows,
        window_bounds=window_bounds,
        ends=ends,
        word_starts=np.searchsorted(bounds, batch.first_patches),
    )


@compiled()
def combine(key: Any, value: Any) -> Any:
    """Fold a value into a hash, or an array of them into an array."""
    key = (key ^ value) * np.uint64(0x9E3779B97F4A7C15)
    key = (key ^ (key >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return key ^ (key >> np.uint64(29))


@compiled()
def _hash_units(words: NDArray[np.uint64], bounds: NDArray[np.int64]) -> NDArray[np.uint64]:
    hashes = np.empty(len(bounds) - 1, np.uint64)
    for unit in range(len(hashes)):
        key = np.uint64(1)
        for word in words[bounds[unit] : bounds[unit + 1]].ravel():
            key = combine(key, word)
        hashes[unit] = key
    return hashes


@compiled()
def _describe(
    patches: NDArray[np.uint8], starts: NDArray[np.int64], stops: NDArray[np.int64]
) -> tuple[NDArray[np.uint64], NDArray[np.int64], NDArray[np.uint8]]:
    side = patches.shape[1]
    windows = np.empty((stops - starts).sum() * side * len(_WINDOW_WIDTHS), np.uint64)
    bounds = np.zeros(len(starts) + 1, np.int64)
    ends = np.zeros((len(starts), 2, side, side), np.uint8)
    columns = np.empty((stops - starts).max() * side, np.uint64)
    count = 0
    for unit in range(len(starts)):
        drawn = patches[starts[unit] : stops[unit]]
        left = right = 0
        for x in range(len(drawn) * side):
            key = np.uint64(0)
            for y in range(side):
                key = key * np.uint64(0x100000001B3) + np.uint64(255 - drawn[x // side, y, x % side])
            columns[x] = key
            if key:
                left, right = left if right else x, x + 1
        for step in range(min(side, right - left)):
            for end, x in enumerate((left + step, right - 1 - step)):
                for y in range(side):
                    ends[unit, end, step, y] = 255 - drawn[x // side, y, x % side]
        for width in _WINDOW_WIDTHS:
            for x in range(left, right - width + 1):
                key = np.uint64(width)
                for column in columns[x : x + width]:
                    key = combine(key, column)
                if (key >> np.uint64(48)) % np.uint64(_ONE_WINDOW_IN) == 0:
                    windows[count] = key
                    count += 1
                # Prefixes and suffixes are always kept, as such.
                for place, edge in enumerate((left, right - width)):
                    if x == edge:
                        windows[count] = combine(key, np.uint64(place + 1))
                        count += 1
        bounds[unit + 1] = count
    return windows[:count], bounds, ends
