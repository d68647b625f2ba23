"""Vectors for a text's units and pairs from the company that they keep: PPMI, reduced by an SVD.

Levy, Goldberg and Dagan (2015) found this as good as word2vec. It takes seconds, and has no random result.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from pixlm.families.units.counts import CountedText, commonest
from pixlm.families.units.tables import times
from pixlm.text.compiled import compiled

Vectors = NDArray[np.float32]
# Flattens the distribution of contexts, whose rarest would otherwise have the highest PMI.
_CONTEXT_SMOOTHING = 0.75
# A context that is hardly commoner near a term than elsewhere is left out, which keeps the matrix sparse.
_LEAST_RATIO = 1.1
# The SVD is of the commonest terms' rows, and the others are projected onto its result.
_ROWS_IN_SVD = 8_000
_SVD_ITERATIONS, _SVD_SPARE_COLUMNS = 2, 32
# The PPMI matrix is made this many cells at a time, and never held whole.
_CELLS_AT_ONCE = 1 << 24
_REGRESSION_EPOCHS, _REGRESSION_RATE = 3, 0.3


@dataclass(frozen=True)
class Reach:
    """Which neighbours of a term count as its contexts."""

    units: int
    # Whether a neighbour counts apart at each distance and side, as it must to tell parts of speech.
    ordered: bool
    # The commonest terms serve as contexts.
    contexts: int
    # A common term's contexts are counted at this many evenly spaced occurrences.
    most_occurrences: int


def context_vectors(text: CountedText, members: csr_array, reach: Reach, width: int) -> Vectors:
    """A vector for each column of `members`, from the contexts of the terms that it marks.

    A column is one term, or a window that several terms have. The SVD is fitted to the first columns.
    """
    eligible = text.counts * (text.lengths <= (1 if reach.ordered else 2))
    chosen = commonest(eligible, reach.contexts)
    # The last entry answers for the -1 of positions where no pair starts.
    numbers = np.full(len(text.counts) + 1, -1, np.int32)
    numbers[chosen] = np.arange(len(chosen))
    contexts = np.ascontiguousarray(numbers[text.terms[: 1 if reach.ordered else 2]].T)
    shares = text.counts[chosen] ** _CONTEXT_SMOOTHING
    shares = np.tile(shares / shares.sum(), 2 * reach.units if reach.ordered else 1).astype(np.float32)
    counts = (members.T @ text.counts).astype(np.int64)
    spans, bounds = _occurrences(text.terms, members.indices, members.indptr, counts, reach.most_occurrences)

    def ppmi(first: int, end: int) -> csr_array:
        rows = _ppmi(spans, bounds[first : end + 1], contexts, shares, reach.units, reach.ordered)
        return csr_array(rows, (len(rows[2]) - 1, len(shares)))

    projection, step = _projection(ppmi(0, _ROWS_IN_SVD), width), _CELLS_AT_ONCE // len(shares)
    return np.concatenate([times(ppmi(row, row + step), projection) for row in range(0, len(counts), step)])


def window_vectors(has_window: csr_array, targets: Vectors, weights: NDArray[np.float32]) -> Vectors:
    """Vectors whose sum over a unit's windows, divided by the root of their number, is near its own."""
    vectors = np.zeros((has_window.shape[1], targets.shape[1]), np.float32)
    rng = np.random.default_rng(0)
    order = np.concatenate([rng.permutation(len(targets)) for _ in range(_REGRESSION_EPOCHS)])
    _regress(vectors, has_window.indices, has_window.indptr, targets, weights * _REGRESSION_RATE, order)
    return vectors


def _projection(matrix: csr_array, width: int) -> Vectors:
    """By a randomised SVD: the matrix that takes a row to its vector, U √S."""
    for start, end in pairwise(matrix.indptr):
        matrix.data[start:end] /= np.linalg.norm(matrix.data[start:end])
    basis = np.random.default_rng(0).standard_normal(
        (matrix.shape[1], width + _SVD_SPARE_COLUMNS), np.float32
    )
    for _ in range(_SVD_ITERATIONS):
        basis = _gram_times(matrix.data, matrix.indices, matrix.indptr, basis)
        axes, squares = _principal_axes(basis)
        basis = basis @ (axes / np.sqrt(squares)).astype(np.float32)
    axes, squares = _principal_axes(times(matrix, basis))
    projection = (basis @ (axes / squares**0.25)[:, :width]).astype(np.float32)
    # A very short text has fewer axes than were asked for.
    return np.pad(projection, ((0, 0), (0, width - projection.shape[1])))


