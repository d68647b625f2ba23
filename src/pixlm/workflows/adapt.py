"""The main job, a text file in and an adapted and evaluated model out: `pixlm adapt`."""

import copy
import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack, cast

from pixlm.checkpoint import load_checkpoint, model_identity, open_model
from pixlm.errors import PixlmError
from pixlm.families import DEFAULT_PRESET, get_family, is_preset
from pixlm.families.pretraining import CorpusIsTaskError, PretrainingData, Request
from pixlm.files import PathLike, expand_home, short_names
from pixlm.nn.base import PRETRAINING, Fonts, Rendering, TextModel
from pixlm.nn.devices import pick_device
from pixlm.report.summaries import run_summary
from pixlm.results import RunResults, displayable
from pixlm.run_folder import ADAPTED_FOLDER, refuse_occupied, results_header
from pixlm.tasks.reading import TaskOptions, Tasks, task_paths
from pixlm.tasks.sampling import Sampling
from pixlm.text.paths import matches
from pixlm.text.sources import Source, as_paths_if_files
from pixlm.train.settings import TrainingConfig, TrainingOptions
from pixlm.workflows.arguments import listed
from pixlm.workflows.finetuning_plan import FinetuningPlan
from pixlm.workflows.run import Run, open_run

log = logging.getLogger(__name__)

# Each holds a file open, and macOS allows a process 256.
_MOST_CORPORA = 200


def adapt(
    corpus: Source | Mapping[str, Source],
    out: PathLike,
    *,
    start: PathLike = DEFAULT_PRESET,
    model_settings: Mapping[str, Any] | None = None,
    blocks: int | Sequence[int | None] | None = None,
    column: str | None = None,
    hold_out: Sequence[str] = (),
    task: Tasks | None = None,
    finetuning: Mapping[str, Any] | None = None,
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
    seed: int = 0,
    split_seed: int | None = None,
    device: str | None = None,
    overwrite: bool = False,
    dry_run: bool = False,
    note: str | None = None,
    **training: Unpack[TrainingOptions],
) -> RunResults:
    """Pre-train `start` on a corpus. With a `task`, also fine-tune before and after, and compare.

    A list of `Path`s, or a mapping from names to sources, is a mix of corpora, and `blocks` gives each a
    budget. `training` and `finetuning` take the fields of `pixlm.train.settings.TrainingConfig`, and
    `model_settings` those of a preset's configuration. A `font_size` or `baseline` takes the place of the
    fit. What is held out is drawn by `split_seed`, or else by `seed`. A `dry_run` checks everything and
    writes nothing. `note` heads the report. Lines that hold a text of `hold_out` are left out, as are
    those that hold the task's dev and test texts, or with `folds` any of its texts. `examples` and `folds`
    are as in `finetune`. Returns the content of `results.json`.
    """
    out = expand_home(out)
    blocks = [blocks] if isinstance(blocks, int) else blocks
    sources = _name_sources(corpus, blocks)
    refuse_occupied(out, "adapt", overwrite, [start, task_paths(task), fonts, *sources.values()])
    rendering, fresh = Rendering(listed(fonts), layout, fit, font_size, baseline), is_preset(start)
    model = open_model(start, rendering, seed, model_settings)
    family = get_family(model.family)
    if not family.adapts:
        raise PixlmError(f"{start} is {family.title}. It can be fine-tuned, but not adapted.")
    if model.labels:
        raise PixlmError(
            f"{start} is fine-tuned, and has no decoder. Start from the model that it came from."
        )
    settings = family.training(PRETRAINING, model.preset, training)
    named = [*sources.values(), *task_paths(task)]
    model.history = model.history.noting(model.history.provenance.with_sources(named))
    split_seed = seed if split_seed is None else split_seed
    options = TaskOptions(split_seed, text_column, label_column, listed(ignore_labels), label_names)

    def plan_with(folds: int | None) -> FinetuningPlan | None:
        if task is None:
            return None
        return FinetuningPlan.read(
            task, kind, options, model, finetuning or {}, Sampling(examples, folds, seed)
        )

    task_options = [kind, examples, folds, ignore_labels, text_column, label_column, label_names]
    if task is None and (any(task_options) or {*(finetuning or ())} - {"tracker"}):
        raise PixlmError("Options of a task were given, but no task. Add --task, or leave them out.")
    plan = plan_with(folds)

    # The "before" score keeps a checkpoint's font size and baseline. A preset has none of its own, and takes
    # those fitted to the corpus, so that the comparison isolates what pre-training adds.
    unadapted = copy.deepcopy(model) if plan and not fresh else None
    request = Request(
        sources,
        list(blocks or [None] * len(sources)),
        column,
        settings,
        rendering,
        split_seed,
        fresh,
        task=plan.for_pretraining() if plan else None,
        hold_out=listed(hold_out),
        optional_folds=bool(plan and plan.folds and not folds) and all(map(_can_reread, sources.values())),
    )
    try:
        data = family.pretraining_data(model, request)
    except CorpusIsTaskError:
        log.info("The corpus is mostly the task's own text, so one split is drawn in place of the folds.")
        plan = plan_with(folds=1)
        request = replace(request, task=plan.for_pretraining() if plan else None, optional_folds=False)
        data = family.pretraining_data(model, request)
    if plan and not unadapted:
        unadapted = copy.deepcopy(model)
    results = results_header("adapt", start, seed) | {"note": note} | data.results
    if dry_run:
        return cast(RunResults, results)
    identity = {
        "model": model_identity(model),
        "corpora": data.identity,
        "pre-training settings": settings.result_affecting(),
        **({} if split_seed == seed else {"split seed": split_seed}),
        **(plan.identity() if plan else {"task": None}),
        # The note does not affect resuming. It tells an unfinished demo from a user's own run.
        **({"note": note} if note else {}),
    }
    with open_run(out, "adapt", identity, seed, device, overwrite) as run:
        results[PRETRAINING] = run.stage(PRETRAINING, lambda: _pretrain(run, model, data, settings, column))
        # From disk, because a resumed run may have pre-trained in an earlier process.
        adapted = load_checkpoint(run.saved(ADAPTED_FOLDER))
        results |= run.stage(
            "conclusion", lambda: _conclude(run, adapted.to(pick_device(device)), data, results)
        )
        scores, sections = plan.compare(run, unadapted, adapted) if plan and unadapted else ({}, [])
        results |= scores
        run.finish(results, lambda: sections + data.sections(adapted, results))
    return displayable(cast(RunResults, results), run_summary, out)


