"""What classification and tagging share: choosing one of a fixed set of labels, scored by macro-F1."""

import logging
from collections import Counter
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from pixlm.errors import PixlmError
from pixlm.files import PathLike
from pixlm.nn.devices import send
from pixlm.nn.encoder import Encoder, LinearHead
from pixlm.sections import ReportSection, label_table
from pixlm.tasks.base import Prediction, Target
from pixlm.tasks.reading import TaskOptions
from pixlm.tasks.scoring import as_list, label_tally, score
from pixlm.tasks.stats import Counts
from pixlm.tasks.supervised import EncoderTask
from pixlm.text.labelled import Example, TaskData
from pixlm.text.paths import some
from pixlm.train.settings import TrainingConfig

log = logging.getLogger(__name__)


def label_set(examples: Sequence[Example]) -> list[str]:
    return sorted({label for example in examples for label in as_list(example.target)})


def commonest_label(examples: Sequence[Example]) -> str:
    return Counter(label for example in examples for label in as_list(example.target)).most_common(1)[0][0]


class SoftmaxHead(LinearHead):
    """A linear layer under a cross-entropy loss."""

    def observe(self, answers: Sequence[Any], class_balance: float) -> None:
        # Adding the log prior in training alone moves decisions towards rare labels (Menon et al. 2021).
        counts = np.bincount(SoftmaxHead.targets(self, answers), minlength=len(self.labels)) + 1
        self.log_prior = (class_balance * np.log(counts / counts.sum())).astype(np.float32)

    def targets(self, answers: Sequence[Any]) -> NDArray[np.int64]:
        numbers = {label: number for number, label in enumerate(self.labels)}
        return np.array([numbers[label] for answer in answers for label in as_list(answer)], np.int64)

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        adjusted = outputs.float() + send(self.log_prior, outputs.device)
        return F.cross_entropy(adjusted, targets, reduction="sum")


class LabelTask(EncoderTask):
    """A task whose answers are labels, for whole texts or for words."""

    metric = "macro_f1"
    metrics: ClassVar = {"macro_f1": "Macro-F1", "accuracy": "Accuracy"}

    def labels(self, model: Encoder, data: TaskData) -> list[str]:
        labels = label_set(data.train)
        # In the model's own order if it has the same labels, so that its head is kept.
        return list(model.labels) if set(labels) == set(model.labels) else labels

    def check(self, name: str, data: TaskData, options: TaskOptions, settings: TrainingConfig) -> None:
        if len(label_set(data.train)) < 2:
            raise PixlmError(f"The training examples of {name} have one label, and a task needs two or more.")

    def require_labels(self, data: TaskData, ignored: Sequence[str]) -> None:
        labels = label_set([*data.train, *data.dev, *data.test])
        if unknown := sorted(set(ignored) - set(labels)):
            raise PixlmError(
                f"The task has no label {some(unknown)} to leave out. It has {some(labels, 20)}."
            )
        if set(labels) <= set(ignored):
            raise PixlmError("Every label is left out, so there is nothing to score. Keep one.")

    def require_comparable(self, model: Encoder, data: TaskData, path: PathLike) -> None:
        super().require_comparable(model, data, path)
        if set(label_set(data.test)).isdisjoint(model.labels):
            raise PixlmError(
                f"{path} shares no label with the model, whose labels are {some(list(model.labels))}. "
                "Name the task that it was fine-tuned on."
            )

    def describe(self, model: Encoder, data: TaskData) -> dict[str, Any]:
        return super().describe(model, data) | {"labels": self.labels(model, data)}

    def score(
        self, gold: Sequence[Target], predicted: Sequence[Target], ignored: Sequence[str]
    ) -> dict[str, Any]:
        return score(gold, predicted, ignored)

    def resample(self, gold: Sequence[Target], predicted: Sequence[Target], ignored: Sequence[str]) -> Counts:
        tally = label_tally(gold, predicted)
        return tally.macro_f1(tally.resampled(), ignored)

    def dev_score(self, gold: Sequence[Target], predicted: Sequence[Target], ignored: Sequence[str]) -> float:
        tally = label_tally(gold, predicted)
        return float(tally.macro_f1(tally.total(), ignored))

    def diagnose(
        self, model: Encoder, test: list[Example], predictions: list[Prediction], ignored: Sequence[str]
    ) -> dict[str, Any]:
        if unlearned := sorted(set(label_set(test)) - set(model.labels)):
            log.warning("The model never saw the test labels %s, so it gets them wrong.", some(unlearned))
        return {"ignored_labels": list(ignored)}

    def sections(
        self, data: TaskData, outcome: dict[str, Any], predicted: list[Target]
    ) -> list[ReportSection]:
        return [
            ReportSection("The final model by label", outcome.get("note", ""), label_table(outcome["test"]))
        ]
