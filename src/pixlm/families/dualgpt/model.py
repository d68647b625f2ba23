"""DualGPT as a transliterator: long text is split into pieces, and a picture is scaled to a strip."""

import copy
import re
from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from pixlm.errors import PixlmError
from pixlm.families.dualgpt.generation import Generation, generate
from pixlm.families.dualgpt.likeness import specimen
from pixlm.families.dualgpt.network import DualGPTNetwork, Patches
from pixlm.families.dualgpt.photographs import scaled
from pixlm.families.dualgpt.tilt import levelled
from pixlm.render.pictures import Grey, ink_of, read_grey, side_by_side, strip_patches
from pixlm.render.renderer import line_spans
from pixlm.tasks.transliteration import Transliterations, Transliterator
from pixlm.text.word_breaks import WordBreaker

_TEXTS_AT_ONCE = 4096
# A model that learned from single words should still get each word whole.
_LONG_WORD_PATCHES = 16
_WHITE = 224
_SPACE_EMS = 0.25
_NEARLY_AS_LIKE = 0.05
# The shape of a short word can pass for a tilt. Turning such a word gained under 0.01 in likeness.
_LEAST_GAIN_FROM_TURNING = 0.015
# Marks a place in a reading where a word may or may not end. It is a noncharacter, which no text holds.
_UNDECIDED = "\ufdd0"
_SPACE_BETWEEN_LETTERS = re.compile(r"(?<=[a-zé]) (?=[a-zé])")


class DualGPT(DualGPTNetwork, Transliterator):
    """The network as a transliterator of texts and pictures of any length."""

    family = "dualgpt"
    # The words of the training text, if the model has learned to read text without spaces.
    words: WordBreaker | None = None

    def copy(self) -> "DualGPT":
        return copy.deepcopy(self, {id(part): part for part in (self.tokenizer, self.script, self.words)})

    def write_files(self, folder: Path) -> None:
        super().write_files(folder)
        if self.words:
            self.words.save(folder)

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
                pieces, joints = _read_picture(self, item)
                readings.texts[number] = _joined(self, _decoded(self, pieces), joints)
                readings.unfinished[number] = sum(not piece.ended for piece in pieces)
        return readings


def _line_patches(model: DualGPT, length: int, spaced: bool) -> int:
    """The most patches to read at once, of a line of this length."""
    usual = model.config.line_patches or model.max_length
    may_be_a_word = not spaced and (length <= _LONG_WORD_PATCHES or not model.config.span_words)
    return min(max(usual, _LONG_WORD_PATCHES) if may_be_a_word else usual, model.max_length - 1)


def _joined(model: DualGPT, pieces: list[str], joints: list[str]) -> str:
    """The readings of a line's pieces, each after its joint: a space, or nothing if the cut was at none."""
    text = "".join((joint or _UNDECIDED) + piece for joint, piece in zip(joints, pieces, strict=True))
    runs = text.removeprefix(_UNDECIDED).strip().split(" ")
    restore = model.words.restore if model.words else str
    return " ".join(restore(run.replace(_UNDECIDED, "")) if _UNDECIDED in run else run for run in runs)


def _without_guessed_spaces(model: DualGPT, piece: str, reading: str) -> str:
    """Where the script shows no spaces, the training text's words place them better than the network."""
    if model.words and reading.count(" ") > piece.count(" ") and reading.islower():
        return _SPACE_BETWEEN_LETTERS.sub(_UNDECIDED, reading)
    return reading


def _decoded(model: DualGPTNetwork, pieces: list[Generation]) -> list[str]:
    return [text.strip() for text in model.require_tokenizer().decode([piece.tokens for piece in pieces])]


