"""Text as people hold it, streamed a line at a time."""

import json
import logging
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from pixlm.errors import PixlmError
from pixlm.files import PathLike
from pixlm.text import columns, paths
from pixlm.text.columns import TEXT_NAMES, Column
from pixlm.text.decoding import MAX_LINE_CHARACTERS, text_lines
from pixlm.text.records import Record, json_records, parquet_records
from pixlm.text.tables import SAMPLE_ROWS, Row, Table, parse_table

log = logging.getLogger(__name__)

Source = PathLike | Iterable[Any]
"""A file, folder, glob or `-`; or an iterable of Paths, texts or rows, as a Hugging Face dataset is."""

_Numbered = Iterable[tuple[int, str]]
_GIVEN = "the given texts"
_OPTION = "--column"


class Line(NamedTuple):
    text: str
    file: str
    number: int  # from 1: the line on which the row starts, or its place in Parquet and iterables


def read_lines(source: Source, column: Column | None = None, keep_blank: bool = False) -> Iterator[Line]:
    """Stream the lines of a source that hold text. A row with line breaks in it gives several.

    With `keep_blank`, each line or row gives exactly one Line, so results stay aligned with the input.
    `column` is a name, or a number from 1, and matters only for tables.
    """
    empty, found = [], False
    for file, texts in _parts(source, column):
        filled = False
        for number, text in texts:
            if keep_blank:
                filled = True
                yield Line(text, file, number)
                continue
            for part in split_lines(text) if "\n" in text else (text,):
                if part and not part.isspace():
                    filled = True
                    yield Line(part, file, number)
        found = found or filled
        if not filled:
            empty.append(file)
    if not found:
        raise PixlmError(f"There is no text in {paths.some(empty) or _GIVEN}. Name a source that has some.")
    if empty := [file for file in empty if file != _GIVEN]:
        log.warning("There is no text in %s.", paths.some(empty))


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
    looks_like_one = isinstance(item, str) and ("/" in item or paths.format_of(Path(item)) is not None)
    return looks_like_one and os.path.exists(item)  # noqa: PTH110 (Path's own raises on a very long name)


def list_files(source: Source) -> list[Path]:
    """The files that a source names, in reading order. An iterator is left unread, and names none."""
    if isinstance(source, str | os.PathLike):
        return paths.expand(source)
    items = as_paths_if_files(source) if isinstance(source, Sequence) else ()
    return [path for item in items if isinstance(item, os.PathLike) for path in paths.expand(item)]


def _parts(source: Source, column: Column | None) -> Iterator[tuple[str, _Numbered]]:
    """Each file or run of given texts, by name."""
    if isinstance(source, str | os.PathLike):
        source = [Path(source)] if os.fspath(source) else paths.expand(source)
    source = as_paths_if_files(source)
    if isinstance(source, Sequence) and all(isinstance(item, os.PathLike) for item in source):
        # Listed before any is read, so that a mistyped last path fails at once.
        yield from ((paths.label(path), _file_texts(path, column)) for path in list_files(source))
        return
    chooser = _RecordText(_GIVEN, column, "item")
    for number, item in enumerate(_items(source), 1):
        if isinstance(item, os.PathLike):
            yield from _parts(item, column)
        else:
            yield _GIVEN, [(number, chooser.text(number, item).rstrip("\r\n"))]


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


def _file_texts(path: Path, column: Column | None) -> _Numbered:
    file, form = paths.label(path), paths.format_of(path)
    chooser = _RecordText(file, column, "row" if form == "parquet" else "line")
    if form == "parquet":
        return chooser.texts(parquet_records(path, lambda names: [chooser.choose(names)]))
    lines = text_lines(path)
    if form in (None, "text") and not paths.is_prepared_text(path):
        opening = list(islice(lines, 1))
        lines, form = chain(opening, lines), undeclared_format("".join(opening), None if form else column)
    if form == "json":
        return chooser.texts(json_records(lines, file))
    if form == "table":
        return _table_texts(parse_table(lines, file, [] if column is None else [column]), column)
    if form in ("conllu", "bio"):
        from pixlm.text.tagged import bio_sentences, conllu_sentences

        if form == "conllu":
            return ((each.number, each.text) for each in conllu_sentences(lines, file, Counter()))
        return ((each.number, each.text) for each in bio_sentences({file: list(lines)}, Counter())[file])
    return enumerate(lines, 1)


