"""A table of the Unicode properties that the kernels need, packed into 32 bits for each code point."""

from collections.abc import Iterator
from functools import cache

import numpy as np
import regex
from numpy.typing import NDArray

from pixlm.text.scripts import NEUTRAL_SCRIPTS, SCRIPTS, TSHEGS, script_table

# Bits 0 to 7 number the script (0 is neutral), and bits 8 to 15 the first font that has the character.
FONT_SHIFT, CLASS_SHIFT, BIDI_SHIFT = 8, 16, 19
NO_FONT = 255
WHITE = 1 << 24
BLANK = 1 << 25  # needs no glyph of its own, so it stays in the font of its neighbours
UNSTABLE = 1 << 26  # normalisation may change or move it
NEEDS_BIDI = 1 << 27  # a line with one of these needs the bidirectional algorithm
OPENS, CLOSES = 1 << 28, 1 << 29
STANDS_ALONE = 1 << 30  # a letter of a script that allows a line break before any cluster

# Scripts that are cached by cluster, because spaces are rare in them.
_UNSPACED = "Bali Batk Bopo Bugi Ethi Hang Hani Hira Java Kana Khmr Lana Laoo Mymr Nshu Tale Talu Tang Tavt"
UNSPACED_SCRIPTS = frozenset([*_UNSPACED.split(), "Thai", "Tibt", "Yiii"])

TIBETAN_TAG = -int.from_bytes(b"Tibt")
TSHEG, UNBREAKING_TSHEG = map(ord, TSHEGS)

BASE, SPACE, DIGIT, FLAG, PREFIX, MARK, IGNORABLE, GLUE = range(8)
# Unicode's ignorable characters, less the fillers and shorthand controls, which HarfBuzz renders.
_IGNORABLE = r"[\p{DI}--[\u115f\u1160\u3164\uffa0\U0001bca0-\U0001bca3]]"
_SPACE = r"[\t-\r\x1c-\x20\x85\u2028\u2029]"
# Later entries win.
_CLASSES = {
    SPACE: _SPACE,
    DIGIT: r"\p{Nd}",
    FLAG: r"\p{Regional_Indicator}",
    PREFIX: r"[\p{GCB=Prepend}\p{GCB=L}\p{InSC=Consonant_With_Stacker}]",
    MARK: r"[\p{M}\p{GCB=Extend}\p{GCB=SpacingMark}\p{GCB=V}\p{GCB=T}]",
    IGNORABLE: _IGNORABLE,
    GLUE: r"[\u200d\p{InSC=Invisible_Stacker}\p{InSC=Virama}]",
}

# Bidirectional types. A strip is one line, so paragraph and segment separators count as spaces.
_BIDI_NAMES = "L R AL EN AN ES ET CS NSM ON WS LRI RLI FSI PDI LRE RLE LRO RLO PDF BN"
L, R, AL, EN, AN, ES, ET, CS, NSM, ON, WS, LRI, RLI, FSI, PDI, LRE, RLE, LRO, RLO, PDF, BN = range(21)
# `regex` calls surrogates and most unassigned code points right-to-left.
_BIDI_PATTERNS = {R: r"[\p{bc=R}--[\p{Cn}\p{Cs}]]", WS: r"[\p{bc=WS}\p{bc=B}\p{bc=S}]"}

_FLAGS = {
    WHITE: rf"[\p{{White_Space}}{_SPACE}]",
    BLANK: _IGNORABLE,
    UNSTABLE: r"[\P{NFD_QC=Y}\P{ccc=0}]",
    OPENS: r"[\p{Ps}&&\p{Bidi_Mirrored}]",
    CLOSES: r"[\p{Pe}&&\p{Bidi_Mirrored}]",
    STANDS_ALONE: r"[\p{L}&&[\p{lb=SA}\p{lb=ID}\p{lb=AK}\p{lb=AP}\p{lb=AS}]]",
}

# The edges that may lie before a character, as flags for what starts there:
# a cluster, a unit of an unspaced script, a unit of a spaced one.
CLUSTER, UNIT, WORD = 1, 2, 4
_PLAIN, _GLUED, _AFTER_SPACE, _HALF_FLAG, _NUMBER = range(5)


def _transition(state: int, kind: int) -> int:
    """A state machine for grapheme clusters, in which a virama or joiner also binds the next character."""
    flag_ends = state == _HALF_FLAG and kind == FLAG
    continues = kind >= MARK or (state == _GLUED and kind != SPACE) or flag_ends
    edges = 0 if continues else CLUSTER
    if edges and not (state == _NUMBER and kind == DIGIT):
        edges |= UNIT
    if edges and state == _AFTER_SPACE and kind != SPACE:
        edges |= WORD
    if kind in (PREFIX, GLUE) or (kind == MARK and state == _GLUED):
        return _GLUED << 3 | edges
    after = {SPACE: _AFTER_SPACE, DIGIT: _NUMBER, FLAG: _PLAIN if flag_ends else _HALF_FLAG}
    return after.get(kind, _PLAIN) << 3 | edges


# An entry is `state << 3 | edges`, and its index is `previous state << 3 | character class`.
TRANSITIONS = np.array([_transition(state, kind) for state in range(5) for kind in range(8)], dtype=np.uint8)


@cache
def _planes() -> list[tuple[int, str]]:
    """The parts of Unicode that hold anything but ideographs and private use."""
    spans = ((0, 0x3400), (0x4DC0, 0x4E00), (0xA000, 0x20000), (0x2F800, 0x2FA20), (0xE0000, 0xE1000))
    arrays = ((start, np.arange(start, end, dtype="<u4")) for start, end in spans)
    return [(start, array.tobytes().decode("utf-32-le", "surrogatepass")) for start, array in arrays]


def ranges(character_class: str) -> Iterator[slice]:
    """The code points that match, as slices of a table."""
    pattern = regex.compile(f"{character_class}+", regex.V1)
    for start, text in _planes():
        for match in pattern.finditer(text):
            yield slice(start + match.start(), start + match.end())


@cache
def script_tags() -> NDArray[np.int64]:
    """For each script's number, its HarfBuzz tag, negative if the script is unspaced."""
    signs = [(-1 if name in UNSPACED_SCRIPTS else 1, name) for name in ("Zyyy", *SCRIPTS)]
    return np.array([sign * int.from_bytes(name.encode()) for sign, name in signs], dtype=np.int64)


@cache
def properties() -> NDArray[np.int32]:
    """The table without its font bits. It does not depend on Python's own Unicode version."""
    numbers = [0 if name in NEUTRAL_SCRIPTS else number + 1 for number, name in enumerate(SCRIPTS)]
    table = np.array(numbers, dtype=np.int32)[script_table()]
    table[table == SCRIPTS.index("Hani") + 1] |= STANDS_ALONE
    for kind, pattern in _CLASSES.items():
        for span in ranges(pattern):
            table[span] = table[span] & ~(7 << CLASS_SHIFT) | kind << CLASS_SHIFT
    for kind, name in enumerate(_BIDI_NAMES.split()[1:], start=1):
        needs_bidi = NEEDS_BIDI if kind in (R, AL, AN, RLI, FSI, RLE, RLO) else 0
        for span in ranges(_BIDI_PATTERNS.get(kind, rf"\p{{bc={name}}}")):
            table[span] |= kind << BIDI_SHIFT | needs_bidi
    for flag, pattern in _FLAGS.items():
        for span in ranges(pattern):
            table[span] |= flag
    return table
