"""Removing characters from lines, and dropping lines in a foreign script, in one compiled pass."""

import re
from collections.abc import Collection, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray

from pixlm.text.compiled import compiled
from pixlm.text.scripts import (
    CODE_POINTS,
    NEUTRAL_SCRIPTS,
    SCRIPTS,
    code_points,
    from_code_points,
    script_table,
)

# ASCII only, because scripts without spaces run straight on after an address.
_ADDRESS = re.compile(
    r"(?:https?://|ftp://|www\.(?<![A-Za-z]www\.)|Https?://|HTTPS?://|Www\.|WWW\.)[!#-;=?-~]*[A-Za-z0-9/=_#]"
)
PRIVATE_SCRIPT = "Zzzz"
_EVERY = slice(None)
REMOVALS = ("surrogates", "private-use", "undrawable", "urls", "emoji", "latin", "spaces")
# A character's fate is the index of the reason for removing it, or `_STAYS`.
_STAYS = len(REMOVALS)
_SURROGATE, _PRIVATE, _UNDRAWABLE, _URL, _EMOJI, _LATIN, _SPARE_SPACE = range(_STAYS)
# Its role says how it affects its neighbours, and whether it counts for or against its line's script.
_OTHER, _SPACE, _OWN, _OWN_ALPHABETIC, _FOREIGN, _ATTACHED, _PICTOGRAPH = range(7)
# These scripts use Latin letters inside words, as Ossetian does with æ.
_ALPHABETS = ("Cyrl", "Grek", "Armn", "Geor")
_EMOJI_STYLE, _KEYCAP, _NEWLINE = 0xFE0F, 0x20E3, 0x0A


@cache
def _matching(pattern: str) -> NDArray[np.intp]:
    """The code points in a character class; those used here all lie in the first two planes."""
    planes = from_code_points(np.arange(0x20000))
    return np.array([ord(character) for character in regex.findall(pattern, planes)])


def in_scripts(scripts: Collection[str], codes: NDArray[np.intp] | slice = _EVERY) -> NDArray[np.bool_]:
    """For each code point, whether it is in one of the scripts."""
    return np.array([script in scripts for script in (*SCRIPTS, "unassigned")])[
        _scripts_and_unassigned()[codes]
    ]


@cache
def _scripts_and_unassigned() -> NDArray[np.uint8]:
    """`script_table`, but with unassigned code points apart from private-use ones, which can be letters."""
    private = SCRIPTS.index(PRIVATE_SCRIPT)
    table = np.where(script_table() == private, np.uint8(len(SCRIPTS)), script_table())
    table[0xE000:0xF900] = table[0xF0000:] = private
    return table


class CodedLines(NamedTuple):
    """Lines in the form that is quickest to store and to clean."""

    codes: NDArray[np.unsignedinteger]  # each line's code points and a line feed, in the narrowest type
    sizes: NDArray[np.int64]
    urls: list[tuple[int, int]]  # their starts and ends in `codes`

    @classmethod
    def of(cls, lines: Sequence[str]) -> "CodedLines":
        text = "\n".join([*lines, ""])
        codes, sizes = code_points(text), np.fromiter(map(len, lines), np.int64, len(lines))
        urls = [match.span() for match in _ADDRESS.finditer(text)]
        return cls(codes.astype(np.min_scalar_type(codes.max(initial=0))), sizes, urls)

    def count_into(self, counts: NDArray[np.int64]) -> None:
        """Add to the count of each code point, outside URLs."""
        _count(self.codes.astype(np.uint32), np.array(self.urls, np.int64).reshape(-1, 2), counts)


@compiled()
def _count(codes: NDArray[np.uint32], gaps: NDArray[np.int64], counts: NDArray[np.int64]) -> None:
    for code in codes:
        counts[code] += 1
    for start, end in gaps:
        for code in codes[start:end]:
            counts[code] -= 1


