"""Fine-tuning and scoring within a run: once for `finetune`, and twice for `adapt`."""

from collections.abc import Mapping
from typing import Any

import torch

from pixlm.errors import PixlmError
from pixlm.families import get_family
from pixlm.families.base import Finetuning
from pixlm.nn.base import TextModel
from pixlm.nn.legibility import require_drawable, sample_of
from pixlm.run_folder import TASK_FOLDER, write_predictions
from pixlm.sections import ReportSection
from pixlm.tasks.base import LabelledTask
from pixlm.tasks.choosing import read_labelled
from pixlm.tasks.held_out import examples_digest, with_task
from pixlm.tasks.reading import TaskOptions, Tasks, task_name, text_of
from pixlm.tasks.stats import paired_test
from pixlm.text.labelled import TaskData
from pixlm.text.seen import Seen
from pixlm.train.objective import Objective
from pixlm.workflows.run import Run


class FinetuningPlan:
    """Checks that a model can learn a task, before any training starts."""

    def __init__(
        self,
        name: str,
        read: tuple[LabelledTask, TaskData],
        options: TaskOptions,
        model: TextModel,
        overrides: Mapping[str, Any],
    ) -> None:
        self.task, self.data = task, data = read
        self.family, self.options, self.model = get_family(model.family), options, model
        if not self.family.performs(task):
            raise PixlmError(
                f"{name} is a {task.name} task, which {self.family.title} cannot learn. Start from another "
                f"model, such as the preset {task.default_preset}."
            )
        settings = self.family.training(task.stage(data), model.preset, overrides)
        task.check(name, data, options, settings)
        task.require_labels(data, options.ignore_labels)
        self.job = Finetuning(name, task, data, options, settings)
        self.sample = sample_of([text_of(example) for example in data.train])
        require_drawable(name, model, self.sample)

    @classmethod
    def read(
        cls,
        paths: Tasks,
        kind: str | None,
        options: TaskOptions,
        model: TextModel,
        overrides: Mapping[str, Any],
    ) -> "FinetuningPlan":
        family = get_family(model.family)
        if not family.finetunes:
            raise PixlmError(
                f"The model is {family.title}, which is not fine-tuned. Train it with `pixlm adapt` and no "
                "--task, then score it with `pixlm evaluate`."
            )
        read = read_labelled(paths, options, kind or family.only_task, model.history.seen)
        return cls(task_name(paths), read, options, model, overrides)

    def identity(self) -> dict[str, Any]:
        """What must be unchanged for a run to resume."""
        data = self.data
        # Left out where the data's shape implies it, as in the runs of 0.2.0.
        kind = {} if self.task.name == data.kind else {"kind": self.task.name}
        return kind | {
            "task": examples_digest(data.train, data.dev, data.test),
            "fine-tuning settings": self.job.settings.result_affecting(),
            "ignored labels": list(self.options.ignore_labels),
        }

    def compare(
        self, run: Run, unadapted: TextModel, adapted: TextModel
    ) -> tuple[dict[str, Any], list[ReportSection]]:
        """Fine-tune both models, and test the difference of their scores."""
        before = self.train(run, "before", unadapted, "Fine-tuning before adaptation", keep=False)
        after = self.train(run, "after", adapted, "Fine-tuning after adaptation", keep=True)
        gold, answers = (
            [each.target for each in self.data.test],
            (before.pop("predictions"), after["predictions"]),
        )
        gain = paired_test(*(self.task.resample(gold, each, self.options.ignore_labels) for each in answers))
        results, sections = self.conclude(run, "after", after)
        return results | {"before": before, "gain": gain}, sections

    def train(self, run: Run, stage: str, start: TextModel, title: str, keep: bool) -> dict[str, Any]:
        """Fine-tune a copy of `start` and score it, as one stage of the run."""
        data, options = self.data, self.options

        def loop(objective: Objective, remark: str) -> dict[str, Any]:
            return run.train(stage, objective, self.job.settings, title + remark)

        def compute() -> dict[str, Any]:
            torch.manual_seed(run.seed)
            model, outcome = self.family.finetune(start, self.job, loop)
            seen = with_task(start.history.seen, data)
            pairs = all(isinstance(example.input, tuple) for example in data.train)
            model.history = start.history.after(
                seen, self.sample, options.text_column, pairs, options.record(data)
            )
            if keep:
                run.save(model, TASK_FOLDER)
            scores, predictions = self.task.test(model, data.test, seen, options.ignore_labels)
            return outcome | {"test": scores, "predictions": predictions}

        return run.stage(stage, compute)

    def conclude(
        self, run: Run, key: str, outcome: dict[str, Any]
    ) -> tuple[dict[str, Any], list[ReportSection]]:
        """The results, with the final model's `outcome` under `key`, and the task's report sections."""
        task, data, predicted = self.task, self.data, outcome.pop("predictions")
        if run.writes:
            write_predictions(run.folder, [example.target for example in data.test], predicted)
        seen = with_task(Seen(), data)
        results = {
            "metric": task.metric,
            task.metric: outcome["test"][task.metric],
            "task": {"name": self.job.name} | task.describe(self.model, data),
            "baselines": {
                name: task.score_split(data.test, answers, seen, self.options.ignore_labels)
                for name, answers in task.baselines(self.model, data).items()
            },
            key: outcome,
        }
        return results, task.sections(data, outcome, predicted)
