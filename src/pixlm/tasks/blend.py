"""Finishing a unit classifier: fit its linear path, and weigh it against the network on dev."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import vstack

from pixlm.models.linear_path import LinearPath, count_features
from pixlm.models.unit import UnitModel
from pixlm.tasks.inference import encode_all, run_batches
from pixlm.tasks.scoring import label_tally
from pixlm.tasks.supervised import Supervised

# The weights of the network and the linear path that a dev set must argue away from.
_USUAL_BLEND = np.array([0.4, 2.5])
_PULL_OF_USUAL = 2.0


def add_linear_path(model: UnitModel, task: Supervised) -> dict[str, Any]:
    """Gives the two weights, and the dev macro-F1 of each path and of their sum."""
    from scipy.optimize import minimize

    batches = [(i, count_features(units)) for i, units in encode_all(model, [e.input for e in task.examples])]
    order, counts = np.concatenate([indices for indices, _ in batches]), vstack([rows for _, rows in batches])
    model.set_linear_path(LinearPath.fit(counts, task.targets(task.examples)[order], len(model.labels)))
    dev = [example for example in task.dev if example.target in model.labels]
    if not dev:
        model.blend[:] = torch.from_numpy(_USUAL_BLEND)
        return {"blend": model.blend.tolist()}

    inputs, targets = [example.input for example in dev], task.targets(dev)
    both = run_batches(model, model.both_paths, inputs, [1] * len(dev), 2 * len(model.labels)).values
    paths = both.reshape(len(dev), 2, -1).transpose(0, 2, 1).astype(np.float64)

    def surprise(log_ratios: NDArray[np.float64]) -> float:
        logits = paths @ (_USUAL_BLEND * np.exp(log_ratios)) + task.log_prior
        losses = np.logaddexp.reduce(logits, axis=1) - logits[np.arange(len(dev)), targets]
        return losses.sum() + _PULL_OF_USUAL * log_ratios @ log_ratios

    blend = _USUAL_BLEND * np.exp(minimize(surprise, np.zeros(2), bounds=[(-5, 5)] * 2).x)
    model.blend[:] = torch.from_numpy(blend)
    scores = {}
    for name, weights in {"network": (1, 0), "linear": (0, 1), "both": blend}.items():
        tally = label_tally([e.target for e in dev], [model.labels[n] for n in (paths @ weights).argmax(1)])
        scores[name] = float(tally.macro_f1(tally.total(), task.ignored_labels))
    return {"blend": blend.tolist(), "dev_macro_f1": scores}
