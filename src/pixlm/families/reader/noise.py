"""Smooth random fields. They are cut from a few stored ones, which is far quicker than making each."""

from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.float32]
_ROWS, _COLUMNS = 512, 1536


@cache
def _stored(smoothness: float) -> Pixels:
    white = np.random.default_rng(round(100 * smoothness)).standard_normal((_ROWS, _COLUMNS), np.float32)
    field = cv2.GaussianBlur(white, (0, 0), smoothness)
    return np.asarray(field / field.std(), np.float32)


def noise(rng: np.random.Generator, shape: tuple[int, ...], smoothness: float) -> Pixels:
    """Normal noise of unit variance, blurred over `smoothness` pixels. It must not be written to."""
    rows, columns = shape
    if columns > _COLUMNS:
        return np.hstack(
            [noise(rng, (rows, _COLUMNS), smoothness), noise(rng, (rows, columns - _COLUMNS), smoothness)]
        )
    top, left = int(rng.random() * (_ROWS - rows)), int(rng.random() * (_COLUMNS - columns))
    return _stored(smoothness)[top : top + rows, left : left + columns]


def spread(rng: np.random.Generator, deviation: float) -> float:
    """A factor near 1, whose logarithm is normal."""
    return float(np.exp(deviation * min(max(rng.standard_normal(), -2.2), 2.2)))
