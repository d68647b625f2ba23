"""Training a model for a labelled task: `pixlm finetune`."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from pixlm.errors import PixlmError
from pixlm.files import PathLike, write_json
from pixlm.models.base import TextModel
from pixlm.models.checkpoint import TASK_FOLDER, Fonts, model_identity, open_model
from pixlm.models.config import is_preset
from pixlm.models.linear_path import LinearPath
from pixlm.models.rendered import RenderedModel
from pixlm.models.unit import UnitModel
from pixlm.report.run import write_run_report
from pixlm.tasks.baselines import score_baselines
from pixlm.tasks.blend import add_linear_path, score_paths
from pixlm.tasks.scoring import marks_entities, text_keys, text_of
from pixlm.tasks.supervised import Supervised, label_set, require_labels
from pixlm.text.scripts import code_points
from pixlm.train.settings import Stage, training_for
from pixlm.workflows.evaluate import TaskReading, examples_digest, score_model
from pixlm.workflows.legibility import choose_geometry, count_unseen, require_glyphs, warn_if_illegible
from pixlm.workflows.run import PREDICTIONS_FILE, REPORT_FILE, Run, open_run, refuse_occupied, results_header

log = logging.getLogger(__name__)

_FIT_SAMPLE_CHARACTERS = 1_000_000


class Finetuning:
    """A task and its settings, checked before any training starts."""

    def __init__(
        self, name: PathLike, reading: TaskReading, model: TextModel, overrides: dict[str, Any]
    ) -> None:
        self.name, self.reading = Path(name).resolve().name, reading
        self.ignore_labels = reading.ignore_labels
        self.data = data = reading.read(name)
        self.labels = label_set(data.train)
        if set(self.labels) == set(model.labels):
            # In the model's own order, so that its head is kept.
            self.labels = model.labels
        if len(self.labels) < 2:
            raise PixlmError(f"The training examples of {name} have one label, and a task needs two or more.")
        require_labels(data, self.ignore_labels)
        stage: Stage = "entities" if data.kind == "tagging" and marks_entities(self.labels) else data.kind
        self.settings = training_for(stage, model.preset, overrides)
        texts = [text_of(example) for example in data.train]
        self.sample = texts[:: 1 + sum(map(len, texts)) // _FIT_SAMPLE_CHARACTERS]
        if isinstance(model, RenderedModel):
            points = code_points("".join(self.sample))
            require_glyphs(self.name, int((~model.renderer.drawable[points]).sum()), len(points))

    def identity(self) -> dict[str, Any]:
        return {
            "task": examples_digest(self.data.train, self.data.dev, self.data.test),
            "fine-tuning settings": self.settings.deciding(),
            "ignored labels": list(self.ignore_labels),
        }

    def summary(self) -> dict[str, Any]:
        data = self.data
        return {
            "task": {
                "name": self.name,
                "kind": data.kind,
                "labels": self.labels,
                "sizes": {"train": len(data.train), "dev": len(data.dev), "test": len(data.test)},
                "skipped": data.skipped,
            },
            "baselines": score_baselines(data, self.ignore_labels),
        }

    def run(self, run: Run, stage: str, start: TextModel, title: str, keep: bool) -> dict[str, Any]:
        """Fine-tune a copy of `start`, and give its `training`, `test` scores and `predictions`."""

        def compute() -> dict[str, Any]:
            torch.manual_seed(run.seed)
            model = start.for_task(self.data.kind, self.labels, self.settings.max_length)
            objective = Supervised(
                model, self.data.train, self.data.dev, self.ignore_labels, self.settings.class_balance
            )
            unseen = count_unseen(model, "training items", objective.truncated, objective.missing)
            blended = model if isinstance(model, UnitModel) and model.kind == "classification" else None
            if blended and not self.settings.is_empty():
                # An earlier task's linear path would sway the choice of the best weights.
                blended.set_linear_path(LinearPath(0, len(self.labels)))
            training = run.train(stage, objective, self.settings, title) | unseen
            outcome: dict[str, Any] = {"training": training}
            if blended and not self.settings.is_empty():
                add_linear_path(blended, objective)
                outcome["paths"] = {
                    "blend": blended.blend.tolist(),
                    "dev": score_paths(blended, self.data.dev, self.ignore_labels),
                    "test": score_paths(blended, self.data.test, self.ignore_labels),
                }
            if keep:
                run.save(model, TASK_FOLDER, self.reading.record(self.data))
            scores, predictions = score_model(
                model, self.data.test, text_keys(self.data.train), self.ignore_labels
            )
            return outcome | {"test": scores, "predictions": predictions}

        return run.stage(stage, compute)

    def write_predictions(self, run: Run, predictions: list[Any]) -> None:
        gold = [example.target for example in self.data.test]
        write_json(run.folder / PREDICTIONS_FILE, {"gold": gold, "predicted": predictions})


def finetune(
    model: PathLike,
    task: PathLike,
    out: PathLike,
    *,
    ignore_labels: Sequence[str] | None = None,
    text_column: str | None = None,
    label_column: str | None = None,
    fonts: Fonts = None,
    layout: str | None = None,
    fit: bool = True,
    font_size: float | None = None,
    baseline: float | None = None,
    keep_model: bool = True,
    seed: int = 0,
    split_seed: int | None = None,
    device: str | None = None,
    overwrite: bool = False,
    **training: Any,
) -> dict[str, Any]:
    """Fine-tune a preset, a checkpoint or a Hugging Face encoder, and score it on the task's test set.

    `training` takes the fields of `pixlm.train.settings.Training`. A checkpoint keeps its geometry: `fit`,
    `font_size` and `baseline` concern a preset. Splits that the task lacks are drawn by `split_seed`, or else
    by `seed`. Returns the content of `results.json`.
    """
    refuse_occupied(out, overwrite, [model, task, fonts])
    reading = TaskReading(
        seed if split_seed is None else split_seed, text_column, label_column, [*(ignore_labels or ())]
    )
    start = open_model(model, fonts, layout, seed)
    plan = Finetuning(task, reading, start, training)
    results = results_header("finetune", model, seed)
    if is_preset(model):
        assert isinstance(start, RenderedModel)
        results["fit"] = choose_geometry(start, plan.sample, True, fit, font_size, baseline)
    elif font_size is not None or baseline is not None:
        raise PixlmError(f"Fine-tuning keeps the size and baseline of {model}. Set them with `pixlm adapt`.")
    elif fit and isinstance(start, RenderedModel):
        warn_if_illegible(start, plan.sample)
    with open_run(out, {"model": model_identity(start), **plan.identity()}, seed, device, overwrite) as run:
        outcome = plan.run(run, "finetuning", start, "Fine-tuning", keep_model)
        predictions = outcome.pop("predictions")
        results |= {"macro_f1": outcome["test"]["macro_f1"], **plan.summary(), "finetuned": outcome}
        if run.writes:
            plan.write_predictions(run, predictions)
            renderer = start.renderer if isinstance(start, RenderedModel) else None
            write_run_report(run.folder / REPORT_FILE, results, renderer, plan.sample)
        run.finish(results)
    return results
