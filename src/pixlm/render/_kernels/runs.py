"""Splitting a line into runs of one script, font and direction, in visual order."""

from pixlm.render._kernels import characters as c
from pixlm.render._kernels.adaptive import as_drawn
from pixlm.render._kernels.bidi import resolve_levels
from pixlm.render._kernels.constants import EDGE_SHIFT, LEVEL_SHIFT, LONGEST, STYLE_MASK
from pixlm.render._kernels.native import for_kernels, linked, step
from pixlm.render._kernels.normalisation import compose, decompose, result_address
from pixlm.render._kernels.state import State
from pixlm.text.units import starts_suffix

_nominal_glyph = for_kernels("hb_font_get_nominal_glyph", "ipip")
STARTS_CLUSTER = c.CLUSTER << EDGE_SHIFT


@step
def mark_edges(state: State, start: int, end: int) -> tuple[int, int]:
    """Mark cluster and word starts in `state.styles`. Return the OR of properties, and letters' AND."""
    properties, codes, styles = state.properties, state.codes, state.styles
    entry, some, every = 0, 0, -1
    for index in range(end - start):
        props = properties[codes[start + index]]
        entry = c.TRANSITIONS[entry & 56 | props >> c.CLASS_SHIFT & 7]
        styles[index] = (entry & 7) << EDGE_SHIFT
        some |= props
        every &= props if props & 255 else -1
    styles[0] = STARTS_CLUSTER
    return some, every


@linked
def find_runs(state: State, start: int, end: int) -> int:
    """Write the runs of a line that is not empty to `state.notes`, left to right, and return their number."""
    styles, notes, length = state.styles, state.notes, end - start
    some, every = mark_edges(state, start, end)
    state.has_bidi = needs_bidi = some & c.NEEDS_BIDI != 0
    # Most lines have one script and need only the first font.
    if not some & (c.NEEDS_BIDI | 255 << c.FONT_SHIFT) and (some & 255 == 0 or some & 255 == every & 255):
        styles[0] |= some & 255
        notes[0]["run_start"], notes[0]["run_end"] = 0, length
        return 1

    if needs_bidi:
        resolve_levels(state, start, length)
    script = font = level = count = deepest = brackets = index = 0
    while script == 0 and index < length:
        script = state.properties[state.codes[start + index]] & 255
        index += 1
    style, index = -1, 0
    while index < length:
        # The space that starts a Mongolian suffix must be shaped with it, so the letter decides for both.
        base = index + starts_suffix(state.codes, start + index, end)
        props = state.properties[state.codes[start + base]]
        own_script, stays = props & 255, props >> c.FONT_SHIFT & 255 == font or props & c.BLANK != 0
        after = base + 1
        while after < min(length, base + LONGEST) and not styles[after] & STARTS_CLUSTER:
            more = state.properties[state.codes[start + after]]
            if own_script and more & 255 != own_script and more >> c.CLASS_SHIFT & 7 < c.MARK:
                break  # a virama does not bind a letter of another script
            own_script = own_script or more & 255
            stays &= more >> c.FONT_SHIFT & 255 == font or more & c.BLANK != 0
            after += 1
        if not stays:
            chosen = _choose_font(state, start + base, start + after, font, own_script == 0)
            if chosen == c.NO_FONT:  # no font has the whole cluster, so take it a character at a time
                chosen, after = props >> c.FONT_SHIFT & 255, base + 1
            font = font if chosen == c.NO_FONT else chosen
        if own_script:
            script = own_script
        elif props & c.OPENS:  # a closing bracket takes the script of its opener, as in Pango
            brackets = (brackets << 8 | script) & (1 << 56) - 1
        elif props & c.CLOSES and brackets:
            script, brackets = brackets & 255, brackets >> 8
        if needs_bidi:
            level = notes[base]["level"]
        if script | font << c.FONT_SHIFT | level << LEVEL_SHIFT != style:
            style = script | font << c.FONT_SHIFT | level << LEVEL_SHIFT
            styles[index] |= style
            notes[count]["run_start"], deepest = index, max(deepest, level)
            count += 1
        notes[count - 1]["run_end"] = index = (
            after if needs_bidi else _skip_alike(state, start, after, length, style)
        )
    _reorder(state, count, deepest)
    return count


@step
def _skip_alike(state: State, line: int, start: int, length: int, style: int) -> int:
    """Skip the clusters that plainly continue a run in this style. Return where the next one starts."""
    properties, codes, index = state.properties, state.codes, start
    while index < length:
        props = properties[codes[line + index]]
        if (props ^ style) & (0xFFFF if props & 255 else 0xFF00) | props & (c.OPENS | c.CLOSES):
            break
        index += 1
    earliest = max(start, index - LONGEST)
    while earliest < index < length and not state.styles[index] & STARTS_CLUSTER:
        index -= 1
    return index - (index > start and starts_suffix(codes, line + index - 1, line + length))


@step
def _reorder(state: State, count: int, deepest: int) -> None:
    """Put the runs in visual order: rule L2 of the bidirectional algorithm."""
    notes = state.notes
    for level in range(deepest, 0, -1):
        first = 0
        for run in range(count + 1):
            if run < count and (state.styles[notes[run]["run_start"]] & STYLE_MASK) >> LEVEL_SHIFT >= level:
                continue
            for offset in range((run - first) // 2):
                left, right = notes[first + offset], notes[run - 1 - offset]
                left["run_start"], right["run_start"] = right["run_start"], left["run_start"]
                left["run_end"], right["run_end"] = right["run_end"], left["run_end"]
            first = run + 1


@step
def _choose_font(state: State, start: int, end: int, current: int, neutral: bool) -> int:
    """The first font that has the whole cluster, composed or decomposed."""
    props = state.properties[state.codes[start]]
    if end - start == 1 and props >> c.FONT_SHIFT & 255 == 0:
        return 0
    best = state.font_count
    length = decompose(state, start, end)
    for composed in range(2):
        if composed:
            length = compose(state, length)
        font = 0
        for index in range(length):
            props = state.properties[state.scratch[index]]
            font = max(font, 0 if props & c.BLANK else props >> c.FONT_SHIFT & 255)
        while font < best and not has_all(state, font, length):
            font += 1
        best = min(best, font)
    # Signs that scripts share, such as the danda, should match the letters beside them.
    if neutral and best and has_all(state, current, length):
        return current
    return c.NO_FONT if best == state.font_count else best


@step
def has_all(state: State, font: int, length: int) -> bool:
    """Whether a font has the code points in `state.scratch`."""
    handle = state.fonts[font]["handle"]
    for index in range(length):
        code = as_drawn(state, state.scratch[index])
        if not state.properties[code] & c.BLANK and not _nominal_glyph(handle, code, result_address(state)):
            return False
    return True
