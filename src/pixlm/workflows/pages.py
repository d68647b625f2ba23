"""Reading whole pages with a reader of lines: `pixlm predict --image`."""

import logging
from collections.abc import Callable, Iterable, Iterator
from itertools import count
from pathlib import Path
from typing import Any

from pixlm.errors import PixlmError
from pixlm.files import PathLike, expand_home
from pixlm.render.pictures import Grey
from pixlm.report.readings import REPORT_MARK, PagesReport
from pixlm.run_folder import refuse_occupied_file
from pixlm.scans.lines import find_lines
from pixlm.scans.pages import page_sources, read_pages
from pixlm.tasks.ocr import is_doubtful
from pixlm.text.paths import some

log = logging.getLogger(__name__)

Reading = dict[str, Any]
_LEAST_TELLING_CHARACTERS = 4


def page_readings(
    read: Callable[[list[Grey]], list[Reading]],
    named: Iterable[Any],
    out: PathLike | None = None,
    overwrite: bool = False,
) -> Iterator[list[Reading]]:
    """The lines of each page in turn. The HTML page `out` is written after the last."""
    out = expand_home(out)
    sources = page_sources(named)
    if out is not None:
        if Path(out).suffix.lower() not in (".html", ".htm"):
            raise PixlmError(f"--out writes an HTML page, so {out} must end in .html. For JSON, use --json.")
        files = [source for source in sources if isinstance(source, Path)]
        refuse_occupied_file(out, "predict", REPORT_MARK, overwrite, files)
    report, in_memory, unread, in_columns, total = PagesReport(), count(1), [], [], 0
    for page in (page for source in sources for page in read_pages(source)):
        # Pictures in memory have no names to tell them apart, so they count as the pages of one book.
        number = page.number if page.file else next(in_memory)
        place = {"file": page.file and str(page.file), "page": number}
        lines = find_lines(page.pixels)
        pictures = [line.picture for line in lines]
        readings = [
            place | {"box": list(line.box)} | reading
            for line, reading in zip(lines, _in_context(read(pictures)), strict=True)
        ]
        total += 1
        name = f"page {number} of {page.file or 'the pictures'}"
        if all(map(is_doubtful, readings)):
            unread.append(name)
        elif any(line.crosses_gutter for line in lines):
            in_columns.append(name)
        if out is not None:
            report.add(page.file, number, pictures, readings)
        yield readings
    if unread:
        log.warning(
            "No line was read with confidence on %s of %s pages: %s. They may be blank, sideways, or in a "
            "script or typeface that the reader did not learn.",
            *(f"{len(unread):,}", f"{total:,}", some(unread)),
        )
    if in_columns:
        log.warning(
            "Text that stands side by side was read straight across on %s of %s pages: %s. That is right for "
            "a table. If it is columns, crop the page to each column.",
            *(f"{len(in_columns):,}", f"{total:,}", some(in_columns)),
        )
    if out is not None:
        report.write(out)
        log.info("Wrote %s.", out)


def _in_context(readings: list[Reading]) -> list[Reading]:
    """A scrap of a picture can look like a letter or two, so trust it no more than the best long line."""
    if len(readings) < 3:
        return readings
    long = (each for each in readings if len(each["script"]) >= _LEAST_TELLING_CHARACTERS)
    most = max((each["confidence"] for each in long), default=0.0)
    return [each | {"confidence": min(each["confidence"], most)} for each in readings]
