"""The arrays that one thread's kernels work in."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Codes = NDArray[np.uint32]

# HarfBuzz works in this many units to the pixel, as Pango has it do.
SUBPIXELS = 1024
SLOT_BITS = 20
STORED_GLYPHS = 1 << 20
# Longer pieces are shaped afresh each time, and longer clusters are not normalised.
LONGEST = 64

# A style is a script's number, a font's number and an embedding level, a byte each.
LEVEL_SHIFT, EDGE_SHIFT = 16, 24
STYLE_MASK = (1 << EDGE_SHIFT) - 1

# A sprite numbers a glyph among those of all the fonts. Two bits above it mark faults.
MISSING, BROKEN = 1 << 29, 1 << 30
SPRITE_MASK = MISSING - 1

# `char` is the offset of the glyph's cluster; `x` and `row` place its origin.
GLYPH = np.dtype([("sprite", "i4"), ("x", "i4"), ("char", "i4"), ("advance", "i2"), ("row", "i2")])
SLOT = np.dtype([("key", "i8"), ("first", "i4"), ("count", "i2"), ("flags", "i2")])
FONT = np.dtype([("handle", "i8"), ("first_sprite", "i8"), ("glyph_count", "i8"), ("dotted_circle", "i8")])
UNIT_RECORD = np.dtype([("start", "i4"), ("slot", "i4"), ("cut", "i4")])
# Room for the rarer jobs, an entry for each character of a line.
NOTE = np.dtype(
    [(name, "i4") for name in ("run_start", "run_end", "advance", "partner", "order")]
    + [(name, "i1") for name in ("kind", "embedding", "level", "done")]
)
REGISTERS = np.dtype(
    [
        (name, "i8")
        for name in (
            *("buffer", "unicode", "baseline", "patch", "bigram"),  # set once
            *("slots_used", "glyphs_stored", "clearings", "placed"),
        )
    ]
)


class State(NamedTuple):
    registers: NDArray[Any]  # one record
    properties: NDArray[np.int32]
    scripts: NDArray[np.int64]
    fonts: NDArray[Any]
    slots: NDArray[Any]  # the cache: a hash table, and the glyphs that its entries point to
    stored: NDArray[Any]
    spare: NDArray[np.int32]  # one cluster being normalised, or a stack
    styles: NDArray[np.int32]  # for each character of the line: its style, and the edges that start at it
    units: NDArray[Any]
    notes: NDArray[Any]
    glyphs: NDArray[Any]  # the output


class OutOfRoom(Exception):
    """The output array is full. The engine makes a larger one and starts again."""
