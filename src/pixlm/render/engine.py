"""One thread's HarfBuzz objects, caches and scratch arrays, and the calls into the kernels."""

import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pixlm.render import layouts
from pixlm.render import state as s
from pixlm.render.characters import script_tags
from pixlm.render.fonts import Font, free_font, properties_with
from pixlm.render.native import for_python
from pixlm.render.paste import paste
from pixlm.render.raster import Atlas
from pixlm.render.spelling import SPARE_SIZE

_make_buffer, _free_buffer = for_python("hb_buffer_create", "p"), for_python("hb_buffer_destroy", "vp")
_unicode_functions = for_python("hb_unicode_funcs_get_default", "p")

# What is kept from one call to the next: characters of a line, glyphs of output, bytes of bitmaps.
_KEPT_LINE, _KEPT_GLYPHS, _KEPT_ATLAS = 1 << 18, 1 << 21, 1 << 26
_LEAST = 1 << 12


class Engine:
    def __init__(
        self, fonts: tuple[Font, ...], layout: str, pixels: float, baseline: float, patch: int
    ) -> None:
        self._new_atlas = lambda: Atlas(fonts, pixels)
        self._atlas = self._new_atlas()
        handles = [font.new_handle(round(pixels * s.SUBPIXELS)) for font in fonts]
        buffer = _make_buffer()
        weakref.finalize(self, _free, handles, buffer).atexit = False
        settings = (buffer, _unicode_functions(), round(baseline * s.SUBPIXELS), patch, layout == "bigram")
        rows = zip(handles, self._atlas.first_sprites, fonts, strict=False)
        self._state = s.State(
            registers=np.array([(*settings, 0, 0, 0, 0)], dtype=s.REGISTERS),
            properties=properties_with(fonts),
            scripts=script_tags(),
            fonts=np.array(
                [(*row, font.glyph_count, font.dotted_circle) for *row, font in rows], dtype=s.FONT
            ),
            slots=np.zeros(1 << s.SLOT_BITS, dtype=s.SLOT),
            stored=np.empty(s.STORED_GLYPHS, dtype=s.GLYPH),
            spare=np.empty(SPARE_SIZE, dtype=np.int32),
            glyphs=np.empty(_LEAST, dtype=s.GLYPH),
            **_line_arrays(_LEAST),
        )

    def plan(
        self, codes: s.Codes, bounds: NDArray[Any], plan: NDArray[Any], starts: NDArray[Any], most: int
    ) -> None:
        """Lay out strips. Their glyphs stay here for `paste`."""
        line = characters = bounds[plan[-1, layouts.END_PART]] - bounds[plan[0, layouts.FIRST_PART]]
        if line >= len(self._state.styles):
            line = np.diff(bounds).max()
        self._call(layouts.plan_strips, line, characters, codes, bounds, plan, starts, most)

    def paste(self, plan: NDArray[Any], out: NDArray[np.uint8]) -> None:
        while not paste(plan, self._state.glyphs, self._atlas.boxes, self._atlas.pixels, out):
            self._atlas.add(self.glyphs["sprite"] & s.SPRITE_MASK)

    @property
    def glyphs(self) -> NDArray[Any]:
        return self._state.glyphs[: self._state.registers[0]["placed"]]

    def measure(self, codes: s.Codes, bounds: NDArray[Any], widths: NDArray[Any]) -> None:
        longest = np.diff(bounds).max()
        self._call(layouts.measure_widths, longest, longest, codes, bounds, widths)

    def wrap(self, codes: s.Codes, most: int) -> NDArray[np.int64]:
        found, start = [], 0
        while True:
            blocks = np.empty((_LEAST, 3), dtype=np.int64)
            count = self._call(layouts.wrap_blocks, len(codes), 0, codes, start, len(codes), most, blocks)
            found.append(blocks[:count])
            if count < len(blocks):
                return np.concatenate(found)
            start = int(blocks[-1, 1])

    def trim(self) -> None:
        """Give back what one large job needed."""
        if len(self._state.styles) > _KEPT_LINE:
            self._state = self._state._replace(**_line_arrays(_KEPT_LINE))
        if len(self._state.glyphs) > _KEPT_GLYPHS:
            self._state = self._state._replace(glyphs=np.empty(_KEPT_GLYPHS, dtype=s.GLYPH))
        if len(self._atlas.pixels) > _KEPT_ATLAS:
            self._atlas = self._new_atlas()

    def _call(self, kernel: Callable[..., Any], line: int, glyphs: int, *arguments: Any) -> Any:
        """Run a kernel with room for a line this long, and with as much room for glyphs as it needs."""
        if line >= len(self._state.styles):
            self._state = self._state._replace(**_line_arrays(line + 1))
        while True:
            if glyphs > len(self._state.glyphs):
                self._state = self._state._replace(glyphs=np.empty(2 * glyphs, dtype=s.GLYPH))
            try:
                return kernel(self._state, *arguments)
            except s.OutOfRoom:
                glyphs = len(self._state.glyphs) + 1


def _line_arrays(length: int) -> dict[str, Any]:
    """Only the pages that a line reaches take up memory."""
    kinds = {"styles": np.dtype(np.int32), "units": s.UNIT_RECORD, "notes": s.NOTE}
    return {name: np.empty(length, dtype=kind) for name, kind in kinds.items()}


def _free(handles: list[int], buffer: int) -> None:
    _free_buffer(buffer)
    for handle in handles:
        free_font(handle)
