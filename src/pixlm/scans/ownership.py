"""Deciding which line each pixel of ink belongs to, where the marks of neighbouring lines interlock."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from pixlm.scans.blobs import BlobFlags, Blobs, Floats, Integers, extremes
from pixlm.scans.ridges import Ridge, line_spacing

NO_LINE = -1
# In letter heights: the band through a line's letters, and how far its ink may lie above, below and beside.
_CORE, _REACH, _SIDE_REACH = 0.12, 2.0, 1.2
# A blob with less ink than this, in squared letter heights, is never a letter.
_SPECK_AREA = 0.01
# A mark may be this many letter heights from a letter, or this many times its own width. Else it is a speck.
_CLOSE, _GAP_BY_WIDTH = 0.35, 4
# In shares of the spacing: ink this close to the border between two lines may belong to either.
_DOUBT = 0.12


def owners(blobs: Blobs, lines: list[Ridge], width: int, size: float, is_cut: BlobFlags) -> Integers:
    """The number of each pixel's line, or `NO_LINE`. `is_cut` marks blobs at the page's top or bottom."""
    above, below, down, up = _neighbours(blobs, lines, width)
    sizes = np.array([*(max(line.size, size) for line in lines), size])
    spacing = line_spacing(lines) or np.inf
    border = _border(down, up, spacing)
    # Positive on the lower line's side of the border, and infinite where there is a line on one side only.
    side = ((1 - border) * down - border * up) / np.minimum(down + up, 4 * size)
    side = np.where(np.minimum(above, below) == NO_LINE, np.copysign(np.inf, side), side)
    zone, distance = np.where(side > 0, below, above), np.where(side > 0, up, down)
    in_reach = distance < _REACH * sizes[zone]

    # A blob that crosses the middle of just one line is a letter of that line.
    in_core = (distance < _CORE * sizes[zone]) & (blobs.areas >= _SPECK_AREA * size**2)[blobs.blob]
    first, last = extremes(zone[in_core], blobs.blob[in_core], len(blobs.areas))
    owner = np.where(first == last, last, NO_LINE)[blobs.blob]
    # One that crosses two, or goes deep into the next line, is ink of both that has run together.
    deep = (
        (owner != NO_LINE)
        & (owner != zone)
        & (np.abs(side) > _DOUBT)
        & (down + up < 1.5 * min(spacing, 4 * size))
    )
    joined = (first < last) | (np.bincount(blobs.blob[deep], minlength=len(first)) > 0.03 * size**2)
    owner = np.where(joined[blobs.blob], np.where(in_reach, zone, NO_LINE), owner)

    loose = (last == NO_LINE)[blobs.blob]
    if loose.any() and (owner != NO_LINE).any():
        # The smaller a mark, the closer it must be to a letter. So must the tips of a line that was cropped.
        widest_gaps = np.minimum(_GAP_BY_WIDTH * np.sqrt(blobs.areas), np.where(is_cut, 0.7, _REACH) * size)
        widest_gaps = np.maximum(widest_gaps, _CLOSE * size)
        owner[loose] = _mark_owners(blobs, owner, loose, np.where(in_reach, zone, NO_LINE), side, widest_gaps)
    return owner


def _neighbours(blobs: Blobs, lines: list[Ridge], width: int) -> tuple[Integers, Integers, Floats, Floats]:
    """For each pixel, the line above and the line below it, and its distance from each."""
    columns, far = np.arange(width, dtype=float), 1e6
    # Two more lines lie far outside the page, and a line is moved there in columns that it does not reach.
    rows = np.full((len(lines) + 2, width), far)
    rows[-1] = -far
    for number, line in enumerate(lines):
        reach = _SIDE_REACH * line.size
        reached = (columns > line.columns[0] - reach) & (columns < line.columns[-1] + reach)
        rows[number, reached] = line.at(columns[reached])
    order = np.argsort(rows, axis=0).T
    keys = (np.take_along_axis(rows.T, order, axis=1) + 4 * far * columns[:, None]).ravel()
    numbers = np.where(np.abs(np.take_along_axis(rows.T, order, axis=1)) < far, order, NO_LINE).ravel()
    wanted = blobs.rows + 4 * far * blobs.columns
    places = np.searchsorted(keys, wanted)
    return numbers[places - 1], numbers[places], wanted - keys[places - 1], keys[places] - wanted


def _border(down: Floats, up: Floats, spacing: float) -> float:
    """Where there is least ink between two lines, as a share of the way down.

    It is seldom halfway, since most scripts hang more below a line than they stack above it.
    """
    between = down + up < min(1.3 * spacing, 1e5)
    counts, edges = np.histogram(down[between] / (down + up)[between], bins=25, range=(0, 1))
    smooth = np.convolve(counts, [1, 2, 3, 2, 1], "same")[8:20]
    return float(edges[8:20][smooth <= 1.02 * smooth.min()].mean() + 0.02)


def _mark_owners(
    blobs: Blobs, owner: Integers, loose: NDArray[np.bool_], zone: Integers, side: Floats, widest_gaps: Floats
) -> Integers:
    """A detached mark gets the line on whose side it lies or, near the border, the nearest letter's."""
    letters = np.flatnonzero(owner != NO_LINE)[::3]
    tree = KDTree(np.c_[blobs.rows[letters], blobs.columns[letters]], balanced_tree=False)
    pixels = np.flatnonzero(loose)
    numbers, starts, mark = np.unique(blobs.blob[pixels], return_index=True, return_inverse=True)
    areas = np.bincount(mark)
    sampled = np.union1d(starts, np.arange(0, len(pixels), 5))
    gaps, nearest = tree.query(np.c_[blobs.rows[pixels[sampled]], blobs.columns[pixels[sampled]]])
    order = np.lexsort((gaps, mark[sampled]))
    closest = order[np.searchsorted(mark[sampled][order], np.arange(len(areas)))]

    order = np.lexsort((side[pixels], mark))
    middle = pixels[order[np.cumsum(areas) - (areas + 1) // 2]]
    by_nearness = (np.abs(side[middle]) < _DOUBT) | np.isinf(side[middle])
    chosen = np.where(by_nearness, owner[letters[nearest[closest]]], zone[middle])
    stray = gaps[closest] > widest_gaps[numbers]
    return np.where(stray | (zone[middle] == NO_LINE), NO_LINE, chosen)[mark]
