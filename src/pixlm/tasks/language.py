"""Language modelling: predicting the next character. It is learned in pre-training, from text alone."""

from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from pixlm.errors import PixlmError
from pixlm.files import PathLike
from pixlm.nn.base import TextModel
from pixlm.tasks.base import Prediction, Task
from pixlm.tasks.input_columns import file_inputs
from pixlm.tasks.inputs import as_strings
from pixlm.tasks.reading import TaskOptions, is_path
from pixlm.tasks.stats import Counts, resampled_sums
from pixlm.text.labelled import TaskSource
from pixlm.text.questions import holds_questions
from pixlm.text.sources import require_room


class LanguageModel(TextModel):
    """A model that performs this task."""

    kind = "language"

    @abstractmethod
    def predict_next(self, texts: Sequence[str], continue_by: int = 0) -> list[Prediction]: ...

    @abstractmethod
    def score_text(self, lines: Sequence[str]) -> dict[str, Any]: ...

    @abstractmethod
    def score_choices(self, task: PathLike) -> dict[str, Any]: ...


class LanguageModelling(Task):
    """Scored on running text, or zero-shot on multiple-choice questions."""

    metric, pipeline_tag, continues_text = "accuracy", "text-generation", True
    metrics: ClassVar = {"accuracy": "Accuracy", "top5": "Top-5", "perplexity": "Perplexity"}
    lower_is_better = ("perplexity",)

    def predict(self, model: LanguageModel, inputs: list[Any], **options: Any) -> list[Prediction]:
        return model.predict_next(as_strings(inputs), options.get("continue_by", 0))

    def as_line(self, prediction: Prediction) -> str:
        if "continuation" in prediction:
            return " ".join(prediction["continuation"].splitlines())
        character = prediction["label"]
        shown = ascii(character) if character.isspace() or not character.isprintable() else character
        return f"{shown}\t{prediction['scores'][character]:.3f}"

    def evaluate(self, model: LanguageModel, path: TaskSource, options: TaskOptions) -> dict[str, Any]:
        if not is_path(path):
            raise PixlmError("A glyph model is scored on a file. Name one of questions or of text.")
        if holds_questions(path):
            return {"metric": self.metric} | model.score_choices(path)
        require_room(path)
        texts = file_inputs(Path(path), options.text_column, model.history.input, keep_blank=False)
        return {"metric": self.metric, "unit": "characters of running text"} | model.score_text(list(texts))

    def resample(self, gold: Sequence[str], predicted: Sequence[str], ignored: Sequence[str]) -> Counts:
        right = np.array([[answer == choice] for answer, choice in zip(gold, predicted, strict=True)], float)
        return 100 * resampled_sums(right)[:, 0] / len(gold)
