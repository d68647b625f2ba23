"""Conditions × tasks × seeds from one recipe, to tables and figures: `pixlm study`."""

from functools import partial
from pathlib import Path
from typing import Any

from pixlm import __version__
from pixlm.errors import PixlmError
from pixlm.files import PathLike, is_partial, read_json, write_json
from pixlm.hub import download, is_hub_id
from pixlm.models.devices import pick_device
from pixlm.report.study import write_study_report
from pixlm.runs import FORMAT_VERSION, PREDICTIONS_FILE, REPORT_FILE, RESULTS_FILE
from pixlm.studies.execute import Workers, run_jobs
from pixlm.studies.plan import Cell, Job, plan_study
from pixlm.studies.recipe import read_recipe
from pixlm.studies.summary import Finished, summarise
from pixlm.train.processes import is_distributed, is_main_process
from pixlm.workflows.adapt import adapt
from pixlm.workflows.finetune import finetune

_RECIPE_COPY = "study.json"


def study(
    recipe: PathLike,
    out: PathLike,
    *,
    data: PathLike | None = None,
    dry_run: bool = False,
    executor: str | None = None,
    jobs: int | None = None,
    device: str | None = None,
) -> dict[str, Any]:
    """Run what is not finished yet, and write the tables. Returns the content of `results.json`.

    The recipe's paths are under `data`, which defaults to the recipe's folder. `executor` is submitit's
    `slurm` or `local`, and `jobs` is how many run at once. A dry run only returns the `jobs`.
    """
    parsed = read_recipe(recipe)
    folder = Path(out).resolve()
    if (
        not (folder / _RECIPE_COPY).exists()
        and folder.exists()
        and not all(map(is_partial, folder.iterdir()))
    ):
        raise PixlmError(f"{out} already holds something other than a pixlm study. Choose another --out.")
    if is_distributed() and (executor or (jobs or 1) > 1):
        raise PixlmError("Under a launcher, all processes share each job. Leave out --executor and --jobs.")
    if executor != "slurm":
        pick_device(device)
    workers = Workers(executor, jobs, parsed.cluster, folder / "logs")
    planned, cells = plan_study(parsed, Path(data or Path(recipe).parent).resolve(), folder)
    to_do = [job for job in planned if not _is_finished(job)]
    if dry_run:
        return {
            "jobs": [
                {
                    "command": job.command,
                    "title": job.title,
                    "folder": str(job.folder),
                    "finished": _is_finished(job),
                }
                for job in planned
            ]
        }

    # A mistyped hub id then fails at once, and compute nodes find the files in the cache.
    for name in {job.arguments.get("start") or job.arguments["model"] for job in to_do if not job.needs}:
        if is_hub_id(name):
            download(name)
    if is_main_process():
        write_json(folder / _RECIPE_COPY, parsed.model_dump(exclude_unset=True))
    failures = run_jobs(to_do, partial(_run_job, device=device), workers)
    results = {
        "format_version": FORMAT_VERSION,
        "pixlm_version": __version__,
        "title": parsed.title,
        "tasks": list(parsed.tasks),
        "seeds": parsed.seeds,
        **summarise(parsed, _read_finished(cells, folder)),
        "pretrainings": {
            cell.condition: _held_out_losses(cell.job.needs, folder) for cell in cells if cell.job.needs
        },
        "failures": [
            {"job": f"{job.command} {job.title}", "reason": failures[job.folder]}
            for job in to_do
            if job.folder in failures
        ],
    }
    if is_main_process():
        write_study_report(folder / REPORT_FILE, parsed, results)
        write_json(folder / RESULTS_FILE, results)
    return results


def _is_finished(job: Job) -> bool:
    return (job.folder / RESULTS_FILE).exists()


def _run_job(job: Job, device: str | None) -> None:
    # A queued job may have been overtaken by that of another start of the study.
    if not _is_finished(job):
        command = adapt if job.command == "adapt" else finetune
        command(out=job.folder, device=device, **job.arguments)


def _held_out_losses(job: Job, folder: Path) -> dict[str, Any]:
    best = read_json(job.folder / RESULTS_FILE)["pretraining"]["best"] if _is_finished(job) else None
    return {"folder": job.folder.relative_to(folder).as_posix(), "best": best}


def _read_finished(cells: list[Cell], folder: Path) -> dict[tuple[str, str], list[Finished]]:
    finished: dict[tuple[str, str], list[Finished]] = {}
    for cell in cells:
        if _is_finished(cell.job):
            results, predictions = (
                read_json(cell.job.folder / name) for name in (RESULTS_FILE, PREDICTIONS_FILE)
            )
            place = cell.job.folder.relative_to(folder).as_posix()
            run = Finished(cell.seed, place, results, predictions["gold"], predictions["predicted"])
            finished.setdefault((cell.condition, cell.task), []).append(run)
    return finished
