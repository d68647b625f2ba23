"""`pixlm study`."""

from pathlib import Path
from typing import Annotated, Any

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
    given: dict[str, Any] = {name: value for name, value in locals().items() if name != "as_json"}
    from pixlm.studies.tables import jobs_summary, study_summary
    from pixlm.train.processes import is_main_process
    from pixlm.workflows.study import study

    results = study(**given)
    if not is_main_process():
        return
    if as_json:
        print_json(results)
    elif dry_run:
        print(jobs_summary(results))
    else:
        print(f"{study_summary(results)}\nThe tables, figures and report are in {out}.")
    if failures := results.get("failures"):
        first = failures[0]
        raise PixlmError(
            f"{len(failures)} of the jobs failed, and the same command tries them again. The first was "
            f"{first['job']}: {first['reason']}"
        )
