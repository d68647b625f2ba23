"""Fine-tuning a DualGPT to read a script into Latin."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np

from pixlm.errors import PixlmError
from pixlm.families.dualgpt.model import DualGPT
from pixlm.families.dualgpt.objectives import ImageToText, Pair
from pixlm.families.dualgpt.preparation import choose_tokenizer, drop_too_long, learn_lines
from pixlm.families.dualgpt.reading import transliterate
from pixlm.nn.legibility import count_unfinished, count_unseen, require_drawable
from pixlm.report.run import ReportSection
from pixlm.tasks.held_out import split_by_seen
from pixlm.tasks.inputs import refuse_pictures
from pixlm.tasks.reading import TaskOptions, Tasks
from pixlm.tasks.scoring import Counts
from pixlm.tasks.text_scoring import resampled, score_texts
from pixlm.text.aksara import detect_script
from pixlm.text.aksara.script import BUILT_IN
from pixlm.text.labelled import Example, TaskData
from pixlm.text.seen import Flags
from pixlm.train.defaults import training_for
from pixlm.workflows.finetunings.base import Finetuning
from pixlm.workflows.run import Run

log = logging.getLogger(__name__)

_SHOWN = 8
_MOST_WITH_RULES = 0.9


def as_pairs(examples: Sequence[Example]) -> list[Pair]:
    return [(str(example.input), str(example.target)) for example in examples]


class Transliterating(Finetuning):
    metric = "chrf"
    gold: list[Any]

    def __init__(
        self, task: Tasks, data: TaskData, reading: TaskOptions, model: DualGPT, overrides: dict[str, Any]
    ) -> None:
        super().__init__(task, data, reading)
        refuse_pictures([example.input for example in data.train], self.name)
        self.settings = training_for("transliteration", model.preset, overrides)
        if reading.ignore_labels or self.settings.class_balance or self.settings.max_length:
            raise PixlmError(
                "Transliteration has no labels, class_balance or max_length. Leave them out; a preset's "
                "lengths are --model-set max_patches and max_tokens."
            )
        # A key map's script cannot be told from the text.
        self.key_map = model.script if model.script and model.script.name not in BUILT_IN else None
        require_drawable(self.name, model, self.sample)

    def train(self, run: Run, stage: str, start: DualGPT, title: str) -> tuple[DualGPT, dict[str, Any]]:
        model, pairs = start.copy(), as_pairs(self.data.train)
        choose_tokenizer(model, pairs)
        pairs, counts = drop_too_long(model, pairs, self.name)
        if not self.settings.is_empty():
            learn_lines(model, pairs)
        objective = ImageToText(model, pairs, as_pairs(self.data.dev))
        tokenizer = {"kind": objective.tokenizer.kind, "size": objective.tokenizer.size}
        return model, {
            "training": run.train(stage, objective, self.settings, title) | counts,
            "tokenizer": tokenizer,
        }

    @staticmethod
    def score(
        model: DualGPT, test: list[Example], seen: Flags | None, ignore_labels: Sequence[str]
    ) -> tuple[dict[str, Any], list[Any]]:
        tokenizer, gold = model.require_tokenizer(), [latin for _, latin in as_pairs(test)]
        readings = transliterate(model, [example.input for example in test])
        predicted = readings.texts
        scores = {"metric": Transliterating.metric, **score_texts(gold, predicted)}
        # As the published code scores: what the tokenizer cannot spell drops out of the reference too.
        scores["against_decoded_ids"] = score_texts(tokenizer.decode(tokenizer.encode(gold)), predicted)
        scores |= split_by_seen(
            seen, lambda rest: score_texts([gold[n] for n in rest], [predicted[n] for n in rest])
        )
        scores |= count_unseen(model, "test items", np.zeros_like(readings.missing), readings.missing)
        scores |= {"unfinished": count_unfinished(readings.unfinished), "signature": model.renderer.signature}
        return scores, predicted

    def resampled(self, predicted: list[Any]) -> Counts:
        return resampled(self.metric, self.gold, [predicted])

    def baselines(self) -> dict[str, dict[str, Any]]:
        """The rules read code points and no pixels, so on their own pairs they mark the ceiling."""
        texts = [written for written, _ in as_pairs(self.data.test)]
        scripts = [detect_script([text]) or self.key_map for text in texts]
        if sum(map(bool, scripts)) < _MOST_WITH_RULES * len(scripts):
            return {}
        read = [
            script.to_latin(text) if script else text for script, text in zip(scripts, texts, strict=True)
        ]
        return {"rules, from code points": score_texts(self.gold, read)}

    def exhibits(self, outcome: dict[str, Any], predicted: list[Any]) -> list[ReportSection]:
        rows = [
            [*pair, reading]
            for pair, reading in zip(as_pairs(self.data.test[:_SHOWN]), predicted, strict=False)
        ]
        return [
            ReportSection(
                "The first test items",
                table=[["Text", "Reference", "The model's reading"], *rows],
                text_columns=3,
            )
        ]
