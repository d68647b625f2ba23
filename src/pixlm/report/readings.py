"""The HTML page of `pixlm predict --out`: each line's picture beside its reading."""

import os
from collections import Counter
from pathlib import Path
from typing import Any

from pixlm.files import PathLike
from pixlm.render.pictures import Grey, data_uri, png
from pixlm.scans.light import resized
from pixlm.tasks.ocr import LEAST_CONFIDENCE, is_doubtful

REPORT_MARK = rb"<title>Lines read from "
# Pictures are shown no larger than this, and in 16 greys, which keeps a book's page small.
_HEIGHT, _WIDTH = 64, 1400


class PagesReport:
    """Collects the lines of pages as they are read, keeping only a small picture of each."""

    def __init__(self) -> None:
        self._pages: list[dict[str, Any]] = []

    def add(
        self, file: Path | None, number: int, pictures: list[Grey], readings: list[dict[str, Any]]
    ) -> None:
        lines = []
        for picture, reading in zip(pictures, readings, strict=True):
            small = resized(picture, min(1, _HEIGHT / len(picture), _WIDTH / picture.shape[1])) // 16 * 17
            lines.append(reading | {"picture": data_uri(png(small)), "doubtful": is_doubtful(reading)})
        self._pages.append({"file": file and file.absolute(), "number": number, "lines": lines})

    def write(self, out: PathLike) -> None:
        from pixlm.report.page import write_page  # Jinja would slow every reading that writes no page

        lengths = Counter(page["file"] for page in self._pages)
        # A page may be passed on, so it names files only from the folder that holds them all.
        folders = [file.parent for file in lengths if file]
        root = os.path.commonpath(folders) if folders else ""
        pages = []
        for page in self._pages:
            name = page["file"].relative_to(root).as_posix() if page["file"] else "Picture"
            title = f"{name}, page {page['number']}" if lengths[page["file"]] > 1 else name
            pages.append({"title": title, "lines": page["lines"]})
        write_page(out, "readings.html", pages=pages, least_confidence=LEAST_CONFIDENCE)
