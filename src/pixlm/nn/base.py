"""What tasks and the training loop need of a model, whether it reads pixels or tokens."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from pixlm.nn.history import History
from pixlm.render.strips import Input

Kind = Literal["pretraining", "classification", "tagging", "transliteration", "language"]


@dataclass
class Encoded:
    """A batch on the host, with each input's length and counts of what the model will not see of it."""

    lengths: NDArray[np.int64]
    truncated: NDArray[np.int64]
    missing: NDArray[np.int64]


class TextModel(nn.Module, ABC):
    kind: Kind
    width: int
    # The preset that the weights began as, which picks the training defaults. Published ones have none.
    preset: str | None = None
    history = History()

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    @abstractmethod
    def max_length(self) -> int:
        """In the model's own positions: patches or tokens."""

    @abstractmethod
    def encode(self, inputs: Sequence[Input]) -> Encoded: ...

    @abstractmethod
    def embed(self, encoded: Any) -> Tensor:
        """The mean of the encoder's last states, for each input."""

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """Every setting that, with the weights, decides the outputs."""

    @abstractmethod
    def write_files(self, folder: Path) -> None:
        """Configuration, weights, and the renderer or tokenizer."""


class Encoder(TextModel):
    """Calling it on what `encode` returns gives a row of logits for each text, or for each word."""

    labels: list[str]

    @abstractmethod
    def word_lengths(self, words: list[str]) -> NDArray[np.int64]:
        """At most how many positions each word takes."""

    @property
    @abstractmethod
    def word_capacity(self) -> int:
        """The positions that one input has for words."""

    @abstractmethod
    def for_task(self, kind: Kind, labels: list[str], max_length: int | None) -> "Encoder":
        """A copy with a head for these labels. A head that already has them is kept."""
