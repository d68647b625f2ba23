"""What a model has trained on, as hashes, and keeping held-out texts out of a corpus."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, pairwise
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from pixlm.text.letters import RUN_LETTERS, Letters, in_batches
from pixlm.text.overlap import overlap_keys, spaced_key

Flags = NDArray[np.bool_]
# A task's splits, or the lines of a corpus.
Use = Literal["train", "dev", "test", "corpus"]
PASSAGES = "passages"
# What version 0.2.0 stored, by other rules: a task's splits, and both sides of DualGPT's pairs.
OLD_SPLITS, OLD_PAIRS = {"train": "train-0.2", "dev": "dev-0.2"}, "pairs-0.2"
# 32 MB for each group. Past that the smallest hashes are kept, which are a random sample.
MOST_BYTES = 1 << 25
# The share of a text's passages from which it counts as known, and from which a line is not trained on.
_KNOWN_SHARE, _BARRED_SHARE = 0.8, 0.5
_PIECE_CHARACTERS = 1000
_FILTER_SHIFT = np.uint64(42)


def _among(hashes: NDArray[Any], known: NDArray[Any]) -> Flags:
    if not len(known):
        return np.zeros(len(hashes), bool)
    return known.take(np.searchsorted(known, hashes), mode="clip") == hashes


def _merged(parts: list[NDArray[Any]]) -> NDArray[Any]:
    hashes = np.sort(np.concatenate(parts))
    distinct = np.delete(hashes, np.flatnonzero(hashes[1:] == hashes[:-1]))
    return distinct[: MOST_BYTES // hashes.itemsize]


def pieces_of(line: str, most: int = _PIECE_CHARACTERS) -> list[str]:
    """A long line in even parts, so that one known sentence does not condemn a whole document."""
    if len(line) <= most:
        return [line]
    cuts = np.linspace(0, len(line), len(line) // most + 2, dtype=int).tolist()
    return [line[start:end] for start, end in pairwise(cuts)]


@dataclass(frozen=True, eq=False)
class Seen:
    """Sorted hashes: of whole texts and their sentences by `Use`, and of the passages of running text."""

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
        """With these texts too. Of `running` text, any part of a line or two is known afterwards."""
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
        """For each text, whether it was so used: all of it, or sentences that make up most of it."""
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
            flags |= _among(from_hex(map(spaced_key, texts)), old)
        if use == "train" and (old := self.groups.get(OLD_PAIRS)) is not None:
            flags |= np.array([_among(from_hex(overlap_keys([text])), old).any() for text in texts], bool)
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
    """Texts that must not be pre-trained on, wherever in a corpus they stand."""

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
        # The share finds a text that cleaning has changed, as by taking out an address.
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
