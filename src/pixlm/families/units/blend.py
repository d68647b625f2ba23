"""Finishing a classifier or a tagger: fit its linear path, and weigh that against the network on dev."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from pixlm.families.units.linear_classifier import TextFeatures, stacked
from pixlm.families.units.linear_regressor import LinearRegressor
from pixlm.families.units.model import UnitModel
from pixlm.nn.crf import on_host
from pixlm.tasks.inference import encode_all, vectors
from pixlm.tasks.supervised import Supervised, are_pairs
from pixlm.tasks.tagging import TRANSITION_GAIN
from pixlm.text.labelled import Example
from pixlm.text.tag_schemes import OUTSIDE

# Prior for a classifier's weights of the network and the linear path. The dev fit is regularised towards it.
_PRIOR_BLEND, _PRIOR_STRENGTH = np.array([0.15, 0.9]), 2.0
# With fewer training examples than this, the network learns little, and its prior shrinks in proportion.
_EXAMPLES_FOR_A_NETWORK = 5_000
# The prior if the network alone does better on dev, as it can where one word decides a long text's label.
_PRIOR_FOR_A_BETTER_NETWORK = np.array([0.7, 0.3])
# On a smaller dev set, a far worse network is often ahead by chance.
_DEV_TO_PREFER_A_NETWORK = 50
# A dev set of this size chooses the linear path's settings, since it may be more like the test set than the
# training set is. A smaller one is too noisy, and cross-validation chooses.
_AMPLE_DEV = 500
# A network is kept beside a text's linear path if it wins on this share of bootstrap samples of the dev set.
# The share is high since dev also chose the network's weights, and so flatters it.
_CLEAR_GAIN = 0.95
# A network with less of the weight than this can win only by luck, on a few close calls.
_LEAST_NETWORK_SHARE = 0.05
# A tagger's possible weights of the network. The linear path has the rest.
_NETWORK_SHARES = (0.2, 0.5, 0.7, 0.8)
# A tagger may miss more entities than it invents. Then dev may choose to lower its score for O.
_RECALL_BIASES = (0.0, 0.5)
_SENTENCES_AT_ONCE = 256


def add_linear_path(model: UnitModel, task: Supervised, class_balance: float) -> dict[str, Any]:
    """Returns the settings that were chosen."""
    with model.network_unchanged():
        if model.level == "word":
            return _add_tagger(model, task)
        dev = _dev_with_known_labels(model, task)
        chosen = _fit_text_path(model, task.examples, dev, class_balance)
        prior = _PRIOR_BLEND * [min(1, len(task) / _EXAMPLES_FOR_A_NETWORK), 1]
        if len(dev) >= _DEV_TO_PREFER_A_NETWORK and _network_is_better(model, task, dev):
            prior = _PRIOR_FOR_A_BETTER_NETWORK
        _weigh_classifiers(model, dev, prior)
        _keep_network_if_it_helps(model, task, dev, prior)
        return chosen


def refit_with_dev(model: UnitModel, task: Supervised, class_balance: float) -> dict[str, Any]:
    """Fit a text's linear path again, on the training and dev sets together. The blend stays as it is."""
    return _fit_text_path(model, [*task.examples, *_dev_with_known_labels(model, task)], [], class_balance)


def _dev_with_known_labels(model: UnitModel, task: Supervised) -> list[Example]:
    return [each for each in task.dev if not isinstance(each.target, str) or each.target in model.labels]


def _fit_text_path(
    model: UnitModel, train: Sequence[Example], dev: Sequence[Example], class_balance: float
) -> dict[str, Any]:
    if isinstance(model.linear, LinearRegressor) and are_pairs(train):
        inputs, answers = zip(*train, strict=True)
        targets = model.head.targets(answers)
        return model.linear.pairs.fit(lambda: encode_all(model, inputs), targets, model.lexicon)
    held_out = _features_and_targets(model, dev) if len(dev) >= _AMPLE_DEV else None
    features, targets = _features_and_targets(model, train)
    passages = model.lexicon.passages
    return model.linear.fit(features, targets, len(model.labels), class_balance, passages, held_out)


def _network_is_better(model: UnitModel, task: Supervised, dev: list[Example]) -> bool:
    scores = score_paths(model, task, dev)
    return (scores["network"] - scores["linear"]) * (1 if task.maximise else -1) > 0


