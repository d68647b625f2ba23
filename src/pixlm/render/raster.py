"""Drawing each glyph once with FreeType, as Debian's Cairo does, into an atlas that the kernel pastes from."""

import ctypes
import io
import os
import struct
import threading
from functools import cache, lru_cache
from typing import Any

import freetype
import numpy as np
from numpy.typing import NDArray

from pixlm.errors import PixlmError
from pixlm.render.fonts import Font
from pixlm.render.paste import BOX, TILE

_LIGHT = freetype.FT_LOAD_RENDER | freetype.FT_LOAD_TARGET_LIGHT | freetype.FT_LOAD_NO_BITMAP
# FreeType's faces are shared and not thread-safe. A fork waits, or the child could inherit a held lock.
_lock = threading.Lock()
os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


class Atlas:
    """The bitmaps that one thread has needed so far."""

    def __init__(self, fonts: tuple[Font, ...], pixels: float) -> None:
        self._fonts, self._size = fonts, int(pixels * 64 + 0.5)
        self.first_sprites = np.cumsum([0, *(font.glyph_count for font in fonts)])
        self.boxes = np.zeros(self.first_sprites[-1], dtype=BOX)
        self.pixels = np.zeros(1 << 16, dtype=np.uint8)
        self._used = 0

    def add(self, sprites: NDArray[Any]) -> None:
        """Draw those of these glyphs that are not here yet."""
        wanted = np.zeros(len(self.boxes), dtype=bool)
        wanted[sprites] = True
        new = np.flatnonzero(wanted & (self.boxes["at"] == 0))
        owners = np.searchsorted(self.first_sprites, new, side="right") - 1
        numbers = new - self.first_sprites[owners]
        for sprite, owner, number in zip(new.tolist(), owners.tolist(), numbers.tolist(), strict=True):
            left, top, bitmap = _draw(self._fonts[owner], self._size, number)
            height, width = bitmap.shape
            stride = width + TILE
            at = self._used + TILE * stride
            self._used = at + (height + TILE) * stride
            if self._used > len(self.pixels):
                self.pixels = np.concatenate([self.pixels, np.zeros(self._used, dtype=np.uint8)])
            self.pixels[at : at + height * stride].reshape(height, stride)[:, :width] = bitmap
            self.boxes[sprite] = (at, left, top, width, height)


@lru_cache(maxsize=1 << 14)
def _draw(font: Font, size: int, number: int) -> tuple[int, int, NDArray[np.uint8]]:
    """A glyph's left and top bearings and its coverage, at a size in 64ths of a pixel."""
    with _lock:
        try:
            face = _face(font)
            if _sizes.get(font) != size:
                face.set_char_size(size, size, 72, 72)
                _sizes[font] = size
            face.load_glyph(number, _LIGHT)
        except freetype.FT_Exception as error:
            raise PixlmError(
                f"FreeType cannot draw from {font.path} ({error}). Give an outline font."
            ) from None
        slot = face._FT_Face.contents.glyph.contents  # the wrapper's own accessor copies byte by byte
        bitmap = slot.bitmap
        data = ctypes.string_at(bitmap.buffer, bitmap.rows * bitmap.pitch)
        coverage = np.frombuffer(data, dtype=np.uint8).reshape(bitmap.rows, bitmap.pitch)[:, : bitmap.width]
        return slot.bitmap_left, slot.bitmap_top, coverage


_sizes: dict[Font, int] = {}


@cache
def _face(font: Font) -> freetype.Face:
    """The font without its layout tables.

    The wheel's auto-hinter reads them through HarfBuzz and Debian's does not, so with them most glyphs that no
    character maps to would differ from the published pixels.
    """
    data = bytearray(font.data)
    directory = struct.unpack_from(">I", data, 12 + 4 * font.index)[0] if data[:4] == b"ttcf" else 0
    for table in range(struct.unpack_from(">H", data, directory + 4)[0]):
        entry = directory + 12 + 16 * table
        if data[entry : entry + 4] in (b"GSUB", b"GPOS"):
            data[entry + 3 : entry + 4] = b"_"
    return freetype.Face(io.BytesIO(data), font.index)
