"""Classification: a label for each text, or for each pair of texts."""

import warnings
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, cast

from torch import Tensor

from pixlm.nn.encoder import Encoder
from pixlm.tasks.base import Prediction, Target
from pixlm.tasks.labels import LabelTask, SoftmaxHead, commonest_label
from pixlm.tasks.tfidf import tfidf_features
from pixlm.text.labelled import Example, Shape, TaskData


class ClassifierHead(SoftmaxHead):
    """Gives the likeliest label of a text, and the probability of each."""

    def decode(self, outputs: Tensor, inputs: Sequence[Any]) -> list[Prediction]:
        probabilities = outputs.cpu().double().softmax(1)
        return [
            {"label": self.labels[best], "scores": dict(zip(self.labels, row, strict=True))}
            for best, row in zip(probabilities.argmax(1).tolist(), probabilities.tolist(), strict=True)
        ]


class Classification(LabelTask):
    """Its baselines are the majority class and linear SVMs over tf-idf features."""

    shape, answer, head = Shape.LABELLED_TEXTS, "label", ClassifierHead

    def as_line(self, prediction: Prediction) -> str:
        return f"{prediction['label']}\t{prediction['scores'][prediction['label']]:.3f}"

    def baselines(self, model: Encoder, data: TaskData) -> dict[str, list[Target]]:
        # Tuples, so that they can be a key of the cache.
        train, test = cast(tuple[Any, Any], (tuple(data.train), tuple(data.test)))
        return {"majority class": [commonest_label(train)] * len(test)} | _svms(train, test)


# A study scores one task's baselines for every condition and seed.
@lru_cache(maxsize=4)
def _svms(train: tuple[Example, ...], test: tuple[Example, ...]) -> dict[str, list[str]]:
    from sklearn.svm import LinearSVC

    svm, labels = LinearSVC(class_weight="balanced", random_state=0), [example.target for example in train]
    with warnings.catch_warnings(action="ignore"):
        return {
            name: svm.fit(known, labels).predict(unknown).tolist()
            for name, known, unknown in tfidf_features(train, test, len(set(labels)))
        }
