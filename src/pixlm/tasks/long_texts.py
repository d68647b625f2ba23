"""Reading a text that is longer than the model's input: it is cut into pieces, whose outputs are averaged."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import regex
from numpy.typing import NDArray
from torch import Tensor

from pixlm.nn.base import TextModel
from pixlm.tasks.inference import survey, vectors
from pixlm.text.decoding import as_one_line

# Places to cut after, best first: a space, punctuation such as the Tibetan tsheg, and any grapheme cluster.
_BREAKS = [regex.compile(pattern) for pattern in (r"\s", r"\p{P}", r"\X")]
# Text with more characters than this for each of the model's positions is cut without being measured first.
_MOST_CHARACTERS_PER_POSITION = 16
_PIECES_AT_ONCE = 4096


def whole_vectors(
    model: TextModel, call: Callable[[Any], Tensor], texts: Sequence[str], width: int
) -> tuple[NDArray[np.float32], NDArray[np.int64], NDArray[np.int64]]:
    """Like `vectors`, but a text that does not fit gets the mean of its pieces, weighted by their lengths."""
    texts = [as_one_line(text.split("\n")) if "\n" in text else text for text in texts]
    values, truncated, missing = vectors(model, call, texts, width)
    for number in np.flatnonzero(truncated).tolist():
        pieces = fitting_pieces(model, texts[number])
        values[number] = truncated[number] = missing[number] = 0
        for start in range(0, len(pieces), _PIECES_AT_ONCE):
            some = pieces[start : start + _PIECES_AT_ONCE]
            rows, cut, unknown = vectors(model, call, some, width)
            values[number] += np.array([len(piece) for piece in some]) / len(texts[number]) @ rows
            truncated[number] += cut.sum()
            missing[number] += unknown.sum()
    return values, truncated, missing


def fitting_pieces(model: TextModel, text: str) -> list[str]:
    """Halve a text that is too long until each piece fits. The pieces hold all of it, in no fixed order."""
    longest = _MOST_CHARACTERS_PER_POSITION * model.max_length
    fitting: list[str] = []
    too_long = [text]
    while too_long:
        halves = [half for piece in too_long for half in _halves(piece)]
        too_long = [half for half in halves if len(half) > longest]
        measured = [half for half in halves if 0 < len(half) <= longest]
        for half, truncated in zip(measured, survey(model, measured)[1].tolist(), strict=True):
            (too_long if truncated and len(half) > 1 else fitting).append(half)
    return fitting


def _halves(text: str) -> tuple[str, str]:
    middle = len(text) // 2
    # The cut stays near the middle, so that neither half is tiny.
    found = (pattern.search(text, 9 * middle // 10, 13 * middle // 10 + 1) for pattern in _BREAKS)
    cut = next((match.end() for match in found if match and match.end() < len(text)), middle)
    return text[:cut], text[cut:]
