"""Connected pieces of ink: how tall a page's letters are, which pieces are not text, and the page's tilt."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from pixlm.render.pictures import Grey

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
BlobFlags = NDArray[np.bool_]

# In letter heights. Anything lower is a speck or a mark, and cannot carry a line.
SMALLEST_LETTER = 0.33
# A headline that joins the letters of a word, as in Devanagari, is shorter than a rule.
_RULE_LENGTH, _UPRIGHT_RULE_LENGTH, _PICTURE_HEIGHT = 10, 4, 5


@dataclass(frozen=True)
class Blobs:
    """The `rows`, `columns` and `blob` of each pixel of ink, and the box and area of each blob."""

    rows: Integers
    columns: Integers
    blob: Integers
    lefts: Integers
    tops: Integers
    widths: Integers
    heights: Integers
    areas: Integers

    def only(self, kept: BlobFlags) -> "Blobs":
        if kept.all():
            return self
        pixels, numbers = kept[self.blob], np.cumsum(kept) - 1
        sizes = (each[kept] for each in (self.lefts, self.tops, self.widths, self.heights, self.areas))
        return Blobs(self.rows[pixels], self.columns[pixels], numbers[self.blob[pixels]], *sizes)


def find_blobs(ink: Grey, threshold: int) -> Blobs:
    marked = (ink > threshold).view(np.uint8)
    count, labels = cv2.connectedComponents(marked)
    places = np.flatnonzero(marked.view(bool))
    rows, columns = np.divmod(places, ink.shape[1])
    blob = labels.ravel()[places].astype(np.int64) - 1
    # OpenCV's own statistics visit the paper too, which takes three times as long.
    (lefts, rights), (tops, bottoms) = (extremes(each, blob, count - 1) for each in (columns, rows))
    return Blobs(rows, columns, blob, lefts, tops, rights - lefts + 1, bottoms - tops + 1, np.bincount(blob))


def extremes(values: Integers, groups: Integers, count: int) -> tuple[Integers, Integers]:
    """The least and the greatest value in each group. In an empty group they are huge, and -1."""
    least, greatest = np.full(count, np.iinfo(np.int64).max), np.full(count, -1)
    np.minimum.at(least, groups, values)
    np.maximum.at(greatest, groups, values)
    return least, greatest


def letter_height(heights: Integers, areas: Integers, share: float = 0.75) -> float:
    """The height of the taller letters among these blobs, which is the unit of all distances on a page."""
    # Weighing by ink silences specks. The cap keeps a few borders and pictures from outweighing the text.
    cap = np.sort(areas)[-1 - min(int(np.sum(areas > 8)) // 12, 30)]
    ink_up_to = np.cumsum(np.bincount(heights, np.minimum(areas, cap)))
    return float(np.searchsorted(ink_up_to, share * ink_up_to[-1]))


def text_blobs(
    blobs: Blobs, ink: Grey, threshold: int, size: float, spacing: float | None
) -> tuple[Blobs, BlobFlags]:
    """The blobs of this ink that may be text, and which of them were parted from a frame or a picture.

    Rules are taken out first, since letters may touch them.
    """
    marked = np.zeros_like(ink)
    large = (blobs.widths > _RULE_LENGTH * size) | (blobs.heights > _UPRIGHT_RULE_LENGTH * size)
    if large.any():
        suspect = blobs.only(large)
        marked[suspect.rows, suspect.columns] = 255
        lengths = round(_RULE_LENGTH * size) | 1, round(_UPRIGHT_RULE_LENGTH * size) | 1
        rules = _long_runs(marked, lengths[0]) | _long_runs(marked.T.copy(), lengths[1]).T
        marked[suspect.rows, suspect.columns] = _is_picture(suspect, size, spacing)[suspect.blob]
        blobs = find_blobs(ink * (rules == 0), threshold)
    thin = (blobs.widths > 3 * size) & (blobs.areas < 0.15 * size * blobs.widths) & (blobs.heights < size / 2)
    upright = (blobs.heights > 2.5 * size) & (blobs.widths < size / 3)
    blobs = blobs.only(~(thin | upright | _is_picture(blobs, size, spacing)))
    return blobs, np.bincount(blobs.blob, marked[blobs.rows, blobs.columns]) > 0


def _is_picture(blobs: Blobs, size: float, spacing: float | None) -> BlobFlags:
    """A tall blob is a picture or a frame, unless its ink rises and falls with the lines that it joins."""
    tall = blobs.heights > _PICTURE_HEIGHT * size
    if spacing and tall.any():
        suspect = blobs.only(tall)
        phases = 2 * np.pi * suspect.rows / spacing
        swing = np.hypot(np.bincount(suspect.blob, np.cos(phases)), np.bincount(suspect.blob, np.sin(phases)))
        tall[tall] = swing < 0.25 * suspect.areas
    return tall


def _long_runs(marked: Grey, length: int) -> Grey:
    """The horizontal runs of ink of at least this length. A run may wander by a row."""
    thick = cv2.dilate(marked, np.ones((3, 1), np.uint8))
    # An opening, by box filters, whose cost does not grow with the length.
    centres = (cv2.blur(thick, (length, 1), borderType=cv2.BORDER_CONSTANT) >= 254).view(np.uint8)
    spread = cv2.boxFilter(centres, -1, (length, 3), normalize=False, borderType=cv2.BORDER_CONSTANT)
    return np.asarray(spread)
