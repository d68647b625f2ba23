"""The Unicode bidirectional algorithm (UAX 9) for one line. Comments give the numbers of its rules.

It is implemented here because shaping needs each character's level, and python-bidi returns only text.
"""

from typing import Any

import numpy as np

from pixlm.render._kernels import characters as c
from pixlm.render._kernels.native import for_kernels, linked, step
from pixlm.render._kernels.state import State

_mirror = for_kernels("hb_unicode_mirroring", "ipi")
_DEEPEST, _MOST_BRACKETS = 125, 63


@step
def bidi_type(state: State, index: int) -> int:
    return state.properties[state.codes[index]] >> c.BIDI_SHIFT & 31


@linked
def resolve_levels(state: State, start: int, length: int) -> int:
    """Set `level` in `state.notes` for each character of the line, and return the line's own level."""
    notes = state.notes
    for index in range(length):
        notes[index]["kind"] = bidi_type(state, start + index)
    base = _first_strong(notes, 0, length, False)
    _embed(notes, state.scratch, length, base)

    before = base
    for index in range(length):  # X10
        if notes[index]["kind"] == c.BN:
            continue
        embedding = notes[index]["embedding"]
        if not notes[index]["done"]:
            count, place = 0, index
            while place < length and (notes[place]["kind"] == c.BN or notes[place]["embedding"] == embedding):
                if notes[place]["kind"] != c.BN:
                    notes[count]["order"], notes[place]["done"] = place, 1
                    count += 1
                place = max(place + 1, notes[place]["partner"])
            unclosed = c.LRI <= bidi_type(state, start + notes[count - 1]["order"]) <= c.FSI
            after = base if place == length or unclosed else notes[place]["embedding"]
            first, last = max(before, embedding) & 1, max(after, embedding) & 1
            _resolve_weak(notes, count, first)
            _resolve_brackets(state, start, count, first, embedding & 1)
            _resolve_neutral(notes, count, first, last, embedding)
        before = embedding

    for index in range(length):
        if notes[index]["kind"] == c.BN:
            notes[index]["level"] = notes[index - 1]["level"] if index else base
    while length and bidi_type(state, start + length - 1) >= c.WS:  # L1
        length -= 1
        notes[length]["level"] = base
    return base


@step
def _first_strong(notes: Any, start: int, end: int, isolated: bool) -> int:
    """P2 and P3: 1 if the first letter outside isolates runs right to left."""
    depth = 0
    for index in range(start, end):
        kind = notes[index]["kind"]
        if kind <= c.AL and depth == 0:
            return 0 if kind == c.L else 1
        if kind == c.PDI and depth == 0 and isolated:
            break
        depth = max(0, depth + (c.LRI <= kind <= c.FSI) - (kind == c.PDI))
    return 0


@step
def _embed(notes: Any, stack: Any, length: int, base: int) -> None:
    """X1 to X9. The stack holds pairs: a level, and the offset of the isolate, or minus the opener's type."""
    top = lost_isolates = lost_embeddings = isolates = 0
    stack[0], stack[1] = base, -c.LRE
    for index in range(length):
        note = notes[index]
        kind = note["kind"]
        note["partner"] = note["done"] = 0
        if kind == c.PDI and lost_isolates:
            lost_isolates -= 1
        elif kind == c.PDI and isolates:
            while stack[top + 1] < 0:
                top -= 2
            notes[stack[top + 1]]["partner"] = index
            top, isolates, lost_embeddings = top - 2, isolates - 1, 0
        elif kind == c.PDF and not lost_isolates:
            if lost_embeddings:
                lost_embeddings -= 1
            elif top and stack[top + 1] < 0:
                top -= 2
        note["embedding"] = level = stack[top]
        if kind >= c.LRE:
            note["kind"] = c.BN
        elif stack[top + 1] <= -c.LRO:
            note["kind"] = level & 1
        if c.LRI <= kind <= c.RLO and kind != c.PDI:
            isolate = kind <= c.FSI
            possible = level < _DEEPEST and not lost_isolates and not lost_embeddings
            rtl = kind == c.RLI or kind == c.RLE or kind == c.RLO
            if kind == c.FSI and possible:
                rtl = _first_strong(notes, index + 1, length, True) == 1
            deeper = (level + 1) | 1 if rtl else (level + 2) & ~1
            if possible and deeper <= _DEEPEST:
                top, isolates = top + 2, isolates + isolate
                stack[top], stack[top + 1] = deeper, index if isolate else -kind
            elif isolate:
                lost_isolates += 1
            elif not lost_isolates:
                lost_embeddings += 1


