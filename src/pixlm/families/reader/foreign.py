"""Pictures that do not show the script, from which a reader learns when to have no confidence."""

import string
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

import numpy as np

from pixlm.families.reader.config import ROWS, Geometry
from pixlm.families.reader.damage import inked
from pixlm.families.reader.noise import Pixels, noise, spread
from pixlm.families.reader.printing import OVERSAMPLING, print_line
from pixlm.families.reader.typeface import Typeface
from pixlm.render.fonts import open_font

# The share of training lines that are foreign.
FOREIGN_SHARE = 0.06
# Fonts that matplotlib ships, so every installation has them.
_LATIN_FONTS = ("DejaVuSerif", "DejaVuSans", "STIXGeneral", "STIXGeneralItalic", "cmr10", "DejaVuSansMono")
_LATIN_LETTERS = string.ascii_lowercase * 3 + "aeinorstu" * 4 + string.ascii_uppercase


def foreign_ink(
    rng: np.random.Generator,
    known: Iterable[str],
    geometry: Geometry,
    columns: int,
    own: Callable[[], Pixels],
) -> Pixels:
    """Latin print unless the reader knows it, a line of its `own` script upside down, or no text at all."""
    kind = rng.random()
    if kind < 0.5 and set(string.ascii_letters).isdisjoint(known):
        typeface = _latin_typefaces()[rng.integers(len(_LATIN_FONTS))]
        letters = string.ascii_uppercase if rng.random() < 0.2 else _LATIN_LETTERS
        text = [" " if rng.random() < 0.15 else letters[each] for each in rng.integers(len(letters), size=48)]
        geometry = geometry.model_copy(
            update={"letter_height": geometry.letter_height * spread(rng, 0.25) * 0.85}
        )
        return inked(rng, print_line(rng, typeface, text, geometry, columns))
    if kind < 0.7:
        # It stands in for other scripts.
        return np.roll(own()[::-1, ::-1], round(OVERSAMPLING * (2 * geometry.middle - ROWS)), axis=0)
    return _clutter(rng, (OVERSAMPLING * ROWS, OVERSAMPLING * columns))


@cache
def _latin_typefaces() -> list[Typeface]:
    from matplotlib import get_data_path

    fonts = (open_font(Path(get_data_path(), "fonts", "ttf", f"{name}.ttf")) for name in _LATIN_FONTS)
    return [Typeface(font, dict.fromkeys("aenorsu", 1)) for font in fonts]


def _clutter(rng: np.random.Generator, shape: tuple[int, int]) -> Pixels:
    """Something that is no text: blots, contours, grain or ruled lines, as in pictures and borders."""
    field = noise(rng, shape, float(rng.choice([1, 1.5, 4, 6, 10])))
    kind = rng.integers(4)
    if kind == 0:
        ink = (field - rng.uniform(-0.5, 2.5)) * rng.uniform(0.3, 5)
    elif kind == 1:
        ink = (rng.uniform(0.1, 0.4) - np.abs(field - rng.normal())) * 10
    elif kind == 2:
        ink = rng.uniform(0, 0.5) + 0.25 * field + 0.2 * rng.random() * noise(rng, shape, 1)
    else:
        rows, columns = np.ogrid[: shape[0], : shape[1]]
        waves = [np.sin(rng.uniform(0, 0.6) * (rng.random() < 0.8) * each + 1) for each in (rows, columns)]
        ink = 4 * (waves[0] * waves[1] + 0.2 * rng.random() * field - rng.uniform(0, 0.8))
    ink = np.clip(ink, 0, 1).astype(np.float32)
    if rng.random() < 0.5:
        margin = int(shape[0] * rng.uniform(0.1, 0.4))
        ink[:margin] = ink[-margin:] = 0
    return ink
