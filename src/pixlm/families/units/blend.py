"""Finishing a unit classifier: fit its linear path, and weigh it against the network on dev."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import vstack

from pixlm.families.units.linear_path import LinearPath, count_features
from pixlm.families.units.model import UnitModel
from pixlm.tasks.inference import encode_all, vectors
from pixlm.tasks.scoring import label_tally
from pixlm.tasks.supervised import Supervised
from pixlm.text.labelled import Example

# Prior for the blend weights of the network and the linear path. The dev fit is regularised towards it.
_PRIOR_BLEND = np.array([0.4, 2.5])
_PRIOR_STRENGTH = 2.0


def add_linear_path(model: UnitModel, task: Supervised) -> None:
    from scipy.optimize import minimize

    batches = [(i, count_features(units)) for i, units in encode_all(model, [e.input for e in task.examples])]
    order, counts = np.concatenate([indices for indices, _ in batches]), vstack([rows for _, rows in batches])
    model.set_linear_path(
        LinearPath.fit(
            counts,
            model.head.targets([example.target for example in task.examples])[order],
            len(model.labels),
        )
    )
    dev = [example for example in task.dev if example.target in model.labels]
    paths, targets = _path_logits(model, dev), model.head.targets([example.target for example in dev])

    def dev_loss(log_ratios: NDArray[np.float64]) -> float:
        logits = paths @ (_PRIOR_BLEND * np.exp(log_ratios)) + model.head.log_prior
        losses = np.logaddexp.reduce(logits, axis=1) - logits[np.arange(len(dev)), targets]
        return losses.sum() + _PRIOR_STRENGTH * log_ratios @ log_ratios

    blend = _PRIOR_BLEND * np.exp(minimize(dev_loss, np.zeros(2), bounds=[(-5, 5)] * 2).x)
    model.blend[:] = torch.from_numpy(blend)


def score_paths(
    model: UnitModel, examples: Sequence[Example], ignored_labels: Sequence[str]
) -> dict[str, float]:
    """The macro-F1 of each path alone, and of their sum."""
    paths = _path_logits(model, examples)
    scores = {}
    for name, weights in {"network": [1, 0], "linear": [0, 1], "both": model.blend.tolist()}.items():
        predicted = [model.labels[number] for number in (paths @ weights).argmax(1)]
        tally = label_tally([example.target for example in examples], predicted)
        scores[name] = float(tally.macro_f1(tally.total(), ignored_labels))
    return scores


def _path_logits(model: UnitModel, examples: Sequence[Example]) -> NDArray[np.float64]:
    """Shape (examples, labels, 2)."""
    inputs, labels = [example.input for example in examples], len(model.labels)
    both = vectors(model, model.both_paths, inputs, 2 * labels)[0]
    return both.reshape(len(inputs), 2, labels).transpose(0, 2, 1).astype(np.float64)
