"""Pasting glyph bitmaps straight into the patches of the output."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from pixlm.render._kernels.constants import FRAME, SPRITE_MASK, STARTS_RUN
from pixlm.render._kernels.native import kernel, step
from pixlm.render._kernels.planning import END_GLYPH, PATCHES, SEPARATOR
from pixlm.render._kernels.state import Codes, Integers, State, address, intrinsic, open_state

# The atlas holds a bitmap as bands of 16 columns, each 16 bytes a row, with 16 blank rows above and below.
TILE = 16
_AREA = TILE * TILE


@intrinsic
def _darken(typing_context: Any, paper: Any, ink: Any, first: Any, end: Any, over: Any) -> Any:
    """Blend columns `first` to `end` of a 16 × 16 tile onto a patch, two rows per vector instruction."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        paper, ink, first, end, over = arguments
        row_pair, wide = ir.VectorType(ir.IntType(8), 2 * TILE), ir.VectorType(ir.IntType(16), 2 * TILE)
        subtract = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(row_pair, [row_pair] * 2), f"llvm.usub.sat.v{2 * TILE}i8"
        )

        def spread(number: Any) -> Any:
            one = builder.insert_element(row_pair(None), builder.trunc(number, ir.IntType(8)), number.type(0))
            return builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), 2 * TILE)(None))

        def multiply(old: Any, coverage: Any) -> Any:
            clear = builder.zext(builder.not_(coverage), wide)
            product = builder.add(builder.mul(builder.zext(old, wide), clear), wide([127] * 2 * TILE))
            return builder.trunc(builder.udiv(product, wide([255] * 2 * TILE)), row_pair)

        def blend(operation: Any) -> None:
            for offset in range(0, _AREA, 2 * TILE):
                target, source = (
                    builder.inttoptr(builder.add(start, start.type(offset)), row_pair.as_pointer())
                    for start in (paper, ink)
                )
                coverage = builder.select(wanted, builder.load(source, align=1), row_pair(None))
                builder.store(operation(builder.load(target, align=1), coverage), target, align=1)

        columns = row_pair(list(range(TILE)) * 2)
        wanted = builder.and_(
            builder.icmp_signed(">=", columns, spread(first)), builder.icmp_signed("<", columns, spread(end))
        )
        with builder.if_else(over) as (layered, added):
            with layered:
                blend(multiply)
            with added:
                blend(lambda old, coverage: builder.call(subtract, [old, coverage]))

    return types.void(*[types.int64] * 4, types.boolean), generate


@intrinsic
def _fill(typing_context: Any, start: Any, count: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        cgutils.memset(builder, builder.inttoptr(arguments[0], cgutils.voidptr_t), *arguments[1:])

    return types.void(types.int64, types.int64, types.uint8), generate


@kernel
def paste(
    table: Integers, codes: Codes, plan: Integers, out: NDArray[np.uint8], unit_starts: NDArray[np.bool_]
) -> None:
    """Render the planned strips end to end into `out`, and clear `unit_starts` inside units.

    As in Cairo, the glyphs of a run are summed, and each run is composited over the earlier ones.
    """
    state = open_state(table, codes)
    glyphs, boxes, atlas, size = state.glyphs, state.boxes, address(state.atlas), state.patch
    first_patch = first_glyph = 0
    for row in range(len(plan)):
        patches, end_glyph = plan[row, PATCHES], plan[row, END_GLYPH]
        strip = np.int64(out.ctypes.data) + first_patch * size * size
        _fill(strip, patches * size * size, 255)
        left, right = 0, patches
        for index in range(first_glyph, end_glyph):
            glyph = glyphs[index]
            if glyph["sprite"] & FRAME:
                left = glyph["x"] // size
                right = min(left + glyph["row"], patches)
                for patch in range(left + 1, right):
                    unit_starts[first_patch + patch] = False
                continue
            box, over = boxes[glyph["sprite"] & SPRITE_MASK], glyph["sprite"] & STARTS_RUN != 0
            x, y = glyph["x"] + box["left"], glyph["row"] - box["top"]
            if y >= size or y + box["height"] <= 0:
                continue
            if size != TILE:
                _paste_anywhere(
                    state, box, x - left * size, y, over, out[first_patch + left : first_patch + right]
                )
                continue
            ink, shift = atlas + box["at"] - y * TILE, x & TILE - 1
            for patch in range(x >> 4, (x >> 4) + (box["width"] + TILE - 1 >> 4)):
                if left <= patch < right:
                    _darken(strip + patch * _AREA, ink - shift, shift, TILE, over)
                if left <= patch + 1 < right and shift + box["width"] > TILE:
                    _darken(strip + (patch + 1) * _AREA, ink - shift + TILE, 0, shift, over)
                ink += (box["height"] + TILE) * TILE
        if plan[row, SEPARATOR] >= 0:
            _fill(strip + plan[row, SEPARATOR] * size * size, size * size, 0)
        _fill(strip + patches * size * size, size * size, 0)
        first_patch, first_glyph = first_patch + patches + 1, end_glyph


@step
def _paste_anywhere(state: State, box: Any, x: int, y: int, over: bool, strip: NDArray[np.uint8]) -> None:
    """Paste one glyph a pixel at a time: the slow path, for patches that are not 16 × 16."""
    size = state.patch
    for column in range(max(-x, 0), min(box["width"], len(strip) * size - x)):
        patch, inside = divmod(x + column, size)
        top = box["at"] + column // TILE * (box["height"] + TILE) * TILE + column % TILE
        for row in range(max(y, 0), min(y + box["height"], size)):
            old, ink = np.int64(strip[patch, row, inside]), state.atlas[top + (row - y) * TILE]
            strip[patch, row, inside] = (old * (255 - ink) + 127) // 255 if over else max(old - ink, 0)
