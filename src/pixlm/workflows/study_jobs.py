"""Running a study's job as a call of a public function, and checking jobs before any of them starts."""

import inspect
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pixlm
from pixlm.errors import PixlmError
from pixlm.hub import download
from pixlm.studies.outcomes import is_finished
from pixlm.studies.plan import Command, Job
from pixlm.text.tokenizer import make_tokenizer
from pixlm.train import processes
from pixlm.train.settings import TrainingConfig
from pixlm.vlm_baseline.address import Address
from pixlm.vlm_baseline.client import call_settings

_TRAINS = ("adapt", "finetune")
_NO_EFFECT_ON_CORPUS_SIZE = {"seed", *TrainingConfig.model_fields} - {"held_out_blocks"}


def resolve_arguments(command: Command, arguments: dict[str, Any]) -> dict[str, Any]:
    """Check arguments that a recipe passes on as they are, and fill in the command's defaults."""
    signature = inspect.signature(getattr(pixlm, command))
    try:
        call = signature.bind(out=None, **arguments)
    except TypeError as error:
        raise PixlmError(f"pixlm.{command} {error}. It takes: {', '.join(signature.parameters)}.") from None
    call.apply_defaults()
    return call.arguments | (call_settings(call.arguments).model_dump() if command == "vlm" else {})


def run_job(job: Job, device: str | None) -> None:
    """Under torchrun, all processes share a training job, and only the main process runs any other job."""
    alone = job.command not in _TRAINS and processes.is_distributed()
    if alone:
        # Wait for the other processes, which might otherwise see this job as finished and skip the barrier.
        processes.start(device)
    # Another run of the same study may have finished this job while it was queued.
    if (not alone or processes.is_main_process()) and not is_finished(job):
        place = {} if job.command == "vlm" else {"device": device}
        results = getattr(pixlm, job.command)(out=job.folder, **place, **job.arguments)
        if job.command == "vlm" and not is_finished(job):
            raise PixlmError(f"{results['calls']['failed']:,} of its calls failed. See {job.folder}.")
    if alone:
        processes.wait_for_all()


def check_jobs(jobs: list[Job], dry_run: bool) -> None:
    """Check endpoints and corpus budgets, and download what is needed from the Hugging Face hub.

    Downloading now makes a mistyped id fail at once, and fills the cache for compute nodes that are offline.
    A dry run downloads nothing, and needs no endpoint.
    """
    for job in jobs:
        with _naming(job):
            if endpoint := job.arguments.get("endpoint"):
                Address(endpoint)
            elif job.command == "vlm" and not dry_run:
                raise PixlmError(
                    "It needs a server. Pass --endpoint URL, or name the other conditions with --only."
                )
    for name, kind in dict.fromkeys(item for job in jobs if not dry_run for item in job.downloads.items()):
        if kind == "tokenizer":
            make_tokenizer(name, [])
        else:
            download(name)
    # Checking a budget means packing the corpus, so do it once for all jobs that would pack it alike.
    budgeted = {
        repr([item for item in job.arguments.items() if item[0] not in _NO_EFFECT_ON_CORPUS_SIZE]): job
        for job in reversed(jobs)
        if any(job.arguments.get("blocks", ())) and not (dry_run and job.downloads)
    }
    for job in reversed(budgeted.values()):
        with _naming(job), _quiet():
            getattr(pixlm, job.command)(out=job.folder, dry_run=True, **job.arguments)


@contextmanager
def _naming(job: Job) -> Iterator[None]:
    try:
        yield
    except PixlmError as error:
        raise PixlmError(f"In the job {job}: {error}") from None


@contextmanager
def _quiet() -> Iterator[None]:
    """Hide log messages, which the job will repeat when it runs."""
    logger = logging.getLogger("pixlm")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
