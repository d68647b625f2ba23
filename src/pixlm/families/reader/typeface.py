"""A font as a typeface to learn: its measures, its shaping, and glyphs whose strokes can be redrawn."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
import uharfbuzz
from numpy.typing import NDArray

from pixlm.render.fonts import Font
from pixlm.render.raster import draw_glyph

# The height of a plain letter in a glyph's field, which is computed at twice that size.
FIELD_HEIGHT = 24
_MARGIN = 10
_RADII = (1, 2, 3, 4, 5, 6, 8, 10)
_COMMONEST_LETTERS = 8


class GlyphField(NamedTuple):
    """A glyph as four numbers for each pixel, and the place of its corner relative to the pen.

    They are the distance to the outline (negative inside), half the width of the nearest stroke, and the
    cosine and sine of twice that stroke's direction.
    """

    values: NDArray[np.float32]
    left: float
    top: float


class ShapedGlyph(NamedTuple):
    """A glyph in a line. Lengths are in letter heights, and `y` runs down from the middle of the letters."""

    number: int
    character: int
    advance: float
    x: float
    y: float


class Typeface:
    """A font, measured by its plain letters, which are given with their counts in the training text."""

    def __init__(self, font: Font, letters: Mapping[str, int]) -> None:
        self.font = font
        face = uharfbuzz.Face(uharfbuzz.Blob.from_file_path(font.path), font.index)
        self._shaper = uharfbuzz.Font(face)
        self.characters = frozenset(map(chr, font.code_points().tolist())) | set(" \u200c\u200d")
        tags = set(face.get_language_feature_tags("GSUB", 0)) if face.get_table_script_tags("GSUB") else set()
        for script in range(1, len(face.get_table_script_tags("GSUB"))):
            tags.update(face.get_language_feature_tags("GSUB", script))
        self.stylistic_sets = sorted(tag for tag in tags if tag.startswith(("ss", "cv", "salt")))
        own = sorted((each for each in letters if each in self.characters), key=lambda each: -letters[each])
        glyphs = [self._shaper.get_nominal_glyph(ord(letter)) for letter in own]
        boxes = [self._shaper.get_glyph_extents(glyph) for glyph in glyphs]
        edges = [(box.y_bearing, box.y_bearing + box.height) for box in boxes]
        weights = [letters[letter] for letter in own]
        top, bottom = np.quantile(edges, 0.5, axis=0, weights=weights, method="inverted_cdf").tolist()
        self._unit, self._middle = max(top - bottom, face.upem / 10), (top + bottom) / 2
        self._size = round(64 * 2 * FIELD_HEIGHT * face.upem / self._unit)
        fields = (field.values for glyph in glyphs[:_COMMONEST_LETTERS] if (field := self.field(glyph)))
        widths = [values[..., 1][values[..., 0] < 0.5] for values in fields]
        # Half the usual width of a stroke, in the pixels of a field.
        self.stroke = float(np.concatenate(widths).mean()) if widths else 1.0

    def shape(self, text: str, features: Mapping[str, bool] | None = None) -> list[ShapedGlyph]:
        buffer = uharfbuzz.Buffer()
        buffer.add_codepoints(list(map(ord, text)))
        buffer.guess_segment_properties()
        buffer.direction = "ltr"
        buffer.flags = uharfbuzz.BufferFlags.REMOVE_DEFAULT_IGNORABLES
        uharfbuzz.shape(self._shaper, buffer, features)
        unit, middle = self._unit, self._middle
        return [
            ShapedGlyph(
                info.codepoint,
                info.cluster,
                place.x_advance / unit,
                place.x_offset / unit,
                (middle - place.y_offset) / unit,
            )
            for info, place in zip(buffer.glyph_infos, buffer.glyph_positions or (), strict=True)
        ]

    def draws(self, cluster: str) -> bool:
        """Whether the font has these characters, and needs no dotted circle to show them."""
        return _draws(self, cluster)

    def field(self, glyph: int) -> GlyphField | None:
        """None for a glyph with no ink."""
        return _field(self.font, self._size, glyph)


@lru_cache(maxsize=1 << 16)
def _draws(typeface: Typeface, cluster: str) -> bool:
    faults = (0, typeface.font.dotted_circle)
    if cluster == " " or not typeface.characters.issuperset(cluster):
        return cluster == " "
    glyphs = [glyph.number for glyph in typeface.shape(cluster)]
    return not any(glyph in faults for glyph in glyphs) and any(map(typeface.field, glyphs))


@lru_cache(maxsize=1 << 13)
def _field(font: Font, size: int, glyph: int) -> GlyphField | None:
    left, top, coverage = draw_glyph.__wrapped__(font, size, glyph, as_pillow=True)
    if not (coverage > 127).any():
        return None
    rows, columns = coverage.shape
    ink = np.pad(coverage > 127, ((_MARGIN, _MARGIN + rows % 2), (_MARGIN, _MARGIN + columns % 2)))
    inside = cv2.distanceTransform(ink.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    outside, nearest = cv2.distanceTransformWithLabels(
        (~ink).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5, labelType=cv2.DIST_LABEL_PIXEL
    )
    distance = np.where(ink, 0.5 - inside, outside - 0.5)
    # A stroke is as wide, at a point, as the largest disc that fits in it and covers that point.
    widths = inside
    for radius in _RADII:
        disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2)
        widths = np.maximum(widths, cv2.dilate(inside * (inside >= radius), disc))
    half_width = cv2.GaussianBlur(widths[ink][nearest.astype(np.intp) - 1] - 0.5, (0, 0), 1.5)
    down, across = np.gradient(distance)
    direction = cv2.GaussianBlur(np.dstack([across**2 - down**2, 2 * across * down]), (0, 0), 2.5)
    values = np.dstack([distance / 2, half_width / 2, direction]).astype(np.float32)
    halved = cv2.resize(values, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return GlyphField(np.asarray(halved, np.float32), (left - _MARGIN) / 2, (-top - _MARGIN) / 2)
