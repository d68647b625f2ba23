"""Bringing a picture of a line to the size, level and slant at which the network reads.

The spread of the ink is a poor guide to the size of the letters, since a short line may have no marks at all.
So a small network looks at a thumbnail, and says where the letters are.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from pixlm.families.reader.noise import Pixels

THUMBNAIL_ROWS, THUMBNAIL_STEP = 32, 8
# In grey levels: less contrast than this is blank paper.
_LEAST_CONTRAST = 20
# A larger picture is reduced first. Letters still have several times the pixels that the network reads.
_MOST_ROWS = 256
# A line is squeezed into this many columns at most, which is over a thousand letters.
MOST_COLUMNS = 30_000
# The share of the ink above and below a thumbnail, which keeps specks from shrinking the letters.
_STRAY_INK = 0.004
# Letters are taken to lie on a curve that is smooth over this many letter heights.
_SMOOTHNESS = 4


@dataclass(frozen=True)
class Placement:
    """Where the letters of a picture are: their height, their slant, and their middle row in each column."""

    letter_height: float
    slant: float
    middles: Pixels


def ink_in(grey: NDArray[np.uint8]) -> Pixels | None:
    """The ink from 0 to 1, with the paper's shade taken out and blank ends cut off. None if there is none."""
    if min(grey.shape) < 2:
        return None
    if (scale := min(_MOST_ROWS / len(grey), MOST_COLUMNS / grey.shape[1])) < 1:
        size = [max(2, round(scale * length)) for length in reversed(grey.shape)]
        grey = np.asarray(cv2.resize(grey, size, interpolation=cv2.INTER_AREA))
    reach = np.ones((len(grey) // 2 + 1,) * 2, np.uint8)
    paper = cv2.blur(cv2.morphologyEx(grey, cv2.MORPH_CLOSE, reach), reach.shape)
    darkness = 255 - np.asarray(cv2.divide(grey, np.maximum(paper, 1), scale=255), np.uint8)
    threshold, _ = cv2.threshold(darkness, 0, 255, cv2.THRESH_OTSU)
    counts = np.bincount(darkness.ravel(), minlength=256).cumsum()
    light = counts[int(threshold)]
    blank, full = np.searchsorted(counts, [light / 2, light + 0.85 * (counts[-1] - light)]).tolist()
    if full - blank < _LEAST_CONTRAST:
        return None
    ink = ((np.arange(256, dtype=np.float32) - blank) / (full - blank)).clip(0, 1)[darkness]
    columns = np.flatnonzero(ink.max(0) > 0.4)
    return ink[:, max(columns[0] - 2, 0) : columns[-1] + 3]


def first_guess(ink: Pixels) -> Placement:
    """A placement that fits the ink into a thumbnail, whose letters are a quarter of its height."""
    mass = np.maximum(ink - 0.3, 0).sum(1).cumsum()
    top, bottom = np.searchsorted(mass, [_STRAY_INK * mass[-1], (1 - _STRAY_INK) * mass[-1]]).tolist()
    return Placement(max(bottom - top, 6) * 0.3, 0, np.full(ink.shape[1], (top + bottom) / 2, np.float32))


def resampled(
    ink: Pixels, placement: Placement, rows: int, letter_height: float, middle: float, stretch: float = 1
) -> Pixels:
    """The line upright and level in `rows` pixels, with a margin of one letter height at each end."""
    scale = letter_height / placement.letter_height
    stretch = min(stretch, MOST_COLUMNS / (scale * ink.shape[1]))
    # Reducing by area first keeps thin strokes, which sampling would miss.
    size = max(1, round(ink.shape[1] * min(scale * stretch, 1))), max(1, round(len(ink) * min(scale, 1)))
    source = cv2.resize(ink, size, interpolation=cv2.INTER_AREA)
    margin = round(letter_height)
    columns = (np.arange(round(ink.shape[1] * scale * stretch) + 2 * margin) + 0.5 - margin) / (
        scale * stretch
    )
    below = ((np.arange(rows, dtype=np.float32) + 0.5 - middle) / scale)[:, None]
    middles = np.interp(columns, np.arange(ink.shape[1]), placement.middles).astype(np.float32)
    across = (columns.astype(np.float32) - placement.slant * below) * (size[0] / ink.shape[1]) - 0.5
    down = (middles + below) * (size[1] / len(ink)) - 0.5
    return np.asarray(cv2.remap(source, across.astype(np.float32), down.astype(np.float32), cv2.INTER_LINEAR))


def thumbnail(ink: Pixels, placement: Placement) -> Pixels:
    return resampled(ink, placement, THUMBNAIL_ROWS, THUMBNAIL_ROWS / 4, THUMBNAIL_ROWS / 2)


def ink_by_step(picture: Pixels, step: int) -> Pixels:
    """For each run of `step` columns, how far it holds ink, from 0 to 1."""
    return np.minimum(np.maximum(picture - 0.3, 0).reshape(len(picture), -1, step).sum((0, 2)) / step, 1)


def corrected(placement: Placement, errors: Pixels, weights: Pixels) -> Placement:
    """Apply what the network saw in each step of the thumbnail, as `errors_of` defines it."""
    weights = weights + 1e-6
    growth, slant = (_weighted_median(values, weights) for values in errors.T[1:])
    height = placement.letter_height * float(np.exp(np.clip(growth, -1.5, 1.5)))
    # In the picture's own columns, past the thumbnail's margin.
    step = THUMBNAIL_STEP * placement.letter_height / (THUMBNAIL_ROWS / 4)
    places = (np.arange(len(errors)) + 0.5) * step - placement.letter_height
    columns = np.arange(len(placement.middles))
    middles = np.interp(places, columns, placement.middles) + errors[:, 0] * placement.letter_height
    trend = np.polyval(_straight_line(places, middles, weights, height), places)
    sums = [
        gaussian_filter1d(each, _SMOOTHNESS * height / step)
        for each in (weights * (middles - trend), weights)
    ]
    curve = np.interp(columns, places, trend + sums[0] / sums[1])
    return Placement(height, float(np.clip(placement.slant + slant, -1, 1)), curve.astype(np.float32))


def _weighted_median(values: Pixels, weights: Pixels) -> float:
    """Several times faster than `np.quantile` with weights, on so few values."""
    order = values.argsort()
    total = weights[order].cumsum()
    return float(values[order[total.searchsorted(total[-1] / 2)]])


def _straight_line(
    places: NDArray[np.floating], middles: NDArray[np.floating], weights: Pixels, height: float
) -> list[float]:
    """The slope and intercept of the best line. A few letters say little of a slope, so theirs is shrunk."""
    x, y = (weights @ each / weights.sum() for each in (places, middles))
    slope = np.sum(weights * (places - x) * (middles - y)) / (
        np.sum(weights * (places - x) ** 2) + 20 * height**2
    )
    return [slope, y - slope * x]


def errors_of(guess: Placement, letter_height: float, middle: float, slant: float) -> list[float]:
    """How a level guess is off: the shift in its letter heights, the log of the size ratio, and the slant."""
    shift = (middle - float(guess.middles.mean())) / guess.letter_height
    return [shift, float(np.log(letter_height / guess.letter_height)), slant - guess.slant]
