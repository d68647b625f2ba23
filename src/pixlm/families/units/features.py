"""The sparse features of a text or a word, which are hashes of pixels, and a text's topic vector."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, hstack

from pixlm.families.units.cooccurrence import Vectors
from pixlm.families.units.fingerprints import INSIDE, SUFFIX, Hashes, Units, combine, extend
from pixlm.families.units.tables import sum_rows, unit_length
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

    # A row for each text, and a column for each feature.
    counts: csr_array
    keys: Hashes
    kinds: NDArray[np.int64]
    # The width in pixels of each window. They are the last features.
    window_widths: NDArray[np.uint8]


def bags_of(units: Units, longest_phrase: int) -> Bags:
    texts = len(units.counts)
    owners = np.repeat(np.arange(texts), units.counts)
    places = np.arange(len(owners)) - (np.cumsum(units.counts) - units.counts)[owners]

    def tally(rows: NDArray[np.int64], columns: NDArray[np.int64], width: int) -> csr_array:
        return csr_array((np.ones(len(rows), np.float32), (rows, columns)), (texts, width))

    keys, blocks = [units.hashes], [tally(owners, units.which, len(units.hashes))]
    phrases = hashes = units.hashes[units.which]
    for length in range(2, longest_phrase + 1):
        # The black patch stands before each text as well as after it, so phrases show how it starts and ends.
        phrases, whole = extend(np.roll(phrases, 1), hashes), places >= length - 2
        distinct, columns = np.unique(phrases[whole], return_inverse=True)
        keys.append(distinct)
        blocks.append(tally(owners[whole], columns, len(distinct)))
    windows, first, columns = np.unique(units.windows, return_index=True, return_inverse=True)
    entries = np.ones(len(columns), np.float32), columns, units.window_bounds
    blocks.append(blocks[0] @ csr_array(entries, (len(units.hashes), len(windows))))
    kinds = np.repeat([*np.minimum(np.arange(len(keys)), PHRASE), WINDOW], [*map(len, keys), len(windows)])
    return Bags(
        hstack(blocks, format="csr"), np.concatenate([*keys, windows]), kinds, units.window_widths[first]
    )


def topics_of(units: Units, bags: Bags, lexicon: Lexicon) -> Vectors:
    """For each text, the direction of the summed topic vectors of its units and pairs."""
    table, pairs = lexicon.topics, bags.keys[bags.kinds == PAIR]
    vectors = np.concatenate([table.of_units(units), table.sums(pairs, np.arange(len(pairs) + 1))])
    counts = bags.counts[:, : len(vectors)]
    return unit_length(sum_rows(vectors, counts.indices, 1 + np.log(counts.data), counts.indptr))


def hashed_tfidf(bags: Bags, lexicon: Lexicon, width: int) -> Vectors:
    """Each text's tf-idf vector, folded into `width` columns with random signs, which keeps its cosines."""
    counts = bags.counts.tocoo()
    signs = np.where(bags.keys >> np.uint64(63), 1, -1)
    weights = signs * lexicon.rarity(bags.keys) ** 0.7 * KIND_WEIGHTS[bags.kinds]
    # Wide windows repeat what the units say. Narrow ones also match a word's other forms.
    weights[bags.kinds == WINDOW] *= _TWO_LETTERS / bags.window_widths
    cells = counts.row * np.int64(width) + (bags.keys % np.uint64(width)).astype(np.int64)[counts.col]
    sums = np.bincount(cells, (1 + np.log(counts.data)) * weights[counts.col], counts.shape[0] * width)
    return unit_length(sums.reshape(-1, width))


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
