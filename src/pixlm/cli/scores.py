"""Printing test scores."""

import sys
from typing import Any

from rich.console import Console
from rich.markup import escape
from rich.table import Table
from rich.text import Text

from pixlm.report.scores import score_notes, score_table

_UNBOUNDED_WIDTH = 1000


def print_table(header: list[str], rows: list[list[str]]) -> None:
    table = Table(*map(escape, header), box=None, pad_edge=False)
    for row in rows:
        # Text keeps a user's brackets from being read as markup.
        table.add_row(*map(Text, row))
    # A log file has no edge to wrap at.
    Console(width=None if sys.stdout.isatty() else _UNBOUNDED_WIDTH).print(table)


def print_scores(systems: dict[str, dict[str, Any]]) -> None:
    header, *rows = score_table(systems)
    print_table(header, rows)
    for note in score_notes(list(systems.values())[-1]):
        print(note)
