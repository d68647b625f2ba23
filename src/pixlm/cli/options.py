"""Options that several commands share, and how results are printed."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option


def _corpora(named: list[Path]) -> list[Path]:
    from pixlm.text.paths import as_quoted_glob

    return as_quoted_glob(named)


_CORPUS_HELP = "Files, folders or globs of text, or - for standard input."
Corpora = Annotated[list[Path], Argument(metavar="CORPUS", help=_CORPUS_HELP, callback=_corpora)]
Column = Annotated[str | None, Option(help="The column or key that holds the text.")]
Documents = Annotated[bool, Option("--documents", help="Each file is one text, and is read whole.")]
Fonts = Annotated[
    list[Path] | None,
    Option("--font", help="A font file; repeat it for fallbacks.", show_default="installed Noto fonts"),
]
Layout = Annotated[
    str | None, Option(help="aligned, continuous, bigram, centred, adaptive or adaptive-whole.")
]
FontSize = Annotated[float | None, Option(help="In points at 120 dpi.", show_default="8")]
Baseline = Annotated[float | None, Option(help="In rows from the top.", show_default="PIXEL's")]
Seed = Annotated[int, Option(min=0, max=2**32 - 1, help="Seed of every random choice.")]
Device = Annotated[str | None, Option(help="cpu, cuda, cuda:1 or mps.", show_default="the best there is")]
Json = Annotated[bool, Option("--json", help="Print only JSON on standard output.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the earlier result at --out.")]
ModelName = Annotated[str, Argument(metavar="MODEL", help="A model's folder, a run's folder or a hub id.")]
TASK_HELP = "A folder with train, dev and test files, or labelled files to split by seed."
Kind = Annotated[str | None, Option(help="The kind of task, such as tagging.", show_default="by its files")]
TextColumn = Annotated[str | None, Option(help="The task's column of texts.")]
LabelColumn = Annotated[str | None, Option(help="The task's column of labels or tags.")]
LabelNames = Annotated[str | None, Option(metavar="A,B,C", help="Names for the labels 0, 1, 2 and so on.")]
IgnoreLabels = Annotated[
    list[str] | None, Option("--ignore-label", help="Leave a label out of macro-F1; repeat it for more.")
]


def print_json(value: Any) -> None:
    print(json.dumps(value, ensure_ascii=False))


def print_result(as_json: bool, result: Any, summary: Callable[[Any], str], footer: str = "") -> None:
    if as_json:
        print_json(result)
    else:
        print(f"{summary(result)}\n{footer}" if footer else summary(result))


def passed_on(options: dict[str, Any], *kept: str) -> dict[str, Any]:
    """A command's `locals()` as its workflow's arguments. Options left unset take the workflow's defaults."""
    return {
        name: value for name, value in options.items() if value is not None and name not in (*kept, "as_json")
    }
