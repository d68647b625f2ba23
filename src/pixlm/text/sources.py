"""Streaming the texts of a corpus from files or Python objects."""

import logging
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from pixlm.errors import PixlmError
from pixlm.files import PathLike
from pixlm.hub import is_hub_path
from pixlm.text import columns, paths
from pixlm.text.decoding import MAX_LINE_CHARACTERS, peek, text_lines
from pixlm.text.formats import jsonl
from pixlm.text.formats.reading import load_lines, open_table
from pixlm.text.formats.table import MISSING, SAMPLE_ROWS, Column, DataTable, ReadOptions, from_records

log = logging.getLogger(__name__)

Source = PathLike | Iterable[Any]
"""A file, folder, glob or `-`; or an iterable of Paths, texts or rows, such as a Hugging Face dataset."""

_NumberedTexts = Iterable[tuple[int, str]]
_GIVEN = "the given texts"
_OPTION = "--column"
_CHUNK_TEXTS, _CHUNK_CHARACTERS = 4096, 2_000_000


class Line(NamedTuple):
    """A text, and where it came from."""

    text: str
    file: str
    number: int  # from 1: the line on which the row starts, or its position in Parquet and iterables


def read_lines(source: Source, column: Column | None = None, keep_blank: bool = False) -> Iterator[Line]:
    """Stream the lines of a source that hold text. A row with line breaks in it gives several.

    With `keep_blank`, each line or row gives exactly one Line, so results stay aligned with the input.
    `column` is a name, or a number from 1, and matters only for tables.
    """
    empty, found = [], False
    for file, texts in _SourceReader(column).parts(source):
        filled = False
        for number, text in texts:
            for part in split_lines(text) if "\n" in text and not keep_blank else (text,):
                if keep_blank or (part and not part.isspace()):
                    filled = True
                    yield Line(part, file, number)
        found = found or filled
        if not filled:
            empty.append(file)
    if not found:
        raise PixlmError(f"There is no text in {paths.some(empty) or _GIVEN}. Name a source that has some.")
    if empty := [file for file in empty if file != _GIVEN]:
        log.warning("There is no text in %s.", paths.some(empty))


def read_documents(source: Source, column: Column | None = None) -> Iterator[Line]:
    """Stream one text for each file, with line feeds between its lines or rows, and each given text whole."""
    for file, texts in _SourceReader(column).parts(source):
        if file == _GIVEN:
            yield from (Line(text, file, number) for number, text in texts)
            continue
        lines, size = [], 0
        for _, text in texts:
            lines.append(text)
            if (size := size + len(text) + 1) > MAX_LINE_CHARACTERS:
                raise PixlmError(
                    f"{file} has over {MAX_LINE_CHARACTERS:,} characters, the limit for one document. "
                    "Split the file, or leave out --documents."
                )
        if not any(map(str.strip, lines)):
            log.warning("There is no text in %s.", file)
        yield Line("\n".join(lines), file, 1)


def file_of(line: Line) -> str | None:
    """The file that a text came from, or None if it was given in Python."""
    return None if line.file == _GIVEN else line.file


def in_chunks(lines: Iterable[Line]) -> Iterator[list[Line]]:
    """Consecutive texts in lists that are small enough to hold, whether the texts are short or long."""
    chunk: list[Line] = []
    size = 0
    for line in lines:
        chunk.append(line)
        size += len(line.text)
        if len(chunk) == _CHUNK_TEXTS or size >= _CHUNK_CHARACTERS:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def split_lines(text: str) -> list[str]:
    """Unlike `str.splitlines`, this leaves U+2028, form feeds and the like inside their lines."""
    return text.replace("\r\n", "\n").split("\n")


def as_paths_if_files(source: Any) -> Any:
    """In a list a `str` is a text. But a list of nothing but the names of files surely means those files."""
    if isinstance(source, list | tuple) and source and all(map(_names_a_file, source)):
        return [Path(item) for item in source]
    return source


def _names_a_file(item: Any) -> bool:
    # A bare word is a text, even beside a folder of that name.
    looks_like_one = isinstance(item, str) and (
        "/" in item or os.sep in item or paths.format_of(Path(item)) is not None
    )
    if is_hub_path(item):
        return True
    return looks_like_one and os.path.exists(item)  # noqa: PTH110 (Path's own raises on a very long name)


def list_files(source: Source) -> list[Path]:
    """The files that a source names, in reading order. An iterator is left unread, and names none."""
    if isinstance(source, str | os.PathLike):
        return paths.expand(source)
    items = as_paths_if_files(source) if isinstance(source, Sequence) else ()
    return [path for item in items if isinstance(item, os.PathLike) for path in paths.expand(item)]


def require_room(source: Source) -> None:
    """Refuse files that are too large for a caller who keeps all their lines in memory."""
    load_lines([file for file in list_files(source) if file.is_file()], only_measure=True)


