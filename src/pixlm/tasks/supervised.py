"""Fine-tuning: a label for each text, or a tag for each word."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from pixlm.errors import PixlmError
from pixlm.nn.base import Encoder
from pixlm.nn.devices import send
from pixlm.tasks.inference import Outputs, logits, survey, windows
from pixlm.tasks.scoring import as_list, label_tally
from pixlm.text.labelled import Example, TaskData
from pixlm.text.paths import some
from pixlm.train.objective import Batch


def label_set(examples: Sequence[Example]) -> list[str]:
    return sorted({label for example in examples for label in as_list(example.target)})


def require_labels(data: TaskData, ignored_labels: Sequence[str]) -> None:
    """A misspelt label would change the score without a word."""
    labels = label_set([*data.train, *data.dev, *data.test])
    if unknown := sorted(set(ignored_labels) - set(labels)):
        raise PixlmError(f"The task has no label {some(unknown)} to leave out. It has {some(labels, 20)}.")
    if set(labels) <= set(ignored_labels):
        raise PixlmError("Every label is left out, so there is nothing to score. Keep one.")


def best_labels(model: Encoder, inputs: Sequence[Any], outputs: Outputs) -> list[Any]:
    """A label for each text, or a list of tags for each sentence."""
    labels = [model.labels[number] for number in outputs.values.argmax(1).tolist()]
    if model.kind != "tagging":
        return labels
    ends = np.cumsum([len(words) for words in inputs]).tolist()
    return [labels[end - len(words) : end] for words, end in zip(inputs, ends, strict=True)]


class Supervised:
    metric = "macro_f1"
    maximise = True

    def __init__(
        self,
        model: Encoder,
        train: Sequence[Example],
        dev: Sequence[Example],
        ignored_labels: Sequence[str] = (),
        class_balance: float = 0.0,
    ) -> None:
        self.model, self.dev, self.ignored_labels = model, dev, ignored_labels
        self.examples = list(train)
        if model.kind == "tagging":
            cuts = windows(model, [list(example.input) for example in train])
            self.examples = [
                Example(train[number].input[cut], train[number].target[cut]) for number, cut in cuts
            ]
        inputs = [example.input for example in self.examples]
        lengths, self.truncated, self.missing = survey(model, inputs)
        self.typical_length = float(lengths.mean())
        self._numbers = {label: number for number, label in enumerate(model.labels)}
        # Adding the log prior in training alone moves decisions towards rare labels (Menon et al. 2021).
        counts = np.bincount(self.targets(self.examples), minlength=len(model.labels)) + 1
        self.log_prior = (class_balance * np.log(counts / counts.sum())).astype(np.float32)

    def targets(self, examples: Sequence[Example]) -> NDArray[np.int64]:
        return np.array(
            [self._numbers[label] for example in examples for label in as_list(example.target)], np.int64
        )

    def __len__(self) -> int:
        return len(self.examples)

    def batch(self, indices: NDArray[np.int64], seed: tuple[int, ...]) -> Batch:
        examples = [self.examples[index] for index in indices]
        targets = self.targets(examples)
        return Batch(self.model.encode([example.input for example in examples]), targets, len(targets))

    def loss(self, outputs: Tensor, batch: Batch) -> Tensor:
        adjusted = outputs.float() + send(self.log_prior, outputs.device)
        return F.cross_entropy(adjusted, send(batch.targets, outputs.device), reduction="sum")

    def validate(self) -> dict[str, float]:
        if not self.dev:
            return {}
        inputs = [example.input for example in self.dev]
        predicted = best_labels(self.model, inputs, logits(self.model, inputs))
        tally = label_tally([example.target for example in self.dev], predicted)
        return {self.metric: float(tally.macro_f1(tally.total(), self.ignored_labels))}
