"""The memory that one thread's kernels work in.

Kernels see it as `state`, with an attribute for each of `FIELDS`. It is one pointer to a table of numbers and
addresses. A tuple of arrays would be copied at every call, which doubles the time to compile and to render.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, from_dtype, types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numpy.typing import NDArray

# Untyped, because callers leave out the first argument of an intrinsic.
intrinsic: Any = extending.intrinsic

State = Any
Codes = NDArray[np.uint32]
Integers = NDArray[np.int64]

# `char` is the offset of the glyph's cluster; `x` and `row` place its origin.
GLYPH = np.dtype([("sprite", "i4"), ("x", "i4"), ("char", "i4"), ("advance", "i2"), ("row", "i2")])
GROUP = 4  # glyphs to a cache line
_FONT = ("handle", "first_sprite", "glyph_count", "dotted_circle", "ascent", "descent")
_NOTE = [(name, "i4") for name in ("run_start", "run_end", "advance", "partner", "order")]
_NOTE += [(name, "i1") for name in ("kind", "embedding", "level", "done")]

# An array's type, or None for a number.
FIELDS: dict[str, Any] = {
    # Set once.
    "buffer": None,
    "unicode": None,
    "baseline": None,
    "centres": None,  # whether each line or unit finds its own baseline
    "patch": None,
    "layout": None,
    "properties": np.int32,
    "scripts": np.int64,
    "kinds": np.uint8,  # for the adaptive layouts: how each code point takes part in clusters and units
    "fonts": [(name, "i8") for name in _FONT],
    "font_count": None,
    # The cache: slots (the first is unused), a hash table of their numbers, and the glyphs they point to.
    "slots": [("key", "i8"), ("first", "i4"), ("count", "i2"), ("flags", "i2")],
    "slots_used": None,
    "index": np.int32,
    "index_mask": None,
    "stored": GLYPH,
    "stored_count": None,
    "spellings": np.uint32,  # the code points of the longer strings
    "spelled": None,
    "debt": None,  # how much work was lately wasted on stretches of windows
    "overshoots": None,  # whether HarfBuzz is known to flag one more glyph than a rule looked back at
    # Where each sprite's bitmap starts in the atlas (0 until it is rasterised), and its bounding box.
    "boxes": [("at", "i8"), ("left", "i2"), ("top", "i2"), ("width", "i2"), ("height", "i2")],
    "atlas": np.uint8,
    # The input, and working space for one line. `scratch` holds a cluster or a stack.
    "codes": np.uint32,
    "places": np.uint8,  # for the aligned layout: where each character of the input stands in its unit
    "styles": np.int32,
    "units": [("start", "i4"), ("slot", "i4"), ("cut", "i4")],
    "notes": _NOTE,
    "scratch": np.int32,
    "has_bidi": None,  # whether the last line needed the bidirectional algorithm
    # The output.
    "glyphs": GLYPH,
    "glyph_room": None,
    "placed": None,
    "overflowed": None,
    "wants_boxes": None,
    "width": None,
}
_INDEX = {name: index for index, name in enumerate(FIELDS)}


class Memory:
    """Python's view of the state. It keeps alive the arrays whose addresses are in the table."""

    def __init__(self) -> None:
        self.table = np.zeros(len(FIELDS), dtype=np.int64)
        self._arrays: dict[str, NDArray[Any]] = {}

    def __getitem__(self, name: str) -> Any:
        return self.table[_INDEX[name]] if FIELDS[name] is None else self._arrays[name]

    def set(self, **values: Any) -> None:
        for name, value in values.items():
            if FIELDS[name] is not None:
                self._arrays[name] = np.ascontiguousarray(value, dtype=FIELDS[name])
                value = self._arrays[name].ctypes.data
            self.table[_INDEX[name]] = value

    def reserve(self, length: int, *names: str) -> None:
        """Allocate arrays of zeros. Only the pages that are written take up memory."""
        self.set(**{name: np.zeros(length, dtype=FIELDS[name]) for name in names})


class _StateType(types.Type):
    """The numba type of `state`."""


class _Records(types.CPointer):
    """A pointer whose items are references, as those of a record array are."""


STATE = _StateType("pixlm.State")
extending.register_model(_StateType)(extending.models.OpaqueModel)
extending.register_model(_Records)(extending.models.PointerModel)


def _field_type(name: str) -> Any:
    if FIELDS[name] is None:
        return types.int64
    dtype = np.dtype(FIELDS[name])
    return (_Records if dtype.names else types.CPointer)(from_dtype(dtype))


def _field(context: Any, builder: Any, state: Any, name: str) -> Any:
    place = cgutils.pointer_add(builder, state, 8 * _INDEX[name])
    return builder.bitcast(place, context.get_value_type(_field_type(name)).as_pointer())


@extending.infer_getattr
class _Attributes(AttributeTemplate):
    key = _StateType

    def generic_resolve(self, state: Any, name: str) -> Any:  # type: ignore[override]
        return _field_type(name) if name in FIELDS else None


@extending.lower_getattr_generic(_StateType)
def _get(context: Any, builder: Any, kind: Any, state: Any, name: str) -> Any:
    return builder.load(_field(context, builder, state, name))


@extending.lower_setattr_generic(_StateType)
def _set(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    value = context.cast(builder, arguments[1], signature.args[1], types.int64)
    builder.store(value, _field(context, builder, arguments[0], name))


@extending.lower_builtin(operator.getitem, _Records, types.Integer)
def _record(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.gep(arguments[0], [context.cast(builder, arguments[1], signature.args[1], types.int64)])


@intrinsic
def open_state(typing_context: Any, table: Any, codes: Any) -> Any:
    """The state in a `Memory.table`, set to read these code points."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        arrays = zip(signature.args, arguments, strict=True)
        table, codes = (context.make_array(kind)(context, builder, value).data for kind, value in arrays)
        state = builder.bitcast(table, cgutils.voidptr_t)
        builder.store(codes, _field(context, builder, state, "codes"))
        return state

    return STATE(table, codes), generate


@intrinsic
def address(typing_context: Any, pointer: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ptrtoint(arguments[0], cgutils.intp_t)

    return types.int64(pointer), generate


@intrinsic
def copy_group(typing_context: Any, source: Any, target: Any, skip: Any, x: Any, char: Any) -> Any:
    """Copy `GROUP` glyphs as one vector, from `skip` records on, adding to their `x` and `char`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        source, target, skip, x, char = arguments
        group = ir.VectorType(cgutils.int32_t, 4 * GROUP)
        shift = group(None)
        for lane in range(0, 4 * GROUP, 4):
            for offset, value in ((1, x), (2, char)):
                shift = builder.insert_element(
                    shift, builder.trunc(value, group.element), x.type(lane + offset)
                )
        old, new = (builder.bitcast(builder.gep(at, [skip]), group.as_pointer()) for at in (source, target))
        builder.store(builder.add(builder.load(old, align=4), shift), new, align=4)

    return types.void(source, target, *[types.int64] * 3), generate