def _items(source: Any) -> Iterable[Any]:
    if hasattr(source, "to_pylist"):  # Arrow iterates over columns, and pandas over their names
        return source.to_pylist()
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        return source.to_dict("records")
    if isinstance(source, Mapping):
        raise PixlmError(f"Pick one of this mapping's parts, as in source[{next(iter(source), 'train')!r}].")
    if not isinstance(source, Iterable) and not hasattr(source, "__getitem__"):
        raise PixlmError(f"Cannot read text from {type(source).__name__}. Give a path or a list of strings.")
    return source


class _SourceReader:
    """Reads the parts of one source, and says once which column it chose, however many files there are."""

    def __init__(self, column: Column | None) -> None:
        self.column = column
        self.announced: set[str] = set()

    def parts(self, source: Source) -> Iterator[tuple[str, _NumberedTexts]]:
        """Each file, or run of Python items, with its name."""
        source = (
            paths.expand(source)
            if isinstance(source, str | os.PathLike)
            else _items(as_paths_if_files(source))
        )
        items: Iterator[tuple[int, Any]] = enumerate(source, 1)
        for are_paths, run in groupby(items, lambda item: isinstance(item[1], os.PathLike)):
            if are_paths:
                # All are listed before any is read, so that a mistyped last path fails at once.
                for path in [path for _, name in run for path in paths.expand(name)]:
                    yield paths.label(path), self._file_texts(path)
            else:
                table = replace(from_records(run, _GIVEN, SAMPLE_ROWS), unit="item")
                yield _GIVEN, ((number, text.rstrip("\r\n")) for number, text in self._texts(table, False))

    def _file_texts(self, path: Path) -> _NumberedTexts:
        form = paths.format_of(path)
        lines: Iterable[str] = load_lines([path])[path] if form == "bio" else text_lines(path)
        if paths.is_prepared_text(path):
            return enumerate(lines, 1)
        if form in (None, "text"):
            opening, lines = peek(lines, 1)
            if jsonl.is_object("".join(opening)):
                form = "json"
            elif _is_header("".join(opening)) or (form is None and self.column is not None):
                form = "table"
            else:
                return enumerate(lines, 1)
        options = ReadOptions(header_names=[] if self.column is None else [str(self.column)])
        return self._texts(open_table(path, lines, options, form), form in ("table", "workbook"))

    def _texts(self, table: DataTable, delimited: bool) -> _NumberedTexts:
        # Bare strings, in JSON or from Python, have no columns to choose from.
        if table.fixed_columns or (table.header is None and not delimited):
            index = 0
        elif self.column is not None:
            index = table.find(self.column, _OPTION)
        else:
            table, index = _choose_column(table, delimited)
            name = repr(table.header[index]) if table.header else str(index + 1)
            if table.width > 1 and name not in self.announced:
                self.announced.add(name)
                log.info("Reading the column %s of %s. %s chooses another.", name, table.file, _OPTION)
        return ((number, _text(table, index, number, cell)) for number, cell in table.column(index))


def _is_header(line: str) -> bool:
    """Whether the first line of a file that could be plain text is a header, such as `id,text`."""
    names = line.replace('"', "").lower()
    return bool(
        re.fullmatch(r"\w*([\t,;]\w+)+", names) and set(re.split(r"\W", names)) & {*columns.TEXT_NAMES}
    )


def _choose_column(table: DataTable, delimited: bool) -> tuple[DataTable, int]:
    """The text column, by its name or else by its content, and the table less any header found on the way."""
    if table.width == 1 and not set(table.names) & {*columns.LABEL_NAMES}:
        return table, 0
    sample, table.rows = peek(table.rows, SAMPLE_ROWS)
    rows = [cells for _, cells in sample if cells]
    if (named := columns.named_text_column(table, rows, _OPTION)) is not None:
        return table, named
    table = columns.with_own_header(table, rows) if delimited else table
    values = columns.values_by_column(table, rows[1:])
    found = columns.text_columns(values) if delimited and table.width > 1 else []
    if len(found) != 1:
        shown = replace(table, header=table.header or next(iter(rows), None))
        raise PixlmError(f"Cannot tell where the text is in {table.file}: {shown.describe()}. Use {_OPTION}.")
    return table, found[0]


def _text(table: DataTable, index: int, number: int, cell: Any) -> str:
    if isinstance(cell, str) and len(cell) <= MAX_LINE_CHARACTERS:
        return cell
    if cell is None or (isinstance(cell, float) and cell != cell):
        return ""
    if isinstance(cell, str):
        raise PixlmError(f"{table.where(number)}: over {MAX_LINE_CHARACTERS:,} characters. Break it up.")
    problem = (
        f"has no {(table.header or [])[index]!r}" if cell is MISSING else f"{repr(cell)[:60]} is not text"
    )
    raise PixlmError(f"{table.where(number)}: {problem}. Fix it, or choose another column with {_OPTION}.")