@step
def _at(notes: Any, place: int) -> Any:
    """The record in `notes` of the character at this position of the sequence being resolved."""
    return notes[notes[place]["order"]]


@step
def _resolve_weak(notes: Any, count: int, first: int) -> None:
    previous = strong = first
    for place in range(count):  # W1 to W3
        note = _at(notes, place)
        if note["kind"] == c.NSM:
            note["kind"] = c.ON if previous >= c.LRI else previous
        previous = note["kind"]
        if previous <= c.AL:
            strong = previous
            note["kind"] = min(previous, c.R)
        elif previous == c.EN and strong == c.AL:
            note["kind"] = c.AN
    for place in range(1, count - 1):  # W4
        side, kind = _at(notes, place - 1)["kind"], _at(notes, place)["kind"]
        joins = (side == c.EN and (kind == c.ES or kind == c.CS)) or (side == c.AN and kind == c.CS)
        if joins and _at(notes, place + 1)["kind"] == side:
            _at(notes, place)["kind"] = side
    for turn in range(2):  # W5, forwards and then backwards
        previous = c.ON
        for place in range(count):
            note = _at(notes, count - 1 - place if turn else place)
            if note["kind"] == c.ET and previous == c.EN:
                note["kind"] = c.EN
            previous = note["kind"]
    strong = first
    for place in range(count):  # W6 and W7. What is left is L, R, a number, ON, or WS for other neutrals.
        note = _at(notes, place)
        if note["kind"] <= c.R:
            strong = note["kind"]
        elif note["kind"] == c.EN and strong == c.L:
            note["kind"] = c.L
        elif note["kind"] > c.AN and note["kind"] != c.ON:
            note["kind"] = c.WS


@step
def _resolve_brackets(state: State, start: int, count: int, first: int, inward: int) -> None:
    """BD16 and N0."""
    notes, stack, top = state.notes, state.scratch, 0
    for place in range(count):
        note, code = _at(notes, place), state.codes[start + notes[place]["order"]]
        note["partner"] = 0
        if note["kind"] != c.ON or not state.properties[code] & (c.OPENS | c.CLOSES):
            continue
        if code == 0x2329 or code == 0x232A:  # canonically the CJK angle brackets
            code += 0x3008 - 0x2329
        if state.properties[code] & c.OPENS:
            if top == 2 * _MOST_BRACKETS:
                return
            stack[top], stack[top + 1] = _mirror(state.unicode, code), place
            top += 2
            continue
        for entry in range(top - 2, -1, -2):
            if stack[entry] == code:
                _at(notes, stack[entry + 1])["partner"], top = place, entry
                break
    context = first
    for place in range(count):
        closer = np.int64(_at(notes, place)["partner"])
        found = 0
        for inside in range(place + 1, closer):
            if _at(notes, inside)["kind"] <= c.AN:
                found |= 1 << min(_at(notes, inside)["kind"], c.R)
        for bracket in (place, closer):
            while found:
                _at(notes, bracket)["kind"] = inward if found >> inward & 1 else context
                bracket += 1
                if bracket == count or bidi_type(state, start + notes[bracket]["order"]) != c.NSM:
                    break
        if _at(notes, place)["kind"] <= c.AN:
            context = min(_at(notes, place)["kind"], c.R)


@step
def _resolve_neutral(notes: Any, count: int, first: int, last: int, embedding: int) -> None:
    """N1, N2, I1 and I2."""
    before, pending = first, 0
    for place in range(count + 1):
        kind = _at(notes, place)["kind"] if place < count else last
        if kind > c.AN:
            continue
        direction = min(kind, c.R)
        for neutral in range(pending, place):
            _at(notes, neutral)["level"] = embedding + (before == direction and direction != embedding & 1)
        if place < count:
            raised = 2 - (embedding & 1) if kind > c.R else direction ^ (embedding & 1)
            _at(notes, place)["level"] = embedding + raised
        before, pending = direction, place + 1
