"""Multi-label classification: any number of labels for each text, or for each pair of texts."""

import warnings
from collections.abc import Sequence
from itertools import compress
from typing import Any, ClassVar

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from pixlm.nn.devices import send
from pixlm.nn.encoder import Encoder, LinearHead
from pixlm.tasks.base import Prediction, Target
from pixlm.tasks.labels import LabelTask, commonest_label, label_set
from pixlm.tasks.scoring import Tally, micro_f1
from pixlm.tasks.stats import Counts, with_intervals
from pixlm.tasks.tfidf import tfidf_features
from pixlm.text.labelled import Shape, TaskData

# In logits. F1 is highest with a threshold of half its own value, so one below a quarter seldom pays.
_LARGEST_SHIFT = 1.0


def as_flags(answers: Sequence[Sequence[str]], labels: Sequence[str]) -> NDArray[np.float32]:
    """A row for each answer, with 1 for each of the labels that it has."""
    return np.array([np.isin(labels, answer) for answer in answers], np.float32).reshape(-1, len(labels))


def log_odds(flags: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.log((flags.sum(0) + 1) / ((1 - flags).sum(0) + 1))


def label_shift(flags: NDArray[np.float32], class_balance: float) -> NDArray[np.float32]:
    """As in classification, adding this to the logits in training alone moves decisions to rare labels."""
    return (class_balance * log_odds(flags)).clip(-_LARGEST_SHIFT, 0)


def _chosen(logits: NDArray[Any], labels: Sequence[str], at_least_one: bool) -> list[list[str]]:
    flags = logits > 0
    flags[np.arange(len(flags)), logits.argmax(1)] |= at_least_one
    return [list(compress(labels, row)) for row in flags]


class MultilabelHead(LinearHead):
    """Gives each label that scores over 0.5. If every training text had a label, so does every prediction."""

    problem_type = "multi_label_classification"
    at_least_one: Tensor

    def __init__(self, width: int, labels: list[str]) -> None:
        super().__init__(width, labels)
        self.register_buffer("at_least_one", torch.zeros(1))

    def observe(self, answers: Sequence[Any], class_balance: float) -> None:
        self.at_least_one.fill_(all(answers))
        self.shift = label_shift(self.targets(answers), class_balance)

    def targets(self, answers: Sequence[Any]) -> NDArray[np.float32]:
        return as_flags(answers, self.labels)

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        adjusted = outputs.float() + send(self.shift, outputs.device)
        return F.binary_cross_entropy_with_logits(adjusted, targets, reduction="sum")

    def decode(self, outputs: Tensor, inputs: Sequence[Any]) -> list[Prediction]:
        logits = outputs.cpu().double()
        chosen = _chosen(logits.numpy(), self.labels, bool(self.at_least_one))
        return [
            {"labels": labels, "scores": dict(zip(self.labels, row, strict=True))}
            for labels, row in zip(chosen, logits.sigmoid().tolist(), strict=True)
        ]


class Multilabel(LabelTask):
    """Its baselines are the commonest label, and an SVM for each label over tf-idf features."""

    shape, answer, head = Shape.LABEL_SETS, "labels", MultilabelHead
    metric = "micro_f1"
    metrics: ClassVar = {"micro_f1": "Micro-F1", "macro_f1": "Macro-F1"}

    def as_line(self, prediction: Prediction) -> str:
        return "\t".join(f"{label}\t{prediction['scores'][label]:.3f}" for label in prediction["labels"])

    def score(
        self, gold: Sequence[Target], predicted: Sequence[Target], ignored: Sequence[str]
    ) -> dict[str, Any]:
        tally = _tally(gold, predicted, ignored)
        totals = tally.resampled()
        values = {"micro_f1": micro_f1(totals), "macro_f1": tally.macro_f1(totals)}
        return with_intervals(values, len(gold)) | {"by_label": _tally(gold, predicted, ()).table()}

    def resample(self, gold: Sequence[Target], predicted: Sequence[Target], ignored: Sequence[str]) -> Counts:
        return micro_f1(_tally(gold, predicted, ignored).resampled())

    def dev_score(self, gold: Sequence[Target], predicted: Sequence[Target], ignored: Sequence[str]) -> float:
        return float(micro_f1(_tally(gold, predicted, ignored).total()))

    def baselines(self, model: Encoder, data: TaskData) -> dict[str, list[Target]]:
        from sklearn.svm import LinearSVC

        labels, gold = label_set(data.train), [example.target for example in data.train]
        columns, svm = as_flags(gold, labels).T, LinearSVC(class_weight="balanced", random_state=0)
        answers = {"commonest label": [[commonest_label(data.train)]] * len(data.test)}
        for name, train, test in tfidf_features(data.train, data.test, len(labels)):
            # An SVM cannot be fitted to a label that every text has.
            with warnings.catch_warnings(action="ignore"):
                margins = [
                    np.ones(len(data.test)) if own.all() else svm.fit(train, own).decision_function(test)
                    for own in columns
                ]
            answers[name] = _chosen(np.transpose(margins), labels, all(gold))
        return answers


def _tally(gold: Sequence[Target], predicted: Sequence[Target], ignored: Sequence[str]) -> Tally:
    def counted(labels: Target) -> set[Any]:
        return {(label, None) for label in labels if label not in ignored}

    return Tally.of((counted(truth), counted(guess)) for truth, guess in zip(gold, predicted, strict=True))
