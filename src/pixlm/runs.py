"""A run's folder: claimed once, resumed by the same command, and never overwritten unasked."""

import json
import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from pixlm import __version__
from pixlm.errors import PixlmError
from pixlm.files import PathLike, is_partial, read_json, remove, write_json

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
RESULTS_FILE, REPORT_FILE, PREDICTIONS_FILE = "results.json", "report.html", "predictions.json"
ADAPTED_FOLDER, TASK_FOLDER, LOG_FOLDER, WORK_FOLDER = "model", "task", "logs", "unfinished"
# In the work folder: the results are written, but the same command can improve them.
RETRY_FILE = "retry"
_IDENTITY_FILE, _LOCK = "run.json", "lock"
_MARK = "pixlm_run_format"
_OUTPUTS = (RESULTS_FILE, REPORT_FILE, PREDICTIONS_FILE, ADAPTED_FOLDER, TASK_FOLDER, LOG_FOLDER)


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
    elif _has_final_results(folder) or not (folder / WORK_FOLDER).exists():
        raise PixlmError(f"{folder} already holds a finished run. Choose another --out, or pass --overwrite.")


def _has_final_results(folder: Path) -> bool:
    return (folder / RESULTS_FILE).exists() and not (folder / WORK_FOLDER / RETRY_FILE).exists()


def _is_path(item: Any) -> bool:
    return isinstance(item, str | Path) and os.path.exists(item)  # noqa: PTH110 (Path's own raises on a long text)


def _is_run(folder: Path) -> bool:
    path = folder / _IDENTITY_FILE
    return path.is_file() and f'"{_MARK}"'.encode() in path.read_bytes()


def _is_leftover(path: Path) -> bool:
    return is_partial(path) or (
        path.name == WORK_FOLDER and {item.name for item in path.glob("*")} <= {_LOCK}
    )


def results_header(command: str, start: PathLike, seed: int) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "pixlm_version": __version__,
        "command": command,
        "start": str(start),
        "seed": seed,
    }


def write_predictions(folder: Path, gold: Sequence[Any], predicted: Sequence[Any]) -> None:
    write_json(folder / PREDICTIONS_FILE, {"gold": gold, "predicted": predicted})


@contextmanager
def claim_folder(out: PathLike, identity: dict[str, Any], overwrite: bool) -> Iterator[Path]:
    """Hold a run's folder, and give the folder for its unfinished work, which goes when the run ends well.

    `identity` is all that decides the result. An unfinished run goes on only if it is the same.
    """
    # Commands that only name a run's files should not pay for this import.
    from filelock import FileLock, Timeout

    work = Path(out) / WORK_FOLDER
    work.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(work / _LOCK, timeout=0))
        except Timeout:
            raise PixlmError(f"Another pixlm is running in {out}. Wait, or choose another --out.") from None
        _claim(Path(out), {_MARK: FORMAT_VERSION, **identity}, overwrite)
        try:
            yield work
        except (KeyboardInterrupt, OSError):
            log.warning("%s is unfinished. The same command goes on from its last checkpoint.", out)
            raise
    if not (work / RETRY_FILE).exists():
        remove(work)


def _claim(folder: Path, identity: dict[str, Any], overwrite: bool) -> None:
    identity_file, work = folder / _IDENTITY_FILE, folder / WORK_FOLDER
    refuse_occupied(folder, overwrite)
    for path in [*folder.iterdir(), *work.iterdir()]:
        if is_partial(path):
            remove(path)
    progress = [path for path in work.iterdir() if path.name != _LOCK]
    earlier = read_json(identity_file) if progress else {}
    changed = [name for name, value in json.loads(json.dumps(identity)).items() if earlier.get(name) != value]
    # An overwriting run that was stopped resumes too.
    if overwrite and (changed or _has_final_results(folder)):
        for path in [*(folder / name for name in _OUTPUTS), *progress]:
            remove(path)
    elif progress and changed:
        raise PixlmError(
            f"{folder} holds an unfinished run that differs from this one in: {', '.join(changed)}. Repeat "
            "its command to resume it, choose another --out, or pass --overwrite."
        )
    write_json(identity_file, identity)
