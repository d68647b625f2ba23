"""Showing progress: a live bar where one works, and plain lines elsewhere."""

import logging
from collections.abc import Iterable
from datetime import timedelta
from importlib.util import find_spec

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, track

log = logging.getLogger(__name__)


def shows_bars(console: Console) -> bool:
    """In a notebook, rich draws them in a widget."""
    return find_spec("ipywidgets") is not None if console.is_jupyter else console.is_terminal


def show_line(console: Console, line: str) -> None:
    # A notebook hides notices until asked, and would sit silent for the whole run.
    if console.is_jupyter and not log.isEnabledFor(logging.INFO):
        print(line, flush=True)
    else:
        log.info("%s", line)


def tracked(steps: range, title: str, visible: bool) -> Iterable[int]:
    """The steps of a loop, with a bar if it is `visible`."""
    return track(steps, title, console=Console(stderr=True)) if visible else steps


class ProgressBar:
    """Shows the step, the time left and the latest dev score."""

    def __init__(self, title: str, visible: bool) -> None:
        console = Console(stderr=True)
        self._title, self._status, self._visible = title, "", visible
        columns = (
            TextColumn(title, markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TextColumn("{task.description}"),
        )
        live = visible and shows_bars(console)
        self.display = Progress(*columns, console=console, disable=not live, redirect_stdout=False)
        self._task = self.display.add_task("", total=1)
        self._dev = ""

    def show_step(self, step: int, progress: float, seconds: float) -> None:
        left = timedelta(seconds=round(seconds * (1 - progress) / progress)) if progress else "?"
        self._status = f"step {step:,}, {left} left"
        self.display.update(self._task, completed=progress, description=self._status + self._dev)

    def show_dev_score(self, metric: str, value: float) -> None:
        self._dev = f", dev {metric} {value:.4g}"
        self.display.update(self._task, description=self._status + self._dev)
        if self._visible and self.display.disable:
            show_line(self.display.console, f"{self._title}: {self._status or 'at the start'}{self._dev}")
