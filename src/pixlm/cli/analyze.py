"""`pixlm analyze`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from pixlm.cli.options import Column, Device, Json, ModelName, Overwrite, Seed, print_json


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
    json: Json = False,
) -> None:
    """What has a glyph model made of its characters? Geometry, confusable pairs and attribution."""
    from pixlm.families.glyph.analysis.report import analysis_summary
    from pixlm.run_folder import REPORT_FILE
    from pixlm.workflows.analyze import CASES
    from pixlm.workflows.analyze import analyze as run

    results = run(
        model,
        out,
        structures=structures,
        text=text,
        confusable=confusable,
        column=column,
        cases=CASES if cases is None else cases,
        seed=seed,
        device=device,
        overwrite=overwrite,
    )
    if json:
        print_json(results)
        return
    print(analysis_summary(results), end="\n\n")
    print("For pictures and more tables, pass --out DIR." if out is None else f"Wrote {out / REPORT_FILE}.")
