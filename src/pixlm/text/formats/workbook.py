"""Excel workbooks. A workbook holds one table, or a sheet for each split."""

import logging
import zipfile
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from pixlm.errors import PixlmError
from pixlm.text import splits
from pixlm.text.decoding import MAX_LINE_CHARACTERS
from pixlm.text.formats.delimited import header_names, table_of_rows
from pixlm.text.formats.table import DataTable, Files, ReadOptions, Row
from pixlm.text.paths import label, some

log = logging.getLogger(__name__)

# The library holds a workbook's strings in memory.
_MAX_UNPACKED_BYTES = 50 * MAX_LINE_CHARACTERS


def read(files: Files, options: ReadOptions) -> Iterator[DataTable]:
    for path in files:
        sheets = {
            name: table_of_rows(iter(rows), label(path), header_names(options))
            for name, rows in _sheets(path).items()
        }
        by_split = {name: table for name, table in sheets.items() if splits.split_in(name)}
        headed = {name: table for name, table in sheets.items() if table.header and table.width > 1}
        used = by_split if len(by_split) > 1 else headed or sheets
        layouts = {(*table.names, table.width) for table in used.values()}
        if len(used) != 1 and not (used is by_split and len(layouts) == 1):
            raise PixlmError(
                f"{path} has {len(used)} sheets that could be its table: {some(list(map(repr, used)))}. "
                "Keep one, or give them the same columns and the names train, dev and test."
            )
        if others := [repr(name) for name in sheets if name not in used]:
            log.warning("%s: passed over the sheet %s.", path, some(others))
        table = replace(next(iter(used.values())), unit="row")
        if len(used) > 1:
            table.rows = [
                (number, cells and [*cells, name])
                for name, each in used.items()
                for number, cells in each.rows
            ]
            table.header, table.width = table.header and [*table.header, "split"], table.width + 1
        yield table


def _sheets(path: Path) -> dict[str, list[Row]]:
    """The rows of each visible sheet that has any, as text, without the empty columns at the right."""
    import openpyxl

    sheets = {}
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MAX_UNPACKED_BYTES:
                raise PixlmError(
                    f"{path} is over {_MAX_UNPACKED_BYTES / 1e9:.0f} GB unpacked. Save it as 'CSV UTF-8'."
                )
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
            for sheet in (each for each in book.worksheets if each.sheet_state == "visible"):
                sheet.reset_dimensions()  # some programs declare a wrong size
                rows = [_texts(values) for values in sheet.iter_rows(values_only=True)]
                if width := max(map(len, rows), default=0):
                    sheets[sheet.title] = [
                        (number, row and row + [""] * (width - len(row)))
                        for number, row in enumerate(rows, 1)
                    ]
    except PixlmError:
        raise
    except Exception as error:  # the library passes on those of its zip and XML parsers
        raise PixlmError(f"{path} is damaged or not a workbook ({error}). Save or export it again.") from None
    return sheets


def _texts(values: tuple[Any, ...]) -> list[str]:
    cells = ["" if value is None else str(value) for value in values]
    while cells and not cells[-1].strip():
        cells.pop()
    return cells
