"""What two texts have in common: shared hashes of pixels, close vectors, and units that match each other."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from pixlm.families.units.cooccurrence import Vectors
from pixlm.families.units.features import PAIR, UNIT, WINDOW, Bags, topics_of
from pixlm.families.units.fingerprints import Units
from pixlm.families.units.tables import distinct, sum_rows, unit_length
from pixlm.families.units.vectors import Lexicon

# A unit's windows are folded into this many columns, so that the cosine of two units compares their spelling.
_SPELLING_WIDTH = 512


def halves(units: Units) -> Units:
    """The batch with the two texts of each pair as inputs of their own. A lone text gets an empty second."""
    stops = np.cumsum(units.counts)
    # The black patch that closes each input also parts a pair.
    black = np.flatnonzero(units.which == units.which[-1])
    first = black[np.searchsorted(black, stops - units.counts)] + 1 - (stops - units.counts)
    return replace(units, counts=np.column_stack([first, units.counts - first]).ravel())


def similarities(texts: Units, bags: Bags, idf: Vectors, lexicon: Lexicon) -> Vectors:
    """A row of measures for each pair of `texts`, given the inverse document frequency of each feature."""
    counts = bags.counts
    weights = csr_array(
        ((1 + np.log(counts.data)) * idf[counts.indices], counts.indices, counts.indptr), counts.shape
    )
    lengths = np.log1p(texts.counts).reshape(-1, 2).T
    columns = [*np.sort(lengths, 0), lengths[0] - lengths[1]]
    for kind in (UNIT, PAIR, WINDOW):
        columns += _overlap(weights[:, np.flatnonzero(bags.kinds == kind)])
    of_units = weights[:, : len(texts.hashes)]
    vectors = [
        unit_length(each)
        for each in (
            _spellings(texts, bags, idf),
            lexicon.near.of_units(texts),
            lexicon.topics.of_units(texts),
        )
    ]
    sums = [unit_length(sum_rows(each, of_units.indices, of_units.data, of_units.indptr)) for each in vectors]
    columns += [(each[::2] * each[1::2]).sum(1) for each in (*sums, topics_of(texts, lexicon))]
    return np.column_stack([*columns, _alignments(of_units, vectors)]).astype(np.float32)


def _overlap(weights: csr_array) -> list[Vectors]:
    """The cosine, the share of each text's weight that the other has too, and the weight that it has not."""
    first, second = weights[::2], weights[1::2]
    totals, shared = weights.sum(1).reshape(-1, 2).T, first.minimum(second).sum(1)
    squares = weights.power(2).sum(1).reshape(-1, 2).prod(1)
    cosine = first.multiply(second).sum(1) / np.sqrt(squares).clip(1e-9)
    return [cosine, *np.sort(shared / totals.clip(1e-9), 0), *np.sort(np.log1p((totals - shared).clip(0)), 0)]


def _spellings(texts: Units, bags: Bags, idf: Vectors) -> Vectors:
    is_window = bags.kinds == WINDOW
    weights = idf[is_window][distinct(texts.windows)[1]]
    owners = np.repeat(np.arange(len(texts.hashes)), np.diff(texts.window_bounds))
    cells = owners * _SPELLING_WIDTH + (texts.windows % np.uint64(_SPELLING_WIDTH)).astype(np.int64)
    signed = np.where(texts.windows >> np.uint64(63), weights, -weights)
    sums = np.bincount(cells, signed, len(texts.hashes) * _SPELLING_WIDTH)
    return sums.reshape(-1, _SPELLING_WIDTH).astype(np.float32)


def _alignments(weights: csr_array, vectors: list[Vectors]) -> Vectors:
    """For each kind of vector, how well each text's units match their nearest in the other, on average."""
    found = np.zeros((weights.shape[0] // 2, len(vectors) + 1, 2), np.float32)
    rows, shares = (np.split(each, weights.indptr[1:-1]) for each in (weights.indices, weights.data))
    for number, (first, second) in enumerate(zip(rows[::2], rows[1::2], strict=True)):
        if len(first) and len(second):
            by_kind = [each[first] @ each[second].T for each in vectors]
            cosines = np.array([*by_kind, np.max(by_kind, 0)]).clip(0)
            for side, best in enumerate((cosines.max(2), cosines.max(1))):
                own = shares[2 * number + side]
                found[number, :, side] = best @ own / own.sum()
    return np.sort(found).reshape(len(found), -1)
