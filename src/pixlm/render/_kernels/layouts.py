"""The layouts, each of which turns a stretch of text into positioned glyphs."""

from typing import Any

import numpy as np

from pixlm.render._kernels import characters as c
from pixlm.render._kernels.adaptive import GAP, SINGLE_CLUSTERS, WHOLE_SEGMENT, next_cluster
from pixlm.render._kernels.bidi import bidi_type
from pixlm.render._kernels.constants import (
    ADAPTIVE,
    ALIGNED,
    BIGRAM,
    CENTRED,
    FRAME,
    SPRITE_MASK,
    STARTS_RUN,
    SUBPIXELS,
    WANTED,
)
from pixlm.render._kernels.native import kernel, linked, step
from pixlm.render._kernels.pieces import has_room, place_cached, place_line
from pixlm.render._kernels.shaping import round_fine
from pixlm.render._kernels.state import Codes, State

# The direction of bigrams. AUTO takes it from the text; a word list chooses one for all its words.
AUTO, _LTR, _RTL = range(3)
# Where a character stands with respect to the units that get patches in the aligned layout.
_OUTSIDE, _FIRST, INSIDE = range(3)
_UNIT_MARGIN = 1


@linked
def place_text(state: State, start: int, end: int, x: int, direction: int) -> int:
    """Append a stretch of text to the output from `x` on, and return where it ends."""
    if state.layout == BIGRAM:
        return _place_bigrams(state, start, end, x, direction)
    if state.layout == ALIGNED:
        return _place_units(state, start, end, x)
    if state.layout == CENTRED:
        return _place_centred(state, start, end, x)
    if state.layout >= ADAPTIVE:
        return _place_adaptive(state, start, end, x)
    return place_line(state, start, end, x)


@step
def _place_centred(state: State, start: int, end: int, x: int) -> int:
    """Pillow's layout: advances are not rounded, and the bounding box of ink and baseline is centred."""
    glyphs, first = state.glyphs, state.placed
    place_line(state, start, end, 0)
    pen = left = right = top = bottom = 0
    for index in range(first, state.placed):
        glyph = glyphs[index]
        box = state.boxes[glyph["sprite"] & SPRITE_MASK]
        if box["at"] <= 0:
            box["at"], state.wants_boxes = WANTED, True
        origin = round_fine(pen + np.int32(glyph["x"] - pen))  # `x` wraps round in a very long line
        before, pen = round_fine(pen), pen + glyph["advance"]
        glyph["x"], glyph["advance"] = origin, round_fine(pen) - before
        edge, ink_top = origin + box["left"], glyph["row"] - box["top"]
        if edge < right:  # overlapping glyphs are composited; for the others, the faster sum is the same
            glyph["sprite"] |= STARTS_RUN
        left, right = min(left, edge), max(right, edge + box["width"], round_fine(pen))
        top, bottom = min(top, ink_top), max(bottom, ink_top + box["height"])
    baseline = state.patch // 2 - (bottom - top) // 2 - top if state.centres else state.baseline // SUBPIXELS
    for index in range(first, state.placed):
        glyphs[index]["x"] += x - left
        glyphs[index]["row"] += baseline
    return x + right - left


@kernel
def mark_units(codes: Codes, starts: Any, ends: Any, places: Any) -> None:
    """Record the spans of units in `places`, which holds zeros. A tsheg only separates, as a space does."""
    for unit in range(len(starts)):
        start, end = starts[unit], ends[unit]
        if end - start > 1 or not c.TSHEG <= codes[start] <= c.UNBREAKING_TSHEG:
            places[start] = _FIRST
            for index in range(start + 1, end):
                places[index] = INSIDE


@step
def _place_units(state: State, start: int, end: int, x: int) -> int:
    """The aligned layout: each unit is shaped alone and gets whole patches, so it always looks the same."""
    places = state.places
    while start < end:
        after = start + 1
        if places[start] != _OUTSIDE:
            while after < end and places[after] == INSIDE:
                after += 1
            x = _place_unit(state, start, after, x)
        start = after
    return x


@step
def _place_adaptive(state: State, start: int, end: int, x: int) -> int:
    """MPIXEL's layout: by its scripts, a segment is one unit, or has one for each cluster or pair of them."""
    while start < end:
        stop, after, rules = start, start, 0
        while stop < end:
            after, kinds = next_cluster(state, stop, end)
            if kinds & GAP:
                break
            stop, rules = after, rules | kinds
        while start < stop:
            cut = stop if rules & WHOLE_SEGMENT else next_cluster(state, start, stop)[0]
            if cut < stop and not rules & SINGLE_CLUSTERS:
                cut = next_cluster(state, cut, stop)[0]
            x, start = _place_unit(state, start, cut, x), cut
        start = after
    return x


@step
def _place_unit(state: State, start: int, end: int, x: int) -> int:
    """Shape a unit alone, in whole patches to which its ink is clipped."""
    if not has_room(state, 1):
        return x
    frame, size = state.glyphs[state.placed], state.patch
    state.placed += 1
    width = place_cached(state, start, end, x + _UNIT_MARGIN) - x
    patches = max(1, -(-width // size))
    frame["sprite"], frame["x"], frame["char"], frame["row"] = FRAME, x, start, patches
    frame["advance"] = patches * size - width + _UNIT_MARGIN
    return x + patches * size


@step
def _place_bigrams(state: State, start: int, end: int, x: int, direction: int) -> int:
    """PIXEL-M4: each pair of a word's code points starts a patch, and each code point is shaped alone."""
    glyphs = state.glyphs
    rtl = (bigram_direction(state, start, end) if direction == AUTO else direction) == _RTL
    first_glyph, used, index = state.placed, 0, start
    while index < end:
        if state.properties[state.codes[index]] & c.WHITE:
            index += 1
            continue
        length = 2 if index + 1 < end and not state.properties[state.codes[index + 1]] & c.WHITE else 1
        pair_glyph, width = state.placed, 0
        for turn in range(length):
            at = index + (length - 1 - turn if rtl else turn)
            width = place_cached(state, at, at + 1, width)
        padded = -(-width // state.patch) * state.patch
        for glyph in range(pair_glyph, state.placed):
            glyphs[glyph]["x"] += x - used - padded if rtl else x + used
        if padded > width:
            glyphs[state.placed - 1]["advance"] += padded - width
        used, index = used + padded, index + length
    if rtl:
        for glyph in range(first_glyph, state.placed):
            glyphs[glyph]["x"] += used
    return x + used


_ASCII_FILLER = np.array([32 <= code < 127 and not chr(code).isalpha() for code in range(128)])


@step
def bigram_direction(state: State, start: int, end: int) -> int:
    """PIXEL-M4's rule: the first, middle and last characters vote, skipping ASCII non-letters."""
    count = some = 0
    for index in range(start, end):
        count += not _ASCII_FILLER[min(state.codes[index], 127)]
        some |= state.properties[state.codes[index]]
    place = votes = 0
    for index in range(start, end if some & c.NEEDS_BIDI else start):
        if not _ASCII_FILLER[min(state.codes[index], 127)]:
            if c.R <= bidi_type(state, index) <= c.AL:
                votes += (place == 0) + (place == count // 2) + (place == count - 1)
            place += 1
    return _RTL if votes >= 2 else _LTR
