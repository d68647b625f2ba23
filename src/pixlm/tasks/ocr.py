"""Optical character recognition: reading a picture of one printed line as Unicode text."""

from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import regex
from numpy.typing import NDArray

from pixlm.errors import PixlmError
from pixlm.files import PathLike
from pixlm.nn.base import TextModel
from pixlm.render.pictures import read_grey
from pixlm.sections import ReportSection
from pixlm.tasks.base import LabelledTask, Prediction, Predictions, Target
from pixlm.tasks.inputs import as_picture, is_picture
from pixlm.tasks.reading import TaskOptions
from pixlm.tasks.stats import Counts, with_intervals
from pixlm.tasks.text_scoring import corpus_score, resampled
from pixlm.text.labelled import Example, Shape, TaskData
from pixlm.text.normalization import normalize
from pixlm.train.settings import TrainingConfig

_SHOWN_EXAMPLES, _PICTURES_AT_ONCE = 8, 256
# Print does not show clearly where a space is, so neither score counts spaces.
_UNSCORED = {
    "cer": regex.compile(r"[^\p{L}\p{M}\p{N}]"),
    "cer_with_punctuation": regex.compile(r"[\p{Z}\p{C}]"),
}
# Labels are taken to be in another script if the reader knows fewer of their letters than this.
_LEAST_KNOWN = 0.5
LEAST_CONFIDENCE = 0.5


class LineReader(TextModel):
    """A model that performs this task."""

    kind = "ocr"
    # All that it can write. A symbol is one character or a few.
    symbols: list[str]

    @abstractmethod
    def read(self, images: Sequence[NDArray[np.uint8]]) -> list[dict[str, Any]]:
        """Read grey pictures of one line each, of any size, with dark ink on light paper.

        Each gives `script` (Unicode), `text` (Latin where the script has rules, else the same) and
        `confidence`, from 0 to 1.
        """


def is_doubtful(reading: Prediction) -> bool:
    return bool(reading["confidence"] < LEAST_CONFIDENCE)


def scored(texts: Sequence[str], metric: str = "cer") -> list[str]:
    """The characters of each text that count towards a metric."""
    return [_UNSCORED[metric].sub("", normalize("NFC", text)) for text in texts]


def error_rate(gold: Sequence[str], predicted: Sequence[str]) -> float:
    """The main metric, with no interval."""
    return corpus_score("cer", scored(gold), scored(predicted))


class Recognition(LabelledTask):
    """Scored by the edits for each 100 letters, marks and digits of the reference."""

    shape, answer, metric = Shape.PICTURED_TEXTS, "script", "cer"
    metrics: ClassVar = {"cer": "CER", "cer_with_punctuation": "CER with punctuation"}
    lower_is_better = tuple(metrics)
    default_preset, pipeline_tag = "reader", "image-to-text"
    reads_pictures = reads_pages = True
    # Every letter of a line counts towards its score.
    least_test_items = 10

    def text_of(self, example: Example) -> str:
        return str(example.target)

    def check(self, name: str, data: TaskData, options: TaskOptions, settings: TrainingConfig) -> None:
        if settings.class_balance or settings.max_length:
            raise PixlmError("A reader has no class_balance or max_length. Leave them out.")

    def require_comparable(self, model: LineReader, data: TaskData, path: PathLike) -> None:
        letters = "".join(scored([each.target for each in (*data.train, *data.dev, *data.test)]))
        known = set("".join(model.symbols))
        if sum(letter in known for letter in letters) < _LEAST_KNOWN * len(letters):
            raise PixlmError(
                f"The texts of {path} are not in the script that this reader learned. Give each line "
                "as it is printed, in Unicode; `pixlm aksara` writes Latin text in a script."
            )

    def as_inputs(self, model: LineReader, inputs: list[Any]) -> list[Any]:
        pictures = list(map(as_picture, inputs))
        for number, item in enumerate(pictures, 1):
            if not is_picture(item):
                raise PixlmError(
                    f"Input {number} is no picture, and a reader reads only pictures. Use --image."
                )
        return pictures

    def infer(self, model: LineReader, inputs: Sequence[Any]) -> Predictions:
        items: list[Prediction] = []
        for start in range(0, len(inputs), _PICTURES_AT_ONCE):
            items += model.read(list(map(read_grey, inputs[start : start + _PICTURES_AT_ONCE])))
        none = np.zeros(len(items), np.int64)
        return Predictions(items, none, none)

    def as_line(self, prediction: Prediction) -> str:
        return str(prediction["text"]) + "\tdoubtful" * is_doubtful(prediction)

    def score(self, gold: Sequence[str], predicted: Sequence[str], ignored: Sequence[str]) -> dict[str, Any]:
        values = {name: self.led_by(name).resample(gold, predicted, ignored) for name in self.metrics}
        return with_intervals(values, len(gold))

    def resample(self, gold: Sequence[str], predicted: Sequence[str], ignored: Sequence[str]) -> Counts:
        return resampled("cer", scored(gold, self.metric), scored(predicted, self.metric))

    def baselines(self, model: LineReader, data: TaskData) -> dict[str, list[Target]]:
        # A resumed `adapt` has only the untrained preset at hand.
        if not model.history.seen:
            return {}
        found = self.infer(model, [each.input for each in data.test])
        return {"the reader before fine-tuning": [each[self.answer] for each in found.items]}

    def sections(
        self, data: TaskData, outcome: dict[str, Any], predicted: list[Target]
    ) -> list[ReportSection]:
        pictures = [
            (read_grey(each.input), f"{Path(str(each.input)).name}  Label: {each.target}  Read: {text}")
            for each, text in zip(data.test[:_SHOWN_EXAMPLES], predicted, strict=False)
        ]
        return [ReportSection("The first test items", pictures=pictures)]
