"""The tasks: each is a `Task` in one file, and one row of this table."""

from collections.abc import Iterator
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from pixlm.errors import PixlmError

if TYPE_CHECKING:
    from pixlm.tasks.base import Task

# Imported on first use. Unless the user names a task, a file is read as the first that takes its shape.
TASKS = {
    "classification": "pixlm.tasks.classification:Classification",
    "multilabel": "pixlm.tasks.multilabel:Multilabel",
    "regression": "pixlm.tasks.regression:Regression",
    "tagging": "pixlm.tasks.tagging:Tagging",
    "parsing": "pixlm.tasks.parsing:Parsing",
    "segmentation": "pixlm.tasks.segmentation:Segmentation",
    "transliteration": "pixlm.tasks.transliteration:Transliteration",
    "ocr": "pixlm.tasks.ocr:Recognition",
    "language": "pixlm.tasks.language:LanguageModelling",
}


def get_task(name: str) -> "Task":
    if name not in TASKS:
        raise PixlmError(f"There is no kind of task {name!r}. Choose from: {', '.join(TASKS)}.")
    return resolve_name(TASKS[name])(name)


def all_tasks() -> Iterator["Task"]:
    return map(get_task, TASKS)


def metric_titles() -> dict[str, str]:
    """The title of every task's metrics, by name."""
    return {name: title for task in all_tasks() for name, title in task.metrics.items()}
