"""Setting a line from cached pieces, so that it comes out as if HarfBuzz had shaped each run whole.

A run is cut into units: words in spaced scripts, clusters in the others. HarfBuzz says of each new unit whether
any rule of the font looks past its ends. Where none does, the cut is safe whatever stands there. Where one
does, HarfBuzz shapes each window of three units across the cut, and the cut stands only if it is safe to break
in all of them. Units that kern or join thus merge into one piece. Units, windows and pieces are shaped once.

The cache is one hash table of exact 64-bit keys. A string's entry is reached from its style's entry two code
points at a time, as in a trie, so two strings never share an entry.
"""

from pixlm.render import characters as c
from pixlm.render.native import step
from pixlm.render.runs import find_runs
from pixlm.render.shaping import (
    FIRST_CLUSTER,
    UNSAFE_TO_BREAK,
    cluster_flags,
    is_leftward,
    is_spaced,
    runs_its_own_way,
    shape,
    take_glyphs,
)
from pixlm.render.state import EDGE_SHIFT, LONGEST, SLOT_BITS, STYLE_MASK, Codes, OutOfRoom, State

_PROBED, _SHAPED, _LOOKS_LEFT, _LOOKS_RIGHT, _FIRST_CUT_UNSAFE, _LAST_CUT_UNSAFE = (1 << n for n in range(6))
_ASSUME_THE_WORST = _PROBED | _LOOKS_LEFT | _LOOKS_RIGHT | _FIRST_CUT_UNSAFE | _LAST_CUT_UNSAFE
_STYLE_KEY, _WINDOW_KEY, _STRING_KEY = 1 << 61, 1 << 62, -1 << 63
_UNCACHED = -1
_MOST_GLYPHS = 8 * LONGEST


@step
def set_line(state: State, codes: Codes, start: int, end: int, x: int) -> int:
    """Append the glyphs of `codes[start:end]` to the output from `x` on, and return where the pen stops."""
    if start == end:
        return x
    registers, units, slots = state.registers[0], state.units, state.slots
    for run in range(find_runs(state, codes, start, end)):
        first, last = state.notes[run]["run_start"], state.notes[run]["run_end"]
        style = state.styles[first] & STYLE_MASK
        clearings = registers["clearings"]
        count = _cut(state, codes, start, first, last, style)
        for turn in range(count):
            piece = count - 1 - turn if is_leftward(style) else turn
            left, right, slot = units[piece]["start"], units[piece + 1]["start"], units[piece]["slot"]
            if slot == _UNCACHED or clearings != registers["clearings"] or not slots[slot]["flags"] & _SHAPED:
                slot = _look_up_piece(state, codes, start, left, right, style)
            if slot == _UNCACHED:
                source, at = state.glyphs, registers["placed"]
                _require_room(state, shape(state, codes, start, left, right, style, False))
                length = take_glyphs(state, codes, start + left, start + right, style, source, at)
            else:
                source, at, length = state.stored, slots[slot]["first"], slots[slot]["count"]
                _require_room(state, length)
            placed, origin = registers["placed"], x
            for index in range(length):
                old, new = source[at + index], state.glyphs[placed + index]
                new["sprite"], new["row"], new["advance"] = old["sprite"], old["row"], old["advance"]
                new["x"], new["char"] = old["x"] + origin, old["char"] + start + left
                x += old["advance"]
            registers["placed"] = placed + length
    return x


@step
def _require_room(state: State, count: int) -> None:
    if state.registers[0]["placed"] + count > len(state.glyphs):
        raise OutOfRoom


@step
def _cut(state: State, codes: Codes, line: int, start: int, end: int, style: int) -> int:
    """Write the run's pieces and its end to `state.units`, and return how many pieces there are."""
    units, slots = state.units, state.slots
    edge = (c.WORD if is_spaced(state, style) else c.UNIT) << EDGE_SHIFT
    if not runs_its_own_way(state, style):
        edge = 0
    before = last = root = _slot(state, _STYLE_KEY | style)
    count, reaches = 0, False
    while start < end:
        after = start + 1
        while after < end and not state.styles[after] & edge:
            after += 1
        if _is_full(state):
            _empty(state)
            root, before, last = _slot(state, _STYLE_KEY | style), _UNCACHED, _UNCACHED
        slot = _string_slot(state, codes, line + start, line + after, root)
        flags = _ASSUME_THE_WORST if slot == _UNCACHED else slots[slot]["flags"]
        if not flags & _PROBED:
            flags = _probe(state, codes, line, start, start, start, after, style)
            slots[slot]["flags"] |= flags
            if not flags & (_LOOKS_LEFT | _LOOKS_RIGHT):  # so the probe drew it as it stands alone
                _store(state, codes, line + start, line + after, style, slot)
        if count and (reaches or flags & _LOOKS_LEFT):
            flags = _ASSUME_THE_WORST
            if min(before, last, slot) != _UNCACHED:
                window = slots[_slot(state, _WINDOW_KEY | (before << SLOT_BITS | last) << SLOT_BITS | slot)]
                if not window["flags"]:
                    left, middle = units[max(count - 2, 0)]["start"], units[count - 1]["start"]
                    window["flags"] = _probe(state, codes, line, left, middle, start, after, style)
                flags = window["flags"]
            units[count - 1]["cut"] &= count == 1 or not flags & _FIRST_CUT_UNSAFE
        unit = units[count]
        unit["start"], unit["slot"], unit["cut"] = start, slot, count == 0 or not flags & _LAST_CUT_UNSAFE
        before, last, start, reaches = last, slot, after, flags & _LOOKS_RIGHT != 0
        count += 1

    pieces = 0
    for index in range(count):
        if units[index]["cut"]:
            units[pieces]["start"], units[pieces]["slot"] = units[index]["start"], units[index]["slot"]
            pieces += 1
        else:
            units[pieces - 1]["slot"] = _UNCACHED
    units[pieces]["start"] = end
    return pieces


