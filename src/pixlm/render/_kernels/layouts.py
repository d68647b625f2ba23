"""The layouts: ways to set one stretch of text."""

from typing import Any

import numpy as np

from pixlm.render._kernels import characters as c
from pixlm.render._kernels.bidi import bidi_type
from pixlm.render._kernels.native import kernel, linked, step
from pixlm.render._kernels.pieces import has_room, set_alone, set_line
from pixlm.render._kernels.shaping import round_fine
from pixlm.render._kernels.state import (
    ALIGNED,
    BIGRAM,
    CENTRED,
    FRAME,
    SPRITE_MASK,
    STARTS_RUN,
    SUBPIXELS,
    WANTED,
    Codes,
    State,
)

# Which way bigrams run: as the stretch itself suggests, or as its whole word list does.
OWN_WAY, _RIGHTWARD, _LEFTWARD = range(3)
# Where a character stands with respect to the units that get patches in the aligned layout.
_OUTSIDE, _FIRST, INSIDE = range(3)
_UNIT_MARGIN = 1


@linked
def set_text(state: State, start: int, end: int, x: int, way: int) -> int:
    """Append a stretch of text to the output from `x` on, and return where it ends."""
    if state.layout == BIGRAM:
        return _set_bigrams(state, start, end, x, way)
    if state.layout == ALIGNED:
        return _set_units(state, start, end, x)
    if state.layout == CENTRED:
        return _set_centred(state, start, end, x)
    return set_line(state, start, end, x)


@step
def _set_centred(state: State, start: int, end: int, x: int) -> int:
    """As Pillow does: the pen is never rounded, and the box around the ink and the pen's path is placed."""
    glyphs, first = state.glyphs, state.placed
    set_line(state, start, end, 0)
    pen = left = right = top = bottom = 0
    for index in range(first, state.placed):
        glyph = glyphs[index]
        box = state.boxes[glyph["sprite"] & SPRITE_MASK]
        if box["at"] <= 0:
            box["at"], state.wants_boxes = WANTED, True
        origin = round_fine(pen + np.int32(glyph["x"] - pen))  # `x` wraps round in a very long line
        before, pen = round_fine(pen), pen + glyph["advance"]
        glyph["x"], glyph["advance"] = origin, round_fine(pen) - before
        edge, crown = origin + box["left"], glyph["row"] - box["top"]
        if edge < right:  # each glyph lies over the others; on bare paper the quicker sum gives the same
            glyph["sprite"] |= STARTS_RUN
        left, right = min(left, edge), max(right, edge + box["width"], round_fine(pen))
        top, bottom = min(top, crown), max(bottom, crown + box["height"])
    baseline = state.patch // 2 - (bottom - top) // 2 - top if state.centres else state.baseline // SUBPIXELS
    for index in range(first, state.placed):
        glyphs[index]["x"] += x - left
        glyphs[index]["row"] += baseline
    return x + right - left


@kernel
def mark_places(codes: Codes, starts: Any, ends: Any, places: Any) -> None:
    """Record the spans of units in `places`, which holds zeros. A tsheg only separates, as a space does."""
    for unit in range(len(starts)):
        start, end = starts[unit], ends[unit]
        if end - start > 1 or not c.TSHEG <= codes[start] <= c.UNBREAKING_TSHEG:
            places[start] = _FIRST
            for index in range(start + 1, end):
                places[index] = INSIDE


@step
def _set_units(state: State, start: int, end: int, x: int) -> int:
    """Each unit is shaped alone and framed in whole patches, so that it looks the same wherever it stands."""
    places, size = state.places, state.patch
    while start < end:
        after = start + 1
        if places[start] != _OUTSIDE and has_room(state, 1):
            while after < end and places[after] == INSIDE:
                after += 1
            frame = state.glyphs[state.placed]
            state.placed += 1
            width = set_alone(state, start, after, x + _UNIT_MARGIN) - x
            patches = max(1, -(-width // size))
            frame["sprite"], frame["x"], frame["char"], frame["row"] = FRAME, x, start, patches
            frame["advance"] = patches * size - width + _UNIT_MARGIN
            x += patches * size
        start = after
    return x


@step
def _set_bigrams(state: State, start: int, end: int, x: int, way: int) -> int:
    """PIXEL-M4: each pair of a word's code points starts a patch, and each code point is shaped alone."""
    glyphs = state.glyphs
    leftward = (bigram_way(state, start, end) if way == OWN_WAY else way) == _LEFTWARD
    first_glyph, used, index = state.placed, 0, start
    while index < end:
        if state.properties[state.codes[index]] & c.WHITE:
            index += 1
            continue
        length = 2 if index + 1 < end and not state.properties[state.codes[index + 1]] & c.WHITE else 1
        pair_glyph, width = state.placed, 0
        for turn in range(length):
            at = index + (length - 1 - turn if leftward else turn)
            width = set_alone(state, at, at + 1, width)
        padded = -(-width // state.patch) * state.patch
        for glyph in range(pair_glyph, state.placed):
            glyphs[glyph]["x"] += x - used - padded if leftward else x + used
        if padded > width:
            glyphs[state.placed - 1]["advance"] += padded - width
        used, index = used + padded, index + length
    if leftward:
        for glyph in range(first_glyph, state.placed):
            glyphs[glyph]["x"] += used
    return x + used


_ASCII_FILLER = np.array([32 <= code < 127 and not chr(code).isalpha() for code in range(128)])


@step
def bigram_way(state: State, start: int, end: int) -> int:
    """M4's vote among the first, middle and last characters, ASCII spaces, digits and signs aside."""
    count = some = 0
    for index in range(start, end):
        count += not _ASCII_FILLER[min(state.codes[index], 127)]
        some |= state.properties[state.codes[index]]
    place = votes = 0
    for index in range(start, end if some & c.TURNS else start):
        if not _ASCII_FILLER[min(state.codes[index], 127)]:
            if c.R <= bidi_type(state, state.codes[index]) <= c.AL:
                votes += (place == 0) + (place == count // 2) + (place == count - 1)
            place += 1
    return _LEFTWARD if votes >= 2 else _RIGHTWARD
