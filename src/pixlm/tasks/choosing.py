"""Deciding which task a user's labelled files are for."""

from pixlm.errors import PixlmError
from pixlm.tasks import all_tasks, get_task
from pixlm.tasks.base import LabelledTask
from pixlm.tasks.reading import TaskOptions, Tasks, task_name
from pixlm.text.labelled import TaskData
from pixlm.text.seen import Seen


def read_labelled(
    paths: Tasks, options: TaskOptions, kind: str | None, seen: Seen | None = None, need_training: bool = True
) -> tuple[LabelledTask, TaskData]:
    """Read labelled files as the task called `kind`, or else as the first task that takes their shape."""
    if kind is None:
        data = options.read(paths, need_training, None, seen)
        task = next(
            each for each in all_tasks() if isinstance(each, LabelledTask) and each.shape is data.shape
        )
    elif isinstance(named := get_task(kind), LabelledTask):
        task, data = named, options.read(paths, need_training, named.shape, seen)
    else:
        raise PixlmError(f"A {kind} task has no labelled files. Train for it on text, with `pixlm adapt`.")
    return task, task.take(data, task_name(paths))
