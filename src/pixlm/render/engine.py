"""The Python side of the compiled kernels: it owns their memory and calls them."""

import os
import weakref
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pixlm.errors import PixlmError
from pixlm.render._kernels import adaptive, cache, planning
from pixlm.render._kernels.characters import script_tags
from pixlm.render._kernels.constants import (
    FINE,
    LAYOUTS,
    SPRITE_MASK,
    STORED_GLYPHS,
    SUBPIXELS,
    WANTED,
)
from pixlm.render._kernels.layouts import mark_units
from pixlm.render._kernels.native import link
from pixlm.render._kernels.normalisation import SCRATCH_SIZE
from pixlm.render._kernels.paste import paste
from pixlm.render._kernels.pieces import ASSUME_THE_WORST
from pixlm.render._kernels.state import Codes, Integers, Memory
from pixlm.render.fonts import Font, properties_with
from pixlm.render.harfbuzz import HARFBUZZ
from pixlm.render.pictures import Grey
from pixlm.render.raster import Atlas, hinting
from pixlm.text.units import unit_spans

# The most memory that is kept between calls: characters of a line, glyphs of output, bytes of bitmaps.
_KEPT_LINE, _KEPT_GLYPHS, _KEPT_ATLAS = 1 << 18, 1 << 21, 1 << 26
_BLOCKS_PER_CALL = 1 << 12
# The OS zeroes new pages, which takes as long as rendering on them. So the memory of a batch that is no
# longer referenced is reused. Two buffers are kept, since a loop drops one batch after making the next.
_spare_memory: deque[Grey] = deque(maxlen=2)
_MIN_REUSED, _MAX_REUSED = 1 << 17, 1 << 26
# Windows has no `sysconf`, and itself refuses an allocation that it cannot back.
_MEMORY_BYTES = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else np.inf


