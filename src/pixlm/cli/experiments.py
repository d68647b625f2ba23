"""The commands for experiments: `analyze`, `vlm` and `study`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pixlm.cli.options import (
    Column,
    Device,
    Fonts,
    Json,
    LabelColumn,
    ModelName,
    Overwrite,
    Seed,
    TextColumn,
    passed_on,
    print_result,
)
from pixlm.errors import PixlmError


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


def vlm(
    model: Annotated[str, Argument(metavar="MODEL", help="The name under which the endpoint serves it.")],
    endpoint: Annotated[
        str, Option(help="An OpenAI-compatible base URL. Its key is read from PIXLM_API_KEY.")
    ],
    task: Annotated[Path, Option(help="Pairs of Latin and script: a file, or a folder of splits.")],
    out: Annotated[Path, Option(help="The run's folder. The same command resumes it.")],
    shots: Annotated[int, Option(min=0, help="Solved examples from train before each question.")] = 0,
    shots_from: Annotated[Path | None, Option(help="Take the shots from this task instead.")] = None,
    prompt: Annotated[str | None, Option(help="The instruction beside each image.")] = None,
    temperature: Annotated[float | None, Option(show_default="0.4")] = None,
    max_tokens: Annotated[int | None, Option(help="The longest reply.", show_default="2048")] = None,
    fonts: Fonts = None,
    layout: Annotated[
        str | None, Option(help="Send a strip in this layout, such as centred.", show_default="wrapped lines")
    ] = None,
    font_size: Annotated[
        float | None, Option(help="In points at 120 dpi.", show_default="18; 8 in a strip")
    ] = None,
    text_column: TextColumn = None,
    label_column: LabelColumn = None,
    seed: Seed = 0,
    concurrency: Annotated[int | None, Option(help="Calls at once.", show_default="8")] = None,
    retries: Annotated[int | None, Option(help="Further tries of each call.", show_default="5")] = None,
    timeout: Annotated[float | None, Option(help="Seconds for each try.", show_default="300")] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Score a served vision-language model on transliterating images of text."""
    arguments = passed_on(locals())
    from pixlm.report.summaries import vlm_summary
    from pixlm.workflows.vlm import vlm

    print_result(as_json, vlm(**arguments), vlm_summary, f"The replies and scores are in {out}.")


def study(
    recipe: Annotated[Path, Argument(metavar="RECIPE.toml", help="Conditions, tasks, seeds and figures.")],
    out: Annotated[Path, Option(help="The study's folder. Finished work in it is not repeated.")],
    data: Annotated[
        Path | None,
        Option(help="The folder that the recipe's paths start from.", show_default="the recipe's"),
    ] = None,
    only: Annotated[
        list[str] | None,
        Option(metavar="CONDITION", help="Run just this condition or grid; repeat it for more."),
    ] = None,
    endpoint: Annotated[
        str | None,
        Option(metavar="URL", help="The server of the VLM conditions.", show_default="the recipe's"),
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Check the recipe and list its jobs.")] = False,
    executor: Annotated[str | None, Option(help="Submit jobs with submitit: slurm or local.")] = None,
    jobs: Annotated[int | None, Option(min=1, help="How many jobs run at once.")] = None,
    device: Device = None,
    as_json: Json = False,
) -> None:
    """Run conditions × tasks × seeds, and write tables and figures."""
    arguments = passed_on(locals())
    from pixlm.studies.tables import jobs_summary, study_summary
    from pixlm.train.processes import is_main_process
    from pixlm.workflows.study import study

    results = study(**arguments)
    if not is_main_process():
        return
    footer = "" if dry_run else f"The tables, figures and report are in {out}."
    print_result(as_json, results, jobs_summary if dry_run else study_summary, footer)
    if failures := results.get("failures"):
        first = failures[0]
        raise PixlmError(
            f"{len(failures)} of the jobs failed, and the same command tries them again. The first was "
            f"{first['job']}: {first['reason']}"
        )
