"""Choosing among options by likelihood, zero-shot, and scoring the choices beside chance."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pixlm.families.glyph.network import GlyphNetwork
from pixlm.families.glyph.next_character import log_probabilities
from pixlm.families.glyph.scores import wilson
from pixlm.files import PathLike
from pixlm.tasks.held_out import split_by_seen
from pixlm.text.questions import Question, read_questions

log = logging.getLogger(__name__)

OptionScores = NDArray[np.float64]
# The same text scores a little differently in batches of different shapes.
_TIE = 1e-5


@dataclass
class Choices:
    """A model's answers to multiple-choice questions, with counts of ties and of cut or unknown text."""

    scores: list[OptionScores]  # for each question, each option's mean log-probability a character
    predicted: list[str]
    counts: dict[str, int]


def choose(model: GlyphNetwork, questions: Sequence[Question], seed: int = 0) -> Choices:
    """The option whose characters have the highest mean log-probability after the question."""
    rows = [(each.context, option) for each in questions for option in each.options.values()]
    values = iter(log_probabilities(model, [context for context, _ in rows], [option for _, option in rows]))
    vocabulary = set(model.vocabulary[1:])
    scores = []
    for question in questions:
        known = [np.array([each in vocabulary for each in option]) for option in question.options.values()]
        scores.append(_option_scores([next(values) for _ in known], known))
    # An option's last character is predicted, and never read.
    longest = [len(each.context) + max(map(len, each.options.values())) - 1 for each in questions]
    counts = {
        "tied": sum(len(_best(each)) > 1 for each in scores),
        "truncated": sum(length > model.max_length for length in longest),
        "options_with_unknown": sum(not vocabulary.issuperset(option) for _, option in rows),
    }
    return Choices(scores, pick(questions, scores, seed), counts)


def _option_scores(values: list[Any], known: list[NDArray[np.bool_]]) -> OptionScores:
    """The mean log-probability of each option's characters.

    The unknown class covers many characters, so its probability would overrate each. An unknown character
    counts instead as less likely than every known one in the question's options.
    """
    floor = np.concatenate(values)[np.concatenate(known)].min(initial=0) - 1
    return np.array(
        [np.where(*pair, floor).mean(dtype=np.float64) for pair in zip(known, values, strict=True)]
    )


def _best(scores: OptionScores) -> NDArray[np.intp]:
    return np.flatnonzero(scores >= scores.max() - _TIE)


def pick(questions: Sequence[Question], scores: Sequence[Any], seed: int = 0) -> list[str]:
    """The name of each question's best option. Ties are broken at random, to favour no position."""
    rng = np.random.default_rng(seed)
    return [
        list(question.options)[rng.choice(_best(np.asarray(each)))]
        for question, each in zip(questions, scores, strict=True)
    ]


def accuracy(questions: Sequence[Question], predicted: Sequence[str]) -> dict[str, Any]:
    """With Wilson's 95% interval, which unlike a bootstrap's holds for twenty questions, or none right."""
    right = sum(question.answer == choice for question, choice in zip(questions, predicted, strict=True))
    return {
        "accuracy": 100 * right / len(questions),
        "interval": wilson(right / len(questions), len(questions)),
        "chance": float(np.mean([100 / len(question.options) for question in questions])),
        "items": len(questions),
    }


def by_subject(questions: Sequence[Question], predicted: Sequence[str]) -> dict[str, dict[str, Any]]:
    places = defaultdict(list)
    for place, question in enumerate(questions):
        places[question.subject].append(place)
    return {
        subject: accuracy([questions[place] for place in own], [predicted[place] for place in own])
        for subject, own in places.items()
    }


def score_choices(network: GlyphNetwork, task: PathLike) -> dict[str, Any]:
    """Zero-shot accuracy, overall and by subject, beside chance and always taking the longest option."""
    questions, split = read_questions(task)
    choices = choose(network, questions)
    if unknown := choices.counts["options_with_unknown"]:
        log.warning(
            "%s of %s options have characters outside the model's vocabulary, which count against them.",
            *(f"{unknown:,}", f"{sum(len(each.options) for each in questions):,}"),
        )
    scores = accuracy(questions, choices.predicted)
    bounds = scores.pop("interval")
    # A mean over characters tends to rise with length, and so does an option's chance of being the answer.
    longest = pick(questions, [[len(option) for option in each.options.values()] for each in questions])
    seen = network.history.seen
    scores |= split_by_seen(
        seen.pretrained_on([each.context for each in questions]) if seen else None,
        lambda rest: accuracy([questions[n] for n in rest], [choices.predicted[n] for n in rest]),
    )
    return {
        **scores,
        "intervals": {"accuracy": bounds},
        "longest_option": accuracy(questions, longest)["accuracy"],
        "split": split,
        **choices.counts,
        "by_subject": by_subject(questions, choices.predicted),
        "gold": [each.answer for each in questions],
        "predicted": choices.predicted,
    }
