"""The sparse features of a text or a word, which are hashes of pixels, and a text's topic vector."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from pixlm.families.units.cooccurrence import Vectors
from pixlm.families.units.feature_counts import FeatureCounts, fold, tally
from pixlm.families.units.fingerprints import INSIDE, SUFFIX, Hashes, Units, combine, extend
from pixlm.families.units.tables import distinct, sum_rows, unit_length
from pixlm.families.units.vectors import Lexicon
from pixlm.text.compiled import compiled

# The kinds of feature of a text, and their weights. Windows count less, since a long word has dozens.
UNIT, PAIR, PHRASE, WINDOW = range(4)
KIND_WEIGHTS = np.array([1.0, 0.9, 0.5, 0.3], np.float32)
_TWO_LETTERS = 20
# The runs of units around a word that are its features, as the offsets of their first and last.
_WORD_CONTEXTS = np.array(
    [(0, 0), (-1, -1), (1, 1), (-2, -2), (2, 2), (-1, 0), (0, 1), (-2, -1), (1, 2), (-1, 1), (-2, 0), (0, 2)]
)
# In pixels: the windows inside a word that are its features, and the widest suffix of a neighbour.
_INSIDE_WIDTHS, _WIDEST_NEIGHBOUR = (11, 17, 24), 17


@dataclass
class Bags:
    """How often each text of a batch has each feature."""

    tally: FeatureCounts
    keys: Hashes
    kinds: NDArray[np.int64]
    # The width in pixels of each window. They are the last features.
    window_widths: NDArray[np.uint8]

    @cached_property
    def counts(self) -> csr_array:
        """A row for each text, and a column for each feature."""
        counts, columns, bounds = self.tally
        return csr_array(
            (counts.astype(np.float32), columns, bounds), (len(bounds) - 1, len(self.keys)), copy=True
        )


def phrases_of(units: Units, longest: int) -> list[tuple[Hashes, NDArray[np.bool_]]]:
    """For each length from 2: the hash of the run that ends at each unit, and whether its text holds it."""
    places = np.arange(len(units.which)) - np.repeat(np.cumsum(units.counts) - units.counts, units.counts)
    phrases = hashes = units.hashes[units.which]
    found = []
    for length in range(2, longest + 1):
        # The black patch stands before each text as well as after it, so phrases show how it starts and ends.
        phrases = extend(np.append(phrases[-1:], phrases[:-1]), hashes)
        found.append((phrases, places >= length - 2))
    return found


def bags_of(units: Units, longest_phrase: int) -> Bags:
    keys, by_place = [units.hashes], np.full((longest_phrase, len(units.which)), -1, np.int32)
    by_place[0] = units.which
    for row, (phrases, whole) in zip(by_place[1:], phrases_of(units, longest_phrase), strict=True):
        own, columns = distinct(phrases[whole])
        row[whole] = columns + sum(map(len, keys))
        keys.append(own)
    windows, columns = distinct(units.windows)
    widths = np.empty(len(windows), np.uint8)
    widths[columns] = units.window_widths
    kinds = np.repeat([*np.minimum(np.arange(len(keys)), PHRASE), WINDOW], [*map(len, keys), len(windows)])
    found = tally(units, len(kinds), by_place, columns + sum(map(len, keys)))
    return Bags(found, np.concatenate([*keys, windows]), kinds, widths)


def topics_of(units: Units, lexicon: Lexicon, focus: float = 0.0) -> Vectors:
    """For each text, the direction of the summed topic vectors of its units and pairs.

    A term that is tied to one topic has a long vector. Each is weighed by its length to the power `focus`.
    """
    table = lexicon.topics
    sums = np.zeros((len(units.counts), table.values.shape[1]), np.float32)
    pairs = table.find(phrases_of(units, 2)[0][0])
    for vectors, rows in ((table.of_units(units), units.which.astype(np.int32)), (table.values, pairs)):
        counts, columns, bounds = tally(units, len(vectors), rows[None])
        weights = 1 + np.log(counts, dtype=np.float32)
        if focus:
            weights *= _lengths(vectors, columns) ** np.float32(focus)
        sums += sum_rows(vectors, columns, weights, bounds)
    return unit_length(sums)


@compiled(fastmath=True)
def _lengths(vectors: NDArray[Any], rows: NDArray[np.int32]) -> NDArray[np.float32]:
    """The length of each of these rows, with no copy of them."""
    lengths = np.empty(len(rows), np.float32)
    for number, row in enumerate(rows):
        vector, total = vectors[row], np.float32(0)
        for column in range(len(vector)):
            total += np.float32(vector[column]) * np.float32(vector[column])
        lengths[number] = np.sqrt(total)
    return lengths


def hashed_tfidf(bags: Bags, lexicon: Lexicon, width: int, whole_unit_weight: float = 1.0) -> Vectors:
    """Each text's tf-idf vector, folded into `width` columns with random signs, which keeps its cosines."""
    weights = lexicon.rarity(bags.keys) ** 0.7 * KIND_WEIGHTS[bags.kinds]
    weights[bags.kinds == UNIT] *= whole_unit_weight
    weights *= 2 * (bags.keys >> np.uint64(63)).astype(np.float32) - 1
    # Wide windows repeat what the units say. Narrow ones also match a word's other forms.
    weights[len(weights) - len(bags.window_widths) :] *= np.float32(_TWO_LETTERS) / bags.window_widths
    sums = np.zeros((len(bags.tally.bounds) - 1, width), np.float32)
    fold(*bags.tally, weights, (bags.keys % np.uint64(width)).astype(np.uint32), sums)
    return unit_length(sums)


