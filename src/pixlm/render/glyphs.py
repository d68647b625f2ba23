"""One small square image for each character: the input of glyph models."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from pixlm.files import PathLike
from pixlm.render import saved
from pixlm.render.fonts import Font, open_fonts
from pixlm.render.raster import draw_glyph
from pixlm.render.trimming import trim
from pixlm.text.scripts import code_points

LINE_BREAK = "\n"
# A glyph is rendered large, in an em square with margins of a tenth, and then downsampled.
_CANVAS, _EM = 200, 160
# The ideographic em square reaches from 0.88 em above the baseline to 0.12 below.
_BASELINE = (_CANVAS - _EM) // 2 + round(0.88 * _EM)


def glyph_fonts(files: Iterable[PathLike | Font] | None = None) -> tuple[Font, ...]:
    """The named fonts, or the default ones with Noto Sans CJK first, so that it supplies punctuation."""
    fonts = open_fonts(files)
    return fonts if files else tuple(sorted(fonts, key=lambda font: not font.glyphs_of([ord("永")])))


class Glyphs:
    """Renders and caches character images. Only the top `crop` share of each is kept; the rest is blank."""

    def __init__(self, fonts: tuple[Font, ...], resolution: int, crop: float = 1.0) -> None:
        self.fonts, self.resolution, self.crop = open_fonts(fonts), resolution, crop
        self._columns = _area_weights(resolution)
        self._rows = self._columns * (np.arange(_CANVAS) < round(crop * _CANVAS))
        self._images: dict[str, NDArray[np.uint8]] = {}

    def __call__(self, characters: Sequence[str]) -> NDArray[np.uint8]:
        """Shape (characters, resolution, resolution), with ink 255 and paper 0."""
        for character in set(characters) - self._images.keys():
            self.fonts.check(code_points(character))
            image = self._rows @ self._canvas(character) @ self._columns.T
            self._images[character] = image.round().astype(np.uint8)
        images = [self._images[character] for character in characters]
        return np.array(images, np.uint8).reshape(-1, self.resolution, self.resolution)

    def font_of(self, character: str) -> Font | None:
        return next((font for font in self.fonts if font.glyphs_of([ord(character)])), None)

    def missing(self, characters: Iterable[str]) -> list[str]:
        """The characters that no font has. They are rendered as the first font's box."""
        return [each for each in characters if not each.isspace() and not self.font_of(each)]

    def identical(self, characters: Sequence[str]) -> list[str]:
        """Each group of characters that have the same pixels, as a string."""
        groups: defaultdict[bytes, str] = defaultdict(str)
        for character, image in zip(characters, self(characters), strict=True):
            groups[image.tobytes()] += character
        return [group for group in groups.values() if len(group) > 1]

    def sheet(self, characters: Sequence[str], columns: int = 32) -> NDArray[np.uint8]:
        """The images in rows, dark on white, with grey lines between them."""
        columns = min(columns, len(characters))
        images = np.pad(255 - self(characters), ((0, -len(characters) % columns), (0, 1), (0, 1)))
        images[len(characters) :] = images[:, -1] = images[:, :, -1] = 200
        side = self.resolution + 1
        return images.reshape(-1, columns, side, side).transpose(0, 2, 1, 3).reshape(-1, columns * side)

    def save(self, folder: PathLike, characters: Mapping[int, float] | None = None) -> None:
        """Save the fonts and their hashes, as `Renderer.save` does."""
        geometry = {"font_size": _EM * 72 / saved.DPI, "baseline": _BASELINE, "patch_size": _CANVAS}
        fonts = trim(self.fonts, characters or {}, _EM, saved.GLYPH_LAYOUT)
        saved.write(folder, *fonts, {"layout": saved.GLYPH_LAYOUT, "max_patches": 1, **geometry})

    def _canvas(self, character: str) -> NDArray[np.float32]:
        # A line break is solid ink, so that it differs from a space.
        canvas = np.full((_CANVAS, _CANVAS), 255 * (character == LINE_BREAK), np.float32)
        font = self.font_of(character)
        if character == LINE_BREAK or (not font and character.isspace()):
            return canvas
        number = font.glyphs_of([ord(character)])[0] if font else 0
        size = _EM * 64
        while True:
            # Bypass the cache, which is meant for small bitmaps.
            _, top, ink = draw_glyph.__wrapped__(font or self.fonts[0], size, number)
            if max(ink.shape) <= _CANVAS:
                break
            size = size * (_CANVAS - 2) // max(ink.shape)
        height, width = ink.shape
        row, column = min(max(_BASELINE - top, 0), _CANVAS - height), (_CANVAS - width) // 2
        canvas[row : row + height, column : column + width] = ink
        return canvas


def _area_weights(resolution: int) -> NDArray[np.float32]:
    """The matrix that downsamples one axis of the canvas to `resolution` pixels by area averaging."""
    edges, starts = np.linspace(0, _CANVAS, resolution + 1)[:, None], np.arange(_CANVAS)
    overlap = np.minimum(edges[1:], starts + 1) - np.maximum(edges[:-1], starts)
    return (overlap.clip(0) * resolution / _CANVAS).astype(np.float32)
