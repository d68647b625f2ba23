"""How far along a run is, which examples come next, and at what learning rate."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from pixlm.train.settings import Training

_LEAST_VALIDATIONS = 5
_MOST_VALIDATIONS = 15


@lru_cache(maxsize=1)
def _shuffle(examples: int, seed: int, epoch: int) -> NDArray[np.int64]:
    return np.random.default_rng([seed, epoch]).permutation(examples)


class Schedule:
    """All of it follows from the step and the clock, so a resumed run needs no other state."""

    def __init__(self, settings: Training, examples: int, seed: int) -> None:
        self.settings, self.examples, self.seed = settings, examples, seed
        self.steps_per_epoch = math.ceil(examples / settings.batch_size)
        by_epochs = None if settings.epochs is None else math.ceil(settings.epochs * self.steps_per_epoch)
        self.steps = min(
            (limit for limit in (settings.steps, by_epochs) if limit is not None), default=math.inf
        )
        self.seconds = math.inf if settings.minutes is None else 60 * settings.minutes
        # Once an epoch where that gives a sensible number of points on a curve.
        self.validations = int(
            min(max(self.steps / self.steps_per_epoch, _LEAST_VALIDATIONS), _MOST_VALIDATIONS)
        )

    def progress(self, step: int, seconds: float) -> float:
        """From 0 to 1, by whichever budget is nearer its end."""
        if not self.steps or not self.seconds:
            return 1.0
        return min(1.0, max(step / self.steps, seconds / self.seconds))

    def validations_due(self, step: int, seconds: float) -> int:
        return math.floor(self.progress(step, seconds) * self.validations + 1e-9)

    def indices(self, step: int) -> NDArray[np.int64]:
        epoch, place = divmod(step, self.steps_per_epoch)
        size = self.settings.batch_size
        return _shuffle(self.examples, self.seed, epoch)[place * size : (place + 1) * size]

    def learning_rate(self, step: int, seconds: float) -> float:
        settings = self.settings
        progress = self.progress(step, seconds)
        warm = 1.0
        warmup = settings.warmup_share
        if warmup:
            warm = min(warm, self.progress(step + 1, seconds) / warmup)
        if settings.warmup_steps:
            warm = min(warm, (step + 1) / settings.warmup_steps)
            # Under a budget in minutes, the warm-up's share is estimated from the pace so far.
            warmup = max(warmup, progress * settings.warmup_steps / max(step, 1))
        past = (progress - warmup) / (1 - warmup) if progress > warmup else 0.0
        decay = {"linear": 1 - past, "cosine": (1 + math.cos(math.pi * past)) / 2, "constant": 1.0}
        return settings.learning_rate * warm * decay[settings.schedule]
