"""The input and target cells of each row of a task. All its tables are read with one choice of columns."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import compress
from typing import Any, NamedTuple

from pixlm.errors import PixlmError
from pixlm.text import columns, paths, splits
from pixlm.text.cells import FLAGS, with_lists
from pixlm.text.columns import LABEL_OPTION, TEXT_OPTION, Rows, clean_label
from pixlm.text.examples import Shape
from pixlm.text.formats.table import MISSING, DataTable, ReadOptions
from pixlm.text.paired import pair_columns
from pixlm.text.pictured import picture_columns

_COMPARED_FILES = 10


class Record(NamedTuple):
    """The cells of one row that make an example, and where the row stood."""

    inputs: list[Any]
    target: Any
    table: DataTable
    number: int
    split: str  # its cell in the split column, if there is one

    @property
    def file(self) -> str:
        return self.table.file

    @property
    def where(self) -> str:
        return self.table.where(self.number)

    def where_word(self, index: int) -> str:
        """The position of one of the row's words, which may have a line of its own."""
        lines = self.table.word_lines.get(self.number)
        return self.table.where(lines[index]) if lines else self.where


class Records(NamedTuple):
    """The rows of a task, and what its columns say about its shape."""

    records: list[Record]
    columns: str  # which were read, in words
    shape: Shape | None = None  # if the columns settle it
    has_flag_columns: bool = False
    named_as_score: bool = False
    input_names: str = ""  # the header's names of the input columns, as in "a" or "a,b"


def read_records(tables: list[DataTable], options: ReadOptions) -> Records:
    """Choose the columns, and take their cells from every table."""
    if len({bool(table.fixed_columns) for table in tables}) > 1:
        files = paths.some([table.file for table in tables])
        raise PixlmError(f"{files}: this mixes tagged words with a table. Keep one format.")
    if tables[0].fixed_columns:
        return Records(
            [each for table in tables for each in _records(table, [1], [2], 3)], tables[0].fixed_columns
        )

    tables = _aligned(tables, options)
    first, rows = tables[0], _cells(tables)
    texts, labels = columns.chosen_columns(first, options)
    split = splits.find_split_column(first, rows, labels[0] if labels else None)
    texts, labels, shape = _choose_columns(first, splits.blanked(rows, split), texts, labels, options.shape)
    records = [record for table in tables for record in _records(table, texts, labels, split)]
    _refuse_swapped_columns(records, shape is Shape.TEXT_PAIRS)
    if shape not in (Shape.TEXT_PAIRS, Shape.PICTURED_TEXTS):
        # A text may start with a bracket by chance, but a label hardly.
        inputs = with_lists([record.inputs[0] for record in records], share=columns.NEARLY_ALL)
        targets = with_lists([record.target for record in records], share=0)
        records = [
            record._replace(inputs=[text, *record.inputs[1:]], target=target)
            for record, text, target in zip(records, inputs, targets, strict=True)
        ]
    named = {"input": texts, "target": labels, "split": [] if split is None else [split]}
    described = "; ".join(
        f"{role} from {paths.some(list(map(first.name_of, each)))}" for role, each in named.items() if each
    )
    as_score = bool(first.header) and any(first.names[index] in columns.SCORE_NAMES for index in labels)
    names = ",".join(first.header[index] for index in texts) if first.header else ""
    return Records(records, described, shape, len(labels) > 1, as_score, names)


def _aligned(tables: list[DataTable], options: ReadOptions) -> list[DataTable]:
    """The tables with their columns in one order: by name where they have a header, else as they stand."""
    if not any(str(column).isdecimal() for column in (options.text_column, options.label_column)):
        # Comparing each first row with the rows of all files would take quadratic time.
        shared = _cells(tables[:_COMPARED_FILES])
        tables = [
            columns.with_own_header(table, shared if number < _COMPARED_FILES else shared + _cells([table]))
            for number, table in enumerate(tables)
        ]
    model = next((table for table in tables if table.header), tables[0])
    for table in tables:
        table.rows = list(table.rows)
        if table.header and table.names != model.names:
            order = [table.names.index(name) if name in table.names else None for name in model.names]
            table.rows = [(number, [_moved(cells, index) for index in order]) for number, cells in table.rows]
        elif table.width != model.width:
            raise PixlmError(
                f"{table.file} has {table.width} columns and no header, but {model.file} has {model.width}. "
                "Give it a header."
            )
    return [replace(table, header=model.header, width=model.width) for table in tables]


def _moved(cells: list[Any], index: int | None) -> Any:
    return MISSING if index is None else cells[index] if index < len(cells) else None


def _cells(tables: list[DataTable]) -> list[list[Any]]:
    return [cells for table in tables for _, cells in table.rows]


