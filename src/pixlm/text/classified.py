"""Finding the text and the label in the tables of one task, the same way for all of them."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

from pixlm.errors import PixlmError
from pixlm.text import columns, paired
from pixlm.text.columns import LABEL_NAMES, PAIR_NAMES, TEXT_NAMES, Column
from pixlm.text.normalization import normalize
from pixlm.text.paths import some
from pixlm.text.records import Record
from pixlm.text.tables import Row, Table

log = logging.getLogger(__name__)

Kind = Literal["classification", "tagging", "transliteration"]
_TEXT, _LABEL = "--text-column", "--label-column"
_MAX_NAME = 30
_ABSENT = object()  # stands for a column that one split lacks


class Example(NamedTuple):
    input: str | tuple[str, str] | list[str]
    target: str | list[str]


def record_table(records: Iterable[Record], file: str, class_names: dict[str, list[str]]) -> Table:
    """Rows with named fields as a table, with label numbers replaced by their names where known."""
    filled = [(number, record) for number, record in records if record is not None]
    for number, record in filled:
        if not isinstance(record, dict):
            raise PixlmError(
                f'{file}, line {number}: not an object like {{"text": ..., "label": ...}}. Mend it.'
            )
    header = list(dict.fromkeys(key for _, record in filled for key in record))

    def spell(value: Any, names: list[str] | None) -> Any:
        if names and isinstance(value, list):
            return [spell(item, names) for item in value]
        if names and isinstance(value, int):
            return names[value] if 0 <= value < len(names) else None
        return value

    rows = [(number, [spell(row.get(key), class_names.get(key)) for key in header]) for number, row in filled]
    return Table(file, header, len(header), rows)


def table_examples(
    tables: Sequence[Table],
    skipped: Counter[str],
    text_column: Column | None,
    label_column: Column | None,
    kind: Kind | None,
) -> tuple[bool, dict[str, list[Example]]]:
    """Whether the tables hold transliterations, and the examples of each."""
    tables = [_without_empty_rows(table, skipped) for table in tables]
    found: dict[str, list[Example]] = {table.file: [] for table in tables}
    tables = _aligned([table for table in tables if table.rows])
    if not tables:
        return False, found
    first = tables[0]
    pooled = [cells for table in tables for _, cells in table.rows]
    pair = transliteration_columns(first, pooled, text_column, label_column, kind)
    if pair:
        texts, label = [pair.script], pair.latin
        tables = [paired.without_latin_header(table, pair.script) for table in tables]
    else:
        texts, label = _choose_columns(first, pooled, text_column, label_column)
        if not (columns.is_number(text_column) or columns.is_number(label_column)):
            tables = [_without_unusual_header(table, tables, label) for table in tables]
    clean = _clean_text if pair else _clean_label
    found |= {table.file: list(_examples(table, texts, label, clean, skipped)) for table in tables}
    _refuse_swapped_columns(found)
    if pair:
        paired.refuse_swapped_sides({file: examples for file, examples in found.items() if examples})
    return pair is not None, found


def transliteration_columns(
    table: Table,
    rows: list[list[Any]],
    text_column: Column | None = None,
    label_column: Column | None = None,
    kind: Kind | None = None,
) -> paired.PairColumns | None:
    """Rows that read as texts with labels stay so, unless it is certain that the labels are spellings."""
    if kind not in (None, "transliteration"):
        return None
    try:
        texts, label = _choose_columns(table, rows, text_column, label_column)
    except PixlmError:
        texts, label = [], None
    if not kind and (len(texts) == 2 or (label is None and "," in str(text_column))):
        return None
    script, latin = (
        None if column is None else columns.named(column, table.header, table.width, table.file, option)
        for column, option in ((text_column, _TEXT), (label_column, _LABEL))
    )
    pair = paired.pair_columns(table, rows, script, latin, forced=bool(kind))
    if kind and not pair and label is None:
        raise PixlmError(
            f"Cannot tell which columns of {table.file} hold the script and its Latin spelling: "
            f"{columns.describe(table.header, table.width)}. Give it the header latin<TAB>script, or give "
            f"{_TEXT} the script and {_LABEL} the Latin. `pixlm aksara --pairs` makes pairs from Latin text."
        )
    overrules = pair and pair.certain and label in (pair.script, pair.latin)
    return pair if kind or label is None or overrules else None


def _without_empty_rows(table: Table, skipped: Counter[str]) -> Table:
    rows = list(table.rows)
    filled = [row for row in rows if row[1]]
    skipped["empty_rows"] += len(rows) - len(filled)
    return replace(table, rows=filled)


def _aligned(tables: list[Table]) -> list[Table]:
    """The tables with their columns in one order: by name where they have names, else as they stand."""
    model = next((table for table in tables if table.header), None)
    if model is None or model.header is None:
        return tables
    wanted = [columns.plain(name) for name in model.header]
    aligned = []
    for table in tables:
        names = [columns.plain(name) for name in table.header or ()]
        if names and names != wanted:
            places = [names.index(name) if name in names else None for name in wanted]
            rows = [(row[0], [_moved(row, place) for place in places]) for row in table.rows]
            table = replace(table, rows=rows)
        elif not names and table.width != model.width:
            raise PixlmError(
                f"{table.file} has {table.width} columns and no header, but {model.file} has {model.width}. "
                "Give it a header."
            )
        aligned.append(replace(table, header=model.header, width=model.width))
    return aligned


def _moved(row: Row, place: int | None) -> Any:
    return _ABSENT if place is None else row[1][place] if place < len(row[1]) else None


def _choose_columns(
    table: Table, rows: list[list[Any]], text_column: Column | None, label_column: Column | None
) -> tuple[list[int], int]:
    header, width, file = table.header, table.width, table.file
    if width < 2:
        raise PixlmError(
            f"{file} has one column, and a task needs a text and a label on each row. Separate them with a "
            "tab or a comma, or put a word and its tag on each line of a .bio file."
        )
    names = [columns.plain(name) for name in header or ()]
    if label_column is not None:
        label: int | None = columns.named(label_column, header, width, file, _LABEL)
    else:
        label = columns.usual(LABEL_NAMES, header, file, _LABEL)
    if text_column is not None:
        parts = [text_column] if columns.plain(text_column) in names else str(text_column).split(",", 1)
        texts = [columns.named(part, header, width, file, _TEXT) for part in parts]
    elif pair := next((pair for pair in PAIR_NAMES if set(pair) <= set(names)), None):
        texts = [names.index(name) for name in pair]
    else:
        unlabelled = [name if place != label else "" for place, name in enumerate(header or ())]
        text = columns.usual(TEXT_NAMES, unlabelled, file, _TEXT)
        texts = [] if text is None else [text]
    if label in texts:
        raise PixlmError(f"{file}: one column cannot be both text and label. Set {_TEXT} and {_LABEL}.")
    return (texts, label) if texts and label is not None else _by_content(table, rows, texts, label)


def _by_content(
    table: Table, rows: list[list[Any]], texts: list[int], label: int | None
) -> tuple[list[int], int]:
    """Labels repeat; texts do not, and are neither numbers nor identifiers."""
    # The first row may be a header with names that are not the usual ones.
    body = rows[1:] if table.header is None and len(rows) > 2 else rows
    values = {
        place: [text for cells in body if place < len(cells) and (text := _clean_label(cells[place]))]
        for place in range(table.width)
        if place not in (*texts, label)
    }
    values = {place: column for place, column in values.items() if column}
    variety = {place: len(set(column)) for place, column in values.items()}
    repeating = [place for place, column in values.items() if variety[place] <= 0.6 * len(column)]
    if not texts:
        worded = [
            place
            for place, column in values.items()
            if not columns.holds_identifiers(column) and not columns.holds_numbers(column)
        ]
        texts = [place for place in worded if place not in repeating] or worded
        # In a handful of rows nothing need repeat, and in a copied table everything does.
        if label is None and len(texts) == 2 and len(values) - len(repeating) in (0, 2):
            short, long = sorted(texts, key=lambda place: sum(map(len, values[place])))
            clear = sum(map(len, values[long])) >= 1.5 * sum(map(len, values[short]))
            if variety[long] >= variety[short] and clear and (repeating or len(body) <= paired.FEW_ROWS):
                return [long], short
    labels = [label] if label is not None else [place for place in repeating if place not in texts]
    labels = [place for place in labels if variety.get(place) != 1] or labels
    if not labels and len(body) <= paired.FEW_ROWS:
        labels = [place for place in values if place not in texts]
    unsure_text = len(texts) != 1 and not (texts and texts[0] not in values)
    if unsure_text or len(labels) != 1:
        options = [option for option, unsure in ((_TEXT, unsure_text), (_LABEL, len(labels) != 1)) if unsure]
        raise PixlmError(
            f"Cannot tell which columns of {table.file} are the text and the label: "
            f"{columns.describe(table.header or [str(cell) for cell in rows[0]], table.width)}. "
            f"Give {' and '.join(options)} a name, or a number from 1 (two texts go as A,B)."
        )
    return texts, labels[0]


def _without_unusual_header(table: Table, tables: list[Table], label: int) -> Table:
    """A first row of short names, whose label no other row has, is a header in words we do not know."""
    first, *rest = table.rows
    if table.header is not None or label >= len(first[1]) or max(map(len, first[1])) > _MAX_NAME:
        return table
    others = Counter(
        _clean_label(cells[label])
        for each in tables
        for _, cells in each.rows
        if cells != first[1] and label < len(cells)
    )
    if _clean_label(first[1][label]) in others or others.total() < max(4, 2 * len(others)):
        return table
    log.warning(
        "%s, line %d: read %s as a header. If it is an example, give %s a number.",
        *(table.file, first[0], some([repr(cell) for cell in first[1]]), _LABEL),
    )
    return replace(table, rows=[row for row in rest if row[1] != first[1]])


def _clean_label(value: Any) -> str:
    """One spelling for a label, whatever spaces or number format a spreadsheet gave it."""
    if value is None or value is _ABSENT or value != value:
        return ""
    label = " ".join(normalize("NFC", str(value)).replace("\ufeff", "").split()).strip("\u200b")
    return re.sub(r"^(-?\d+)\.0+$", r"\1", label)


def _clean_text(value: Any) -> str:
    return "" if value is None else str(value).removeprefix("\ufeff").strip()


def _examples(
    table: Table, texts: list[int], label: int, clean: Callable[[Any], str], skipped: Counter[str]
) -> Iterator[Example]:
    unfilled: dict[str, list[int]] = {"text": [], "label": []}
    for row in table.rows:
        *inputs, target = (table.cell(row, place) for place in (*texts, label))
        for place, value in zip((*texts, label), (*inputs, target), strict=True):
            if value is _ABSENT and table.header:
                raise PixlmError(
                    f"{table.file} lacks the column {table.header[place]!r} of the other splits. Add it."
                )
        if isinstance(inputs[0], list) and isinstance(target, list) and len(inputs[0]) == len(target):
            if target:
                yield Example([str(word) for word in inputs[0]], [_clean_label(tag) for tag in target])
            else:
                unfilled["text"].append(row[0])
            continue
        if any(isinstance(value, list | dict | bytes) for value in (*inputs, target)):
            raise PixlmError(
                f"{table.file}, line {row[0]}: needs a text with one label, or a list of words with as many "
                f"tags. Mend it, or set {_TEXT} and {_LABEL}."
            )
        parts = [_clean_text(value) for value in inputs]
        if not any(parts):
            unfilled["text"].append(row[0])
        elif not (name := clean(target)):
            unfilled["label"].append(row[0])
        else:
            yield Example(parts[0] if len(parts) == 1 else (parts[0], parts[1]), name)
    for part, numbers in unfilled.items():
        skipped[f"rows_without_{part}"] += len(numbers)
        if numbers:
            log.warning("%s: passed over rows with no %s, at line %s.", table.file, part, some(numbers))


def _refuse_swapped_columns(found: dict[str, list[Example]]) -> None:
    labels = {file: {str(example.target) for example in examples} for file, examples in found.items()}
    for file, examples in found.items():
        elsewhere = set().union(*(names for other, names in labels.items() if other != file))
        swapped = sum(str(example.input) in elsewhere for example in examples) > len(examples) / 2
        if swapped and not labels[file] & elsewhere:
            raise PixlmError(
                f"{file} has its columns in another order than the task's other files. Give each a header."
            )
