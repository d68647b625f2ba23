"""A tagger's linear path: a CRF over the pixel hashes of each word, of its windows and of its neighbours.

It remembers names and phrases exactly, which the network does not, and the two err differently.
"""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from pixlm.families.units.counts import commonest
from pixlm.families.units.features import word_features
from pixlm.families.units.fingerprints import Hashes, Units
from pixlm.families.units.gazetteer import Gazetteer
from pixlm.families.units.tables import HashTable, KeyIndex
from pixlm.nn.crf import Indices, Scores, crf_gradients
from pixlm.tasks.tfidf import MOST_LINEAR_WEIGHTS
from pixlm.text.compiled import compiled
from pixlm.text.tag_schemes import Span

_RUNS, _EPOCHS, _RATE, _FEATURE_DROPOUT = 3, 5, 0.15, 0.25
# Training takes this off the right tag's score, so it goes on until that tag leads by a margin
# (Gimpel and Smith 2010). Otherwise the first few features that give a word away would take all the weight.
_MARGIN = 3.0
# A feature whose weights all stay below this is not stored. That is most of them.
_LEAST_WEIGHT = 0.02


class LinearTagger(HashTable):
    """A score for each tag, for each feature. It is empty until it has been fitted."""

    def __init__(self, tags: int) -> None:
        super().__init__(np.float32, tags)
        self.gazetteer = Gazetteer()

    def forward(self, units: Units) -> Scores:
        scores = self.sums(*word_features(units))
        if len(self.gazetteer):
            known = self.gazetteer.features(
                _words(units), np.append(0, np.searchsorted(units.word_starts, units.counts.cumsum()))
            )
            scores += self.sums(known.ravel(), np.arange(len(known) + 1) * known.shape[1])
        return scores

    def fit(
        self,
        batches: Iterable[Units],
        tags: Indices,
        sentences: Indices,
        spans: Sequence[Sequence[Span]],
        penalties: Scores,
    ) -> Scores:
        """Returns the transition scores that it learned on top of the `penalties` of illegal ones.

        `sentences` gives where each sentence's words start, and `spans` its entities, if the task has any.
        """
        words, found, starts = zip(
            *((_words(units), *word_features(units)) for units in batches), strict=True
        )
        keys, sizes = np.concatenate(found), np.concatenate([np.diff(each) for each in starts])
        if any(spans):
            known = self.gazetteer.fit(np.concatenate(words), sentences, spans)
            keys = np.insert(keys, np.repeat(sizes.cumsum(), known.shape[1]), known.ravel())
            sizes += known.shape[1]
        bounds = np.append(0, sizes.cumsum())
        size = self.values.shape[1]
        features, counts = np.unique(keys, return_counts=True)
        features = np.sort(features[commonest(counts, MOST_LINEAR_WEIGHTS // size)])
        rows, rng = KeyIndex(features)(keys), np.random.default_rng(0)
        mean_weights, mean_transitions = np.zeros((len(features), size), np.float32), np.zeros_like(penalties)
        # The mean of a few short runs is steadier than one long one.
        for _ in range(_RUNS):
            weights, transitions = np.zeros_like(mean_weights), penalties.copy()
            squares = np.full(len(features), 0.1, np.float32), np.ones_like(penalties)
            for _ in range(_EPOCHS):
                kept = np.where(rng.random(len(rows), np.float32) < _FEATURE_DROPOUT, np.int32(-1), rows)
                order = rng.permutation(len(sentences) - 1)
                _train(weights, transitions, *squares, kept, bounds, tags, sentences, order)
            mean_weights += weights / _RUNS
            mean_transitions += transitions / _RUNS
        useful = (np.abs(mean_weights).max(1) >= _LEAST_WEIGHT) | (features == 0)
        self.fill(features[useful], mean_weights[useful])
        return mean_transitions - penalties

    @property
    def bias(self) -> Scores:
        """The row of the feature 0, which every word has."""
        return self.values[0]


def _words(units: Units) -> Hashes:
    return units.hashes[units.which[units.word_starts]]


@compiled(fastmath=True)
def _train(
    weights: Scores,
    transitions: Scores,
    weight_squares: Scores,
    transition_squares: Scores,
    rows: NDArray[np.int32],
    bounds: Indices,
    tags: Indices,
    sentences: Indices,
    order: Indices,
) -> None:
    """One epoch of AdaGrad, a sentence at a time. Rows of -1 are features that are left out."""
    size = weights.shape[1]
    for sentence in order:
        start, end = sentences[sentence], sentences[sentence + 1]
        emissions = np.zeros((end - start, size), np.float32)
        for word in range(start, end):
            for row in rows[bounds[word] : bounds[word + 1]]:
                for tag in range(size if row >= 0 else 0):
                    emissions[word - start, tag] += weights[row, tag] / np.float32(1 - _FEATURE_DROPOUT)
            emissions[word - start, tags[word]] -= np.float32(_MARGIN)
        _, gradients, by_transition = crf_gradients(
            emissions, transitions, tags[start:end], np.array([0, end - start])
        )
        transition_squares += by_transition**2
        transitions -= np.float32(2 * _RATE) * by_transition / np.sqrt(transition_squares)
        for word in range(start, end):
            gradient = gradients[word - start]
            square = (gradient**2).sum()
            # A word that is already tagged right with certainty is not worth an update.
            for row in rows[bounds[word] : bounds[word + (square > 1e-7)]]:
                if row >= 0:
                    weight_squares[row] += square
                    rate = np.float32(_RATE) / np.sqrt(weight_squares[row])
                    for tag in range(size):
                        weights[row, tag] -= rate * gradient[tag]
