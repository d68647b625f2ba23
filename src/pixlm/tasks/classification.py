"""Classification: a label for each text, or for each pair of texts."""

import warnings
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any, cast

from torch import Tensor

from pixlm.nn.encoder import Encoder
from pixlm.tasks.base import Prediction, Target
from pixlm.tasks.labels import LabelTask, SoftmaxHead, commonest_label
from pixlm.tasks.reading import text_of
from pixlm.text.labelled import Example, Shape, TaskData
from pixlm.text.scripts import TSHEGS
from pixlm.text.units import units

# With many labels, only the commonest features are kept.
MOST_LINEAR_WEIGHTS = 1 << 25
_MOST_CHARACTERS_FOR_NGRAMS = 2_000_000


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
        answers = {
            "majority class": [commonest_label(train)] * len(test),
            "tf-idf": _tfidf(train, test, _units_and_pairs),
        }
        # Whole words are too rare to go by in a small task of an inflecting language.
        if sum(len(text_of(example)) for example in train) <= _MOST_CHARACTERS_FOR_NGRAMS:
            answers["tf-idf of characters"] = _tfidf(train, test, _character_ngrams)
        return answers


def _units_and_pairs(example: Example) -> list[str]:
    # The empty feature is in every text, so that blank ones still make a vocabulary.
    # Tshegs only part syllables, and would stand between every pair.
    found = [unit for unit in units(text_of(example).casefold()) if unit not in TSHEGS]
    return ["", *found, *map(" ".join, pairwise(found))]


def _character_ngrams(example: Example) -> list[str]:
    words = [f" {word} " for word in text_of(example).casefold().split()]
    return [
        "",
        *(word[at : at + n] for word in words for n in range(1, 5) for at in range(len(word) - n + 1)),
    ]


# A study scores one task's baselines for every condition and seed.
@lru_cache(maxsize=8)
def _tfidf(
    train: tuple[Example, ...], test: tuple[Example, ...], features: Callable[[Example], list[str]]
) -> list[str]:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC

    most = MOST_LINEAR_WEIGHTS // len({example.target for example in train})
    vectorizer = TfidfVectorizer(analyzer=features, sublinear_tf=True, max_features=most)
    model = make_pipeline(vectorizer, LinearSVC(class_weight="balanced", random_state=0))
    with warnings.catch_warnings(action="ignore"):
        model.fit(train, [example.target for example in train])
    return model.predict(test).tolist()
