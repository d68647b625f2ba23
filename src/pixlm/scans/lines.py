"""Cutting a page into lines: the steps from grey pixels to a clean picture of each line."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from pixlm.render.pictures import Grey
from pixlm.scans.blobs import BlobFlags, Blobs, Floats, Integers, find_blobs, letter_height, text_blobs
from pixlm.scans.layout import column_numbers, period, side_by_side_lines, tilt_degrees
from pixlm.scans.light import ink_density, resized
from pixlm.scans.ownership import owners
from pixlm.scans.ridges import Ridge, trace_lines

# In pixels. Lower blobs are noise. Pages are scaled so that their letters are between the other two heights.
_LEAST_LETTER_HEIGHT, _SMALL, _LARGE = 5, 24, 64
_MOST_ENLARGED_PIXELS = 16_000_000
# OpenCV cannot bend a picture with a side of 32,767 pixels or more.
_LONGEST_SIDE = 32_000
# The white space around a line's picture, in letter heights.
_MARGIN = 0.2


@dataclass(frozen=True)
class FoundLine:
    """A line's `picture`, straight and dark on white, and its `box` on the page: left, top, right, bottom."""

    picture: Grey
    box: tuple[int, int, int, int]
    # Whether it runs across a gap that its neighbours have too, as in a table or in short columns.
    crosses_gutter: bool


def find_lines(page: Grey) -> list[FoundLine]:
    """The lines of a page from top to bottom, and column by column where a clear gutter parts them."""
    ink, threshold = ink_density(page)
    blobs = find_blobs(ink, threshold)
    if not len(blobs.areas) or (size := letter_height(blobs.heights, blobs.areas)) < _LEAST_LETTER_HEIGHT:
        return []
    # Among the few letters of a word, one with a long tail could set the size.
    size = min(size, 2.5 * max(letter_height(blobs.heights, blobs.areas, 0.5), _LEAST_LETTER_HEIGHT))
    letters = blobs.only(blobs.heights < 3 * size)
    degrees = tilt_degrees(letters, size)
    if spacing := period(letters, size, degrees):
        # Where heavy ink joins the lines, blobs are taller than letters.
        size = min(size, 0.8 * spacing)
    scale = min(np.clip(size, _SMALL, _LARGE) / size, max(1, (_MOST_ENLARGED_PIXELS / page.size) ** 0.5))
    scale = min(scale, _LONGEST_SIDE / np.hypot(*page.shape))
    ink, to_page = _straightened(ink, scale, degrees)
    if scale != 1 or degrees:
        blobs, size, spacing = find_blobs(ink, threshold), size * scale, spacing and spacing * scale
    blobs, scraps = text_blobs(blobs, ink, threshold, size, spacing)
    page_rows = to_page[1, 0] * blobs.columns + to_page[1, 1] * blobs.rows + to_page[1, 2]
    is_cut = np.bincount(blobs.blob, (page_rows < 2) | (page_rows > len(page) - 2)) > 0

    text = _Page(blobs, scraps, is_cut, ink.shape, size, spacing)
    lines, found = [], list(text.lines(np.ones_like(scraps)))
    most_ink = max((len(own) for _, own, _ in found), default=0)
    for ridge, own, crosses_gutter in found:
        rows, columns = blobs.rows[own], blobs.columns[own]
        # A picture that was cut from a page often has the tips of the next line's letters at its edge.
        is_slight = len(own) < most_ink / 2 and np.ptp(rows - ridge.at(columns)) < size
        if not (is_slight and is_cut[blobs.blob[own]].any()):
            box = _box(to_page @ [columns, rows, np.ones(len(own))], page.shape)
            lines.append(FoundLine(_picture(ink, threshold, ridge, rows, columns), box, crosses_gutter))
    return lines


