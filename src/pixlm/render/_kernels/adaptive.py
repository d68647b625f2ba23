"""MPIXEL's rules for the adaptive layouts: where units end, and where each one's baseline lies.

Its clusters are the `\\X` of `regex` 2026.9.29. Later versions join more, so the rules are spelled out here.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from pixlm.render._kernels.characters import ranges
from pixlm.render._kernels.constants import ADAPTIVE, SPRITE_MASK
from pixlm.render._kernels.native import step
from pixlm.render._kernels.state import State
from pixlm.text.scripts import SCRIPTS, script_table

# Marks that start a cluster of their own, such as Burmese U+102C, so that a unit may begin with one.
LOOSE_MARK = r"[\p{M}--\p{GCB=Extend}--\p{GCB=SpacingMark}]"
# Each control character that is not white space, and the picture that stands for it.
CONTROL_PICTURES = {code: 0x2400 + code for code in range(32) if not chr(code).isspace()} | {0x7F: 0x2421}
_ASCII_AS_DRAWN = np.array([CONTROL_PICTURES.get(code, code) for code in range(128)], dtype=np.uint32)

# The low four bits of a character's kind are its class in Unicode's rules for grapheme clusters.
_OTHER, _CONTROL, _PREPEND, _FLAG, _EMOJI, _CONSONANT, _L, _V, _T, _LV, _LVT = range(11)
_SPACING_MARK, _NON_JOINER, _EXTEND, _JOINER, _LINKER = range(11, 16)
# Later entries win.
_CLASSES = {
    _EMOJI: r"\p{Extended_Pictographic}",
    _CONTROL: r"[\p{GCB=Control}\r\n]",
    _PREPEND: r"\p{GCB=Prepend}",
    _FLAG: r"\p{Regional_Indicator}",
    _CONSONANT: r"\p{InCB=Consonant}",
    _L: r"\p{GCB=L}",
    _V: r"\p{GCB=V}",
    _T: r"\p{GCB=T}",
    _LV: r"\p{GCB=LV}",
    _LVT: r"\p{GCB=LVT}",
    _SPACING_MARK: r"\p{GCB=SpacingMark}",
    _EXTEND: r"\p{GCB=Extend}",
    _NON_JOINER: r"\u200c",
    _JOINER: r"\u200d",
    _LINKER: r"[\p{InCB=Linker}&&\p{GCB=Extend}]",
}
# The bits above the class. A segment is the text between gaps, and one character decides for all of it.
GAP, WHOLE_SEGMENT, SINGLE_CLUSTERS = 16, 32, 64
_GAPS = r"[\p{White_Space}\x1c-\x1f\u200b]"
_SCRIPTS = {WHOLE_SEGMENT: "Arab Hebr Nkoo Syrc Adlm Mong Mand Rohg", SINGLE_CLUSTERS: "Hani Hira Kana Hang"}

# A state is the class that the cluster so far behaves as, or one of these. `_ENDED` is the result at its end.
_LINKED, _JOINED_EMOJI, _ENDED = 11, 12, 13
_HANGUL_FOLLOWERS = {_L: (_L, _V, _LV, _LVT), _V: (_V, _T), _LV: (_V, _T), _T: (_T,), _LVT: (_T,)}


def _transition(state: int, kind: int) -> int:
    """The state after one more character: rules GB4 to GB13 of Unicode 17's annex 29."""
    if _CONTROL in (state, kind):
        return _ENDED
    if kind >= _SPACING_MARK:
        if state in (_CONSONANT, _LINKED) and kind >= _EXTEND:
            return _LINKED if kind == _LINKER else state
        if state == _EMOJI and kind != _SPACING_MARK:
            return _JOINED_EMOJI if kind == _JOINER else _EMOJI
        return _OTHER
    if state == kind == _FLAG:
        return _OTHER
    joins = (state, kind) in ((_LINKED, _CONSONANT), (_JOINED_EMOJI, _EMOJI))
    return kind if joins or state == _PREPEND or kind in _HANGUL_FOLLOWERS.get(state, ()) else _ENDED


_TRANSITIONS = np.array([_transition(state, kind) for state in range(_ENDED) for kind in range(16)], np.uint8)


@cache
def character_kinds(whole: bool) -> NDArray[np.uint8]:
    """The kind of each code point. With `whole`, no mark is parted from its letter or dropped with a gap."""
    by_script = np.zeros(len(SCRIPTS), dtype=np.uint8)
    for rule, names in _SCRIPTS.items():
        by_script[[SCRIPTS.index(name) for name in names.split()]] = rule
    table = by_script[script_table()]
    classes = [*_CLASSES.items(), *([(_SPACING_MARK, LOOSE_MARK), (_CONTROL, _GAPS)] if whole else [])]
    for kind, pattern in classes:
        for span in ranges(pattern):
            table[span] = table[span] & 0xF0 | kind
    for span in ranges(_GAPS):
        table[span] |= GAP
    return table


def with_control_pictures(properties: NDArray[np.int32]) -> NDArray[np.int32]:
    """A table of character properties in which each control character has those of its picture."""
    table = properties.copy()
    table[: len(_ASCII_AS_DRAWN)] = table[_ASCII_AS_DRAWN]
    return table


@step
def as_drawn(state: State, code: int) -> int:
    """The code point to look up in a font."""
    return _ASCII_AS_DRAWN[code] if state.layout >= ADAPTIVE and code < len(_ASCII_AS_DRAWN) else code


@step
def next_cluster(state: State, start: int, end: int) -> tuple[int, int]:
    """Where the cluster at `start` ends, and the OR of its characters' kinds."""
    kinds, codes = state.kinds, state.codes
    some = kinds[codes[start]]
    so_far = some & 15 if some & 15 < _SPACING_MARK else _OTHER
    for index in range(start + 1, end):
        kind = kinds[codes[index]]
        so_far = _TRANSITIONS[so_far << 4 | kind & 15]
        if so_far == _ENDED:
            return index, some
        some |= kind
    return end, some


@step
def centred_baseline(patch: int, ascent: int, descent: int) -> int:
    """The baseline that centres a font's line in the strip. All are in whole pixels."""
    return (patch - ascent - descent) // 2 + ascent


@step
def centre_by_fonts(state: State, first: int) -> None:
    """Move the glyphs from `first` on, which lie on row 0, to the baseline that their fonts give them."""
    glyphs, fonts = state.glyphs, state.fonts
    ascent = descent = 0
    for index in range(first, state.placed):
        font = state.font_count - 1
        while fonts[font]["first_sprite"] > glyphs[index]["sprite"] & SPRITE_MASK:
            font -= 1
        ascent, descent = max(ascent, fonts[font]["ascent"]), max(descent, fonts[font]["descent"])
    for index in range(first, state.placed):
        glyphs[index]["row"] += centred_baseline(state.patch, ascent, descent)
