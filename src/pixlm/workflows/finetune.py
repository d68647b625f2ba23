"""Training a model for a labelled task: `pixlm finetune`."""

from collections.abc import Mapping, Sequence
from typing import Any, Unpack, cast

from pixlm.checkpoint import model_identity, open_model
from pixlm.errors import PixlmError
from pixlm.families import is_preset
from pixlm.files import PathLike, expand_home
from pixlm.nn.base import Fonts, Rendering
from pixlm.report.summaries import run_summary
from pixlm.results import RunResults, displayable
from pixlm.run_folder import refuse_occupied, results_header
from pixlm.sections import seen_section
from pixlm.tasks.choosing import read_labelled
from pixlm.tasks.reading import TaskOptions, Tasks, task_name, task_paths
from pixlm.tasks.sampling import Sampling
from pixlm.train.settings import TrainingOptions
from pixlm.workflows.arguments import listed
from pixlm.workflows.finetuning_plan import FinetuningPlan
from pixlm.workflows.run import open_run


def finetune(
    model: PathLike | None,
    task: Tasks,
    out: PathLike,
    *,
    model_settings: Mapping[str, Any] | None = None,
    kind: str | None = None,
    examples: int | None = None,
    folds: int | None = None,
    ignore_labels: Sequence[str] | None = None,
    text_column: str | None = None,
    label_column: str | None = None,
    label_names: Sequence[str] | str | None = None,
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
    **training: Unpack[TrainingOptions],
) -> RunResults:
    """Fine-tune a preset, a checkpoint or a Hugging Face encoder, and score it on the task's test set.

    With None, the task's kind picks the preset. A task is a path, a data frame, a dataset or a list of rows.
    Several tasks are trained jointly. `training` takes the fields of `pixlm.train.settings.TrainingConfig`. A
    checkpoint keeps its geometry: `fit`, `font_size`, `baseline` and `model_settings` concern a preset.
    Splits that the task lacks are drawn by `split_seed`, or else by `seed`. `examples` trains on that many,
    drawn by `seed`. `folds` scores by cross-validation, which is the default where a drawn test set would be
    tiny. Returns the content of `results.json`.
    """
    out = expand_home(out)
    refuse_occupied(out, "finetune", overwrite, [model, task_paths(task), fonts])
    split_seed = seed if split_seed is None else split_seed
    options = TaskOptions(split_seed, text_column, label_column, listed(ignore_labels), label_names)
    rendering = Rendering(listed(fonts), layout, fit, font_size, baseline)
    sampling = Sampling(examples, folds, seed)
    if model is None:
        read = read_labelled(task, options, kind)
        start = open_model(model := read[0].default_preset, rendering, seed, model_settings)
        plan = FinetuningPlan(task_name(task), read, options, start, training, sampling)
    else:
        start = open_model(model, rendering, seed, model_settings)
        plan = FinetuningPlan.read(task, kind, options, start, training, sampling)
    results = results_header("finetune", model, seed)
    if rendering.geometry and not is_preset(model):
        raise PixlmError(f"Fine-tuning keeps the size and baseline of {model}. Set them with `pixlm adapt`.")
    results |= plan.check_geometry(model, rendering)
    start.history = start.history.noting(start.history.provenance.with_sources(task_paths(task)))
    identity = {"model": model_identity(start), **plan.identity()}
    with open_run(out, "finetune", identity, seed, device, overwrite) as run:
        outcome = plan.train(run, "finetuning", start, "Fine-tuning", keep_model)
        scores, sections = plan.conclude(run, "finetuned", outcome)
        results |= scores
        if start.renderer is not None:
            sections.append(seen_section(start.renderer, plan.sample, results))
        run.finish(results, lambda: sections)
    return displayable(cast(RunResults, results), run_summary, out)
