"""Training a model for a labelled task: `pixlm finetune`."""

from collections.abc import Mapping, Sequence
from typing import Any

from pixlm.checkpoint import Fonts, model_identity, open_model
from pixlm.errors import PixlmError
from pixlm.families.presets import DEFAULT_PRESET, DEFAULT_TRANSLITERATOR, is_preset
from pixlm.files import PathLike
from pixlm.nn.base import Encoder, TextModel
from pixlm.nn.legibility import Geometry, choose_geometry, warn_if_illegible
from pixlm.nn.rendered import StripModel
from pixlm.report.run import seen_exhibit, write_run_report
from pixlm.run_folder import REPORT_FILE, refuse_occupied, results_header
from pixlm.tasks.reading import TaskOptions, Tasks, task_paths
from pixlm.text.labelled import TaskData
from pixlm.workflows.finetunings.base import Finetuning
from pixlm.workflows.finetunings.labelling import Labelling
from pixlm.workflows.run import open_run


def finetuning_of(model: TextModel) -> Any:
    if isinstance(model, Encoder):
        return Labelling
    # transformers takes seconds to import, and the encoders do without it.
    from pixlm.workflows.finetunings.transliterating import Transliterating

    return Transliterating


def plan_finetuning(
    task: Tasks,
    reading: TaskOptions,
    model: TextModel,
    overrides: dict[str, Any],
    data: TaskData | None = None,
) -> Finetuning:
    if model.kind == "language":
        raise PixlmError(
            "A glyph model predicts characters, and is not fine-tuned. Train it with `pixlm adapt` and no "
            "--task, then score it with `pixlm evaluate`."
        )
    kind = "transliteration" if model.kind == "transliteration" else None
    data = data or reading.read(task, kind=kind, seen=model.history.seen)
    if data.kind == "transliteration" and model.kind != data.kind:
        raise PixlmError(
            "The task holds text in two scripts, and this model gives labels. Name a DualGPT, such as the "
            "preset dualgpt-tiny."
        )
    return finetuning_of(model)(task, data, reading, model, overrides)


def finetune(
    model: PathLike | None,
    task: Tasks,
    out: PathLike,
    *,
    model_settings: Mapping[str, Any] | None = None,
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

    With None, the task's kind picks the preset.
    Several tasks are trained jointly. `training` takes the fields of `pixlm.train.settings.TrainingConfig`. A
    checkpoint keeps its geometry: `fit`, `font_size`, `baseline` and `model_settings` concern a preset.
    Splits that the task lacks are drawn by `split_seed`, or else by `seed`. Returns the content of
    `results.json`.
    """
    refuse_occupied(out, "finetune", overwrite, [model, task_paths(task), fonts])
    reading = TaskOptions(
        seed if split_seed is None else split_seed, text_column, label_column, [*(ignore_labels or ())]
    )
    data = None
    if model is None:
        data = reading.read(task)
        model = DEFAULT_TRANSLITERATOR if data.kind == "transliteration" else DEFAULT_PRESET
    start = open_model(model, fonts, layout, seed, model_settings)
    plan = plan_finetuning(task, reading, start, training, data)
    results = results_header("finetune", model, seed)
    geometry = Geometry(fit, font_size, baseline)
    if is_preset(model):
        assert isinstance(start, StripModel)
        results["fit"] = choose_geometry(start, plan.sample, True, geometry)
    elif geometry.given:
        raise PixlmError(f"Fine-tuning keeps the size and baseline of {model}. Set them with `pixlm adapt`.")
    elif fit and isinstance(start, StripModel):
        warn_if_illegible(start, plan.sample)
    with open_run(
        out, "finetune", {"model": model_identity(start), **plan.identity()}, seed, device, overwrite
    ) as run:
        scores, exhibits = plan.finetune(run, start, keep_model)
        results |= scores
        if run.writes:
            seen = (
                [seen_exhibit(start.renderer, plan.sample, results)] if isinstance(start, StripModel) else []
            )
            write_run_report(run.folder / REPORT_FILE, results, exhibits + seen)
        run.finish(results)
    return results
