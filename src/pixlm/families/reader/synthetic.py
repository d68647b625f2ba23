"""Training lines: passages of a text, printed in the typefaces and damaged, and things that are no text."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from pixlm.families.reader.config import FRAME_COLUMNS, ROWS, Geometry
from pixlm.families.reader.damage import inked, scanned
from pixlm.families.reader.foreign import FOREIGN_SHARE, foreign_ink
from pixlm.families.reader.invented import ClusterInventor
from pixlm.families.reader.noise import Pixels, spread
from pixlm.families.reader.printing import OVERSAMPLING, PrintedLine, print_line
from pixlm.families.reader.straightening import THUMBNAIL_ROWS, Placement, errors_of, first_guess, thumbnail
from pixlm.families.reader.symbols import clusters_of, to_symbols
from pixlm.families.reader.typeface import FIELD_HEIGHT, Typeface

# All training lines are equally wide, so that nothing is spent on padding.
COLUMNS, THUMBNAIL_COLUMNS = 256, 96
# More characters than fit in a line.
_PASSAGE = 48
_INVENTED_SHARE = 0.3
_FRAMES_FOR_A_SYMBOL = 2.4
_TALLEST_LETTERS = 16


@dataclass
class TrainingLine:
    """A picture as the recogniser reads it, with its text, which is None if it does not show the script."""

    picture: Pixels
    text: str | None
    # A thumbnail of the line under a wrong guess at its placement, and how that guess is off.
    guess: tuple[Pixels, list[float]] | None = None


class Press:
    """Prints damaged lines. `characters` are all that the reader is to know, in its text or not."""

    def __init__(self, typefaces: Sequence[Typeface], characters: set[str], geometry: Geometry) -> None:
        self.typefaces, self.geometry = list(typefaces), geometry
        self._inventor = ClusterInventor(characters)
        self._characters = characters

    def training_line(self, rng: np.random.Generator, text: str) -> TrainingLine:
        """A passage from a random place, at times with made-up clusters in it, or else something foreign."""
        clusters = passage(rng, text)
        if rng.random() < FOREIGN_SHARE:
            return foreign_line(
                rng, self._characters, self.geometry, lambda: inked(rng, self.printed(rng, clusters))
            )
        if rng.random() < _INVENTED_SHARE:
            share = rng.uniform(0.1, 0.6)
            clusters = [self._inventor.cluster(rng) if rng.random() < share else each for each in clusters]
        if rng.random() < 0.1:
            clusters = clusters[: rng.integers(1, 8)]
        line = self.printed(rng, clusters)
        ink = scanned(rng, inked(rng, line))
        return TrainingLine(
            _reduced(ink), line.text, _wrong_guess(rng, ink, line) if line.text.strip() else None
        )

    def plain_lines(self, text: str, count: int) -> list[TrainingLine]:
        """Damaged passages of a text with nothing made up, which are the same on every call."""
        rng = np.random.default_rng(0)
        lines = (self.printed(rng, passage(rng, text)) for _ in range(count))
        return [TrainingLine(_reduced(scanned(rng, inked(rng, line))), line.text) for line in lines]

    def printed(self, rng: np.random.Generator, clusters: list[str]) -> PrintedLine:
        """Set the clusters in one of the typefaces, less any that it cannot draw."""
        typeface = self.typefaces[rng.integers(len(self.typefaces))]
        return print_line(rng, typeface, list(filter(typeface.draws, clusters)), self.geometry, COLUMNS)


def foreign_line(
    rng: np.random.Generator, known: Iterable[str], geometry: Geometry, own: Callable[[], Pixels]
) -> TrainingLine:
    return TrainingLine(_reduced(scanned(rng, foreign_ink(rng, known, geometry, COLUMNS, own))), None)


def passage(rng: np.random.Generator, text: str) -> list[str]:
    """The clusters from a random place in a text, which starts again after its end."""
    start = int(rng.integers(len(text)))
    part = text[start : start + _PASSAGE]
    while len(part) < _PASSAGE:
        part += " " + text[:_PASSAGE]
    # The first and the last may be incomplete.
    return clusters_of(part)[1:-1]


def _reduced(ink: Pixels) -> Pixels:
    scale = 1 / OVERSAMPLING
    return np.asarray(cv2.resize(ink, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA))


def _wrong_guess(rng: np.random.Generator, ink: Pixels, line: PrintedLine) -> tuple[Pixels, list[float]]:
    """A thumbnail as reading makes it: from the first guess, or from one that is nearly right."""
    end = int(np.flatnonzero(line.distance.min(0) < 1).max(initial=8))
    length = int(line.letter_height * rng.uniform(3, 13))
    ink = ink[:, (start := int(rng.integers(max(end - length, 0) + 1))) : start + length]
    if rng.random() < 0.6:
        guess = first_guess(ink)
        height, middle = guess.letter_height * (1 + rng.exponential(0.15)), float(guess.middles[0])
        slant = -rng.uniform(0, 0.7) if rng.random() < 0.4 else rng.normal(0, 0.1)
    else:
        height, middle, slant = line.letter_height * spread(rng, 0.2), line.middle, rng.normal(0, 0.12)
    guess = Placement(height, slant, np.full(ink.shape[1], middle + height * rng.normal(0, 0.2), np.float32))
    picture = np.zeros((THUMBNAIL_ROWS, THUMBNAIL_COLUMNS), np.float32)
    shown = thumbnail(ink, guess)[:, :THUMBNAIL_COLUMNS]
    picture[:, : shown.shape[1]] = shown
    return picture, errors_of(guess, line.letter_height, line.middle, line.slant)


def fit_geometry(typefaces: Sequence[Typeface], text: str) -> Geometry:
    """The largest letters whose marks still fit in the network's rows, widened if the script is dense."""
    rng = np.random.default_rng(0)
    tops, bottoms, lengths, symbols = [], [], 0.0, 0
    for typeface in typefaces:
        for _ in range(8):
            shown = "".join(filter(typeface.draws, passage(rng, text)))
            glyphs = typeface.shape(shown)
            lengths, symbols = (
                lengths + sum(each.advance for each in glyphs),
                symbols + len(to_symbols(shown)),
            )
            for glyph in glyphs:
                if field := typeface.field(glyph.number):
                    rows = np.flatnonzero(field.values[..., 0].min(1) < 0.5) + field.top
                    tops.append(glyph.y + rows[0] / FIELD_HEIGHT)
                    bottoms.append(glyph.y + rows[-1] / FIELD_HEIGHT)
    above, below = -np.quantile([*tops, -0.5], 0.03), np.quantile([*bottoms, 0.5], 0.96)
    height = float(np.clip(ROWS / (above + below), 6, _TALLEST_LETTERS))
    stretch = _FRAMES_FOR_A_SYMBOL * FRAME_COLUMNS * symbols / max(lengths * height, 1)
    middle = ROWS / 2 + height * (above - below) / 2
    return Geometry(
        letter_height=round(height, 1), middle=round(middle, 1), stretch=round(min(max(stretch, 1), 2), 2)
    )
