"""What a model has trained on, as hashes, and keeping held-out texts out of a corpus."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, pairwise
from typing import Any, Literal

import numpy as np
import regex
from numpy.typing import NDArray

from pixlm.text.letters import RUN_LETTERS, Letters, in_batches
from pixlm.text.normalization import normalize

Flags = NDArray[np.bool_]
# A task's splits, a dev set that a model went on to learn from, or the lines of a corpus.
Use = Literal["train", "dev", "test", "learned-dev", "corpus"]
PASSAGES = "passages"
# What version 0.2.0 stored, by other rules: a task's splits, and both sides of DualGPT's pairs.
OLD_SPLITS, OLD_PAIRS = {"train": "train-0.2", "dev": "dev-0.2"}, "pairs-0.2"
# 32 MB for each group. Past that the smallest hashes are kept, which are a random sample.
MOST_BYTES = 1 << 25
# The share of matching passages at which a test text counts as seen, and a corpus line as held-out text.
_KNOWN_SHARE, _BARRED_SHARE = 0.8, 0.5
_PIECE_CHARACTERS = 1000
_FILTER_SHIFT = np.uint64(42)
_SENTENCE_END = regex.compile(r"(?<=[.!?]\s|[\p{Sentence_Terminal}--\p{ASCII}])", regex.V1)
_NO_LETTER = regex.compile(r"[\p{Z}\p{C}\p{P}]+")
# Within a paragraph, shorter sentences recur by chance.
_TELLING_LETTERS = 20


def _among(hashes: NDArray[Any], known: NDArray[Any]) -> Flags:
    if not len(known):
        return np.zeros(len(hashes), bool)
    return known.take(np.searchsorted(known, hashes), mode="clip") == hashes


def _merged(parts: list[NDArray[Any]]) -> NDArray[Any]:
    hashes = np.sort(np.concatenate(parts))
    distinct = np.delete(hashes, np.flatnonzero(hashes[1:] == hashes[:-1]))
    return distinct[: MOST_BYTES // hashes.itemsize]


def pieces_of(line: str, most: int = _PIECE_CHARACTERS) -> list[str]:
    """Split a long line into even parts, so that one known sentence does not exclude a whole document."""
    if len(line) <= most:
        return [line]
    cuts = np.linspace(0, len(line), len(line) // most + 2, dtype=int).tolist()
    return [line[start:end] for start, end in pairwise(cuts)]


@dataclass(frozen=True, eq=False)
class Seen:
    """The text that a model has seen, as sorted arrays of hashes.

    Each `Use` has a group for whole texts and their sentences. `PASSAGES` samples the text of corpora.
    """

    groups: Mapping[str, NDArray[Any]] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return any(len(hashes) for hashes in self.groups.values())

    def __deepcopy__(self, _: object) -> "Seen":
        return self

    @property
    def sampled(self) -> bool:
        """Whether there was too much text to remember it all."""
        return any(hashes.nbytes >= MOST_BYTES for hashes in self.groups.values())

    def adding(self, use: Use, texts: Iterable[str], running: bool = False) -> "Seen":
        """A copy that has also seen these texts. With `running`, it recognises excerpts of them too."""
        parts = defaultdict(list, {name: [hashes] for name, hashes in self.groups.items()})
        for letters in in_batches(texts):
            parts[use] += [letters.wholes, letters.sentences()[2]]
            if running:
                parts[PASSAGES].append(letters.passages()[1])
            for each in parts.values():
                if sum(hashes.nbytes for hashes in each) > 3 * MOST_BYTES:
                    each[:] = [_merged(each)]
        return Seen(
            {**self.groups, **{name: _merged(parts[name]) for name in (use, PASSAGES) if parts[name]}}
        )

    def has(self, use: Use, texts: Sequence[str], only_whole: bool = False) -> Flags:
        """For each text, whether it had this use, as a whole or through most of its sentences."""
        found = [np.zeros(0, bool)]
        for letters in in_batches(texts) if use in self.groups else ():
            known = _among(letters.wholes, self.groups[use])
            if not only_whole:
                starts, ends, hashes = letters.sentences()
                sizes = (ends - starts) * _among(hashes, self.groups[use])
                known |= 2 * np.bincount(letters.owners(starts), sizes, len(known)) > np.diff(letters.edges)
            found.append(known)
        flags = np.concatenate(found) if len(found) > 1 else np.zeros(len(texts), bool)
        if (old := self.groups.get(OLD_SPLITS.get(use, ""))) is not None:
            flags |= _among(from_hex(map(_old_row_key, texts)), old)
        if use == "train" and (old := self.groups.get(OLD_PAIRS)) is not None:
            flags |= np.array([_among(from_hex(_old_pair_keys([text])), old).any() for text in texts], bool)
        return flags

    def pretrained_on(self, texts: Sequence[str]) -> Flags:
        """For each text, whether it stood in a corpus, as a line or within lines."""
        flags = self.has("corpus", texts)
        if texts and PASSAGES in self.groups:
            flags |= np.concatenate([self.known_share(each) for each in in_batches(texts)]) >= _KNOWN_SHARE
        return flags

    def known_share(self, letters: Letters) -> NDArray[np.float64]:
        """For each text, the share of its passages that are remembered."""
        known, (owners, hashes) = self.groups[PASSAGES], letters.own_passages()
        if known.nbytes >= MOST_BYTES:
            owners, hashes = owners[hashes <= known[-1]], hashes[hashes <= known[-1]]
        count = len(letters.texts)
        return np.bincount(owners, _among(hashes, known), count) / np.bincount(owners, None, count).clip(1)


def from_hex(keys: Iterable[str]) -> NDArray[np.uint64]:
    return np.array([int(key, 16) for key in keys], np.uint64)


class Barred:
    """Finds held-out texts anywhere in a corpus, so that pre-training can leave those lines out."""

    def __init__(self, texts: Sequence[str]) -> None:
        letters = Letters([text for text in texts if text.strip()])
        self._wholes = np.sort(letters.wholes)
        self._seen = Seen({PASSAGES: _merged([letters.own_passages()[1]])})
        # The longer texts and sentences are searched for by the hash of their first letters.
        self._sought: set[bytes] = set()
        self._lengths: defaultdict[int, set[int]] = defaultdict(set)
        self._may_start = np.zeros(1 << (64 - int(_FILTER_SHIFT)), bool)
        for start, end in chain(pairwise(letters.edges), zip(*letters.sentences()[:2], strict=True)):
            if end - start >= RUN_LETTERS:
                self._sought.add(letters.between(start, end))
                self._lengths[int(letters.runs[start])].add(int(end - start))
                self._may_start[letters.runs[start] >> _FILTER_SHIFT] = True

    def found_in(self, texts: Iterable[str]) -> Flags:
        """For each of these consecutive texts, whether a barred one stands in it or runs through it."""
        return np.concatenate([np.zeros(0, bool), *map(self._found, in_batches(texts))])

    def _found(self, letters: Letters) -> Flags:
        # Matching passages find a text that cleaning has changed, for instance by removing a URL.
        found = _among(letters.wholes, self._wholes) | (self._seen.known_share(letters) > _BARRED_SHARE)
        starts, _, hashes = letters.sentences()
        found[letters.owners(starts[_among(hashes, self._wholes)])] = True
        for start in np.flatnonzero(self._may_start[letters.runs >> _FILTER_SHIFT]).tolist():
            for length in self._lengths.get(int(letters.runs[start]), ()):
                if letters.between(start, start + length) in self._sought:
                    first, last = letters.owners(np.array([start, start + length - 1]))
                    found[first : last + 1] = True
        return found


def without(lines: Iterable[str], flags: Iterable[bool], most: int = _PIECE_CHARACTERS) -> Iterator[str]:
    """What is left of each line, given a flag for each of its `pieces_of`."""
    dropped = iter(flags)
    return ("".join(piece for piece in pieces_of(line, most) if not next(dropped)) for line in lines)


def split_sentences(text: str) -> list[str]:
    """The sentences of a text in any script."""
    return [sentence for part in _SENTENCE_END.split(text) if (sentence := part.strip())]


def _old_pair_keys(texts: Iterable[str]) -> set[str]:
    """As pixlm 0.2.0 hashed DualGPT's pairs: the letters of each text, and of its longer sentences."""
    found = set()
    for text in texts:
        folded = normalize("NFC", text.casefold())
        parts = [_NO_LETTER.sub("", sentence) for sentence in split_sentences(folded)]
        found |= {"".join(parts), *(part for part in parts if len(part) >= _TELLING_LETTERS)}
    encoded = (letters.encode("utf-8", "surrogatepass") for letters in found if letters)
    return {hashlib.blake2b(letters, digest_size=6).hexdigest() for letters in encoded}


def _old_row_key(text: str) -> str:
    """As pixlm 0.2.0 hashed a task's rows: without regard to spacing or canonical form."""
    text = " ".join(normalize("NFC", text).split())
    return hashlib.blake2b(text.encode("utf-8", "surrogatepass"), digest_size=6).hexdigest()
