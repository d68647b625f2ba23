"""Accuracy, top-5 and perplexity of next-character predictions, and those of counting baselines."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pixlm.families.glyph.vocabulary import Vocabulary

TOP = 5
_Z = 1.959964
_DISCOUNT = 0.75


@dataclass
class Outcomes:
    """A value for each predicted character."""

    # How many other characters were judged at least as likely.
    ranks: NDArray[np.int64]
    log_probabilities: NDArray[np.float64]
    sequences: NDArray[np.int64]

    @classmethod
    def of(
        cls,
        vocabulary: Vocabulary,
        classes: NDArray[np.int64],
        ranks: NDArray[np.int64],
        log_probabilities: NDArray[np.float64],
        length: int,
    ) -> "Outcomes":
        """From the outcomes for classes, in sequences of `length`. The unknown class is never right."""
        shared = log_probabilities + vocabulary.log_share(classes)
        return cls(np.where(classes == 0, TOP, ranks), shared, np.arange(len(classes)) // length)

    def scores(self) -> dict[str, Any]:
        """With 95% intervals, widened by the design effect: a sequence's characters are not independent."""
        scores, intervals, items = {}, {}, len(self.ranks)
        for name, hits in {"accuracy": self.ranks == 0, "top5": self.ranks < TOP}.items():
            scores[name] = 100 * float(hits.mean())
            intervals[name] = wilson(float(hits.mean()), items / self._design_effect(hits))
        losses = -self.log_probabilities
        margin = _Z * np.sqrt(losses.var() * self._design_effect(losses) / items)
        bounds = np.exp(losses.mean() + margin * np.array([0, -1, 1]))
        scores["perplexity"], *intervals["perplexity"] = bounds.tolist()
        effect = self._design_effect(self.ranks == 0)
        return {**scores, "intervals": intervals, "design_effect": effect, "items": items}

    def _design_effect(self, values: NDArray[Any]) -> float:
        """The variance of the mean with sequences as clusters, over that without them; at least 1."""
        totals = np.bincount(self.sequences, values - values.mean())
        if len(totals) < 2 or not values.var():
            return 1.0
        return max(1.0, float(len(totals) * totals.var(ddof=1) / (len(values) * values.var())))


def wilson(share: float, items: float) -> list[float]:
    pull = _Z**2 / items
    margin = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return (100 * (share + pull / 2 + np.array([-margin, margin])) / (1 + pull)).clip(0, 100).tolist()


def counting_baselines(
    vocabulary: Vocabulary, training: Iterable[NDArray[np.uint32]], held_out: Sequence[NDArray[np.uint32]]
) -> list[dict[str, dict[str, Any]]]:
    """The scores of a unigram and a bigram model on each held-out set. All are rows of code points."""
    from scipy.sparse import csr_array  # slow to import, and prediction does not need it

    pairs = csr_array((len(vocabulary), len(vocabulary)))
    for rows in training:
        before, after = _pairs(vocabulary, rows)
        pairs += csr_array((np.ones(len(before)), (before, after)), shape=pairs.shape)
    return [
        {name: _predict(vocabulary, pairs, rows, name == "bigram").scores() for name in ("unigram", "bigram")}
        for rows in held_out
    ]


def _pairs(vocabulary: Vocabulary, rows: NDArray[np.uint32]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    classes = vocabulary.classes[rows]
    return classes[:, :-1].ravel(), classes[:, 1:].ravel()


def _predict(vocabulary: Vocabulary, pairs: Any, rows: NDArray[np.uint32], bigram: bool) -> Outcomes:
    """Unigrams add one to each count. Bigrams use absolute discounting, with unigram back-off."""
    before, after = _pairs(vocabulary, rows)
    before = before * bigram
    singles = (pairs.sum(0) + 1) / (pairs.sum() + len(vocabulary))
    ranks, probabilities = np.empty(len(after), np.int64), np.empty(len(after))
    order = np.argsort(before, kind="stable")
    for places in np.split(order, np.flatnonzero(np.diff(before[order])) + 1):
        chances = singles
        if bigram and (counts := pairs[[before[places[0]]]].toarray()[0]).any():
            spare = _DISCOUNT * np.count_nonzero(counts)
            chances = ((counts - _DISCOUNT).clip(0) + spare * singles) / counts.sum()
        probabilities[places] = chances[after[places]]
        ranks[places] = np.searchsorted(np.sort(-chances[1:]), -probabilities[places], "right") - 1
    return Outcomes.of(vocabulary, after, ranks, np.log(probabilities), rows.shape[1] - 1)