def undeclared_format(first_line: str, column: Column | None = None) -> str:
    """Standard input, .txt and unknown endings are plain text, unless they open with JSON or a header."""
    if first_line.startswith("{"):
        try:
            json.loads(first_line)
            return "json"
        except (ValueError, RecursionError):
            pass
    names = first_line.replace('"', "")
    headed = re.fullmatch(r"\w*([\t,;]\w+)+", names) and set(re.split(r"\W", names.lower())) & set(TEXT_NAMES)
    return "table" if headed or column is not None else "text"


class _RecordText:
    """Takes the text from rows with named fields, always by the name that the first row settles."""

    def __init__(self, file: str, column: Column | None, unit: str) -> None:
        self.file, self.column, self.unit = file, column, unit
        self.key: Any = None

    def choose(self, keys: Sequence[Any]) -> Any:
        names = [str(key) for key in keys]
        place = _named_text_column(names, len(names), self.file, self.column)
        if place is None:
            raise _which_column(names, len(names), self.file)
        self.key = keys[place]
        return self.key

    def texts(self, records: Iterable[Record]) -> _Numbered:
        return ((number, self.text(number, record)) for number, record in records)

    def text(self, number: int, value: Any) -> str:
        if isinstance(value, Mapping):
            value = _flat(value)
            key = self.choose(list(value)) if self.key is None else self.key
            if key not in value:
                raise PixlmError(f"{self._at(number)}: has no {key!r}. Add it, or choose with {_OPTION}.")
            value = value[key]
        if value is None or (isinstance(value, float) and value != value):
            return ""
        if not isinstance(value, str):
            raise PixlmError(
                f"{self._at(number)}: {repr(value)[:60]} is not text. Make it a string, or choose "
                f"another column with {_OPTION}."
            )
        if len(value) > MAX_LINE_CHARACTERS:
            raise PixlmError(f"{self._at(number)}: over {MAX_LINE_CHARACTERS:,} characters. Break it up.")
        return value

    def _at(self, number: int) -> str:
        return f"{self.file}, {self.unit} {number}"


def _flat(record: Mapping[Any, Any]) -> Mapping[Any, Any]:
    """Fields one level down get dotted names, as in `translation.bo`."""
    nested = {key: value for key, value in record.items() if isinstance(value, dict)}
    if not nested:
        return record
    inner = {f"{key}.{name}": item for key, value in nested.items() for name, item in value.items()}
    return {key: value for key, value in record.items() if key not in nested} | inner


def _named_text_column(header: list[str] | None, width: int, file: str, column: Column | None) -> int | None:
    if column is not None:
        return columns.named(column, header, width, file, _OPTION)
    if width == 1 and not (header and columns.plain(header[0]) in columns.LABEL_NAMES):
        return 0
    return columns.usual(TEXT_NAMES, header, file, _OPTION)


def _which_column(header: list[str] | None, width: int, file: str) -> PixlmError:
    return PixlmError(
        f"Cannot tell where the text is in {file}: {columns.describe(header, width)}. Use {_OPTION}."
    )


def _table_texts(table: Table, column: Column | None) -> _Numbered:
    rows = iter(table.rows)
    sample = list(islice(rows, SAMPLE_ROWS))
    place = _named_text_column(table.header, table.width, table.file, column)
    if place is None:
        place = _text_by_content(table, [row for row in sample if row[1]])
    return ((row[0], table.cell(row, place) if row[1] else "") for row in chain(sample, rows))


def _text_by_content(table: Table, sample: list[Row]) -> int:
    """The only column that holds neither numbers, identifiers nor a few repeated labels."""
    places = []
    for place in range(table.width):
        values = [cells[place].strip() for _, cells in sample[1:] if place < len(cells)]
        values = [value for value in values if value]
        if len(set(values)) > len(values) / 2 and not columns.holds_identifiers(values):
            places.append(place)
    if len(places) != 1 or table.width == 1:
        opening = sample[0][1] if sample and table.header is None else None
        raise _which_column(table.header or opening, table.width, table.file)
    if table.header is None and not _opens_with_data(sample):
        log.warning(
            "%s has no header with a usual name, so every row of column %d is read as text. If the first "
            "row is a header, name the column with %s.",
            *(table.file, places[0] + 1, _OPTION),
        )
    return places[0]


def _opens_with_data(sample: list[Row]) -> bool:
    """Unlike a column's name, a value in the first row may be a number, or come again below."""
    first, *rest = (cells for _, cells in sample)
    return any(
        cell and (columns.holds_numbers([cell]) or any(row[place : place + 1] == [cell] for row in rest))
        for place, cell in enumerate(first)
    )