def _read_texts(model: DualGPT, texts: dict[int, str], readings: Transliterations) -> None:
    """Text longer than the lines that the model learned from is read in pieces of even length."""
    renderer = model.renderer
    if model.script and model.config.spelling_share:
        # People mark the ends of words with zero-width spaces, which a rendering would hide.
        texts = {number: model.script.with_spaces(text) for number, text in texts.items()}
    owners, pieces = [], []
    joints: dict[int, list[str]] = {}
    for (number, text), length in zip(
        texts.items(), renderer.measure(list(texts.values())).tolist(), strict=True
    ):
        most = _line_patches(model, length, " " in text)
        even = min(most, length // -(-length // most) + most // 8) if length > most else 0
        cuts = line_spans(renderer, text, even) if even else [(0, len(text))] * bool(text.strip())
        for start, end in cuts:
            owners.append(number)
            pieces.append(text[start:end].strip())
            joints.setdefault(number, []).append(" " if start and text[start - 1].isspace() else "")
    if not pieces:
        return
    batch = renderer.batch(pieces)
    written = generate(model, batch.split())
    decoded = map(partial(_without_guessed_spaces, model), pieces, _decoded(model, written))
    for owner, between in joints.items():
        readings.texts[owner] = _joined(model, [next(decoded) for _ in between], between)
    np.add.at(readings.missing, owners, batch.missing)
    np.add.at(
        readings.unfinished, owners, np.array([not piece.ended for piece in written]) | (batch.truncated > 0)
    )


def _read_picture(model: DualGPT, picture: Any) -> tuple[list[Generation], list[str]]:
    """A picture does not show its letter size, so read it at each common one and keep the likeliest text."""
    renderer = model.renderer
    grey = read_grey(picture)
    ink = ink_of(picture, grey)
    strips = _scalings(model, ink)
    if (own := strip_patches(grey, renderer.patch_size)) is not None:
        strips.append(own)
    if model.config.specimen_lines:
        strips = _like_training_lines(model, strips, levelled(ink) if own is None else None, picture)
    trials = [_cut_at_gaps(model, strip) for strip in strips]
    written = iter(generate(model, [piece for pieces, _ in trials for piece in pieces]))
    readings = [([next(written) for _ in pieces], joints) for pieces, joints in trials]
    return max(readings, key=lambda reading: np.mean([piece.likelihood for piece in reading[0]]))


def _scalings(model: DualGPT, ink: Grey) -> list[Patches]:
    boxes = model.config.ink_boxes or ((0, model.renderer.patch_size),)
    return [scaled(model.renderer, ink, top, height) for top, height in boxes]


def _like_training_lines(
    model: DualGPT, strips: list[Patches], level: Grey | None, picture: Any
) -> list[Patches]:
    """The scalings of a picture that look most like the model's own lines. If none does, it is refused.

    `level` is its ink turned level, if it seems to be tilted.
    """
    known = specimen(model.renderer, model.config.specimen_lines)
    scores = [known.likeness(strip) for strip in strips]
    if level is not None:
        turned = _scalings(model, level)
        turned_scores = [known.likeness(strip) for strip in turned]
        if max(turned_scores) > max(scores) + _LEAST_GAIN_FROM_TURNING:
            strips, scores = turned, turned_scores
    if max(scores) < known.least:
        raise PixlmError(
            f"{picture if isinstance(picture, Path) else 'The picture'} is unlike the lines that this "
            "DualGPT trained on, so its reading would be wrong. It reads one clean line in its own "
            "font. For print, scans and whole pages, train a reader: pixlm adapt CORPUS --from reader"
        )
    return [
        strip for strip, score in zip(strips, scores, strict=True) if score >= max(scores) - _NEARLY_AS_LIKE
    ]


def _cut_at_gaps(model: DualGPT, strip: Patches) -> tuple[list[Patches], list[str]]:
    """A long strip in pieces, each cut in the widest gap near its end, and the joint before each."""
    renderer, most = model.renderer, _line_patches(model, len(strip) - 1, spaced=False)
    if len(strip) - 1 <= most:
        return [strip], [""]
    pixels = side_by_side(strip[:-1])
    room = max(3, most * renderer.patch_size - 2 * renderer.margin)
    # The last third of a short piece may hold no space.
    least = room // 3 if model.config.span_words else 2 * room // 3
    blank = pixels.min(0) >= _WHITE
    # For each column, the length of the run of blank columns that ends there.
    counted = np.cumsum(blank)
    gaps = counted - np.maximum.accumulate(counted * ~blank)
    edges = [int(blank.argmin())]
    end = len(blank) - int(blank[::-1].argmin())
    while end - edges[-1] > room:
        earliest = edges[-1] + least
        edges.append(earliest + int(gaps[earliest : edges[-1] + room].argmax()) + 1)
    pieces = [
        scaled(renderer, pixels[:, start:stop], 0, len(pixels)) for start, stop in pairwise([*edges, end])
    ]
    narrowest_space = _SPACE_EMS * renderer.font_pixels if model.words else 0
    return pieces, [" " * bool(gaps[edge - 1] >= narrowest_space) for edge in edges]
