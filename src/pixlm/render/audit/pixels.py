"""Hashing the pixels of units, to find those that look alike in a strip.

Units are rendered once, on a canvas tall enough for all their ink. Moving the baseline by whole rows only
slides the strip over that canvas, so one rendering gives the result for every baseline, and for no clipping.
"""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from math import ceil, floor
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pixlm.render._kernels.adaptive import centred_baseline
from pixlm.render._kernels.constants import ADAPTIVE_LAYOUTS
from pixlm.render.fonts import open_fonts
from pixlm.render.renderer import Renderer
from pixlm.text.compiled import compiled
from pixlm.text.units import identity, is_punctuation

UnitIds = NDArray[np.int64]
Hashes = NDArray[np.uint64]
STANDARD_POINTS_PER_ROW, _MPIXEL_POINTS_PER_ROW = 8 / 16, 7.2 / 16
_REACH = 1.75  # ems above and below the baseline; the deepest Tibetan stacks stay within it
_LINE_UNITS = 50
_BATCH_PIXELS = 1 << 23
_MAX_THREADS = 4  # each has caches of its own, and more would break the bound on memory
_WHITE_FROM = 128  # the threshold that turns grey into black and white, for near-collisions


class PixelSummary(NamedTuple):
    """For each unit, a hash of its pixels, a hash of them in black and white, and its total ink."""

    exact: NDArray[np.uint64]
    coarse: NDArray[np.uint64]
    ink: NDArray[np.uint64]


class RenderedUnits(NamedTuple):
    """Summaries of the same units as clipped by strips, and unclipped."""

    strips: list[PixelSummary]  # one for each baseline
    uncut: PixelSummary
    broken: NDArray[np.int64]  # dotted circles in each unit


