"""Regression: a number for each text, or for each pair of texts, such as how alike they are."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from pixlm.errors import PixlmError
from pixlm.nn.encoder import Encoder, LinearHead
from pixlm.sections import ReportSection
from pixlm.tasks.base import Prediction, Target
from pixlm.tasks.reading import TaskOptions
from pixlm.tasks.stats import Counts, bootstrap_draws, with_intervals
from pixlm.tasks.supervised import EncoderTask, are_pairs
from pixlm.tasks.tfidf import character_ngrams, tfidf_features, vectorizer
from pixlm.text.labelled import Example, Shape, TaskData
from pixlm.train.settings import TrainingConfig

_REPORTED_BANDS = 5


class RegressionHead(LinearHead):
    """Its output is in standard deviations from the mean of the training values, whatever their scale."""

    problem_type = "regression"
    mean: Tensor
    deviation: Tensor

    def __init__(self, width: int, labels: list[str]) -> None:
        super().__init__(width, labels)
        self.register_buffer("mean", torch.zeros(1))
        self.register_buffer("deviation", torch.ones(1))

    def observe(self, answers: Sequence[Any], class_balance: float) -> None:
        self.mean.fill_(np.mean(answers))
        self.deviation.fill_(np.std(answers))
        # Reading them from a GPU for each batch would stall it.
        self._standard = self.mean.item(), self.deviation.item()

    def targets(self, answers: Sequence[Any]) -> NDArray[np.float32]:
        mean, deviation = self._standard
        return ((np.array(answers, np.float64)[:, None] - mean) / deviation).astype(np.float32)

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return F.mse_loss(outputs.float(), targets, reduction="sum")

    def decode(self, outputs: Tensor, inputs: Sequence[Any]) -> list[Prediction]:
        values = outputs[:, 0].cpu().double() * self.deviation.item() + self.mean.item()
        return [{"value": value} for value in values.tolist()]


class Regression(EncoderTask):
    """Its baselines are ridge regressions over tf-idf features and, for pairs, their tf-idf cosine."""

    shape, answer, head = Shape.SCORED_TEXTS, "value", RegressionHead
    metric = "spearman"
    metrics: ClassVar = {"spearman": "Spearman", "pearson": "Pearson"}

    def as_line(self, prediction: Prediction) -> str:
        return f"{prediction['value']:.6g}"

    def check(self, name: str, data: TaskData, options: TaskOptions, settings: TrainingConfig) -> None:
        values = np.array([example.target for example in data.train])
        if np.ptp(values) == 0:
            raise PixlmError(f"The training examples of {name} have one value, and a task needs two or more.")
        if not 1e-30 < np.abs(values).max() < 1e30:
            raise PixlmError(f"The values of {name} are not between 1e-30 and 1e30 in size. Rescale them.")

    def score(
        self, gold: Sequence[Target], predicted: Sequence[Target], ignored: Sequence[str]
    ) -> dict[str, Any]:
        values = np.hstack([_correlations(gold, predicted, draws) for draws in bootstrap_draws(len(gold))])
        return with_intervals(dict(zip(self.metrics, values, strict=True)), len(gold))

    def resample(self, gold: Sequence[Target], predicted: Sequence[Target], ignored: Sequence[str]) -> Counts:
        return np.hstack([_correlations(gold, predicted, draws)[0] for draws in bootstrap_draws(len(gold))])

    def dev_score(self, gold: Sequence[Target], predicted: Sequence[Target], ignored: Sequence[str]) -> float:
        return float(_correlations(gold, predicted, np.ones((1, len(gold))))[0, 0])

    def baselines(self, model: Encoder, data: TaskData) -> dict[str, list[Target]]:
        from sklearn.linear_model import Ridge

        if are_pairs([*data.train, *data.test]):
            return {"tf-idf cosine": _cosines(data)}
        gold = [example.target for example in data.train]
        return {
            name: Ridge().fit(train, gold).predict(test).tolist()
            for name, train, test in tfidf_features(data.train, data.test, 1)
        }

    def sections(
        self, data: TaskData, outcome: dict[str, Any], predicted: list[Target]
    ) -> list[ReportSection]:
        gold, guesses = np.array([example.target for example in data.test]), np.array(predicted)
        bands = np.searchsorted(np.quantile(gold, np.arange(1, _REPORTED_BANDS) / _REPORTED_BANDS), gold)
        rows = [["True values", "Items", "Mean", "Mean prediction", "Mean absolute error"]]
        for band in np.unique(bands):
            truth, guess = gold[bands == band], guesses[bands == band]
            means = (f"{each.mean():.4g}" for each in (truth, guess, np.abs(truth - guess)))
            rows.append([f"{truth.min():g} to {truth.max():g}", str(len(truth)), *means])
        return [ReportSection("The final model by true value", outcome.get("note", ""), rows)]


def _cosines(data: TaskData) -> list[float]:
    from scipy.sparse import csr_array

    fitted = vectorizer(character_ngrams).fit([text for example in data.train for text in example.input])

    def of(examples: list[Example]) -> Counts:
        first, second = (fitted.transform([each.input[side] for each in examples]) for side in (0, 1))
        return csr_array(first).multiply(second).sum(1)

    # The values may be distances, which fall as the cosine rises.
    falls = np.cov(of(data.train), [example.target for example in data.train])[0, 1] < 0
    return (of(data.test) * (-1 if falls else 1)).tolist()


def _correlations(gold: Sequence[float], predicted: Sequence[float], draws: Counts) -> Counts:
    """Spearman's and Pearson's correlation for each row of `draws`, which says how often each item counts.

    Where one side is constant, a correlation is undefined, and is given as 0.
    """
    sides = np.array([gold, predicted], np.float64)
    ranks = np.array([_ranks(side, draws) for side in sides])
    found = []
    for values in (ranks, sides[:, None]):
        first, second = values - (values * draws).sum(-1, keepdims=True) / draws.sum(-1, keepdims=True)
        spread = np.sqrt((draws * first**2).sum(-1) * (draws * second**2).sum(-1))
        # Ranks are exact, so they tell which sides are constant.
        if values is ranks:
            varies = spread > 0
        found.append(np.divide((draws * first * second).sum(-1), spread, np.zeros(len(draws)), where=varies))
    return 100 * np.array(found)


def _ranks(values: Counts, draws: Counts) -> Counts:
    """Each item's rank in each sample. Equal values share the mean of their ranks."""
    order = np.argsort(values)
    below = np.pad(draws[:, order].cumsum(1), ((0, 0), (1, 0)))
    first, last = (np.searchsorted(values[order], values, side) for side in ("left", "right"))
    return (below[:, first] + below[:, last]) / 2
