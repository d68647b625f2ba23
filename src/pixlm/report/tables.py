"""Formatting a table of strings for a terminal, Markdown, CSV or LaTeX, with each format's markup escaped."""

import csv
import io
import re
import sys
from collections.abc import Container

from pixlm.errors import as_text

# The first row is the header.
Rows = list[list[str]]
_UNBOUNDED_WIDTH = 10_000
_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "±": r"$\pm$",
    **{character: "\\" + character for character in "&%$#_{}"},
}


def as_terminal_text(rows: Rows, numbers: Container[int] = (), wrap: bool = True) -> str:
    """Align the columns, those in `numbers` to the right. With `wrap`, fit them to the terminal's width."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    # Text keeps a user's brackets from being read as markup.
    header, *body = [[Text(as_text(cell)) for cell in row] for row in rows]
    table = Table(box=None, pad_edge=False)
    for column, title in enumerate(header):
        table.add_column(title, justify="right" if column in numbers else "left")
    for row in body:
        table.add_row(*row)
    width = None if wrap and sys.stdout.isatty() else _UNBOUNDED_WIDTH
    text = io.StringIO()
    Console(file=text, width=width, color_system=None, force_jupyter=False).print(table)
    return "\n".join(map(str.rstrip, text.getvalue().splitlines()))


def as_markdown(rows: Rows) -> str:
    header, *body = [
        [re.sub(r"([\\|*_`<\[])", r"\\\1", " ".join(cell.split())) for cell in row] for row in rows
    ]
    return "".join(
        f"| {' | '.join(row)} |\n" for row in [header, ["---"] + ["---:"] * (len(header) - 1), *body]
    )


def as_csv(rows: Rows) -> str:
    """A spreadsheet would run a name such as `+ bo` as a formula, unless an apostrophe leads it."""
    formula = re.compile(r"[=+@\t\r]|-(?![\d.]+$)")
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [f"'{cell}" if formula.match(cell) else cell for cell in row] for row in rows
    )
    return text.getvalue()


def as_latex(rows: Rows) -> str:
    escapes = str.maketrans(_LATEX)
    header, *body = [" & ".join(cell.translate(escapes) for cell in row) + r" \\" for row in rows]
    columns = "l" + "r" * (len(rows[0]) - 1)
    lines = [rf"\begin{{tabular}}{{{columns}}}", r"\hline", header, r"\hline", *body, r"\hline"]
    return "\n".join(lines) + "\n\\end{tabular}\n"
