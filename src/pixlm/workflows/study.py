"""Conditions × tasks × seeds from one recipe, to tables and figures: `pixlm study`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from pixlm.errors import PixlmError
from pixlm.files import PathLike, expand_home, is_partial, without_folders, write_json
from pixlm.nn.devices import pick_device
from pixlm.results import StudyResults, displayable
from pixlm.run_folder import REPORT_FILE, RESULTS_FILE, STUDY_FILE, require_writable
from pixlm.studies.execute import Workers, run_jobs
from pixlm.studies.outcomes import is_finished
from pixlm.studies.plan import Job, plan_study
from pixlm.studies.recipe import read_recipe
from pixlm.studies.report import write_study_report
from pixlm.studies.summary import summarise
from pixlm.studies.tables import jobs_summary, study_summary
from pixlm.train.processes import is_distributed, is_main_process
from pixlm.workflows.arguments import listed
from pixlm.workflows.study_jobs import check_jobs, resolve_arguments, run_job


def study(
    recipe: PathLike,
    out: PathLike,
    *,
    data: PathLike | None = None,
    only: Sequence[str] | None = None,
    endpoint: str | None = None,
    dry_run: bool = False,
    executor: str | None = None,
    jobs: int | None = None,
    device: str | None = None,
) -> StudyResults:
    """Run what is not finished yet, and write the tables. Returns the content of `results.json`.

    The recipe's paths are under `data`, which defaults to the recipe's folder. `only` names the conditions or
    grids to run; the tables show all that is finished. `endpoint` serves every VLM, in place of the recipe's.
    `executor` is submitit's `slurm` or `local`, and `jobs` is how many run at once. A dry run only returns
    the `jobs`.
    """
    recipe, out, data = expand_home(recipe), expand_home(out), expand_home(data)
    parsed = read_recipe(recipe)
    try:
        chosen = parsed.select(listed(only), "--only")
    except ValueError as error:
        raise PixlmError(f"{error}.") from None
    folder = Path(out).resolve()
    is_empty = not folder.exists() or (folder.is_dir() and all(map(is_partial, folder.iterdir())))
    if not is_empty and not (folder / STUDY_FILE).exists():
        raise PixlmError(f"{out} already holds something other than a pixlm study. Choose another --out.")
    if not dry_run:
        require_writable(folder)
    if is_distributed() and (executor or (jobs or 1) > 1):
        raise PixlmError("Under a launcher, all processes share each job. Leave out --executor and --jobs.")
    if executor != "slurm":
        pick_device(device)
    workers = Workers(executor, jobs, parsed.cluster, folder / "logs")
    data = Path(data or Path(recipe).parent).resolve()
    planned, cells = plan_study(parsed, data, folder, resolve_arguments)
    needed = {job.folder for cell in cells if cell.condition in chosen for job in cell.job.lineage()}
    planned = [job for job in planned if job.folder in needed]
    to_do = [_served_by(job, endpoint) for job in planned if not is_finished(job)]
    check_jobs(to_do, dry_run)
    if dry_run:
        return displayable(StudyResults(jobs=list(map(_describe, planned))), jobs_summary)

    if is_main_process():
        write_json(folder / STUDY_FILE, parsed.model_dump(exclude_unset=True))
    failures = run_jobs(to_do, partial(run_job, device=device), workers)
    results = summarise(parsed, cells, folder)
    results["failures"] = [
        {"job": str(job), "reason": without_folders(failures[job.folder], [data, folder])}
        for job in to_do
        if job.folder in failures
    ]
    if is_main_process():
        write_study_report(folder / REPORT_FILE, parsed, results)
        write_json(folder / RESULTS_FILE, results)
    return displayable(results, study_summary, out)


def _describe(job: Job) -> dict[str, object]:
    folder, finished = str(job.folder), is_finished(job)
    return {"command": job.command, "title": job.title, "folder": folder, "finished": finished}


def _served_by(job: Job, endpoint: str | None) -> Job:
    """Apply --endpoint, which is no part of a job's key."""
    if endpoint and job.command == "vlm":
        return replace(job, arguments=job.arguments | {"endpoint": endpoint})
    return job
