"""Raw text as pieces, the smallest stretches that words are made of, and the kinds of gap between them."""

import zlib
from collections import Counter
from collections.abc import Sequence
from itertools import chain, pairwise

import numpy as np
import regex
from numpy.typing import NDArray

from pixlm.text.examples import Words
from pixlm.text.scripts import SCRIPTS, TSHEGS, code_points, script_table
from pixlm.text.units import unit_spans

Hashes = NDArray[np.uint64]
Flags = NDArray[np.bool_]

# Marks that may stand for a space. Two Ethiopic word marks are a full stop, and one between digits a colon.
_SEPARATORS = {"\u1361": r"(?<!\u1361)\u1361(?!\u1361)(?!(?<=\d.)\d)", TSHEGS[0]: f"[{''.join(TSHEGS)}]"}
# A mark is part of the words if it ends this share of those in its script.
_KEPT_MARK_SHARE = 0.2
# Units are split further if this share of words start inside one, as the Tibetan genitive does.
_INNER_START_SHARE, _MOST_ENDINGS = 0.005, 40
_UNSPACED = r"[\p{lb=SA}\p{lb=ID}\p{lb=CJ}\p{Han}\p{Katakana}\p{Tibetan}\p{Javanese}\p{Balinese}]"
_ENDS_UNSPACED, _STARTS_UNSPACED = (regex.compile(form) for form in (rf"(?r){_UNSPACED}\Z", _UNSPACED))
# A Tibetan clause that ends in ka or ga is closed by a space, and not by a shad.
_BEFORE_TIBETAN_SPACE = regex.compile(r"\w[\u0f40\u0f42]\Z")
_SIGNS = regex.compile(r"[\p{P}\p{S}]+")
_LINE_BREAKS = code_points("\n\r\v\f\x85\u2028\u2029")


