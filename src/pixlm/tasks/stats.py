"""Confidence intervals and paired tests.

A metric is a function of counts that are gathered for each item, so a bootstrap sample is one matrix product.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Counts = NDArray[np.float64]
RESAMPLES = 1000
_RESAMPLE_CELLS_AT_ONCE = 4_000_000


def bootstrap_draws(size: int) -> Iterator[Counts]:
    """How often each item counts, a few rows at a time: in the test set, then in each bootstrap sample.

    The samples depend only on the number of items, so two systems on one test set can be compared in pairs.
    """
    yield np.ones((1, size))
    rng, parts = np.random.default_rng(0), min(RESAMPLES, 1 + size * RESAMPLES // _RESAMPLE_CELLS_AT_ONCE)
    for part in np.array_split(np.arange(RESAMPLES), parts):
        yield np.array([np.bincount(rng.integers(size, size=size), minlength=size) for _ in part], np.float64)


def resampled_sums(counts: "Counts | csr_array") -> Counts:
    """The sum of the items' rows, then that of each bootstrap sample."""
    return np.concatenate([draws @ counts for draws in bootstrap_draws(counts.shape[0])])


def interval(scores: Counts) -> list[float]:
    """The central 95% of the bootstrap samples, which follow the test set's own score."""
    return np.percentile(scores[1:], [2.5, 97.5]).tolist()


def paired_test(first: Counts, second: Counts) -> dict[str, Any]:
    """The second system's score less the first's, from their scores on the same samples."""
    difference = second - first
    observed, resampled = difference[0], difference[1:]
    as_extreme = np.count_nonzero(np.abs(resampled - observed) >= abs(observed))
    return {
        "difference": float(observed),
        "interval": interval(difference),
        "p_value": float((as_extreme + 1) / (RESAMPLES + 1)),
    }


def with_intervals(values: dict[str, Counts], items: int) -> dict[str, Any]:
    """Scores as results hold them, from each metric's value on the test set and on its bootstrap samples."""
    return {
        **{name: float(value[0]) for name, value in values.items()},
        "intervals": {name: interval(value) for name, value in values.items()},
        "items": items,
    }
