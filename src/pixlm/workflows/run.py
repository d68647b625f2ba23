"""A run's folder: claimed once, resumed by the same command, and never overwritten unasked."""

import json
import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from pixlm import __version__
from pixlm.errors import PixlmError
from pixlm.files import PathLike, is_partial, read_json, remove, write_json
from pixlm.models.base import TextModel
from pixlm.models.checkpoint import ADAPTED_FOLDER, TASK_FOLDER, save_checkpoint
from pixlm.tasks.objective import Objective
from pixlm.train import processes
from pixlm.train.loop import Trainer
from pixlm.train.settings import Training

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
RESULTS_FILE, REPORT_FILE, PREDICTIONS_FILE = "results.json", "report.html", "predictions.json"
_IDENTITY_FILE, _WORK_FOLDER, _LOG_FOLDER = "run.json", "unfinished", "logs"
_LOCK = "lock"
_MARK = "pixlm_run_format"
_OUTPUTS = (RESULTS_FILE, REPORT_FILE, PREDICTIONS_FILE, ADAPTED_FOLDER, TASK_FOLDER, _LOG_FOLDER)


def refuse_occupied(out: PathLike, overwrite: bool, inputs: Sequence[Any] = ()) -> None:
    """The refusals that need no look at the data, so they come before any work."""
    folder = Path(out)
    if not _is_run(folder):
        if any(parent.is_file() for parent in [folder, *folder.parents]):
            raise PixlmError(
                f"{folder} cannot be a folder, since a file is in its way. Choose another --out."
            )
        if folder.is_dir() and not all(map(_is_leftover, folder.iterdir())):
            raise PixlmError(
                f"{folder} already holds something other than a pixlm run. Choose another --out."
            )
    elif overwrite:
        doomed = [folder.resolve() / name for name in _OUTPUTS]
        items = [item for given in inputs for item in (given if isinstance(given, list) else [given])]
        for path in (Path(item).resolve() for item in items if _is_path(item)):
            if path == folder.resolve() or any(path.is_relative_to(output) for output in doomed):
                raise PixlmError(f"Overwriting {folder} would delete the input {path}. Choose another --out.")
    elif (folder / RESULTS_FILE).exists() or not (folder / _WORK_FOLDER).exists():
        raise PixlmError(f"{folder} already holds a finished run. Choose another --out, or pass --overwrite.")


def _is_path(item: Any) -> bool:
    return isinstance(item, str | Path) and os.path.exists(item)  # noqa: PTH110 (Path's own raises on a long text)


def _is_run(folder: Path) -> bool:
    path = folder / _IDENTITY_FILE
    return path.is_file() and f'"{_MARK}"'.encode() in path.read_bytes()


def _is_leftover(path: Path) -> bool:
    return is_partial(path) or (
        path.name == _WORK_FOLDER and {item.name for item in path.glob("*")} <= {_LOCK}
    )


class Run:
    """Every process trains, and the main one alone writes."""

    def __init__(self, folder: Path, seed: int, device: str | None) -> None:
        self.folder, self.seed, self.device = folder, seed, device
        self.writes = processes.is_main_process()
        self._work = folder / _WORK_FOLDER

    def stage(self, name: str, compute: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        """Compute a result, unless an earlier attempt at this run already has."""
        path = self._work / f"{name}.json"
        result = processes.from_main_process(read_json(path) if self.writes and path.exists() else None)
        if result is None:
            result = compute()
            if self.writes:
                write_json(path, result)
                remove(self._work / f"{name}.pt")
        return processes.from_main_process(result)

    def train(self, name: str, objective: Objective, settings: Training, title: str) -> dict[str, Any]:
        state_file, log_folder = self._work / f"{name}.pt", self.folder / _LOG_FOLDER / name
        return Trainer(objective, settings, self.seed, self.device, state_file, log_folder).run(title)

    def save(self, model: TextModel, name: str, task: dict[str, Any] | None = None) -> None:
        if self.writes:
            save_checkpoint(model, self.folder / name, task)

    def finish(self, results: dict[str, Any]) -> None:
        """The results are written last, so their presence means that all else is there."""
        if self.writes:
            write_json(self.folder / RESULTS_FILE, results)


def results_header(command: str, start: PathLike, seed: int) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "pixlm_version": __version__,
        "command": command,
        "start": str(start),
        "seed": seed,
    }


@contextmanager
def open_run(
    out: PathLike, identity: dict[str, Any], seed: int, device: str | None, overwrite: bool
) -> Iterator[Run]:
    """`identity` is all that decides the result. An unfinished run goes on only if it is the same."""
    processes.start(device)
    run = Run(Path(out), seed, device)
    work = run.folder / _WORK_FOLDER
    # No process may still be looking at the folder when the main one changes it.
    processes.wait_for_all()
    with ExitStack() as stack:
        if run.writes:
            work.mkdir(parents=True, exist_ok=True)
            try:
                stack.enter_context(FileLock(work / _LOCK, timeout=0))
            except Timeout:
                raise PixlmError(
                    f"Another pixlm is running in {out}. Wait, or choose another --out."
                ) from None
            _claim(run.folder, {_MARK: FORMAT_VERSION, "seed": seed, **identity}, overwrite)
        processes.wait_for_all()
        try:
            yield run
        except (KeyboardInterrupt, OSError):
            if run.writes:
                log.warning("%s is unfinished. The same command goes on from its last checkpoint.", out)
            raise
    if run.writes:
        remove(work)
    processes.wait_for_all()


def _claim(folder: Path, identity: dict[str, Any], overwrite: bool) -> None:
    identity_file, work = folder / _IDENTITY_FILE, folder / _WORK_FOLDER
    refuse_occupied(folder, overwrite)
    for path in [*folder.iterdir(), *work.iterdir()]:
        if is_partial(path):
            remove(path)
    progress = [path for path in work.iterdir() if path.name != _LOCK]
    earlier = read_json(identity_file) if progress else {}
    changed = [name for name, value in json.loads(json.dumps(identity)).items() if earlier.get(name) != value]
    # An overwriting run that was stopped resumes too.
    if overwrite and (changed or (folder / RESULTS_FILE).exists()):
        for path in [*(folder / name for name in _OUTPUTS), *progress]:
            remove(path)
    elif progress and changed:
        raise PixlmError(
            f"{folder} holds an unfinished run that differs from this one in: {', '.join(changed)}. Repeat "
            "its command to resume it, choose another --out, or pass --overwrite."
        )
    write_json(identity_file, identity)
