"""Cutting a page into lines: the steps from grey pixels to a clean picture of each line."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from pixlm.render.pictures import Grey
from pixlm.scans.blobs import BlobFlags, Blobs, Floats, Integers, find_blobs, letter_height, text_blobs
from pixlm.scans.layout import column_numbers, period, tilt_degrees
from pixlm.scans.light import ink_density, resized
from pixlm.scans.ownership import owners
from pixlm.scans.ridges import Ridge, trace_lines

# In pixels. Lower blobs are noise. Pages are scaled so that their letters are between the other two heights.
_LEAST_LETTER_HEIGHT, _SMALL, _LARGE = 5, 24, 64
_MOST_ENLARGED_PIXELS = 16_000_000
# The white space around a line's picture, in letter heights.
_MARGIN = 0.2


@dataclass(frozen=True)
class FoundLine:
    """A line's `picture`, straight and dark on white, and its `box` on the page: left, top, right, bottom."""

    picture: Grey
    box: tuple[int, int, int, int]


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
    ink, to_page = _straightened(ink, scale, degrees)
    if scale != 1 or degrees:
        blobs, size, spacing = find_blobs(ink, threshold), size * scale, spacing and spacing * scale
    blobs, scraps = text_blobs(blobs, ink, threshold, size, spacing)
    page_rows = to_page[1, 0] * blobs.columns + to_page[1, 1] * blobs.rows + to_page[1, 2]
    is_cut = np.bincount(blobs.blob, (page_rows < 2) | (page_rows > len(page) - 2)) > 0

    lines, found = [], list(_line_pixels(blobs, scraps, is_cut, ink.shape, size, spacing))
    most_ink = max((len(own) for _, own in found), default=0)
    for ridge, own in found:
        rows, columns = blobs.rows[own], blobs.columns[own]
        # A picture that was cut from a page often has the tips of the next line's letters at its edge.
        is_slight = len(own) < most_ink / 2 and np.ptp(rows - ridge.at(columns)) < size
        if not (is_slight and is_cut[blobs.blob[own]].any()):
            box = _box(to_page @ [columns, rows, np.ones(len(own))], page.shape)
            lines.append(FoundLine(_picture(ink, threshold, ridge, rows, columns), box))
    return lines


def _line_pixels(
    blobs: Blobs,
    scraps: BlobFlags,
    is_cut: BlobFlags,
    shape: tuple[int, ...],
    size: float,
    spacing: float | None,
) -> Iterator[tuple[Ridge, Integers]]:
    """Each line of a straightened page, with the indices of its pixels. Scraps cannot start a line."""
    numbers = column_numbers(blobs, size)
    for in_column in (numbers == number for number in np.unique(numbers[~scraps])):
        if ridges := trace_lines(blobs.only(in_column & ~scraps), shape, size, spacing):
            owner = owners(blobs.only(in_column), ridges, shape[1], size, is_cut[in_column])
            order = np.argsort(owner.astype(np.int16), kind="stable")
            pixels = np.flatnonzero(in_column[blobs.blob])[order]
            parts = np.split(pixels, np.searchsorted(owner[order], np.arange(len(ridges))))[1:]
            yield from ((ridge, own) for ridge, own in zip(ridges, parts, strict=True) if len(own))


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
