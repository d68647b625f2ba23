"""An n-gram model of the letters of words, which says how much like a word any string is."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

_ORDER = 4
# The edge of a word, any rare letter, and the commonest letters.
_SYMBOLS, _EDGE, _RARE = 32, 0, 1
# Scripts double letters that Latin writes once, so a repeat costs no more than this, and is then passed over.
_REPEAT_COST = 3.0


class LetterModel:
    """Each letter given the three before it, with Witten-Bell smoothing."""

    def __init__(self, words: Sequence[str]) -> None:
        common = Counter("".join(words)).most_common(_SYMBOLS - 2)
        self._codes = {letter: code for code, (letter, _) in enumerate(common, 2)} | {" ": _EDGE}
        gap = " " * (_ORDER - 1)
        codes = self._encode(gap + gap.join(words) + " ")
        grams = np.lib.stride_tricks.sliding_window_view(codes, _ORDER)
        grams = grams[(grams[:, -1] != _EDGE) | (grams[:, -2] != _EDGE)]
        chances = np.full(_SYMBOLS, 1 / _SYMBOLS)
        for order in range(1, _ORDER + 1):
            shape = (_SYMBOLS,) * order
            flat = np.ravel_multi_index(tuple(grams[:, -order:].T), shape)
            counts = np.bincount(flat, minlength=_SYMBOLS**order).reshape(shape)
            kinds = np.maximum(1, (counts > 0).sum(-1, keepdims=True))
            chances = (counts + kinds * chances) / (counts.sum(-1, keepdims=True) + kinds)
        self._costs = -np.log(chances).astype(np.float32).ravel()

    def _encode(self, text: str) -> NDArray[np.int64]:
        return np.array([self._codes.get(letter, _RARE) for letter in text], np.int64)

    def costs(self, text: str, longest: int) -> NDArray[np.float32]:
        """At [start, length - 1], minus the log-probability that a word is just those letters of the text."""
        longest = min(longest, len(text))
        codes = self._encode(text + " " * longest)
        costs = np.empty((len(text), longest), np.float32)
        context, so_far = np.zeros(len(text), np.int64), np.zeros(len(text), np.float32)
        for offset in range(longest):
            letters = codes[offset : offset + len(text)]
            grams = context * _SYMBOLS + letters
            costs_here = self._costs[grams]
            repeats = (letters == context % _SYMBOLS) & (costs_here > _REPEAT_COST)
            so_far += np.where(repeats, _REPEAT_COST, costs_here)
            context = np.where(repeats, context, grams % _SYMBOLS ** (_ORDER - 1))
            costs[:, offset] = so_far + self._costs[context * _SYMBOLS + _EDGE]
        return costs
