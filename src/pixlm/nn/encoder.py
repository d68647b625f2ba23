"""Where encoders and tasks meet: an encoder gives features, and a task's head turns them into answers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray
from torch import Tensor, nn

from pixlm.nn.base import PRETRAINING, StripModel, TextModel


class Head(nn.Module, ABC):
    """A task's layers on top of an encoder, with their loss and decoding.

    It is built as `Head(width, labels, **settings)`, and called with a row of `width` features for each text
    or each word, and with the number of words in each input.
    """

    level: ClassVar[Literal["text", "word"]] = "text"
    # The value in `config.json` by which transformers knows outputs that are not for a softmax.
    problem_type: ClassVar[str | None] = None

    def observe(self, answers: Sequence[Any], class_balance: float) -> None:
        """Called before training with all its answers, for statistics such as the frequency of each label."""

    @abstractmethod
    def targets(self, answers: Sequence[Any]) -> NDArray[Any]:
        """The answers of a batch as an array, with a row for each term of the loss."""

    @abstractmethod
    def loss(self, outputs: Any, targets: Tensor) -> Tensor:
        """The sum, not the mean, over a batch."""

    @abstractmethod
    def decode(self, outputs: Any, inputs: Sequence[Any]) -> list[dict[str, Any]]:
        """What `predict` returns for each input of a batch."""


class LinearHead(Head, nn.Linear):
    """A head of one linear layer, with an output for each label."""

    def __init__(self, width: int, labels: list[str]) -> None:
        super().__init__(width, len(labels))
        self.labels = labels

    def forward(self, features: Tensor, word_counts: NDArray[np.int64] | None = None) -> Any:
        return super().forward(features)


@dataclass(frozen=True)
class HeadSpec:
    """All that is needed to build a head, except the width of the encoder's features."""

    task: str
    module: type[Head]
    labels: list[str]
    settings: dict[str, Any] = field(default_factory=dict)

    def build(self, width: int) -> Head:
        return self.module(width, self.labels, **self.settings)


class Encoder(TextModel):
    """A model that can carry the head of any task. Without a head it is a pre-training model."""

    head: Any
    # Whether other libraries open its checkpoints, so that a head which they know must stay as they have it.
    has_published_heads = True

    def __init__(self, spec: HeadSpec | None = None) -> None:
        super().__init__()
        self.spec, self.level = spec, spec.module.level if spec else None
        self.kind, self.labels = (spec.task, spec.labels) if spec else (PRETRAINING, [])

    def forward(self, encoded: Any) -> Any:
        return self.head(self.features(encoded), encoded.word_counts)

    @abstractmethod
    def features(self, encoded: Any) -> Tensor:
        """The head's input: a row for each text, or for each word if that is its `level`."""

    @abstractmethod
    def with_head(self, spec: HeadSpec, max_length: int | None = None) -> "Encoder":
        """A copy with this head. The encoder's weights are kept, and so are the head's if it is the same."""

    @abstractmethod
    def word_lengths(self, words: list[str]) -> NDArray[np.int64]:
        """An upper bound on the positions that each word takes."""

    @property
    @abstractmethod
    def word_capacity(self) -> int:
        """The positions that one input has for words."""

    def architecture(self, prefix: str) -> list[str]:
        """The value of `architectures` in `config.json`, named as transformers would."""
        endings = {"text": "SequenceClassification", "word": "TokenClassification", None: "PreTraining"}
        return [f"{prefix}For{endings[self.level]}"]

    def saved_settings(self) -> dict[str, Any]:
        head = {"pixlm_task": self.spec.task, "pixlm_head": self.spec.settings} if self.spec else {}
        if self.spec and self.head.problem_type:
            head["problem_type"] = self.head.problem_type
        return super().saved_settings() | head


class StripEncoder(StripModel, Encoder):
    """An encoder that reads rendered text."""

    uses_every_weight = True

    @property
    def word_capacity(self) -> int:
        return self.max_length - 1

    def word_lengths(self, words: list[str]) -> NDArray[np.int64]:
        return self.renderer.word_patches(words)
