"""The main job, a text file in and an adapted and evaluated model out: `pixlm adapt`."""

import copy
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from pixlm.checkpoint import Fonts, load_checkpoint, model_identity, open_model
from pixlm.errors import PixlmError
from pixlm.families.blocks import Blocks
from pixlm.families.presets import DEFAULT_PRESET, is_preset
from pixlm.families.pretraining import PretrainingData, Request
from pixlm.files import PathLike
from pixlm.nn.base import TextModel
from pixlm.nn.devices import pick_device
from pixlm.nn.legibility import Geometry
from pixlm.nn.rendered import StripEncoder
from pixlm.report.run import ReportSection, write_run_report
from pixlm.run_folder import ADAPTED_FOLDER, REPORT_FILE, refuse_occupied, results_header
from pixlm.tasks.reading import TaskOptions, Tasks
from pixlm.text.sources import Source, as_paths_if_files
from pixlm.train.defaults import training_for
from pixlm.workflows.finetune import plan_finetuning
from pixlm.workflows.run import open_run

# Each holds a file open, and macOS allows a process 256.
_MOST_CORPORA = 200


def adapt(
    corpus: Source | Mapping[str, Source],
    out: PathLike,
    *,
    start: PathLike = DEFAULT_PRESET,
    model_settings: Mapping[str, Any] | None = None,
    blocks: Sequence[int | None] | None = None,
    column: str | None = None,
    hold_out: Sequence[str] = (),
    task: Tasks | None = None,
    finetuning: Mapping[str, Any] | None = None,
    ignore_labels: Sequence[str] | None = None,
    text_column: str | None = None,
    label_column: str | None = None,
    fonts: Fonts = None,
    layout: str | None = None,
    fit: bool = True,
    font_size: float | None = None,
    baseline: float | None = None,
    seed: int = 0,
    split_seed: int | None = None,
    device: str | None = None,
    overwrite: bool = False,
    dry_run: bool = False,
    note: str | None = None,
    **training: Any,
) -> dict[str, Any]:
    """Pre-train `start` on a corpus. With a `task`, also fine-tune before and after, and compare.

    A list of `Path`s, or a mapping from names to sources, is a mix of corpora, and `blocks` gives each a
    budget. `training` and `finetuning` take the fields of `pixlm.train.settings.TrainingConfig`, and
    `model_settings` those of a preset's configuration. A `font_size` or `baseline` takes the place of the
    fit. What is held out is drawn by `split_seed`, or else by `seed`. A `dry_run` checks everything and
    writes nothing. `note` heads the report. Lines that hold a text of `hold_out` are left out, as are
    those that hold the task's dev and test texts. Returns the content of `results.json`.
    """
    sources = _name_sources(corpus, blocks)
    refuse_occupied(out, "adapt", overwrite, [start, task, fonts, *sources.values()])
    model = open_model(start, fonts, layout, seed, model_settings)
    material_of = _material_for(model, start)
    settings = training_for("pretraining", model.preset, training)
    split_seed = seed if split_seed is None else split_seed
    plan = None
    if task is not None:
        reading = TaskOptions(split_seed, text_column, label_column, [*(ignore_labels or ())])
        plan = plan_finetuning(task, reading, model, dict(finetuning or {}))
    elif ignore_labels or text_column or label_column or (finetuning or {}).keys() - {"tracker"}:
        raise PixlmError("Options of a task were given, but no task. Add --task, or leave them out.")

    # The "before" score keeps a checkpoint's geometry. A preset has none of its own, and takes the adapted
    # model's, so that the comparison isolates what pre-training adds.
    unadapted = copy.deepcopy(model) if plan and not is_preset(start) else None
    budgets = list(blocks or [None] * len(sources))
    geometry = Geometry(fit, font_size, baseline)
    request = Request(
        sources,
        budgets,
        column,
        settings,
        geometry,
        split_seed,
        is_preset(start),
        plan.data if plan else None,
        hold_out,
    )
    material = material_of(model, request)
    if plan and not unadapted:
        unadapted = copy.deepcopy(model)
    results = results_header("adapt", start, seed) | {"note": note} | material.results
    if dry_run:
        return results
    identity = {
        "model": model_identity(model),
        "corpora": material.identity,
        "pre-training settings": settings.result_affecting(),
        **({} if split_seed == seed else {"split seed": split_seed}),
        **(plan.identity() if plan else {"task": None}),
    }
    with open_run(out, "adapt", identity, seed, device, overwrite) as run:

        def pretrain() -> dict[str, Any]:
            summary = run.train("pretraining", material.objective(model), settings, "Pre-training")
            if not settings.is_empty():
                model.history = model.history.after(
                    material.added_to(model.history.seen), material.sample, column
                )
            run.save(model, ADAPTED_FOLDER)
            return summary

        results["pretraining"] = run.stage("pretraining", pretrain)
        # From disk, because a resumed run may have pre-trained in an earlier process.
        adapted = load_checkpoint(run.saved(ADAPTED_FOLDER))
        results |= run.stage(
            "conclusion", lambda: material.conclude(adapted.to(pick_device(device)), results)
        )
        exhibits: list[ReportSection] = []
        if plan and unadapted:
            scores, exhibits = plan.compare(run, unadapted, adapted)
            results |= scores
        if run.writes:
            write_run_report(
                run.folder / REPORT_FILE, results, exhibits + material.exhibits(adapted, results)
            )
        run.finish(results)
    return results


def _material_for(model: TextModel, start: PathLike) -> Callable[[Any, Request], PretrainingData]:
    if model.kind == "language":
        from pixlm.families.glyph.pretrain import Sequences

        return Sequences
    if model.kind == "transliteration":
        from pixlm.families.dualgpt.pretrain import Pairs

        return Pairs
    if not isinstance(model, StripEncoder):
        raise PixlmError(f"{start} reads tokens, not pixels. It can be fine-tuned, but not adapted.")
    if model.kind != "pretraining":
        raise PixlmError(
            f"{start} is fine-tuned, and has no decoder. Start from the model that it came from."
        )
    return Blocks


def _name_sources(
    corpus: Source | Mapping[str, Source], blocks: Sequence[int | None] | None
) -> dict[str, Source]:
    sources: dict[str, Source]
    if isinstance(corpus, str | Path):
        corpus = [Path(corpus)]
    corpus = as_paths_if_files(corpus)
    if isinstance(corpus, Mapping):
        sources = dict(corpus)
    elif isinstance(corpus, list | tuple) and corpus and all(isinstance(item, Path) for item in corpus):
        names = [Path(path).name or str(path) for path in corpus]
        sources = dict(zip(names if len(set(names)) == len(names) else map(str, corpus), corpus, strict=True))
    else:
        sources = {"corpus": corpus}
    if len(sources) > _MOST_CORPORA:
        raise PixlmError(
            f"Each path is a corpus of its own, and {len(sources):,} are over the limit of {_MOST_CORPORA}. "
            "To read many files as one corpus, name their folder, or put the pattern in quotes."
        )
    if blocks and len(blocks) != len(sources):
        raise PixlmError(
            f"There are {len(sources)} corpora and {len(blocks)} budgets. Give --blocks once for each."
        )
    return sources
