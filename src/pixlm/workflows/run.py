"""The stages of a run that trains, on one process or many."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from pixlm.files import PathLike, read_json, remove, write_json
from pixlm.models.base import TextModel
from pixlm.models.checkpoint import save_checkpoint
from pixlm.runs import LOG_FOLDER, RESULTS_FILE, WORK_FOLDER, claim_folder
from pixlm.tasks.objective import Objective
from pixlm.train import processes
from pixlm.train.loop import Trainer
from pixlm.train.settings import Training


class Run:
    """Every process trains, and the main one alone writes."""

    def __init__(self, folder: Path, seed: int, device: str | None) -> None:
        self.folder, self.seed, self.device = folder, seed, device
        self.writes = processes.is_main_process()
        self._work = folder / WORK_FOLDER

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
        state_file, log_folder = self._work / f"{name}.pt", self.folder / LOG_FOLDER / name
        return Trainer(objective, settings, self.seed, self.device, state_file, log_folder).run(title)

    def save(self, model: TextModel, name: str, task: dict[str, Any] | None = None) -> None:
        if self.writes:
            save_checkpoint(model, self.folder / name, task)

    def finish(self, results: dict[str, Any]) -> None:
        """The results are written last, so their presence means that all else is there."""
        if self.writes:
            write_json(self.folder / RESULTS_FILE, results)


@contextmanager
def open_run(
    out: PathLike, identity: dict[str, Any], seed: int, device: str | None, overwrite: bool
) -> Iterator[Run]:
    processes.start(device)
    run = Run(Path(out), seed, device)
    # No process may still be looking at the folder when the main one changes it.
    processes.wait_for_all()
    with claim_folder(out, {"seed": seed, **identity}, overwrite) if run.writes else nullcontext():
        processes.wait_for_all()
        yield run
    processes.wait_for_all()
