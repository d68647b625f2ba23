"""A corpus as a sequence of numbered units, and the pairs of them that belong together."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from pixlm.families.units.fingerprints import INSIDE, Hashes, Units, extend
from pixlm.families.units.tables import KeyIndex, distinct

LEAST_COUNT = 5
# In patches. Pairs of long words are many, and add nothing to what each says alone.
_WIDEST_PAIR = 5
# A window that few units share is no help with new units.
_LEAST_UNITS_WITH_WINDOW = 5
# Narrower windows are single letters, which say little of a word's use or meaning.
_NARROWEST_AT_AN_END, _NARROWEST_INSIDE = 11, 17
# A long word has some 70 windows. Those of units first met after this many are not kept, to bound memory.
_MOST_WINDOWS = 1 << 24


@dataclass
class CountedText:
    """Terms are the distinct units of a text, and after them its pairs."""

    # For each term: its hash, how often it occurs, and its length in units.
    hashes: Hashes
    counts: NDArray[np.int64]
    lengths: NDArray[np.int64]
    # Two rows: the unit at each position of the text, and the pair that starts there or -1.
    terms: NDArray[np.int32]
    # The windows that several units share, their widths and places, and which term has which.
    windows: Hashes
    window_widths: NDArray[np.uint8]
    window_places: NDArray[np.uint8]
    has_window: csr_array
    # The windows that are too narrow to get vectors, and how often each occurs.
    letters: Hashes
    letter_counts: NDArray[np.float64]

    def __len__(self) -> int:
        return self.terms.shape[1]


def commonest(counts: NDArray[Any], most: int, least: int = 1) -> NDArray[np.int64]:
    """The positions of up to `most` counts that reach `least`, the highest first."""
    return np.argsort(-counts, kind="stable")[: min(most, np.count_nonzero(counts >= least))]


def count_text(batches: Iterable[Units]) -> CountedText:
    numbers: dict[int, int] = {}
    text, patches, windows, kinds, window_counts = [], [], [], [], []
    room, letters = _MOST_WINDOWS, []
    for units in batches:
        known = len(numbers)
        own = np.array([numbers.setdefault(key, len(numbers)) for key in units.hashes.tolist()], np.int32)
        new = own >= known
        # The black patch ends a block, but the text goes on in the next.
        text.append(np.delete(own[units.which], np.cumsum(units.counts) - 1))
        sizes = np.zeros(len(own), np.int64)
        sizes[units.which] = np.diff(units.bounds)
        patches.append(sizes[new])
        narrowest = np.where(units.window_places == INSIDE, _NARROWEST_INSIDE, _NARROWEST_AT_AN_END)
        is_wide, owners = units.window_widths >= narrowest, np.diff(units.window_bounds)
        occurrences = np.repeat(np.bincount(units.which, minlength=len(own)), owners)
        letters.append(_totals(units.windows[~is_wide], occurrences[~is_wide]))
        wanted = np.repeat(new & (room > 0), owners) & is_wide
        found, bounds = units.some_windows(wanted)
        room -= len(found)
        windows.append(found)
        kinds.append(np.stack([units.window_widths[wanted], units.window_places[wanted]]))
        window_counts.append(np.diff(bounds)[new])
    hashes, counts, lengths, terms = _with_pairs(
        np.fromiter(numbers, np.uint64), np.concatenate(patches), np.concatenate(text)
    )
    bounds = np.cumsum(np.concatenate([[0], *window_counts, np.zeros(len(hashes) - len(numbers), np.int64)]))
    shared = _shared_windows(np.concatenate(windows), np.concatenate(kinds, 1), bounds)
    all_letters = _totals(*map(np.concatenate, zip(*letters, strict=True)))
    return CountedText(hashes, counts, lengths, terms, *shared, *all_letters)


def _totals(keys: Hashes, counts: NDArray[Any]) -> tuple[Hashes, NDArray[Any]]:
    """Each key once, with the sum of its counts."""
    found, places = distinct(keys)
    return found, np.bincount(places, counts, len(found))


def _with_pairs(
    hashes: Hashes, patches: NDArray[np.int64], text: NDArray[np.int32]
) -> tuple[Hashes, NDArray[np.int64], NDArray[np.int64], NDArray[np.int32]]:
    """Add the pairs that recur more than by chance. In unspaced scripts they are words or parts of words."""
    counts, widths = np.bincount(text, minlength=len(hashes)), patches.astype(np.int32)[text]
    places = np.flatnonzero(widths[:-1] + widths[1:] <= _WIDEST_PAIR)
    codes = text[places].astype(np.int64) << 32 | text[places + 1]
    found, together = np.unique(codes, return_counts=True)
    first, second = found >> 32, found & 0xFFFFFFFF
    kept = (together >= LEAST_COUNT) & (together * len(text) > counts[first] * counts[second])
    terms = np.stack([text, np.full_like(text, -1)])
    terms[1, places] = np.where(kept, len(hashes) + np.cumsum(kept) - 1, -1)[np.searchsorted(found, codes)]
    pairs = extend(hashes[first[kept]], hashes[second[kept]])
    lengths = np.repeat([1, 2], [len(hashes), len(pairs)])
    return np.append(hashes, pairs), np.append(counts, together[kept]), lengths, terms


def _shared_windows(
    windows: Hashes, kinds: NDArray[np.uint8], bounds: NDArray[np.int64]
) -> tuple[Hashes, NDArray[np.uint8], NDArray[np.uint8], csr_array]:
    shared, units_with = np.unique(windows, return_counts=True)
    shared = shared[units_with >= _LEAST_UNITS_WITH_WINDOW]
    columns = KeyIndex(shared)(windows)
    kept = columns >= 0
    columns, starts = columns[kept], np.append(np.int32(0), np.cumsum(kept, dtype=np.int32))[bounds]
    widths, places = shared_kinds = np.zeros((2, len(shared)), np.uint8)
    shared_kinds[:, columns] = kinds[:, kept]
    entries = np.ones(len(columns), np.float32), columns, starts
    return shared, widths, places, csr_array(entries, (len(bounds) - 1, len(shared)))
