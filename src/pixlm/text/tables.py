"""Delimited tables as spreadsheets and scripts write them: separator, quoting, title rows and header."""

import csv
import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

from pixlm.errors import PixlmError
from pixlm.text.columns import USUAL_NAMES, Column, is_number, plain
from pixlm.text.decoding import MAX_LINE_CHARACTERS

log = logging.getLogger(__name__)

Row = tuple[int, list[Any]]  # the line on which it starts, and its cells
SAMPLE_ROWS = 200
_SEPARATORS = "\t,;|"
_MAX_TITLE_ROWS = 20
_MAX_NAME = 60
_QUOTED_CELL = re.compile(r'(?<![^\t\n])"(?:[^"]++|"")*+"(?![^\t\n])')


@dataclass
class Table:
    file: str
    header: list[str] | None
    width: int
    rows: Iterable[Row]  # an empty row has no cells

    def cell(self, row: Row, place: int) -> Any:
        number, cells = row
        if place >= len(cells):
            raise PixlmError(
                f"{self.file}, line {number}: {len(cells)} of {self.width} columns, in "
                f"{str(cells[0])[:40]!r}. Complete or delete the row, or quote a cell that has a line break."
            )
        return cells[place]


def parse_table(
    lines: Iterable[str], file: str, wanted: Sequence[Column] = (), quoted: bool | None = None
) -> Table:
    """Stream a table. `wanted` names columns that the header has; `quoted` is `uses_quoting`, if known."""
    lines = iter(lines)
    opening = list(islice(lines, SAMPLE_ROWS))
    names = USUAL_NAMES | {plain(column) for column in wanted if not is_number(column)}
    declared = re.fullmatch(r'"?sep=(.)"?', opening[0]) if opening else None
    if declared:
        opening[0] = ""
    separator = declared[1] if declared else _find_separator(opening, names, file)
    rows = _split(chain(opening, lines), separator, file, quoted)
    sample = list(islice(rows, SAMPLE_ROWS))
    filled = [row for row in sample if row[1]]
    if not filled:
        return Table(file, None, 1, _checked(chain(sample, rows), None, 1, file))

    place = _find_header([cells for _, cells in filled], names)
    if place is None:
        header, width = None, _usual_width([cells for _, cells in filled])
        place = next(place for place, (_, cells) in enumerate(filled) if len(cells) >= min(width, 2))
        start = filled[place][0] if place else 0
    else:
        header = [cell.strip() for cell in filled[place][1]]
        width, start = len(header), filled[place][0] + 1
    if place:
        log.warning("%s: passed over what stands above line %d, as a title.", file, filled[place][0])
    body = chain((row for row in sample if row[0] >= start), rows)
    return Table(file, header, width, _checked(body, header, width, file))


def _usual_width(rows: Sequence[list[str]]) -> int:
    widths = Counter(map(len, rows))
    return max(widths, key=lambda width: (widths[width], width))


def _find_separator(lines: Sequence[str], names: set[str], file: str) -> str:
    """The separator that reveals a header, or else that cuts most rows into the same number of cells."""
    csv.field_size_limit(MAX_LINE_CHARACTERS)
    tabbed = re.search(r"\.(tsv|tab|txt)(\.\w+)?$", file, re.IGNORECASE) is not None
    own = "\t" if tabbed else ","
    filled = [line.replace("\r", " ") + "\n" for line in lines if line.strip()]
    if not filled:
        return own

    def evidence(separator: str) -> tuple[bool, float, bool, bool]:
        quoting: Any = csv.QUOTE_NONE if separator == "\t" else csv.QUOTE_MINIMAL
        try:
            rows = list(csv.reader(filled, delimiter=separator, quoting=quoting, skipinitialspace=True))
        except csv.Error:
            return False, 0, False, False
        width = _usual_width(rows)
        share = sum(len(cells) == width for cells in rows) / len(rows) if width > 1 else 0
        # Commas and semicolons also occur in prose, so they must be regular to overrule the file's name.
        if separator != own and share < (0.5 if separator == "\t" else 0.8):
            share = 0
        bare = [[cell.strip('"') for cell in cells] for cells in rows]
        header = _find_header(bare, names)
        headed = header is not None and len(rows[header]) > 1
        if separator == "\t" and share:
            share = 1
        return headed, share, separator == "\t" and share > 0, separator == own

    found = {separator: evidence(separator) for separator in _SEPARATORS}
    best = max(found, key=found.__getitem__)
    one_column = plain(filled[0].strip('"\n')) in names and not found[best][0]
    return own if one_column else best


