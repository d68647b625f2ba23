"""The baseline of a tagging task: a linear-chain CRF over the spelling of each word and its neighbours."""

import random
import tempfile
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import accumulate

import pycrfsuite
import regex

from pixlm.tasks.labels import label_set
from pixlm.text.labelled import Example
from pixlm.text.scripts import TSHEGS

Features = Callable[[Sequence[str]], list[list[str]]]
# Training time grows with the words, and with the square of the tags. These bound it to about half a minute.
_MOST_WORDS, _MOST_TRANSITIONS = 100_000, 50_000_000
# On fewer words than this, a CRF would be a straw man.
_LEAST_SAMPLED_WORDS = 2000
_SETTINGS = {"c1": 0.1, "c2": 0.01, "max_iterations": 60, "feature.possible_transitions": True}
_SHAPE = regex.compile(r"(\p{Lu}+)|((?:[^\P{L}\p{Lu}]|\p{M})+)|(\p{N}+)")


def _shape(word: str) -> str:
    """Runs of capitals become A, of other letters a, and of digits 0."""
    return _SHAPE.sub(lambda run: "A" if run[1] else "a" if run[2] else "0", word)


def crf_features(words: Sequence[str]) -> list[list[str]]:
    """For each word: its neighbours, their pairs, and the affixes and shapes of it and the nearest two."""
    words = [word.encode(errors="replace").decode() for word in words]
    padded = ["", "", *(word.lower().rstrip("".join(TSHEGS)) or word for word in words), "", ""]
    shapes = ["", *map(_shape, words), ""]
    found = []
    for place in range(len(words)):
        window = padded[place : place + 5]
        before, word, after = window[1:4]
        features = ["bias", f"length={min(len(word), 8)}"]
        features += [f"word{offset}={each}" for offset, each in enumerate(window)]
        features += [f"pair{offset}={window[offset]} {window[offset + 1]}" for offset in range(4)]
        features += [f"shape{offset}={shapes[place + offset]}" for offset in range(3)]
        for size in range(1, min(len(word), 6) + 1):
            features += [f"prefix={word[:size]}", f"suffix={word[-size:]}"]
        features += [f"inner={word[start : start + 3]}" for start in range(1, len(word) - 3)]
        for side, each in (("before", before), ("after", after)):
            features += [f"{side} prefix={each[:3]}", f"{side} suffix={each[-2:]}", f"{side} end={each[-4:]}"]
        found.append(features)
    return found


def crf_baseline(
    train: Sequence[Example],
    test: Sequence[Example],
    features: Features = crf_features,
    most_words: int = _MOST_WORDS,
) -> dict[str, list[list[str]]]:
    """The test answers, under a name that says if only a sample was trained on. Empty with too many tags."""
    limit = min(most_words, _MOST_TRANSITIONS // len(label_set(train)) ** 2)
    shuffled = random.Random(0).sample(train, len(train))
    totals = list(accumulate(len(example.input) for example in shuffled))
    sample = [example for example, total in zip(shuffled, totals, strict=True) if total <= limit]
    whole = len(sample) == len(train)
    if not whole and (not sample or limit < _LEAST_SAMPLED_WORDS):
        return {}
    answers = _train_and_tag(
        tuple((tuple(words), tuple(tags)) for words, tags in sample),
        tuple(tuple(example.input) for example in test),
        features,
    )
    return {"CRF" if whole else f"CRF, on {limit:,} words": answers}


# A study scores one task's baselines for every condition and seed.
@lru_cache(maxsize=8)
def _train_and_tag(
    train: tuple[tuple[tuple[str, ...], tuple[str, ...]], ...],
    test: tuple[tuple[str, ...], ...],
    features: Features,
) -> list[list[str]]:
    trainer = pycrfsuite.Trainer(params=_SETTINGS, verbose=False)
    for words, tags in train:
        trainer.append(features(words), tags)
    with tempfile.TemporaryDirectory() as folder:
        trainer.train(f"{folder}/crf")
        with pycrfsuite.Tagger().open(f"{folder}/crf") as tagger:
            return [tagger.tag(features(words)) for words in test]
