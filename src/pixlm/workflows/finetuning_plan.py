"""Fine-tuning and scoring within a run: once for `finetune`, and twice for `adapt`."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import torch

from pixlm.errors import PixlmError
from pixlm.families import get_family, is_preset
from pixlm.families.base import TRAINED_ON_DEV, Finetuning, Train
from pixlm.nn.base import Rendering, StripModel, TextModel
from pixlm.nn.legibility import (
    choose_geometry,
    is_new_to_mpixel,
    require_drawable,
    sample_of,
    warn_if_illegible,
)
from pixlm.run_folder import TASK_FOLDER, write_predictions
from pixlm.sections import ReportSection
from pixlm.tasks.base import LabelledTask, Target
from pixlm.tasks.choosing import read_labelled
from pixlm.tasks.held_out import examples_digest, rows_digest, trained_on, with_task
from pixlm.tasks.reading import TaskOptions, Tasks, task_name
from pixlm.tasks.sampling import Sampling
from pixlm.tasks.stats import paired_test
from pixlm.text.labelled import TaskData
from pixlm.text.scripts import character_counts
from pixlm.text.seen import Seen
from pixlm.text.splits import SPLITS
from pixlm.train.objective import Objective
from pixlm.workflows.run import Run

_SAME_IN_ALL_FOLDS = ("metric", "signature", "ignored_labels")
_SUMMED_OVER_FOLDS = ("truncated", "with_unknowns", "unfinished", "parsed_in_pieces")


class FinetuningPlan:
    """Checks that a model can learn a task, before any training starts."""

    def __init__(
        self,
        name: str,
        read: tuple[LabelledTask, TaskData],
        options: TaskOptions,
        model: TextModel,
        overrides: Mapping[str, Any],
        sampling: Sampling,
    ) -> None:
        task, data = read
        self.task = task
        self.family, self.options, self.model = get_family(model.family), options, model
        if not self.family.performs(task):
            raise PixlmError(
                f"{name} reads as a {task.name} task, which {self.family.title} cannot learn. Start from "
                f"another model, such as the preset {task.default_preset}, or give --kind if that reading is "
                "wrong."
            )
        settings = self.family.training(task.stage(data), model.preset, overrides, task)
        task.check(name, data, options, settings)
        task.require_labels(data, options.ignore_labels)
        self._rows = rows_digest(data)
        data, self.folds = sampling.apply(name, task, data, options.split_seed, model.history.seen)
        task.check(name, data, options, settings)
        self.job = Finetuning(name, task, data, options, settings)
        # With folds, the test set is that of all of them.
        self.data = replace(data, test=[*chain(data.test, *(fold.test for fold in self.folds))])
        self.sample = sample_of([task.text_of(example) for example in data.train])
        require_drawable(name, model, self.sample)

    @classmethod
    def read(
        cls,
        paths: Tasks,
        kind: str | None,
        options: TaskOptions,
        model: TextModel,
        overrides: Mapping[str, Any],
        sampling: Sampling,
    ) -> "FinetuningPlan":
        family = get_family(model.family)
        if not family.finetunes:
            raise PixlmError(
                f"The model is {family.title}, which is not fine-tuned. Train it with `pixlm adapt` and no "
                "--task, then score it with `pixlm evaluate`."
            )
        read = read_labelled(paths, options, kind or family.only_task, model.history.seen)
        return cls(task_name(paths), read, options, model, overrides, sampling)

    def check_geometry(self, name: object, rendering: Rendering) -> dict[str, Any]:
        """Fit a preset's font size to the task, or warn if a checkpoint's is illegible. Returns any `fit`."""
        model = self.model
        if isinstance(model, StripModel) and (is_preset(name) or is_new_to_mpixel(model, self.sample)):
            return {"fit": choose_geometry(model, self.sample, True, rendering)}
        if isinstance(model, StripModel) and rendering.fit:
            warn_if_illegible(model, self.sample)
        return {}

    def for_pretraining(self) -> TaskData:
        """With folds, every row is a test item at some point, so pre-training may use none."""
        if not self.folds:
            return self.data
        return replace(self.data, train=[], dev=[*self.data.train, *self.data.dev])

    def identity(self) -> dict[str, Any]:
        """What must be unchanged for a run to resume."""
        data = self.data
        # Left out where they have their usual values, as in the runs of 0.2.0.
        optional = {
            "kind": self.task.name != data.kind and self.task.name,
            "metric": self.task.metric != type(self.task).metric and self.task.metric,
            "folds": len(self.folds),
        }
        return {name: value for name, value in optional.items() if value} | {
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
        """Fine-tune a copy of `start` and score it, or else score a model for each fold."""
        if not self.folds:
            return self._train_on(self.job.data, run, stage, start, title, keep)
        outcomes = [
            self._train_on(fold, run, f"{stage}-fold-{number}", start, f"{title}, fold {number}", keep=False)
            for number, fold in enumerate(self.folds, 1)
        ]
        predicted = [answer for outcome in outcomes for answer in outcome["predictions"]]
        tests = [outcome["test"] for outcome in outcomes]
        scores = {key: tests[0][key] for key in _SAME_IN_ALL_FOLDS if key in tests[0]}
        scores |= {key: sum(test[key] for test in tests) for key in _SUMMED_OVER_FOLDS if key in tests[0]}
        scores |= self._score(predicted, start.history.seen, self.folds)
        scores["folds"] = [test[self.task.metric] for test in tests]
        final = (
            self._train_on(self.job.data, run, stage, start, title, keep, scores) if keep else outcomes[-1]
        )
        return {"training": final["training"], "test": scores, "predictions": predicted}

    def _train_on(
        self,
        data: TaskData,
        run: Run,
        stage: str,
        start: TextModel,
        title: str,
        keep: bool,
        pooled: dict[str, Any] | None = None,
    ) -> dict[str, Any]:
        """One stage of the run. A model with no test set stores the `pooled` scores of the folds."""

        def loop(objective: Objective, remark: str) -> dict[str, Any]:
            return run.train(stage, objective, self.job.settings, title + remark)

        def compute() -> dict[str, Any]:
            model, outcome = self.fit(start, data, run.seed, loop, pooled)
            if data.test:
                ignored = self.options.ignore_labels
                scores, predictions = self.task.test(model, data.test, model.history.seen, ignored)
                outcome |= {"test": scores, "predictions": predictions}
            if keep:
                self.describe_for_card(model, data, pooled or outcome.get("test", {}))
                run.save(model, TASK_FOLDER)
            return outcome

        return run.stage(stage, compute)

    def fit(
        self, start: TextModel, data: TaskData, seed: int, loop: Train, pooled: dict[str, Any] | None = None
    ) -> tuple[TextModel, dict[str, Any]]:
        """A fine-tuned copy of `start`, which remembers what it trained on, and its entry in the results."""
        options = self.options
        torch.manual_seed(seed)
        model, outcome = self.family.finetune(start, replace(self.job, data=data), loop)
        pairs = all(isinstance(example.input, tuple) for example in data.train)
        record = options.record(data)
        record.cross_validation = {self._rows: pooled} if pooled else {}
        # A column that was given by number is remembered by name, as other tables may move it.
        column = options.text_column and (self.data.input_names or options.text_column)
        texts = map(self.task.text_of, chain(self.data.train, self.data.dev, self.data.test))
        history = start.history.with_characters(character_counts(texts))
        seen = with_task(start.history.seen, data, TRAINED_ON_DEV in outcome)
        model.history = history.after(seen, self.sample, column, pairs, record)
        return model, outcome

    def describe_for_card(self, model: TextModel, data: TaskData, test: Mapping[str, Any]) -> None:
        """Give a model that is kept the name, sizes and test scores of its task."""
        sizes = {split: size for split in SPLITS if (size := len(getattr(data, split)))}
        provenance = model.history.provenance.with_task(self.job.name, sizes, test, self.sample)
        model.history = model.history.noting(provenance)

    def _score(self, answers: list[Target], seen: Seen, parts: list[TaskData]) -> dict[str, Any]:
        """Score answers for all test items together. `seen` is what the system knew before the task."""
        flags = [trained_on(with_task(seen, each), each.test, each.shape) for each in parts]
        known = [each for each in flags if each is not None]
        trained = np.concatenate(known) if len(known) == len(flags) else None
        return self.task.score_flagged(self.data.test, answers, trained, self.options.ignore_labels)

    def conclude(
        self, run: Run, key: str, outcome: dict[str, Any]
    ) -> tuple[dict[str, Any], list[ReportSection]]:
        """The results, with the final model's `outcome` under `key`, and the task's report sections."""
        task, data, predicted = self.task, self.data, outcome.pop("predictions")
        if run.writes:
            write_predictions(run.folder, [example.target for example in data.test], predicted)
        # The baselines learn from the same rows as the model did.
        learned = data.train + data.dev if TRAINED_ON_DEV in outcome else data.train
        parts = self.folds or [replace(data, train=learned)]
        first, *rest = (task.baselines(self.model, each) for each in parts)
        baselines = {
            name: self._score([*chain(answers, *(each[name] for each in rest))], Seen(), parts)
            for name, answers in first.items()
            if all(name in each for each in rest)
        }
        too_few = not self.folds and len(data.test) < task.least_test_items
        results = {
            "metric": task.metric,
            **{name: outcome["test"][name] for name in (type(task).metric, task.metric)},
            "task": {"name": self.job.name} | task.describe(self.model, data),
            "baselines": baselines,
            key: outcome,
        }
        results["task"] |= {"folds": len(self.folds) or 1, "small_test_set": too_few}
        return results, task.sections(data, outcome, predicted)
