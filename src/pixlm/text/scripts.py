"""Which script each character belongs to, as ISO 15924 codes such as `Tibt`."""

import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import cache
from itertools import islice

import numpy as np
from fontTools.unicodedata import Scripts
from numpy.typing import NDArray

CODE_POINTS = 0x110000
SCRIPTS: tuple[str, ...] = tuple(sorted(set(Scripts.VALUES)))
# Common, inherited and unassigned characters say nothing about a text's script.
NEUTRAL_SCRIPTS = frozenset({"Zyyy", "Zinh", "Zzzz"})
# The dot that closes a Tibetan syllable, and its non-breaking form.
TSHEGS = ("\u0f0b", "\u0f0c")
_TEXTS_AT_ONCE = 1024


def code_points(text: str) -> NDArray[np.uint32]:
    """A read-only array of the text's code points, lone surrogates included."""
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), dtype=np.uint32)


def from_code_points(codes: NDArray[np.integer]) -> str:
    return codes.astype("<u4").tobytes().decode("utf-32-le", "surrogatepass")


def is_right_to_left(text: str) -> bool:
    """Whether the first letter is written from right to left, which decides the direction of a line."""
    letters = (kind for kind in map(unicodedata.bidirectional, text) if kind in ("L", "R", "AL"))
    return next(letters, "L") != "L"


def character_counts(texts: Iterable[str]) -> NDArray[np.int64]:
    """How often each code point occurs."""
    counts, rest = np.zeros(CODE_POINTS, np.int64), iter(texts)
    while batch := list(islice(rest, _TEXTS_AT_ONCE)):
        found = np.bincount(code_points("".join(batch)))
        counts[: len(found)] += found
    return counts


@cache
def script_table() -> NDArray[np.uint8]:
    """For each code point, the index of its script in `SCRIPTS`."""
    index = {script: number for number, script in enumerate(SCRIPTS)}
    values = np.array([index[script] for script in Scripts.VALUES], dtype=np.uint8)
    return np.repeat(values, np.diff([*Scripts.RANGES, CODE_POINTS]))


def script_counts(text: str) -> Counter[str]:
    """Characters by script, leaving out the neutral ones."""
    return _named(np.bincount(script_table()[code_points(text)]))


def by_script(characters: NDArray[np.intp]) -> Counter[str]:
    """Like `script_counts`, from an array of counts by code point."""
    return _named(np.bincount(script_table()[: len(characters)], weights=characters))


def _named(counts: NDArray[np.number]) -> Counter[str]:
    found = {SCRIPTS[number]: int(counts[number]) for number in np.flatnonzero(counts)}
    return Counter({script: count for script, count in found.items() if script not in NEUTRAL_SCRIPTS})


def script_name(script: str) -> str:
    """`Ol Chiki` for `Olck`."""
    return Scripts.NAMES.get(script, script).replace("_", " ")
