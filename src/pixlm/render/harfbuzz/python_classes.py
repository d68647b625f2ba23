"""The C functions that the kernels call, written with uharfbuzz's Python classes.

The Windows wheels of uharfbuzz export no C function. There the kernels call back into the methods named
`hb_...` below, and a pointer to a font or a buffer is a key of `_objects`. Only text that is not yet cached
comes this way.
"""

import ctypes
import unicodedata
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import count
from pathlib import Path
from threading import local
from typing import Any

import numpy as np
import uharfbuzz
from fontTools.unicodedata import mirrored

from pixlm.render.harfbuzz.c_functions import C_TYPES

_RIGHT_TO_LEFT, _LEFT_TO_RIGHT = 5, 4
_RECORD_WORDS = 5


class _Buffer:
    """Text to shape, and afterwards its glyphs as the C records hb_glyph_info_t and hb_glyph_position_t."""

    def __init__(self) -> None:
        self.flags = self.script = self.direction = 0
        self.codes: list[int] = []
        self.clusters: list[int] = []
        self.length = self.infos = self.positions = 0

    def shape(self, font: uharfbuzz.Font) -> None:
        buffer = uharfbuzz.Buffer()
        buffer.add_codepoints(self.codes)
        buffer.flags, buffer.script = uharfbuzz.BufferFlags(self.flags), _tag(self.script)
        buffer.direction = "rtl" if self.direction == _RIGHT_TO_LEFT else "ltr"
        uharfbuzz.shape(font, buffer)
        infos = buffer.glyph_infos
        words: list[int] = []
        # Python's buffer numbers each code point apart. One of the kernel's clusters survives only if
        # HarfBuzz kept the boundary at its start; otherwise it has merged into the one before.
        flags = {info.cluster: info.flags for info in infos}
        clusters, current = self.clusters, (0, 0)
        merged: dict[int, tuple[int, int]] = {}
        for start in sorted(flags):
            if not merged or clusters[start] != clusters[start - 1]:
                current = clusters[start], flags[start]
            merged[start] = current
        for info in infos:
            cluster, its_flags = merged[info.cluster]
            words += (info.codepoint, its_flags, cluster, 0, 0)
        for at in buffer.glyph_positions or ():
            words += (at.x_advance, at.y_advance, at.x_offset, at.y_offset, 0)
        self._records = np.array(words, np.int32)
        self.length, self.infos = len(infos), self._records.ctypes.data
        self.positions = self.infos + 4 * _RECORD_WORDS * len(infos)


class PythonClasses:
    """Has the methods of `CFunctions`."""

    def __init__(self) -> None:
        self._objects: dict[int, Any] = {}
        self._keys, self._thread = count(1), local()
        self._callbacks: list[Any] = []

    def address(self, name: str, signature: str) -> int:
        method = getattr(self, name)

        def callback(*arguments: Any) -> int:
            try:
                return method(*arguments)
            except BaseException as error:  # it cannot pass through the kernel, so `run` raises it
                self._thread.error = error
                return 0

        self._callbacks.append(ctypes.CFUNCTYPE(*(C_TYPES[letter] for letter in signature))(callback))
        return ctypes.cast(self._callbacks[-1], ctypes.c_void_p).value or 0

    def run(self, kernel: Callable[..., Any], *arguments: Any) -> Any:
        """Call a kernel in another thread. In the main one, Ctrl-C could land in a callback and be lost."""

        def checked() -> Any:
            result = kernel(*arguments)
            if error := getattr(self._thread, "error", None):
                raise error
            return result

        with ThreadPoolExecutor(1) as pool:
            return pool.submit(checked).result()

    def read(self, path: Path) -> tuple[memoryview, uharfbuzz.Blob]:
        """The bytes are copied, because Windows cannot replace or delete a file that is mapped."""
        data = path.read_bytes()
        return memoryview(data), uharfbuzz.Blob(data)

    def new_font(self, data: memoryview, face: uharfbuzz.Face, scale: int) -> int:
        font = uharfbuzz.Font(face)
        font.scale = scale, scale
        return self._keep(font)

    def new_buffer(self) -> int:
        return self._keep(_Buffer())

    def unicode_functions(self) -> int:
        return 0

    def free(self, fonts: list[int], buffer: int) -> None:
        for key in (*fonts, buffer):
            del self._objects[key]

    def _keep(self, value: Any) -> int:
        self._objects[key := next(self._keys)] = value
        return key

    def hb_buffer_clear_contents(self, buffer: int) -> None:
        self._objects[buffer] = _Buffer()

    def hb_buffer_add(self, buffer: int, code: int, cluster: int) -> None:
        self._objects[buffer].codes.append(code)
        self._objects[buffer].clusters.append(cluster)

    def hb_buffer_set_content_type(self, buffer: int, kind: int) -> None:
        """`add_codepoints` does this."""

    def hb_buffer_set_direction(self, buffer: int, direction: int) -> None:
        self._objects[buffer].direction = direction

    def hb_buffer_set_script(self, buffer: int, script: int) -> None:
        self._objects[buffer].script = script

    def hb_buffer_set_flags(self, buffer: int, flags: int) -> None:
        self._objects[buffer].flags = flags

    def hb_shape(self, font: int, buffer: int, features: None, feature_count: int) -> None:
        self._objects[buffer].shape(self._objects[font])

    def hb_buffer_get_length(self, buffer: int) -> int:
        return self._objects[buffer].length

    def hb_buffer_get_glyph_infos(self, buffer: int, length: None) -> int:
        return self._objects[buffer].infos

    def hb_buffer_get_glyph_positions(self, buffer: int, length: None) -> int:
        return self._objects[buffer].positions

    def hb_script_get_horizontal_direction(self, script: int) -> int:
        return _direction(script)

    def hb_font_get_nominal_glyph(self, font: int, code: int, result: int) -> bool:
        glyph = self._objects[font].get_nominal_glyph(code)
        _write(result, glyph or 0)
        return bool(glyph)

    # uharfbuzz has no Python form of these four, so Python's own Unicode tables stand in.

    def hb_unicode_mirroring(self, functions: None, code: int) -> int:
        return mirrored(code) or code

    def hb_unicode_combining_class(self, functions: None, code: int) -> int:
        return unicodedata.combining(chr(code))

    def hb_unicode_decompose(self, functions: None, code: int, first: int, second: int) -> bool:
        parts = unicodedata.normalize("NFD", chr(code))
        head, last = unicodedata.normalize("NFC", parts[:-1]), parts[-1]
        if len(head) > 1:  # it has no composed form, so take the one step that Unicode lists
            head, *rest = (chr(int(part, 16)) for part in unicodedata.decomposition(chr(code)).split())
            last = "".join(rest)
        head, tail = (head, last) if head else (last, "")
        _write(first, ord(head))
        _write(second, ord(tail or "\0"))
        return head != chr(code)

    def hb_unicode_compose(self, functions: None, first: int, second: int, result: int) -> bool:
        composed = unicodedata.normalize("NFC", chr(first) + chr(second))
        _write(result, ord(composed[0]))
        return len(composed) == 1


def _write(address: int, value: int) -> None:
    ctypes.c_int32.from_address(address).value = value


def _tag(script: int) -> str:
    return script.to_bytes(4).decode()


@cache
def _direction(script: int) -> int:
    buffer = uharfbuzz.Buffer()
    buffer.script = _tag(script)
    buffer.guess_segment_properties()
    return _RIGHT_TO_LEFT if buffer.direction == "rtl" else _LEFT_TO_RIGHT