def render_units(units: Sequence[str], renderer: Renderer, baselines: Sequence[float] = ()) -> RenderedUnits:
    """Render with the renderer's fonts, size and layout, at its own baseline or at each of `baselines`.

    They must differ by whole rows.
    """
    canvas, tops = _canvas_and_tops(units, renderer, baselines)
    height = canvas.patch_size
    windows = np.array([*((top, top + renderer.patch_size) for top in tops), (0, height)]).clip(0, height)
    sums = np.empty((len(windows), 3, len(units)), dtype=np.uint64)
    broken = np.empty(len(units), dtype=np.int64)
    step = max(1, _BATCH_PIXELS // (3 * height**2))

    def render(start: int) -> None:
        batch = canvas.batch(list(units[start : start + step]))
        sums[:, :, start : start + step] = _window_sums(batch.patches, batch.lengths, windows)
        broken[start : start + step] = batch.broken

    with ThreadPoolExecutor(min(renderer.threads or os.cpu_count() or 1, _MAX_THREADS)) as pool:
        list(pool.map(render, range(0, len(units), step)))
    *strips, uncut = (PixelSummary(*window) for window in sums)
    return RenderedUnits(strips, uncut, broken)


def _canvas_and_tops(
    units: Sequence[str], renderer: Renderer, baselines: Sequence[float]
) -> tuple[Renderer, list[int]]:
    """A renderer that clips no ink, and the row of it at which each baseline's strip begins."""
    if renderer.centres_by_font and not baselines:
        # Equal room above and below leaves each font's line where it was in the strip.
        canvas, reach = _tall_canvas(renderer)
        room = min(reach, (1024 - renderer.patch_size) // 2)
        return canvas.replace(patch_size=renderer.patch_size + 2 * room, baseline=None), [room]
    baselines = baselines or [usual_baseline(units, renderer)]
    canvas, reach = _tall_canvas(renderer, baselines[0] % 1)
    return canvas, [reach - floor(baseline) for baseline in baselines]


def _tall_canvas(renderer: Renderer, shift: float = 0) -> tuple[Renderer, int]:
    """A renderer that clips no ink, and the rows that it has on each side of the baseline."""
    reach = min(ceil(_REACH * renderer.font_pixels), 512)  # half the largest patch
    return renderer.replace(patch_size=2 * reach, baseline=reach + shift, max_patches=529), reach


def usual_baseline(units: Sequence[str], renderer: Renderer) -> float:
    """The renderer's baseline. If that varies, the one that it gives the first units."""
    if not renderer.centres:
        return renderer.effective_baseline
    if renderer.centres_by_font:
        fonts, letter = (
            open_fonts(renderer.fonts),
            next((unit[0] for unit in units if unit[0].isalpha()), "a"),
        )
        font = next((font for font in fonts if font.glyphs_of([ord(letter)])), fonts[0])
        return float(centred_baseline(renderer.patch_size, *font.line(renderer.font_pixels)))
    canvas, reach = _tall_canvas(renderer)
    line = canvas(" ".join(units[:_LINE_UNITS]))
    inked = np.flatnonzero((line.patches[:-1] < 255).any(axis=(0, 2)))
    top, bottom = inked.min(initial=reach), (inked + 1).max(initial=reach)
    return float(renderer.patch_size // 2 - (bottom - top) // 2 + reach - top)


def standard_size(renderer: Renderer) -> float:
    """PIXEL's font size for the renderer's patch, or MPIXEL's in its layouts."""
    per_row = _MPIXEL_POINTS_PER_ROW if renderer.layout in ADAPTIVE_LAYOUTS else STANDARD_POINTS_PER_ROW
    return renderer.patch_size * per_row


def full_size(renderer: Renderer) -> float:
    """The renderer's font size, or the standard one if that is larger."""
    return max(renderer.font_size, standard_size(renderer))


def reference_summary(
    units: Sequence[str], renderer: Renderer, size: float, rendered: RenderedUnits
) -> PixelSummary:
    """The units unclipped and at full size, reusing `rendered` if its `size` is that."""
    if size == full_size(renderer):
        return rendered.uncut
    return render_units(units, renderer.replace(font_size=full_size(renderer)), [0]).uncut


def unit_ids(units: Sequence[str]) -> UnitIds:
    """An id for each unit, shared by equivalent spellings. Punctuation is ignored, and gets -1."""
    ids: dict[str, int] = {}
    keys = map(identity, units)
    return np.array([-1 if is_punctuation(key) else ids.setdefault(key, len(ids)) for key in keys], np.int64)


def colliding(hashes: Hashes, ids: UnitIds, reference: Hashes | None = None) -> NDArray[np.bool_]:
    """Which units share their hash with a different unit, unless they share it in `reference` too."""
    judged = np.flatnonzero(ids >= 0)
    order = judged[np.argsort(hashes[judged])]
    groups = np.cumsum(np.diff(hashes[order], prepend=hashes[order[:1]]) != 0)
    collides = np.zeros(len(hashes), dtype=np.bool_)
    collides[order] = _varies(ids[order], groups)
    if reference is not None:
        collides[order] &= _varies(reference[order], groups)
    return collides


def _varies(values: UnitIds | Hashes, groups: NDArray[np.int64]) -> NDArray[np.bool_]:
    """For each of the values, sorted by group, whether its group holds any other value."""
    changes = (values[1:] != values[:-1]) & (groups[1:] == groups[:-1])
    return np.bincount(groups[1:][changes], minlength=len(groups))[groups] > 0


@compiled(inline="always")
def _scramble(value: int) -> np.uint64:
    mixed = np.uint64(value) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return mixed ^ (mixed >> np.uint64(32))


@compiled()
def _window_sums(
    patches: NDArray[np.uint8], lengths: NDArray[np.int64], windows: NDArray[np.int64]
) -> Hashes:
    """A `PixelSummary` for each range of rows. Its fields are sums over pixels, so prefix sums give all."""
    size = patches.shape[1]
    sums = np.empty((len(windows), 3, len(lengths)), dtype=np.uint64)
    above = np.empty((size + 1, 3), dtype=np.uint64)
    first = 0
    for unit in range(len(lengths)):
        above[0] = 0
        for row in range(size):
            exact, coarse, ink = above[row, 0], above[row, 1], above[row, 2]
            for patch in range(lengths[unit] - 1):
                for column in range(size):
                    grey = patches[first + patch, row, column]
                    if grey != 255:
                        position = ((patch * size + column) * size + row + 1) << 8
                        exact += _scramble(position + grey)
                        ink += np.uint64(255 - grey)
                        if grey < _WHITE_FROM:
                            coarse += _scramble(position)
            above[row + 1, 0], above[row + 1, 1], above[row + 1, 2] = exact, coarse, ink
        for window in range(len(windows)):
            top, bottom = windows[window, 0], windows[window, 1]
            for field in range(3):
                sums[window, field, unit] = above[bottom, field] - above[top, field]
        first += lengths[unit]
    return sums
