"""Fine-tuning a DualGPT to read a script into Latin."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from pixlm.errors import PixlmError
from pixlm.models.dualgpt.model import DualGPT
from pixlm.report.run import Exhibit
from pixlm.tasks.dual import ImageToText, Pair
from pixlm.tasks.reading import TaskReading, Tasks
from pixlm.tasks.scoring import Counts, text_key, text_keys
from pixlm.tasks.text_scoring import resampled, score_texts
from pixlm.tasks.transliteration import transliterate
from pixlm.text.aksara import detect_script
from pixlm.text.aksara.script import BUILT_IN
from pixlm.text.labelled import Example, TaskData
from pixlm.text.overlap import overlap_keys
from pixlm.train.defaults import training_for
from pixlm.workflows.dualgpt import choose_tokenizer, fitting, learn_lines
from pixlm.workflows.finetunings.base import Finetuning
from pixlm.workflows.legibility import count_unfinished, count_unseen, require_drawable
from pixlm.workflows.run import Run

log = logging.getLogger(__name__)

_SHOWN = 8
_MOST_WITH_RULES = 0.9


def as_pairs(examples: Sequence[Example]) -> list[Pair]:
    return [(str(example.input), str(example.target)) for example in examples]


def unseen_by(model: DualGPT, examples: Sequence[Example]) -> list[Example]:
    return [example for example in examples if not model.has_seen(str(example.input), str(example.target))]


def _holding_out_unseen(model: DualGPT, data: TaskData) -> TaskData:
    """Splits that are ours to draw are drawn again, from the rows that the model has not trained on."""
    splits = {name: getattr(data, name) for name in data.carved}
    drawn = [example for split in splits.values() for example in split]
    if len(unseen_by(model, drawn)) == len(drawn):
        return data
    rows = [*data.train, *drawn]
    free = list({text_key(example): example for example in unseen_by(model, rows)}.values())
    if len(free) < len(splits):
        raise PixlmError(
            "The model has trained on all of this task's rows, so none can be held out. Give a folder with "
            "train, dev and test files, or run `pixlm adapt` with --task, which keeps them out."
        )
    held = {name: free[turn :: len(splits)][: len(splits[name])] for turn, name in enumerate(splits)}
    log.info(
        "The model has trained on rows of this task, so %d others are held out.", sum(map(len, held.values()))
    )
    keys = text_keys(chain(*held.values()))
    return replace(data, train=[example for example in rows if text_key(example) not in keys], **held)  # type: ignore[arg-type]


class Transliterating(Finetuning):
    metric = "chrf"
    gold: list[Any]

    def __init__(
        self, task: Tasks, data: TaskData, reading: TaskReading, model: DualGPT, overrides: dict[str, Any]
    ) -> None:
        super().__init__(task, _holding_out_unseen(model, data), reading)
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
        pairs, counts = fitting(model, pairs, self.name)
        if not self.settings.is_empty():
            learn_lines(model, pairs)
            model.tuned_on = frozenset(overlap_keys(chain(*pairs)))
        objective = ImageToText(model, pairs, as_pairs(self.data.dev))
        tokenizer = {"kind": objective.tokenizer.kind, "size": objective.tokenizer.size}
        return model, {
            "training": run.train(stage, objective, self.settings, title) | counts,
            "tokenizer": tokenizer,
        }

    @staticmethod
    def score(
        model: DualGPT, test: list[Example], trained_on: set[str], ignore_labels: Sequence[str]
    ) -> tuple[dict[str, Any], list[Any]]:
        tokenizer, gold = model.require_tokenizer(), [latin for _, latin in as_pairs(test)]
        readings = transliterate(model, [example.input for example in test])
        predicted = readings.texts
        scores = {"metric": Transliterating.metric, **score_texts(gold, predicted)}
        # As the published code scores: what the tokenizer cannot spell drops out of the reference too.
        scores["against_decoded_ids"] = score_texts(tokenizer.decode(tokenizer.encode(gold)), predicted)
        new = set(unseen_by(model, test))
        if flattering := sum(example not in new for example in test):
            log.warning("The model has trained on %d of the %d test items.", flattering, len(test))
        unseen = [
            n for n, example in enumerate(test) if example in new and text_key(example) not in trained_on
        ]
        scores["also_in_train"] = len(test) - len(unseen) if trained_on or model.seen else None
        if 0 < len(unseen) < len(test):
            scores["not_in_train"] = score_texts([gold[n] for n in unseen], [predicted[n] for n in unseen])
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

    def exhibits(self, outcome: dict[str, Any], predicted: list[Any]) -> list[Exhibit]:
        rows = [
            [*pair, reading]
            for pair, reading in zip(as_pairs(self.data.test[:_SHOWN]), predicted, strict=False)
        ]
        return [
            Exhibit(
                "The first test items",
                table=[["Text", "Reference", "The model's reading"], *rows],
                text_columns=3,
            )
        ]
