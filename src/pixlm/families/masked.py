"""What the pre-training objectives share: blocks of a mix, seeded masks and held-out losses."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from pixlm.corpus.mix import Mix
from pixlm.corpus.pack import MAX_BLOCK_PATCHES
from pixlm.nn.encoder import StripEncoder
from pixlm.train.objective import Batch

MASK_GREY = 170
_BLOCKS_PER_VALIDATION_BATCH = 8
# Paper 1's 2,000 held-out blocks would take a CPU half an hour each time.
_MOST_SCORED_ON_CPU = 32


class Pretraining(ABC):
    """An objective that hides parts of each block of text, and predicts them from the rest."""

    metric = "loss"
    maximise = False
    typical_length = float(MAX_BLOCK_PATCHES)
    # For the report: what the loss measures, and what `illustrate` shows.
    loss_caption: str
    picture_caption: str

    def __init__(self, model: StripEncoder, mix: Mix) -> None:
        self.model, self.mix = model, mix

    def __len__(self) -> int:
        return len(self.mix)

    @abstractmethod
    def mask(self, texts: list[str], rngs: Sequence[np.random.Generator]) -> Batch: ...

    @abstractmethod
    def loss(self, outputs: Tensor, batch: Batch) -> Tensor: ...

    @abstractmethod
    def illustrate(self, text: str) -> NDArray[np.uint8]:
        """Three strips as (3, patches, side, side): the text, what the encoder is shown, and its filling."""

    def batch(self, indices: NDArray[np.int64], seed: tuple[int, ...]) -> Batch:
        rngs = [np.random.default_rng((*seed, index)) for index in indices]
        return self.mask([self.mix[index] for index in indices], rngs)

    def validate(self) -> dict[str, float]:
        """The loss on each corpus's held-out blocks, under fixed masks, and the mean over corpora."""
        losses = {}
        for share in self.mix.shares:
            total = weight = 0.0
            scored = (
                share.held_out[-_MOST_SCORED_ON_CPU:] if self.model.device.type == "cpu" else share.held_out
            )
            for start in range(0, len(scored), _BLOCKS_PER_VALIDATION_BATCH):
                indices = scored[start : start + _BLOCKS_PER_VALIDATION_BATCH]
                batch = self.mask(
                    [share.corpus[i] for i in indices], [np.random.default_rng(i) for i in indices]
                )
                total += self.loss(self.model(batch.inputs), batch).item()
                weight += batch.weight
            if weight:
                losses[f"loss/{share.name}"] = total / weight
        return {self.metric: float(np.mean(list(losses.values()))), **losses} if losses else {}