def _choose_columns(
    table: DataTable, rows: Rows, texts: list[int], labels: list[int], shape: Shape | None
) -> tuple[list[int], list[int], Shape | None]:
    """The columns of the input and of the target, and the shape if they settle it."""
    word_lists = [index for index, name in enumerate(table.names) if name in ("tokens", "words")][:1]
    if shape is Shape.SEGMENTED_TEXTS:
        named = next(iter(texts or word_lists), None)
        named = columns.named_text_column(table, rows, TEXT_OPTION) if named is None else named
        if named is None and table.width > 1:
            raise PixlmError(
                f"Cannot tell where the words are in {table.file}: {table.describe()}. Use {TEXT_OPTION}."
            )
        return [named or 0], [], shape
    if shape is Shape.PICTURED_TEXTS:
        return *picture_columns(table, rows, texts, labels), shape
    if len(texts) < 2 and len(labels) < 2 and shape in (None, Shape.TEXT_PAIRS):
        pair = pair_columns(table, rows, next(iter(texts), None), next(iter(labels), None), told=bool(shape))
        if pair:
            return [pair[0]], [pair[1]], Shape.TEXT_PAIRS
        if shape and table.width == 2 and any(map(columns.repeats, columns.values_by_column(table, rows))):
            raise PixlmError(
                f"{table.file} is a classification task. Name one with pairs of Latin and script."
            )
        if shape:
            raise PixlmError(
                f"Cannot tell which columns of {table.file} hold the script and its Latin spelling: "
                f"{table.describe()}. Give it the header latin<TAB>script, or give {TEXT_OPTION} the script "
                f"and {LABEL_OPTION} the Latin. `pixlm aksara --pairs` makes pairs from Latin text."
            )
    labels = labels or _flag_columns(table, rows, shape)
    found, label = columns.text_and_label(table, rows, texts, next(iter(labels), None), shape)
    # Beside a raw text and its words, a list of tags belongs to the words.
    if word_lists and not texts:
        words, tags = (with_lists([_moved(rows[0], index)], 0)[0] for index in (word_lists[0], label))
        are_tags = isinstance(words, list) and isinstance(tags, list) and len(words) == len(tags)
        found = word_lists if are_tags and shape in (None, Shape.TAGGED_WORDS) else found
    return found, labels or [label], None


def _flag_columns(table: DataTable, rows: Rows, shape: Shape | None) -> list[int]:
    """Two or more named columns of 0 and 1, one for each label, if nothing else could hold the labels."""
    if not table.header or set(table.names) & set(columns.LABEL_NAMES):
        return []
    flags, in_use, has_rival = [], 0, False
    for index, column in enumerate(columns.values_by_column(table, rows)):
        meanings = [FLAGS.get(clean_label(value).lower()) for value in column]
        if meanings.count(None) < (1 - columns.NEARLY_ALL) * len(meanings):
            flags.append(index)
            in_use += True in meanings
        elif table.names[index] not in columns.USUAL_NAMES:
            has_rival |= columns.repeats(column) and len(set(column)) > 1
    return flags if in_use > 1 and (shape is Shape.LABEL_SETS or not (has_rival or shape)) else []


def _records(table: DataTable, texts: list[int], labels: list[int], split: int | None) -> Iterator[Record]:
    header = table.header or [str(index + 1) for index in range(table.width)]
    for index in (*texts, *labels):
        if all(_moved(cells, index) is MISSING for _, cells in table.rows):
            raise PixlmError(f"{table.file} lacks the column {header[index]!r} of the other splits. Add it.")
    for row in table.rows:
        targets = [table.cell(row, index) for index in labels]
        if len(labels) > 1:
            flags = [FLAGS.get(clean_label(cell).lower()) for cell in targets]
            if None in flags:
                raise PixlmError(f"{table.where(row[0])}: a column for one label must hold 0 or 1. Fix it.")
            targets = [list(compress((header[index] for index in labels), flags))]
        inputs = [table.cell(row, index) for index in texts]
        yield Record(inputs, next(iter(targets), None), table, row[0], clean_label(_moved(row[1], split)))


def _refuse_swapped_columns(records: list[Record], are_pairs: bool) -> None:
    """Files without a header are taken to share an order of columns, so check that they do."""
    inputs, targets = defaultdict(list), defaultdict(set)
    for record in records:
        inputs[record.file].append(str(record.inputs[0]))
        targets[record.file].add(str(record.target))
    if len(inputs) < 2:
        return
    files_with = Counter(target for own in targets.values() for target in own)
    for file, texts in inputs.items():
        own = targets[file]
        labels_elsewhere = sum(files_with[text] > (text in own) for text in texts)
        shares_labels = any(files_with[target] > 1 for target in own)
        are_labels = labels_elsewhere > len(texts) / 2 and not shares_labels
        if are_labels or (are_pairs and columns.is_latin(texts) > columns.is_latin(own)):
            raise PixlmError(
                f"{file} has its columns in another order than the other files. Give each a header."
            )
