"""Running a study's jobs in this process, in a process pool, or through submitit."""

import logging
import multiprocessing
import os
import shlex
import threading
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from joblib import cpu_count

from pixlm.errors import PixlmError
from pixlm.studies.plan import Job
from pixlm.train.processes import is_distributed

log = logging.getLogger(__name__)

EXECUTORS = ("slurm", "local")
_POLL_SECONDS = 0.2
# submitit's defaults are a time limit of five minutes and three requeues.
_CLUSTER_DEFAULTS = {"timeout_min": 24 * 60, "name": "pixlm"}
_MOST_REQUEUES = 100


@dataclass
class Call:
    """A job in a form that another process or machine can run."""

    work: Callable[[Job], None]
    job: Job
    # This job's index among the `slots` that share the machine's cores and GPUs.
    slot: int = 0
    slots: int = 1

    def __call__(self) -> str | None:
        """Run the job. A PixlmError is returned as text, which submitit would else bury in a traceback."""
        if self.slots > 1:
            torch.set_num_threads(max(1, cpu_count() // self.slots))
            if torch.cuda.is_available():
                torch.cuda.set_device(self.slot % torch.cuda.device_count())
        try:
            self.work(self.job)
        except PixlmError as error:
            # Under torchrun, the other processes would wait for this one for ever.
            if is_distributed():
                raise
            return str(error)
        return None

    def checkpoint(self) -> Any:
        """submitit calls this at a time limit or pre-emption. The requeued job resumes from its folder."""
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self)


class Workers:
    """Starts jobs, up to `width` at a time."""

    def __init__(self, executor: str | None, jobs: int | None, cluster: dict[str, Any], logs: Path) -> None:
        if executor not in (None, *EXECUTORS):
            raise PixlmError(f"There is no executor {executor!r}. Choose {' or '.join(EXECUTORS)}.")
        on_slurm = executor == "slurm"
        self.width = jobs or (1000 if on_slurm else 1)
        self._slots = 1 if on_slurm else self.width
        self._submitit = _submitit_executor(executor, cluster, logs) if executor else None
        self._submitted: list[Any] = []
        self._pool: ProcessPoolExecutor | None = None

    def submit(self, work: Callable[[Job], None], job: Job, slot: int) -> Any:
        """Return a future, or submitit's equivalent, whose result is None or the reason for a failure."""
        call = Call(work, job, slot, self._slots)
        # A VLM's job needs no node, and submitit would write its endpoint, which may hold a secret, to disk.
        if self._submitit and job.command != "vlm":
            self._submitted.append(self._submitit.submit(call))
            return self._submitted[-1]
        if self.width == 1:
            future: Future[str | None] = Future()
            try:
                future.set_result(call())
            except Exception as error:
                if is_distributed():
                    raise
                future.set_exception(error)
            return future
        if self._pool:
            try:
                return self._pool.submit(call)
            except BrokenExecutor:
                log.warning("A worker died, so new ones are started.")
        self._pool = ProcessPoolExecutor(self._slots, multiprocessing.get_context("spawn"), _end_with_parent)
        return self._pool.submit(call)

    def close(self) -> None:
        # Submitted jobs would outlive Ctrl-C, and keep their folders locked against the next run.
        for submitted in self._submitted:
            if not submitted.done():
                submitted.cancel(check=False)
        if self._pool:
            self._pool.shutdown()


def _end_with_parent() -> None:
    """Exit this worker when the study's process dies, so that it does not keep its job's folder locked."""

    def watch(parent: Any) -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=watch, args=(multiprocessing.parent_process(),), daemon=True).start()


def _local_gpus() -> dict[str, Any]:
    """submitit hides every GPU that it is not told of. Each job sees them all, and takes that of its slot."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    setup = {"local_setup": [f"export CUDA_VISIBLE_DEVICES={shlex.quote(visible)}"]} if visible else {}
    return {"gpus_per_node": torch.cuda.device_count(), **setup}


def _submitit_executor(name: str, cluster: dict[str, Any], logs: Path) -> Any:
    if several := [key for key in ("nodes", "tasks_per_node") if cluster.get(key, 1) != 1]:
        raise PixlmError(f"A job is one process, so leave {several[0]} out of the recipe's [cluster].")
    try:
        import submitit
    except ImportError:
        raise PixlmError("--executor needs submitit: pip install submitit") from None
    try:
        executor = submitit.AutoExecutor(folder=logs, cluster=name, slurm_max_num_timeout=_MOST_REQUEUES)
        executor.update_parameters(**_CLUSTER_DEFAULTS | cluster | (_local_gpus() if name == "local" else {}))
    except (RuntimeError, NameError, ValueError, AssertionError) as error:
        raise PixlmError(f"submitit refused the {name} executor or the recipe's [cluster]: {error}") from None
    return executor


def run_jobs(jobs: list[Job], work: Callable[[Job], None], workers: Workers) -> dict[Path, str]:
    """Run each job after the one that it needs. Returns the reason for each failure, by the job's folder."""
    waiting = {job.folder: job for job in jobs}
    unfinished = set(waiting)
    running: dict[int, tuple[Job, Any]] = {}  # by slot
    failures: dict[Path, str] = {}
    try:
        while unfinished:
            ready = (job for job in waiting.values() if not job.needs or job.needs.folder not in unfinished)
            if len(running) < workers.width and (job := next(ready, None)):
                del waiting[job.folder]
                if job.needs and job.needs.folder in failures:
                    failures[job.folder] = failures[job.needs.folder]
                    unfinished.remove(job.folder)
                    log.warning("%s is left out, since the job that it needs failed.", job)
                else:
                    log.info("[%d/%d] %s", len(jobs) - len(waiting), len(jobs), job)
                    slot = min(set(range(workers.width)) - running.keys())
                    running[slot] = job, workers.submit(work, job, slot)
            elif not any(future.done() for _, future in running.values()):
                time.sleep(_POLL_SECONDS)
            for slot in [slot for slot, (_, future) in running.items() if future.done()]:
                ended, future = running.pop(slot)
                unfinished.remove(ended.folder)
                try:
                    reason = future.result()
                except Exception as error:
                    reason = repr(error)
                if reason is not None:
                    failures[ended.folder] = reason
                    log.warning("%s failed: %s", ended, reason)
    finally:
        workers.close()
    return failures
