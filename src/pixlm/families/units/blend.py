"""Finishing a unit classifier: fit its linear path, and weigh it against the network on dev."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import vstack

from pixlm.families.units.linear_path import LinearPath, count_features
from pixlm.families.units.model import UnitModel
from pixlm.tasks.inference import encode_all, run_batches
from pixlm.tasks.scoring import label_tally
from pixlm.tasks.supervised import Supervised
from pixlm.text.labelled import Example

# The weights of the network and the linear path that a dev set must argue away from.
_USUAL_BLEND = np.array([0.4, 2.5])
_PULL_OF_USUAL = 2.0


def add_linear_path(model: UnitModel, task: Supervised) -> None:
    from scipy.optimize import minimize

    batches = [(i, count_features(units)) for i, units in encode_all(model, [e.input for e in task.examples])]
    order, counts = np.concatenate([indices for indices, _ in batches]), vstack([rows for _, rows in batches])
    model.set_linear_path(LinearPath.fit(counts, task.targets(task.examples)[order], len(model.labels)))
    dev = [example for example in task.dev if example.target in model.labels]
    paths, targets = _path_logits(model, dev), task.targets(dev)

    def surprise(log_ratios: NDArray[np.float64]) -> float:
        logits = paths @ (_USUAL_BLEND * np.exp(log_ratios)) + task.log_prior
        losses = np.logaddexp.reduce(logits, axis=1) - logits[np.arange(len(dev)), targets]
        return losses.sum() + _PULL_OF_USUAL * log_ratios @ log_ratios

    blend = _USUAL_BLEND * np.exp(minimize(surprise, np.zeros(2), bounds=[(-5, 5)] * 2).x)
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
    both = run_batches(model, model.both_paths, inputs, [1] * len(inputs), 2 * labels).values
    return both.reshape(len(inputs), 2, labels).transpose(0, 2, 1).astype(np.float64)
