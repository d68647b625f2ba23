"""Which examples each step takes: every one in each epoch, or a curriculum's growing number."""

import math
from bisect import bisect_right
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from pixlm.train.settings import TrainingConfig

_MOST_GROWING_EPOCHS = 10_000
# Seeds the order in which a curriculum adds examples. No epoch has this number, so no shuffle shares it.
_INTAKE = 1 << 40


@lru_cache(maxsize=3)
def _shuffle(examples: int, seed: int, epoch: int) -> NDArray[np.int64]:
    return np.random.default_rng([seed, epoch]).permutation(examples)


class Epochs:
    """Maps each step to its epoch and its examples."""

    def __init__(self, settings: TrainingConfig, examples: int, seed: int) -> None:
        self.settings, self.examples, self.seed = settings, examples, seed
        # For each epoch that grows: its size, and the steps and samples before it. The last size then stays.
        self._sizes: list[int] = []
        self._first_steps, self._first_samples = [0], [0]
        terms = settings.curriculum or (examples,)
        for epoch in range(_MOST_GROWING_EPOCHS):
            size = sum(term * epoch**power for power, term in enumerate(terms))
            self._sizes.append(math.floor(min(size, examples)))
            if size >= examples or not any(terms[1:]):
                break
            self._first_steps.append(self._first_steps[-1] + self._steps_in(epoch))
            self._first_samples.append(self._first_samples[-1] + self._sizes[-1])

    def steps_for(self, epochs: float) -> int:
        known = min(int(epochs), len(self._sizes) - 1)
        return self._first_steps[known] + math.ceil((epochs - known) * self._steps_in(known))

    def done(self, step: int) -> float:
        """How many epochs lie before a step."""
        known = self._known(step)
        return known + (step - self._first_steps[known]) / self._steps_in(known)

    def samples(self, step: int) -> int:
        """How many examples the steps before this one took, repeats included."""
        _, _, before, place = self._locate(step)
        return before + place

    def indices(self, step: int) -> NDArray[np.int64]:
        epoch, size, before, place = self._locate(step)
        chosen = _shuffle(size, self.seed, epoch)[place : place + self.settings.batch_size]
        if not self.settings.curriculum:
            return chosen
        skipped = before if self.settings.regime == "incremental" else 0
        return _shuffle(self.examples, self.seed, _INTAKE)[(skipped + chosen) % self.examples]

    def _locate(self, step: int) -> tuple[int, int, int, int]:
        """A step's epoch, the size of that, the samples before it, and the samples since it began."""
        known = self._known(step)
        later, steps = divmod(step - self._first_steps[known], self._steps_in(known))
        size = self._sizes[known]
        return (
            known + later,
            size,
            self._first_samples[known] + later * size,
            steps * self.settings.batch_size,
        )

    def _known(self, step: int) -> int:
        return min(bisect_right(self._first_steps, step), len(self._sizes)) - 1

    def _steps_in(self, epoch: int) -> int:
        return math.ceil(self._sizes[epoch] / self.settings.batch_size)
