"""One table of strings as Markdown, CSV or LaTeX, in each of which a name stays plain text."""

import csv
import io
import re

Rows = list[list[str]]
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
    lines = [
        rf"\begin{{tabular}}{{{columns}}}",
        r"\hline",
        header,
        r"\hline",
        *body,
        r"\hline",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"
