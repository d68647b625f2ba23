"""The linear path for sets of labels: a classifier's SVMs, each calibrated to a probability of its own."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pixlm.families.units.cooccurrence import Vectors
from pixlm.families.units.linear_classifier import Calibration, LinearClassifier, standardised
from pixlm.tasks.multilabel import label_shift, log_odds


class LinearMultilabel(LinearClassifier):
    """Its targets have a row for each text, with 1 for each of its labels."""

    def goals(self, targets: NDArray[Any], labels: int, class_balance: float) -> tuple[Vectors, Any, Any]:
        return 2 * targets - 1, log_odds(targets), label_shift(targets, class_balance)

    def calibrate(self, scores: Vectors, targets: NDArray[Any], log_prior: NDArray[Any]) -> Calibration:
        """A logistic regression on the held-out scores. Labels share it, as a rare one has few examples."""
        from scipy.optimize import minimize
        from scipy.special import expit

        standard, mean, deviation = standardised(scores)
        terms = np.stack(np.broadcast_arrays(standard, log_prior, 1.0), -1).reshape(-1, 3)
        flags, usual = targets.ravel(), np.array([1.0, 1.0, 0.0])

        def loss(factors: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
            logits, offsets = terms @ factors, factors - usual
            # The penalty decides when there are only a handful of examples.
            value = np.logaddexp(0, logits).sum() - flags @ logits + offsets @ offsets / 2
            return value, (expit(logits) - flags) @ terms + offsets

        found = minimize(loss, usual, jac=True, bounds=[(0.3, 20), (0, 20), (-20, 20)])
        scale = found.x[0] / deviation
        return found.fun, scale, found.x[1] * log_prior + found.x[2] - scale * mean
