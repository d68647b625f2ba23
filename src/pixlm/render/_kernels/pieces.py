"""Laying out a line from cached pieces, with the same result as if HarfBuzz had shaped each run whole.

A run is cut into units: words in spaced scripts, clusters in the others. For each new unit, HarfBuzz reports
whether any rule of the font looks past its ends. If none does, the cut is safe next to any text. Otherwise
each window of three units across the cut is shaped, and the cut is kept only if it is safe in all of them.
A Tibetan syllable is a window too, since one rule can span all of it. Units that kern or join thus merge
into one piece. Units, windows and pieces are each shaped once, and then cached.

Two shortcuts spare most new windows their own shaping. If no rule passes through the middle unit, the two
pairs settle it. Otherwise, new windows that overlap are first shaped together in one stretch.
"""

from typing import Any

from pixlm.render._kernels import characters as c
from pixlm.render._kernels import shaping
from pixlm.render._kernels.adaptive import centre_by_fonts
from pixlm.render._kernels.cache import UNCACHED, make_room, string_slot, style_slot, window_slot
from pixlm.render._kernels.constants import (
    ADAPTIVE,
    EDGE_SHIFT,
    LONGEST,
    STARTS_PIECE,
    STARTS_RUN,
    STORED_GLYPHS,
    STYLE_MASK,
)
from pixlm.render._kernels.native import linked, step
from pixlm.render._kernels.runs import find_runs
from pixlm.render._kernels.shaping import FIRST_CLUSTER, UNSAFE_TO_BREAK, cluster_flags
from pixlm.render._kernels.state import GROUP, State, copy_group

_SHAPED, _PROBED, _LOOKS_LEFT, _LOOKS_RIGHT = 1, 2, 4, 8
# Above these, a window has a flag for each cut inside it that is unsafe, the last cut first.
_UNSAFE_SHIFT, _MOST_CUTS = 4, 11
_STRETCH_UNITS, _STRETCH_CHARACTERS = 24, 192
# Stretches waste work where many cuts are unsafe, as in Burmese. Each window that one fails to settle adds
# to a debt, which the others pay off, and while the debt is large no stretch is tried.
_UNSETTLED_COST, _MOST_DEBT = 4, 256
ASSUME_THE_WORST = ~_SHAPED
_FIRST_LETTER, _LAST_LETTER = 0x0F40, 0x0F6C  # of Tibetan
_MOST_GLYPHS = 8 * LONGEST
_ALONE = STYLE_MASK + 1  # a pseudo-style, under which `place_cached` stores whole texts


@linked
def _probe(state: State, line: int, first: int, last: int, style: int, outwards: int) -> int:
    """Shape units `first` to `last`, and return flags for the cuts between them that are unsafe.

    `outwards` also tests whether a rule looks past their ends, which can treble the cost. Without it, that
    is assumed.
    """
    start, end = state.units[first]["start"], state.units[last + 1]["start"]
    spaced = shaping.is_spaced(state, style)
    # Padding could hide a look at the text just before a lone cluster, so that is probed without.
    padded = state.overshoots and (spaced or last > first)
    probe = shaping.PROBE | shaping.PADDED * padded | shaping.AFTER_SPACE * spaced
    if shaping.shape(state, line, start, end, style, probe * outwards) > _MOST_GLYPHS:
        return ASSUME_THE_WORST
    flags = _PROBED
    if cluster_flags(state, 0) or cluster_flags(state, FIRST_CLUSTER) & UNSAFE_TO_BREAK:
        flags |= _LOOKS_LEFT
    if cluster_flags(state, FIRST_CLUSTER + end - start):
        flags |= _LOOKS_RIGHT
    for unit in range(first + 1, last + 1):
        if cluster_flags(state, FIRST_CLUSTER + state.units[unit]["start"] - start) & UNSAFE_TO_BREAK:
            flags |= 1 << _UNSAFE_SHIFT + last - unit
    if flags >> _UNSAFE_SHIFT and not outwards:
        _store_pieces(state, line, first, last, style, flags >> _UNSAFE_SHIFT)
    return flags


