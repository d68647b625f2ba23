"""Font files: finding the default ones, opening them, and knowing which has each character."""

import ctypes
import hashlib
import logging
import math
import os
import unicodedata
import weakref
from collections.abc import Iterable
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import uharfbuzz
from numpy.typing import NDArray

from pixlm.errors import PixlmError
from pixlm.files import PathLike
from pixlm.render._kernels import characters as c
from pixlm.render._kernels.native import for_python
from pixlm.text.scripts import CODE_POINTS, SCRIPTS, script_name

log = logging.getLogger(__name__)

HUB_REPOSITORY, HUB_FONT = "Team-PIXEL/pixel-base", "GoNotoCurrent.ttf"
FONT_FOLDERS = (
    "/usr/share/fonts",
    "/usr/local/share/fonts",
    "~/.local/share/fonts",
    "~/.fonts",
    "/Library/Fonts",
    "/System/Library/Fonts",
    "~/Library/Fonts",
    "/mnt/c/Windows/Fonts",
)
# An installation of Noto that lacks one of these families is incomplete, and gets `HUB_FONT` as a fallback.
_MAIN_FAMILIES = "Arabic Bengali CJK Devanagari Ethiopic Javanese Khmer Myanmar Tamil Thai Tibetan"
_HOW_TO_INSTALL = (
    "`sudo apt install fonts-noto-core fonts-noto-cjk` (Debian, Ubuntu) or "
    "`brew install --cask font-noto-sans font-noto-sans-cjk font-noto-serif-tibetan` (macOS)"
)

_map_file = for_python("hb_blob_create_from_file", "ps")
_blob_data = for_python("hb_blob_get_data", "ppp")
_blob_length = for_python("hb_blob_get_length", "ip")
_make_blob = for_python("hb_blob_create", "ppiipp")
_make_face = for_python("hb_face_create", "ppi")
_make_font = for_python("hb_font_create", "pp")
_set_scale = for_python("hb_font_set_scale", "vpii")
_free_blob, _free_face, free_font = (
    for_python(f"hb_{kind}_destroy", "vp") for kind in ("blob", "face", "font")
)
_READ_ONLY = 1
_open: weakref.WeakValueDictionary[tuple[Any, ...], "Font"] = weakref.WeakValueDictionary()


class Font:
    """A memory-mapped font file. It pickles as its path and hash."""

    def __init__(self, path: Path) -> None:
        self.path = path
        blob = _map_file(os.fsencode(path))
        weakref.finalize(self, _free_blob, blob).atexit = False
        self._address, self._length = _blob_data(blob, None), _blob_length(blob)
        faces = uharfbuzz.Blob.from_file_path(path) if self._length else b""
        count = uharfbuzz.Face(faces).count
        # Noto's CJK collection has a face for each region. Take Simplified Chinese, as the first is Japanese.
        families = [uharfbuzz.Face(faces, index).get_name(1) or "" for index in range(count)]
        self.index = next((index for index, name in enumerate(families) if name.endswith("CJK SC")), 0)
        face = uharfbuzz.Face(faces, self.index)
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

    @property
    def data(self) -> memoryview:
        return memoryview((ctypes.c_ubyte * self._length).from_address(self._address)).toreadonly()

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
        codes = np.fromiter(self._font.face.unicodes, dtype=np.uint32)
        return codes[codes < CODE_POINTS]

    def new_handle(self, scale: int) -> int:
        """A pointer to a new HarfBuzz font for one thread. It shares only the file's bytes with others."""
        blob = _make_blob(self._address, self._length, _READ_ONLY, None, None)
        face = _make_face(blob, self.index)
        handle = _make_font(face)
        _free_face(face)
        _free_blob(blob)
        _set_scale(handle, scale, scale)
        return handle


def open_font(file: PathLike, sha256: str | None = None) -> Font:
    """The font at a path, which must have this hash if one is given."""
    path = Path(file).absolute()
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


def open_fonts(files: Iterable[PathLike | Font] | PathLike | None) -> tuple[Font, ...]:
    """The fonts in order of preference; the default ones if none is named."""
    named = [files] if isinstance(files, str | os.PathLike) else list(files or ())
    fonts = (file if isinstance(file, Font) else open_font(file) for file in named or default_fonts())
    distinct = tuple(dict.fromkeys(fonts))
    if len(distinct) > c.NO_FONT:
        raise PixlmError(f"{len(distinct)} fonts were given. Give at most {c.NO_FONT}.")
    return distinct


@cache
def default_fonts() -> tuple[Path, ...]:
    """One installed Noto face for each script, followed by PIXEL's font if a major script has none."""
    installed = installed_noto(FONT_FOLDERS)
    names = " ".join(path.name.lower() for path in installed).replace("sanssc", "sanscjk")
    absent = [family for family in _MAIN_FAMILIES.split() if family.lower() not in names]
    if not absent:
        return installed
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    problem = (
        f"No Noto font is installed for {', '.join(absent)}" if installed else "Noto Sans is not installed"
    )
    log.info("%s, so %s from the hub's %s is used.", problem, HUB_FONT, HUB_REPOSITORY)
    try:
        cached = try_to_load_from_cache(HUB_REPOSITORY, HUB_FONT)
        return (
            *installed,
            Path(cached if isinstance(cached, str) else hf_hub_download(HUB_REPOSITORY, HUB_FONT)),
        )
    except Exception as error:  # the hub's client raises the errors of whichever HTTP library it uses
        message = (
            f"{problem}, and {HUB_FONT} could not be downloaded from the Hugging Face hub. "
            f"Pass --font FILE, or install Noto fonts: {_HOW_TO_INSTALL}."
        )
        if not installed:
            raise PixlmError(message) from error
    # Other scripts still render, and a text that the fonts do not cover is refused for its missing glyphs.
    log.warning("%s", message)
    return installed


def installed_noto(folders: Iterable[str]) -> tuple[Path, ...]:
    """Noto Sans, CJK, the scripts and then the symbols, in an order that is the same on every machine."""
    found: dict[str, Path] = {}
    for folder in folders:
        for path in sorted(Path(folder).expanduser().rglob("Noto*.[ot]t[fc]")):
            family, _, variant = path.stem.lower().partition("[")[0].partition("-")
            if variant in ("regular", "vf", "") or variant.startswith("variablefont"):
                found.setdefault(family, path)
    if "notosans" not in found:
        return ()
    # Grantha's font has Tamil letters too, so it must come after Tamil's.
    scripts = sorted(script_name(script).replace(" ", "").lower() for script in SCRIPTS if script != "Gran")
    extras = ("grantha", "meroitic", "tamilsupplement", "symbols", "symbols2", "math")
    choices = [["notosans"], ["notosanscjk", "notosanscjksc", "notosanssc"]]
    choices += [[f"notosans{name}", f"notoserif{name}"] for name in (*scripts, *extras)]
    choices += [["notoemoji"], ["notomusic"]]
    picks = (next((found[family] for family in families if family in found), None) for families in choices)
    return tuple(path for path in picks if path)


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


def drawable_with(fonts: tuple[Font, ...]) -> NDArray[np.bool_]:
    """For each code point, whether it needs no glyph, or a font has it or all of its canonical parts."""
    first = properties_with(fonts) >> c.FONT_SHIFT & 255
    drawable = first != c.NO_FONT
    for span in c.ranges(r"\p{dt=Canonical}"):
        for code in (span.start + np.flatnonzero(~drawable[span])).tolist():
            drawable[code] = all(drawable[ord(part)] for part in unicodedata.normalize("NFD", chr(code)))
    drawable.flags.writeable = False
    return drawable
