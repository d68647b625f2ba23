"""The table of rows that every format's reader returns."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pixlm.errors import PixlmError
from pixlm.text.decoding import peek
from pixlm.text.examples import Shape
from pixlm.text.paths import some

Column = str | int  # a name, or a number from 1
Row = tuple[int, list[Any]]  # the line on which it starts, and its cells; an empty row has none
Files = Mapping[Path, Iterable[str]]  # the lines of each file, which the reader of a binary format ignores
SAMPLE_ROWS = 200
MISSING = object()  # the cell for a field that a record does not have
_IGNORED_IN_NAMES = str.maketrans("", "", "_.#-\ufeff\u200b")


@dataclass
class ReadOptions:
    """What a format's reader is told, and where it counts the lines that it skips."""

    text_column: Column | None = None
    label_column: Column | None = None
    shape: Shape | None = None  # what the user said that the task is
    label_names: Sequence[str] = ()  # for the labels 0, 1, 2 and so on
    header_names: Sequence[str] = ()  # names that identify a header row, besides the usual ones
    sample_rows: int | None = SAMPLE_ROWS  # how many rows decide the layout of a corpus; None for a task
    skipped: Counter[str] = field(default_factory=Counter)


@dataclass
class DataTable:
    """The rows of one file. They are streamed, unless `rows` is a list."""

    file: str
    header: list[str] | None
    width: int
    rows: Iterable[Row]
    # If the reader has chosen the columns itself, how. The cells are then the text, the input, the target
    # and, if there is one, the split.
    fixed_columns: str = ""
    unit: str = "line"  # what the row numbers count
    word_lines: dict[int, list[int]] = field(default_factory=dict)  # by row, if each word has its own line
    folder: Path = Path()  # where the relative paths in its cells start

    @property
    def names(self) -> list[str]:
        """The header, simplified by `plain`."""
        return [plain(name) for name in self.header or ()]

    def where(self, number: int) -> str:
        """A row's position, for messages."""
        return f"{self.file}, {self.unit} {number}"

    def name_of(self, index: int) -> str:
        """A column's name or number, for messages."""
        return repr(self.header[index][:40]) if self.header else f"column {index + 1}"

    def describe(self) -> str:
        """The columns, for messages."""
        if self.header is None:
            return f"it has no header, and its columns are numbered 1 to {self.width}"
        return "its columns are " + some([repr(name[:40]) for name in self.header], 15)

    def find(self, column: Column, option: str) -> int:
        """The index of the column that the user gave to `option`."""
        found = [index for index, name in enumerate(self.header or ()) if name == str(column)]
        found = found or [index for index, name in enumerate(self.names) if name == plain(column)]
        if len(found) > 1:
            raise PixlmError(f"{self.file} has several columns named {column!r}. Give {option} a number.")
        if found:
            return found[0]
        if str(column).isdecimal() and 1 <= int(column) <= self.width:
            return int(column) - 1
        raise PixlmError(f"{self.file} has no column {column!r}: {self.describe()}. Give one to {option}.")

    def cell(self, row: Row, index: int) -> Any:
        number, cells = row
        if index >= len(cells):
            raise PixlmError(
                f"{self.where(number)}: {len(cells)} of {self.width} columns, in {str(cells[0])[:40]!r}. "
                "Complete or delete the row, or put quotes around a cell that has a line break."
            )
        return cells[index]

    def column(self, index: int) -> Iterator[tuple[int, Any]]:
        """Each row's number and its cell in one column. An empty row gives None."""
        return ((row[0], self.cell(row, index) if row[1] else None) for row in self.rows)

    def select(self, *names: str) -> Iterator[Row]:
        """The filled rows, cut down to these columns. A column that the table lacks gives None."""
        indices = [self.names.index(name) if name in self.names else None for name in names]
        for row in self.rows:
            if row[1]:
                yield row[0], [None if index is None else self.cell(row, index) for index in indices]


def sentence_table(file: str, rows: Iterable[Row], how: str) -> DataTable:
    """A table whose rows are a sentence, its words and their tags."""
    return DataTable(file, ["text", "words", "tags"], 3, rows, fixed_columns=how)


def plain(name: object) -> str:
    """A column's name without the case, spaces and punctuation that vary from file to file."""
    return "".join(str(name).translate(_IGNORED_IN_NAMES).split()).casefold()


def from_records(records: Iterable[tuple[int, Any]], file: str, sample_rows: int | None) -> DataTable:
    """A table from numbered dicts. None is an empty row, and any other value fills every column."""
    sample, records = peek(((number, _flattened(record)) for number, record in records), sample_rows)
    header = list(dict.fromkeys(key for _, record in sample if isinstance(record, dict) for key in record))
    width = max(len(header), 1)

    def cells(record: Any) -> list[Any]:
        if isinstance(record, dict):
            return [record.get(key, MISSING) for key in header] or [record or None]
        if header and record is not None and sample_rows is None:  # in a task, it would be its own label
            raise PixlmError(f"{file}: {repr(record)[:60]} is not an object like the others. Delete it.")
        return [] if record is None else [record] * width

    rows = ((number, cells(record)) for number, record in records)
    return DataTable(file, header or None, width, rows)


def _flattened(record: Any) -> Any:
    """Fields one level down get dotted names, as in `translation.bo`."""
    if not isinstance(record, Mapping):
        return record
    flat: dict[str, Any] = {}
    for key, value in record.items():
        if isinstance(value, dict):
            flat.update((f"{key}.{name}", item) for name, item in value.items())
        else:
            flat[str(key)] = value
    return flat