@step
def _store_pieces(state: State, line: int, first: int, last: int, style: int, unsafe: int) -> None:
    """Cache each piece of several units in the text last shaped, so that it need not be shaped again."""
    units, root, opened = state.units, style_slot(state, style), first
    for unit in range(first + 1, last + 2):
        if unit <= last and unsafe >> last - unit & 1:
            continue
        if unit - opened > 1:
            left, right = units[opened]["start"], units[unit]["start"]
            slot = string_slot(state, line + left, line + right, root)
            if slot and not state.slots[slot]["flags"] & _SHAPED:
                _store(state, line + left, line + right, style, slot, left - units[first]["start"])
        opened = unit


@linked
def _overshoots(state: State, line: int, unit: int, style: int) -> int:
    """Whether HarfBuzz flags two noncharacters before a unit that looks left, though a rule stops at one.

    Every version so far flags one glyph more than a rule looked back at. A rule that stops at a space then
    seems to look past it, so once this is known, probes are padded with a noncharacter to take that flag.
    """
    start, end = state.units[unit]["start"], state.units[unit + 1]["start"]
    shaping.shape(state, line, start, end, style, shaping.PROBE | shaping.PADDED)
    return cluster_flags(state, 0) != 0


@linked
def _flags_from_pairs(state: State, line: int, last: int, style: int) -> int:
    """The flags of the window that ends at unit `last`, or 0 if a rule may pass through its middle unit.

    If the first unit plays no part, they are the flags of the last two, a pair that recurs far more often.
    """
    first = state.slots[state.units[last - 2]["slot"]]["flags"]
    middle = state.slots[state.units[last - 1]["slot"]]["flags"]
    if middle & _LOOKS_LEFT | first & middle & _LOOKS_RIGHT:
        return 0
    if first & _LOOKS_RIGHT and _pair_flags(state, line, last - 1, style) & ~(_PROBED | _LOOKS_LEFT):
        return 0
    flags = _pair_flags(state, line, last, style)
    return 0 if flags & _LOOKS_LEFT else flags


@step
def _pair_flags(state: State, line: int, last: int, style: int) -> int:
    pair = state.slots[window_slot(state, UNCACHED, state.units[last - 1]["slot"], state.units[last]["slot"])]
    if not pair["flags"]:
        pair["flags"] = _probe(state, line, last - 1, last, style, True)
    return pair["flags"]


@linked
def _end_of_new_windows(state: State, first: int, count: int) -> int:
    """The last unit of a stretch of new windows that need testing. The first of them ends at `first`."""
    units, slots, last = state.units, state.slots, first
    while state.debt < _MOST_DEBT and last + 1 < min(count, first + _STRETCH_UNITS):
        one, two, three = units[last - 1]["slot"], units[last]["slot"], units[last + 1]["slot"]
        needed = slots[two]["flags"] & _LOOKS_RIGHT | slots[three]["flags"] & _LOOKS_LEFT
        too_long = units[last + 2]["start"] - units[first]["start"] > _STRETCH_CHARACTERS
        if too_long or not (needed and three) or slots[window_slot(state, one, two, three)]["flags"]:
            break
        last += 1
    return last


@linked
def place_line(state: State, start: int, end: int, x: int) -> int:
    """Append the glyphs of `codes[start:end]` to the output from `x` on, and return where the pen stops."""
    units, slots, glyphs = state.units, state.slots, state.glyphs
    for run in range(find_runs(state, start, end) if start < end else 0):
        first, last = state.notes[run]["run_start"], state.notes[run]["run_end"]
        style, first_glyph = state.styles[first] & STYLE_MASK, state.placed
        make_room(state)
        root = style_slot(state, style)
        count = _find_units(state, start, first, last, style, root)
        _test_cuts(state, start, count, style, root)
        if state.scripts[style & 255] == c.TIBETAN_TAG:
            _test_syllables(state, start, count, style, root)
        count = _merge_units(state, count)
        for turn in range(count):
            piece = count - 1 - turn if shaping.is_rtl(style) else turn
            left, right, slot = units[piece]["start"], units[piece + 1]["start"], units[piece]["slot"]
            state.styles[left] |= STARTS_PIECE
            slot = slot or string_slot(state, start + left, start + right, root)
            length = slots[slot]["count"]
            if not slots[slot]["flags"] & _SHAPED:
                length = shaping.shape(state, start, left, right, style, False)
                if slot and length <= _MOST_GLYPHS:
                    _store(state, start + left, start + right, style, slot, 0)
            if not has_room(state, length):
                return x
            if slots[slot]["flags"] & _SHAPED:
                x += _copy_cached(state, slots[slot], x, start + left)
            else:
                length = shaping.take_glyphs(state, start + left, start + right, style, False, 0)
                x += _copy(glyphs, state.placed, glyphs, state.placed, length, x, start + left)
                state.placed += length
        if state.placed > first_glyph:
            glyphs[first_glyph]["sprite"] |= STARTS_RUN
    return x


