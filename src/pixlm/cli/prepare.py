"""`pixlm prepare`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from pixlm.cli.options import (
    Column,
    Corpora,
    Fonts,
    Json,
    Layout,
    Overwrite,
    passed_on,
    print_result,
)

Skip = Annotated[
    list[str] | None,
    Option(
        metavar="FILTER",
        help="Switch a filter off; repeatable: surrogates, private-use, undrawable, urls, emoji, latin, "
        "script, language, duplicates, or all.",
    ),
]
Scripts = Annotated[
    list[str] | None,
    Option("--script", help="A script to keep, such as Tibt; repeatable.", show_default="found in the text"),
]
Language = Annotated[
    str | None, Option(help="Keep only lines that score 0.80 for this language, such as ne.")
]


def prepare(
    corpus: Corpora,
    out: Annotated[Path, Option(help="The folder to write the corpus to.")],
    column: Column = None,
    skip: Skip = None,
    scripts: Scripts = None,
    language: Language = None,
    fonts: Fonts = None,
    layout: Layout = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Clean, filter and pack text, and count all that is dropped."""
    arguments = passed_on(locals())
    from pixlm.report.summaries import preparation_summary
    from pixlm.workflows.prepare import prepare

    print_result(as_json, prepare(**arguments), preparation_summary, f"Wrote {out}.")
