"""From the files of one task to its examples. All the files are read with one choice of columns."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from enum import Enum
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from pixlm.errors import PixlmError
from pixlm.text import columns, paired, paths, splits
from pixlm.text.columns import LABEL_OPTION, TEXT_OPTION, clean_label
from pixlm.text.formats import bio, conllu, jsonl
from pixlm.text.formats.reading import READERS, load_lines
from pixlm.text.formats.table import MISSING, Column, DataTable, ReadOptions

log = logging.getLogger(__name__)

_SNIFFED_LINES = 3000


class Shape(Enum):
    """What the examples of a task consist of. The values are what `read_task` takes and gives as `kind`."""

    LABELLED_TEXTS = "classification"  # a text, or two, with a label
    TAGGED_WORDS = "tagging"  # a list of words with a list of tags
    TEXT_PAIRS = "transliteration"  # a text in some script with its Latin spelling


class Example(NamedTuple):
    """A model's input and the right answer, in one of the forms that `Shape` lists."""

    input: str | tuple[str, str] | list[str]
    target: str | list[str]


class FileExamples(NamedTuple):
    """What `read_examples` found."""

    shape: Shape
    by_file: dict[Path, list[Example]]
    by_split: dict[str, list[Example]]  # the same examples by their split column; empty without one
    skipped: Counter[str]


def read_examples(
    files: Sequence[Path],
    text_column: Column | None = None,
    label_column: Column | None = None,
    expected: Shape | None = None,
    use_split_column: bool = True,
) -> FileExamples:
    """Read files into memory. `expected` settles whether two columns are labelled texts or text pairs."""
    options = ReadOptions(text_column, label_column, sample_rows=None)
    tables = _read_tables(files, options, expected)
    by_file: dict[Path, list[Example]] = {path: [] for path in files}
    for path, table in tables.items():
        if table.fixed_columns:
            by_file[path] = [Example(*cells[-2:]) for _, cells in table.rows]
    tables = _aligned({path: each for path, each in tables.items() if each.rows and not each.fixed_columns})
    split_values = _take_split_column(tables, label_column)
    are_pairs, by_line = _table_examples(tables, options, expected) if tables else (False, {})
    by_file |= {path: list(examples.values()) for path, examples in by_line.items()}

    has_words = {isinstance(example.input, list) for example in chain(*by_file.values())}
    if len(has_words) > 1:
        raise PixlmError(f"{paths.some(files)}: this mixes tagged words with labelled texts. Keep one kind.")
    shape = Shape.TAGGED_WORDS if any(has_words) else Shape.TEXT_PAIRS if are_pairs else Shape.LABELLED_TEXTS

    by_split = defaultdict(list)
    if use_split_column and split_values:
        rows = [(path, line) for path, examples in by_line.items() for line in examples]
        first_seen = {split_values[path, line]: tables[path].where(line) for path, line in reversed(rows)}
        if len(first_seen) > 1:
            split_of = splits.splits_of_values(first_seen)
            for path, line in rows:
                by_split[split_of[split_values[path, line]]].append(by_line[path][line])
    return FileExamples(shape, by_file, dict(by_split), options.skipped)


def _read_tables(
    files: Sequence[Path], options: ReadOptions, expected: Shape | None
) -> dict[Path, DataTable]:
    """Each file's table, with its filled rows in a list."""
    lines = load_lines(files)
    # A short split may not show its format, so files with one ending follow the longest of them.
    longest = {paths.suffix(path): path for path in sorted(files, key=lambda path: len(lines[path]))}
    forms = {ending: _format(path, lines[path], expected) for ending, path in longest.items()}
    options.header_names = [name for each in lines.values() for name in paired.header_names(each)]
    tables: dict[Path, DataTable] = {}
    for form, read in READERS.items():
        if group := {path: lines[path] for path in files if forms[paths.suffix(path)] == form}:
            tables |= dict(zip(group, read(group, options), strict=True))
    for table in tables.values():
        rows = list(table.rows)
        table.rows = [row for row in rows if row[1]]
        options.skipped["empty_rows"] += len(rows) - len(table.rows)
    return {path: tables[path] for path in files}


def _format(path: Path, lines: list[str], expected: Shape | None) -> str:
    """The format that a file's ending names, or for loose endings such as .txt and .tsv, its content."""
    form, opening = paths.format_of(path), lines[:_SNIFFED_LINES]
    if form in READERS and (form not in ("table", "bio") or paths.suffix(path) == ".csv"):
        return form
    if opening and jsonl.is_object(opening[0]):
        return "json"
    if conllu.matches(opening):
        return "conllu"
    if form == "bio":
        return form
    if bio.matches(opening) and not paired.is_word_list(opening, expected is Shape.TEXT_PAIRS):
        log.info("%s is read as words with tags. If its rows are texts, give it a text,label header.", path)
        return "bio"
    return "table"


def _aligned(tables: dict[Path, DataTable]) -> dict[Path, DataTable]:
    """The tables with their columns in one order: by name where they have a header, else as they stand."""
    model = next((table for table in tables.values() if table.header), None)
    if model is None:
        return tables
    for table in tables.values():
        if table.header and table.names != model.names:
            order = [table.names.index(name) if name in table.names else None for name in model.names]
            table.rows = [(number, [_moved(cells, index) for index in order]) for number, cells in table.rows]
        elif not table.header and table.width != model.width:
            raise PixlmError(
                f"{table.file} has {table.width} columns and no header, but {model.file} has {model.width}. "
                "Give it a header."
            )
    return {path: replace(table, header=model.header, width=model.width) for path, table in tables.items()}