@linked
def place_cached(state: State, start: int, end: int, x: int) -> int:
    """`place_line` for a short text that is likely to recur. The result is cached whole."""
    make_room(state)
    entry, placed = state.slots[string_slot(state, start, end, style_slot(state, _ALONE))], state.placed
    if entry["flags"] & _SHAPED:
        if not has_room(state, entry["count"]):
            return x
        return x + _copy_cached(state, entry, x, start)
    pen = place_line(state, start, end, x)
    if state.layout >= ADAPTIVE and state.centres:
        centre_by_fonts(state, placed)
    slot, count = string_slot(state, start, end, style_slot(state, _ALONE)), state.placed - placed
    if slot and not state.overflowed and count <= _MOST_GLYPHS and _can_store(state):
        _copy(state.glyphs, placed, state.stored, state.stored_count, count, -x, -start)
        _keep(state, slot, count)
    return pen


@step
def has_room(state: State, count: int) -> bool:
    """Whether the output can take more glyphs. If not, the engine runs the kernel again with more room."""
    if state.placed + count + GROUP > state.glyph_room:
        state.overflowed = True
        return False
    return True


@step
def _copy(source: Any, first: int, target: Any, at: int, count: int, x: int, char: int) -> int:
    """Copy glyphs, moved by `x` and `char`, and return their width."""
    width = 0
    for index in range(count):
        old, new = source[first + index], target[at + index]
        new["sprite"], new["row"], new["advance"] = old["sprite"], old["row"], old["advance"]
        new["x"], new["char"] = old["x"] + x, old["char"] + char
        width += old["advance"]
    return width


@step
def _copy_cached(state: State, entry: Any, x: int, char: int) -> int:
    """`_copy` from the cache to the output. Copying whole groups avoids a mispredicted branch."""
    source, target, done = state.stored[entry["first"]], state.glyphs[state.placed], 0
    while True:
        copy_group(source, target, done, x, char)
        done += GROUP
        if done >= entry["count"]:
            break
    state.placed += entry["count"]
    return state.stored[entry["first"] + entry["count"]]["x"]


# These are separate loops so that the processor can overlap the memory accesses of many look-ups.


@step
def _find_units(state: State, line: int, start: int, end: int, style: int, root: int) -> int:
    """Write the run's units and its end to `state.units`, and return how many units there are."""
    units, slots, styles = state.units, state.slots, state.styles
    edge = (c.WORD if shaping.is_spaced(state, style) else c.UNIT) << EDGE_SHIFT
    if end - start > 1 and not shaping.has_native_direction(state, style):
        edge = 0
    units[0]["start"], count = start, 1
    for index in range(start + 1, end):
        units[count]["start"] = index
        count += styles[index] & edge != 0
    units[count]["start"] = end
    for index in range(count):
        left, right = line + units[index]["start"], line + units[index + 1]["start"]
        units[index]["slot"] = slot = string_slot(state, left, right, root)
        if not slots[slot]["flags"] & _PROBED:
            slots[slot]["flags"] |= _probe(state, line, index, index, style, True)
            if not slots[slot]["flags"] & (_LOOKS_LEFT | _LOOKS_RIGHT):  # so it was shaped as it stands alone
                _store(state, left, right, style, slot, 0)
            elif slots[slot]["flags"] & _LOOKS_LEFT and not state.overshoots:
                state.overshoots = _overshoots(state, line, index, style)
    return count


