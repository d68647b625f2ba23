"""How far along a run is, which examples come next, and at what learning rate."""

import math
from bisect import bisect_left, bisect_right
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from pixlm.train.settings import TrainingConfig

_MOST_GROWING_EPOCHS = 10_000
# Seeds the order in which a curriculum adds examples. No epoch has this number, so no shuffle shares it.
_INTAKE = 1 << 40
_LEAST_VALIDATIONS = 5
_MOST_VALIDATIONS = 15
# `warmup_steps` is cut to this share of a short run, whose rate would otherwise never peak.
_MOST_WARMUP_SHARE = 1 / 3
# As in torch, OneCycle ends at this share of the rate at which it began.
_ONECYCLE_END = 1e-4


@lru_cache(maxsize=3)
def _shuffle(examples: int, seed: int, epoch: int) -> NDArray[np.int64]:
    return np.random.default_rng([seed, epoch]).permutation(examples)


class Epochs:
    """Which examples each step takes: every one in each epoch, or a curriculum's growing number."""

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


def _falling(share: float) -> float:
    return (1 + math.cos(math.pi * share)) / 2


class Schedule:
    """Everything here is a function of the step and the time, so a resumed run needs no other state."""

    def __init__(self, settings: TrainingConfig, examples: int, seed: int) -> None:
        self.settings, self.epochs = settings, Epochs(settings, examples, seed)
        self.samples, self.indices = self.epochs.samples, self.epochs.indices
        by_epochs = None if settings.epochs is None else self.epochs.steps_for(settings.epochs)
        by_epochs = by_epochs and max(by_epochs, settings.least_steps)
        # The learning rate follows the budget's steps, even if the run is to stop before them.
        self._budget_steps = min(
            (limit for limit in (settings.steps, by_epochs) if limit is not None), default=math.inf
        )
        self.steps = self._budget_steps
        if most := settings.stop_after_samples:
            self.steps = min(self.steps, bisect_left(range(most), most, key=self.samples))
        self.seconds = math.inf if settings.minutes is None else 60 * settings.minutes
        # Once an epoch where that gives a sensible number of points on a curve.
        epochs = self.steps / math.ceil(examples / settings.batch_size)
        self.validations = int(min(max(epochs, _LEAST_VALIDATIONS), _MOST_VALIDATIONS))

    def progress(self, step: int, seconds: float) -> float:
        """From 0 to 1, by whichever limit is nearer."""
        return self._share(step, self.steps, seconds)

    def _share(self, step: int, steps: float, seconds: float) -> float:
        if not steps or not self.seconds:
            return 1.0
        return min(1.0, max(step / steps, seconds / self.seconds))

    def validations_due(self, step: int, seconds: float) -> int:
        """How many dev scores should have been taken by now. A curriculum takes one after each epoch."""
        progress = self.progress(step, seconds)
        if every := self.settings.dev_every:
            return step // every + (progress == 1)
        if self.settings.curriculum:
            return math.floor(self.epochs.done(step)) + (progress == 1)
        return math.floor(progress * self.validations + 1e-9)

    def reaches_dev_samples(self, step: int) -> bool:
        return any(self.samples(step - 1) < mark <= self.samples(step) for mark in self.settings.dev_samples)

    def learning_rate(self, step: int, seconds: float) -> float:
        settings = self.settings
        progress = self._share(step, self._budget_steps, seconds)
        after_step = self._share(step + 1, self._budget_steps, seconds)
        warm = 1.0
        warmup = settings.warmup_share
        if warmup:
            warm = min(warm, after_step / warmup)
        if settings.warmup_steps:
            warm = min(warm, max((step + 1) / settings.warmup_steps, after_step / _MOST_WARMUP_SHARE))
            # Under a budget in minutes, the warm-up's share is estimated from the pace so far.
            warmup = max(warmup, min(progress * settings.warmup_steps / max(step, 1), _MOST_WARMUP_SHARE))
        past = (progress - warmup) / (1 - warmup) if progress > warmup else 0.0
        if settings.schedule == "onecycle":
            start = 1 / settings.onecycle_divisor
            low, height = (start * _ONECYCLE_END, _falling(past)) if past else (start, 1 - _falling(warm))
            return settings.learning_rate * (low + (1 - low) * height)
        decay = {"linear": 1 - past, "cosine": _falling(past), "constant": 1.0}
        return settings.learning_rate * warm * decay[settings.schedule]
