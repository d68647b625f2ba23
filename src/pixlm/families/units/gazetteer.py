"""The entities of a tagger's training set, by the hashes of their pixels, as features of a word.

A CRF over nearby words cannot learn that a long name is known as a whole, or how often it was marked.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from pixlm.families.units.fingerprints import Hashes, extend
from pixlm.families.units.tables import HashTable
from pixlm.nn.crf import Indices
from pixlm.text.tag_schemes import Span

_LONGEST_ENTITY = 12
# A training sentence is matched only against the other parts of the training set, as a new one would be.
_PARTS = 100
# The share of a phrase's occurrences that were marked is rounded down to one of this many levels.
_LEVELS = 4
# Each feature is given this many times, so that it is learned sooner than the many features of spelling.
_COPIES = 3


class Gazetteer(HashTable):
    """For each known entity: the number of its usual type, and the level of how often it was marked."""

    def __init__(self) -> None:
        super().__init__(np.int32, 2)

    def features(self, words: Hashes, sentences: Indices) -> Hashes:
        """A row of features for each word. `sentences` gives where each sentence's words start."""
        starts, lengths, rows = self._matches(words, sentences)
        return _features(len(words), starts, lengths, *self.values[rows].T)

    def fit(self, words: Hashes, sentences: Indices, spans: Sequence[Sequence[Span]]) -> Hashes:
        """Learn the entities of the sentences, and return their words' features."""
        marked = {
            (int(first + span.start), span.end - span.start): span.type
            for first, own in zip(sentences[:-1], spans, strict=True)
            for span in own
            if span.end - span.start <= _LONGEST_ENTITY
        }
        phrases, types = [keys for _, keys in _phrases(words)], sorted(set(marked.values()))
        uses = Counter((phrases[length - 1][start], kind) for (start, length), kind in marked.items())
        # Of a phrase's types, the table keeps the first, which is the commonest.
        ranked = [(key, types.index(kind)) for (key, kind), _ in uses.most_common()]
        values = np.array([(kind, 0) for _, kind in ranked], np.int32).reshape(-1, 2)
        self.fill(np.array([key for key, _ in ranked], np.uint64), values)
        starts, lengths, rows = self._matches(words, sentences)
        is_marked = [each in marked for each in zip(starts.tolist(), lengths.tolist(), strict=True)]
        parts = (np.searchsorted(sentences, starts, "right") - 1) * _PARTS // len(spans)
        cells, shape = rows * np.int64(_PARTS) + parts, (len(self), _PARTS)
        hits, seen = (
            np.bincount(cells, each, len(self) * _PARTS).reshape(shape) for each in (is_marked, None)
        )
        self.values[:, 1] = _level(hits.sum(1), seen.sum(1))
        hits, seen = (counts.sum(1)[rows] - counts[rows, parts] for counts in (hits, seen))
        known = hits > 0
        found = starts, lengths, self.values[rows, 0], _level(hits, seen)
        return _features(len(words), *(each[known] for each in found))

    def _matches(self, words: Hashes, sentences: Indices) -> tuple[Indices, Indices, Indices]:
        """The start, length and row of each known entity within a sentence, the shorter ones first."""
        room = np.repeat(sentences[1:], np.diff(sentences)) - np.arange(len(words))
        found = []
        for length, keys in _phrases(words):
            rows = self.find(keys)
            starts = np.flatnonzero((rows >= 0) & (room >= length))
            found.append([starts, np.full(len(starts), length), rows[starts]])
        starts, lengths, rows = np.concatenate(found, 1)
        return starts, lengths, rows


def _phrases(words: Hashes) -> Iterator[tuple[int, Hashes]]:
    """For each length, the hash of the phrase that starts at each word."""
    keys = words
    for length in range(1, _LONGEST_ENTITY + 1):
        yield length, keys
        keys = extend(keys, np.roll(words, -length))


def _level(hits: NDArray[np.number], seen: NDArray[np.number]) -> Indices:
    return (_LEVELS * hits / (seen + 0.5)).astype(np.int64)


def _features(words: int, starts: Indices, lengths: Indices, types: Indices, levels: Indices) -> Hashes:
    """For each word's longest match: its type and the word's place in it, with and without its level."""
    match = np.repeat(np.arange(len(starts)), lengths)
    offsets = np.arange(len(match)) - (np.cumsum(lengths) - lengths)[match]
    places = 1 + 4 * types[match] + 2 * (offsets == 0) + (offsets == lengths[match] - 1)
    # Longer matches come later, so each word's last entry is its longest.
    last = np.full(words, -1)
    np.maximum.at(last, starts[match] + offsets, np.arange(len(match)))
    place, level = np.append(places, 0)[last], np.append(levels[match], 0)[last]
    codes = np.stack([place * (_LEVELS + 1), place * (_LEVELS + 1) + 1 + level], 1).astype(np.uint64)
    return np.hstack([extend(codes, np.uint64(copy)) for copy in range(_COPIES)])
