"""Scoring a glyph model on multiple-choice questions: `pixlm evaluate MODEL --task FOLDER`."""

import logging
from typing import Any

from pixlm.families.glyph.model import GlyphModel
from pixlm.families.glyph.multiple_choice import accuracy, by_subject, choose, pick
from pixlm.files import PathLike
from pixlm.tasks.held_out import split_by_seen
from pixlm.text.questions import read_questions

log = logging.getLogger(__name__)


def score_choices(network: GlyphModel, task: PathLike) -> dict[str, Any]:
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
        "metric": "accuracy",
        **scores,
        "intervals": {"accuracy": bounds},
        "longest_option": accuracy(questions, longest)["accuracy"],
        "split": split,
        **choices.counts,
        "by_subject": by_subject(questions, choices.predicted),
        "gold": [each.answer for each in questions],
        "predicted": choices.predicted,
    }
