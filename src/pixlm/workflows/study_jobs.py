"""A study's jobs as calls of pixlm's public functions, and the checks of them that come before any work."""

import inspect
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from pydantic import ValidationError

import pixlm
from pixlm.errors import PixlmError, explain
from pixlm.hub import download
from pixlm.studies.outcomes import is_finished
from pixlm.studies.plan import Job
from pixlm.text.tokenizer import make_tokenizer
from pixlm.train import processes
from pixlm.train.settings import TrainingConfig
from pixlm.vlm_baseline.address import Address
from pixlm.vlm_baseline.client import CallSettings

_TRAINS = ("adapt", "finetune")
_NO_BEARING_ON_SIZE = {"seed", *TrainingConfig.model_fields} - {"held_out_blocks"}


def _function(job: Job) -> Callable[..., dict[str, Any]]:
    return getattr(pixlm, job.command)


def run_job(job: Job, device: str | None) -> None:
    """Under a launcher, all processes train together, and the main one alone scores."""
    alone = job.command not in _TRAINS and processes.is_distributed()
    if alone:
        # This also waits for the others, which might else find the job finished and plan without it.
        processes.start(device)
    # A queued job may have been overtaken by that of another start of the study.
    if (not alone or processes.is_main_process()) and not is_finished(job):
        place = {} if job.command == "vlm" else {"device": device}
        results = _function(job)(out=job.folder, **place, **job.arguments)
        if job.command == "vlm" and not is_finished(job):
            raise PixlmError(f"{results['calls']['failed']:,} of its calls failed. See {job.folder}.")
    if alone:
        processes.wait_for_all()


def check_jobs(jobs: list[Job], dry_run: bool) -> None:
    """Hub files are fetched, so that a mistyped id fails at once and compute nodes find them in the cache.

    A dry run fetches nothing, and needs no endpoint.
    """
    for job in jobs:
        with _blaming(job):
            _check_arguments(job, dry_run)
    for name, kind in (
        {} if dry_run else dict.fromkeys(item for job in jobs for item in job.downloads.items())
    ):
        if kind == "tokenizer":
            make_tokenizer(name, [])
        else:
            download(name)
    # Only a packed corpus has a size. Training settings other than the held-out share do not change it.
    budgeted = {
        repr([item for item in job.arguments.items() if item[0] not in _NO_BEARING_ON_SIZE]): job
        for job in reversed(jobs)
        if any(job.arguments.get("blocks", ())) and not (dry_run and job.downloads)
    }
    for job in reversed(budgeted.values()):
        with _blaming(job), _quiet():
            _function(job)(out=job.folder, dry_run=True, **job.arguments)


def _check_arguments(job: Job, dry_run: bool) -> None:
    """A recipe's `vlm` and `analyze` tables are passed on as they are."""
    if endpoint := job.arguments.get("endpoint"):
        Address(endpoint)
    elif job.command == "vlm" and not dry_run:
        raise PixlmError("It needs a server. Pass --endpoint URL, or name the other conditions with --only.")
    if job.command not in ("vlm", "analyze"):
        return
    signature = inspect.signature(_function(job))
    try:
        call = signature.bind(out=job.folder, **job.arguments)
        if job.command == "vlm":
            call.apply_defaults()
            CallSettings(**call.arguments)
    except TypeError as error:
        raise PixlmError(
            f"pixlm.{job.command} {error}. It takes: {', '.join(signature.parameters)}."
        ) from None
    except ValidationError as error:
        raise PixlmError(explain(error)) from None


@contextmanager
def _blaming(job: Job) -> Iterator[None]:
    try:
        yield
    except PixlmError as error:
        raise PixlmError(f"In the job {job.command} {job.title}: {error}") from None


@contextmanager
def _quiet() -> Iterator[None]:
    """The job itself gives the same notices later."""
    logger = logging.getLogger("pixlm")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
