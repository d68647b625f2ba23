"""One thread's HarfBuzz objects, caches and scratch arrays, and the calls into the kernels."""

import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pixlm.render._kernels import cache, planning
from pixlm.render._kernels.characters import script_tags
from pixlm.render._kernels.layouts import mark_places
from pixlm.render._kernels.native import for_python, link
from pixlm.render._kernels.paste import paste
from pixlm.render._kernels.pieces import ASSUME_THE_WORST
from pixlm.render._kernels.planning import Integers
from pixlm.render._kernels.spelling import SPARE_SIZE
from pixlm.render._kernels.state import (
    FINE,
    LAYOUTS,
    SPRITE_MASK,
    STORED_GLYPHS,
    SUBPIXELS,
    WANTED,
    Codes,
    Memory,
)
from pixlm.render.fonts import Font, free_font, properties_with
from pixlm.render.raster import Atlas
from pixlm.render.strips import blank_patches
from pixlm.text.units import unit_spans

_make_buffer, _free_buffer = for_python("hb_buffer_create", "p"), for_python("hb_buffer_destroy", "vp")
_unicode_functions = for_python("hb_unicode_funcs_get_default", "p")

# What is kept from one call to the next: characters of a line, glyphs of output, bytes of bitmaps.
_KEPT_LINE, _KEPT_GLYPHS, _KEPT_ATLAS = 1 << 18, 1 << 21, 1 << 26
_BLOCKS_A_CALL = 1 << 12


class Engine:
    def __init__(
        self, fonts: tuple[Font, ...], layout: str, pixels: float, baseline: float | None, patch: int
    ) -> None:
        """With no `baseline`, each line is centred."""
        link()
        as_pillow = layout == "centred"
        self._atlas, self._patch, self._aligned = Atlas(fonts, pixels, as_pillow), patch, layout == "aligned"
        scale = round(pixels * (FINE if as_pillow else SUBPIXELS))
        handles, buffer = [font.new_handle(scale) for font in fonts], _make_buffer()
        weakref.finalize(self, _free, handles, buffer).atexit = False
        rows = zip(handles, self._atlas.first_sprites, fonts, strict=False)
        self._memory = Memory()
        self._memory.set(
            buffer=buffer,
            unicode=_unicode_functions(),
            baseline=round((baseline or 0) * SUBPIXELS),
            centres=baseline is None,
            patch=patch,
            layout=LAYOUTS.index(layout),
            properties=properties_with(fonts),
            scripts=script_tags(),
            fonts=[(*row, font.glyph_count, font.dotted_circle) for *row, font in rows],
            index_mask=cache.FIRST_INDEX_MASK,
            font_count=len(fonts),
            boxes=self._atlas.boxes,
        )
        self._memory.reserve(cache.SLOTS, "slots")
        self._memory.reserve(cache.PLACES, "index")
        self._memory["slots"][cache.UNCACHED]["flags"] = ASSUME_THE_WORST
        self._memory.reserve(STORED_GLYPHS, "stored")
        self._memory.reserve(SPARE_SIZE, "spare")
        self._line_room = self._glyph_room = 0
        self._one_text = np.zeros(2, dtype=np.int64), np.zeros((1, planning.PLAN_COLUMNS), dtype=np.int64)
        self._one_text[1][0, planning.END_PART] = 1

    def plan(self, codes: Codes, bounds: Integers, plan: Integers, starts: Integers, most: int) -> None:
        """Lay out strips. Their glyphs stay here for `paste`."""
        start, end = bounds[plan[0, planning.FIRST_PART]], bounds[plan[-1, planning.END_PART]]
        self._find_units(codes, start, end)
        line = characters = end - start
        if line >= self._line_room:
            line = np.diff(bounds).max(initial=0)
        if not self._call(planning.plan_strips, line, characters, codes, bounds, plan, starts, most):
            self._add_sprites(self.glyphs["sprite"] & SPRITE_MASK)

    def paste(
        self, codes: Codes, plan: Integers, out: NDArray[np.uint8], unit_starts: NDArray[np.bool_]
    ) -> None:
        paste(self._memory.table, codes, plan, out, unit_starts)

    def draw(self, codes: Codes, most: int) -> tuple[NDArray[np.uint8], int, int, int]:
        """One text's patches, and its counts of truncated characters, missing glyphs and dotted circles."""
        bounds, plan = self._one_text
        bounds[1] = len(codes) + 1
        self.plan(codes, bounds, plan, bounds, most)
        count, truncated, missing, broken = plan.tolist()[0][planning.PATCHES : planning.BREAKS + 1]
        patches = blank_patches(count + 1, self._patch)
        self.paste(codes, plan, patches, np.empty(count + 1, np.bool_))
        return patches, truncated, missing, broken

    @property
    def glyphs(self) -> NDArray[Any]:
        return self._memory["glyphs"][: self._memory["placed"]]

    def measure(self, codes: Codes, bounds: Integers, widths: Integers) -> None:
        self._find_units(codes, bounds[0], bounds[-1])
        longest = np.diff(bounds).max()
        self._call(planning.measure_widths, longest, longest, codes, bounds, widths)

    def wrap(self, codes: Codes, most: int) -> Integers:
        self._find_units(codes, 0, len(codes))
        found, start = [], 0
        while True:
            blocks = np.empty((_BLOCKS_A_CALL, 3), dtype=np.int64)
            count = self._call(planning.wrap_blocks, len(codes), 1 << 14, codes, start, most, blocks)
            found.append(blocks[:count])
            if count < len(blocks):
                return np.concatenate(found)
            start = int(blocks[-1, 1])

    def trim(self) -> None:
        """Give back what one large job needed."""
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
            mark_places(codes[start:end], *unit_spans(codes[start:end]), self._memory["places"][start:])

    def _call(self, kernel: Callable[..., Any], line: int, glyphs: int, *arguments: Any) -> Any:
        """Run a kernel with room for a line this long, and again while it lacks room or glyph boxes."""
        memory = self._memory
        if line >= self._line_room:
            self._line_room = line + line // 4 + 2
            memory.reserve(self._line_room, "styles", "units", "notes")
        while True:
            if glyphs >= self._glyph_room:
                self._glyph_room = 2 * glyphs + 64
                memory.reserve(self._glyph_room, "glyphs")
                memory.set(glyph_room=self._glyph_room, overflowed=False)
            result = kernel(memory.table, *arguments)
            if memory["overflowed"]:
                glyphs = self._glyph_room
            elif memory["wants_boxes"]:
                self._add_sprites(np.flatnonzero(self._atlas.boxes["at"] == WANTED))
            else:
                return result


def _free(handles: list[int], buffer: int) -> None:
    _free_buffer(buffer)
    for handle in handles:
        free_font(handle)
