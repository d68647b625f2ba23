"""What the training loop needs of pre-training or of a task."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from pixlm.nn.base import Encoded, TextModel


@dataclass
class Batch:
    """A model's inputs, and the targets of its loss."""

    inputs: Encoded
    targets: NDArray[Any]
    # How many terms the loss sums. A step divides by the total over all its batches and processes.
    weight: float


class Objective(Protocol):
    """A model with its training examples, its loss and its dev score."""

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
        """Random choices must depend on `seed` and the example alone, not on the rest of the batch."""

    def loss(self, outputs: Any, batch: Batch) -> Tensor:
        """Summed, not averaged."""

    def validate(self) -> dict[str, float]:
        """Dev scores, `metric` among them; none if there is no dev data."""