@dataclass(frozen=True)
class _Page:
    """The text of a straightened page. `scraps` are blobs that cannot start a line."""

    blobs: Blobs
    scraps: BlobFlags
    is_cut: BlobFlags
    shape: tuple[int, ...]
    size: float
    spacing: float | None

    def lines(self, chosen: BlobFlags) -> Iterator[tuple[Ridge, Integers, bool]]:
        """The lines of these blobs in reading order: each ridge, its pixels, and whether it has a gutter."""
        numbers = np.full(len(chosen), -1)
        numbers[chosen] = column_numbers(self.blobs.only(chosen), self.size)
        for column in (numbers == number for number in np.unique(numbers[chosen & ~self.scraps])):
            lines = self._traced(column)
            run = side_by_side_lines([self.blobs.columns[own] for _, own in lines], self.shape[1], self.size)
            if run:
                # A heading that spans columns hides their gutter, so look at these lines without it.
                places = self._nearest_lines(lines)
                above, below = column & (places < run.start), column & (places >= run.stop)
                between = column & ~above & ~below
                if len(np.unique(column_numbers(self.blobs.only(between), self.size))) > 1:
                    for part in filter(np.any, (above, between, below)):
                        yield from self.lines(part)
                    continue
            yield from ((ridge, own, number in run) for number, (ridge, own) in enumerate(lines))

    def _traced(self, column: BlobFlags) -> list[tuple[Ridge, Integers]]:
        """The lines of one column from top to bottom, each with the indices of its pixels."""
        blobs = self.blobs
        ridges = trace_lines(blobs.only(column & ~self.scraps), self.shape, self.size, self.spacing)
        if not ridges:
            return []
        owner = owners(blobs.only(column), ridges, self.shape[1], self.size, self.is_cut[column])
        order = np.argsort(owner.astype(np.int16), kind="stable")
        pixels = np.flatnonzero(column[blobs.blob])[order]
        parts = np.split(pixels, np.searchsorted(owner[order], np.arange(len(ridges))))[1:]
        return [(ridge, own) for ridge, own in zip(ridges, parts, strict=True) if len(own)]

    def _nearest_lines(self, lines: list[tuple[Ridge, Integers]]) -> Integers:
        """For each blob, the number of its line or, if it has none, of the line nearest to its height."""
        middles = np.array([ridge.rows.mean() for ridge, _ in lines])
        places = np.searchsorted((middles[1:] + middles[:-1]) / 2, self.blobs.tops + self.blobs.heights / 2)
        for number, (_, own) in enumerate(lines):
            places[self.blobs.blob[own]] = number
        return places


def _straightened(ink: Grey, scale: float, degrees: float) -> tuple[Grey, Floats]:
    """The page scaled and turned with nothing cut off, and the matrix that takes its points back."""
    scaled = ink if scale == 1 else resized(ink, scale)
    stretch = np.divide(scaled.shape, ink.shape)[::-1]
    height, width = scaled.shape
    turn = np.array(cv2.getRotationMatrix2D((0, 0), degrees, 1))
    if degrees:
        corners = turn @ [[0, width, 0, width], [0, 0, height, height], [1, 1, 1, 1]]
        turn[:, 2] -= corners.min(axis=1)
        scaled = np.asarray(
            cv2.warpAffine(scaled, turn, np.ceil(np.ptp(corners, axis=1)).astype(int).tolist())
        )
    back = np.array(cv2.invertAffineTransform(turn), float)
    back[:, 2] += 0.5  # to the pixel's centre
    return scaled, back / stretch[:, None]


def _box(points: Floats, shape: tuple[int, ...]) -> tuple[int, int, int, int]:
    left, top = np.floor(points.min(axis=1)).clip(0).astype(int).tolist()
    right, bottom = np.minimum(np.floor(points.max(axis=1)) + 1, shape[::-1]).astype(int).tolist()
    return left, top, right, bottom


def _picture(ink: Grey, threshold: int, ridge: Ridge, rows: Integers, columns: Integers) -> Grey:
    """Cut out the line with these pixels, erase all other ink, and shift each column to undo its bend."""
    margin = max(2, round(_MARGIN * ridge.size))
    top, left = max(0, rows.min() - margin), max(0, columns.min() - margin)
    piece = ink[top : rows.max() + margin + 1, left : columns.max() + margin + 1].copy()
    own = np.zeros_like(piece)
    own[rows - top, columns - left] = 1
    # Strokes have soft edges below the threshold, which go with them. Faint strokes elsewhere are kept.
    foreign = cv2.dilate(((piece > threshold) & (own == 0)).view(np.uint8), np.ones((5, 5), np.uint8))
    piece[(foreign > 0) & (cv2.dilate(own, np.ones((3, 3), np.uint8)) == 0)] = 0

    offsets = rows - ridge.at(columns)
    across = np.arange(offsets.min() - margin, offsets.max() + margin + 1)
    along = np.arange(columns.min() - margin, columns.max() + margin + 1, dtype=float)
    down = across.astype(np.float32)[:, None] + (ridge.at(along) - top).astype(np.float32)
    straight = cv2.remap(
        piece, np.tile((along - left).astype(np.float32), (len(down), 1)), down, cv2.INTER_LINEAR
    )
    return np.asarray(255 - straight, np.uint8)
