"""Reading a labelled task as train, dev and test examples."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from pixlm.errors import PixlmError
from pixlm.files import PathLike
from pixlm.text import label_checks, paths, splits
from pixlm.text.examples import WORD_SHAPES, Example, Shape
from pixlm.text.formats import class_folders, memory
from pixlm.text.formats.reading import read_tables, ready_for_task
from pixlm.text.formats.table import Column, DataTable, ReadOptions
from pixlm.text.records import read_records
from pixlm.text.shapes import find_shape
from pixlm.text.targets import make_examples

__all__ = ["Example", "Shape", "TaskData", "TaskSource", "read_task"]
log = logging.getLogger(__name__)

TaskSource = PathLike | Mapping[str, Any] | Iterable[Any]
"""A file, folder or glob; a frame, a dataset or a list of rows; or a dict of any of these by split."""
_SHARD = re.compile(r"-\d+-of-\d+\.")


@dataclass(frozen=True)
class TaskData:
    """The examples of a task, by split."""

    kind: Any  # the value of a `Shape`
    train: list[Example]
    dev: list[Example]
    test: list[Example]
    skipped: dict[str, int]  # how many rows or lines gave no example, by reason
    carved: tuple[str, ...] = ()  # the splits that were drawn at random, because the files did not give them
    columns: str = ""  # which columns were read, in words
    input_names: str = ""  # the names of the input columns, if the files have a header

    @property
    def shape(self) -> Shape:
        return Shape(self.kind)


def read_task(
    path: TaskSource,
    seed: int = 0,
    text_column: Column | None = None,
    label_column: Column | None = None,
    need_training: bool = True,
    kind: Shape | str | None = None,
    label_names: Sequence[str] | str = (),
) -> TaskData:
    """Read a task from files or memory. Splits come from names or a split column, or are drawn by `seed`.

    Columns go by name or by number from 1; `text_column="a,b"` reads two texts for each label. Without
    `need_training`, a lone file, or a folder's held-out files when it has no train file, are the test set.
    The shape follows from the data unless `kind` gives it. `label_names`, a list or "a,b,c", replace the
    labels 0, 1, 2 and so on.
    """
    kinds = [shape.value for shape in Shape]
    if kind is not None and kind not in (*Shape, *kinds):
        raise PixlmError(f"There is no kind of task {kind!r}. Choose {', '.join(kinds)}.")
    options = ReadOptions(text_column, label_column, sample_rows=None, shape=Shape(kind) if kind else None)
    names = label_names.split(",") if isinstance(label_names, str) else label_names
    options.label_names = [name.strip() for name in names if label_names]
    name = str(path) if isinstance(path, str | os.PathLike) else "The given data"

    tables = _tables_by_split(path, options)
    records = read_records(list(chain(*tables.values())), options)
    shape = records.shape or options.shape or find_shape(records)
    if shape not in WORD_SHAPES and isinstance(records.records[0].inputs[0], list):
        raise PixlmError(f"{name} is a tagging task, and not a {shape.value} task. Name other files.")
    found = make_examples(records.records, shape, options)
    if empty := {table.file for table in chain(*tables.values())} - {record.file for record, _ in found}:
        raise PixlmError(f"{min(empty)} has no labelled example. Fill it, or take it out of the task.")
    found = label_checks.checked(found, shape, name, told=shape is options.shape)

    given, carved = _given_splits(found, tables, name, seed)
    if "train" in given or (splits.UNSPLIT in given and need_training):
        if missing := tuple(split for split in ("dev", "test") if split not in given):
            rows = given.get("train") or given[splits.UNSPLIT]
            given, carved = given | _draw_rows(rows, missing, seed, name, shape), missing
    elif need_training:
        raise PixlmError(f"{name} has no train file or rows. Add them, or name one file to have it split.")
    elif "test" not in given:
        given = {"test": list(chain(*given.values()))}

    train, dev, test = (given.get(split, []) for split in splits.SPLITS)
    if train and shape in label_checks.WITH_LABELS:
        unseen = label_checks.count_labels(dev + test).keys() - label_checks.count_labels(train)
        if unseen:
            log.warning("%s: dev or test has labels that train lacks: %s.", name, paths.some(sorted(unseen)))
    skipped = dict(+options.skipped)
    return TaskData(shape.value, train, dev, test, skipped, carved, records.columns, records.input_names)


def _tables_by_split(source: TaskSource, options: ReadOptions) -> dict[str, list[DataTable]]:
    """The tables of each split that the source names, or else all of them under `UNSPLIT`."""
    if isinstance(source, str | os.PathLike):
        if by_class := class_folders.read(paths.local(source), options):
            return by_class
        parts: dict[str, Any] = splits.split_files(source)
        files = parts
    else:
        parts = memory.by_split(source)
        files = {
            split: paths.expand(part) for split, part in parts.items() if isinstance(part, str | os.PathLike)
        }
    read = read_tables(list(chain(*files.values())), options)
    if len(read) < sum(map(len, files.values())):
        raise PixlmError("One file is given for two splits. Give each split files of its own.")
    return {
        split: [read[file] for file in files[split]]
        if split in files
        else ready_for_task([memory.read(part, split)], options)
        for split, part in parts.items()
    }


def _given_splits(
    found: label_checks.Found, tables: dict[str, list[DataTable]], name: str, seed: int
) -> tuple[dict[str, list[Example]], tuple[str, ...]]:
    """The examples of each split that a column or the files give, and which of those splits were drawn."""
    given, by_file = defaultdict(list), defaultdict(list)
    first_seen = {record.split: record for record, _ in reversed(found)}
    if len(first_seen) > 1 and set(tables) <= {"train", splits.UNSPLIT}:
        split_of = splits.splits_of_values({value: record.where for value, record in first_seen.items()})
        for record, example in found:
            given[split_of[record.split]].append(example)
        return dict(given), ()
    for record, example in found:
        by_file[record.file].append(example)
    if splits.UNSPLIT in tables and len({_SHARD.sub("", file) for file in by_file}) > 1:
        drawn = splits.draw_files({Path(file): examples for file, examples in by_file.items()}, seed)
        log.info("%s has no splits, so its files were split at random with seed %d.", name, seed)
        return drawn, ("dev", "test")
    return {
        split: list(chain(*(by_file[each.file] for each in members))) for split, members in tables.items()
    }, ()


def _draw_rows(
    examples: list[Example], names: tuple[str, ...], seed: int, name: str, shape: Shape
) -> dict[str, list[Example]]:
    classes = [str(example.target) if shape is Shape.LABELLED_TEXTS else "" for example in examples]
    drawn = splits.draw_rows(examples, classes, names, seed)
    if drawn is None:
        raise PixlmError(
            f"{name} has too few different examples to spare a {' and a '.join(names)} set. "
            "Add more, or give a folder with train, dev and test files."
        )
    log.info("%s has no %s set: drew it from the rows with seed %d.", name, " or ".join(names), seed)
    pairs = list(zip(examples, drawn, strict=True))
    return {split: [example for example, its in pairs if its == split] for split in ("train", *names)}
