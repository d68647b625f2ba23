"""Imitating pictures of text: a line is rendered large and then scaled down to the strip."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from pixlm.render.pictures import Grey, as_patches, ink_box, side_by_side
from pixlm.render.renderer import Renderer
from pixlm.render.saved import DPI

_ZOOM = 3
_BOXES = 24


@lru_cache(maxsize=4)
def _enlarged(renderer: Renderer) -> Renderer:
    """With half a strip of room above and below, so that no ink is cut off."""
    baseline = None if renderer.centres else _ZOOM * (renderer.effective_baseline + renderer.patch_size / 2)
    points = renderer.font_size * _ZOOM
    if renderer.layout == "centred":
        # That layout rounds its size down to whole pixels.
        points = (_ZOOM * renderer.font_pixels + 0.01) * 72 / DPI
    return renderer.replace(font_size=points, patch_size=2 * _ZOOM * renderer.patch_size, baseline=baseline)


def _inks(renderer: Renderer, texts: Sequence[str]) -> list[tuple[Grey, float, float]]:
    """The ink of each text, with its top and height in rows of the renderer's own strip."""
    inks = []
    for patches in _enlarged(renderer).batch(texts).split():
        pixels = side_by_side(patches[:-1])
        rows, columns = ink_box(pixels < 255)
        ink = pixels[rows, columns]
        inks.append((ink, rows.start / _ZOOM - renderer.patch_size / 2, len(ink) / _ZOOM))
    return inks


def scaled(renderer: Renderer, ink: Grey, top: float, height: float) -> Grey:
    return as_patches(ink, height, top, renderer.patch_size, renderer.margin)


def photographs(renderer: Renderer, texts: Sequence[str]) -> list[Grey]:
    return [scaled(renderer, *ink) for ink in _inks(renderer, texts)]


def common_boxes(renderer: Renderer, texts: Sequence[str]) -> tuple[tuple[int, int], ...]:
    """The (top, height) that the ink of a line most often has."""
    boxes = Counter(
        (round(top), max(1, round(top + height) - round(top))) for _, top, height in _inks(renderer, texts)
    )
    return tuple(box for box, _ in boxes.most_common(_BOXES))
