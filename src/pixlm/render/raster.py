"""Rasterising glyphs with FreeType, with the same settings as Debian's Cairo or as Pillow."""

import ctypes
import io
import os
import struct
import threading
from functools import lru_cache
from typing import Any

import freetype
import numpy as np
from numpy.typing import NDArray

from pixlm.errors import PixlmError
from pixlm.render._kernels.constants import ADAPTIVE_LAYOUTS
from pixlm.render._kernels.paste import TILE
from pixlm.render._kernels.state import FIELDS
from pixlm.render.fonts import Font

_OWN_HINTS = freetype.FT_LOAD_RENDER | freetype.FT_LOAD_NO_BITMAP
_LIGHT_HINTS = _OWN_HINTS | freetype.FT_LOAD_TARGET_LIGHT
# Indic scripts and Khmer, whose sample clusters in the auto-hinter have several characters.
_MEASURED_IN_CLUSTERS = [*range(0x0900, 0x0E00), *range(0x1780, 0x1800)]
# FreeType's faces are shared and not thread-safe. A fork waits, or the child could inherit a held lock.
_lock = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


class Atlas:
    """The glyph bitmaps that one thread has needed so far, in one array in the format that `paste` reads."""

    def __init__(self, fonts: tuple[Font, ...], pixels: float, layout: str) -> None:
        self._fonts, self._size, self._hinting = fonts, in_64ths(pixels), hinting(layout)
        self.first_sprites = np.cumsum([0, *(font.glyph_count for font in fonts)])
        self.boxes = np.zeros(self.first_sprites[-1], dtype=FIELDS["boxes"])
        self.clear()

    def clear(self) -> None:
        self.boxes["at"] = 0
        self.pixels = np.zeros(1 << 16, dtype=np.uint8)
        self._used = TILE * TILE

    def add(self, sprites: NDArray[Any]) -> None:
        """Rasterise those of these glyphs that are not in the atlas yet."""
        wanted = np.zeros(len(self.boxes), dtype=bool)
        wanted[sprites] = True
        new = np.flatnonzero(wanted & (self.boxes["at"] <= 0))
        owners = np.searchsorted(self.first_sprites, new, side="right") - 1
        numbers = new - self.first_sprites[owners]
        for sprite, owner, number in zip(new.tolist(), owners.tolist(), numbers.tolist(), strict=True):
            left, top, bitmap = draw_glyph(self._fonts[owner], self._size, number, *self._hinting)
            height, width = bitmap.shape
            at, bands = self._used, -(-width // TILE)
            self._used += bands * (height + TILE) * TILE
            if self._used > len(self.pixels):
                self.pixels = np.concatenate([self.pixels, np.zeros(self._used, dtype=np.uint8)])
            for band, rows in enumerate(self.pixels[at : self._used].reshape(bands, height + TILE, TILE)):
                rows[:height, : width - band * TILE] = bitmap[:, band * TILE : (band + 1) * TILE]
            self.boxes[sprite] = (at, left, top, width, height)


def hinting(layout: str) -> tuple[bool, bool]:
    """A layout's `as_pillow` and `own_hints` for `draw_glyph`."""
    return layout == "centred", layout in ADAPTIVE_LAYOUTS


def in_64ths(pixels: float) -> int:
    return int(pixels * 64 + 0.5)


@lru_cache(maxsize=1 << 14)
def draw_glyph(
    font: Font, size: int, number: int, as_pillow: bool = False, own_hints: bool = False
) -> tuple[int, int, NDArray[np.uint8]]:
    """A glyph's left and top offsets and its bitmap (ink is 255), at a size in 64ths of a pixel.

    Pillow and MPIXEL's Cairo run the font's `own_hints`, where PIXEL's Cairo hints lightly and automatically.
    """
    with _lock:
        try:
            face = _face(font, as_pillow)
            if getattr(face, "last_size", None) != size:  # setting it makes the hinter scale its zones again
                face.set_char_size(size, size, 72, 72)
                face.last_size = size
            face.load_glyph(number, _OWN_HINTS if as_pillow or own_hints else _LIGHT_HINTS)
        except freetype.FT_Exception as error:
            raise PixlmError(f"FreeType cannot render {font.path} ({error}). Give an outline font.") from None
        slot = face._FT_Face.contents.glyph.contents  # the wrapper's own accessor copies byte by byte
        bitmap = slot.bitmap
        data = ctypes.string_at(bitmap.buffer, bitmap.rows * bitmap.pitch)
        coverage = np.frombuffer(data, dtype=np.uint8).reshape(bitmap.rows, bitmap.pitch)[:, : bitmap.width]
        return slot.bitmap_left, slot.bitmap_top, coverage


@lru_cache(maxsize=32)
def _face(font: Font, as_pillow: bool) -> freetype.Face:
    return freetype.Face(io.BytesIO(font.data if as_pillow else _without_layout_tables(font)), font.index)


def _without_layout_tables(font: Font) -> bytearray:
    """A copy of the font that freetype-py hints as Debian's FreeType hints the original.

    freetype-py's auto-hinter reads the GSUB and GPOS tables through HarfBuzz, and Debian's does not. With
    them, most ligatures and other substituted glyphs would differ from the published renderer's pixels.
    """
    data = bytearray(font.data)
    directory = struct.unpack_from(">I", data, 12 + 4 * font.index)[0] if data[:4] == b"ttcf" else 0
    for table in range(struct.unpack_from(">H", data, directory + 4)[0]):
        entry = directory + 12 + 16 * table
        if data[entry : entry + 4] == b"GPOS":
            data[entry : entry + 4] = b"GPO_"
        elif data[entry : entry + 4] == b"GSUB":
            replacement = _erasing_table(font.glyphs_of(_MEASURED_IN_CLUSTERS))
            struct.pack_into(">II", data, entry + 8, len(data), len(replacement))
            data += replacement
    return data


def _erasing_table(glyphs: list[int]) -> bytes:
    """A GSUB table that turns these glyphs into glyph 0 wherever two of them meet.

    The auto-hinter finds a script's heights from sample clusters. Without HarfBuzz it skips those of more
    than one character, and with HarfBuzz it skips glyph 0.
    """

    def words(*values: int) -> bytes:
        return struct.pack(f">{len(values)}H", *values)

    covered = words(1, len(glyphs) + 1, 0, *glyphs)
    scripts = words(1) + b"DFLT" + words(8, 4, 0, 0, 0xFFFF, 1, 0)
    features = words(1) + b"calt" + words(8, 0, 1, 0)
    # Two chained rules, for a glyph before another and after another, call a single substitution.
    rules = words(6, 0, 2, 10, 28), words(3, 0, 1, 36, 1, 36, 1, 0, 1), words(3, 1, 18, 1, 18, 0, 1, 0, 1)
    chained = b"".join(rules) + covered
    single = words(1, 0, 1, 8, 2, 8 + 2 * len(glyphs), len(glyphs) + 1) + bytes(2 * len(glyphs) + 2) + covered
    header = words(1, 0, 10, 10 + len(scripts), 10 + len(scripts) + len(features))
    return header + scripts + features + words(2, 6, 6 + len(chained)) + chained + single
