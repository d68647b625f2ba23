"""Levelling a picture of a line. A fraction of a degree moves the far end of a long line by half a letter."""

import math

import numpy as np

from pixlm.render.pictures import Grey, ink_of

_STEEPEST = math.tan(math.radians(10))
_BANDS, _SLOPES_EACH_WAY = 64, 200
# A line is level if its two ends differ by less than this share of its height.
_LEAST_RISE = 0.02


def slope_of(ink: Grey) -> float:
    """The slope along which the ink gathers in the fewest rows, in rows down for each column."""
    height, width = ink.shape
    edges = np.unique(np.linspace(0, width, _BANDS + 1).astype(int))
    # The ink in each row of each upright band.
    bands = np.add.reduceat(255 - ink, edges[:-1], axis=1, dtype=np.int64)
    middles, rows = (edges[:-1] + edges[1:] - width) / 2, np.arange(height)[:, None]

    def sharpness(slope: float) -> float:
        levelled = rows - np.round(slope * middles).astype(int)
        return float(np.square(np.bincount((levelled - levelled.min()).ravel(), bands.ravel())).sum())

    slopes = np.linspace(-1, 1, 2 * _SLOPES_EACH_WAY + 1) * min(_STEEPEST, height / width)
    scores = np.array([sharpness(slope) for slope in slopes])
    return float(slopes[scores == scores.max()].mean())


def levelled(ink: Grey) -> Grey | None:
    """The ink of a line, turned level and cropped again. None if it is level already."""
    from PIL import Image

    slope = slope_of(ink)
    if abs(slope) * ink.shape[1] < max(1, _LEAST_RISE * len(ink)):
        return None
    picture = Image.fromarray(np.pad(ink, 4, constant_values=255))
    turned = picture.rotate(
        math.degrees(math.atan(slope)), Image.Resampling.BICUBIC, expand=True, fillcolor=255
    )
    return ink_of(turned)
