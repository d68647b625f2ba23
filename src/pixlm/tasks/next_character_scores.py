"""Accuracy, top-5 and perplexity of next-character predictions, and those of counting baselines."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

TOP = 5
_Z = 1.959964
_DISCOUNT = 0.75


@dataclass
class Outcomes:
    """A value for each predicted character."""

    # How many characters were judged at least as likely. One outside the vocabulary ranks past them all.
    ranks: NDArray[np.int64]
    log_probabilities: NDArray[np.float64]
    sequences: NDArray[np.int64]

    def scores(self) -> dict[str, Any]:
        """With 95% intervals, widened by the design effect: a sequence's characters are not independent."""
        scores, intervals, items = {}, {}, len(self.ranks)
        for name, hits in {"accuracy": self.ranks == 0, "top5": self.ranks < TOP}.items():
            scores[name] = 100 * float(hits.mean())
            intervals[name] = _wilson(float(hits.mean()), items / self._design_effect(hits))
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


def _wilson(share: float, items: float) -> list[float]:
    pull = _Z**2 / items
    margin = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return (100 * (share + pull / 2 + np.array([-margin, margin])) / (1 + pull)).clip(0, 100).tolist()


class Counts:
    """Unigram and bigram models of class numbers, of which 0 is the unknown one."""

    def __init__(self, classes: int) -> None:
        self.pairs = csr_array((classes, classes))

    def add(self, rows: NDArray[np.int64]) -> None:
        before, after = rows[:, :-1].ravel(), rows[:, 1:].ravel()
        self.pairs += csr_array((np.ones(len(before)), (before, after)), shape=self.pairs.shape)

    def judge(self, rows: NDArray[np.int64], bigram: bool) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """The rank and log-probability of each class after a row's first.

        Unigrams add one to each count. Bigrams take an absolute discount, which the unigrams share out.
        """
        before, after = rows[:, :-1].ravel() * bigram, rows[:, 1:].ravel()
        singles = self.pairs.sum(0) + 1
        ranks, probabilities = np.empty(len(after), np.int64), np.empty(len(after))
        order = np.argsort(before, kind="stable")
        for places in np.split(order, np.flatnonzero(np.diff(before[order])) + 1):
            chances = singles / singles.sum()
            if bigram and (counts := self.pairs[[before[places[0]]]].toarray()[0]).any():
                spare = _DISCOUNT * np.count_nonzero(counts)
                chances = ((counts - _DISCOUNT).clip(0) + spare * chances) / counts.sum()
            probabilities[places] = chances[after[places]]
            ranks[places] = np.searchsorted(np.sort(-chances[1:]), -probabilities[places], "right") - 1
        return np.where(after == 0, len(singles) + TOP, ranks), np.log(probabilities)
