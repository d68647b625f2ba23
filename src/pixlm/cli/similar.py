"""`pixlm similar`."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pixlm.cli.options import Column, Fonts, Json, Overwrite, Seed, passed_on, print_result
from pixlm.similarity import DEFAULT_CHARACTERS


def similar(
    target: Annotated[Path, Argument(help="Your language: a file, folder or glob, or - for standard input.")],
    candidates: Annotated[
        list[Path] | None,
        Argument(
            metavar="[CANDIDATE]...",
            help="A file or folder for each language, or a folder or glob of those.",
            show_default="the atlas of about 750 languages",
        ),
    ] = None,
    metric: Annotated[str, Option(help="ink, or paper for the standardised PD, GC, CP and CG.")] = "ink",
    out: Annotated[Path | None, Option(help="Write a report: an .html file, or a folder.")] = None,
    top: Annotated[int, Option(min=1, help="Rows to print. JSON and the report hold all.")] = 50,
    clusters: Annotated[bool, Option("--clusters", help="Test whether clusters recover groups.")] = False,
    groups: Annotated[
        str | None,
        Option(help="For --clusters: family, script, or a file of name and group.", show_default="family"),
    ] = None,
    max_characters: Annotated[int, Option(help="The sample drawn of each language.")] = DEFAULT_CHARACTERS,
    fonts: Fonts = None,
    column: Column = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Rank languages by how much their drawn text looks like yours."""
    arguments = passed_on(locals() | {"candidates": candidates or None}, "top")
    from pixlm.report.summaries import similarity_summary
    from pixlm.workflows.similar import similar

    result = similar(**arguments)
    more = sum(bool(row["rank"]) for row in result["languages"]) > top
    footer = "See the other languages with --top, --json or --out." if more else ""
    print_result(as_json, result, partial(similarity_summary, top=top), footer)
