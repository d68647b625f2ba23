"""Pasting glyph bitmaps straight into the patches of the output."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from pixlm.render.layouts import END_GLYPH, PATCHES, SEPARATOR
from pixlm.render.native import kernel, step
from pixlm.render.state import SPRITE_MASK

# In the atlas this much blank lies on every side of a bitmap, so a whole tile can be read at any overlap.
TILE = 16
# Where a bitmap starts in the atlas (0 until it is drawn), and how it lies around the glyph's origin.
BOX = np.dtype([("at", "i8"), ("left", "i2"), ("top", "i2"), ("width", "i2"), ("height", "i2")])


@intrinsic
def _darken_tile(typing_context: Any, target: Any, source: Any, stride: Any) -> Any:
    """Subtract 16 rows of 16 bytes from a patch, stopping at black: one vector instruction a row."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        target, source, stride = arguments
        vector = ir.VectorType(ir.IntType(8), TILE)
        subtract = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector, vector]), f"llvm.usub.sat.v{TILE}i8"
        )
        for _ in range(TILE):
            paper, ink = (builder.inttoptr(address, vector.as_pointer()) for address in (target, source))
            darker = builder.call(subtract, [builder.load(paper, align=1), builder.load(ink, align=1)])
            builder.store(darker, paper, align=1)
            target, source = builder.add(target, target.type(TILE)), builder.add(source, stride)

    return types.void(types.int64, types.int64, types.int64), generate


@kernel
def paste(
    plan: NDArray[Any], glyphs: NDArray[Any], boxes: NDArray[Any], atlas: NDArray[Any], out: NDArray[Any]
) -> bool:
    """Draw the planned strips end to end into `out`. False, with nothing drawn, if the atlas lacks a glyph."""
    for index in range(plan[-1, END_GLYPH]):
        if boxes[glyphs[index]["sprite"] & SPRITE_MASK]["at"] == 0:
            return False
    size = out.shape[1]
    first_patch = first_glyph = 0
    for row in range(len(plan)):
        patches, end_glyph = plan[row, PATCHES], plan[row, END_GLYPH]
        _fill(out, first_patch, patches, 255)
        strip = np.int64(out.ctypes.data) + first_patch * size * size
        for index in range(first_glyph, end_glyph):
            glyph = glyphs[index]
            box = boxes[glyph["sprite"] & SPRITE_MASK]
            x, y, stride = glyph["x"] + box["left"], glyph["row"] - box["top"], box["width"] + TILE
            if box["width"] == 0 or y >= size or y + box["height"] <= 0:
                continue
            if size == TILE:
                corner = np.int64(atlas.ctypes.data) + box["at"] - y * stride - x
                for patch in range(max(x >> 4, 0), min(x + stride - 1 >> 4, patches)):
                    _darken_tile(strip + patch * TILE * TILE, corner + patch * TILE, stride)
                continue
            for column in range(max(x, 0), min(x + box["width"], patches * size)):
                patch, inside = first_patch + column // size, column % size
                for line in range(max(y, 0), min(y + box["height"], size)):
                    ink = atlas[box["at"] + (line - y) * stride + column - x]
                    out[patch, line, inside] -= min(ink, out[patch, line, inside])
        if plan[row, SEPARATOR] >= 0:
            _fill(out, first_patch + plan[row, SEPARATOR], 1, 0)
        _fill(out, first_patch + patches, 1, 0)
        first_patch, first_glyph = first_patch + patches + 1, end_glyph
    return True


@intrinsic
def _memset(typing_context: Any, address: Any, count: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        cgutils.memset(builder, builder.inttoptr(arguments[0], cgutils.voidptr_t), *arguments[1:])

    return types.void(types.int64, types.int64, types.uint8), generate


@step
def _fill(out: NDArray[Any], first: int, count: int, value: int) -> None:
    area = out.shape[1] * out.shape[2]
    _memset(np.int64(out.ctypes.data) + first * area, count * area, value)
