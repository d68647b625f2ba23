"""What the ink of a whole page shows: the tilt of its lines, their spacing, and gutters between columns."""

import cv2
import numpy as np

from pixlm.scans.blobs import SMALLEST_LETTER, Blobs, Floats, Integers

_MOST_TILT_DEGREES = 20
_SAMPLED_PIXELS = 10_000
# The spacing is measured in this many upright strips, since in each a bent line is nearly straight.
_STRIPS = 4
# In letter heights: the least width of a gutter, and the least width and height of a column beside it.
_GUTTER, _COLUMN_WIDTH, _COLUMN_HEIGHT = 1.2, 10, 8
# A gap is more than a few spaces that happen to align if this many lines have this much text on each side.
_LEAST_LINES_BESIDE, _LEAST_TEXT_BESIDE = 3, 5


def _sample(blobs: Blobs) -> tuple[Integers, Integers]:
    chosen = np.random.default_rng(0).integers(len(blobs.rows), size=_SAMPLED_PIXELS)
    return blobs.rows[chosen], blobs.columns[chosen]


def _across(rows: Integers, columns: Integers, degrees: float) -> Floats:
    """How far down the page each point is, measured across lines of this tilt."""
    across = rows * np.cos(np.radians(degrees)) - columns * np.sin(np.radians(degrees))
    return across - across.min()


def tilt_degrees(letters: Blobs, size: float) -> float:
    """The clockwise tilt of the lines: the angle along which the ink piles up most sharply."""
    if np.ptp(letters.columns) < 5 * size:
        return 0.0  # The shapes of a few letters would decide, and not their line.
    rows, columns = _sample(letters)

    def sharpness(degrees: float) -> float:
        profile = np.bincount((_across(rows, columns, degrees) * (8 / size)).astype(np.int64))
        return float(np.square(np.convolve(profile, [1, 2, 1])).sum())

    rough = max(np.arange(-_MOST_TILT_DEGREES, _MOST_TILT_DEGREES + 0.1, 0.5), key=sharpness)
    best = max(rough + np.arange(-4, 5) / 10, key=sharpness)
    return float(best) if sharpness(best) > 1.03 * sharpness(0) else 0.0


def period(letters: Blobs, size: float, degrees: float) -> float | None:
    """The distance at which the rows of ink repeat, if they clearly do. It holds even where lines touch."""
    rows, columns = _sample(letters)
    across = _across(rows, columns, degrees)
    height = int(across.max()) + 1
    profiles = np.histogram2d(columns, across, bins=(_STRIPS, height))[0]
    power = np.square(np.abs(np.fft.rfft(profiles - profiles.mean(axis=1, keepdims=True), 2 * height))).sum(0)
    # Averaging over three lags takes out the noise of sampling.
    likeness = np.convolve(np.fft.irfft(power)[1:height], np.ones(3) / 3, "valid") if height > 20 else [0]
    rise = likeness - np.minimum.accumulate(likeness)
    # Twice the period fits as well as the period, so take the first high peak and not the highest.
    first = int(np.argmax(rise >= 0.6 * rise.max()))
    lag = first + int(np.argmax(rise[first : round(1.4 * first) + 3])) + 2
    if lag > height / 4 or height < 4 * size or rise[lag - 2] <= 0.4 * likeness[0]:
        return None
    # A true period repeats, unlike the distance from a line's letters to its marks.
    again = np.ptp(likeness[round(1.3 * lag) : round(2.1 * lag)])
    return float(lag) if again > 0.5 * rise[lag - 2] else None


def column_numbers(blobs: Blobs, size: float) -> Integers:
    """The column of each blob, from the left. Only a gutter that no letter crosses parts two columns."""
    letters = blobs.only(blobs.heights >= SMALLEST_LETTER * size)
    used = np.flatnonzero(np.bincount(letters.columns))
    gutters: list[float] = []
    for place in np.flatnonzero(np.diff(used) > _GUTTER * size):
        start, gutter = gutters[-1] if gutters else -1, (used[place] + used[place + 1]) / 2
        sides = (letters.columns > start) & (letters.columns < gutter), letters.columns > gutter
        if all(_is_column(letters.rows[side], letters.columns[side], size) for side in sides):
            gutters.append(gutter)
    return np.searchsorted(gutters, np.bincount(blobs.blob, blobs.columns) / blobs.areas)


def _is_column(rows: Integers, columns: Integers, size: float) -> bool:
    """Whether this ink fills a block, unlike the cells of a table or a few notes in a margin."""
    inked_rows, ink = np.count_nonzero(np.bincount(rows)), np.bincount(columns)
    return bool(inked_rows > _COLUMN_HEIGHT * size and np.sum(ink > size) > _COLUMN_WIDTH * size)


def side_by_side_lines(lines: list[Integers], width: int, size: float) -> range:
    """The longest run of lines that have text on both sides of one blank gap. It is empty if there is none.

    Each line is given as the columns of its pixels. Lines above and below the run may cross the gap.
    """
    starts, counts = np.zeros(width, np.int64), np.zeros((2, width), np.int64)
    most, run = _LEAST_LINES_BESIDE, range(0)
    for number, columns in enumerate(lines):
        inked = np.bincount(columns, minlength=width) > 0
        crossed = cv2.dilate(inked.view(np.uint8)[None], np.ones((1, round(_GUTTER * size)), np.uint8))[0] > 0
        left = np.cumsum(inked)
        counts += np.stack([left, left[-1] - left]) > _LEAST_TEXT_BESIDE * size
        counts[:, crossed], starts[crossed] = 0, number + 1
        beside = counts.min(axis=0)
        if beside.max() >= most:
            most = int(beside.max())
            run = range(starts[beside == most].min(), number + 1)
    return run
