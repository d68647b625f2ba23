"""What the model learns of a language by counting: vectors at two reaches, and how common each hash is."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, eye_array, hstack

from pixlm.families.units.contrast import refined
from pixlm.families.units.cooccurrence import Reach, Vectors, context_vectors, window_vectors
from pixlm.families.units.counts import LEAST_COUNT, CountedText, commonest
from pixlm.families.units.fingerprints import INSIDE, PREFIX, Hashes, Units, count_in_stretches
from pixlm.families.units.tables import HashTable, HostArrays, sum_rows, times, unit_length

# Positions among a counted text's terms, and after them its windows.
Indices = NDArray[np.int64]
# A term's own vector counts as much as the one from its windows once it has occurred this often.
_TRUSTED_COUNT = 5
# A rarer term of a small later corpus is better served by the windows that the earlier one taught.
_LEAST_COUNT_IN_A_SMALLER_CORPUS = 10
# The most terms and windows with a row in each table. They bound a checkpoint's size.
_MOST_NEAR_TERMS, _MOST_NEAR_WINDOWS = 30_000, 200_000
_MOST_TOPIC_TERMS, _MOST_TOPIC_WINDOWS = 80_000, 70_000
_MOST_RARITIES = 160_000
# The most terms that the windows' vectors are fitted to, which bounds memory.
_MOST_TEACHING_TERMS = 400_000
# In pixels, for each place in a unit: the windows that are wide enough to be a word's stem.
_NARROWEST_STEM = {PREFIX: 24, INSIDE: 32}
# In a text's topic vector, a term that makes up this share of the corpus has half the weight of a rare one.
_COMMON_SHARE = 2e-3
# Inverse document frequencies are those that texts of this many units would have.
_UNITS_IN_A_DOCUMENT = 30
NEAR = Reach(units=2, ordered=True, contexts=3_000, most_occurrences=20_000)
WIDE = Reach(units=100, ordered=False, contexts=12_000, most_occurrences=250)
# Topic vectors of this many short passages are kept, as unlabelled examples for a classifier.
_PASSAGES, _UNITS_IN_A_PASSAGE = 8_000, 20
# Vectors are rounded to whole numbers up to these. Compressed, they then take five to six bits and four.
_LARGEST_NEAR, _LARGEST_TOPIC, _PASSAGE_LENGTH = 63, 31, 63


class UnitVectors(HashTable):
    """Vectors of units, pairs and windows, in a byte for each number. Their scale has no meaning."""

    def __init__(self, width: int, largest: int = 127) -> None:
        super().__init__(np.int8, width)
        self._largest = largest

    def of_units(self, units: Units) -> Vectors:
        """For each distinct unit its own vector or, if it has none, the one that its windows add up to."""
        rows = self.find(units.hashes)
        windows, bounds = units.some_windows(np.repeat(rows < 0, np.diff(units.window_bounds)))
        found = self.find(windows)
        known = count_in_stretches(found >= 0, bounds)
        scales = np.repeat(1 / np.sqrt(np.maximum(known, 1, dtype=np.float32)), np.diff(bounds))
        vectors = sum_rows(self.values, found, scales, bounds)
        vectors[rows >= 0] = self.values[rows[rows >= 0]]
        return vectors

    def learn(self, keys: Hashes, vectors: Vectors, counts: NDArray[Any], share: float) -> None:
        """Add these vectors, whose keys occurred `counts` times.

        If the table has some, the new ones are rotated to agree with them, and get `share` of their mean.
        """
        rows = self.find(keys)
        if (shared := rows >= 0).any():
            left, _, right = np.linalg.svd(vectors[shared].T @ self.values[rows[shared]].astype(np.float32))
            vectors = vectors @ (left @ right)
        largest = max(np.quantile(np.abs(vectors[::7]), 0.9999), 1e-9)
        # New vectors take the scale of those that are there.
        top = int(self.values.max(initial=self._largest))
        vectors = vectors * (top / largest)
        vectors[shared] = share * vectors[shared] + (1 - share) * self.values[rows[shared]]
        kept = shared | (counts >= _LEAST_COUNT_IN_A_SMALLER_CORPUS) | (share >= 0.5)
        rounded = np.rint(vectors, out=vectors).clip(-top, top, out=vectors).astype(np.int8)
        self.fill(np.append(keys[kept], self.keys), np.concatenate([rounded[kept], self.values]))


class Lexicon(HostArrays):
    """All is keyed by hashes of pixels, so it holds no text. It is empty until a corpus has been counted."""

    def __init__(self, near_width: int, topic_width: int) -> None:
        super().__init__()
        self.near, self.topics = (
            UnitVectors(near_width, _LARGEST_NEAR),
            UnitVectors(topic_width, _LARGEST_TOPIC),
        )
        self.idf = HashTable(np.float16, 1)
        self.passages = np.zeros((0, topic_width), np.int8)
        self.corpus_lengths = np.zeros(0, np.int64)

    def learn(self, text: CountedText, threads: int) -> None:
        """Add a corpus. It weighs by its length, so a small one cannot spoil a large one's vectors."""
        self.corpus_lengths = np.append(self._earlier_lengths(), len(text))
        share = len(text) / self.corpus_lengths.sum()
        keys = np.concatenate([text.hashes, text.windows, text.letters])
        counts = np.concatenate([text.counts, text.has_window.T @ text.counts, text.letter_counts])

        def learn_table(table: UnitVectors, vectors_of: Callable[..., tuple[Indices, Vectors]]) -> None:
            if width := table.values.shape[1]:
                chosen, vectors = vectors_of(text, width)
                table.learn(keys[chosen], vectors, counts[chosen], share if len(table) else 1)

        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(learn_table, [self.near, self.topics], [_near_vectors, _topic_vectors]))
        self._sample_passages(text, share)
        kept = commonest(counts, _MOST_RARITIES, LEAST_COUNT)
        idf = 1 - np.log(-np.expm1(-_UNITS_IN_A_DOCUMENT * counts[kept] / len(text)))
        self.idf.fill(np.append(keys[kept], self.idf.keys), np.concatenate([idf[:, None], self.idf.values]))

    def _sample_passages(self, text: CountedText, share: float) -> None:
        """The corpus gets its `share` of the places, and earlier ones keep the others."""
        old = min(len(self.passages), round(_PASSAGES * (1 - share)))
        last = max(0, len(text) - _UNITS_IN_A_PASSAGE)
        starts = np.unique(np.linspace(0, last, _PASSAGES - old, dtype=np.int64))
        terms = text.terms.T[starts[:, None] + np.arange(min(len(text), _UNITS_IN_A_PASSAGE))]
        bounds = np.append(0, (terms >= 0).sum((1, 2)).cumsum())
        new = unit_length(self.topics.sums(text.hashes[terms[terms >= 0]], bounds))
        kept = self.passages[np.linspace(0, len(self.passages) - 1, old, dtype=np.int64)]
        self.passages = np.concatenate([kept, np.rint(_PASSAGE_LENGTH * new).astype(np.int8)])

    def _earlier_lengths(self) -> NDArray[np.int64]:
        """A model from before 0.5.0 has no record of them, but its rarest hash gives a lower bound."""
        if len(self.corpus_lengths) or not len(self.idf):
            return self.corpus_lengths
        per_document = -np.log1p(-np.exp(min(1 - float(self.idf.values.max()), -1e-3)))
        return np.array([_UNITS_IN_A_DOCUMENT * LEAST_COUNT / per_document], np.int64)

    def rarity(self, keys: Hashes) -> NDArray[np.float32]:
        """The inverse document frequency of each hash. One that the corpus lacks is as rare as any."""
        if not len(self.idf):
            return np.ones(len(keys), np.float32)
        rows, values = self.idf.find(keys), self.idf.values[:, 0]
        # Positive floats are ordered as their bits are, and numpy compares integers much faster.
        return values[np.where(rows >= 0, rows, values.view(np.int16).argmax())].astype(np.float32)


