"""Where progress goes: a live bar where one works, and plain lines elsewhere."""

import logging
from importlib.util import find_spec

from rich.console import Console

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
