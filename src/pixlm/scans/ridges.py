"""Tracing the middle of each line of text on a straightened page.

Ink that is blurred along the lines has a ridge through the letters of each line, which follows a bent page
and needs no blank row between lines. Stacked marks make weaker ridges beside it, which are discarded.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import compress
from statistics import median
from typing import Any

import cv2
import numpy as np

from pixlm.scans.blobs import SMALLEST_LETTER, Blobs, Floats, Integers, letter_height

# All distances are in letter heights. The blurred page has this many rows and columns to one.
_ROWS, _COLUMNS = 12, 2
_BLUR_ALONG, _BLUR_ACROSS = 2.0, 0.22
# A ridge is faint where it falls below this share of its usual strength.
_FADED = 0.4
# In squared letter heights: a cluster of specks has less ink, and a single letter more.
_LEAST_INK = 0.06
# A blob that fills this much of its box is a blot or a hole, unless it stands among letters.
_SOLID = 0.7
# Two pieces of one line differ in height by less than this.
_SAME_LINE = 0.6
# A line shorter than this may be as strong as the marks that are stacked on it.
_SHORT = 5


@dataclass
class Ridge:
    """Points along the middle of a line, from left to right."""

    columns: Floats
    rows: Floats
    strengths: Floats
    # The heights of its taller and of its plainer letters.
    size: float
    body: float

    @property
    def length(self) -> float:
        return float(self.columns[-1] - self.columns[0])

    def at(self, columns: Floats | Integers | float) -> Floats:
        return np.asarray(np.interp(columns, self.columns, self.rows))

    def extended(self, other: "Ridge", points: Any = slice(None)) -> "Ridge":
        """This ridge with these points of another."""
        columns = np.append(self.columns, other.columns[points])
        order = np.argsort(columns, kind="stable")
        rows = np.append(self.rows, other.rows[points])[order]
        strengths = np.append(self.strengths, other.strengths[points])[order]
        return replace(self, columns=columns[order], rows=rows, strengths=strengths)


def trace_lines(blobs: Blobs, shape: tuple[int, ...], size: float, spacing: float | None) -> list[Ridge]:
    """A smooth ridge for each line, from top to bottom. `spacing` is that of the lines, if it is known."""
    ridges = sorted(_ridges(blobs, shape, size), key=lambda ridge: -ridge.strengths.sum())
    spacing = spacing or line_spacing(_without_marks(ridges, size, np.inf))
    found = _without_marks(ridges, size, spacing or np.inf)
    aside = _in_margin(found, size)
    column = _joined([line for line, is_aside in zip(found, aside, strict=True) if not is_aside])
    lines = [_to_last_letters(_smoothed(line), blobs, size) for line in column]
    return sorted([*lines, *compress(found, aside)], key=lambda line: line.rows.mean())


def _ridges(blobs: Blobs, shape: tuple[int, ...], size: float) -> list[Ridge]:
    row_step, column_step = size / _ROWS, size / _COLUMNS
    # A blank row on each side lets a line at the very edge have a peak.
    height, width = int(shape[0] / row_step) + 3, int(shape[1] / column_step) + 1
    cells = ((blobs.rows / row_step).astype(np.int64) + 1) * width + (blobs.columns / column_step).astype(int)
    ink = np.bincount(cells, minlength=height * width).reshape(height, width) / (row_step * column_step)
    along, across = _BLUR_ALONG * _COLUMNS, _BLUR_ACROSS * _ROWS
    blurred = np.asarray(cv2.GaussianBlur(ink, (0, 0), along, sigmaY=across, borderType=cv2.BORDER_CONSTANT))
    peaks = np.zeros(ink.shape, np.uint8)
    peaks[1:-1] = (blurred[1:-1] > np.maximum(blurred[:-2], 0.01)) & (blurred[1:-1] >= blurred[2:])
    blob_at = np.full(height * width, -1)
    blob_at[cells] = blobs.blob

    columns, rows = np.nonzero(peaks.T)
    chains = cv2.connectedComponents(peaks)[1][rows, columns]
    ridges, least_ink = [], min(_LEAST_INK * size**2, blobs.areas.sum() / 10)
    is_blot = (blobs.areas > _SOLID * blobs.widths * blobs.heights) & (blobs.widths < 2 * blobs.heights)
    for points in _stretches(chains, rows, columns, blurred[rows, columns]):
        crossed = blob_at[rows[points] * width + columns[points]]
        # The blur carries a ridge past the ends of its line, so it is cut back to the letters.
        on_letters = np.flatnonzero((crossed >= 0) & (blobs.heights[crossed] >= SMALLEST_LETTER * size))
        letters = np.unique(crossed[on_letters])
        if blobs.areas[letters].sum() > least_ink and not (len(letters) < 3 and is_blot[letters].all()):
            points = points[on_letters[0] : on_letters[-1] + 1]
            place = (columns[points] + 0.5) * column_step, (rows[points] - 0.5) * row_step
            own_size = letter_height(blobs.heights[letters], blobs.areas[letters])
            # Letters that touch another line seem tall, but only a heading also has a thick band of ink.
            if _thickness(blurred, rows[points], columns[points]) < 1.1 * _ROWS:
                own_size = min(own_size, 1.3 * size)
            body = letter_height(blobs.heights[letters], blobs.areas[letters], 0.2)
            body = float(np.clip(body, 0.4 * max(own_size, size), max(own_size, size)))
            ridges.append(Ridge(*place, blurred[rows[points], columns[points]].astype(float), own_size, body))
    return ridges


def _stretches(chains: Any, rows: Integers, columns: Integers, strengths: Any) -> Iterator[Integers]:
    """The indices of the peaks in each chain, which is cut where it fades and drifts towards another line."""
    order = np.argsort(chains, kind="stable")
    for points in np.split(order, np.flatnonzero(np.diff(chains[order])) + 1) if len(order) else ():
        strong = points[strengths[points] > _FADED * np.quantile(strengths[points], 0.9)]
        drifts = np.abs(rows[points] - np.interp(columns[points], columns[strong], rows[strong])) > _ROWS / 3
        yield from np.split(points, np.flatnonzero(np.diff(drifts)) + 1)


def _thickness(blurred: Any, rows: Integers, columns: Integers) -> int:
    """The number of rows around these points in which the ink keeps most of its strength."""
    reach = 3 * _ROWS
    around = (rows + np.arange(-reach, reach + 1)[:, None]).clip(0, len(blurred) - 1)
    profile = blurred[around, columns].sum(1)
    faint = profile < 0.6 * profile[reach]
    faint[[0, -1]] = True
    return int(faint[reach:].argmax() + faint[reach::-1].argmax() - 1)


def line_spacing(lines: list[Ridge]) -> float | None:
    """The usual distance from a line to the next, if there are enough lines to tell."""
    long = sorted((line for line in lines if line.length > _SHORT * line.size), key=lambda line: line.rows[0])
    gaps = []
    for number, line in enumerate(long):
        for other in long[number + 1 :]:
            left, right = max(line.columns[0], other.columns[0]), min(line.columns[-1], other.columns[-1])
            if left < right:
                gaps.append(abs(other.at((left + right) / 2) - line.at((left + right) / 2)))
                break
    # The wider gaps are those between paragraphs, or around a short line.
    return float(np.quantile(gaps, 0.3, method="nearest")) if len(gaps) >= 2 else None


def _without_marks(ridges: list[Ridge], size: float, spacing: float) -> list[Ridge]:
    """Go from the strongest ridge to the weakest, and keep those that do not belong to a stronger one."""
    lines: list[Ridge] = []
    middles = np.empty((2, len(ridges)))
    for ridge in ridges:
        middle = ridge.rows.mean()
        near = np.flatnonzero(np.abs(middles[0, : len(lines)] - middle) < middles[1, : len(lines)])
        hosts = [number for number in near if _is_marks_of(ridge, lines[number], size, spacing)]
        if not hosts:
            middles[:, len(lines)] = middle, 3 * max(size, ridge.size) + np.ptp(ridge.rows)
            lines.append(ridge)
        for number in hosts:
            # A ridge can break where it moves from the tops of letters to their feet. This is then the rest.
            line = lines[number]
            beyond = (ridge.columns < line.columns[0]) | (ridge.columns > line.columns[-1])
            beyond &= np.abs(ridge.rows - line.at(ridge.columns)) < _SAME_LINE * max(line.size, size)
            lines[number] = line.extended(ridge, beyond) if beyond.any() else line
    return lines


def _is_marks_of(ridge: Ridge, line: Ridge, size: float, spacing: float) -> bool:
    beside = (ridge.columns >= line.columns[0] - size) & (ridge.columns <= line.columns[-1] + size)
    if beside.mean() < 0.5:
        return False
    columns = ridge.columns[beside]
    distance = np.abs(ridge.rows[beside] - line.at(columns)).mean()
    own_size = max(line.size, size)
    # A heading's marks are as much farther away as its letters are larger.
    if distance > 0.7 * spacing * (own_size / size if own_size > 1.5 * size else 1):
        return False
    strength = ridge.strengths[beside].mean() / np.interp(columns, line.columns, line.strengths).mean()
    # The weaker and shorter a ridge is, the farther from a line it must be to count as a line of its own.
    weight = strength * min(1, ridge.length / max(_SHORT * size, line.length / 3)) ** 0.5
    reach = np.interp(weight, [0.3, 0.5, 0.8], [2.2, 1.7, 1.0])
    return bool(distance < reach * min(own_size, 2 * line.body))


def _in_margin(ridges: list[Ridge], size: float) -> list[bool]:
    """Which ridges are blots or numbers beside the column, and so no part of the line at their height."""
    long = [ridge for ridge in ridges if ridge.length > 2 * _SHORT * size]
    if len(long) < 3:
        return [False] * len(ridges)
    left, right = min(ridge.columns[0] for ridge in long), max(ridge.columns[-1] for ridge in long)
    return [
        ridge.length < 2 * size and not left - size < ridge.columns.mean() < right + size for ridge in ridges
    ]


def _joined(ridges: list[Ridge]) -> list[Ridge]:
    """Join the pieces of a line that wide spaces have parted."""
    lines: list[Ridge] = []
    for ridge in sorted(ridges, key=lambda ridge: ridge.columns[0]):
        start = median(ridge.rows[: 4 * _COLUMNS].tolist())
        steps = [abs(median(line.rows[-4 * _COLUMNS :].tolist()) - start) for line in lines]
        line = lines[int(np.argmin(steps))] if lines else None
        if line is None or min(steps) > _SAME_LINE * max(line.size, ridge.size):
            lines.append(ridge)
            continue
        weaker, stronger = sorted((line, ridge), key=lambda each: each.strengths.sum())
        lines[int(np.argmin(steps))] = stronger.extended(weaker)
    return lines


def _smoothed(ridge: Ridge) -> Ridge:
    """Fit a curve that can follow the bend of a page, but not the shapes of single letters."""
    degree = int(np.searchsorted([8, 14, 22], len(np.unique(ridge.columns)) / _COLUMNS))
    along = (ridge.columns - ridge.columns.mean()) / max(ridge.length, 1)
    weights = ridge.strengths
    for _ in range(3):
        rows = np.polyval(np.polyfit(along, ridge.rows, degree, w=weights), along)
        weights = ridge.strengths / np.hypot(1, (rows - ridge.rows) / (0.1 * ridge.size))
    return replace(ridge, rows=rows)


def _to_last_letters(line: Ridge, blobs: Blobs, size: float) -> Ridge:
    """Continue both ends over any further letters, where the ridge faded or strayed before the line ended."""
    for end, sign in ((0, -1), (-1, 1)):
        row, reached = line.rows[end], sign * line.columns[end]
        level = (
            (blobs.tops < row)
            & (blobs.tops + blobs.heights > row)
            & (blobs.heights >= SMALLEST_LETTER * size)
        )
        spans = np.sort(sign * np.c_[blobs.lefts[level], blobs.lefts[level] + blobs.widths[level]])
        for near, far in sorted(spans.tolist()):
            if near < reached + size:
                reached = max(reached, far)
        last = replace(line, columns=np.full_like(line.columns, sign * reached))
        line = line.extended(last, [end])
    return line
