"""Taking a trained model's inputs from the right columns of a file, or of a table in memory."""

import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from pixlm.errors import PixlmError
from pixlm.nn.history import Trained
from pixlm.text import paths
from pixlm.text.columns import LABEL_NAMES, PAIR_NAMES, TEXT_NAMES
from pixlm.text.decoding import peek, text_lines
from pixlm.text.formats import jsonl
from pixlm.text.formats.table import Column, DataTable, plain
from pixlm.text.sources import read_lines

# Each choice is one column, or the two of a pair.
_Choices = list[Sequence[Column | None]]
_TABLE, _OPTION = "The table", "the argument `column`"


def _wanted(trained: Trained, column: Column | None, usual: Sequence[str]) -> _Choices:
    """The columns to read, best choice first. None leaves the choice to the usual rules."""
    named = trained.column if column is None else column
    wanted: _Choices = []
    if named is not None:
        wanted.append(str(named).split(",", 1) if trained.pairs else [named])
    if column is not None:
        return wanted
    if trained.pairs:
        return [*wanted, *PAIR_NAMES]
    return [*wanted, *([name] for name in usual), [None if named is None else TEXT_NAMES[0]]]


def file_inputs(
    file: Path, column: Column | None, trained: Trained, usual: Sequence[str] = (), keep_blank: bool = True
) -> Iterator[Any]:
    """A text, or a pair of texts, for each line or row."""
    wanted = _wanted(trained, column, usual)
    has_loose_ending = paths.format_of(file) in (None, "text") and not file.is_dir()
    if wanted == [[column]] or not has_loose_ending or not (file == paths.STDIN or file.exists()):
        yield from _read_columns(file, wanted, keep_blank)
        return
    # Only the first line shows whether such a file has columns.
    opening, lines = peek(text_lines(file), 1)
    ending = _ending_for("".join(opening), wanted, column)
    if ending == ".txt" and trained.pairs:
        wanted = [[None]]
    if ending == paths.suffix(file) and file.is_file():
        yield from _read_columns(file, wanted, keep_blank)
        return
    # Each column that is tried reads the file again, which standard input does not allow.
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, f"input{ending}")
        with copy.open("w", encoding="utf-8", newline="") as stream:
            stream.writelines(line + "\n" for line in lines)
        try:
            yield from _read_columns(copy, wanted, keep_blank)
        except PixlmError as error:
            raise PixlmError(str(error).replace(str(copy), paths.label(file))) from None


def _ending_for(first_line: str, wanted: _Choices, column: Column | None) -> str:
    """The ending under which a file that starts so is read rightly."""
    if jsonl.is_object(first_line):
        return ".jsonl"
    cells = {plain(cell.strip('"')) for cell in re.split(r"[\t,;]", first_line)}
    is_header = len(cells) > 1 and any(cells >= set(map(plain, names)) for names in wanted)
    return ".tsv" if is_header or column else ".txt"


def _read_columns(file: Path, wanted: _Choices, keep_blank: bool) -> Iterator[Any]:
    """The inputs in the first of the wanted columns that the file has."""
    errors = []
    for names in wanted:
        rows = zip(*(read_lines(file, name, keep_blank) for name in names), strict=True)
        try:
            first = list(islice(rows, 1))
        except PixlmError as error:
            errors.append(error)
            continue
        for row in chain(first, rows):
            yield row[0].text if len(row) == 1 else (row[0].text, row[1].text)
        return
    raise errors[-1 if wanted[-1] == [None] else 0]


def given_inputs(texts: Any, column: Column | None, trained: Trained, usual: Sequence[str]) -> list[Any]:
    """An input for each row of a data frame, a dataset, a dict of columns, or a list of dicts or of texts."""
    names = (
        texts
        if isinstance(texts, Mapping)
        else getattr(texts, "column_names", getattr(texts, "columns", None))
    )
    if names is None:
        rows = column_cells(texts) if hasattr(texts, "iloc") or hasattr(texts, "to_pylist") else list(texts)
        if not rows or not all(isinstance(row, Mapping) for row in rows):
            return rows
        names = list(dict.fromkeys(chain(*rows)))
        texts = {name: [row.get(name) for row in rows] for name in names}
    names = list(names)
    if len(set(names)) < len(names):
        raise PixlmError("The table has two columns of one name. Rename one, or pass the column itself.")
    table = DataTable(_TABLE, [str(name) for name in names], len(names), ())
    for choice in _wanted(trained, column, usual):
        if choice == [None]:
            worded = [name for name in names if plain(name) not in LABEL_NAMES and _holds_text(texts[name])]
            likely = [name for name in worded if plain(name) == TEXT_NAMES[0]] or worded
            if len(likely) == 1:
                return column_cells(texts[likely[0]])
            continue
        try:
            places = [table.find(str(name), _OPTION) for name in choice]
        except PixlmError:
            if column is not None:
                raise
            continue
        cells = [column_cells(texts[names[place]]) for place in places]
        return cells[0] if len(cells) == 1 else list(zip(*cells, strict=True))
    learned = "" if trained.column is None else f" The model was trained on {trained.column!r}."
    raise PixlmError(
        f"Cannot tell which column holds the text: {table.describe()}.{learned} Name it with {_OPTION}."
    )


def column_cells(column: Any) -> list[Any]:
    """A column as a list. A missing cell is an empty text, so that results stay aligned with rows."""
    if isinstance(column, str) or not hasattr(column, "__len__"):
        return [column]
    if hasattr(column, "isna"):
        column = column.astype(object).where(~column.isna(), None)
    cells = column.to_pylist() if hasattr(column, "to_pylist") else column
    cells = (cell.tolist() if isinstance(cell, np.ndarray) and cell.ndim == 1 else cell for cell in cells)
    return ["" if cell is None or (isinstance(cell, float) and cell != cell) else cell for cell in cells]


def _holds_text(column: Any) -> bool:
    cells = column_cells(column)
    return any(isinstance(cell, str | list | Path) and cell for cell in cells) or not cells
