"""DualGPT as a transliterator: long text is split into pieces, and a picture is scaled to a strip."""

import copy
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from pixlm.families.dualgpt.generation import Generation, generate
from pixlm.families.dualgpt.network import DualGPTNetwork, Patches
from pixlm.families.dualgpt.photographs import scaled
from pixlm.render.pictures import ink_of, read_grey, side_by_side, strip_patches
from pixlm.render.renderer import line_spans
from pixlm.tasks.transliteration import Transliterations, Transliterator

_TEXTS_AT_ONCE = 4096
# A model that learned from single words should still get each word whole.
_LONG_WORD_PATCHES = 16
_WHITE = 224


class DualGPT(DualGPTNetwork, Transliterator):
    """The network as a transliterator of texts and pictures of any length."""

    family = "dualgpt"

    def copy(self) -> "DualGPT":
        return copy.deepcopy(self, {id(part): part for part in (self.tokenizer, self.script)})

    def as_decoded(self, texts: list[str]) -> list[str]:
        tokenizer = self.require_tokenizer()
        return tokenizer.decode(tokenizer.encode(texts))

    def transliterate(self, inputs: Sequence[Any]) -> Transliterations:
        readings = Transliterations(
            [""] * len(inputs), np.zeros(len(inputs), np.int64), np.zeros(len(inputs), np.int64)
        )
        texts = [number for number, item in enumerate(inputs) if isinstance(item, str)]
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            _read_texts(
                self, {number: inputs[number] for number in texts[start : start + _TEXTS_AT_ONCE]}, readings
            )
        for number, item in enumerate(inputs):
            if not isinstance(item, str):
                pieces = _read_picture(self, item)
                readings.texts[number] = " ".join(_decoded(self, pieces))
                readings.unfinished[number] = sum(not piece.ended for piece in pieces)
        return readings


def _line_patches(model: DualGPTNetwork, spaced: bool) -> int:
    usual = model.config.line_patches or model.max_length
    return min(usual if spaced else max(usual, _LONG_WORD_PATCHES), model.max_length - 1)


def _decoded(model: DualGPTNetwork, pieces: list[Generation]) -> list[str]:
    return [text.strip() for text in model.require_tokenizer().decode([piece.tokens for piece in pieces])]


def _read_texts(model: DualGPTNetwork, texts: dict[int, str], readings: Transliterations) -> None:
    """Text longer than the lines that the model learned from is read in pieces of even length."""
    renderer = model.renderer
    owners, pieces, joints = [], [], []
    for (number, text), length in zip(
        texts.items(), renderer.measure(list(texts.values())).tolist(), strict=True
    ):
        most = _line_patches(model, " " in text)
        even = min(most, length // -(-length // most) + most // 8) if length > most else 0
        cuts = line_spans(renderer, text, even) if even else [(0, len(text))] * bool(text.strip())
        for start, end in cuts:
            owners.append(number)
            pieces.append(text[start:end].strip())
            joints.append(" " if start and text[start - 1].isspace() else "")
    if not pieces:
        return
    batch = renderer.batch(pieces)
    written = generate(model, batch.split())
    parts: dict[int, list[str]] = {}
    for owner, joint, text in zip(owners, joints, _decoded(model, written), strict=True):
        parts.setdefault(owner, []).append(joint + text)
    for owner, found in parts.items():
        readings.texts[owner] = "".join(found).strip()
    np.add.at(readings.missing, owners, batch.missing)
    np.add.at(
        readings.unfinished, owners, np.array([not piece.ended for piece in written]) | (batch.truncated > 0)
    )


def _read_picture(model: DualGPTNetwork, picture: Any) -> list[Generation]:
    """A picture does not show its letter size, so read it at each common one and keep the likeliest text."""
    renderer = model.renderer
    grey = read_grey(picture)
    ink = ink_of(picture, grey)
    boxes = model.config.ink_boxes or ((0, renderer.patch_size),)
    strips = [scaled(renderer, ink, top, height) for top, height in boxes]
    if (own := strip_patches(grey, renderer.patch_size)) is not None:
        strips.append(own)
    trials = [_cut_at_gaps(model, strip) for strip in strips]
    written = iter(generate(model, [piece for trial in trials for piece in trial]))
    readings = [[next(written) for _ in trial] for trial in trials]
    return max(readings, key=lambda reading: np.mean([piece.likelihood for piece in reading]))


def _cut_at_gaps(model: DualGPTNetwork, strip: Patches) -> list[Patches]:
    """A long strip in pieces, each cut in the widest gap of its last third."""
    renderer, most = model.renderer, _line_patches(model, spaced=False)
    if len(strip) - 1 <= most:
        return [strip]
    pixels = side_by_side(strip[:-1])
    room = max(3, most * renderer.patch_size - 2 * renderer.margin)
    blank = pixels.min(0) >= _WHITE
    # For each column, the length of the run of blank columns that ends there.
    counted = np.cumsum(blank)
    gaps = counted - np.maximum.accumulate(counted * ~blank)
    edges = [int(blank.argmin())]
    end = len(blank) - int(blank[::-1].argmin())
    while end - edges[-1] > room:
        earliest = edges[-1] + 2 * room // 3
        edges.append(earliest + int(gaps[earliest : edges[-1] + room].argmax()) + 1)
    return [
        scaled(renderer, pixels[:, start:stop], 0, len(pixels)) for start, stop in pairwise([*edges, end])
    ]
