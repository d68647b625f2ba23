"""The usual names of columns, and choosing a table's text and label columns by name or content."""

import logging
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from pixlm.errors import PixlmError
from pixlm.text.formats.table import MISSING, SAMPLE_ROWS, Column, DataTable, plain
from pixlm.text.normalization import normalize
from pixlm.text.paths import some

log = logging.getLogger(__name__)

# A column with one of these names may only introduce the text in another column.
_HEADING_NAMES = ("title", "headline", "question", "input", "comment", "message")
# The first name of each kind wins over the rest; between any other two the user chooses.
TEXT_NAMES = (
    *("text", "sentence", "content", "body", "document", "paragraph", "article", "review", "tweet"),
    *("utterance", "rawcontent", "texts", "sentences", "tokens", "words", *_HEADING_NAMES),
)
LABEL_NAMES = (
    *("label", "labels", "category", "class", "target", "topic", "sentiment", "intent", "goldlabel"),
    *("tag", "tags", "nertags", "postags", "upos"),
)
PAIR_NAMES = (
    *(("sentence1", "sentence2"), ("premise", "hypothesis"), ("question1", "question2")),
    *(("text1", "text2"), ("texta", "textb"), ("sentencea", "sentenceb"), ("text", "textpair")),
    ("question", "sentence"),
)
USUAL_NAMES = {*TEXT_NAMES, *LABEL_NAMES, *(name for pair in PAIR_NAMES for name in pair)}
TEXT_OPTION, LABEL_OPTION = "--text-column", "--label-column"
FEW_ROWS = 20  # in a table this short, labels need not repeat
MAX_NAME = 30  # a longer cell is not the name of a column
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)*")
_IDENTIFIER = re.compile(r"[!-/:-~]*\d[!-~]*|https?://\S+")
Rows = Sequence[list[Any]]


def holds_numbers(values: Iterable[str]) -> bool:
    return all(map(_NUMBER.fullmatch, values))


def holds_words(values: Sequence[str]) -> bool:
    """False for a column of numbers, or of identifiers such as `doc-17` or web addresses."""
    return not holds_numbers(values) and not (_varied(values) and all(map(_IDENTIFIER.fullmatch, values)))


def _varied(values: Sequence[str]) -> bool:
    return len(set(values)) > len(values) / 2


def strings_in(rows: Rows, index: int) -> list[str]:
    """The filled text cells of one column."""
    cells = (row[index] for row in rows if index < len(row))
    return [text for cell in cells if isinstance(cell, str) and (text := cell.strip())]


def text_columns(table: DataTable, rows: Rows) -> list[int]:
    """The columns that hold neither numbers, identifiers nor a few repeated labels."""
    columns = (strings_in(rows, index) for index in range(table.width))
    return [index for index, values in enumerate(columns) if _varied(values) and holds_words(values)]


def clean_label(value: Any) -> str:
    """One spelling for a label, whatever spaces or number format a spreadsheet gave it."""
    if value is None or value is MISSING or value != value:
        return ""
    label = " ".join(normalize("NFC", str(value)).replace("\ufeff", "").split()).strip("\u200b")
    return re.sub(r"^(-?\d+)\.0+$", r"\1", label)


def without_header(table: DataTable) -> DataTable:
    """Drop a first row that has proved to be a header with unusual names, and its repeats."""
    rows = iter(table.rows)
    number, names = next(row for row in rows if row[1])
    log.warning(
        "%s: read %s as a header. If it is data, choose the columns by number.",
        *(table.where(number), some([repr(name) for name in names])),
    )
    return replace(table, rows=(row for row in rows if row[1] != names))


def _which_of(table: DataTable, indices: list[int], option: str) -> PixlmError:
    choices = " or ".join(f"{(table.header or [])[index]!r} (column {index + 1})" for index in indices)
    return PixlmError(f"{table.file}: the column to read could be {choices}. Choose with {option}.")


def _usual_column(
    table: DataTable, names: Sequence[str], option: str, other: int | None = None
) -> int | None:
    """The column that has one of these names, if any does. Column `other` is already in use."""
    found = [index for index, name in enumerate(table.names) if name in names and index != other]
    found = [index for index in found if table.names[index] == names[0]] or found
    if len(found) > 1:
        raise _which_of(table, found, option)
    return found[0] if found else None


