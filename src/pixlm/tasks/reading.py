"""How a task's files become splits, and what a fine-tuned model remembers of them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from pixlm.errors import PixlmError
from pixlm.files import PathLike
from pixlm.nn.history import TaskRecord
from pixlm.tasks.held_out import examples_digest, holding_out_unseen
from pixlm.text.labelled import Example, TaskData, read_task
from pixlm.text.overlap import spaced_key
from pixlm.text.seen import Seen

_SPLITS = ("train", "dev", "test")
Tasks = PathLike | Sequence[PathLike]


def task_paths(task: Tasks) -> list[PathLike]:
    return [task] if isinstance(task, str | Path) else list(task)  # type: ignore[arg-type]


def task_name(task: Tasks) -> str:
    return " + ".join(Path(path).resolve().name for path in task_paths(task))


@dataclass(frozen=True)
class TaskOptions:
    """How a task's files become splits and scores. A fine-tuned model keeps it, so that `evaluate` agrees."""

    split_seed: int = 0
    text_column: str | None = None
    label_column: str | None = None
    ignore_labels: list[str] = field(default_factory=list)

    def read(
        self, task: Tasks, need_training: bool = True, kind: Any = None, seen: Seen | None = None
    ) -> TaskData:
        """Several tasks are each split by themselves, and then joined. What is `seen` is not held out."""
        columns = self.text_column, self.label_column
        parts = [read_task(path, self.split_seed, *columns, need_training, kind) for path in task_paths(task)]
        if seen:
            parts = [
                holding_out_unseen(seen, part, path, self.split_seed)
                for part, path in zip(parts, task_paths(task), strict=True)
            ]
        if len({part.kind for part in parts}) != 1:
            raise PixlmError("Tasks that are trained jointly must be one or more, and of one kind.")
        train, dev, test = ([each for part in parts for each in getattr(part, split)] for split in _SPLITS)
        skipped = dict(sum((Counter(part.skipped) for part in parts), Counter()))
        carved = tuple(split for split in _SPLITS if any(split in part.carved for part in parts))
        return TaskData(parts[0].kind, train, dev, test, skipped, carved)

    def record(self, data: TaskData) -> TaskRecord:
        rows = len(data.train) + len(data.dev)
        return TaskRecord(reading=asdict(self), test_sha256=examples_digest(data.test), rows=rows)


def text_of(example: Example) -> str:
    return example.input if isinstance(example.input, str) else " ".join(example.input)


def text_key(example: Example) -> str:
    return spaced_key(text_of(example))


def text_keys(examples: Iterable[Example]) -> set[str]:
    return set(map(text_key, examples))