def _each_alone(text: CountedText, terms: NDArray[np.int64]) -> csr_array:
    return eye_array(len(text.counts), dtype=np.float32, format="csr")[:, terms]


def _sums(members: csr_array, vectors: Vectors) -> Vectors:
    """For each row, the sum of its members' vectors over the root of their number, as in `of_units`."""
    return (
        times(members, vectors) / np.sqrt(np.maximum(np.diff(members.indptr), 1, dtype=np.float32))[:, None]
    )


def _near_vectors(text: CountedText, width: int) -> tuple[Indices, Vectors]:
    """Terms get vectors from their nearest neighbours, and windows are fitted to the terms that have them."""
    # Even a unit that occurs once teaches its windows something.
    terms = commonest(text.counts, _MOST_TEACHING_TERMS)
    counts = text.counts[terms].astype(np.float32)
    own = unit_length(context_vectors(text, _each_alone(text, terms), NEAR, width))
    own = unit_length(own - np.average(own, 0, np.sqrt(counts)))
    windows = commonest(text.has_window.sum(0), _MOST_NEAR_WINDOWS)
    has_window, trust = text.has_window[terms][:, windows], counts / (counts + _TRUSTED_COUNT)
    of_windows = window_vectors(has_window, own, trust)
    # Common units come before pairs, which serve only words that are given as several syllables.
    kept = commonest(text.counts[terms] * np.where(text.lengths[terms] == 1, 10, 1), _MOST_NEAR_TERMS)
    share = trust[kept, None] / 1.5
    vectors = unit_length(share * own[kept] + (1 - share) * _sums(has_window[kept], of_windows))
    return np.append(terms[kept], len(text.hashes) + windows), np.concatenate([vectors, of_windows])


def _topic_vectors(text: CountedText, width: int) -> tuple[Indices, Vectors]:
    """Terms and stem-sized windows get vectors from a wide context, scaled down if they are common."""
    terms = commonest(text.counts, _MOST_TOPIC_TERMS, min(LEAST_COUNT, text.counts.max()))
    is_stem = sum(
        (text.window_places == at) & (text.window_widths >= px) for at, px in _NARROWEST_STEM.items()
    )
    windows = commonest(text.has_window.T @ text.counts * is_stem, _MOST_TOPIC_WINDOWS, 2 * LEAST_COUNT)
    members = hstack([_each_alone(text, terms), text.has_window[:, windows]], format="csr")
    vectors, counts = context_vectors(text, members, WIDE, width), members.T @ text.counts
    # A rare term's vector is long because it is noisy, so lengths are evened out a little.
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-6) ** 0.15
    weights = (_COMMON_SHARE / (_COMMON_SHARE + counts / len(text))).astype(np.float32)
    vectors = (vectors - np.average(vectors, 0, weights * counts).astype(np.float32)) * weights[:, None]
    vectors = refined(text, members, vectors)
    vectors[: len(terms)] = _sums(members[terms], vectors)
    return np.append(terms, len(text.hashes) + windows), vectors