def mix(first: Hashes, second: Hashes | int) -> Hashes:
    """A hash of two hashes in order. Checkpoints depend on its exact values."""
    key = (first + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    return (key ^ (key >> np.uint64(29)) ^ np.asarray(second, np.uint64)) * np.uint64(0xD6E8FEB86659FD93)


def as_written(sentences: Sequence[list[str]]) -> list[Words]:
    """Each sentence with its raw text. If it has none, its words are joined as their script would join them.

    That is with spaces, except beside punctuation and in scripts that have none.
    """
    distinct = set(chain.from_iterable(words for words in sentences if not isinstance(words, Words)))
    signs = set(filter(_SIGNS.fullmatch, distinct))
    no_space_after, no_space_before = (
        signs.union(filter(edge.match, distinct)) for edge in (_ENDS_UNSPACED, _STARTS_UNSPACED)
    )
    no_space_after -= set(filter(_BEFORE_TIBETAN_SPACE.search, distinct))
    # Tibetan syllables that lost their tshegs would otherwise run together.
    if TSHEGS[0] in separators_of(sentences):
        no_space_after, no_space_before = (
            {word for word in each if word in signs or not regex.search(r"\p{Tibetan}", word)}
            for each in (no_space_after, no_space_before)
        )

    def written(words: list[str]) -> Words:
        parts = [a + " " * (a not in no_space_after and b not in no_space_before) for a, b in pairwise(words)]
        starts = np.cumsum([0, *map(len, parts)]).tolist()
        offsets = [(start, start + len(word)) for start, word in zip(starts, words, strict=False)]
        return Words(words, "".join(parts + words[-1:]), offsets)

    return [words if isinstance(words, Words) else written(words) for words in sentences]


def separators_of(sentences: Sequence[list[str]]) -> list[str]:
    """The marks that these words leave out, so that they stand for a space."""
    last = code_points(
        "".join(word[-1:] for word in chain.from_iterable(sentences) if word != "\u1361\u1361")
    )
    scripts = script_table()[last]
    return [
        mark
        for mark in _SEPARATORS
        if (last == ord(mark)).sum() <= _KEPT_MARK_SHARE * (scripts == script_table()[ord(mark)]).sum()
    ]


class Pieces:
    """The units of many texts end to end, with any of the `endings` split off.

    `separators` and U+200B count as white space. A gap has the number of the piece after it.
    """

    def __init__(self, texts: Sequence[str], separators: Sequence[str], endings: Sequence[str] = ()) -> None:
        self.texts, self.text = texts, "\n".join(texts)
        self.text_starts = np.cumsum([0, *(len(text) + 1 for text in texts)])
        spaced = self.text.replace("\u200b", " ")
        for mark in separators:
            spaced = regex.sub(_SEPARATORS[mark], " ", spaced) if mark in spaced else spaced
        codes = code_points(spaced)
        starts, ends = unit_spans(codes)
        cuts = [ends[:0]]
        for ending in endings:
            found = ends[ends - starts > len(ending)] - len(ending)
            for place, letter in enumerate(ending):
                found = found[codes[found + place] == ord(letter)]
            cuts.append(found)
        self.starts, self.ends = (np.sort(np.concatenate([edges, *cuts])) for edges in (starts, ends))

        def gaps_with(places: NDArray[np.int64]) -> Flags:
            return np.bincount(np.searchsorted(self.starts, places), minlength=len(self) + 1)[:-1] > 0

        self.opens_line = gaps_with(np.append(0, np.flatnonzero(np.isin(codes, _LINE_BREAKS))))
        firsts, which = np.unique(codes[self.starts], return_inverse=True)
        letters = [chr(code) for code in firsts.tolist()]
        self.classes = np.array([_class_of(letter) for letter in letters], np.uint64)[which]
        self.is_capital = np.array([letter.isupper() for letter in letters], bool)[which]
        self.is_spaced = self.starts > np.roll(self.ends, 1)

    def __len__(self) -> int:
        return len(self.starts)

    def gap_kinds(self, is_spaced: Flags | int) -> Hashes:
        """For each gap, a hash of the classes on its two sides, and of whether it is a space."""
        return mix(mix(np.roll(self.classes, 1), self.classes), np.asarray(is_spaced, np.uint64))

    def word_starts(self, sentences: Sequence[Words]) -> NDArray[np.int64]:
        """Where the words of these texts start in `text`."""
        starts = np.array([start for words in sentences for start, _ in words.offsets], np.int64)
        return starts + np.repeat(self.text_starts[:-1], [*map(len, sentences)])

    def openers(self, sentences: Sequence[Words]) -> Flags:
        """For each piece, whether one of these words starts with it or just before it."""
        starts = self.word_starts(sentences)
        following = np.searchsorted(self.starts, starts)
        between = starts >= np.append(0, self.ends)[following]
        return self.opens_line | np.isin(np.arange(len(self)), following[between])

    def common_endings(self, sentences: Sequence[Words]) -> list[str]:
        """The commonest ends of pieces that are words of their own. Empty if few words start in a piece."""
        starts = self.word_starts(sentences)
        around = np.searchsorted(self.starts, starts) - 1
        inside = starts < np.append(self.ends, 0)[around]
        spans = zip(starts[inside], self.ends[around[inside]], strict=True)
        counts = Counter(self.text[start:end] for start, end in spans)
        needed = counts.total() > _INNER_START_SHARE * len(starts)
        return [ending for ending, _ in counts.most_common(_MOST_ENDINGS * needed)]

    def words(self, opens: Flags | None = None) -> list[Words]:
        """The words of each text, given the pieces that open one. By default each piece is a word."""
        opens = np.ones(len(self), bool) if opens is None else opens
        starts, ends = self.starts[opens], self.ends[np.roll(opens, -1)]
        words = [self.text[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]
        bounds = np.searchsorted(starts, self.text_starts)
        before = np.repeat(self.text_starts[:-1], np.diff(bounds))
        offsets = list(zip((starts - before).tolist(), (ends - before).tolist(), strict=True))
        spans = zip(self.texts, pairwise(bounds.tolist()), strict=True)
        return [Words(words[first:last], text, offsets[first:last]) for text, (first, last) in spans]


def _class_of(letter: str) -> int:
    """Digits are one class, the letters of a script another, and each punctuation mark is its own."""
    name = "0" if letter.isdigit() else SCRIPTS[script_table()[ord(letter)]] if letter.isalpha() else letter
    return zlib.crc32(name.encode(errors="surrogatepass"))
