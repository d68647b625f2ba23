"""Transliteration: reading text in some script, or a picture of one line of it, into Latin letters."""

import logging
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from pixlm.errors import PixlmError
from pixlm.nn.base import TextModel
from pixlm.sections import ReportSection
from pixlm.tasks.base import LabelledTask, Prediction, Predictions, Target
from pixlm.tasks.inputs import as_strings, is_picture, refuse_pictures
from pixlm.tasks.reading import TaskOptions
from pixlm.tasks.stats import Counts
from pixlm.tasks.text_scoring import resampled, score_texts
from pixlm.text.aksara import Script, detect_script
from pixlm.text.aksara.script import BUILT_IN
from pixlm.text.labelled import Example, Shape, TaskData
from pixlm.text.paired import SCRIPT_NAMES
from pixlm.train.settings import TrainingConfig

log = logging.getLogger(__name__)

_SHOWN_EXAMPLES = 8
# The rules are a baseline if they cover this share of the test set.
_LEAST_COVERED_BY_RULES = 0.9


@dataclass
class Transliterations:
    """The Latin text of each input, how many of its pieces hit the token limit, and its missing glyphs."""

    texts: list[str]
    unfinished: NDArray[np.int64]
    missing: NDArray[np.int64]


class Transliterator(TextModel):
    """A model that performs this task."""

    kind = "transliteration"
    # The rules of the script that it was trained on, if there are any.
    script: Script | None

    @abstractmethod
    def transliterate(self, inputs: Sequence[Any]) -> Transliterations:
        """A string is text in the script, and all else a picture: a `Path`, a Pillow image or an array."""

    @abstractmethod
    def as_decoded(self, texts: list[str]) -> list[str]:
        """Latin texts without whatever the model's output vocabulary cannot spell."""


def as_pairs(examples: Sequence[Example]) -> list[tuple[str, str]]:
    return [(str(example.input), str(example.target)) for example in examples]


class Transliteration(LabelledTask):
    """Scored by chrF++ against the raw reference. Its baseline is the script's rules."""

    shape, answer, metric = Shape.TEXT_PAIRS, "text", "chrf"
    metrics: ClassVar = {"chrf": "chrF++", "bleu": "BLEU", "wer": "WER", "cer": "CER"}
    lower_is_better = ("wer", "cer")
    default_preset, pipeline_tag = "dualgpt-tiny", "image-to-text"
    input_columns, reads_pictures = SCRIPT_NAMES, True
    # Every letter of a line counts towards its score.
    least_test_items = 10

    def check(self, name: str, data: TaskData, options: TaskOptions, settings: TrainingConfig) -> None:
        refuse_pictures([example.input for example in data.train], name)
        if options.ignore_labels or settings.class_balance or settings.max_length:
            raise PixlmError(
                "Transliteration has no labels, class_balance or max_length. Leave them out; a preset's "
                "lengths are --model-set max_patches and max_tokens."
            )

    def as_inputs(self, model: Transliterator, inputs: list[Any]) -> list[Any]:
        as_strings(["" if is_picture(item) else item for item in inputs])
        return inputs

    def infer(self, model: Transliterator, inputs: Sequence[Any]) -> Predictions:
        found = model.transliterate(inputs)
        items: list[Prediction] = [{"text": text} for text in found.texts]
        for number in (unfinished := np.flatnonzero(found.unfinished)):
            items[number]["unfinished"] = True
        if len(unfinished):
            counts = f"{len(unfinished):,} of {len(items):,}"
            log.warning("Generation hit the token limit before EOS on %s lines.", counts)
        return Predictions(items, np.zeros_like(found.missing), found.missing)

    def score(self, gold: Sequence[str], predicted: Sequence[str], ignored: Sequence[str]) -> dict[str, Any]:
        return score_texts(gold, predicted)

    def resample(self, gold: Sequence[str], predicted: Sequence[str], ignored: Sequence[str]) -> Counts:
        return resampled(self.metric, gold, predicted)

    def diagnose(
        self,
        model: Transliterator,
        test: list[Example],
        predictions: list[Prediction],
        ignored: Sequence[str],
    ) -> dict[str, Any]:
        # The published code scores this way, which hides what the tokenizer loses.
        decoded = model.as_decoded([str(example.target) for example in test])
        return {
            "against_decoded_ids": score_texts(decoded, [each["text"] for each in predictions]),
            "unfinished": sum("unfinished" in each for each in predictions),
        }

    def baselines(self, model: Transliterator, data: TaskData) -> dict[str, list[Target]]:
        """The rules read code points and no pixels, so on pairs that they made they mark the ceiling."""
        # The script of a user's key map cannot be detected from the text.
        key_map = model.script if model.script and model.script.name not in BUILT_IN else None
        texts = [(text, detect_script([text]) or key_map) for text, _ in as_pairs(data.test)]
        if sum(bool(script) for _, script in texts) < _LEAST_COVERED_BY_RULES * len(texts):
            return {}
        return {
            "rules, from code points": [script.to_latin(text) if script else text for text, script in texts]
        }

    def sections(
        self, data: TaskData, outcome: dict[str, Any], predicted: list[Target]
    ) -> list[ReportSection]:
        shown = zip(as_pairs(data.test[:_SHOWN_EXAMPLES]), predicted, strict=False)
        table = [["Text", "Reference", "The model's reading"], *([*pair, text] for pair, text in shown)]
        return [ReportSection("The first test items", table=table, text_columns=3)]
