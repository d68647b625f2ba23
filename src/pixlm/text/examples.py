"""From the files of one task to its examples. All the files are read with one choice of columns."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import Enum
from pathlib import Path
from typing import Any, NamedTuple

from pixlm.errors import PixlmError
from pixlm.text import columns, paths, splits
from pixlm.text.columns import LABEL_OPTION, TEXT_OPTION, clean_label, clean_text
from pixlm.text.formats.reading import read_tables
from pixlm.text.formats.table import MISSING, DataTable, ReadOptions, Row
from pixlm.text.paired import pair_columns

log = logging.getLogger(__name__)


class Shape(Enum):
    """What the examples of a task consist of. The values are what `read_task` takes and gives as `kind`."""

    LABELLED_TEXTS = "classification"  # a text, or two, with a label
    TAGGED_WORDS = "tagging"  # a list of words with a list of tags
    TEXT_PAIRS = "transliteration"  # a text in some script with its Latin spelling


class Example(NamedTuple):
    """A model's input and the right answer, in one of the forms that `Shape` lists."""

    input: str | tuple[str, str] | list[str]
    target: str | list[str]


class Found(NamedTuple):
    """An example, and where it stood."""

    example: Example
    path: Path
    where: str
    split: str  # its cell in the split column, if there is one


def read_examples(
    files: Sequence[Path], options: ReadOptions, expected: Shape | None
) -> tuple[Shape, list[Found]]:
    """Read files into memory. `expected` settles whether two columns are labelled texts or text pairs."""
    tables = read_tables(files, options)
    if len({table.fixed_columns for table in tables.values()}) > 1:
        raise PixlmError(f"{paths.some(files)}: this mixes tagged words with a table. Keep one format.")
    texts, target, split, are_pairs = [1], 2, None, False
    if not tables[files[0]].fixed_columns:
        tables = _aligned(tables, options)
        first, rows = tables[files[0]], _cells(*tables.values())
        texts, label = columns.chosen_columns(first, options)
        split = splits.find_split_column(first, rows, label)
        texts, target, are_pairs = _choose_columns(first, splits.blanked(rows, split), texts, label, expected)
    found = [
        Found(example, path, table.where(number), clean_label(_moved(cells, split)))
        for path, table in tables.items()
        for (number, cells), example in _examples(table, texts, target, are_pairs, options.skipped)
    ]
    _refuse_swapped_columns(found, are_pairs)
    has_words = {isinstance(each.example.input, list) for each in found}
    if len(has_words) > 1:
        raise PixlmError(f"{paths.some(files)}: this mixes tagged words with labelled texts. Keep one kind.")
    return Shape.TAGGED_WORDS if any(
        has_words
    ) else Shape.TEXT_PAIRS if are_pairs else Shape.LABELLED_TEXTS, found


def _aligned(tables: dict[Path, DataTable], options: ReadOptions) -> dict[Path, DataTable]:
    """The tables with their columns in one order: by name where they have a header, else as they stand."""
    if not any(str(column).isdecimal() for column in (options.text_column, options.label_column)):
        rows = _cells(*tables.values())
        tables = {path: columns.with_own_header(table, rows) for path, table in tables.items()}
    model = next((table for table in tables.values() if table.header), next(iter(tables.values())))
    for table in tables.values():
        table.rows = list(table.rows)
        if table.header and table.names != model.names:
            order = [table.names.index(name) if name in table.names else None for name in model.names]
            table.rows = [(number, [_moved(cells, index) for index in order]) for number, cells in table.rows]
        elif table.width != model.width:
            raise PixlmError(
                f"{table.file} has {table.width} columns and no header, but {model.file} has {model.width}. "
                "Give it a header."
            )
    return {path: replace(table, header=model.header, width=model.width) for path, table in tables.items()}


def _moved(cells: list[Any], index: int | None) -> Any:
    return MISSING if index is None else cells[index] if index < len(cells) else None


def _cells(*tables: DataTable) -> list[list[Any]]:
    return [cells for table in tables for _, cells in table.rows]


def _choose_columns(
    table: DataTable, rows: columns.Rows, texts: list[int], label: int | None, expected: Shape | None
) -> tuple[list[int], int, bool]:
    """The columns of the input, the column of the target, and whether the two are text pairs."""
    may_be_pairs = len(texts) < 2 and expected in (None, Shape.TEXT_PAIRS)
    if may_be_pairs and (pair := pair_columns(table, rows, next(iter(texts), None), label, bool(expected))):
        log.info("%s is read as transliteration, with the Latin in column %d.", table.file, pair[1] + 1)
        return [pair[0]], pair[1], True
    try:
        return *columns.text_and_label(table, rows, texts, label), False
    except PixlmError as error:
        if expected is not Shape.TEXT_PAIRS:
            raise
        raise PixlmError(
            f"Cannot tell which columns of {table.file} hold the script and its Latin spelling: "
            f"{table.describe()}. Give it the header latin<TAB>script, or give {TEXT_OPTION} the script and "
            f"{LABEL_OPTION} the Latin. `pixlm aksara --pairs` makes pairs from Latin text."
        ) from error


def _examples(
    table: DataTable, texts: list[int], label: int, are_pairs: bool, skipped: Counter[str]
) -> Iterator[tuple[Row, Example]]:
    """Each row with its example. Rows without a text or a label are counted in `skipped`."""
    for index in (*texts, label) if table.header else ():
        if all(_moved(cells, index) is MISSING for _, cells in table.rows):
            name = (table.header or [])[index]
            raise PixlmError(f"{table.file} lacks the column {name!r} of the other splits. Add it.")
    lacking = defaultdict(list)
    for row in table.rows:
        *inputs, target = (table.cell(row, index) for index in (*texts, label))
        if isinstance(inputs[0], list) and isinstance(target, list) and len(inputs[0]) == len(target):
            example = Example([str(word) for word in inputs[0]], [clean_label(tag) for tag in target])
        elif any(isinstance(value, list | dict | bytes) for value in (*inputs, target)):
            raise PixlmError(
                f"{table.where(row[0])}: needs a text with one label, or a list of words with as many tags. "
                f"Fix it, or set {TEXT_OPTION} and {LABEL_OPTION}."
            )
        else:
            parts = [clean_text(value) for value in inputs]
            answer = clean_text(target) if are_pairs else clean_label(target)
            example = Example(parts[0] if len(parts) == 1 else (parts[0], parts[1]), answer)
        if any(example.input) and example.target:
            yield row, example
        else:
            lacking["label" if any(example.input) else "text"].append(row[0])
    for part, numbers in lacking.items():
        skipped[f"rows_without_{part}"] += len(numbers)
        log.warning("%s: skipped rows with no %s, at line %s.", table.file, part, paths.some(numbers))


def _refuse_swapped_columns(found: list[Found], are_pairs: bool) -> None:
    """Files without a header are taken to share an order of columns, so check that they do."""
    inputs, targets = defaultdict(list), defaultdict(set)
    for (text, target), path, *_ in found:
        inputs[path].append(str(text))
        targets[path].add(str(target))
    for path, texts in inputs.items():
        elsewhere = set().union(*(names for other, names in targets.items() if other != path))
        are_labels = (
            sum(text in elsewhere for text in texts) > len(texts) / 2 and not targets[path] & elsewhere
        )
        if are_labels or (
            are_pairs and elsewhere and columns.is_latin(texts) > columns.is_latin(targets[path])
        ):
            raise PixlmError(
                f"{path} has its columns in another order than the other files. Give each a header."
            )
