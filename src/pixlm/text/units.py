"""Splitting text into units by script alone: Tibetan syllables, spaced words, clusters of unspaced scripts.

Each punctuation mark or symbol, the tsheg included, is a unit of its own. So the units hold every visible
character, and a syllable is the same whether tshegs or spaces surround it.
"""

import numpy as np
import regex
from numpy.typing import NDArray

from pixlm.text.compiled import compiled
from pixlm.text.normalization import normalize
from pixlm.text.scripts import CODE_POINTS, code_points

# A character has the first kind that matches it.
_KINDS = {
    "space": r"\p{White_Space}",
    "joiner": r"\u200d",
    "stacker": r"[\p{InSC=Invisible_Stacker}\p{InSC=Virama}]",
    "mark": r"[\p{M}\p{GCB=Extend}\p{GCB=SpacingMark}]",
    "invisible": r"\p{Default_Ignorable_Code_Point}",
    "flag": r"\p{Regional_Indicator}",
    "emoji": r"\p{Extended_Pictographic}",
    "sign": r"[\p{P}\p{S}\p{Cc}\p{Cf}\p{Cs}]",
    "tibetan": r"(?=\p{L})\p{Tibetan}",
    "unspaced": r"(?!\p{Nd})[\p{lb=SA}\p{lb=ID}\p{lb=CJ}\p{lb=AK}\p{lb=AP}\p{lb=AS}\p{Han}\p{Katakana}]",
    "word": r".",
}
_SPACE, _JOINER, _STACKER, _MARK, _INVISIBLE, _FLAG, _EMOJI, _SIGN, _TIBETAN, _UNSPACED, _WORD = range(1, 12)
_KIND = regex.compile("|".join(f"({pattern})" for pattern in _KINDS.values()))
_INVISIBLES = regex.compile(_KINDS["invisible"])
_CLUSTER = regex.compile(r"\X")
_PUNCTUATION = regex.compile(r"\p{P}+")
_NARROW_SPACE, _FIRST_MONGOLIAN, _LAST_MONGOLIAN = 0x202F, 0x1820, 0x18AA
_SPACED_WORD = regex.compile(f"(?:\\S|{_NARROW_SPACE:c}(?=[{_FIRST_MONGOLIAN:c}-{_LAST_MONGOLIAN:c}]))+")
# Filled in as characters are first seen, since classifying all of Unicode would add a second to every start.
_kind_table = np.zeros(CODE_POINTS, dtype=np.uint8)


def clusters(text: str) -> list[str]:
    """Unicode's extended grapheme clusters, white space included."""
    return _CLUSTER.findall(text)


def split_words(text: str) -> list[str]:
    """Like `str.split`, but a Mongolian suffix stays attached to its stem."""
    return _SPACED_WORD.findall(text) if chr(_NARROW_SPACE) in text else text.split()


def units(text: str) -> list[str]:
    """The units in order, as spelled. Only white space and invisible characters lie between them."""
    starts, ends = unit_spans(code_points(text))
    return [text[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]


def unit_spans(codes: NDArray[np.uint32]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Where each unit of these code points starts and ends."""
    kinds = _kind_table.take(codes)
    if not kinds.all():
        for code in np.flatnonzero(np.bincount(codes[kinds == 0])).tolist():
            _kind_table[code] = next(_KIND.finditer(chr(code))).lastindex or _WORD
        kinds = _kind_table.take(codes)
    return _spans(codes, kinds)


def distinct_units(text: str) -> tuple[list[str], list[int], NDArray[np.int64]]:
    """Each spelling once, in order of appearance, with its count and the offset of its first occurrence."""
    codes = code_points(text)
    starts, ends = unit_spans(codes)
    counts = _count_at_first(codes, starts, ends)
    first = np.flatnonzero(counts)
    spans = zip(starts[first].tolist(), ends[first].tolist(), strict=True)
    return [text[start:end] for start, end in spans], counts[first].tolist(), starts[first]


def identity(unit: str) -> str:
    """One key for spellings that are canonically equivalent or differ only by invisible characters."""
    return unit if unit.isascii() else normalize("NFD", _INVISIBLES.sub("", unit))


def is_punctuation(unit: str) -> bool:
    return _PUNCTUATION.fullmatch(unit) is not None


@compiled(inline="always")
def starts_suffix(codes: NDArray[np.uint32], index: int, end: int) -> bool:
    """Whether `codes[index]` is a narrow no-break space (U+202F) before a Mongolian letter.

    There it is part of the word: it marks a suffix, and fonts give the next letter a special form.
    """
    is_space = codes[index] == _NARROW_SPACE
    return is_space and index + 1 < end and _FIRST_MONGOLIAN <= codes[index + 1] <= _LAST_MONGOLIAN


@compiled()
def _spans(
    codes: NDArray[np.uint32], kinds: NDArray[np.uint8]
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    starts = np.empty(len(kinds), dtype=np.int64)
    ends = np.empty(len(kinds), dtype=np.int64)
    count = 0
    opened = previous = _SPACE
    for index in range(len(kinds)):
        kind = _WORD if starts_suffix(codes, index, len(codes)) else int(kinds[index])
        if kind == _SPACE:
            opened = _SPACE
        elif kind != _INVISIBLE and (kind != _JOINER or opened != _SPACE):
            if kind <= _MARK:
                continues = opened != _SPACE
            elif kind == _UNSPACED:
                continues = opened == kind and previous == _STACKER
            elif kind == _EMOJI:
                continues = opened == kind and previous == _JOINER
            else:
                continues = opened == kind and kind != _SIGN
            if not continues:
                starts[count] = index
                count += 1
                opened = kind
            ends[count - 1] = index + 1
        if kind != _JOINER or previous != _STACKER:
            previous = kind
    return starts[:count], ends[:count]


@compiled()
def _count_at_first(
    codes: NDArray[np.uint32], starts: NDArray[np.int64], ends: NDArray[np.int64]
) -> NDArray[np.int64]:
    """For each span, how often its spelling occurs if it is the first to have it, and otherwise 0."""
    bits = 1
    while 1 << bits < 2 * len(starts):
        bits += 1
    table = np.full(1 << bits, -1, dtype=np.int32)
    counts = np.zeros(len(starts), dtype=np.int64)
    for span in range(len(starts)):
        start, length = starts[span], ends[span] - starts[span]
        key = np.uint64(0)
        for index in range(start, start + length):
            key = (key + np.uint64(codes[index])) * np.uint64(0x9E3779B97F4A7C15)
        slot = np.int64(key >> np.uint64(64 - bits))
        while table[slot] >= 0:
            other = starts[table[slot]]
            if ends[table[slot]] - other == length:
                same = 0
                while same < length and codes[other + same] == codes[start + same]:
                    same += 1
                if same == length:
                    break
            slot = (slot + 1) & (len(table) - 1)
        if table[slot] < 0:
            table[slot] = span
        counts[table[slot]] += 1
    return counts
