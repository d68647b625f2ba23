"""The tf-idf features of the linear baselines for whole texts."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any

from pixlm.tasks.reading import text_of
from pixlm.text.labelled import Example
from pixlm.text.scripts import TSHEGS
from pixlm.text.units import units

# With many labels, only the commonest features are kept.
MOST_LINEAR_WEIGHTS = 1 << 25
_MOST_CHARACTERS_FOR_NGRAMS = 2_000_000


def _units_and_pairs(text: str) -> list[str]:
    # The empty feature is in every text, so that blank ones still make a vocabulary.
    # Tshegs only part syllables, and would stand between every pair.
    found = [unit for unit in units(text.casefold()) if unit not in TSHEGS]
    return ["", *found, *map(" ".join, pairwise(found))]


def character_ngrams(text: str) -> list[str]:
    words = [f" {word} " for word in text.casefold().split()]
    return [
        "",
        *(word[at : at + n] for word in words for n in range(1, 5) for at in range(len(word) - n + 1)),
    ]


def vectorizer(features: Callable[[str], list[str]], most: int | None = None) -> Any:
    from sklearn.feature_extraction.text import TfidfVectorizer

    return TfidfVectorizer(analyzer=features, sublinear_tf=True, max_features=most)


def tfidf_features(
    train: Sequence[Example], test: Sequence[Example], outputs: int
) -> Iterator[tuple[str, Any, Any]]:
    """The name of each baseline that suits the task's size, and its train and test matrices."""
    texts, kinds = list(map(text_of, train)), {"tf-idf": _units_and_pairs}
    # Whole words are too rare to go by in a small task of an inflecting language.
    if sum(map(len, texts)) <= _MOST_CHARACTERS_FOR_NGRAMS:
        kinds["tf-idf of characters"] = character_ngrams
    for name, features in kinds.items():
        fitted = vectorizer(features, MOST_LINEAR_WEIGHTS // outputs)
        yield name, fitted.fit_transform(texts), fitted.transform(map(text_of, test))
