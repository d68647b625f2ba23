"""Hashes of what a unit looks like: of all its pixels, and of narrow windows of them.

A unit always renders alike in the aligned layout, and a letter renders alike in every unit. So the hashes do
the work of words and of character n-grams, with no list of either. Checkpoints depend on these exact values.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from pixlm.nn.base import Encoded
from pixlm.render.renderer import Renderer
from pixlm.render.strips import Input
from pixlm.text.compiled import compiled

Hashes = NDArray[np.uint64]
# Where a window inside a unit may start: at any stroke, or at one column in four, picked by its hash.
Windows = Literal["strokes", "sampled"]
# In pixels, from about one letter to about five.
_WINDOW_WIDTHS: dict[Windows, tuple[int, ...]] = {"strokes": (6, 11, 17, 24, 32, 42), "sampled": (6, 12, 22)}
_WIDEST_INSIDE = 32
_ONE_COLUMN_IN = 4
_PRIME = np.uint64(0x100000001B3)
# A window's place in its unit.
INSIDE, PREFIX, SUFFIX = range(3)


@dataclass
class Units(Encoded):
    """A batch as sequences of units. Each distinct unit is described once."""

    # The first patch of each unit in turn, and the end.
    bounds: NDArray[np.int64]
    # Units in each input, its closing black patch included; and for each unit, which distinct one it is.
    counts: NDArray[np.int64]
    which: NDArray[np.int64]
    # For each distinct unit: its hash, and the ink at its two ends.
    hashes: Hashes
    ends: NDArray[np.uint8]
    # The windows of all distinct units end to end: their hashes, widths and places, and each unit's first.
    windows: Hashes
    window_widths: NDArray[np.uint8]
    window_places: NDArray[np.uint8]
    window_bounds: NDArray[np.int64]
    # The unit of each word of a word list.
    word_starts: NDArray[np.int64]
    # For each unit, whether it is hidden from the encoder, in pre-training.
    masked: NDArray[np.bool_] | None = None
    # The near vector of each distinct unit, if pre-training has already looked them up for its targets.
    near: NDArray[np.float32] | None = None

    def some_windows(self, wanted: NDArray[np.bool_]) -> tuple[Hashes, NDArray[np.int64]]:
        """The wanted windows, and where those of each distinct unit start."""
        return self.windows[wanted], np.append(0, np.cumsum(count_in_stretches(wanted, self.window_bounds)))


@compiled()
def count_in_stretches(flags: NDArray[np.bool_], bounds: NDArray[np.int64]) -> NDArray[np.int64]:
    """How many flags are set between each two bounds. numpy's running sum takes ten times as long."""
    counts = np.empty(len(bounds) - 1, np.int64)
    for stretch in range(len(counts)):
        counts[stretch] = sum(flags[bounds[stretch] : bounds[stretch + 1]])
    return counts


def read_units(
    renderer: Renderer, inputs: Sequence[Input], windows: Windows, as_words: bool = False
) -> Units:
    """Render the inputs and hash their pixels. With `as_words`, each text is one unit, like a given word."""
    batch = renderer.batch(inputs)
    stops = np.cumsum(batch.lengths)
    # In a word list each word is one unit: a tag belongs to the whole word, and not to its first syllable.
    joined = [as_words or isinstance(item, list) for item in inputs]
    opens = batch.unit_starts & ~np.repeat(joined, batch.lengths)
    opens[np.concatenate([batch.first_patches, stops - batch.lengths, stops - 1])] = True
    bounds = np.append(np.flatnonzero(opens), len(batch.patches))
    pixels = batch.patches.reshape(len(batch.patches), -1).view(np.uint64)
    at_strokes = windows == "strokes"
    parts = np.append(np.flatnonzero(opens | batch.unit_starts), len(opens)) if at_strokes else bounds
    part_hashes, part_bounds = _hash_pixels(pixels, parts), np.searchsorted(parts, bounds)
    hashes, first, which = np.unique(_join(part_hashes, part_bounds), return_index=True, return_inverse=True)
    ends, found, widths, places, window_bounds = _describe(
        batch.patches, bounds, first, part_hashes, part_bounds, np.array(_WINDOW_WIDTHS[windows]), at_strokes
    )
    counts = np.diff(np.searchsorted(bounds, stops), prepend=0)
    return Units(
        batch.lengths,
        batch.truncated,
        batch.missing,
        bounds=bounds,
        counts=counts,
        which=which,
        hashes=hashes,
        ends=ends,
        windows=found,
        window_widths=widths,
        window_places=places,
        window_bounds=window_bounds,
        word_starts=np.searchsorted(bounds, batch.first_patches),
    )