@step
def _probe(
    state: State, codes: Codes, line: int, start: int, first_cut: int, last_cut: int, end: int, style: int
) -> int:
    """Ask HarfBuzz whether rules look out of this stretch, and whether they bind it at two cuts inside."""
    flags = _PROBED
    if shape(state, codes, line, start, end, style, True) > _MOST_GLYPHS:
        return _ASSUME_THE_WORST
    if cluster_flags(state, 0) or cluster_flags(state, FIRST_CLUSTER) & UNSAFE_TO_BREAK:
        flags |= _LOOKS_LEFT
    if cluster_flags(state, FIRST_CLUSTER + end - start):
        flags |= _LOOKS_RIGHT
    if first_cut > start and cluster_flags(state, FIRST_CLUSTER + first_cut - start) & UNSAFE_TO_BREAK:
        flags |= _FIRST_CUT_UNSAFE
    if last_cut > start and cluster_flags(state, FIRST_CLUSTER + last_cut - start) & UNSAFE_TO_BREAK:
        flags |= _LAST_CUT_UNSAFE
    return flags


@step
def _look_up_piece(state: State, codes: Codes, line: int, start: int, end: int, style: int) -> int:
    """The slot of a piece with its glyphs in store, unless it is too long for that."""
    if _is_full(state):
        _empty(state)
    slot = _string_slot(state, codes, line + start, line + end, _slot(state, _STYLE_KEY | style))
    if slot != _UNCACHED and not state.slots[slot]["flags"] & _SHAPED:
        if shape(state, codes, line, start, end, style, False) > _MOST_GLYPHS:
            return _UNCACHED
        _store(state, codes, line + start, line + end, style, slot)
    return slot


@step
def _store(state: State, codes: Codes, start: int, end: int, style: int, slot: int) -> None:
    registers, entry = state.registers[0], state.slots[slot]
    entry["first"] = registers["glyphs_stored"]
    entry["count"] = take_glyphs(state, codes, start, end, style, state.stored, registers["glyphs_stored"])
    entry["flags"] |= _SHAPED
    registers["glyphs_stored"] += entry["count"]


@step
def _string_slot(state: State, codes: Codes, start: int, end: int, slot: int) -> int:
    if end - start > LONGEST:
        return _UNCACHED
    while start < end:
        second = codes[start + 1] + 1 if start + 1 < end else 0
        slot = _slot(state, _STRING_KEY | (slot << 21 | codes[start]) << 21 | second)
        start += 2
    return slot


@step
def _slot(state: State, key: int) -> int:
    """The slot of a key, claimed if the key is new."""
    slots = state.slots
    slot = (key ^ key >> 32) * -0x61C8864680B583EB >> 64 - SLOT_BITS & (1 << SLOT_BITS) - 1
    while slots[slot]["key"] != key:
        if slots[slot]["key"] == 0:
            slots[slot]["key"] = key
            state.registers[0]["slots_used"] += 1
            break
        slot = slot + 1 & (1 << SLOT_BITS) - 1
    return slot


@step
def _is_full(state: State) -> bool:
    registers = state.registers[0]
    no_room = registers["glyphs_stored"] + _MOST_GLYPHS > len(state.stored)
    return no_room or registers["slots_used"] > 1 << SLOT_BITS - 1


@step
def _empty(state: State) -> None:
    """Start afresh. Frequent pieces are soon back, so this costs less than tracking their use would."""
    for index in range(len(state.slots)):
        state.slots[index]["key"] = state.slots[index]["flags"] = 0
    registers = state.registers[0]
    registers["slots_used"] = registers["glyphs_stored"] = 0
    registers["clearings"] += 1
