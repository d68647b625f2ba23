"""`pixlm analyze`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from pixlm.cli.options import (
    Column,
    Device,
    Json,
    ModelName,
    Overwrite,
    Seed,
    passed_on,
    print_result,
)


def analyze(
    model: ModelName,
    structures: Annotated[
        list[Path] | None,
        Option(help="A Unihan or IDS file; repeat it for more.", show_default="radicals by code point"),
    ] = None,
    text: Annotated[
        Path | None, Option(help="Held-out text to draw cases from.", show_default="installed sample text")
    ] = None,
    confusable: Annotated[
        Path | None, Option(help="A table of context and candidates, the right one first, as in 士/土.")
    ] = None,
    column: Column = None,
    cases: Annotated[
        int | None, Option(help="Confusable cases in each set; a quarter as many maps.", show_default="1000")
    ] = None,
    out: Annotated[Path | None, Option(help="A folder for the report, its figures and results.json.")] = None,
    seed: Seed = 0,
    device: Device = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """What has a glyph model made of its characters? Geometry, confusable pairs and attribution."""
    arguments = passed_on(locals())
    from pixlm.families.glyph.analysis.report import analysis_summary
    from pixlm.run_folder import REPORT_FILE
    from pixlm.workflows.analyze import analyze

    footer = "For pictures and more tables, pass --out DIR." if out is None else f"Wrote {out / REPORT_FILE}."
    print_result(as_json, analyze(**arguments), analysis_summary, f"\n{footer}")
