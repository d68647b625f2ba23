"""Refining topic vectors, so that the sum over a short passage is close to the sum over the next one.

Counting treats each term alone. This trains the vectors as they are used, summed over a few words, with a
contrastive loss in which the other passages of a batch are the wrong answers (van den Oord et al. 2018).
"""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from pixlm.families.units.cooccurrence import Vectors
from pixlm.families.units.counts import CountedText
from pixlm.families.units.tables import distinct, sum_rows
from pixlm.text.compiled import compiled

# In units: the bounds of a passage's length, and of the gap between the two of a pair.
_SHORTEST, _LONGEST, _WIDEST_GAP = 6, 20, 10
_PAIRS, _MOST_STEPS, _MOST_EPOCHS = 512, 300, 6
# A lower temperature teaches the vectors to tell articles apart, which makes them worse for broad topics.
_TEMPERATURE = 0.3
_RATE, _TERM_DROPOUT = 0.3, 0.2


def refined(text: CountedText, members: csr_array, vectors: Vectors) -> Vectors:
    """Vectors for the columns of `members`: the mean of the given ones and of those trained from them."""
    steps = min(_MOST_STEPS, _MOST_EPOCHS * len(text) // (_PAIRS * (_SHORTEST + _LONGEST)))
    if not steps or not vectors.any():
        return vectors
    trained, squares = vectors / _typical_length(vectors), np.full(len(vectors), 1e-3, np.float32)
    rng = np.random.default_rng(0)
    for step in range(steps):
        terms, bounds = _draw_passages(text, rng)
        found, places = distinct(terms.astype(np.uint64))
        own = members[found.astype(np.int64)]
        sizes = np.diff(own.indptr)
        scales = np.repeat(1 / np.sqrt(sizes.clip(1), dtype=np.float32), sizes)
        of_terms = sum_rows(trained, own.indices, scales, own.indptr)
        by_passage = contrast_gradient(sum_rows(of_terms, places, np.ones(len(places), np.float32), bounds))
        rate = _RATE * min(1, 2 * (1 - step / steps))
        _update(trained, squares, by_passage, places, bounds, own.indices, scales, own.indptr, rate)
    counts = members.T @ text.counts
    return (vectors / _typical_length(vectors, counts) + trained / _typical_length(trained, counts)) / 2


def _typical_length(vectors: Vectors, weights: NDArray[np.float64] | None = None) -> float:
    return float(np.average(np.einsum("ij,ij->i", vectors, vectors), weights=weights)) ** 0.5


def _draw_passages(
    text: CountedText, rng: np.random.Generator
) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    """The terms of a batch's passages end to end, and each one's start. Partners are half a batch apart."""
    lengths = rng.integers(_SHORTEST, _LONGEST, 2 * _PAIRS)
    firsts = rng.integers(len(text) - 2 * _LONGEST - _WIDEST_GAP, size=_PAIRS)
    starts = np.append(firsts, firsts + lengths[:_PAIRS] + rng.integers(_WIDEST_GAP, size=_PAIRS))
    terms = text.terms.T[starts[:, None] + np.arange(_LONGEST)]
    inside = np.arange(_LONGEST)[:, None] < lengths[:, None, None]
    kept = inside & (terms >= 0) & (rng.random(terms.shape, np.float32) >= _TERM_DROPOUT)
    return terms[kept], np.append(0, kept.sum((1, 2)).cumsum())


def contrast_gradient(sums: Vectors) -> Vectors:
    """The gradient, times the temperature, of the cross-entropy of finding each partner by its cosine."""
    lengths = np.linalg.norm(sums, axis=1, keepdims=True) + np.float32(1e-3)
    directions = sums / lengths
    first, second = np.split(directions, 2)
    odds = np.exp(first @ second.T / np.float32(_TEMPERATURE))
    errors = odds / odds.sum(1, keepdims=True) + odds / odds.sum(0)
    errors[np.diag_indices_from(errors)] -= 2
    gradient = np.concatenate([errors @ second, errors.T @ first])
    return (gradient - directions * (gradient * directions).sum(1, keepdims=True)) / lengths


@compiled(fastmath=True)
def _update(
    vectors: Vectors,
    squares: NDArray[np.float32],
    by_passage: Vectors,
    terms: NDArray[np.int32],
    passage_bounds: NDArray[np.int64],
    members: NDArray[np.int32],
    scales: NDArray[np.float32],
    term_bounds: NDArray[np.int32],
    rate: float,
) -> None:
    """Pass the passages' gradients to their terms and on to their members, and take a step of AdaGrad."""
    by_term = np.zeros((len(term_bounds) - 1, vectors.shape[1]), np.float32)
    for passage in range(len(by_passage)):
        source = by_passage[passage]
        for term in terms[passage_bounds[passage] : passage_bounds[passage + 1]]:
            target = by_term[term]
            for column in range(len(target)):
                target[column] += source[column]
    for term in range(len(by_term)):
        gradient, square = by_term[term], np.float32(0)
        for column in range(len(gradient)):
            square += gradient[column] * gradient[column]
        for entry in range(term_bounds[term], term_bounds[term + 1]):
            member, scale = members[entry], scales[entry]
            squares[member] += square * scale * scale
            target, step = vectors[member], np.float32(rate * scale / np.sqrt(squares[member]))
            for column in range(len(target)):
                target[column] -= step * gradient[column]
