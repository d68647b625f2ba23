"""Where text goes in a strip: the layouts, pairs and word lists, truncation and wrapping.

A layout is a way to set one stretch of text (`_set_text`) and a margin. All else is shared.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pixlm.render import characters as c
from pixlm.render.bidi import bidi_type
from pixlm.render.native import kernel, step
from pixlm.render.pieces import set_line
from pixlm.render.runs import STARTS_CLUSTER, mark_edges
from pixlm.render.state import BROKEN, MISSING, Codes, State

LAYOUTS = ("continuous", "bigram")
# Pixels on each side of a continuous text.
MARGIN = 2

TEXT, PAIR, WORDS = range(3)
# The columns of a plan, which has a row for each input. The first three are given, and the rest are results.
KIND, FIRST_PART, END_PART, PATCHES, TRUNCATED, MISSED, BREAKS, END_GLYPH = range(8)
# For a pair: its middle black patch, and how much of its first text was left out.
SEPARATOR, FIRST_TRUNCATED, PLAN_COLUMNS = range(8, 11)
# Which way bigrams run: as the stretch itself suggests, or as its whole word list does.
_OWN_WAY, _RIGHTWARD, _LEFTWARD = range(3)
_TSHEG, _ETHIOPIC_WORDSPACE, _SHAD = 0x0F0B, 0x1361, 0x0F0D


@kernel
def plan_strips(
    state: State, codes: Codes, bounds: NDArray[Any], plan: NDArray[Any], starts: NDArray[Any], most: int
) -> None:
    """Place the glyphs of each input within `most` text patches.

    Part `n` of the inputs is `codes[bounds[n] : bounds[n + 1] - 1]`, and a space follows it. A word's first
    patch goes to `starts[n]`.
    """
    registers = state.registers[0]
    registers["placed"] = 0
    for index in range(len(plan)):
        row, first_glyph = plan[index], registers["placed"]
        first, last = row[FIRST_PART], row[END_PART]
        row[SEPARATOR], row[TRUNCATED] = -1, 0
        if row[KIND] == WORDS:
            row[PATCHES], row[TRUNCATED] = _set_words(state, codes, bounds, first, last, starts, most)
        else:
            patch, room = 0, most
            if row[KIND] == PAIR:  # the longer text gives way first
                second = _set_strip(state, codes, bounds[last - 1], bounds[last] - 1, 0, most - 2)[0]
                registers["placed"], room = first_glyph, max((most - 1) // 2, most - 1 - second)
            for part in range(first, last):
                if part > first:
                    row[SEPARATOR], row[FIRST_TRUNCATED] = patch, row[TRUNCATED]
                    patch, room = patch + 1, most - patch - 1
                patches, stop = _set_strip(state, codes, bounds[part], bounds[part + 1] - 1, patch, room)
                patch += patches
                row[TRUNCATED] += bounds[part + 1] - 1 - stop
            row[PATCHES] = patch
        missed = breaks = 0
        for glyph in range(first_glyph, registers["placed"]):
            missed += state.glyphs[glyph]["sprite"] & MISSING != 0
            breaks += state.glyphs[glyph]["sprite"] & BROKEN != 0
        row[END_GLYPH], row[MISSED], row[BREAKS] = registers["placed"], missed, breaks


@kernel
def measure_widths(state: State, codes: Codes, bounds: NDArray[Any], widths: NDArray[Any]) -> None:
    """The width of each part in pixels, without margins."""
    for part in range(len(widths)):
        state.registers[0]["placed"] = 0
        widths[part] = _set_text(state, codes, bounds[part], bounds[part + 1] - 1, 0, _OWN_WAY)


@kernel
def wrap_blocks(state: State, codes: Codes, start: int, end: int, most: int, blocks: NDArray[Any]) -> int:
    """Write greedy blocks of at most `most` text patches, until `blocks` is full. Return their number."""
    registers = state.registers[0]
    patch, margin = registers["patch"], _margin(state)
    while end > start and state.properties[codes[end - 1]] & c.WHITE:
        end -= 1
    count, guess = 0, 2 * most
    while count < len(blocks):
        while start < end and _is_gap(state, codes, start, end):
            start += 1
        if start == end:
            break
        registers["placed"] = 0
        stop, width = _fit(state, codes, start, end, 0, most * patch - 2 * margin, _OWN_WAY, True, guess)
        if stop == start:  # a cluster wider than a block gets a block of its own
            stop = _cluster_end(state, codes, start, end)
            width = _set_text(state, codes, start, stop, 0, _OWN_WAY)
        blocks[count, 0], blocks[count, 1], blocks[count, 2] = (
            start,
            stop,
            _patches(state, width + 2 * margin),
        )
        count, guess, start = count + 1, (stop - start) * 9 // 8 + 8, stop
    return count


@step
def _margin(state: State) -> int:
    return 0 if state.registers[0]["bigram"] else MARGIN


@step
def _patches(state: State, width: int) -> int:
    return max(1, -(-width // state.registers[0]["patch"]))


@step
def _set_strip(state: State, codes: Codes, start: int, end: int, patch: int, room: int) -> tuple[int, int]:
    """Set as much of a text as `room` patches hold. Return the patches used and where the text stopped."""
    size, margin, by_unit = state.registers[0]["patch"], _margin(state), state.registers[0]["bigram"] != 0
    x, pixels = patch * size + margin, room * size - 2 * margin
    stop, width = _fit(state, codes, start, end, x, pixels, _OWN_WAY, by_unit, room * size)
    return _patches(state, width + 2 * margin), stop


@step
def _set_words(
    state: State, codes: Codes, bounds: NDArray[Any], first: int, last: int, starts: NDArray[Any], most: int
) -> tuple[int, int]:
    """Start each word on a patch boundary. Return the patches used and the characters left out."""
    size, margin = state.registers[0]["patch"], _margin(state)
    text_end = max(bounds[first], bounds[last] - 1)
    way = _bigram_way(state, codes, bounds[first], text_end) if state.registers[0]["bigram"] else _OWN_WAY
    patch, drawn_to, stopped = 0, bounds[first], False
    for word in range(first, last):
        starts[word] = patch
        if stopped or patch == most:
            continue
        before, after = margin if word == first else 0, margin if word == last - 1 else 0
        end, room = min(bounds[word + 1], text_end), (most - patch) * size - before - after
        drawn_to, width = _fit(state, codes, bounds[word], end, patch * size + before, room, way, False, room)
        patch += _patches(state, before + width + after)
        stopped = drawn_to < bounds[word + 1] - 1
        if not stopped and word < last - 1:  # the space counts as lost if the next word is, even an empty one
            drawn_to = bounds[word + 1] - 1
    return max(patch, 1), text_end - drawn_to


@step
def _fit(
    state: State, codes: Codes, start: int, end: int, x: int, room: int, way: int, by_unit: bool, guess: int
) -> tuple[int, int]:
    """Set the longest start of a text that is at most `room` wide. Return its end and its width.

    `guess` characters are tried first, so that the cost follows the room and not the text.
    """
    registers, notes = state.registers[0], state.notes
    first_glyph, stop, shrinking = registers["placed"], min(end, start + max(guess, 1)), False
    while True:
        registers["placed"] = first_glyph
        width = _set_text(state, codes, start, stop, x, way) - x
        if width <= room or stop == start:
            if shrinking or stop == end:
                return stop, width
            stop = min(end, start + 2 * (stop - start))
            continue
        # The glyphs say where to cut. What is left is set again, since its end may now shape otherwise.
        for index in range(stop - start):
            notes[index]["advance"] = 0
        for index in range(first_glyph, registers["placed"]):
            notes[state.glyphs[index]["char"] - start]["advance"] += state.glyphs[index]["advance"]
        mark_edges(state, codes, start, stop)
        cluster_cut = unit_cut = start
        width = 0
        for index in range(start + 1, stop):
            width += notes[index - 1 - start]["advance"]
            if width > room:
                break
            if state.styles[index - start] & STARTS_CLUSTER:
                cluster_cut = index
                unit_cut = index if by_unit and _starts_unit(state, codes, index) else unit_cut
        stop, shrinking = unit_cut if unit_cut > start else cluster_cut, True
        while by_unit and stop > start and state.properties[codes[stop - 1]] & c.WHITE:
            stop -= 1


@step
def _is_gap(state: State, codes: Codes, index: int, end: int) -> bool:
    """White space, unless it carries a mark."""
    carries = index + 1 < end and state.properties[codes[index + 1]] >> c.CLASS_SHIFT & 7 >= c.MARK
    return state.properties[codes[index]] & c.WHITE != 0 and not carries


@step
def _starts_unit(state: State, codes: Codes, index: int) -> bool:
    previous = codes[index - 1]
    if state.properties[codes[index]] & (c.WHITE | c.STANDS_ALONE) or state.properties[previous] & c.WHITE:
        return True
    return (previous == _TSHEG and codes[index] != _SHAD) or previous == _ETHIOPIC_WORDSPACE


@step
def _cluster_end(state: State, codes: Codes, start: int, end: int) -> int:
    entry = 0
    for index in range(start, end):
        entry = c.TRANSITIONS[entry & 56 | state.properties[codes[index]] >> c.CLASS_SHIFT & 7]
        if index > start and entry & c.CLUSTER:
            return index
    return end


@step
def _set_text(state: State, codes: Codes, start: int, end: int, x: int, way: int) -> int:
    """Append a stretch of text to the output from `x` on, and return where it ends."""
    if state.registers[0]["bigram"]:
        return _set_bigrams(state, codes, start, end, x, way)
    return set_line(state, codes, start, end, x)


@step
def _set_bigrams(state: State, codes: Codes, start: int, end: int, x: int, way: int) -> int:
    """PIXEL-M4: each pair of a word's code points starts a patch, and each code point is shaped alone."""
    registers, glyphs = state.registers[0], state.glyphs
    leftward = (_bigram_way(state, codes, start, end) if way == _OWN_WAY else way) == _LEFTWARD
    first_glyph, used, index = registers["placed"], 0, start
    while index < end:
        if state.properties[codes[index]] & c.WHITE:
            index += 1
            continue
        length = 2 if index + 1 < end and not state.properties[codes[index + 1]] & c.WHITE else 1
        pair_glyph, width = registers["placed"], 0
        for turn in range(length):
            at = index + (length - 1 - turn if leftward else turn)
            width = set_line(state, codes, at, at + 1, width)
        padded = -(-width // registers["patch"]) * registers["patch"]
        for glyph in range(pair_glyph, registers["placed"]):
            glyphs[glyph]["x"] += x - used - padded if leftward else x + used
        if padded > width:
            glyphs[registers["placed"] - 1]["advance"] += padded - width
        used, index = used + padded, index + length
    if leftward:
        for glyph in range(first_glyph, registers["placed"]):
            glyphs[glyph]["x"] += used
    return x + used


_ASCII_FILLER = np.array([32 <= code < 127 and not chr(code).isalpha() for code in range(128)])


@step
def _bigram_way(state: State, codes: Codes, start: int, end: int) -> int:
    """M4's vote among the first, middle and last characters, ASCII spaces, digits and signs aside."""
    count = some = 0
    for index in range(start, end):
        count += not _ASCII_FILLER[min(codes[index], 127)]
        some |= state.properties[codes[index]]
    place = votes = 0
    for index in range(start, end if some & c.TURNS else start):
        if not _ASCII_FILLER[min(codes[index], 127)]:
            if c.R <= bidi_type(state, codes[index]) <= c.AL:
                votes += (place == 0) + (place == count // 2) + (place == count - 1)
            place += 1
    return _LEFTWARD if votes >= 2 else _RIGHTWARD
