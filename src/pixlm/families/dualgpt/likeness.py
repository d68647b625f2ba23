"""Whether a picture looks like the lines that a model trained on: the same typeface, level and clean.

A model is often sure of a wrong reading, so its confidence is not used. Each narrow window of the picture is
compared with the most similar window of some lines in the model's own font.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import regex
from numpy.typing import NDArray

from pixlm.families.dualgpt.photographs import photographs
from pixlm.render.pictures import Grey, side_by_side
from pixlm.render.renderer import Renderer

_WINDOW_COLUMNS, _COMPARED_WINDOWS = 10, 48
_LINES, _HELD_OUT_EVERY = 160, 10
_PIECES_A_LINE = 4
_PIECE = regex.compile(r"\X{1,3}")
# A clean Javanese picture scores 0.9 to 1 times what the held-out lines do, and print or a tilt under 0.8.
_LEAST_SHARE = 0.85


def specimen_lines(texts: Sequence[str]) -> tuple[str, ...]:
    """Lines of syllables drawn at random from the texts, so that a checkpoint quotes none of them."""
    pieces = [piece for text in texts for piece in _PIECE.findall(text) if piece.strip()]
    drawn = np.random.default_rng(0).integers(len(pieces), size=(_LINES, _PIECES_A_LINE)) if pieces else ()
    return tuple("".join(pieces[number] for number in line).strip() for line in drawn)


def _windows(strip: Grey, most: int | None = None) -> NDArray[np.float32]:
    """The windows that hold ink, centred and of length 1, so that a product of two is their correlation."""
    ink = 1 - side_by_side(strip[:-1]).astype(np.float32) / 255
    views = np.lib.stride_tricks.sliding_window_view(ink, min(_WINDOW_COLUMNS, len(ink)), 1)
    inked = np.flatnonzero(views.sum((0, 2)) > _WINDOW_COLUMNS / 2)
    inked = inked[:: 1 + len(inked) // most] if most else inked
    rows = views[:, inked].transpose(1, 0, 2).reshape(len(inked), len(ink) * views.shape[2])
    rows = rows - rows.mean(1, keepdims=True)
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-6)


class Specimen:
    """The look of a model's training lines. A strip with a `likeness` under `least` is unlike them."""

    def __init__(self, renderer: Renderer, lines: Sequence[str]) -> None:
        strips = photographs(renderer, lines)
        self._known = np.concatenate(
            [_windows(strip) for at, strip in enumerate(strips) if at % _HELD_OUT_EVERY]
        )
        # The more shapes a script has, the less a sample of them matches even a clean line.
        self.least = _LEAST_SHARE * float(
            np.median([self.likeness(each) for each in strips[::_HELD_OUT_EVERY]])
        )

    def likeness(self, strip: Grey) -> float:
        """The mean correlation of the strip's windows with their best matches."""
        windows = _windows(strip, _COMPARED_WINDOWS)
        return float((windows @ self._known.T).max(1, initial=0).sum() / max(1, len(windows)))


specimen = lru_cache(maxsize=2)(Specimen)
