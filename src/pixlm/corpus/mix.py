"""Several corpora as one training set, each with a budget and held-out blocks of its own."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pixlm.corpus.store import Corpus
from pixlm.errors import PixlmError

_MAX_HELD_OUT_SHARE = 0.1


@dataclass(frozen=True)
class Share:
    """One corpus's part of a mix: the indices of its training blocks and of its held-out blocks."""

    name: str
    corpus: Corpus
    train: NDArray[np.int64]
    held_out: NDArray[np.int64]


def take_share(name: str, corpus: Corpus, budget: int | None, held_out: int, seed: int) -> Share:
    return Share(name, corpus, *split_shuffled(name, len(corpus), budget, held_out, seed, "blocks"))


def split_shuffled(
    name: str, size: int, budget: int | None, held_out: int, seed: int, noun: str
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Indices to train on and to hold out, taken from the two ends of one shuffle.

    So a smaller budget is a subset of a larger one, and every budget has the same held-out set.
    """
    order = np.random.default_rng(seed).permutation(size)
    reserved = min(held_out, int(np.ceil(size * _MAX_HELD_OUT_SHARE))) if size > 1 else 0
    available = size - reserved
    if budget is not None and not 0 < budget <= available:
        raise PixlmError(
            f"{name} has {available:,} {noun} to train on ({reserved:,} more are held out). Its budget is "
            f"{budget:,}. Give a budget from 1 to {available:,}, or more text."
        )
    return order[: budget or available], order[available:]


class Mix:
    """The training blocks of all shares, as one sequence."""

    def __init__(self, shares: list[Share]) -> None:
        self.shares = shares
        self._starts = np.cumsum([0] + [len(share.train) for share in shares])

    def __len__(self) -> int:
        return int(self._starts[-1])

    def __getitem__(self, index: int) -> str:
        number = int(np.searchsorted(self._starts, index, side="right")) - 1
        share = self.shares[number]
        return share.corpus[share.train[index - self._starts[number]]]
