"""`pixlm check`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from pixlm.cli.options import Baseline, Column, Corpora, Fonts, FontSize, Json, Layout, Overwrite, print_json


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
    json: Json = False,
) -> None:
    """Can the model see this script? Finds missing glyphs, lost ink and look-alikes, and a size that fits."""
    from pixlm.workflows.check import check as run

    result = run(
        corpus,
        fonts=fonts,
        layout=layout,
        font_size=font_size,
        baseline=baseline,
        model=model,
        column=column,
        out=out,
        overwrite=overwrite,
    )
    if json:
        print_json(result.to_json())
    else:
        print(result)
        print("For pictures, pass --out check.html." if out is None else f"Wrote {out}.")