@step
def _test_cuts(state: State, line: int, count: int, style: int, root: int) -> None:
    """Set `cut` on each unit before which the run may be cut."""
    units, slots = state.units, state.slots
    before, last = root, units[0]["slot"]
    reaches = slots[last]["flags"] & _LOOKS_RIGHT
    stretch_end = stretch = 0
    for index in range(1, count):
        slot = units[index]["slot"]
        flags = slots[slot]["flags"]
        if reaches | flags & _LOOKS_LEFT:
            # The key of a window that starts with an uncached unit would be that of the pair after it.
            window = slots[window_slot(state, before, last, slot) if before else UNCACHED]
            if not window["flags"]:
                window["flags"] = ASSUME_THE_WORST
                if last and slot:
                    known = _flags_from_pairs(state, line, index, style) if index > 1 else 0
                    if not known:
                        if index > stretch_end:
                            stretch_end = _end_of_new_windows(state, index, count)
                            stretch = _probe_windows(state, line, index, stretch_end, style)
                        known = _window_flags(stretch, stretch_end - index)
                        state.debt = max(0, state.debt - 1) if known else state.debt + _UNSETTLED_COST
                    window["flags"] = known or _probe_windows(state, line, index, index, style)
            flags = window["flags"]
            units[index - 1]["cut"] &= ~flags >> _UNSAFE_SHIFT + 1
        units[index]["cut"] = ~flags >> _UNSAFE_SHIFT & 1
        before, last, reaches = last, slot, flags & _LOOKS_RIGHT
    units[0]["cut"] = 1


@step
def _probe_windows(state: State, line: int, first: int, last: int, style: int) -> int:
    """Probe together the windows that end at units `first` to `last`."""
    outwards = not state.slots[state.units[last]["slot"]]["flags"] & _LOOKS_RIGHT
    return _probe(state, line, max(first - 2, 0), last, style, outwards)


@step
def _window_flags(stretch: int, later: int) -> int:
    """From a stretch's flags, those of the window that has `later` units after it, or 0 if they are unsure.

    They are sure if the cuts at both ends of the window are safe, as it then shapes alone as it did there.
    """
    # From the lowest bit: the cut after the window, the two inside it, and the one before it.
    unsafe = stretch >> _UNSAFE_SHIFT << 1 >> later
    looks_right = _LOOKS_RIGHT if later else stretch & _LOOKS_RIGHT
    return 0 if unsafe & 0b1001 else _PROBED | looks_right | (unsafe >> 1 & 3) << _UNSAFE_SHIFT


@step
def _test_syllables(state: State, line: int, count: int, style: int, root: int) -> None:
    """Remove the unsafe cuts within each Tibetan syllable of more than three units, its tsheg included."""
    units, slots, first = state.units, state.slots, 0
    for last in range(count):
        if _FIRST_LETTER <= state.codes[line + units[last]["start"]] <= _LAST_LETTER and last < count - 1:
            continue
        if last - first > 2:
            slot = units[first]["slot"] if last - first <= _MOST_CUTS else UNCACHED
            for index in range(first + 1, last + 1, 2):
                # The key takes two units at a time, so an odd one is padded with the style's slot.
                one, two = units[index]["slot"], units[index + 1]["slot"] if index < last else root
                slot = window_slot(state, slot, one, two) if slot and one and two else UNCACHED
            if not slots[slot]["flags"]:
                slots[slot]["flags"] = _probe(state, line, first, last, style, False)
            for index in range(first + 1, last + 1):
                units[index]["cut"] &= ~slots[slot]["flags"] >> _UNSAFE_SHIFT + min(last - index, _MOST_CUTS)
        first = last + 1


@step
def _merge_units(state: State, count: int) -> int:
    """Turn the units into pieces, and return their number. A piece of several units has no slot yet."""
    units, pieces = state.units, 0
    for index in range(count):
        cut = units[index]["cut"]
        units[pieces]["start"] = units[index]["start"]
        units[pieces + cut - 1]["slot"] = units[index]["slot"] * cut
        pieces += cut
    units[pieces]["start"] = units[count]["start"]
    return pieces


@step
def _store(state: State, start: int, end: int, style: int, slot: int, skip: int) -> None:
    """Cache some of the glyphs last shaped, as `take_glyphs` finds them, if there is room."""
    if _can_store(state):
        _keep(state, slot, shaping.take_glyphs(state, start, end, style, True, skip))


@step
def _can_store(state: State) -> bool:
    return state.stored_count + _MOST_GLYPHS + GROUP <= STORED_GLYPHS


@step
def _keep(state: State, slot: int, count: int) -> None:
    """Point a slot at the glyphs just cached. One more record follows them, whose `x` is their width."""
    entry, first, width = state.slots[slot], state.stored_count, 0
    for index in range(first, first + count):
        width += state.stored[index]["advance"]
    entry["first"], entry["count"], state.stored[first + count]["x"] = first, count, width
    entry["flags"] |= _SHAPED
    state.stored_count += count + 1
