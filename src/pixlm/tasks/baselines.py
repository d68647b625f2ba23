"""What a score has to beat: models with no network, trained on the same examples."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

from pixlm.families.units.linear_path import MOST_LINEAR_WEIGHTS
from pixlm.tasks.held_out import trained_on, with_task
from pixlm.tasks.scoring import as_list, score_test_set, text_of
from pixlm.text.labelled import Example, TaskData
from pixlm.text.scripts import TSHEGS
from pixlm.text.seen import Seen
from pixlm.text.units import units

_MOST_CHARACTERS_FOR_NGRAMS = 2_000_000


def score_baselines(task: TaskData, ignored_labels: Sequence[str]) -> dict[str, dict[str, Any]]:
    majority = Counter(label for example in task.train for label in as_list(example.target)).most_common(1)[
        0
    ][0]
    predictions: dict[str, list[Any]]
    if task.kind == "classification":
        # Tuples, so that they can be a key of the cache.
        train: Any = tuple(task.train)
        test: Any = tuple(task.test)
        predictions = {
            "majority class": [majority] * len(test),
            "tf-idf": _tfidf(train, test, _units_and_pairs),
        }
        # Whole words are too rare to go by in a small task of an inflecting language.
        if sum(len(text_of(example)) for example in train) <= _MOST_CHARACTERS_FOR_NGRAMS:
            predictions["tf-idf of characters"] = _tfidf(train, test, _character_ngrams)
    else:
        predictions = {
            "majority class": [[majority] * len(example.input) for example in task.test],
            "word's commonest tag": _commonest_tags(task.train, task.test, majority),
        }
    seen = trained_on(with_task(Seen(), task), task.test, task.kind)
    return {name: score_test_set(task.test, each, seen, ignored_labels) for name, each in predictions.items()}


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


def _commonest_tags(train: Sequence[Example], test: Sequence[Example], fallback: str) -> list[list[str]]:
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for example in train:
        for word, tag in zip(example.input, example.target, strict=True):
            counts[word][tag] += 1
    commonest = {word: tags.most_common(1)[0][0] for word, tags in counts.items()}
    return [[commonest.get(word, fallback) for word in example.input] for example in test]
