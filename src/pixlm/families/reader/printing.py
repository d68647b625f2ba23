"""Setting a line in a typeface that is changed at random, so that a few fonts stand in for many.

Each line has its own proportions, stroke weight, stroke contrast and spacing, and each letter is bent a
little. Lines are drawn at `OVERSAMPLING` times the network's resolution.
"""

from bisect import bisect_right
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from pixlm.families.reader.config import ROWS, Geometry
from pixlm.families.reader.noise import Pixels, noise, spread
from pixlm.families.reader.typeface import FIELD_HEIGHT, GlyphField, Typeface
from pixlm.text.compiled import compiled

OVERSAMPLING = 2
# The distance from the ink, in pixels, that stands for bare paper.
FAR = 4.0
# Room for the bending of a glyph, in letter heights.
_SLACK = 0.25


@dataclass
class PrintedLine:
    """The distance of each pixel from the ink (negative inside), the text, and where the letters lie."""

    distance: Pixels
    text: str
    letter_height: float
    middle: float
    slant: float
    # Half the usual width of a stroke, in the units of `distance`.
    stroke: float


def print_line(
    rng: np.random.Generator, typeface: Typeface, clusters: list[str], geometry: Geometry, columns: int
) -> PrintedLine:
    """Set as many of the clusters as fit in `columns` of the network's pixels."""
    shape = (OVERSAMPLING * ROWS, OVERSAMPLING * columns)
    height = OVERSAMPLING * geometry.letter_height * spread(rng, 0.1)
    # Metal type tends to be wider than digital type.
    width = height * geometry.stretch * 1.05 * spread(rng, 0.19)
    middle = OVERSAMPLING * geometry.middle + height * rng.normal(0, 0.07)
    slant = rng.normal(0, 0.12)
    across, down = _coordinates(rng, shape, width, height, middle, slant)
    stroke = FIELD_HEIGHT * 0.062 * spread(rng, 0.27)
    pen = _pen(rng, typeface.stroke, stroke)
    placed, kept = _lay_out(rng, typeface, clusters, shape[1] / width)
    distance = np.full(shape, FAR, np.float32)
    for field, x, y, x_scale, y_scale in placed:
        _stamp(distance, across, down, field.values, x, y, x_scale, y_scale, width, pen)
    return PrintedLine(distance, "".join(clusters[:kept]), height, middle, slant, stroke)


def _coordinates(
    rng: np.random.Generator, shape: tuple[int, int], width: float, height: float, middle: float, slant: float
) -> tuple[Pixels, Pixels]:
    """The point of the unbent line that each pixel shows, in letter heights."""
    rows = (np.arange(shape[0], dtype=np.float32) - middle) / height
    # Typefaces differ most in how far their marks reach above and below the letters.
    above, below = spread(rng, 0.2), spread(rng, 0.2)
    level = rows.clip(-0.5, 0.5) + np.minimum(rows + 0.5, 0) / above + np.maximum(rows - 0.5, 0) / below
    lean = slant * rows + rng.normal(0, 0.1) * np.maximum(rows - 0.5, 0)
    # A shift that depends on the column alone changes a letter's proportions, and keeps its stems straight.
    columns = np.arange(shape[1], dtype=np.float32) / width + 0.06 * rng.random() * noise(
        rng, (1, shape[1]), 6
    )
    coarse, fine = 0.085 * rng.random(), 0.035 * rng.random()
    across = columns + lean[:, None] + coarse * noise(rng, shape, 10) + fine * noise(rng, shape, 4)
    down = level[:, None] + coarse * noise(rng, shape, 10) + fine * noise(rng, shape, 4)
    return across.astype(np.float32, copy=False), down.astype(np.float32, copy=False)


def _pen(rng: np.random.Generator, own: float, wanted: float) -> NDArray[np.float32]:
    """A stroke's new half width is (a * old + b) * (1 + c * cos + d * sin), of twice its direction."""
    kept = rng.uniform(0.2, 1.1)
    wanted = wanted**0.75 * own**0.25
    contrast, angle = rng.uniform(0, 0.65), rng.normal(0, 0.8) + np.pi * (rng.random() < 0.2)
    numbers = [kept * wanted / own, (1 - kept) * wanted, contrast * np.cos(angle), contrast * np.sin(angle)]
    return np.array(numbers, np.float32)


