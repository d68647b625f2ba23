"""Printing test scores."""

import sys
from typing import Any

from rich.console import Console
from rich.markup import escape
from rich.table import Table
from rich.text import Text

_UNBOUNDED_WIDTH = 1000
_TITLES = {"macro_f1": "Macro-F1", "accuracy": "Accuracy", "entity_micro_f1": "Entity micro-F1"}


def print_table(header: list[str], rows: list[list[str]]) -> None:
    table = Table(*map(escape, header), box=None, pad_edge=False)
    for row in rows:
        # Text keeps a user's brackets from being read as markup.
        table.add_row(*map(Text, row))
    # A log file has no edge to wrap at.
    Console(width=None if sys.stdout.isatty() else _UNBOUNDED_WIDTH).print(table)


def print_scores(systems: dict[str, dict[str, Any]]) -> None:
    last = list(systems.values())[-1]
    names = [name for name in _TITLES if name in last]
    rows = [[system, *(_with_interval(scores, name) for name in names)] for system, scores in systems.items()]
    print_table(["", *(f"{_TITLES[name]} (95%)" for name in names)], rows)
    if "not_in_train" in last:
        print(
            f"{last['also_in_train']:,} of {last['items']:,} test items also occur in train. Without them, "
            f"macro-F1 is {_with_interval(last['not_in_train'], 'macro_f1')}."
        )


def _with_interval(scores: dict[str, Any], name: str) -> str:
    if name not in scores:
        return ""
    low, high = scores["intervals"][name]
    return f"{scores[name]:.1f} ({low:.1f} to {high:.1f})"
