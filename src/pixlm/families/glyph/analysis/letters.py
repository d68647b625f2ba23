"""The characters that an analysis is about, the look-alike of each, and where they stand in a text."""

import logging
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pixlm.errors import PixlmError
from pixlm.families.glyph.analysis.geometry import Places, nearest_rows
from pixlm.families.glyph.model import GlyphModel
from pixlm.render.glyphs import LINE_BREAK, Glyphs
from pixlm.text.samples import LanguageSample, all_samples
from pixlm.text.scripts import CODE_POINTS, code_points

log = logging.getLogger(__name__)

# Every pair is compared, so time grows with the square of this.
MOST_LETTERS = 20_000
_FEWEST_LETTERS = 8
# A fixed size, so that all models with the same font and vocabulary are tested on the same look-alikes.
_LEGIBLE_SIZE = 32
_LEAST_KNOWN_SHARE = 0.8


@dataclass
class Alphabet:
    """The vocabulary's letters and marks that have a glyph, commonest first."""

    characters: list[str]
    glyphs: Glyphs
    look_alikes: Places

    @classmethod
    def of(cls, model: GlyphModel) -> "Alphabet":
        glyphs = Glyphs(model.fonts, _LEGIBLE_SIZE)
        letters = [each for each in model.vocabulary[1:] if unicodedata.category(each)[0] in "LM"]
        missing = set(glyphs.missing(letters))
        characters = [each for each in letters if each not in missing][:MOST_LETTERS]
        if len(characters) < _FEWEST_LETTERS:
            raise PixlmError(
                f"The model knows {len(characters)} letters that its fonts can draw, and an analysis needs "
                f"{_FEWEST_LETTERS}. Train it on more text, with a --font that has the script."
            )
        if len(characters) < len(letters):
            log.warning(
                "Left out %d of %d letters: %d have no glyph, and at most the %d commonest are compared.",
                *(len(letters) - len(characters), len(letters), len(missing), MOST_LETTERS),
            )
        pixels = glyphs(characters).reshape(len(characters), -1).astype(np.float32)
        return cls(characters, glyphs, nearest_rows(pixels - pixels.mean(0)))

    def places_in(self, text: str) -> NDArray[np.int64]:
        """For each character of the text, its index in `characters`, or -1."""
        table = np.full(CODE_POINTS, -1)
        table[code_points("".join(self.characters))] = np.arange(len(self.characters))
        return table[code_points(text)]


def as_running_text(lines: Sequence[str]) -> str:
    """Join lines as in training, with a line break before each."""
    return "".join(LINE_BREAK + line for line in lines)


def context_before(text: str, position: int, length: int) -> str:
    """Up to `length` characters before a position, within its line: sampled lines are not consecutive."""
    context = text[max(0, position - length) : position]
    return context[max(0, context.rfind(LINE_BREAK)) :]


def closest_sample(model: GlyphModel) -> LanguageSample | None:
    """The installed sample text whose characters are commonest in the vocabulary, if most are in it."""

    def ranks(sample: LanguageSample) -> NDArray[np.int64]:
        return model.classes.classes[code_points("".join(sample.texts))]

    def variety(sample: LanguageSample) -> float:
        known = np.unique(ranks(sample))
        return float((known[known > 0] ** -0.5).sum())

    readable = (each for each in all_samples() if np.mean(ranks(each) > 0) >= _LEAST_KNOWN_SHARE)
    return max(readable, key=variety, default=None)
