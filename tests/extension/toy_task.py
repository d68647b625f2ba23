"""A task that pixlm does not have: regression on a text, scored by mean absolute error."""

from dataclasses import replace
from typing import ClassVar

import numpy as np
import torch.nn.functional as F

from pixlm.nn.encoder import LinearHead
from pixlm.tasks.stats import resampled_sums
from pixlm.tasks.supervised import EncoderTask
from pixlm.text.labelled import Example, Shape


class RatingHead(LinearHead):
    def __init__(self, width, labels, scale=1.0):
        super().__init__(width, labels)
        # A tensor that no published format has a place for.
        self.register_buffer("mean", self.bias.detach() * 0)
        self.scale = scale

    def observe(self, answers, class_balance):
        self.mean.fill_(np.mean(answers))

    def forward(self, features, word_counts=None):
        return super().forward(features)[:, 0].float() * self.scale + self.mean

    def targets(self, answers):
        return np.array(answers, np.float32)

    def loss(self, outputs, targets):
        return F.mse_loss(outputs, targets, reduction="sum")

    def decode(self, outputs, inputs):
        return [{"value": value} for value in outputs.tolist()]


class Rating(EncoderTask):
    shape, answer, head = Shape.LABELLED_TEXTS, "value", RatingHead
    metric, lower_is_better = "mae", ("mae",)
    metrics: ClassVar = {"mae": "Mean absolute error"}
    head_settings: ClassVar = {"scale": 2.0}

    def convert(self, data):
        def numbers(examples):
            return [Example(text, float(label)) for text, label in examples]

        return replace(data, train=numbers(data.train), dev=numbers(data.dev), test=numbers(data.test))

    def resample(self, gold, predicted, ignored):
        return resampled_sums(np.abs(np.subtract(gold, predicted))[:, None])[:, 0] / len(gold)

    def baselines(self, model, data):
        return {"mean": [np.mean([example.target for example in data.train])] * len(data.test)}