class CharacterFilter:
    """Applies those of the named `filters` that work on characters, for a corpus written in `scripts`."""

    def __init__(
        self, scripts: Collection[str], filters: Collection[str], drawable: NDArray[np.bool_]
    ) -> None:
        self._filters = filters
        roles = np.where(in_scripts(set(SCRIPTS) - NEUTRAL_SCRIPTS), np.uint8(_FOREIGN), np.uint8(_OTHER))
        roles[in_scripts(scripts)] = _OWN
        roles[in_scripts(set(scripts) & set(_ALPHABETS))] = _OWN_ALPHABETIC
        roles[in_scripts({"Zinh"})] = _ATTACHED
        roles[0xE0020:0xE0080] = _ATTACHED  # the tags that spell a region's flag
        roles[_matching(r"[\s\x1c-\x1f]")] = _SPACE

        fates = np.full(CODE_POINTS, _STAYS, np.uint8)
        if "undrawable" in filters:
            fates[~drawable & (roles != _SPACE)] = _UNDRAWABLE
            fates[0xFFFD] = _UNDRAWABLE  # it has a glyph, but stands for a character that was lost
        if "latin" in filters:
            fates[in_scripts({"Latn"})] = _LATIN
        if "emoji" in filters:
            # ©, ™, ↔ and the like are emoji only when a selector says so; legacy fonts put letters there.
            pictographs = _matching(r"[\p{Extended_Pictographic}\p{Emoji_Presentation}]")
            roles[pictographs] = roles[[ord(key) for key in "#*0123456789"]] = _PICTOGRAPH
            fates[pictographs[pictographs >= 0x2600]] = fates[_matching(r"\p{Emoji_Presentation}")] = _EMOJI
        if "private-use" in filters:
            fates[in_scripts({PRIVATE_SCRIPT})] = _PRIVATE
        fates[0xD800:0xE000] = _SURROGATE if "surrogates" in filters else _STAYS
        self._roles, self._fates = roles, fates

    def __call__(self, lines: CodedLines) -> tuple[list[str], NDArray[np.bool_], NDArray[np.int64]]:
        """The cleaned lines, which of them are in a foreign script, and each one's counts by `REMOVALS`."""
        codes = lines.codes.astype(np.uint32)
        fates = self._fates.take(codes)
        for start, end in lines.urls if "urls" in self._filters else ():
            fates[start:end] = _URL
        kept, foreign, removed = _clean(codes, fates, self._roles, len(lines.sizes))
        # UTF-8 cannot hold a surrogate, so one that was not removed becomes U+FFFD.
        return (
            str(kept.data, "utf-32-le", "replace").split("\n")[:-1],
            foreign & ("script" in self._filters),
            removed,
        )


@compiled()
def _clean(
    codes: NDArray[np.uint32], fates: NDArray[np.uint8], roles: NDArray[np.uint8], n_lines: int
) -> tuple[NDArray[np.uint32], NDArray[np.bool_], NDArray[np.int64]]:
    """The code points that stay, which lines are mostly foreign, and each line's removals by reason."""
    kept = np.empty(len(codes), np.uint32)
    foreign = np.zeros(n_lines, np.bool_)
    removed = np.zeros((n_lines, _STAYS), np.int64)
    size = line = line_start = own_minus_foreign = latin_end = 0
    last, borrowed = _STAYS, False
    for index in range(len(codes)):
        code, fate = codes[index], int(fates[index])
        role = roles[code]
        if code == _NEWLINE:
            while size > line_start and roles[kept[size - 1]] == _SPACE:
                size -= 1
                removed[line, _SPARE_SPACE] += 1
            kept[size] = code
            foreign[line] = own_minus_foreign < 0
            size += 1
            line, line_start, own_minus_foreign, last = line + 1, size, 0, _STAYS
            continue

        if fate == _LATIN:
            if index >= latin_end:
                latin_end = index
                while fates[latin_end] == _LATIN:
                    latin_end += 1
                before = roles[codes[index - 1]] if index else _OTHER
                borrowed = before == _OWN_ALPHABETIC or roles[codes[latin_end]] == _OWN_ALPHABETIC
            if borrowed:
                fate, role = _STAYS, _OTHER
        elif role == _ATTACHED and last in (_EMOJI, _LATIN):
            fate = last
        elif role == _PICTOGRAPH and fate != _URL and codes[index + 1] in (_EMOJI_STYLE, _KEYCAP):
            fate = _EMOJI
        elif role == _SPACE and (size == line_start or (last != _STAYS and roles[kept[size - 1]] == _SPACE)):
            fate = _SPARE_SPACE

        if fate != _URL and _OWN <= role <= _FOREIGN:
            weight = 1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000)
            own_minus_foreign += -weight if role == _FOREIGN else weight
        if fate == _STAYS:
            kept[size] = code
            size += 1
        else:
            removed[line, fate] += 1
        last = fate
    return kept[:size], foreign, removed
