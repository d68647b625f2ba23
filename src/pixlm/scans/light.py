"""Telling ink from paper, whatever the light and whichever of the two is darker."""

import cv2
import numpy as np

from pixlm.render.pictures import Grey

# The paper's shade is estimated on a reduced copy, in which the window is this many pixels wide.
_WINDOW = 15
# Ink is darker than the paper by at least this many grey levels, and by this many times the paper's noise.
_LEAST_CONTRAST, _LEAST_SIGNAL = 14, 4.5
# Shadows are brightened at most this much, or the noise of a scanner's black border would become ink.
_MOST_GAIN = 3.0
_PAPER_LEVEL = 32


def resized(image: Grey, scale: float) -> Grey:
    size = [max(1, round(side * scale)) for side in image.shape[::-1]]
    return np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC))


def ink_density(grey: Grey) -> tuple[Grey, int]:
    """The ink at each pixel, from 0 for paper to 255 for a full stroke, and the level that parts the two."""
    # The window must be wider than any stroke. In a picture of one line, that is a good part of the height.
    window = max(max(grey.shape) / 30, min(min(grey.shape) / 2, 48), _WINDOW)
    small = resized(grey, _WINDOW / window)
    # Pixels are sampled for this, since averaging them would hide thin strokes.
    if _is_light_on_dark(np.asarray(cv2.resize(grey, small.shape[::-1], interpolation=cv2.INTER_NEAREST))):
        grey, small = 255 - grey, 255 - small
    paper = _paper(np.asarray(cv2.blur(small, (2, 2))))
    floor = max(1, round(int(paper.max()) / _MOST_GAIN))
    paper = np.asarray(cv2.resize(paper, grey.shape[::-1], interpolation=cv2.INTER_LINEAR))
    lit = np.maximum(paper, floor)
    # Paper is put a little above zero, so that none of its noise is clipped before it is measured.
    depth = 255 - cv2.divide(cv2.add(grey, lit - paper), lit, scale=255 - _PAPER_LEVEL)

    smooth = cv2.GaussianBlur(depth, (3, 3), 0.6)
    otsu, _ = cv2.threshold(smooth, 0, 255, cv2.THRESH_OTSU)
    shares = np.cumsum(cv2.calcHist([smooth], [0], None, [256], [0, 256]).ravel(), dtype=float) / smooth.size
    # Most of a page is paper, so its lower quantiles give the paper's level and noise.
    low, level = np.searchsorted(shares, [0.1, 0.4]).tolist()
    threshold = min(254, max(otsu, level + max(_LEAST_CONTRAST, _LEAST_SIGNAL * (level - low))))
    full = max(threshold + 1, int(np.searchsorted(shares, 1 - 0.2 * (1 - shares[int(threshold)]))))
    blank = min(2 * level - low, threshold - 1)
    table = np.interp(np.arange(256), [blank, full], [0, 255]).round().astype(np.uint8)
    return np.asarray(cv2.LUT(depth, table)), min(254, int(table[int(threshold)]))


def _paper(small: Grey) -> Grey:
    """Closing fills in the strokes, and keeps the edges of shadows and borders where they are."""
    square = np.ones((_WINDOW, _WINDOW), np.uint8)
    closed = cv2.morphologyEx(small, cv2.MORPH_CLOSE, square)
    # It also fills in a shadow at the picture's edge, unless the edge is continued outwards. That in turn
    # would make paper of a stroke along the edge, which is darker than a shadow.
    continued = cv2.morphologyEx(np.pad(small, _WINDOW, "edge"), cv2.MORPH_CLOSE, square)
    continued = continued[_WINDOW:-_WINDOW, _WINDOW:-_WINDOW]
    return np.where(continued > 0.7 * closed, continued, closed).astype(np.uint8)


def _is_light_on_dark(small: Grey) -> bool:
    """Ink is the minority: the pixels that differ most from the median around them."""
    difference = small.astype(np.float32) - cv2.medianBlur(small, 2 * _WINDOW + 1)
    # A thin white edge around a dark photograph must not outvote the text, so edges and extremes count less.
    inner = difference[2:-2, 2:-2].clip(-40, 40)
    return bool((inner * np.abs(inner)).sum() > 0)
