"""`pixlm check`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from pixlm.cli.options import (
    Baseline,
    Column,
    Corpora,
    Fonts,
    FontSize,
    Json,
    Layout,
    Overwrite,
    passed_on,
    print_result,
)


def check(
    corpus: Corpora,
    fonts: Fonts = None,
    layout: Layout = None,
    font_size: FontSize = None,
    baseline: Baseline = None,
    model: Annotated[Path | None, Option(help="Check the renderer saved in this folder.")] = None,
    column: Column = None,
    out: Annotated[Path | None, Option(help="Write a report with pictures to this HTML file.")] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Can the model see this script? Finds missing glyphs, lost ink and look-alikes, and a size that fits."""
    arguments = passed_on(locals())
    from pixlm.workflows.check import check

    audit, footer = (
        check(**arguments),
        "For pictures, pass --out check.html." if out is None else f"Wrote {out}.",
    )
    print_result(as_json, audit.to_json() if as_json else audit, str, footer)
