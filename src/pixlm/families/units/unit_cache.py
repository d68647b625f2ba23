"""A cache of fingerprints by spelling, so that a unit is rendered and hashed only the first time it is met.

In the aligned layout a unit's pixels do not depend on its neighbours, so the result is that of `read_units`.
"""

import secrets
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pixlm.families.units.fingerprints import Hashes, Units, Windows, read_units
from pixlm.families.units.tables import distinct
from pixlm.render.renderer import Renderer
from pixlm.render.strips import Input, flatten
from pixlm.text.compiled import compiled
from pixlm.text.scripts import TSHEGS, from_code_points
from pixlm.text.units import unit_spans

Indices = NDArray[np.int64]
# A cache that has grown past this starts again. It then holds 50,000 to 150,000 units.
_MOST_BYTES = 1 << 27
_LEAST_SLOTS = 1 << 12
# New units are rendered this many at a time, so that their pixels stay in the processor's cache.
_RENDERED_AT_ONCE = 1024
# The first two entries: the unit that stands for an empty text, and the black patch that closes each text.
_BLANK, _BLACK = range(2)
# A tsheg only separates units, as a space does.
_TSHEGS = tuple(map(ord, TSHEGS))


class UnitCache:
    """Safe to share between threads, each of which gets entries of its own. A copy or a pickle is empty."""

    def __init__(self, windows: Windows) -> None:
        self._windows = windows
        self._idle: list[_Entries] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return UnitCache, (self._windows,)

    def read(self, renderer: Renderer, inputs: Sequence[Input]) -> Units:
        if renderer.layout != "aligned":
            return read_units(renderer, inputs, self._windows)
        try:
            entries = self._idle.pop()
        except IndexError:
            entries = None
        if entries is None or entries.renderer is not renderer:
            entries = _Entries(renderer, self._windows)
        units = entries.read(inputs)
        if entries.bytes <= _MOST_BYTES:
            self._idle.append(entries)
        # Only the renderer knows where to cut an input that is too long.
        return units or read_units(renderer, inputs, self._windows)


class _Growing:
    """An array that rows are appended to. Only the first `size` are filled."""

    def __init__(self, rows: NDArray[Any]) -> None:
        self.array, self.size = rows, len(rows)

    def append(self, rows: NDArray[Any]) -> None:
        size = self.size + len(rows)
        if size > len(self.array):
            # Memory that is never written costs nothing, so the array grows in large steps.
            larger = np.empty((8 * size, *rows.shape[1:]), rows.dtype)
            larger[: self.size] = self.array[: self.size]
            self.array = larger
        self.array[self.size : size], self.size = rows, size


class _Entries:
    """The units that one renderer has drawn, numbered in the order in which they were met."""

    def __init__(self, renderer: Renderer, windows: Windows) -> None:
        self.renderer, self._kind_of_windows = renderer, windows
        # A hash table whose rows are a spelling's hash and its entry's number. The seed is secret, so that
        # no text can be made to collide with another.
        self._slots, self._seed = np.zeros((_LEAST_SLOTS, 2), np.uint64), np.uint64(secrets.randbits(64))
        empty = read_units(renderer, [""], windows)
        # For each entry: its hash, ends, patches, missing glyphs, and its first window and their number.
        self._columns = [_Growing(each) for each in _columns(empty, np.arange(2), np.zeros(2, np.int64), 0)]
        self._windows = [_Growing(each) for each in _windows(empty)]

    @property
    def bytes(self) -> int:
        return sum(each.array[: each.size].nbytes for each in self._columns + self._windows)

    def read(self, inputs: Sequence[Input]) -> Units | None:
        """None if an input does not fit the renderer's longest strip."""
        codes, bounds, _ = flatten(list(inputs))
        is_list = np.array([isinstance(item, list) for item in inputs])
        parts = np.cumsum([0, *[1 if isinstance(item, str) else len(item) for item in inputs]])
        # The words of a list are units as they stand.
        spans = unit_spans(codes[: 0 if is_list.all() else None])
        starts, ends, counts, word_starts = _sequences(codes, *spans, bounds, parts, is_list)
        numbers = self._numbers(codes, starts, ends)
        hashes, ink, patches, missing, first_windows, window_counts = (each.array for each in self._columns)
        first_units, unit_bounds = np.cumsum(counts) - counts, np.append(0, np.cumsum(patches[numbers]))
        lengths = np.add.reduceat(patches[numbers], first_units)
        if lengths.max() > self.renderer.max_patches:
            return None
        # Different spellings may have the same pixels, and are then one unit.
        used, spelling = distinct(numbers.view(np.uint64))
        own_hashes, first, which = np.unique(hashes[used], return_index=True, return_inverse=True)
        used = used[first]
        window_bounds = np.append(0, np.cumsum(window_counts[used]))
        windows, widths, places = (
            _gather(each.array, first_windows[used], window_bounds) for each in self._windows
        )
        return Units(
            lengths,
            np.zeros_like(lengths),
            np.add.reduceat(missing[numbers], first_units),
            bounds=unit_bounds,
            counts=counts,
            which=which[spelling],
            hashes=own_hashes,
            ends=ink[used],
            windows=windows,
            window_widths=widths,
            window_places=places,
            window_bounds=window_bounds,
            word_starts=word_starts,
        )

    def _numbers(self, codes: NDArray[np.uint32], starts: Indices, ends: Indices) -> Indices:
        """The entry of each span of text. Those that are new are rendered and added."""
        self._slots, numbers, new = _look_up(
            self._slots, self._columns[0].size, self._seed, codes, starts, ends
        )
        text = from_code_points(codes) if len(new) else ""
        for at in range(0, len(new), _RENDERED_AT_ONCE):
            some = new[at : at + _RENDERED_AT_ONCE]
            spans = zip(starts[some].tolist(), ends[some].tolist(), strict=True)
            units = read_units(self.renderer, [text[a:b] for a, b in spans], self._kind_of_windows, True)
            # Each input is one unit and a black patch.
            columns = _columns(units, np.arange(0, len(units.which), 2), units.missing, self._windows[0].size)
            # A unit that was cut counts as too long, so that any input with it is rendered whole.
            columns[2][units.truncated > 0] = self.renderer.max_patches
            for stored, rows in zip(self._columns + self._windows, columns + _windows(units), strict=True):
                stored.append(rows)
        return numbers


