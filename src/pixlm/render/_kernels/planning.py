"""Filling strips and blocks with text in any layout: pairs, word lists, truncation and wrapping."""

from pixlm.render._kernels import characters as c
from pixlm.render._kernels.constants import (
    ALIGNED,
    BIGRAM,
    BROKEN,
    CONTINUOUS,
    MISSING,
    SPRITE_MASK,
    STARTS_PIECE,
)
from pixlm.render._kernels.layouts import AUTO, INSIDE, bigram_direction, place_text
from pixlm.render._kernels.native import kernel, linked, step
from pixlm.render._kernels.runs import STARTS_CLUSTER, mark_edges
from pixlm.render._kernels.state import Codes, Integers, State, open_state
from pixlm.text.units import starts_suffix

# Blank pixels on each side of a text, by layout. Layouts with no margin are truncated between units.
MARGINS = (2, 0, 0, 4, 0, 0)

TEXT, PAIR, WORDS = range(3)
# The columns of a plan, which has a row for each input. The first three are given, and the rest are results.
KIND, FIRST_PART, END_PART, PATCHES, TRUNCATED, MISSING_GLYPHS, BROKEN_CLUSTERS, END_GLYPH = range(8)
# For a pair: its middle black patch, and how much of its first text was left out.
SEPARATOR, FIRST_TRUNCATED, PLAN_COLUMNS = range(8, 11)
_ETHIOPIC_WORDSPACE, _SHAD = 0x1361, 0x0F0D


