"""Converting between images and patches: strips to PNG, and an image of one line of text to patches."""

import base64
import io
import math
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from pixlm.errors import PixlmError
from pixlm.files import PathLike

if TYPE_CHECKING:
    from PIL.Image import Image

Grey = NDArray[np.uint8]

MAX_PIXELS = 1 << 26
_MAX_PATCHES = 32767
# In grey levels: less contrast than this is a blank page.
_MIN_CONTRAST = 24
# Marks fainter than this share of the darkest, such as JPEG's ripples, do not widen the crop.
_FAINT = 1 / 6
_GAP_ROWS, _GAP_GREY = 2, 200


def side_by_side(patches: Grey) -> Grey:
    """Join patches into one image, left to right."""
    return patches.transpose(1, 0, 2).reshape(patches.shape[1], -1)


def stacked(strips: Sequence[Grey]) -> Grey:
    """Join strips into one image, top to bottom, on a grey background."""
    width = max(strip.shape[1] for strip in strips)
    gaps = (((0, _GAP_ROWS), (0, width - strip.shape[1])) for strip in strips)
    rows = [np.pad(strip, gap, constant_values=_GAP_GREY) for strip, gap in zip(strips, gaps, strict=True)]
    return np.concatenate(rows)[:-_GAP_ROWS]


def png(pixels: Grey) -> bytes:
    from PIL import Image

    file = io.BytesIO()
    Image.fromarray(pixels).save(file, format="PNG")
    return file.getvalue()


def data_uri(png_file: bytes) -> str:
    """A PNG file as a URL that holds it, for a page or a chat message."""
    return f"data:image/png;base64,{base64.b64encode(png_file).decode()}"


def ink_of(picture: "PathLike | Image | NDArray[Any]", grey: Grey | None = None) -> Grey:
    """A picture of one line, dark on white and cropped to its ink.

    A strip that pixlm rendered loses its black patch and keeps every grey level. Arrays are grey, RGB or
    RGBA, and floating-point ones run from 0 to 1. A blank picture is refused. `grey` is
    `read_grey(picture)`, if the caller has that already.
    """
    grey = read_grey(picture) if grey is None else grey
    if _is_strip(grey):
        ink = grey[:, : -len(grey)]
        marked = ink < 255
    else:
        ink = _dark_on_white(grey)
        marked = ink < 255 - _FAINT * (255 - int(ink.min()))
    if not marked.any():
        raise PixlmError(f"{_name(picture)} is blank. Give a picture of one line of text.")
    return ink[ink_box(marked)].copy()


def ink_box(marked: NDArray[np.bool_]) -> tuple[slice, slice]:
    """The rows and columns that hold all marks; the first pixel if there is none."""
    rows, columns = (np.flatnonzero(marked.any(axis)).tolist() or [0] for axis in (1, 0))
    return slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)


def strip_patches(picture: "PathLike | Image | NDArray[Any]", patch_size: int = 16) -> Grey | None:
    """The patches of a strip that pixlm rendered at this patch size, unchanged. None for other pictures."""
    grey = read_grey(picture)
    if len(grey) != patch_size or not _is_strip(grey):
        return None
    return grey.reshape(patch_size, -1, patch_size).transpose(1, 0, 2).copy()


def as_patches(ink: Grey, height: float, top: float, patch_size: int = 16, left: int = 2) -> Grey:
    """Make a strip from ink scaled to `height` rows and placed `top` rows down, clipping what does not fit.

    There are `left` blank columns on each side. Ink that needs no scaling keeps its pixels.
    """
    from PIL import Image

    first, last = round(top), max(round(top + height), round(top) + 1)
    width = max(1, round(ink.shape[1] * (last - first) / len(ink)))
    count = math.ceil((width + 2 * left) / patch_size)
    if count >= _MAX_PATCHES:
        raise PixlmError(f"The picture would take {count:,} patches. Cut it into shorter lines.")
    strip = Image.new("L", (count * patch_size, patch_size), 255)
    strip.paste(Image.fromarray(ink).resize((width, last - first), Image.Resampling.LANCZOS), (left, first))
    patches = np.zeros((count + 1, patch_size, patch_size), dtype=np.uint8)
    patches[:-1] = np.asarray(strip).reshape(patch_size, count, patch_size).transpose(1, 0, 2)
    return patches


def _name(picture: Any) -> str:
    return str(picture) if isinstance(picture, str | os.PathLike) else "The picture"


def read_grey(picture: Any) -> Grey:
    from PIL import Image

    try:
        if isinstance(picture, Image.Image):
            return _grey(picture, _name(picture))
        if isinstance(picture, str | os.PathLike):
            with Image.open(picture) as image:
                return _grey(image, _name(picture))
        array = np.asarray(picture)
        if array.dtype not in (np.uint8, np.uint16):
            array = (array * (255 if array.dtype.kind in "fb" else 1)).round().clip(0, 255).astype(np.uint8)
        return _grey(Image.fromarray(array[..., 0] if array.shape[2:] == (1,) else array), _name(picture))
    except (OSError, TypeError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise PixlmError(
            f"{_name(picture)} cannot be read as an image ({error}). Give a PNG, JPEG or TIFF of one line."
        ) from None


def _grey(image: "Image", name: str) -> Grey:
    from PIL import ImageOps

    if not 0 < image.width * image.height <= MAX_PIXELS:
        raise PixlmError(
            f"{name} has {image.width:,} by {image.height:,} pixels. "
            f"Give one line of text, in at most {MAX_PIXELS:,} pixels."
        )
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):  # Pillow would clip deep greys to 255, not scale them
        deep = np.asarray(image, dtype=np.float32)
        return (deep * (255 / max(float(deep.max()), 1))).round().clip(0, 255).astype(np.uint8)
    if not image.has_transparency_data:
        return np.asarray(image.convert("L"))
    grey, alpha = (np.asarray(band).astype(np.uint16) for band in image.convert("RGBA").convert("LA").split())
    solid = alpha > alpha.max() // 2
    seen = int(np.median(grey[solid])) if solid.any() else 0
    # The opaque part is either a page with transparent edges, or ink on a transparent background.
    backdrop = seen if solid.mean() > 0.5 else 255 * (seen < 128)
    return ((grey * alpha + backdrop * (255 - alpha) + 127) // 255).astype(np.uint8)


def _is_strip(grey: Grey) -> bool:
    """Whether these are whole patches of white paper, followed by one black patch."""
    size, width = grey.shape
    if width <= size or width % size or grey[:, -size:].any():
        return False
    # A light line on black can end so too, but it is not mostly white, and starts black.
    return bool((grey[:, :-size] == 255).mean() > 0.25 and grey[:, 0].mean() > 127)


def _dark_on_white(grey: Grey) -> Grey:
    """Make the background (the shade at the picture's edges) and its noise white, and the ink black."""
    edges = np.concatenate([grey[0], grey[-1], grey[:, 0], grey[:, -1]])
    paper, darkest, lightest = float(np.median(edges)), int(grey.min()), int(grey.max())
    noise = 7 * float(np.median(np.abs(edges - paper)))  # near five standard deviations
    levels = np.arange(256)
    depth = levels - paper if lightest - paper > paper - darkest else paper - levels
    contrast = max(depth[darkest], depth[lightest])
    if contrast < noise + _MIN_CONTRAST:
        return np.full_like(grey, 255)
    # Do not stretch a clean picture's contrast: thin strokes are grey in the training data too.
    full = 255 if paper in (0, 255) and contrast > 127 else contrast
    return (255 - 255 * depth * (depth > noise) / full).round().clip(0, 255).astype(np.uint8)[grey]
