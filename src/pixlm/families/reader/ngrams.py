"""A language model of symbols, and the beam search that weighs it against what the network sees.

The model counts runs of up to `ORDER` symbols, and interpolates them as Kneser and Ney do. Spaces are left
out, since many scripts are printed both with and without them. Symbols are numbered as CTC has them.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pixlm.text.compiled import compiled

BLANK, SPACE = 0, 1
ORDER = 6
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_DISCOUNT = 0.9
# From this length on, runs that occur once are dropped. They would be most of the table.
_PRUNED_FROM = 4
# The most readings that the search keeps, and how far their log score may be below the best.
_BEAM, _BEAM_DEPTH = 12, 10.0
# The search tries only the likeliest symbols of a frame, and none with a log probability below this.
_MOST_TRIED, _LEAST_LIKELY = 10, -7.0
# Print is often unlike the training text, so no symbol gets less than this share of an even chance.
_EVEN_SHARE = 0.02


class Ngrams(NamedTuple):
    """For each run of symbols, in the order of their hashes: its own probability, and its back-off weight."""

    hashes: NDArray[np.uint64]
    shares: NDArray[np.float32]
    backoffs: NDArray[np.float32]


NO_NGRAMS = Ngrams(np.zeros(0, np.uint64), np.zeros(0, np.float32), np.zeros(0, np.float32))


def count_ngrams(symbols: NDArray[np.integer]) -> Ngrams:
    text = symbols[symbols != SPACE].astype(np.uint64)
    if len(text) <= ORDER:
        return NO_NGRAMS
    # For each length, the hash of the run that ends at each place.
    runs = [np.zeros_like(text)]
    for _ in range(ORDER):
        runs.append((np.roll(runs[-1], 1) + text) * _MULTIPLIER)
    parts, backoffs, longer = [], np.ones(len(text)), None
    for length in range(ORDER, 0, -1):
        hashes, first, inverse, counts = np.unique(runs[length], True, True, True)
        kept = counts > (length >= _PRUNED_FROM)
        # A shorter run counts once for each symbol that it follows.
        counts = counts if longer is None else np.bincount(inverse[longer], minlength=len(hashes))
        _, context = np.unique(np.roll(runs[length - 1], 1), return_inverse=True)
        shares = (
            kept * (counts - _DISCOUNT * (length > 1)) / np.bincount(context[first], counts)[context[first]]
        )
        parts.append((hashes[kept], shares[kept], backoffs[first][kept]))
        backoffs, longer = np.roll(1 - np.bincount(context[first], shares)[context], -1), first
    hashes, shares, weights = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(hashes)
    return Ngrams(hashes[order], shares[order].astype(np.float32), weights[order].astype(np.float32))


@compiled()
def _find(hashes: NDArray[np.uint64], wanted: np.uint64) -> int:
    """The place of a hash, or -1. Hashes are spread evenly, so a few guesses beat a binary search."""
    last, at = len(hashes) - 1, 0
    for _ in range(3):
        at = min(max(at + int((float(wanted) - float(hashes[at])) / 2.0**64 * last), 0), last)
    while at < last and hashes[at] < wanted:
        at += 1
    while at > 0 and hashes[at] > wanted:
        at -= 1
    return at if hashes[at] == wanted else -1


@compiled()
def next_probability(ngrams: Ngrams, before: NDArray[np.uint64], symbol: int, symbols: int) -> float:
    """`before` holds the hashes of the last 0, 1, 2 and more symbols."""
    hashes = ngrams.hashes
    if not len(hashes):
        return 1 / symbols
    probability, at = 0.0, 0
    for length in range(ORDER):
        if length:
            context = _find(hashes, before[length])
            if context < 0:
                break
            probability *= ngrams.backoffs[context]
        # If a run is not in the table, no longer one that ends with it is.
        if at >= 0:
            at = _find(hashes, (before[length] + np.uint64(symbol)) * _MULTIPLIER)
            probability += ngrams.shares[at] if at >= 0 else 0
    return (1 - _EVEN_SHARE) * probability + _EVEN_SHARE / symbols


def beam_search(
    frames: NDArray[np.float32], ngrams: Ngrams, weight: float, bonus: float
) -> tuple[NDArray[np.int64], float]:
    """The best symbols for the log probabilities of some frames, and their log probability by those alone.

    Each symbol adds `weight` times the sum of its log probability in the language and `bonus`.
    """
    floors = np.sort(frames, axis=1)[:, -min(_MOST_TRIED, frames.shape[1])].clip(_LEAST_LIKELY)
    return _search(frames, floors, ngrams, weight, bonus)


@compiled()
def _search(
    frames: NDArray[np.float32], floors: NDArray[np.float32], ngrams: Ngrams, weight: float, bonus: float
) -> tuple[NDArray[np.int64], float]:
    symbols = frames.shape[1]
    # The prefixes that have been in the beam form a tree. Each has a parent, a last symbol and a score.
    size = 1 + _BEAM * len(frames)
    parents, lasts, language = np.zeros(size, np.int64), np.zeros(size, np.int64), np.zeros(size)
    contexts = np.zeros((size, ORDER), np.uint64)
    nodes, beam = 1, np.zeros(1, np.int64)
    # For each prefix in the beam, the log probability of its paths that end in a blank, and in its symbol.
    paths = np.full((1, 2), -np.inf)
    paths[0, 0] = 0
    for step in range(len(frames)):
        frame = frames[step]
        tried = np.flatnonzero(frame[1:] >= floors[step]) + 1
        count = len(beam)
        if not len(tried):
            # Most frames are plainly blank.
            for i in range(count):
                paths[i, 0], paths[i, 1] = np.logaddexp(paths[i, 0], paths[i, 1]) + frame[BLANK], -np.inf
            continue
        new = np.full((count * (1 + len(tried)), 2), -np.inf)
        scores = np.zeros(len(new))
        for i in range(count):
            new[i, 0] = np.logaddexp(paths[i, 0], paths[i, 1]) + frame[BLANK]
            new[i, 1] = paths[i, 1] + frame[lasts[beam[i]]]
            scores[i] = language[beam[i]]
        for i in range(count):
            node = beam[i]
            for j in range(len(tried)):
                symbol, row = tried[j], count + i * len(tried) + j
                path = paths[i, 0] if symbol == lasts[node] else np.logaddexp(paths[i, 0], paths[i, 1])
                for k in range(count):
                    if parents[beam[k]] == node and lasts[beam[k]] == symbol:
                        row = k
                new[row, 1] = np.logaddexp(new[row, 1], path + frame[symbol])
                if row >= count:
                    scores[row] = language[node]
                    if symbol != SPACE:
                        chance = next_probability(ngrams, contexts[node], symbol, symbols)
                        scores[row] += weight * (np.log(chance) + bonus)
        totals = scores + np.logaddexp(new[:, 0], new[:, 1])
        old, beam, paths = beam, np.zeros(_BEAM, np.int64), np.zeros((_BEAM, 2))
        found, least = 0, totals.max() - _BEAM_DEPTH
        while found < _BEAM:
            row = totals.argmax()
            if totals[row] < least:
                break
            if row < count:
                beam[found] = old[row]
            else:
                node, symbol = old[(row - count) // len(tried)], tried[(row - count) % len(tried)]
                parents[nodes], lasts[nodes], language[nodes] = node, symbol, scores[row]
                for length in range(1, ORDER):
                    longer = (contexts[node, length - 1] + np.uint64(symbol)) * _MULTIPLIER
                    contexts[nodes, length] = contexts[node, length] if symbol == SPACE else longer
                beam[found] = nodes
                nodes += 1
            paths[found, 0], paths[found, 1], totals[row] = new[row, 0], new[row, 1], -np.inf
            found += 1
        beam = beam[:found]
    best, found, node = np.zeros(len(frames), np.int64), 0, beam[0]
    while node:
        best[found], node = lasts[node], parents[node]
        found += 1
    return best[:found][::-1], np.logaddexp(paths[0, 0], paths[0, 1])
