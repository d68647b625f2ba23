"""`pixlm aksara`."""

import csv
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pixlm.cli.options import Column
from pixlm.errors import PixlmError

SCRIPT_HELP = "javanese, balinese, sundanese, or the path of a key map."


def aksara(
    script: Annotated[str, Option(help=SCRIPT_HELP)],
    files: Annotated[
        list[Path] | None,
        Argument(metavar="[FILE]...", help="Files, folders or globs.", show_default="standard input"),
    ] = None,
    to: Annotated[str, Option(help="script or latin.")] = "script",
    spaces: Annotated[bool, Option(help="Keep the spaces between Javanese or Balinese words.")] = True,
    pairs: Annotated[
        bool, Option("--pairs", help="Write a task for `pixlm finetune`: sentences in Latin and the script.")
    ] = False,
    column: Column = None,
) -> None:
    """Convert between Latin and an Indonesian script by rule, line for line."""
    from pixlm.workflows.aksara import convert_lines, task_rows

    if pairs and to != "script":
        raise PixlmError("--pairs starts from Latin text. Leave out --to.")
    if pairs:
        writer = csv.writer(sys.stdout, delimiter="\t", lineterminator="\n")
        writer.writerows(task_rows(files or None, script, spaces, column))
    else:
        for line in convert_lines(files or None, script, to, spaces, column):
            sys.stdout.write(line + "\n")