@compiled()
def combine(key: Any, value: Any) -> Any:
    """Fold a value into a hash, or an array of them into an array."""
    key = (key ^ value) * np.uint64(0x9E3779B97F4A7C15)
    key = (key ^ (key >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return key ^ (key >> np.uint64(29))


@compiled()
def extend(phrase: Any, unit: Any) -> Any:
    """The hash of a run of units with one more at its end. Unlike in `combine`, the order matters."""
    return combine(combine(phrase, np.uint64(1)), unit)


@compiled()
def _hash_pixels(pixels: Hashes, bounds: NDArray[np.int64]) -> Hashes:
    hashes = np.empty(len(bounds) - 1, np.uint64)
    for unit in range(len(hashes)):
        key = np.uint64(1)
        for eight in pixels[bounds[unit] : bounds[unit + 1]].ravel():
            key = combine(key, eight)
        hashes[unit] = key
    return hashes


@compiled()
def _join(parts: Hashes, bounds: NDArray[np.int64]) -> Hashes:
    """A given word of several syllables gets the hash that they have as a phrase of running text."""
    hashes = parts[bounds[:-1]]
    for word in range(len(hashes)):
        for part in range(bounds[word] + 1, bounds[word + 1]):
            hashes[word] = extend(hashes[word], parts[part])
    return hashes


@compiled()
def _describe(
    patches: NDArray[np.uint8],
    bounds: NDArray[np.int64],
    units: NDArray[np.int64],
    parts: Hashes,
    part_bounds: NDArray[np.int64],
    widths: NDArray[np.int64],
    at_strokes: bool,
) -> tuple[NDArray[np.uint8], Hashes, NDArray[np.uint8], NDArray[np.uint8], NDArray[np.int64]]:
    """The ink at the ends of each of these units, and their windows as `Units` holds them."""
    side = patches.shape[1]
    lengths = (bounds[units + 1] - bounds[units]) * side
    # Loading a kernel that uses numpy's own sum, max or cumprod would make numba import scipy.linalg.
    most, longest = sum(lengths) * (len(widths) + 1), max(lengths)
    windows, kinds = np.empty(most, np.uint64), np.empty((2, most), np.uint8)
    window_bounds = np.zeros(len(units) + 1, np.int64)
    ends = np.zeros((len(units), 2, side, side), np.uint8)
    columns, ink = np.empty(longest, np.uint64), np.empty(longest, np.int64)
    # A polynomial hash of the columns so far gives that of any window in one step.
    running = np.zeros(longest + 1, np.uint64)
    powers = np.full(max(widths), _PRIME)
    for power in range(1, len(powers)):
        powers[power] = powers[power - 1] * _PRIME
    count = 0
    for number, unit in enumerate(units):
        image, length = patches[bounds[unit] : bounds[unit + 1]], lengths[number]
        columns[:length], ink[:length] = 0, 0
        for patch in range(len(image)):
            keys, totals = columns[patch * side :], ink[patch * side :]
            for y in range(side):
                for x in range(side):
                    pixel = 255 - image[patch, y, x]
                    keys[x] = keys[x] * _PRIME + np.uint64(pixel)
                    totals[x] += pixel
        left = right = 0
        for x in range(length):
            running[x + 1] = running[x] * _PRIME + combine(columns[x], np.uint64(1))
            if ink[x]:
                left, right = left if right else x, x + 1
        for end, edge, step in ((0, left, 1), (1, right - 1, -1)):
            for column in range(min(side, right - left)):
                patch, x = divmod(edge + step * column, side)
                for y in range(side):
                    ends[number, end, column, y] = 255 - image[patch, y, x]
        for x in range(left, right):
            # A stroke starts where the ink begins to thicken, which is so in every unit with that letter.
            stroke = x == left or (ink[x] > ink[x - 1] and (x == left + 1 or ink[x - 1] <= ink[x - 2]))
            for width in widths:
                if x + width > right or (at_strokes and not stroke and x + width < right):
                    continue
                key = np.uint64(width)
                if at_strokes:
                    key = combine(key, running[x + width] - running[x] * powers[width - 1])
                    inside = stroke and width <= _WIDEST_INSIDE
                else:
                    for each in columns[x : x + width]:
                        key = combine(key, each)
                    inside = (key >> np.uint64(48)) % np.uint64(_ONE_COLUMN_IN) == 0
                for place, kept in enumerate((inside, x == left, x + width == right)):
                    if kept:
                        windows[count] = combine(key, np.uint64(place)) if place else key
                        kinds[0, count], kinds[1, count] = width, place
                        count += 1
        # The syllables of a given word serve as windows too, which tie it to what is known of them.
        if part_bounds[unit + 1] - part_bounds[unit] > 1:
            for part in parts[part_bounds[unit] : part_bounds[unit + 1]]:
                windows[count], kinds[0, count], kinds[1, count] = part, _WIDEST_INSIDE, INSIDE
                count += 1
        window_bounds[number + 1] = count
    return ends, windows[:count], kinds[0, :count], kinds[1, :count], window_bounds
