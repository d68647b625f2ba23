"""Fine-tuning an encoder to classify texts or tag words."""

import logging
from collections.abc import Sequence
from typing import Any

from pixlm.errors import PixlmError
from pixlm.families.units.blend import add_linear_path, score_paths
from pixlm.families.units.linear_path import LinearPath
from pixlm.families.units.model import UnitModel
from pixlm.nn.base import Encoder
from pixlm.nn.legibility import count_unseen, require_drawable
from pixlm.report.run import ReportSection
from pixlm.report.scores import label_table
from pixlm.tasks.baselines import score_baselines
from pixlm.tasks.inference import logits
from pixlm.tasks.reading import TaskOptions, Tasks
from pixlm.tasks.scoring import Counts, Target, marks_entities, resampled_macro_f1, score_test_set
from pixlm.tasks.supervised import Supervised, best_labels, label_set, require_labels
from pixlm.text.labelled import Example, TaskData
from pixlm.text.paths import some
from pixlm.text.seen import Flags
from pixlm.train.defaults import training_for
from pixlm.train.settings import Stage
from pixlm.workflows.finetunings.base import Finetuning
from pixlm.workflows.run import Run

log = logging.getLogger(__name__)


def _alone(scores: dict[str, float]) -> str:
    return (
        "The model blends its network with a linear classifier of pixel hashes. On the test set the network "
        f"alone scores {scores['network']:.1f}, and the linear classifier alone {scores['linear']:.1f}."
    )


class Labelling(Finetuning):
    metric = "macro_f1"

    def __init__(
        self, task: Tasks, data: TaskData, reading: TaskOptions, model: Encoder, overrides: dict[str, Any]
    ) -> None:
        super().__init__(task, data, reading)
        self.ignore_labels = reading.ignore_labels
        self.labels = label_set(data.train)
        if set(self.labels) == set(model.labels):
            # In the model's own order, so that its head is kept.
            self.labels = model.labels
        if len(self.labels) < 2:
            raise PixlmError(
                f"The training examples of {self.name} have one label, and a task needs two or more."
            )
        require_labels(data, self.ignore_labels)
        stage: Stage = "entities" if data.kind == "tagging" and marks_entities(self.labels) else data.kind
        self.settings = training_for(stage, model.preset, overrides)
        require_drawable(self.name, model, self.sample)

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"labels": self.labels}

    def baselines(self) -> dict[str, dict[str, Any]]:
        return score_baselines(self.data, self.ignore_labels)

    def train(self, run: Run, stage: str, start: Encoder, title: str) -> tuple[Encoder, dict[str, Any]]:
        data, settings = self.data, self.settings
        model = start.for_task(data.kind, self.labels, settings.max_length)
        objective = Supervised(model, data.train, data.dev, self.ignore_labels, settings.class_balance)
        unseen = count_unseen(model, "training items", objective.truncated, objective.missing)
        trains_classifier = model.kind == "classification" and not settings.is_empty()
        blended = model if isinstance(model, UnitModel) and trains_classifier else None
        if blended:
            # An earlier task's linear path would sway the choice of the best weights.
            blended.set_linear_path(LinearPath(0, len(self.labels)))
        outcome: dict[str, Any] = {
            "training": run.train(stage, objective, settings, title + " (the network alone)" * bool(blended))
            | unseen
        }
        if blended:
            add_linear_path(blended, objective)
            paths: dict[str, Any] = {
                "blend": blended.blend.tolist(),
                "dev": score_paths(blended, data.dev, self.ignore_labels),
                "test": score_paths(blended, data.test, self.ignore_labels),
            }
            outcome["paths"] = paths
            log.info("%s", _alone(paths["test"]))
        return model, outcome

    @staticmethod
    def score(
        model: Encoder, test: list[Example], seen: Flags | None, ignore_labels: Sequence[str]
    ) -> tuple[dict[str, Any], list[Target]]:
        if unlearned := sorted(set(label_set(test)) - set(model.labels)):
            log.warning("The model never saw the test labels %s, so it gets them wrong.", some(unlearned))
        inputs = [example.input for example in test]
        outputs = logits(model, inputs)
        predicted = best_labels(model, inputs, outputs)
        scores = {"metric": Labelling.metric} | score_test_set(test, predicted, seen, ignore_labels)
        scores |= count_unseen(model, "test items", outputs.truncated, outputs.missing)
        scores |= {"ignored_labels": list(ignore_labels), "signature": model.describe().get("renderer")}
        return scores, predicted

    def resampled(self, predicted: list[Target]) -> Counts:
        return resampled_macro_f1(self.gold, [predicted], self.ignore_labels)

    def exhibits(self, outcome: dict[str, Any], predicted: list[Target]) -> list[ReportSection]:
        paths = _alone(outcome["paths"]["test"]) if "paths" in outcome else ""
        return [ReportSection("The final model by label", paths, table=label_table(outcome["test"]))]