def word_features(units: Units) -> tuple[Hashes, NDArray[np.int64]]:
    """The features of every word of a batch of word lists end to end, and where each word's start."""
    places, widths = units.window_places, units.window_widths
    own = units.some_windows((places != INSIDE) | np.isin(widths, _INSIDE_WIDTHS))
    suffixes = units.some_windows((places == SUFFIX) & (widths <= _WIDEST_NEIGHBOUR))
    owners = np.repeat(np.arange(len(units.counts)), units.counts)
    return _word_features(units.hashes, units.which, owners, units.word_starts, *own, *suffixes)


@compiled()
def _word_features(
    hashes: Hashes,
    which: NDArray[np.int64],
    owners: NDArray[np.int64],
    words: NDArray[np.int64],
    windows: Hashes,
    window_bounds: NDArray[np.int64],
    suffixes: Hashes,
    suffix_bounds: NDArray[np.int64],
) -> tuple[Hashes, NDArray[np.int64]]:
    besides = 1 + len(_WORD_CONTEXTS) + 2 * np.diff(suffix_bounds).max()
    keys = np.empty(np.diff(window_bounds)[which[words]].sum() + len(words) * besides, np.uint64)
    bounds, count = np.zeros(len(words) + 1, np.int64), 0
    for number, word in enumerate(words):
        # A feature that every word has, which serves as the bias.
        keys[count] = 0
        for template, (first, last) in enumerate(_WORD_CONTEXTS, 1):
            key = np.uint64(template)
            for near in range(word + first, word + last + 1):
                inside = 0 <= near < len(owners) and owners[near] == owners[word]
                key = extend(key, hashes[which[near]] if inside else np.uint64(0))
            keys[count + template] = key
        count += 1 + len(_WORD_CONTEXTS)
        for window in windows[window_bounds[which[word]] : window_bounds[which[word] + 1]]:
            keys[count] = window
            count += 1
        for side, near in enumerate((word - 1, word + 1)):
            if 0 <= near < len(owners) and owners[near] == owners[word]:
                for suffix in suffixes[suffix_bounds[which[near]] : suffix_bounds[which[near] + 1]]:
                    keys[count] = combine(suffix, np.uint64(side + 1))
                    count += 1
        bounds[number + 1] = count
    return keys[:count], bounds
