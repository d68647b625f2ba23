"""Does the model choose the right one of two look-alikes in context, and better than frequency alone does?"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pixlm.families.glyph.analysis.letters import Alphabet, context_before
from pixlm.families.glyph.model import GlyphModel
from pixlm.families.glyph.multiple_choice import accuracy, choose, pick
from pixlm.tasks.stats import interval, paired_test, resampled_sums
from pixlm.text.questions import Question

_LONGEST_CONTEXT = 32
_MOST_OF_EACH = 4


def find_confusables(
    letters: Alphabet, text: str, cases: int, length: int, seed: int
) -> dict[str, list[Question]]:
    """Two sets of up to `cases` questions from the text: a letter in context, against its look-alike.

    In `running` text the commoner letter is nearly always right. In the `balanced` set each letter of a pair
    is right equally often, so that any choice which ignores the context scores exactly half.
    """
    rng = np.random.default_rng(seed)
    places = letters.places_in(text)
    positions = rng.permutation(np.flatnonzero(places >= 0))
    by_letter = positions[np.argsort(places[positions], kind="stable")]
    counts = np.bincount(places[positions], minlength=len(letters.characters))
    found_at = np.split(by_letter, counts.cumsum()[:-1])

    def question(position: int, other: int) -> Question:
        options = {each: each for each in (text[position], letters.characters[other])}
        context = context_before(text, position, min(length, _LONGEST_CONTEXT))
        return Question("", context, options, text[position])

    balanced: list[Question] = []
    pairs = np.unique(np.sort(list(enumerate(letters.look_alikes))), axis=0)
    for first, second in rng.permutation(pairs):
        size = min(counts[first], counts[second], _MOST_OF_EACH, (cases - len(balanced)) // 2)
        balanced += [question(position, second) for position in found_at[first][:size]]
        balanced += [question(position, first) for position in found_at[second][:size]]
    running = [
        question(position, int(letters.look_alikes[places[position]])) for position in positions[:cases]
    ]
    return {name: found for name, found in {"running": running, "balanced": balanced}.items() if found}


def score_confusables(
    model: GlyphModel, questions: Sequence[Question], seed: int, listed: int
) -> dict[str, Any]:
    """Accuracy beside that of always taking the commoner candidate, and the first `listed` cases in full."""
    choices = choose(model, questions, seed)
    ranks = {character: rank for rank, character in enumerate(model.vocabulary)}
    by_frequency = [
        [-np.mean([ranks.get(each, len(ranks)) for each in option]) for option in question.options.values()]
        for question in questions
    ]
    answers = np.array([question.answer for question in questions])
    right = [
        answers == choices.predicted,
        answers == pick(questions, by_frequency, seed),
        np.ones(len(answers)),
    ]
    # Cases with the same candidates are correlated, so the bootstrap resamples sets of candidates.
    sets, codes = np.unique(["/".join(sorted(each.options)) for each in questions], return_inverse=True)
    sums = resampled_sums(np.column_stack([np.bincount(codes, column) for column in right]))
    own, frequency = 100 * sums[:, :2].T / sums[:, 2]
    scores = accuracy(questions, choices.predicted)
    # A bootstrap of a few sets, or of cases that are all right, is too narrow.
    bounds = scores["interval"] + interval(own)
    cases = [
        {
            "context": question.context,
            "answer": question.answer,
            "choice": choice,
            "probabilities": {
                option: float(np.exp(value)) if set(option) <= ranks.keys() else None
                for option, value in zip(question.options, values, strict=True)
            },
        }
        for question, choice, values in zip(
            questions[:listed], choices.predicted, choices.scores, strict=False
        )
    ]
    return scores | {
        "interval": [min(bounds), max(bounds)],
        "pairs": len(sets),
        "by_frequency": float(frequency[0]),
        "gain": paired_test(frequency, own),
        **choices.counts,
        "cases": cases,
    }
