"""Font files: opening them, and knowing which has each character."""

import hashlib
import math
import os
import unicodedata
import weakref
from collections.abc import Iterable
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import uharfbuzz
from numpy.typing import NDArray

from pixlm.errors import PixlmError
from pixlm.files import PathLike, expand_home
from pixlm.render._kernels import characters as c
from pixlm.render.harfbuzz import HARFBUZZ
from pixlm.render.installed import default_fonts
from pixlm.text.scripts import CODE_POINTS

_open: weakref.WeakValueDictionary[tuple[Any, ...], "Font"] = weakref.WeakValueDictionary()


class Font:
    """An open font file, or the `data` of one that is yet to be written. It pickles as its path and hash."""

    def __init__(self, path: Path, data: bytes | None = None) -> None:
        self.path = path
        self.data, faces = (memoryview(data), uharfbuzz.Blob(data)) if data else HARFBUZZ.read(path)
        count = uharfbuzz.Face(faces).count
        # Noto's CJK collection has a face for each region. Take Simplified Chinese, as the first is Japanese.
        families = [uharfbuzz.Face(faces, index).get_name(1) or "" for index in range(count)]
        self.index = next((index for index, name in enumerate(families) if name.endswith("CJK SC")), 0)
        self.face = face = uharfbuzz.Face(faces, self.index)
        self.glyph_count = face.glyph_count
        if not self.glyph_count:
            raise PixlmError(f"{path} exists but is not a readable font. Give a .ttf, .otf or .ttc file.")
        self._font = font = uharfbuzz.Font(face)
        extents = font.get_font_extents("ltr")
        self.ascent, self.descent = extents.ascender / face.upem, -extents.descender / face.upem
        self.dotted_circle = font.get_nominal_glyph(0x25CC) or 0
        self.has_space = bool(font.get_nominal_glyph(32))

    def __reduce__(self) -> tuple[Any, ...]:
        return open_font, (self.path, self.sha256)

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self.data).hexdigest()

    def line(self, pixels: float) -> tuple[int, int]:
        """The ascent and descent at a size, rounded up to whole pixels as in Pango."""
        return math.ceil(round(self.ascent * pixels, 3)), math.ceil(round(self.descent * pixels, 3))

    def glyphs_of(self, codes: Iterable[int]) -> list[int]:
        """The distinct glyphs that these characters map to, in order of number."""
        return sorted({glyph for glyph in map(self._font.get_nominal_glyph, codes) if glyph})

    def shape(self, text: str) -> list[int]:
        """The glyphs that HarfBuzz chooses for a text in one script, without dotted circles or joiners."""
        buffer = uharfbuzz.Buffer()
        buffer.add_str(text)
        buffer.guess_segment_properties()
        flags = uharfbuzz.BufferFlags
        buffer.flags = flags.REMOVE_DEFAULT_IGNORABLES | flags.DO_NOT_INSERT_DOTTED_CIRCLE
        uharfbuzz.shape(self._font, buffer)
        return [info.codepoint for info in buffer.glyph_infos]

    def code_points(self) -> NDArray[np.uint32]:
        """The characters that the font has."""
        codes = np.fromiter(self.face.unicodes, dtype=np.uint32)
        return codes[codes < CODE_POINTS]

    def new_handle(self, scale: int) -> int:
        """A pointer to a new HarfBuzz font for one thread."""
        return HARFBUZZ.new_font(self.data, self.face, scale)


class FontList(tuple[Font, ...]):
    """Fonts in order of preference."""

    def check(self, codes: NDArray[np.uint32]) -> None:
        """Warn if these characters look otherwise than when the fonts were saved."""


def open_font(file: PathLike, sha256: str | None = None) -> Font:
    """The font at a path, which must have this hash if one is given."""
    path = Path(expand_home(file)).absolute()
    if not path.is_file():
        problem = "is a folder" if path.is_dir() else "does not exist"
        raise PixlmError(f"The font {path} {problem}. Give the path of a .ttf, .otf or .ttc file.")
    status = path.stat()
    version = (path, status.st_ino, status.st_size, status.st_mtime_ns)
    font = _open.get(version) or _open.setdefault(version, Font(path))
    if sha256 is not None and font.sha256 != sha256:
        raise PixlmError(
            f"The font {path} has SHA-256 {font.sha256}, but the renderer was saved with {sha256}. "
            "A different font gives different pixels. Restore the original, or name this one with --font."
        )
    return font


def open_fonts(files: Iterable[PathLike | Font] | PathLike | None) -> FontList:
    """The fonts in order of preference; the default ones if none is named."""
    if isinstance(files, FontList):
        return files
    named = [files] if isinstance(files, str | os.PathLike) else list(files or ())
    fonts = (file if isinstance(file, Font) else open_font(file) for file in named or default_fonts())
    distinct = FontList(dict.fromkeys(fonts))
    if len(distinct) > c.NO_FONT:
        raise PixlmError(f"{len(distinct)} fonts were given. Give at most {c.NO_FONT}.")
    return distinct


@lru_cache(maxsize=4)
def properties_with(fonts: tuple[Font, ...]) -> NDArray[np.int32]:
    """The table of character properties, with the number of the first font that has each character."""
    table = c.properties()
    first = np.full(len(table), c.NO_FONT, dtype=np.int32)
    for number in reversed(range(len(fonts))):
        first[fonts[number].code_points()] = number
    # HarfBuzz makes any kind of white space from a font's plain space.
    spaces = np.flatnonzero(table[:0x3001] & c.WHITE)
    spaces = spaces[spaces != 0x1680]  # Ogham's is a line
    first[spaces] = first[32]
    first[np.flatnonzero(table & c.BLANK)] = 0
    table = table | first << c.FONT_SHIFT
    if all(font.has_space for font in fonts):
        table[spaces] |= c.BLANK
    return table


def first_fonts(fonts: tuple[Font, ...], codes: NDArray[np.integer] | slice) -> NDArray[np.int32]:
    """For each of these code points, the position of the first font that has it, or `NO_FONT`."""
    return properties_with(fonts)[codes] >> c.FONT_SHIFT & 255


def drawable_with(fonts: tuple[Font, ...]) -> NDArray[np.bool_]:
    """For each code point, whether it needs no glyph, or a font has it or all of its canonical parts."""
    drawable = first_fonts(fonts, slice(None)) != c.NO_FONT
    for span in c.ranges(r"\p{dt=Canonical}"):
        for code in (span.start + np.flatnonzero(~drawable[span])).tolist():
            drawable[code] = all(drawable[ord(part)] for part in unicodedata.normalize("NFD", chr(code)))
    drawable.flags.writeable = False
    return drawable
