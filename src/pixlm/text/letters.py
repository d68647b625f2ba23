"""Hashes of the letters of many texts at once, blind to case, spacing and punctuation."""

import hashlib
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np
import regex
from numpy.typing import NDArray

from pixlm.text.normalization import normalize
from pixlm.text.scripts import CODE_POINTS, code_points

Hashes = NDArray[np.uint64]
Places = NDArray[np.intp]

# Shorter runs of letters, and shorter sentences, recur by chance.
RUN_LETTERS = 20
_SENTENCE_LETTERS = 10
# Of this many neighbouring runs, the one with the least hash stands for all ("winnowing").
_WINDOW = 8
_CHARACTERS_AT_ONCE = 1 << 19
_MULTIPLIER = 0x9E3779B97F4A7C15
_STOP = regex.compile(r"[\p{Sentence_Terminal}\N{TIBETAN MARK SHAD}]")
_UNKNOWN, _IGNORED, _LETTER, _SENTENCE_END = range(4)
# Filled in as characters are met.
_ROLES = np.zeros(CODE_POINTS, np.uint8)


def in_batches(texts: Iterable[str]) -> Iterator["Letters"]:
    batch, size = [], 0
    for text in texts:
        batch.append(text)
        size += len(text) + 1
        if size >= _CHARACTERS_AT_ONCE:
            yield Letters(batch)
            batch, size = [], 0
    if batch:
        yield Letters(batch)


def _roles(codes: NDArray[np.uint32]) -> NDArray[np.uint8]:
    roles = _ROLES.take(codes)
    if roles.all():
        return roles
    for code in np.unique(codes[roles == _UNKNOWN]).tolist():
        letter = unicodedata.category(chr(code)).startswith(("L", "M", "N", "Co", "Cn"))
        _ROLES[code] = _LETTER if letter else _SENTENCE_END if _STOP.match(chr(code)) else _IGNORED
    return _ROLES.take(codes)


def _digests(parts: Iterable[bytes]) -> Hashes:
    return np.frombuffer(b"".join([hashlib.sha256(part).digest()[:8] for part in parts]), "<u8")


class Letters:
    """The letters, marks and digits of some texts, end to end. Text `n` is `edges[n]` to `edges[n + 1]`."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.texts = texts
        folded = [text.casefold() for text in texts]
        # Most text is normal already, which is much quicker to find out.
        folded = [
            text if unicodedata.is_normalized("NFC", text) else normalize("NFC", text) for text in folded
        ]
        codes = code_points("".join(folded))
        roles = _roles(codes)
        kept = np.flatnonzero(roles == _LETTER)
        self.codes = codes[kept]
        self.edges = np.searchsorted(kept, np.cumsum([0, *map(len, folded)]))
        self._stops = np.searchsorted(kept, np.flatnonzero(roles == _SENTENCE_END))
        self._bytes = self.codes.tobytes()

    def between(self, start: int, end: int) -> bytes:
        return self._bytes[4 * start : 4 * end]

    def owners(self, places: Places) -> Places:
        """The number of the text that holds each of these letters."""
        return np.searchsorted(self.edges, places, "right") - 1

    @cached_property
    def wholes(self) -> Hashes:
        """A hash for each text. One with no letters, such as an emoticon, goes by what it does hold."""
        return _digests(
            self.between(*span) or "".join(text.split()).encode("utf-8", "surrogatepass")
            for text, span in zip(self.texts, pairwise(self.edges.tolist()), strict=True)
        )

    def sentences(self) -> tuple[Places, Places, Hashes]:
        """The start, end and hash of each sentence that is long enough to tell, and not a whole text."""
        cuts = np.union1d(self.edges, self._stops)
        at_edge = np.isin(cuts, self.edges)
        telling = (np.diff(cuts) >= _SENTENCE_LETTERS) & ~(at_edge[:-1] & at_edge[1:])
        starts, ends = cuts[:-1][telling], cuts[1:][telling]
        return starts, ends, _digests(map(self.between, starts.tolist(), ends.tolist()))

    @cached_property
    def runs(self) -> Hashes:
        """A polynomial hash of the `RUN_LETTERS` letters that start at each place, built by doubling."""
        by_length = {1: self.codes.astype(np.uint64)}
        for first, second in ((1, 1), (2, 2), (4, 4), (8, 8), (16, RUN_LETTERS - 16)):
            tails = by_length[second][first:]
            joined = by_length[first][: len(tails)] * np.uint64(pow(_MULTIPLIER, second, 1 << 64))
            by_length[first + second] = np.add(joined, tails, out=joined)
        hashes = by_length[RUN_LETTERS] * np.uint64(_MULTIPLIER)
        return hashes ^ (hashes >> np.uint64(29))

    @cached_property
    def _least(self) -> Hashes:
        least = self.runs
        for step in (1, 2, _WINDOW - 4):
            least = np.minimum(least[:-step], least[step:])
        return least

    def passages(self) -> tuple[Places, NDArray[np.uint32]]:
        """The place and hash of about one run in five. A text picks the same runs wherever it stands."""
        new = np.ones(len(self._least), bool)
        new[1:] = self._least[1:] != self._least[:-1]
        new[self.edges[self.edges < len(new)]] = True
        places = np.flatnonzero(new)
        return places, self._least[places].astype(np.uint32)

    def own_passages(self) -> tuple[Places, NDArray[np.uint32]]:
        """The text and hash of each passage that lies within one text."""
        places, hashes = self.passages()
        owners = self.owners(places)
        within = places + RUN_LETTERS + _WINDOW - 1 <= self.edges[owners + 1]
        return owners[within], hashes[within]
