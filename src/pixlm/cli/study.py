"""`pixlm study`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pixlm.cli.options import Device, Json, print_json
from pixlm.errors import PixlmError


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
    from pixlm.report.summaries import study_summary
    from pixlm.train.processes import is_main_process
    from pixlm.workflows.study import study

    results = study(
        recipe,
        out,
        data=data,
        only=only,
        endpoint=endpoint,
        dry_run=dry_run,
        executor=executor,
        jobs=jobs,
        device=device,
    )
    if not is_main_process():
        return
    if as_json:
        print_json(results)
    else:
        print(study_summary(results))
        if not dry_run:
            print(f"The tables, figures and report are in {out}.")
    if failures := results.get("failures"):
        first = failures[0]
        raise PixlmError(
            f"{len(failures)} of the jobs failed, and the same command tries them again. The first was "
            f"{first['job']}: {first['reason']}"
        )