def named_text_column(table: DataTable, rows: Rows, option: str, label: int | None = None) -> int | None:
    """The column with a usual name for text. If that is a title beside a longer text, the user chooses."""
    named = _usual_column(table, TEXT_NAMES, option, label)
    if named is not None and table.names[named] in _HEADING_NAMES:
        sample = rows[:SAMPLE_ROWS]
        others = [index for index in text_columns(table, sample) if table.names[index] not in LABEL_NAMES]
        letters = {
            index: sum(map(str.isalpha, "".join(strings_in(sample, index)))) for index in (named, *others)
        }
        if longer := [index for index in others if index != label and letters[index] > letters[named]]:
            raise _which_of(table, [named, *longer], option)
    return named


def text_and_label(
    table: DataTable, rows: Rows, text_column: Column | None, label_column: Column | None
) -> tuple[list[int], int]:
    """The one or two text columns and the label column: the user's choice, or by name, or by content."""
    if table.width < 2:
        raise PixlmError(
            f"{table.file} has one column, and a task needs a text and a label on each row. Separate them "
            "with a tab or a comma, or put a word and its tag on each line of a .bio file."
        )
    if label_column is None:
        label = _usual_column(table, LABEL_NAMES, LABEL_OPTION)
    else:
        label = table.find(label_column, LABEL_OPTION)
    if text_column is not None:
        parts = [text_column] if plain(text_column) in table.names else str(text_column).split(",", 1)
        texts = [table.find(part, TEXT_OPTION) for part in parts]
    elif pair := next((pair for pair in PAIR_NAMES if set(pair) <= set(table.names)), None):
        texts = [table.names.index(name) for name in pair]
    else:
        text = named_text_column(table, rows, TEXT_OPTION, label)
        texts = [] if text is None else [text]
    if label in texts:
        raise PixlmError(
            f"{table.file}: the text and label are one column. Set {TEXT_OPTION} or {LABEL_OPTION}."
        )
    return (texts, label) if texts and label is not None else _by_content(table, rows, texts, label)


def _by_content(table: DataTable, rows: Rows, texts: list[int], label: int | None) -> tuple[list[int], int]:
    """Find the columns that are still unknown. Labels repeat, and texts do not."""
    # The first row may be a header with names that are not the usual ones.
    body = rows[1:] if table.header is None and len(rows) > 2 else rows
    values = {
        index: column
        for index in range(table.width)
        if index not in (*texts, label)
        and (column := [text for cells in body if index < len(cells) and (text := clean_label(cells[index]))])
    }
    distinct = {index: len(set(column)) for index, column in values.items()}
    repeating = [index for index, column in values.items() if distinct[index] <= 0.6 * len(column)]
    if not texts:
        worded = [index for index, column in values.items() if holds_words(column)]
        texts = [index for index in worded if index not in repeating] or worded
        # In a handful of rows nothing need repeat, and in a duplicated table everything does. Go by length.
        if label is None and len(texts) == 2 and len(values) - len(repeating) in (0, 2):
            short, long = sorted(texts, key=lambda index: sum(map(len, values[index])))
            clear = sum(map(len, values[long])) >= 1.5 * sum(map(len, values[short]))
            if distinct[long] >= distinct[short] and clear and (repeating or len(body) <= FEW_ROWS):
                return [long], short
    labels = [label] if label is not None else [index for index in repeating if index not in texts]
    labels = [index for index in labels if distinct.get(index) != 1] or labels
    if not labels and len(body) <= FEW_ROWS:
        labels = [index for index in values if index not in texts]
    text_is_clear = len(texts) == 1 or bool(texts and texts[0] not in values)
    clear_by_option = {TEXT_OPTION: text_is_clear, LABEL_OPTION: len(labels) == 1}
    if options := [option for option, clear in clear_by_option.items() if not clear]:
        shown = replace(table, header=table.header or [str(cell) for cell in rows[0]])
        raise PixlmError(
            f"Cannot tell which columns of {table.file} are the text and the label: {shown.describe()}. "
            f"Give {' and '.join(options)} a name, or a number from 1 (for two texts, write A,B)."
        )
    return texts, labels[0]
