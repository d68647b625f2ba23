"""The ink distance: Hellinger distance between the distributions of small windows of rendered text.

Blank columns are dropped first, so spaces, line ends and padding play no part. A window is 2 pixels wide and
3 high, and is counted with the band of the line in which it lies: 7 bands of 64 patterns.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

DARK_BELOW = 191  # a pixel counts as ink if at least a quarter of it is covered
BANDS = 7
# A text's ink is cut into this many consecutive parts; their differences give the sampling error.
PARTS = 20
FEWEST_COLUMNS = 2 * PARTS


def ink_columns(patches: NDArray[np.uint8]) -> NDArray[np.uint16]:
    """The columns of 16 × 16 patches that hold ink, from left to right, with a bit for each row."""
    dark = (patches < DARK_BELOW).view(np.uint8)
    columns = np.einsum("prc,r->pc", dark, np.uint16(1) << np.arange(16, dtype=np.uint16)).ravel()
    return columns[columns > 0]


def window_counts(columns: NDArray[np.uint16]) -> NDArray[np.uint32]:
    """How often each pattern occurs in each band, for each part of the ink: [PARTS, BANDS × 64]."""
    windows = len(columns) - 1
    part = np.arange(windows) * PARTS // windows * 256
    bands = []
    for band in range(BANDS):
        # A band's four rows hold an upper and a lower window, so one count serves both.
        rows = (columns >> 2 * band) & 15
        both = np.bincount(part + (rows[:-1] << 4 | rows[1:]), minlength=PARTS * 256)
        bands.append(both.reshape(-1, 2, 8, 2, 8).sum((1, 3)) + both.reshape(-1, 8, 2, 8, 2).sum((2, 4)))
    counts = np.stack(bands, axis=1).astype(np.uint32)
    counts[:, :, 0, 0] = 0
    return counts.reshape(PARTS, -1)


def _root_shares(counts: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.sqrt(counts / counts.sum(-1, keepdims=True))


def jackknife(counts: NDArray[np.uint32]) -> NDArray[np.float32]:
    """Jackknife estimates, one for each part, of the square root of each pattern's relative frequency."""
    parts = counts.astype(np.float32)
    total = parts.sum(0)
    without = _root_shares(total - parts)
    return _root_shares(total) + (PARTS - 1) * (without.mean(0) - without)


def _lengths(estimates: NDArray[np.floating], weights: NDArray[np.floating]) -> NDArray[np.floating]:
    """The norm of each weighted mean of the estimates, from dot products of different parts only.

    A part's product with itself includes its own noise, which would push a small sample away from everything.
    """
    products = estimates @ estimates.T
    np.fill_diagonal(products, 0)
    squares = _row_dots(weights @ products, weights) / (1 - _row_dots(weights, weights))
    return np.sqrt(np.maximum(squares, 1e-6))


def _row_dots(one: NDArray[np.floating], other: NDArray[np.floating]) -> NDArray[np.floating]:
    return np.einsum("ij,ij->i", one, other)


def _hellinger(affinity: NDArray[np.floating]) -> NDArray[np.float64]:
    return np.sqrt((1 - affinity).clip(0, 1), dtype=np.float64)


def ink_distances(texts: Sequence[NDArray[np.float32]]) -> NDArray[np.float64]:
    """Distances between all pairs of `jackknife` estimates: 0 for the same look, 1 for nothing in common."""
    even = np.full((1, PARTS), 1 / PARTS)
    points = np.array([estimates.mean(0) / _lengths(estimates, even) for estimates in texts])
    distances = _hellinger(points @ points.T)
    np.fill_diagonal(distances, 0)
    return distances


def uncorrected_distances(texts: Sequence[NDArray[np.float32]]) -> NDArray[np.float64]:
    """Distances from the first text with no correction for noise. They break ties between those at 0."""
    points = np.array([estimates.mean(0) for estimates in texts])
    return _hellinger(points @ points[0])


def resampled_ink_distances(
    texts: Sequence[NDArray[np.float32]], resamples: int, generator: np.random.Generator
) -> NDArray[np.float64]:
    """Bootstrap distances from the first text to each of the others: [resamples, others]."""
    target, *others = texts
    samples = generator.multinomial(PARTS, np.full(PARTS, 1 / PARTS), (2, resamples))
    ours, theirs = samples.astype(np.float32) / PARTS
    affinities = [_row_dots(ours @ (target @ other.T), theirs) / _lengths(other, theirs) for other in others]
    return _hellinger(np.reshape(affinities, (-1, resamples)) / _lengths(target, ours)).T
