"""HarfBuzz's C functions, which the Linux and macOS wheels of uharfbuzz export.

The Python classes make an object for every glyph, which costs more than shaping it. Calling the C functions
keeps cache misses inside the kernels and outside the GIL.
"""

import ctypes
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import uharfbuzz
from uharfbuzz import _harfbuzz

# A signature has a letter for the result, and then one for each argument: pointer, integer or void.
C_TYPES: dict[str, Any] = {"p": ctypes.c_void_p, "i": ctypes.c_int32, "v": None}
_READ_ONLY = 1


def exported_library() -> ctypes.PyDLL | None:
    # PyDLL holds the GIL, which keeps threads from making and freeing HarfBuzz's objects at the same moment.
    library = ctypes.PyDLL(_harfbuzz.__file__)
    return library if hasattr(library, "hb_shape") else None


class CFunctions:
    """Makes the objects that kernels use, as pointers, and gives the addresses of functions on them."""

    def __init__(self, library: ctypes.PyDLL) -> None:
        self._library = library
        self._functions: dict[str, Any] = {}

    def _call(self, name: str, signature: str, *arguments: Any) -> Any:
        if name not in self._functions:
            prototype = ctypes.PYFUNCTYPE(*(C_TYPES[letter] for letter in signature))
            self._functions[name] = prototype((name, self._library))
        return self._functions[name](*arguments)

    def address(self, name: str, signature: str) -> int:
        return ctypes.cast(self._library[name], ctypes.c_void_p).value or 0

    def run(self, kernel: Callable[..., Any], *arguments: Any) -> Any:
        """Call a kernel that uses HarfBuzz."""
        return kernel(*arguments)

    def read(self, path: Path) -> tuple[memoryview, uharfbuzz.Blob]:
        """A font file's bytes, for Python and for uharfbuzz. They are mapped, as few are ever read."""
        pointer = self._call("hb_blob_create_from_file", "pp", bytes(path))
        start = self._call("hb_blob_get_data", "ppp", pointer, None)
        length = self._call("hb_blob_get_length", "ip", pointer)
        data = (ctypes.c_ubyte * length).from_address(start or 0)
        weakref.finalize(data, self._call, "hb_blob_destroy", "vp", pointer).atexit = False
        blob = uharfbuzz.Blob.from_file_path(path) if length else uharfbuzz.Blob(b"")
        return memoryview(data).toreadonly(), blob

    def new_font(self, data: memoryview, face: uharfbuzz.Face, scale: int) -> int:
        """A font for one thread. It shares only the file's bytes with others."""
        start = np.frombuffer(data, np.uint8).ctypes.data
        blob = self._call("hb_blob_create", "ppiipp", start, len(data), _READ_ONLY, None, None)
        own_face = self._call("hb_face_create", "ppi", blob, face.index)
        font = self._call("hb_font_create", "pp", own_face)
        self._call("hb_face_destroy", "vp", own_face)
        self._call("hb_blob_destroy", "vp", blob)
        self._call("hb_font_set_scale", "vpii", font, scale, scale)
        return font

    def new_buffer(self) -> int:
        return self._call("hb_buffer_create", "p")

    def unicode_functions(self) -> int:
        return self._call("hb_unicode_funcs_get_default", "p")

    def free(self, fonts: list[int], buffer: int) -> None:
        self._call("hb_buffer_destroy", "vp", buffer)
        for font in fonts:
            self._call("hb_font_destroy", "vp", font)
