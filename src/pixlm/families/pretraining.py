"""How a family turns corpora into something to pre-train on."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import regex
from numpy.typing import NDArray

from pixlm.nn.base import Rendering
from pixlm.sections import ReportSection
from pixlm.tasks.held_out import held_out_texts
from pixlm.text.labelled import TaskData
from pixlm.text.scripts import character_counts
from pixlm.text.seen import Barred, Seen
from pixlm.text.sources import Source
from pixlm.train.objective import Objective
from pixlm.train.settings import TrainingConfig

log = logging.getLogger(__name__)

_OTHER_LETTER = regex.compile(r"[\p{L}--\p{Latin}--\p{Common}]", regex.V1)


@dataclass(frozen=True)
class Request:
    """What the user asked `adapt` for."""

    sources: dict[str, Source]
    # For each source, the most examples (blocks, pairs or sequences) to train on.
    budgets: list[int | None]
    column: str | None
    settings: TrainingConfig
    rendering: Rendering
    seed: int
    # Whether the model is a preset, with nothing learned yet.
    fresh: bool
    task: TaskData | None
    # The dev and test texts of tasks that the model will meet later.
    hold_out: Sequence[str] = ()
    # Whether the task is cross-validated only by default, so that one split may take the place of its folds.
    optional_folds: bool = False

    @property
    def barred_texts(self) -> list[str]:
        return [*self.hold_out, *(held_out_texts(self.task) if self.task else ())]

    @cached_property
    def barred(self) -> Barred | None:
        """The task's dev and test texts, which pre-training must leave out."""
        return Barred(texts) if (texts := self.barred_texts) else None

    def note_left_out(self, name: str, left_out: int, lines: int) -> None:
        """Report how many of a corpus's lines hold barred text. Call it before changing the model."""
        if self.optional_folds and 2 * left_out > lines:
            raise CorpusIsTaskError
        if left_out:
            log.info(
                "%s lines of %s, or parts of long lines, share text with the task's dev or test set and are "
                "left out.",
                f"{left_out:,}",
                name,
            )


class CorpusIsTaskError(Exception):
    """Cross-validation would hold out most of a corpus, because that is the task's own text."""


def is_mostly_latin(line: str) -> bool:
    """Whether a line is for a script's rules to write, as opposed to being in the script already."""
    return 4 * len(_OTHER_LETTER.findall(line)) <= len(line)


class PretrainingData(ABC):
    """The examples that a family has made of the corpora, and the objective that trains on them."""

    # Goes into `results.json`; `corpora` is a list with the `name` and the counts of each corpus.
    results: dict[str, Any]
    # Differs whenever the examples do, so that a run does not resume on other data.
    identity: Any
    # Some of the training text, which shows its scripts and its commonest letters.
    sample: list[str]

    @abstractmethod
    def added_to(self, seen: Seen) -> Seen:
        """What a model has seen once it has trained on this."""

    def character_counts(self) -> NDArray[np.int64]:
        """How often each code point occurs in the text, held-out parts too. It decides the saved fonts."""
        return character_counts(self.sample)

    def preliminary_stages(self) -> dict[str, Callable[[Any, Path], dict[str, Any]]]:
        """Work to do before the training loop, by name, such as filling the model's tables from counts.

        Each stage changes the model in place, may keep its own progress in the folder that it is given, and
        returns its entry in `results["pretraining"]["stages"]`. Only the main process runs it, on the CPU.
        The model is saved and loaded again after it, so a resumed run does not repeat it.
        """
        return {}

    @abstractmethod
    def objective(self, model: Any) -> Objective: ...

    def conclude(self, trained: Any, results: dict[str, Any]) -> dict[str, Any]:
        """Further results, which need the trained model."""
        return {}

    def sections(self, trained: Any, results: dict[str, Any]) -> list[ReportSection]:
        """The report's sections on the corpora and on what the model has learned."""
        return []
