"""Fine-tuning PIXEL while it goes on picking hidden patches, now from the task's own text.

The task's text often differs from the corpus, and its labels alone would wear down what pre-training taught.
"""

import copy
import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from pixlm.families.pixel.choices import Candidates, Chooser, patch_choice_loss
from pixlm.families.pixel.model import PixelModel, Strips
from pixlm.tasks.supervised import Supervised
from pixlm.train.objective import Batch

# The weight of one hidden patch, where the label of one word has 1.
_WEIGHT_BESIDE_A_WORD = 0.1
# The distractors are the patches of random training examples, about this many in all.
_DISTRACTOR_PATCHES = 1000


class WithChoices:
    """A task's objective, plus the loss of picking the units that `patch_dropout` hides."""

    def __init__(self, labels: Supervised) -> None:
        self.labels, self.model = labels, cast(PixelModel, labels.model)
        self.metric, self.maximise, self.validate = labels.metric, labels.maximise, labels.validate
        self.typical_length = labels.typical_length
        # A text has one label however long it is, so its patches share their weight.
        self.weight = _WEIGHT_BESIDE_A_WORD if self.model.level == "word" else 1 / labels.typical_length

    def __len__(self) -> int:
        return len(self.labels)

    def batch(self, indices: NDArray[np.int64], seed: tuple[int, ...]) -> Batch:
        batch = self.labels.batch(indices, seed)
        strips = cast(Strips, batch.inputs)
        count = math.ceil(_DISTRACTOR_PATCHES / self.typical_length)
        drawn = np.random.default_rng(seed).integers(len(self), size=count)
        distractors = self.model.encode([self.labels.examples[index].input for index in drawn]).patches
        strips.candidates = Candidates.of(strips.patches, strips.lengths, distractors)
        draws = [
            np.random.default_rng((*seed, index)).random(len(units))[units]
            for index, units in zip(indices, self.model.mask_groups(strips), strict=True)
        ]
        strips.masked = np.concatenate(draws) < self.model.config.patch_dropout
        return batch

    def loss(self, outputs: Any, batch: Batch) -> Tensor:
        answers, patch_scores = outputs
        return self.labels.loss(answers, batch) + self.weight * patch_choice_loss(patch_scores)


@contextmanager
def with_choices(labels: Supervised, chooser: Chooser) -> Iterator[WithChoices]:
    """Lends the task's model a copy of the chooser, which its checkpoint does not keep."""
    objective = WithChoices(labels)
    objective.model.chooser = copy.deepcopy(chooser)
    objective.model.chooser.topic_query.requires_grad_(False)
    try:
        yield objective
    finally:
        objective.model.chooser = None
