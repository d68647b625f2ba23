"""Cutting raw text into words as a task's training data was cut.

A kind of gap that the data always cuts, or never, is settled by that rule. The others, such as those between
Khmer clusters, go to a logistic regression over the pieces around the gap and the training words that fit
there (Neubig et al. 2011). It knows a piece by a hash of its pixels, or by its text if there is no renderer.
"""

import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields
from itertools import combinations, pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pixlm.errors import PixlmError
from pixlm.render.renderer import Renderer
from pixlm.text.compiled import compiled
from pixlm.text.examples import Words
from pixlm.text.pieces import Flags, Hashes, Pieces, as_written, mix, separators_of
from pixlm.text.units import identity

Indices = NDArray[np.int64]
Levels = NDArray[np.uint8]
Costs = NDArray[np.float64]
# Its file, and the key of `config.json` that says whether a checkpoint has one.
SPLITTER_FILE, SPLITTER_KEY = "splitter.npz", "pixlm_splitter"
# A kind of gap has a rule if no more than this share of its cases break it.
_EXCEPTIONS = 0.001
# The runs of pieces that are features of a gap, as the offsets of their first and last from the one after it.
_RUNS = [(first, first + size) for size in range(3) for first in range(-3, 3 - size)] + [(-2, 1)]
_CLASS_RUNS = [(-1, 0), (-2, 0), (-1, 1), (-2, 1)]
_REACH, _LONGEST_WORD, _LENGTH_BINS = 3, 16, 7
# A known word's level rises with how often it was a word, and with what share of its occurrences that is.
_COUNT_STEPS, _SHARE_STEPS = [2, 5], [0.1, 0.35, 0.65, 0.9]
# A word costs this less the log of its count, and a piece outside any known word the second.
_WORD_COST, _UNKNOWN_COST = 12.0, 16.0
_MARGIN_STEPS = [-24, -16, -12, -9, -6, -4, -2, 0, 2, 4, 8, 12, 20, 1000]
_FOLDS, _EPOCHS, _RATE, _FEATURE_DROPOUT = 4, 10, 0.1, 0.3
_MOST_BITS, _LEAST_WEIGHT, _LEAST_UPDATES = 22, 0.01, 20_000
_RENDERED_AT_ONCE = 2000


