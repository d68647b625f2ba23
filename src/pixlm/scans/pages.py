"""Opening images, PDFs and folders of them, one page at a time."""

import logging
import math
import os
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from PIL import Image

from pixlm.errors import PixlmError
from pixlm.files import expand_home
from pixlm.render.pictures import MAX_PIXELS, Grey, read_grey
from pixlm.text.paths import some, walk
from pixlm.text.pictured import PICTURE_ENDINGS

log = logging.getLogger(__name__)

PAGE_ENDINGS = (*PICTURE_ENDINGS, ".jp2", ".pbm", ".pgm", ".ppm", ".pdf")
_PDF_DPI = 300
# A poster-sized page at that resolution would only be slower to read.
_PDF_LONGEST_SIDE = 6000
_TOO_LARGE = f"A page may have {MAX_PIXELS:,} pixels, which is A4 at 800 dpi. Scale it down, or cut it up."
# A TIFF marks its thumbnails with the lowest bit of this tag.
_SUBFILE_TYPE = 254


@dataclass(frozen=True)
class ScannedPage:
    """A page in grey, the right way up. `file` is None for a picture in memory, and pages count from 1."""

    file: Path | None
    number: int
    pixels: Grey


def page_sources(named: Iterable[Any]) -> list[Any]:
    """Replace each folder by its images and PDFs. Pictures in memory are kept as they are."""
    sources: list[Any] = []
    for source in map(expand_home, named):
        if not isinstance(source, str | os.PathLike):
            sources.append(source)
        elif os.path.isdir(source):  # noqa: PTH112 (Path's own raises on a long text)
            sources += _folder_files(Path(source))
        elif os.path.isfile(source):  # noqa: PTH113
            sources.append(Path(source))
        else:
            raise PixlmError(f"{str(source)[:200]} does not exist. Name an image, a PDF or a folder of them.")
    return sources


def _folder_files(folder: Path) -> list[Path]:
    files = sorted(walk(folder), key=_natural_order)
    pages = [path for path in files if path.suffix.lower() in PAGE_ENDINGS]
    if not pages:
        raise PixlmError(f"{folder} holds no image or PDF. Their names end in {', '.join(PAGE_ENDINGS)}.")
    if others := [path.name for path in files if path.suffix.lower() not in PAGE_ENDINGS]:
        counts = f"{len(others):,} of the {len(files):,} files in {folder}"
        log.warning(
            "Left out %s, which are not images or PDFs that pixlm reads: %s. Save any pages among them as "
            "PNG or JPEG.",
            *(counts, some(others)),
        )
    return pages


def _natural_order(path: Path) -> list[list[Any]]:
    """Puts page2 before page10."""
    pieces = (re.split(r"(\d+)", part.casefold()) for part in path.parts)
    return [[int(piece) if place % 2 else piece for place, piece in enumerate(part)] for part in pieces]


def read_pages(source: Any) -> Iterator[ScannedPage]:
    """The pages of a file, or the one page of a Pillow image or an array."""
    if not isinstance(source, Path):
        yield ScannedPage(None, 1, read_grey(source))
        return
    with source.open("rb") as file:
        is_pdf = b"%PDF-" in file.read(1024)
    for number, pixels in enumerate(_pdf_pages(source) if is_pdf else _image_pages(source), 1):
        yield ScannedPage(source, number, pixels)


def _image_pages(path: Path) -> Iterator[Grey]:
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = Image.open(path)
        with image:
            # The further frames of other formats are previews or animation.
            for frame in range(getattr(image, "n_frames", 1) if image.format == "TIFF" else 1):
                image.seek(frame)
                if frame and image.getexif().get(_SUBFILE_TYPE, 0) & 1:
                    continue
                if image.width * image.height > MAX_PIXELS:
                    raise PixlmError(f"{path} has {image.width:,} by {image.height:,} pixels. {_TOO_LARGE}")
                image.load()
                yield read_grey(image)
    except Image.DecompressionBombError:
        raise PixlmError(f"{path} is too large. {_TOO_LARGE}") from None
    except (OSError, EOFError, TypeError, ValueError, SyntaxError) as error:
        raise PixlmError(
            f"{path} cannot be read as an image ({error}). Save it again as PNG, JPEG, TIFF or PDF."
        ) from None


def _pdf_pages(path: Path) -> Iterator[Grey]:
    import pypdfium2

    try:
        for number in count():
            # PDFium keeps all that it has parsed until the document is closed.
            with closing(pypdfium2.PdfDocument(path)) as document:
                if number == len(document):
                    return
                page = document[number]
                pixels = page.render(scale=_pdf_scale(page), grayscale=True).to_numpy().copy()
            yield pixels.reshape(pixels.shape[:2])
    except pypdfium2.PdfiumError as error:
        raise PixlmError(
            f"{path} cannot be read as a PDF ({str(error).rstrip('.')}). Save it again, without a password."
        ) from None


def _pdf_scale(page: Any) -> float:
    """Pixels to a point. A page that is nothing but a scan keeps the scan's own pixels."""
    import pypdfium2

    width, height = page.get_size()
    objects = list(page.get_objects(max_depth=1))
    if len(objects) == 1 and isinstance(objects[0], pypdfium2.PdfImage):
        left, bottom, right, top = objects[0].get_bounds()
        if (covered := (right - left) * (top - bottom)) > 0:
            scale = math.sqrt(math.prod(objects[0].get_px_size()) / covered)
            if width * height * scale**2 <= MAX_PIXELS:
                # pypdfium2 rounds the size up, so a rounding error would add a row of pixels.
                return scale * (1 - 1e-6)
    return float(min(_PDF_DPI / 72, _PDF_LONGEST_SIDE / max(width, height)))