def _find_header(rows: Sequence[list[str]], names: set[str]) -> int | None:
    """The first row that has a known column name and only titles above it."""
    if rows[0] in (["0", "1"], ["", "0", "1"]):  # what pandas writes for unnamed columns
        return 0
    lone_name = None
    for place, cells in enumerate(rows[:_MAX_TITLE_ROWS]):
        known = [column for column, cell in enumerate(cells) if plain(cell) in names]
        if len(known) > 1:
            return place
        if not known or any(_filled(above) >= _filled(cells) for above in rows[:place]):
            continue
        # A class may be called "review" or "comment"; unlike a name, it recurs or has text beside it.
        column = known[0]
        recurs = any(row != cells and row[column : column + 1] == [cells[column]] for row in rows)
        if recurs or max(map(len, cells)) > _MAX_NAME:
            continue
        if column or _filled(cells) > 1:
            return place
        lone_name = place  # or a title, such as "Sentences", if a fuller header follows
    return lone_name


def _filled(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def uses_quoting(lines: Sequence[str]) -> bool:
    """Whether the quotes in tab-separated lines are CSV's, as opposed to part of the text."""
    text = "\n".join(lines)
    if '"' in _QUOTED_CELL.sub("", text):
        return False
    # One row may open with a quote and a later row close with one; read as CSV, they would merge.
    spans_rows = any("\n" in cell and "\t" in cell for cell in _QUOTED_CELL.findall(text))
    return not (spans_rows and len({line.count("\t") for line in lines if "\t" in line}) == 1)


def _split(lines: Iterator[str], separator: str, file: str, quoted: bool | None) -> Iterator[Row]:
    done = 0
    if separator == "\t":
        for line in lines:
            if '"' in line and quoted is not False:
                ahead = _look_ahead(line, lines)
                if quoted or uses_quoting(ahead):
                    lines = chain(ahead, lines)
                    break
                rest = _split(chain(ahead, lines), separator, file, quoted=False)
                yield from ((done + number, cells) for number, cells in rest)
                return
            done += 1
            yield done, line.split("\t") if line.strip() else []
    # A CR left inside a line is not a line end, and the csv module would take it for one.
    ended = (line.replace("\r", " ") + "\n" for line in lines)
    reader = csv.reader(ended, delimiter=separator, strict=True, skipinitialspace=True)
    number = done + 1
    try:
        for cells in reader:
            yield number, cells if any(map(str.strip, cells)) else []
            number = done + reader.line_num + 1
    except csv.Error as error:
        raise PixlmError(
            f"{file}, line {number}: a quoted cell does not close properly ({error}). "
            'Put the whole cell in quotes, and write each quote inside it as "".'
        ) from None


def _look_ahead(first: str, lines: Iterator[str]) -> list[str]:
    """Enough lines to judge quoting by, not ending inside a quoted cell if that can be helped."""
    ahead = [first, *islice(lines, SAMPLE_ROWS)]
    quotes = sum(line.count('"') for line in ahead)
    while quotes % 2 and len(ahead) < 10 * SAMPLE_ROWS and (line := next(lines, None)) is not None:
        ahead.append(line)
        quotes += line.count('"')
    return ahead


def _checked(rows: Iterable[Row], header: list[str] | None, width: int, file: str) -> Iterator[Row]:
    for number, cells in rows:
        if len(cells) > width and _filled(cells[width:]):
            raise PixlmError(
                f"{file}, line {number}: {len(cells)} columns where the table has {width}. "
                "Put quotes around a cell that holds the separator."
            )
        if header and width > 1 and [cell.strip("\ufeff ") for cell in cells] == header:
            log.warning("%s, line %d: passed over a repeat of the header.", file, number)
        else:
            yield number, cells
