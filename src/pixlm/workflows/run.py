"""The stages of a run that trains, on one process or many."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from pixlm.checkpoint import load_checkpoint, save_checkpoint
from pixlm.files import PathLike, read_object, remove, write_json
from pixlm.nn.base import TextModel
from pixlm.report.run import write_run_report
from pixlm.run_folder import ADAPTED_FOLDER, LOG_FOLDER, REPORT_FILE, RESULTS_FILE, Output, claim_folder
from pixlm.sections import ReportSection
from pixlm.train import processes
from pixlm.train.loop import Trainer
from pixlm.train.objective import Objective
from pixlm.train.settings import TrainingConfig
from pixlm.train.state import is_damaged


class Run:
    """Every process trains, and the main one alone writes. What it writes in `folder` is moved to `out`."""

    def __init__(self, out: PathLike, seed: int, device: str | None, overwrite: bool) -> None:
        self._output, self._overwrite = Output(out), overwrite
        self.folder, self.seed, self.device = self._output.new, seed, device
        self.writes = processes.is_main_process()
        self._work = self._output.work

    def stage(self, name: str, compute: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        """Compute a result, unless an earlier attempt at this run already has."""
        path = self._work / f"{name}.json"
        remedy = "Delete it, and the same command repeats that stage."
        result = processes.from_main_process(
            read_object(path, remedy) if self.writes and path.exists() else None
        )
        if result is None:
            result = compute()
            if self.writes:
                # With no earlier run to protect, a model can be used as soon as it is trained.
                if not self._output.replacing:
                    self._output.publish()
                write_json(path, result)
                remove(self._work / f"{name}.pt")
        return processes.from_main_process(result)

    def train(self, name: str, objective: Objective, settings: TrainingConfig, title: str) -> dict[str, Any]:
        logs = (self.folder if self._output.replacing else self._output.folder) / LOG_FOLDER
        state_file, log_folder = self._work / f"{name}.pt", logs / name
        if self._overwrite and self.writes and state_file.exists() and is_damaged(state_file):
            remove(state_file)
        processes.wait_for_all()
        return Trainer(objective, settings, self.seed, self.device, state_file, log_folder).run(title)

    def change_model(
        self, name: str, model: TextModel, change: Callable[[Any, Path], dict[str, Any]]
    ) -> tuple[TextModel, dict[str, Any]]:
        """A stage in which the main process changes a model. All processes get the changed model."""
        folder = self._work / name

        def compute() -> dict[str, Any]:
            if not self.writes:
                return {}
            folder.mkdir(exist_ok=True)
            result = change(model, folder)
            save_checkpoint(model, folder / ADAPTED_FOLDER)
            return result

        result = self.stage(name, compute)
        return load_checkpoint(folder / ADAPTED_FOLDER), result

    def save(self, model: TextModel, name: str) -> None:
        if self.writes:
            save_checkpoint(model, self.folder / name)

    def saved(self, name: str) -> Path:
        """Where the model of an earlier stage is now."""
        return self.folder / name if (self.folder / name).exists() else self._output.folder / name

    def finish(self, results: dict[str, Any], sections: Callable[[], list[ReportSection]]) -> None:
        if self.writes:
            write_run_report(self.folder / REPORT_FILE, results, sections())
            write_json(self.folder / RESULTS_FILE, results)


@contextmanager
def open_run(
    out: PathLike, command: str, identity: dict[str, Any], seed: int, device: str | None, overwrite: bool
) -> Iterator[Run]:
    processes.start(device)
    run = Run(out, seed, device, overwrite)
    # No process may still be looking at the folder when the main one changes it.
    processes.wait_for_all()
    with claim_folder(out, command, overwrite, {"seed": seed, **identity}) if run.writes else nullcontext():
        processes.wait_for_all()
        yield run
    processes.wait_for_all()