def _lay_out(
    rng: np.random.Generator, typeface: Typeface, clusters: list[str], room: float
) -> tuple[list[tuple[GlyphField, float, float, float, float]], int]:
    """The corner and scales of each glyph that fits, and the number of clusters that they show."""
    features = {tag: True for tag in typeface.stylistic_sets if rng.random() < 0.3}
    glyphs = typeface.shape("".join(clusters), features)
    ends = list(accumulate(map(len, clusters)))
    tracking = rng.uniform(-0.12, 0.1) if rng.random() < 0.5 else rng.uniform(0, 0.55)
    # Metal type may be spaced within a cluster too.
    inner = tracking * (rng.random() < 0.5)
    space = 0.35 + max(tracking, 0) + rng.exponential(0.35)
    jitter = (rng.standard_normal((len(glyphs), 8)) * rng.uniform(0.3, 1.2)).tolist()
    pen, last = rng.uniform(0.1, 1.2), -1
    x_scale = y_scale = 1.0
    mark_size = spread(rng, 0.12)
    lift = 0.0
    placed: list[tuple[int, GlyphField, float, float, float, float]] = []
    for glyph, chance in zip(glyphs, jitter, strict=True):
        owner = bisect_right(ends, glyph.character)
        if clusters[owner] == " ":
            pen += space
            continue
        if glyph.advance > 0.1:
            pen += (tracking + abs(chance[0]) * max(tracking, 0.1) / 2) if owner != last else inner
            x_scale, y_scale, lift = 1 + 0.09 * chance[1], 1 + 0.05 * chance[2], 0.03 * chance[3]
        last = owner
        if field := typeface.field(glyph.number):
            rows, columns = (size / FIELD_HEIGHT for size in field.values.shape[:2])
            x = pen + x_scale * (glyph.x + field.left / FIELD_HEIGHT)
            y = lift + y_scale * (glyph.y + field.top / FIELD_HEIGHT)
            wider = taller = 1.0
            if glyph.advance <= 0.1:
                # Marks above stand free, and so can change in size more than those that hang from a letter.
                size = mark_size if y + rows / 2 < -0.5 else 1
                wider, taller = size * (1 + 0.11 * chance[4]), size * (1 + 0.08 * chance[5])
                x += 0.08 * chance[6] + (1 - wider) * columns / 2
                y += 0.04 * chance[7] + (1 - taller) * rows / 2
            if x + x_scale * wider * columns > room:
                return [each[1:] for each in placed if each[0] < owner], owner
            placed.append((owner, field, x, y, x_scale * wider, y_scale * taller))
        pen += x_scale * glyph.advance
    return [each[1:] for each in placed], len(clusters)


@compiled(fastmath=True)
def _stamp(
    distance: Pixels,
    across: Pixels,
    down: Pixels,
    field: Pixels,
    x: float,
    y: float,
    x_scale: float,
    y_scale: float,
    width: float,
    pen: Pixels,
) -> None:
    """Add a glyph with its corner at (x, y). `width` is the number of columns in a letter height."""
    rows, columns = field.shape[0] - 1, field.shape[1] - 1
    to_u, to_v = FIELD_HEIGHT / x_scale, FIELD_HEIGHT / y_scale
    start = min(max(int(x * width), 0), distance.shape[1] - 1)
    for row in range(distance.shape[0]):
        if not y - _SLACK < down[row, start] < y + rows / to_v + _SLACK:
            continue
        first = start + int((x - across[row, start]) * width)
        last = first + int((columns / to_u + _SLACK / 2) * width)
        for column in range(max(first, 0), min(last, distance.shape[1])):
            u, v = (across[row, column] - x) * to_u, (down[row, column] - y) * to_v
            if not (0 <= u < columns and 0 <= v < rows):
                continue
            i, j = int(v), int(u)
            if field[i, j, 0] > FAR:
                continue
            upper = field[i, j, 0] + (u - j) * (field[i, j + 1, 0] - field[i, j, 0])
            lower = field[i + 1, j, 0] + (u - j) * (field[i + 1, j + 1, 0] - field[i + 1, j, 0])
            own = field[i, j, 1]
            new = (pen[0] * own + pen[1]) * (1 + pen[2] * field[i, j, 2] + pen[3] * field[i, j, 3])
            found = upper + (v - i) * (lower - upper) + own - max(new, 0.45)
            distance[row, column] = min(distance[row, column], found)
