"""How a task's files become splits, and what a fine-tuned model remembers of them."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any, TypeGuard

from pixlm.errors import PixlmError
from pixlm.files import PathLike
from pixlm.nn.history import TaskRecord
from pixlm.tasks.held_out import examples_digest, holding_out_unseen
from pixlm.text.labelled import Example, TaskData, TaskSource, read_task
from pixlm.text.seen import Seen
from pixlm.text.splits import SPLITS

# One task in any form that `read_task` takes, or a list of tasks to train on jointly.
Tasks = TaskSource | Sequence[TaskSource]


def is_path(source: object) -> TypeGuard[PathLike]:
    return isinstance(source, str | os.PathLike)


def task_sources(task: Tasks) -> list[Any]:
    """A list of paths, frames or datasets is several tasks. Any other list holds the rows of one."""
    is_several = isinstance(task, list | tuple) and all(
        is_path(item) or hasattr(item, "columns") or hasattr(item, "column_names") for item in task
    )
    return list(task) if is_several else [task]  # type: ignore[arg-type]


def task_paths(task: Tasks | None) -> list[PathLike]:
    """The files and folders that a task is read from."""
    sources = task_sources([] if task is None else task)
    parts = (each.values() if isinstance(each, Mapping) else [each] for each in sources)
    return list(filter(is_path, chain(*parts)))


def source_name(source: TaskSource) -> str:
    """What messages call a task."""
    return str(source) if is_path(source) else "the given data"


def task_name(task: Tasks) -> str:
    return " + ".join(
        Path(each).resolve().name if is_path(each) else source_name(each) for each in task_sources(task)
    )


@dataclass(frozen=True)
class TaskOptions:
    """How a task's files become splits and scores. A fine-tuned model keeps it, so that `evaluate` agrees."""

    split_seed: int = 0
    text_column: str | None = None
    label_column: str | None = None
    ignore_labels: list[str] = field(default_factory=list)
    label_names: Sequence[str] | str | None = None

    def read(
        self, task: Tasks, need_training: bool = True, kind: Any = None, seen: Seen | None = None
    ) -> TaskData:
        """Several tasks are each split by themselves, and then joined. What is `seen` is not held out."""
        columns = self.text_column, self.label_column
        sources, names = task_sources(task), self.label_names or ()
        parts = [read_task(each, self.split_seed, *columns, need_training, kind, names) for each in sources]
        if seen:
            parts = [
                holding_out_unseen(seen, part, source_name(source), self.split_seed)
                for part, source in zip(parts, sources, strict=True)
            ]
        if len({part.kind for part in parts}) != 1:
            raise PixlmError("Tasks that are trained jointly must be one or more, and of one kind.")
        train, dev, test = ([each for part in parts for each in getattr(part, split)] for split in SPLITS)
        skipped = dict(sum((Counter(part.skipped) for part in parts), Counter()))
        carved = tuple(split for split in SPLITS if any(split in part.carved for part in parts))
        columns_read = "; ".join(dict.fromkeys(part.columns for part in parts if part.columns))
        return TaskData(parts[0].kind, train, dev, test, skipped, carved, columns_read, parts[0].input_names)

    def record(self, data: TaskData) -> TaskRecord:
        rows = len(data.train) + len(data.dev)
        return TaskRecord(reading=asdict(self), test_sha256=examples_digest(data.test), rows=rows)


def text_of(example: Example) -> str:
    return example.input if isinstance(example.input, str) else " ".join(example.input)
