"""PIXEL's span masking, over a strip's own patches."""

import math

import numpy as np
from numpy.typing import NDArray

MASK_RATIO = 0.25
_SPAN_LENGTH_CUMULATIVE_WEIGHTS = (0.2, 0.4, 0.6, 0.8, 0.9, 1.0)
_MAX_REJECTIONS = 100


def span_mask(length: int, rng: np.random.Generator) -> NDArray[np.bool_]:
    """Hide a quarter of the patches in spans of 1 to 6, each at least its own length from earlier ones.

    The published code spreads its quarter over the padding too. Here all of it falls on the text.
    """
    masked = bytearray(length)
    left = math.ceil(MASK_RATIO * length)
    rejections = 0
    while left and rejections < _MAX_REJECTIONS:
        spans = np.searchsorted(_SPAN_LENGTH_CUMULATIVE_WEIGHTS, rng.random(left), side="right") + 1
        starts = rng.integers(0, np.maximum(length - spans, 0) + 1)
        for span, start in zip(spans.tolist(), starts.tolist(), strict=True):
            if span > left or 1 in masked[max(0, start - span) : start + 2 * span]:
                rejections += 1
            else:
                masked[start : start + span] = b"\1" * span
                left -= span
                rejections = 0
    mask = np.frombuffer(masked, np.bool_)
    if left:
        mask[rng.choice(np.flatnonzero(~mask), left, replace=False)] = True
    return mask