class Engine:
    """One thread's HarfBuzz objects, caches and working arrays. With no `baseline`, text is centred."""

    def __init__(
        self, fonts: tuple[Font, ...], layout: str, pixels: float, baseline: float | None, patch: int
    ) -> None:
        link()
        as_pillow, as_mpixel = hinting(layout)
        self._atlas = Atlas(fonts, pixels, layout)
        self._patch, self._aligned = patch, layout == "aligned"
        scale = round(pixels * (FINE if as_pillow else SUBPIXELS))
        handles, buffer = [font.new_handle(scale) for font in fonts], HARFBUZZ.new_buffer()
        weakref.finalize(self, HARFBUZZ.free, handles, buffer).atexit = False
        rows = zip(handles, self._atlas.first_sprites, fonts, strict=False)
        self._memory = Memory()
        self._memory.set(
            buffer=buffer,
            unicode=HARFBUZZ.unicode_functions(),
            baseline=round((baseline or 0) * SUBPIXELS),
            centres=baseline is None,
            patch=patch,
            layout=LAYOUTS.index(layout),
            properties=properties_with(fonts),
            scripts=script_tags(),
            fonts=[(*row, font.glyph_count, font.dotted_circle, *font.line(pixels)) for *row, font in rows],
            index_mask=cache.FIRST_INDEX_MASK,
            font_count=len(fonts),
            boxes=self._atlas.boxes,
        )
        if as_mpixel:
            kinds = adaptive.character_kinds(whole=layout == "adaptive-whole")
            self._memory.set(kinds=kinds, properties=adaptive.with_control_pictures(properties_with(fonts)))
        self._memory.reserve(cache.SLOTS, "slots")
        self._memory.reserve(cache.BUCKETS, "index")
        self._memory.reserve(cache.SPELLINGS, "spellings")
        self._memory["slots"][cache.UNCACHED]["flags"] = ASSUME_THE_WORST
        self._memory.reserve(STORED_GLYPHS, "stored")
        self._memory.reserve(SCRATCH_SIZE, "scratch")
        self._line_room = self._glyph_room = 0
        self._one_text = np.zeros(2, dtype=np.int64), np.zeros((1, planning.PLAN_COLUMNS), dtype=np.int64)
        self._one_text[1][0, planning.END_PART] = 1

    def plan(self, codes: Codes, bounds: Integers, plan: Integers, starts: Integers, limit: int) -> None:
        """Lay out strips of at most `limit` text patches. The glyphs stay in the engine for `paste`."""
        start, end = bounds[plan[0, planning.FIRST_PART]], bounds[plan[-1, planning.END_PART]]
        self._find_units(codes, start, end)
        line = characters = end - start
        if line >= self._line_room:
            line = np.diff(bounds).max(initial=0)
        if not self._call(planning.plan_strips, line, characters, codes, bounds, plan, starts, limit):
            self._add_sprites(self.glyphs["sprite"] & SPRITE_MASK)

    def paste(self, codes: Codes, plan: Integers, out: Grey, unit_starts: NDArray[np.bool_]) -> None:
        paste(self._memory.table, codes, plan, out, unit_starts)

    def render(self, codes: Codes, limit: int) -> tuple[Grey, int, int, int]:
        """One text's patches, and its counts of truncated characters, missing glyphs and dotted circles."""
        bounds, plan = self._one_text
        bounds[1] = len(codes) + 1
        self.plan(codes, bounds, plan, bounds, limit)
        count, truncated, missing, broken = plan.tolist()[0][planning.PATCHES : planning.BROKEN_CLUSTERS + 1]
        patches = blank_patches(count + 1, self._patch)
        self.paste(codes, plan, patches, np.empty(count + 1, np.bool_))
        return patches, truncated, missing, broken

    @property
    def glyphs(self) -> NDArray[Any]:
        return self._memory["glyphs"][: self._memory["placed"]]

    def measure(self, codes: Codes, bounds: Integers) -> Integers:
        self._find_units(codes, bounds[0], bounds[-1])
        longest, widths = np.diff(bounds).max(), np.empty(len(bounds) - 1, dtype=np.int64)
        self._call(planning.measure_widths, longest, longest, codes, bounds, widths)
        return widths

    def wrap(self, codes: Codes, limit: int) -> Integers:
        self._find_units(codes, 0, len(codes))
        found, start = [], 0
        while True:
            blocks = np.empty((_BLOCKS_PER_CALL, 3), dtype=np.int64)
            count = self._call(planning.wrap_blocks, len(codes), 1 << 14, codes, start, limit, blocks)
            found.append(blocks[:count])
            if count < len(blocks):
                return np.concatenate(found)
            start = int(blocks[-1, 1])

    def trim(self) -> None:
        """Free the memory that an unusually large call needed."""
        if self._line_room > _KEPT_LINE or self._glyph_room > _KEPT_GLYPHS:
            self._line_room = self._glyph_room = 0
            self._memory.reserve(1, "styles", "units", "notes", "glyphs", "places")
        if len(self._atlas.pixels) > _KEPT_ATLAS:
            self._atlas.clear()
            self._memory.set(atlas=self._atlas.pixels)

    def _add_sprites(self, sprites: NDArray[Any]) -> None:
        self._atlas.add(sprites)
        self._memory.set(atlas=self._atlas.pixels, wants_boxes=False)

    def _find_units(self, codes: Codes, start: int, end: int) -> None:
        if self._aligned:
            self._memory.reserve(end, "places")
            mark_units(codes[start:end], *unit_spans(codes[start:end]), self._memory["places"][start:])

    def _call(self, kernel: Callable[..., Any], line: int, glyphs: int, *arguments: Any) -> Any:
        """Run a kernel with room for `line` characters and `glyphs` glyphs. Retry if it needs more."""
        memory = self._memory
        if line >= self._line_room:
            self._line_room = line + line // 4 + 2
            memory.reserve(self._line_room, "styles", "units", "notes")
        while True:
            if glyphs >= self._glyph_room:
                self._glyph_room = 2 * glyphs + 64
                memory.reserve(self._glyph_room, "glyphs")
                memory.set(glyph_room=self._glyph_room, overflowed=False)
            result = HARFBUZZ.run(kernel, memory.table, *arguments)
            if memory["overflowed"]:
                glyphs = self._glyph_room
            elif memory["wants_boxes"]:
                self._add_sprites(np.flatnonzero(self._atlas.boxes["at"] == WANTED))
            else:
                return result


def blank_patches(count: int, size: int) -> Grey:
    """An uninitialised array for this many patches."""
    needed = count * size * size
    if needed > _MEMORY_BYTES:  # the allocation would succeed, and the OS would kill the process later
        raise PixlmError(
            f"These strips need {needed / 1e9:,.0f} GB, more than this machine has. Render fewer."
        )
    if not _MIN_REUSED <= needed <= _MAX_REUSED:
        return np.empty((count, size, size), dtype=np.uint8)
    try:
        memory = _spare_memory.pop()
    except IndexError:
        memory = np.empty(0, dtype=np.uint8)
    if not needed <= len(memory) <= 4 * needed:
        memory = np.empty(needed + needed // 8, dtype=np.uint8)
        memory = memory[-memory.ctypes.data % 64 :]  # aligned, so that no vector store straddles cache lines
    # Going through a memoryview makes `owner`, and not `memory`, the array that later views keep alive.
    owner = np.frombuffer(memory.data, dtype=np.uint8, count=needed)
    weakref.finalize(owner, _spare_memory.append, memory).atexit = False
    return owner.reshape(count, size, size)