def _keep_network_if_it_helps(
    model: UnitModel, task: Supervised, dev: list[Example], prior: NDArray[np.float64]
) -> None:
    """A text's network takes five times as long as all the rest, so it has to earn its place on dev."""

    def resampled_scores() -> NDArray[np.float64]:
        predictions = task.task.infer(model, [each.input for each in dev]).items
        answers = [each[task.task.answer] for each in predictions]
        return task.task.resample([each.target for each in dev], answers, task.ignored_labels)[1:]

    blend, with_network = model.blend.clone(), resampled_scores() if dev else 0
    _weigh_classifiers(model, dev, prior * [0, 1])
    if not dev or blend[0] < _LEAST_NETWORK_SHARE * blend.sum():
        return
    if np.mean((with_network - resampled_scores()) * (1 if task.maximise else -1) > 0) >= _CLEAR_GAIN:
        model.blend[:] = blend


def _features_and_targets(model: UnitModel, examples: Sequence[Example]) -> tuple[TextFeatures, NDArray[Any]]:
    inputs, answers = zip(*examples, strict=True)
    found = ((rows, model.text_features(units)) for rows, units in encode_all(model, inputs))
    order, batches = zip(*found, strict=True)
    return stacked(batches), model.head.targets(answers)[np.concatenate(order)]


def _weigh_classifiers(model: UnitModel, dev: list[Example], prior: NDArray[np.float64]) -> None:
    from scipy.optimize import minimize

    labels, targets = len(model.labels), model.head.targets([example.target for example in dev])
    both = vectors(
        model, lambda units: model.both_paths(units).flatten(1), [each.input for each in dev], 2 * labels
    )[0]
    paths = torch.from_numpy(both.reshape(len(dev), labels, 2) * prior)

    def dev_loss(values: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        log_ratios = torch.tensor(values, requires_grad=True)
        loss = model.head.loss(paths @ log_ratios.exp(), torch.from_numpy(targets))
        loss = loss + _PRIOR_STRENGTH * log_ratios @ log_ratios
        return loss.item(), torch.autograd.grad(loss, log_ratios)[0].numpy()

    blend = prior * np.exp(minimize(dev_loss, np.zeros(2), jac=True, bounds=[(-5, 5)] * 2).x)
    model.blend[:] = torch.from_numpy(blend)


def _add_tagger(model: UnitModel, task: Supervised) -> dict[str, Any]:
    inputs, answers = zip(*task.examples, strict=True)
    # In their own order, since neighbouring sentences share names that a new document would not.
    batches = (
        model.encode(inputs[at : at + _SENTENCES_AT_ONCE]) for at in range(0, len(inputs), _SENTENCES_AT_ONCE)
    )
    scheme, tags = model.head.scheme, model.head.targets(answers)[:, 0].copy()
    spans = [scheme.spans(each) for each in answers] if scheme and OUTSIDE in model.labels else []
    linear = model.linear.fit(batches, tags, np.cumsum([0, *map(len, answers)]), spans, model.head.penalties)
    network, bias = on_host(model.head.transitions).copy(), model.linear.bias.copy()
    outside = np.array([label == OUTSIDE for label in model.labels])

    @torch.no_grad()
    def dev_score_with(share: float, recall_bias: float) -> float:
        model.blend[:] = torch.tensor([share, 1 - share])
        model.head.transitions[:] = torch.from_numpy(share * network + (1 - share) * linear / TRANSITION_GAIN)
        model.linear.bias[:] = bias - outside * recall_bias / (1 - share)
        return task.validate().get(task.metric, 0)

    trials = list(product(_NETWORK_SHARES, _RECALL_BIASES if outside.any() else [0.0]))
    scores = np.array([dev_score_with(*trial) for trial in trials])
    # Dev scores are noisy, so all the trials that are within the noise of the best have a say.
    noise = 100 / np.sqrt(1 + sum(len(example.input) for example in task.dev))
    share, recall_bias = np.average(trials, 0, np.exp((scores - scores.max()) / noise)).tolist()
    dev_score_with(share, recall_bias)
    return {"recall_bias": recall_bias}


def score_paths(model: UnitModel, task: Supervised, examples: Sequence[Example]) -> dict[str, float]:
    """The score of each path alone, and of their blend."""
    blend, scores = model.blend.clone(), {}
    inputs, gold = zip(*examples, strict=True)
    with model.network_unchanged():
        for name, weights in {"network": [1, 0], "linear": [0, 1], "both": blend.tolist()}.items():
            model.blend[:] = torch.tensor(weights)
            predicted = [each[task.task.answer] for each in task.task.infer(model, inputs).items]
            scores[name] = task.task.dev_score(gold, predicted, task.ignored_labels)
    return scores
