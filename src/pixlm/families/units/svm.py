"""One-against-rest linear SVMs for several subsets of the examples at once, as cross-validation needs.

liblinear would fit each class and each fold in turn. Here one pass over a row updates them all.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from pixlm.text.compiled import compiled

_EPOCHS = 8


def fit_svms(
    features: csr_array, signs: NDArray[np.float32], penalty: float, hinge: bool = True
) -> NDArray[np.float32]:
    """A column of weights for each column of `signs`: 1 and -1 are the two classes, and 0 leaves a row out.

    Each minimises the sum of squared hinge losses plus `penalty` times its squared length. Without `hinge`,
    `signs` may hold any values and all errors count, which is ridge regression.
    """
    weights = np.zeros((features.shape[1], signs.shape[1]), np.float32)
    rng = np.random.default_rng(0)
    order = np.concatenate([rng.permutation(len(signs)) for _ in range(_EPOCHS)])
    _descend(
        weights, features.data, features.indices, features.indptr, signs, np.float32(penalty), order, hinge
    )
    return weights


@compiled(fastmath=True)
def _descend(
    weights: NDArray[np.float32],
    values: NDArray[np.float32],
    columns: NDArray[np.int32],
    bounds: NDArray[np.int32],
    signs: NDArray[np.float32],
    penalty: np.float32,
    order: NDArray[np.int64],
    hinge: bool,
) -> None:
    """Coordinate descent on the dual problem (Hsieh et al. 2008)."""
    duals, steps = np.zeros_like(signs), np.empty(signs.shape[1], np.float32)
    for row in order:
        steps[:], curvature = 0, penalty
        for entry in range(bounds[row], bounds[row + 1]):
            value, own = values[entry], weights[columns[entry]]
            curvature += value * value
            for model in range(len(steps)):
                steps[model] += value * own[model]
        for model in range(len(steps)):
            sign, old = signs[row, model], duals[row, model]
            new = old + (sign - steps[model] - penalty * old) / curvature
            duals[row, model] = new if new * sign > 0 or (sign != 0 and not hinge) else 0
            steps[model] = duals[row, model] - old
        for entry in range(bounds[row], bounds[row + 1]):
            value, own = values[entry], weights[columns[entry]]
            for model in range(len(steps)):
                own[model] += value * steps[model]
