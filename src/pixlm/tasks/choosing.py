"""Deciding which task a user's labelled files are for."""

from rich import get_console

from pixlm.console import show_line
from pixlm.errors import PixlmError
from pixlm.tasks import all_tasks, get_task
from pixlm.tasks.base import LabelledTask
from pixlm.tasks.reading import TaskOptions, Tasks, task_name
from pixlm.text.labelled import TaskData
from pixlm.text.seen import Seen
from pixlm.text.summary import describe_task


def read_labelled(
    paths: Tasks,
    options: TaskOptions,
    kind: str | None,
    seen: Seen | None = None,
    need_training: bool = True,
    quiet: bool = False,
) -> tuple[LabelledTask, TaskData]:
    """Read labelled files as the task called `kind`, or else as the first task that takes their shape.

    Unless `quiet`, say what was read, so that the user can stop a wrong reading.
    """
    if kind is None:
        data = options.read(paths, need_training, None, seen)
        labelled = (each for each in all_tasks() if isinstance(each, LabelledTask))
        if (task := next((each for each in labelled if each.shape is data.shape), None)) is None:
            raise PixlmError(
                f"{task_name(paths)} reads as a {data.kind} task, which pixlm cannot train. To read it as "
                "another kind, give --kind."
            )
    elif isinstance(named := get_task(kind), LabelledTask):
        task, data = named, options.read(paths, need_training, named.shape, seen)
    else:
        raise PixlmError(f"A {kind} task has no labelled files. Train for it on text, with `pixlm adapt`.")
    for line in () if quiet else describe_task(data):
        show_line(get_console(), line)
    data = task.take(data, task_name(paths))
    return task.for_data(data), data