@kernel
def plan_strips(
    table: Integers, codes: Codes, bounds: Integers, plan: Integers, starts: Integers, limit: int
) -> bool:
    """Place the glyphs of each input within `limit` text patches. Return whether all are rasterised.

    Part `n` of the inputs is `codes[bounds[n] : bounds[n + 1] - 1]`, and a space follows it. A word's first
    patch goes to `starts[n]`.
    """
    state, rasterised = open_state(table, codes), True
    state.placed = 0
    for index in range(len(plan)):
        row, first_glyph = plan[index], state.placed
        first, last = row[FIRST_PART], row[END_PART]
        row[SEPARATOR], row[TRUNCATED] = -1, 0
        if row[KIND] == WORDS:
            row[PATCHES], row[TRUNCATED] = _place_words(state, bounds, first, last, starts, limit)
        else:
            patch, room = 0, limit
            if row[KIND] == PAIR:  # the longer text is truncated first
                second = _place_strip(state, bounds[last - 1], bounds[last] - 1, 0, limit - 2)[0]
                state.placed, room = first_glyph, max((limit - 1) // 2, limit - 1 - second)
            for part in range(first, last):
                if part > first:
                    row[SEPARATOR], row[FIRST_TRUNCATED] = patch, row[TRUNCATED]
                    patch, room = patch + 1, limit - patch - 1
                patches, stop = _place_strip(state, bounds[part], bounds[part + 1] - 1, patch, room)
                patch += patches
                row[TRUNCATED] += bounds[part + 1] - 1 - stop
            row[PATCHES] = patch
        missing = broken = 0
        for glyph in range(first_glyph, state.placed):
            sprite = state.glyphs[glyph]["sprite"]
            missing, broken = missing + (sprite & MISSING != 0), broken + (sprite & BROKEN != 0)
            rasterised &= state.boxes[sprite & SPRITE_MASK]["at"] != 0
        row[END_GLYPH], row[MISSING_GLYPHS], row[BROKEN_CLUSTERS] = state.placed, missing, broken
    return rasterised


@kernel
def measure_widths(table: Integers, codes: Codes, bounds: Integers, widths: Integers) -> None:
    """The width of each part in pixels, without margins."""
    state = open_state(table, codes)
    for part in range(len(widths)):
        state.placed = 0
        widths[part] = place_text(state, bounds[part], bounds[part + 1] - 1, 0, AUTO)


@kernel
def wrap_blocks(table: Integers, codes: Codes, start: int, limit: int, blocks: Integers) -> int:
    """Write greedy blocks of at most `limit` text patches, until `blocks` is full. Return their number."""
    state, end = open_state(table, codes), len(codes)
    patch, margin = state.patch, MARGINS[state.layout]
    while end > start and state.properties[state.codes[end - 1]] & c.WHITE:
        end -= 1
    count, guess = 0, 2 * limit
    while count < len(blocks):
        while start < end and _is_gap(state, start, end):
            start += 1
        if start == end:
            break
        state.placed = 0
        stop = _fit(state, start, end, 0, limit * patch - 2 * margin, AUTO, True, guess)
        if stop == start:  # a cluster wider than a block gets a block of its own
            stop = _cluster_end(state, start, end)
            state.width = place_text(state, start, stop, 0, AUTO)
        blocks[count, 0], blocks[count, 1] = start, stop
        blocks[count, 2] = _patches(state, state.width + 2 * margin)
        count, guess, start = count + 1, (stop - start) * 9 // 8 + 8, stop
    return count


@step
def _patches(state: State, width: int) -> int:
    return max(1, -(-width // state.patch))


@step
def _place_strip(state: State, start: int, end: int, patch: int, room: int) -> tuple[int, int]:
    """Place as much text as fits in `room` patches. Return the patches used, and where it stopped."""
    size, margin = state.patch, MARGINS[state.layout]
    x, pixels = patch * size + margin, room * size - 2 * margin
    stop = _fit(state, start, end, x, pixels, AUTO, margin == 0, room * size)
    return _patches(state, state.width + 2 * margin), stop


@step
def _place_words(
    state: State, bounds: Integers, first: int, last: int, starts: Integers, limit: int
) -> tuple[int, int]:
    """Start each word on a patch boundary. Return the patches used and the characters left out."""
    size, margin = state.patch, MARGINS[state.layout]
    text_end = max(bounds[first], bounds[last] - 1)
    direction = bigram_direction(state, bounds[first], text_end) if state.layout == BIGRAM else AUTO
    patch, placed_to, stopped = 0, bounds[first], False
    for word in range(first, last):
        starts[word] = patch
        if stopped or patch == limit:
            continue
        before, after = margin if word == first else 0, margin if word == last - 1 else 0
        end, room = min(bounds[word + 1], text_end), (limit - patch) * size - before - after
        placed_to = _fit(state, bounds[word], end, patch * size + before, room, direction, False, room)
        patch += _patches(state, before + state.width + after)
        stopped = placed_to < bounds[word + 1] - 1
        if not stopped and word < last - 1:  # the space counts as lost if the next word is, even an empty one
            placed_to = bounds[word + 1] - 1
    return max(patch, 1), text_end - placed_to


@linked
def _fit(
    state: State, start: int, end: int, x: int, room: int, direction: int, by_unit: int, guess: int
) -> int:
    """Place the longest prefix of a text that fits `room` pixels. Return its end, and set `state.width`.

    `guess` characters are tried first, so that the cost depends on the room and not on the text's length.
    """
    notes = state.notes
    first_glyph, stop, shrinking = state.placed, min(end, start + max(guess, 1)), False
    while True:
        state.placed = first_glyph
        width = place_text(state, start, stop, x, direction) - x
        if width <= room or stop == start:
            if shrinking or stop == end:
                state.width = width
                return stop
            stop = min(end, start + 2 * (stop - start))
            continue
        # Find the cut from the glyphs' widths.
        for index in range(stop - start):
            notes[index]["advance"] = 0
        pen = 0
        for index in range(first_glyph, state.placed):
            notes[state.glyphs[index]["char"] - start]["advance"] += state.glyphs[index]["advance"]
            pen += state.glyphs[index]["advance"]
        if state.layout != CONTINUOUS:  # which has just marked them
            mark_edges(state, start, stop)
        # If only overhanging ink is too wide, dropping characters of no width one by one would be slow.
        width, cut = width - pen if pen <= room else 0, start
        while cut + 1 < stop and width + notes[cut - start]["advance"] <= room:
            width += notes[cut - start]["advance"]
            cut += 1
        stop, shrinking = _last_cut(state, start, cut, end, by_unit), True
        if _is_shaped_alone(state, start, stop):
            while state.placed > first_glyph and state.glyphs[state.placed - 1]["char"] >= stop:
                state.placed -= 1
                pen -= state.glyphs[state.placed]["advance"]
            if pen <= room:
                state.width = pen
                return stop


@step
def _last_cut(state: State, start: int, latest: int, end: int, by_unit: int) -> int:
    """The last cut up to `latest`: between units if asked and possible, and otherwise between clusters."""
    cut = start
    for index in range(latest, start, -1):
        if state.styles[index - start] & STARTS_CLUSTER:
            if not by_unit or _starts_unit(state, index, end):
                cut = index
                break
            cut = max(cut, index)
    while by_unit and cut > start and state.properties[state.codes[cut - 1]] & c.WHITE:
        cut -= 1
    return cut


@step
def _is_shaped_alone(state: State, start: int, stop: int) -> bool:
    """Whether this prefix of the line just placed has the glyphs that it would have by itself."""
    edges = STARTS_PIECE | STARTS_CLUSTER
    if state.layout != CONTINUOUS or state.has_bidi or state.styles[stop - start] & edges != edges:
        return False
    # Punctuation takes the script of the first letter, so that letter must be in the prefix.
    while start < stop and not state.properties[state.codes[start]] & 255:
        start += 1
    return start < stop


@step
def _is_gap(state: State, index: int, end: int) -> bool:
    """White space, unless it carries a mark or starts a Mongolian suffix."""
    carries = index + 1 < end and state.properties[state.codes[index + 1]] >> c.CLASS_SHIFT & 7 >= c.MARK
    return (
        state.properties[state.codes[index]] & c.WHITE != 0
        and not carries
        and not starts_suffix(state.codes, index, end)
    )


@step
def _starts_unit(state: State, index: int, end: int) -> bool:
    if state.layout == ALIGNED:
        return state.places[index] != INSIDE
    if starts_suffix(state.codes, index, end) or starts_suffix(state.codes, index - 1, end):
        return False
    previous, code = state.codes[index - 1], state.codes[index]
    if state.properties[code] & (c.WHITE | c.STANDS_ALONE) or state.properties[previous] & c.WHITE:
        return True
    return (previous == c.TSHEG and code != _SHAD) or previous == _ETHIOPIC_WORDSPACE


@step
def _cluster_end(state: State, start: int, end: int) -> int:
    entry = 0
    for index in range(start, end):
        entry = c.TRANSITIONS[entry & 56 | state.properties[state.codes[index]] >> c.CLASS_SHIFT & 7]
        if index > start and entry & c.CLUSTER:
            return index
    return end
