"""What the training loop needs of a task."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from pixlm.nn.base import Encoded, TextModel


@dataclass
class Batch:
    inputs: Encoded
    targets: NDArray[Any]
    # How many terms the loss sums. A step divides by the total over all its batches and processes.
    weight: float


class Objective(Protocol):
    # The name of the dev score, and whether more of it is better.
    metric: str
    maximise: bool
    # The mean length of an example in the model's positions, which sizes the micro-batches.
    typical_length: float

    @property
    def model(self) -> TextModel: ...

    def __len__(self) -> int:
        """The number of training examples."""

    def batch(self, indices: NDArray[np.int64], seed: tuple[int, ...]) -> Batch:
        """Random choices follow from `seed` and the example, never from which others share the batch."""

    def loss(self, outputs: Any, batch: Batch) -> Tensor:
        """Summed, not averaged."""

    def validate(self) -> dict[str, float]:
        """Dev scores, `metric` among them; none if there is no dev data."""
