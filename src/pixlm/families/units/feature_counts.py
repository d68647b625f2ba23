"""How often each text of a batch has each feature, and sums over those counts."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pixlm.families.units.fingerprints import Units
from pixlm.text.compiled import compiled

Columns = NDArray[np.int32]
Floats = NDArray[np.float32]
# A feature that a text has n times counts 1 + log(n). For small n that is looked up.
_DAMPED = (1 + np.log(np.arange(1024).clip(1))).astype(np.float32)


class FeatureCounts(NamedTuple):
    """The arrays of a CSR matrix of counts, with a row for each text. A row's columns are in no order."""

    counts: Columns
    columns: Columns
    bounds: NDArray[np.int64]


def tally(units: Units, width: int, by_place: Columns, by_window: Columns | None = None) -> FeatureCounts:
    """Count columns below `width`, and leave out those of -1.

    Each row of `by_place` has a column for each unit of the batch in turn, and `by_window` one for each of
    `units.windows`.
    """
    if by_window is None:
        by_window, bounds = np.zeros(0, np.int32), np.zeros_like(units.window_bounds)
    else:
        bounds = units.window_bounds
    return FeatureCounts(*_tally(units.counts, units.which, width, by_place, by_window, bounds))


@compiled()
def _tally(
    lengths: NDArray[np.int64],
    which: NDArray[np.int64],
    width: int,
    by_place: Columns,
    by_window: Columns,
    window_bounds: NDArray[np.int64],
) -> tuple[Columns, Columns, NDArray[np.int64]]:
    # Unsigned indices spare numba's check for negative ones, and counting without branches is much faster.
    known, known_bounds = np.empty(len(by_window) + 1, np.uint32), np.zeros_like(window_bounds)
    size, most = 0, by_place.size + 1
    for unit in range(len(window_bounds) - 1):
        for column in by_window[window_bounds[unit] : window_bounds[unit + 1]]:
            known[size] = column
            size += column >= 0
        known_bounds[unit + 1] = size
    for unit in which:
        most += known_bounds[unit + 1] - known_bounds[unit]
    counts, columns = np.empty(most, np.int32), np.empty(most, np.int32)
    bounds, so_far = np.zeros(len(lengths) + 1, np.int64), np.zeros(width, np.int32)
    end, first = np.uint64(0), 0
    for text, length in enumerate(lengths):
        for row in by_place:
            for column in row[first : first + length]:
                if column >= 0:
                    columns[end] = column
                    end += np.uint64(so_far[column] == 0)
                    so_far[column] += 1
        for unit in which[first : first + length]:
            for window in range(np.uint64(known_bounds[unit]), np.uint64(known_bounds[unit + 1])):
                own = known[window]
                columns[end] = own
                end += np.uint64(so_far[own] == 0)
                so_far[own] += 1
        for entry in range(np.uint64(bounds[text]), end):
            own = np.uint32(columns[entry])
            counts[entry], so_far[own] = so_far[own], 0
        bounds[text + 1], first = end, first + length
    return counts[:end], columns[:end], bounds


@compiled(inline="always")
def _damped(count: int) -> np.float32:
    return _DAMPED[np.uint32(count)] if count < len(_DAMPED) else np.float32(1 + np.log(count))


@compiled()
def weighted(counts: Columns, columns: Columns, weights: Floats) -> Floats:
    """Each count, damped and times the weight of its column."""
    values = np.empty(len(counts), np.float32)
    for entry in range(len(values)):
        values[entry] = _damped(counts[entry]) * weights[np.uint32(columns[entry])]
    return values


@compiled(fastmath=True)
def row_lengths(values: Floats, bounds: NDArray[np.int64]) -> Floats:
    """The Euclidean length of each stretch of values."""
    lengths = np.empty(len(bounds) - 1, np.float32)
    for row in range(len(lengths)):
        own, total = values[bounds[row] : bounds[row + 1]], np.float32(0)
        for entry in range(len(own)):
            total += own[entry] * own[entry]
        lengths[row] = np.sqrt(total)
    return lengths


@compiled()
def fold(
    counts: Columns,
    columns: Columns,
    bounds: NDArray[np.int64],
    weights: Floats,
    targets: NDArray[np.uint32],
    out: NDArray[Any],
) -> None:
    """Add each `weighted` count to its text's row of `out`, at the `targets` of its column."""
    for text in range(len(out)):
        row = out[text]
        for entry in range(np.uint64(bounds[text]), np.uint64(bounds[text + 1])):
            column = np.uint32(columns[entry])
            row[targets[column]] += _damped(counts[entry]) * weights[column]