@dataclass
class Splitter:
    """What a model that reads words has learned about where they start."""

    # The arguments of `Pieces`.
    separators: Sequence[str]
    endings: Sequence[str]
    # The kinds of gap that are never cut, and those that the regression decides. Any other is cut.
    joined: Hashes = field(default_factory=lambda: np.zeros(0, np.uint64))
    doubtful: Hashes = field(default_factory=lambda: np.zeros(0, np.uint64))
    # The sorted hashes of the training words and of their beginnings, and how often each is not a word and
    # is one.
    known: Hashes = field(default_factory=lambda: np.zeros(0, np.uint64))
    counts: Indices = field(default_factory=lambda: np.zeros(0, np.int64))
    weights: NDArray[np.float16] = field(default_factory=lambda: np.zeros(0, np.float16))

    @classmethod
    def without_rules(cls, written: Sequence[Words]) -> "Splitter":
        """One that cuts at every piece, and whose pieces are fine enough for these words."""
        separators = separators_of(written)
        return cls(separators, Pieces([words.text for words in written], separators).common_endings(written))

    @classmethod
    def learn(cls, sentences: Sequence[list[str]], renderer: Renderer | None) -> "Splitter":
        self = cls.without_rules(written := as_written(sentences))
        pieces = self.pieces([words.text for words in written])
        opens = pieces.openers(written)
        self._learn_rules(pieces, opens)
        # Where words may hold spaces, the gaps without one teach the regression too.
        kinds = np.isin([pieces.gap_kinds(pieces.is_spaced), pieces.gap_kinds(1)], self.doubtful)
        if len(gaps := np.flatnonzero(kinds.any(0) & ~pieces.opens_line)):
            self._learn_regression(_Lines(pieces, renderer), opens, gaps)
        return self

    def _learn_rules(self, pieces: Pieces, opens: Flags) -> None:
        cut, kinds = opens & ~pieces.opens_line, pieces.gap_kinds(pieces.is_spaced)
        found, first, joins = np.unique(kinds[~opens], return_index=True, return_counts=True)
        is_spaced = pieces.is_spaced[~opens][first]
        # Files of words do not show where spaces stood, so every cut counts against joining across one.
        cuts = np.sort(np.append(kinds[cut & ~pieces.is_spaced], pieces.gap_kinds(1)[cut]))
        share = joins / (joins + np.searchsorted(cuts, found, "right") - np.searchsorted(cuts, found))
        always = (share >= 1 - _EXCEPTIONS) & ~is_spaced
        self.joined, self.doubtful = found[always], found[~always & (share > _EXCEPTIONS)]

    def _learn_regression(self, lines: "_Lines", opens: Flags, gaps: Indices) -> None:
        first = lines.places[opens]
        sizes = np.diff(np.flatnonzero(opens), append=len(opens))
        size_at = np.zeros(len(lines.hashes), np.int64)
        size_at[first] = sizes
        keys, beginnings = np.zeros(len(first), np.uint64), []
        for size in range(1, _LONGEST_WORD + 1):
            first, keys, sizes = (each[sizes >= size] for each in (first, keys, sizes))
            beginnings.append(keys := mix(keys, lines.hashes[first + size - 1]))
        self.known = np.unique(np.concatenate(beginnings))
        starts, sizes, rows = lines.matches(self.known)
        # A line sees only the words of other lines, or else every training word would be a known one.
        folds = np.searchsorted(lines.line_starts, starts, "right") % _FOLDS
        counts = np.zeros((2, len(self.known), _FOLDS), np.int64)
        np.add.at(counts, ((size_at[starts] == sizes).astype(int), rows, folds), 1)
        self.counts = counts.sum(2)
        elsewhere = self.counts[:, rows] - counts[:, rows, folds]
        self.weights = np.zeros(1 << min(_MOST_BITS, 8 + len(gaps).bit_length()), np.float16)
        slots = np.stack([*map(self._slots, lines.features(gaps, starts, sizes, rows, elsewhere))], 1)
        epochs = max(_EPOCHS, _LEAST_UPDATES // len(gaps))
        weights = _fit(slots, opens[gaps], len(self.weights), epochs)
        self.weights[:] = np.where(np.abs(weights) < _LEAST_WEIGHT, 0, weights)

    def _slots(self, features: Hashes) -> NDArray[np.int32]:
        return (features >> np.uint64(65 - len(self.weights).bit_length())).astype(np.int32)

    def pieces(self, texts: Sequence[str]) -> Pieces:
        return Pieces(texts, self.separators, self.endings)

    def log_odds(self, pieces: Pieces, renderer: Renderer | None) -> NDArray[np.float32]:
        """For each piece, the log odds that it opens a word. They are infinite where a rule decides."""
        kinds = np.where(pieces.opens_line, 0, pieces.gap_kinds(pieces.is_spaced))
        odds = np.where(np.isin(kinds, self.joined), -np.inf, np.inf).astype(np.float32)
        if len(gaps := np.flatnonzero(np.isin(kinds, self.doubtful))):
            lines, weights = _Lines(pieces, renderer, gaps), self.weights.astype(np.float32)
            starts, sizes, rows = lines.matches(self.known)
            features = lines.features(gaps, starts, sizes, rows, self.counts[:, rows])
            odds[gaps] = sum(weights[self._slots(each)] for each in features)
        return odds

    def split(self, texts: Sequence[str], renderer: Renderer | None) -> list[Words]:
        pieces = self.pieces(texts)
        return pieces.words(self.log_odds(pieces, renderer) >= 0)

    def write(self, folder: Path) -> dict[str, Any]:
        """Write its file, and return the part that belongs in `config.json`."""
        arrays = {each.name: np.asarray(getattr(self, each.name)) for each in fields(self)}
        np.savez_compressed(folder / SPLITTER_FILE, allow_pickle=False, **arrays)
        return {SPLITTER_KEY: True}

    @classmethod
    def read(cls, folder: Path) -> "Splitter":
        try:
            with (folder / SPLITTER_FILE).open("rb") as file:
                arrays: dict[str, Any] = dict(np.lib.npyio.NpzFile(file))
            return cls(**arrays | {name: arrays[name].tolist() for name in ("separators", "endings")})
        except (FileNotFoundError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error):
            raise PixlmError(
                f"{folder / SPLITTER_FILE} is missing or damaged. Restore it from a copy of the model."
            ) from None


class _Lines:
    """The hashes of pieces, with zeros around each line so that no feature reaches into another."""

    def __init__(self, pieces: Pieces, renderer: Renderer | None, gaps: Indices | None = None) -> None:
        """With `gaps`, only the lines that hold one of them are read."""
        numbers = np.cumsum(pieces.opens_line)
        self.places = np.arange(len(pieces)) + _REACH * numbers
        self.line_starts = self.places[pieces.opens_line]
        self.hashes, self.classes = np.zeros((2, self.places[-1] + 1 + _REACH), np.uint64)
        self.classes[self.places] = mix(pieces.classes, pieces.is_capital.astype(np.uint64))
        wanted = slice(None) if gaps is None else np.isin(numbers, numbers[gaps])
        spans = zip(pieces.starts[wanted].tolist(), pieces.ends[wanted].tolist(), strict=True)
        seen: dict[str, int] = {}
        which = [seen.setdefault(pieces.text[start:end], len(seen)) for start, end in spans]
        self.hashes[self.places[wanted]] = np.fromiter(_hashes(list(seen), renderer), np.uint64)[which]

    def matches(self, known: Hashes) -> tuple[Indices, Indices, Indices]:
        """Every run of pieces that is among the `known`: its start, its size and its row there."""
        starts, found = np.flatnonzero(self.hashes), []
        keys = np.zeros(len(starts), np.uint64)
        for size in range(1, _LONGEST_WORD + 1):
            keys = mix(keys, self.hashes[starts + size - 1])
            rows = np.searchsorted(known, keys) % len(known)
            starts, keys, rows = (each[known[rows] == keys] for each in (starts, keys, rows))
            found.append((starts, np.full(len(starts), size), rows))
        starts, sizes, rows = map(np.concatenate, zip(*found, strict=True))
        return starts, sizes, rows

    def features(
        self, gaps: Indices, starts: Indices, sizes: Indices, rows: Indices, counts: Indices
    ) -> Iterator[Hashes]:
        """Each feature in turn, for all the gaps. The other arguments describe the `matches`."""
        places = self.places[gaps]
        runs = [(self.hashes, run) for run in _RUNS] + [(self.classes, run) for run in _CLASS_RUNS]
        for number, (values, (first, last)) in enumerate(runs):
            keys = np.full(len(places), number, np.uint64)
            for offset in range(first, last + 1):
                keys = mix(keys, values[places + offset])
            yield keys
        # Those that are words, from left to right.
        order = np.flatnonzero(counts[1])[np.argsort(starts[counts[1] > 0], kind="stable")]
        starts, sizes, rows, counts = (each[..., order] for each in (starts, sizes, rows, counts))
        levels = _levels(*counts)
        words = _known_words(len(self.hashes), starts, sizes, levels)[:, :, places]
        # Whole numbers add up exactly, so a text is cut alike whatever texts come before it.
        costs = np.round(_WORD_COST - np.log(counts[1]))
        margins, best = _likeliest_words(len(self.hashes), starts, sizes, costs)
        margin = np.digitize(margins[places], _MARGIN_STEPS)
        names, shapes = (np.append(each, 0)[best[:, places]] for each in (1 + rows, 16 * sizes + levels))
        path = [
            margin,
            *names,
            *(margin + 32 * shapes),
            (names[0] << 32) + names[1],
            512 * shapes[0] + shapes[1],
        ]
        pairs = [256 * a + b for a, b in combinations(words[:, -1].astype(np.uint16), 2)]
        for number, values in enumerate([*words.reshape(-1, len(places)), *pairs, *path], len(runs)):
            yield mix(np.full(1, number, np.uint64), values)


def _hashes(texts: list[str], renderer: Renderer | None) -> Iterator[int]:
    if renderer is None:
        yield from (1 + zlib.crc32(identity(text).encode(errors="surrogatepass")) for text in texts)
        return
    for first in range(0, len(texts), _RENDERED_AT_ONCE):
        batch = renderer.batch(texts[first : first + _RENDERED_AT_ONCE])
        ends = [0, *np.cumsum(batch.lengths).tolist()]
        yield from (1 + zlib.crc32(batch.patches[start : end - 1].data) for start, end in pairwise(ends))


def _levels(as_part: NDArray[Any], as_word: NDArray[Any]) -> Levels:
    share = np.digitize(as_word / np.maximum(as_word + as_part, 1), _SHARE_STEPS)
    return (1 + share * (len(_COUNT_STEPS) + 1) + np.digitize(as_word, _COUNT_STEPS)).astype(np.uint8)


@compiled()
def _likeliest_words(length: int, starts: Indices, sizes: Indices, costs: Costs) -> tuple[Costs, Indices]:
    """What a cut at each gap saves on the cheapest way to spell the text with these words.

    Also the words, or -1, that end at, start at and pass the gap on the cheapest ways to cut it and not to.
    """
    before = np.full(length + 1, np.inf)
    after, passing = before.copy(), before.copy()
    best, firsts = np.full((3, length + 1), -1), np.searchsorted(starts, np.arange(length + 1))
    before[0] = after[length] = 0
    for place in range(length):
        if before[place] + _UNKNOWN_COST < before[place + 1]:
            before[place + 1], best[0, place + 1] = before[place] + _UNKNOWN_COST, -1
        for word in range(firsts[place], firsts[place + 1]):
            end = place + sizes[word]
            if before[place] + costs[word] < before[end]:
                before[end], best[0, end] = before[place] + costs[word], word
    for place in range(length - 1, -1, -1):
        after[place] = after[place + 1] + _UNKNOWN_COST
        for word in range(firsts[place], firsts[place + 1]):
            cost = costs[word] + after[place + sizes[word]]
            if cost < after[place]:
                after[place], best[1, place] = cost, word
            for inside in range(place + 1, place + sizes[word]):
                if before[place] + cost < passing[inside]:
                    passing[inside], best[2, inside] = before[place] + cost, word
    return passing - before - after, best


@compiled()
def _known_words(length: int, starts: Indices, sizes: Indices, levels: Levels) -> Levels:
    """The highest level of the known words that start at, end at and pass each gap, by their size.

    After the sizes comes one more row, with the size and the level of the longest such word.
    """
    found = np.zeros((3, _LENGTH_BINS + 1, length), np.uint8)
    for match in range(len(starts)):
        start, end, level = starts[match], starts[match] + sizes[match], levels[match]
        size = min(sizes[match], _LENGTH_BINS) - 1
        for place in range(start, end + 1):
            role = found[0 if place == start else 1 if place == end else 2]
            role[size, place] = max(role[size, place], level)
            role[-1, place] = max(role[-1, place], 16 * size + level)
    return found


@compiled(fastmath=True)
def _fit(slots: NDArray[np.int32], opens: Flags, size: int, epochs: int) -> NDArray[np.float32]:
    """Logistic regression by AdaGrad with feature dropout, averaged over the later epochs."""
    np.random.seed(0)
    weights, squares = np.zeros(size, np.float32), np.full(size, 0.1, np.float32)
    mean, kept = np.zeros(size, np.float32), np.empty(slots.shape[1], np.int32)
    for epoch in range(epochs):
        for gap in np.random.permutation(len(slots)):
            count, total = 0, 0.0
            for slot in slots[gap]:
                kept[count] = slot
                count += np.random.random() >= _FEATURE_DROPOUT
            for slot in kept[:count]:
                total += weights[slot]
            gradient = 0.5 + 0.5 * np.tanh(0.5 * total / (1 - _FEATURE_DROPOUT)) - opens[gap]
            for slot in kept[: count * (abs(gradient) > 1e-3)]:
                squares[slot] += gradient**2
                weights[slot] -= _RATE * gradient / np.sqrt(squares[slot])
        if epoch >= epochs // 2:
            mean += weights / np.float32(epochs - epochs // 2)
    return mean
