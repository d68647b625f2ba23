"""What fine-tuning is for every kind of task."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from pixlm.nn.base import TextModel
from pixlm.nn.legibility import sample_of
from pixlm.report.run import ReportSection
from pixlm.run_folder import TASK_FOLDER, write_predictions
from pixlm.tasks.held_out import trained_on, with_task
from pixlm.tasks.reading import TaskOptions, Tasks, examples_digest, task_paths
from pixlm.tasks.scoring import Counts, Target, paired_test
from pixlm.text.labelled import Example, TaskData
from pixlm.text.seen import Flags
from pixlm.train.settings import TrainingConfig
from pixlm.workflows.run import Run


class Finetuning(ABC):
    """A task and its settings, checked before any training starts."""

    metric: str
    settings: TrainingConfig

    def __init__(self, task: Tasks, data: TaskData, reading: TaskOptions) -> None:
        self.name = " + ".join(Path(path).resolve().name for path in task_paths(task))
        self.data, self.reading = data, reading
        self.gold = [example.target for example in data.test]
        self.sample = sample_of(data.train)

    @abstractmethod
    def train(self, run: Run, stage: str, start: Any, title: str) -> tuple[TextModel, dict[str, Any]]:
        """A fine-tuned copy of `start`, and an account of its `training`."""

    @staticmethod
    @abstractmethod
    def score(
        model: Any, test: list[Example], seen: Flags | None, ignore_labels: Sequence[str]
    ) -> tuple[dict[str, Any], list[Target]]:
        """The scores on a test set, and the predictions behind them. `seen` marks the items trained on."""

    @abstractmethod
    def resampled(self, predicted: list[Target]) -> Counts:
        """The metric on the test set, and then on each bootstrap sample of it."""

    @abstractmethod
    def baselines(self) -> dict[str, dict[str, Any]]: ...

    @abstractmethod
    def exhibits(self, outcome: dict[str, Any], predicted: list[Target]) -> list[ReportSection]: ...

    def identity(self) -> dict[str, Any]:
        return {
            "task": examples_digest(self.data.train, self.data.dev, self.data.test),
            "fine-tuning settings": self.settings.result_affecting(),
            "ignored labels": list(self.reading.ignore_labels),
        }

    def describe(self) -> dict[str, Any]:
        data = self.data
        sizes = {"train": len(data.train), "dev": len(data.dev), "test": len(data.test)}
        return {"name": self.name, "kind": data.kind, "sizes": sizes, "skipped": data.skipped}

    def finetune(self, run: Run, start: TextModel, keep: bool) -> tuple[dict[str, Any], list[ReportSection]]:
        outcome = self._stage(run, "finetuning", start, "Fine-tuning", keep)
        return self._conclude(run, "finetuned", outcome)

    def compare(
        self, run: Run, unadapted: TextModel, adapted: TextModel
    ) -> tuple[dict[str, Any], list[ReportSection]]:
        before = self._stage(run, "before", unadapted, "Fine-tuning before adaptation", keep=False)
        after = self._stage(run, "after", adapted, "Fine-tuning after adaptation", keep=True)
        gain = paired_test(self.resampled(before.pop("predictions")), self.resampled(after["predictions"]))
        results, exhibits = self._conclude(run, "after", after)
        return results | {"before": before, "gain": gain}, exhibits

    def _stage(self, run: Run, stage: str, start: TextModel, title: str, keep: bool) -> dict[str, Any]:
        def compute() -> dict[str, Any]:
            torch.manual_seed(run.seed)
            model, outcome = self.train(run, stage, start, title)
            data, seen = self.data, with_task(start.history.seen, self.data)
            pairs = all(isinstance(example.input, tuple) for example in data.train)
            record = self.reading.record(data)
            model.history = start.history.after(seen, self.sample, self.reading.text_column, pairs, record)
            if keep:
                run.save(model, TASK_FOLDER)
            flags = trained_on(seen, data.test, data.kind)
            scores, predictions = self.score(model, data.test, flags, self.reading.ignore_labels)
            return outcome | {"test": scores, "predictions": predictions}

        return run.stage(stage, compute)

    def _conclude(
        self, run: Run, key: str, outcome: dict[str, Any]
    ) -> tuple[dict[str, Any], list[ReportSection]]:
        predicted = outcome.pop("predictions")
        if run.writes:
            write_predictions(run.folder, self.gold, predicted)
        results = {
            "metric": self.metric,
            self.metric: outcome["test"][self.metric],
            "task": self.describe(),
            "baselines": self.baselines(),
            key: outcome,
        }
        return results, self.exhibits(outcome, predicted)