def _pretrain(
    run: Run, model: TextModel, data: PretrainingData, settings: TrainingConfig, column: str | None
) -> dict[str, Any]:
    """Run the family's own stages and then the training loop, and save the model."""
    stages = {}
    for name, change in data.preliminary_stages().items():
        model, stages[name] = run.change_model(name, model, change)
    summary = run.train(PRETRAINING, data.objective(model), settings, "Pre-training")
    if stages or not settings.is_empty():
        history = model.history.with_characters(data.character_counts())
        model.history = history.after(data.added_to(history.seen), data.sample, column)
        provenance = model.history.provenance.with_corpora(data.results["corpora"], data.sample)
        model.history = model.history.noting(provenance)
    run.save(model, ADAPTED_FOLDER)
    return summary | ({"stages": stages} if stages else {})


def _conclude(run: Run, model: TextModel, data: PretrainingData, results: dict[str, Any]) -> dict[str, Any]:
    """The family's further results. A model that gets test scores is saved again, with them in its card."""
    further = data.conclude(model, results)
    if "test" in further:
        name = " + ".join(corpus["name"] for corpus in results["corpora"])
        model.history = model.history.noting(model.history.provenance.with_task(name, {}, further["test"]))
        run.save(model, ADAPTED_FOLDER)
    return further


def _can_reread(source: Source) -> bool:
    """Whether it is neither an iterator nor a pipe, such as standard input or a shell's `<(...)`."""
    if isinstance(source, str | Path):
        return all(path.is_file() or path.is_dir() for path in matches(source))
    return not isinstance(source, Iterator)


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
        names = short_names(corpus)
        if len(set(names)) < len(set(corpus)):
            # Such as /data/a.txt and data/a.txt.
            names = short_names([path.resolve() for path in corpus])
        sources = dict(zip(names, corpus, strict=True))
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