def _principal_axes(rows: Vectors) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The right singular vectors and squared singular values that are above rounding error, largest first."""
    wide = rows.astype(np.float64)
    squares, axes = np.linalg.eigh(wide.T @ wide)
    kept = np.flatnonzero(squares > 1e-11 * squares.max(initial=0))[::-1]
    return axes[:, kept], squares[kept]


@compiled(fastmath=True)
def _gram_times(
    values: NDArray[np.float32], columns: NDArray[np.int32], bounds: NDArray[np.int32], dense: Vectors
) -> Vectors:
    """MᵀM times a dense matrix, for M in CSR form, with no transposed copy of M."""
    product, row = np.zeros_like(dense), np.empty(dense.shape[1], np.float32)
    for number in range(len(bounds) - 1):
        row[:] = 0
        for entry in range(bounds[number], bounds[number + 1]):
            value, source = values[entry], dense[columns[entry]]
            for column in range(len(row)):
                row[column] += value * source[column]
        for entry in range(bounds[number], bounds[number + 1]):
            value, target = values[entry], product[columns[entry]]
            for column in range(len(row)):
                target[column] += value * row[column]
    return product


@compiled()
def _occurrences(
    terms: NDArray[np.int32],
    columns: NDArray[np.int32],
    column_bounds: NDArray[np.int32],
    counts: NDArray[np.int64],
    most: int,
) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    """The start and end of up to `most` evenly spaced occurrences of each column, and each column's first."""
    kept = np.minimum(counts, most)
    bounds = np.append(0, np.cumsum(kept))
    spans, seen = np.empty((bounds[-1], 2), np.int32), np.zeros(len(counts), np.int64)
    for position in range(terms.shape[1]):
        for extra, term in enumerate(terms[:, position]):
            if term >= 0:
                for column in columns[column_bounds[term] : column_bounds[term + 1]]:
                    slot = bounds[column] + seen[column] * kept[column] // counts[column]
                    spans[slot] = position, position + extra + 1
                    seen[column] += 1
    return spans, bounds


@compiled(fastmath=True)
def _ppmi(
    spans: NDArray[np.int32],
    bounds: NDArray[np.int64],
    contexts: NDArray[np.int32],
    shares: NDArray[np.float32],
    reach: int,
    ordered: bool,
) -> tuple[NDArray[np.float32], NDArray[np.int32], NDArray[np.int32]]:
    """Rows of positive pointwise mutual information in CSR form. `shares` is the contexts' distribution."""
    cells = (len(bounds) - 1) * len(shares)
    values, columns = np.empty(cells, np.float32), np.empty(cells, np.int32)
    starts, filled = np.zeros(len(bounds), np.int32), 0
    counts, met = np.zeros(len(shares), np.float32), np.empty(len(shares) + 1, np.int32)
    slots = 2 * reach if ordered else 1
    for row in range(len(bounds) - 1):
        distinct = total = counted_to = 0
        for start, end in spans[bounds[row] : bounds[row + 1]]:
            # Where two occurrences are close, the text that they share counts once.
            for near in range(max(counted_to, start - reach), min(len(contexts), end + reach)):
                if ordered and start <= near < end:
                    continue
                slot = near + reach - (start if near < start else end) if ordered else 0
                for which in range(contexts.shape[1]):
                    if contexts[near, which] >= 0:
                        column = slot * (len(shares) // slots) + contexts[near, which]
                        met[distinct] = column
                        distinct += counts[column] == 0
                        counts[column] += 1
                        total += 1
            counted_to = 0 if ordered else end + reach
        for column in met[:distinct]:
            ratio = counts[column] * slots / (total * shares[column])
            counts[column] = 0
            if ratio > _LEAST_RATIO:
                values[filled], columns[filled] = np.log(ratio), column
                filled += 1
        starts[row + 1] = filled
    return values[:filled], columns[:filled], starts


@compiled(fastmath=True)
def _regress(
    vectors: Vectors,
    windows: NDArray[np.int32],
    bounds: NDArray[np.int64],
    targets: Vectors,
    rates: NDArray[np.float32],
    order: NDArray[np.int64],
) -> None:
    """Least squares by stochastic gradient descent, with a rate that falls to zero."""
    error = np.empty(targets.shape[1], np.float32)
    for step, unit in enumerate(order):
        own = windows[bounds[unit] : bounds[unit + 1]]
        scale = np.float32(1 / np.sqrt(max(1, len(own))))
        rate = np.float32(rates[unit] * scale * (1 - step / len(order)))
        error[:] = targets[unit]
        for window in own:
            for column in range(len(error)):
                error[column] -= scale * vectors[window, column]
        for window in own:
            for column in range(len(error)):
                vectors[window, column] += rate * error[column]