def _columns(units: Units, places: Indices, missing: Indices, windows_before: int) -> list[NDArray[Any]]:
    which, bounds = units.which[places], units.window_bounds
    patches, window_counts = np.diff(units.bounds)[places], np.diff(bounds)[which]
    first_windows = windows_before + bounds[which]
    return [units.hashes[which], units.ends[which], patches, missing, first_windows, window_counts]


def _windows(units: Units) -> list[NDArray[Any]]:
    return [units.windows, units.window_widths, units.window_places]


@compiled()
def _sequences(
    codes: NDArray[np.uint32],
    unit_starts: Indices,
    unit_ends: Indices,
    part_bounds: Indices,
    parts: Indices,
    is_list: NDArray[np.bool_],
) -> tuple[Indices, Indices, Indices, Indices]:
    """The start and end of each unit of each input, each input's count of them, and the units that are words.

    A blank unit is the span (0, 0), and a black patch (0, -1).
    """
    starts, ends = np.zeros((2, len(unit_starts) + 2 * (len(part_bounds) + len(is_list))), np.int64)
    counts, words = np.empty(len(is_list), np.int64), np.empty(len(part_bounds), np.int64)
    count = word_count = unit = 0
    for item in range(len(is_list)):
        first_of_item = count
        for part in range(parts[item], parts[item + 1]):
            first_of_part, end = count, part_bounds[part + 1] - 1
            if is_list[item]:
                starts[count], ends[count], words[word_count] = part_bounds[part], end, count
                count, word_count = count + 1, word_count + 1
            while unit < len(unit_starts) and unit_starts[unit] < end:
                start = unit_starts[unit]
                starts[count], ends[count] = start, unit_ends[unit]
                is_tsheg = unit_ends[unit] == start + 1 and codes[start] in _TSHEGS
                count, unit = count + (not is_list[item] and not is_tsheg), unit + 1
            if not is_list[item]:
                count = _close(starts, ends, count, count == first_of_part)
        if is_list[item]:
            count = _close(starts, ends, count, count == first_of_item)
        counts[item] = count - first_of_item
    return starts[:count], ends[:count], counts, words[:word_count]


@compiled(inline="always")
def _close(starts: Indices, ends: Indices, count: int, is_empty: bool) -> int:
    """Append a black patch, after a blank unit if the text has no other."""
    starts[count] = ends[count] = 0
    count += is_empty
    starts[count], ends[count] = 0, -1
    return count + 1


@compiled()
def _look_up(
    slots: Hashes, count: int, seed: np.uint64, codes: NDArray[np.uint32], starts: Indices, ends: Indices
) -> tuple[Hashes, Indices, Indices]:
    """The table, enlarged if need be; the number of each span; and the spans that got the next numbers."""
    keys = np.empty(len(starts), np.uint64)
    for span in range(len(starts)):
        key = seed
        for index in range(starts[span], ends[span]):
            key = (key ^ np.uint64(codes[index])) * np.uint64(0x9E3779B97F4A7C15)
            key ^= key >> np.uint64(32)
        keys[span] = key
    numbers, new, known = np.empty(len(starts), np.int64), np.empty(len(starts), np.int64), count
    for span, key in enumerate(keys):
        if ends[span] <= starts[span]:
            numbers[span] = _BLANK if ends[span] == starts[span] else _BLACK
            continue
        slot = _slot_of(slots, key)
        numbers[span] = slots[slot, 1]
        if not numbers[span]:
            slots[slot, 0], slots[slot, 1], numbers[span], new[count - known] = key, count, count, span
            count += 1
            if 2 * count > len(slots):
                old, slots = slots, np.zeros((4 * len(slots), 2), np.uint64)
                for row in old:
                    if row[1]:
                        slots[_slot_of(slots, row[0])] = row
    return slots, numbers, new[: count - known]


@compiled(inline="always")
def _slot_of(slots: Hashes, key: np.uint64) -> int:
    """The row that holds the key, or else the empty one where it belongs."""
    slot = np.int64(key >> np.uint64(8)) & (len(slots) - 1)
    while slots[slot, 1] and slots[slot, 0] != key:
        slot = (slot + 1) & (len(slots) - 1)
    return int(slot)


@compiled()
def _gather(values: NDArray[Any], starts: Indices, bounds: Indices) -> NDArray[Any]:
    """The stretches of values at `starts`, laid end to end at `bounds`."""
    found = np.empty(bounds[-1], values.dtype)
    for number, start in enumerate(starts):
        source, target = values[start:], found[bounds[number] : bounds[number + 1]]
        for index in range(len(target)):
            target[index] = source[index]
    return found