def _moved(cells: list[Any], index: int | None) -> Any:
    return MISSING if index is None else cells[index] if index < len(cells) else None


def _cells(*tables: DataTable) -> list[list[Any]]:
    return [cells for table in tables for _, cells in table.rows]


def _take_split_column(
    tables: dict[Path, DataTable], label_column: Column | None
) -> dict[tuple[Path, int], str]:
    """Each row's value in the split column, by file and line. It is blanked, so as not to pass for labels."""
    first = next(iter(tables.values()), None)
    if first is None or (index := splits.find_split_column(first, _cells(first), label_column)) is None:
        return {}
    values = {}
    for path, table in tables.items():
        for number, cells in table.rows:
            values[path, number] = clean_label(_moved(cells, index))
            cells[index : index + 1] = [""] * (index < len(cells))
    return values


def _table_examples(
    tables: dict[Path, DataTable], options: ReadOptions, expected: Shape | None
) -> tuple[bool, dict[Path, dict[int, Example]]]:
    """Whether the tables hold text pairs, and the examples of each by line."""
    first, rows = next(iter(tables.values())), _cells(*tables.values())
    chosen = options.text_column, options.label_column
    may_be_pairs = expected in (None, Shape.TEXT_PAIRS)
    pair = paired.pair_columns(first, rows, options, expected is not None) if may_be_pairs else None
    texts, target = ([pair[0]], pair[1]) if pair else columns.text_and_label(first, rows, *chosen)
    by_number = any(str(column).isdecimal() for column in chosen)
    clean = _clean_text if pair else clean_label
    found = {}
    for path, table in tables.items():
        if table.header is None and (
            paired.starts_with_header(_cells(table), pair[0])
            if pair
            else not by_number and _starts_with_header(_cells(table)[0], rows, target)
        ):
            table = columns.without_header(table)
        found[path] = dict(_examples(table, texts, target, clean, options.skipped))
    _refuse_swapped_columns({path: list(examples.values()) for path, examples in found.items()}, bool(pair))
    return pair is not None, found


def _starts_with_header(first: list[Any], rows: list[list[Any]], label: int) -> bool:
    """Whether a first row is a header in words that we do not know: it is short, and its label is unique."""
    if label >= len(first) or max(map(len, first)) > columns.MAX_NAME:
        return False
    others = Counter(clean_label(cells[label]) for cells in rows if cells != first and label < len(cells))
    return clean_label(first[label]) not in others and others.total() >= max(4, 2 * len(others))


def _clean_text(value: Any) -> str:
    return "" if value is None or value is MISSING else str(value).removeprefix("\ufeff").strip()


def _examples(
    table: DataTable, texts: list[int], label: int, clean: Callable[[Any], str], skipped: Counter[str]
) -> Iterator[tuple[int, Example]]:
    """Each row's line and example. Rows without a text or a label are counted in `skipped`."""
    for index in (*texts, label) if table.header else ():
        if all(_moved(cells, index) is MISSING for _, cells in table.rows):
            name = (table.header or [])[index]
            raise PixlmError(f"{table.file} lacks the column {name!r} of the other splits. Add it.")
    lacking: dict[str, list[int]] = {"text": [], "label": []}
    for row in table.rows:
        *inputs, target = (table.cell(row, index) for index in (*texts, label))
        if isinstance(inputs[0], list) and isinstance(target, list) and len(inputs[0]) == len(target):
            example = Example([str(word) for word in inputs[0]], [clean_label(tag) for tag in target])
            has_text = bool(target)
        elif any(isinstance(value, list | dict | bytes) for value in (*inputs, target)):
            raise PixlmError(
                f"{table.where(row[0])}: needs a text with one label, or a list of words with as many tags. "
                f"Fix it, or set {TEXT_OPTION} and {LABEL_OPTION}."
            )
        else:
            parts = [_clean_text(value) for value in inputs]
            example = Example(parts[0] if len(parts) == 1 else (parts[0], parts[1]), clean(target))
            has_text = any(parts)
        if has_text and example.target:
            yield row[0], example
        else:
            lacking["label" if has_text else "text"].append(row[0])
    for part, numbers in lacking.items():
        skipped[f"rows_without_{part}"] += len(numbers)
        if numbers:
            log.warning("%s: skipped rows with no %s, at line %s.", table.file, part, paths.some(numbers))


def _refuse_swapped_columns(found: dict[Path, list[Any]], are_pairs: bool) -> None:
    """Files without a header are taken to share an order of columns, so check that they do."""
    labels = {path: {str(example.target) for example in examples} for path, examples in found.items()}
    for path, examples in found.items():
        elsewhere = set().union(*(names for other, names in labels.items() if other != path))
        texts_are_labels = sum(str(example.input) in elsewhere for example in examples) > len(examples) / 2
        if texts_are_labels and not labels[path] & elsewhere:
            raise PixlmError(
                f"{path} has its columns in another order than the other files. Give each a header."
            )
        if are_pairs and examples and len(found) > 1 and paired.is_swapped(examples):
            raise PixlmError(
                f"{path} has Latin in the script's column. Give each file a header: latin, script."
            )
