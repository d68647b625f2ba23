"""The main job, a text file in and an adapted and evaluated model out: `pixlm adapt`."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pixlm.corpus.mix import Mix, Share, take_share
from pixlm.corpus.pack import MIN_BLOCK_PATCHES
from pixlm.corpus.store import SUMMARY_FILE, Corpus, StoredText, open_corpus
from pixlm.errors import PixlmError
from pixlm.files import PathLike
from pixlm.models.checkpoint import ADAPTED_FOLDER, Fonts, load_checkpoint, model_identity, open_model
from pixlm.models.config import DEFAULT_PRESET, is_preset
from pixlm.models.rendered import RenderedModel
from pixlm.models.unit import UnitModel
from pixlm.render.renderer import Renderer
from pixlm.report.run import write_run_report
from pixlm.tasks.masked_units import MaskedUnits
from pixlm.tasks.pretraining import Pretraining
from pixlm.tasks.reconstruction import Reconstruction
from pixlm.tasks.scoring import paired_test, resampled_macro_f1
from pixlm.text.sources import Source, as_paths_if_files, read_lines
from pixlm.train.settings import training_for
from pixlm.workflows.evaluate import TaskReading
from pixlm.workflows.finetune import Finetuning
from pixlm.workflows.legibility import choose_geometry, require_glyphs
from pixlm.workflows.run import REPORT_FILE, Run, open_run, refuse_occupied, results_header

log = logging.getLogger(__name__)

_FIT_SAMPLE_BYTES = 9_000_000
_MOST_SEPARATE_PATHS = 8
_PICTURES, _PICTURE_PATCHES = 4, 48


def adapt(
    corpus: Source | Mapping[str, Source],
    out: PathLike,
    *,
    start: PathLike = DEFAULT_PRESET,
    blocks: Sequence[int | None] | None = None,
    column: str | None = None,
    task: PathLike | None = None,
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
    device: str | None = None,
    overwrite: bool = False,
    note: str | None = None,
    **training: Any,
) -> dict[str, Any]:
    """Pre-train `start` on a corpus. With a `task`, also fine-tune before and after, and compare.

    A list of `Path`s, or a mapping from names to sources, is a mix of corpora, and `blocks` gives each a
    budget. `training` and `finetuning` take the fields of `pixlm.train.settings.Training`. A `font_size` or
    `baseline` takes the place of the fit. `note` heads the report. Returns the content of `results.json`.
    """
    sources = _name_sources(corpus, blocks)
    refuse_occupied(out, overwrite, [start, task, fonts, *sources.values()])
    model = _open_for_pretraining(start, fonts, layout, seed)
    settings = training_for("pretraining", model.preset, training)
    plan = None
    if task is not None:
        reading = TaskReading(seed, text_column, label_column, [*(ignore_labels or ())])
        plan = Finetuning(task, reading, model, dict(finetuning or {}))
    elif ignore_labels or text_column or label_column or (finetuning or {}).keys() - {"tracker"}:
        raise PixlmError("Options of a task were given, but no task. Add --task, or leave them out.")

    stored = {name: _store(source, column) for name, source in sources.items()}
    texts = {name: item.text if isinstance(item, Corpus) else item for name, item in stored.items()}
    missing = {name: _count_missing(name, text, model.renderer) for name, text in texts.items()}
    results = results_header("adapt", start, seed) | {"note": note}
    sample = [piece for text in texts.values() for piece in text.sample(_FIT_SAMPLE_BYTES // len(texts))]
    sample += plan.sample if plan else []
    results["fit"] = choose_geometry(model, sample, is_preset(start), fit, font_size, baseline)
    shares = [
        take_share(name, _pack(name, item, model.renderer), budget, settings.held_out_blocks, seed)
        for (name, item), budget in zip(stored.items(), blocks or [None] * len(stored), strict=True)
    ]
    mix = Mix(shares)
    if not len(mix):
        raise PixlmError(f"The corpus draws to fewer than {MIN_BLOCK_PATCHES} patches, too few to train on.")
    results["signature"] = model.renderer.signature
    results["corpora"] = [_summarise(share, missing[share.name]) for share in shares]

    identity = {
        "model": model_identity(model),
        "corpora": [(share.corpus.text.digest, len(share.train), len(share.held_out)) for share in shares],
        "pre-training settings": settings.deciding(),
        **(plan.identity() if plan else {"task": None}),
    }
    with open_run(out, identity, seed, device, overwrite) as run:

        def pretrain() -> dict[str, Any]:
            summary = run.train("pretraining", _objective(model, mix), settings, "Pre-training")
            run.save(model, ADAPTED_FOLDER)
            return summary

        results["pretraining"] = run.stage("pretraining", pretrain)
        # From disk, because a resumed run may have pre-trained in an earlier process.
        adapted = load_checkpoint(run.folder / ADAPTED_FOLDER)
        assert isinstance(adapted, RenderedModel)
        if plan:
            unadapted = _open_for_pretraining(start, fonts, layout, seed)
            # A preset has no geometry of its own, so the comparison isolates what pre-training adds.
            if is_preset(start):
                unadapted.renderer = model.renderer
            results |= _compare(run, plan, unadapted, adapted)
        if run.writes:
            samples = _samples(shares, adapted.renderer)
            write_run_report(
                run.folder / REPORT_FILE, results, adapted.renderer, samples, _objective(adapted, mix)
            )
        run.finish(results)
    return results


def _objective(model: RenderedModel, mix: Mix) -> Pretraining:
    return MaskedUnits(model, mix) if isinstance(model, UnitModel) else Reconstruction(model, mix)


def _compare(run: Run, plan: Finetuning, unadapted: RenderedModel, adapted: RenderedModel) -> dict[str, Any]:
    before = plan.run(run, "before", unadapted, "Fine-tuning before adaptation", keep=False)
    after = plan.run(run, "after", adapted, "Fine-tuning after adaptation", keep=True)
    first, second = before.pop("predictions"), after.pop("predictions")
    if run.writes:
        plan.write_predictions(run, second)
    gold = [example.target for example in plan.data.test]
    return {
        "macro_f1": after["test"]["macro_f1"],
        **plan.summary(),
        "before": before,
        "after": after,
        "gain": paired_test(
            *(resampled_macro_f1(gold, [each], plan.ignore_labels) for each in (first, second))
        ),
    }


def _open_for_pretraining(start: PathLike, fonts: Fonts, layout: str | None, seed: int) -> RenderedModel:
    model = open_model(start, fonts, layout, seed)
    if not isinstance(model, RenderedModel):
        raise PixlmError(f"{start} reads tokens, not pixels. It can be fine-tuned, but not adapted.")
    if model.kind != "pretraining":
        raise PixlmError(
            f"{start} is fine-tuned, and has no decoder. Start from the model that it came from."
        )
    return model


def _name_sources(
    corpus: Source | Mapping[str, Source], blocks: Sequence[int | None] | None
) -> dict[str, Source]:
    sources: dict[str, Source]
    if isinstance(corpus, str | Path):
        corpus = [Path(corpus)]
    corpus = as_paths_if_files(corpus)
    if isinstance(corpus, Mapping):
        sources = dict(corpus)
    elif (
        isinstance(corpus, list | tuple)
        and corpus
        and all(isinstance(item, Path) for item in corpus)
        # Many paths are the shards of one corpus, as a shell's glob gives them.
        and (blocks or len(corpus) <= _MOST_SEPARATE_PATHS)
    ):
        names = [Path(path).name or str(path) for path in corpus]
        sources = dict(zip(names if len(set(names)) == len(names) else map(str, corpus), corpus, strict=True))
    else:
        sources = {"corpus": corpus}
    if blocks and len(blocks) != len(sources):
        raise PixlmError(
            f"There are {len(sources)} corpora and {len(blocks)} budgets. Give --blocks once for each."
        )
    return sources


def _store(source: Source, column: str | None) -> Corpus | StoredText:
    if isinstance(source, str | Path) and (Path(source) / SUMMARY_FILE).is_file():
        return open_corpus(source)
    return StoredText.spool(line.text for line in read_lines(source, column))


def _count_missing(name: str, text: StoredText, renderer: Renderer) -> int:
    missing = text.count(~renderer.drawable)
    require_glyphs(name, missing, text.characters)
    if missing:
        log.warning("%s characters of %s have no glyph; `pixlm check` lists them.", f"{missing:,}", name)
    return missing


def _pack(name: str, stored: Corpus | StoredText, renderer: Renderer) -> Corpus:
    if isinstance(stored, StoredText):
        stored = Corpus.packed(stored, renderer)
    elif stored.signature != renderer.signature:
        stored = Corpus.packed(stored.text, renderer)
    summary = stored.summary
    log.info("%s: %s lines in %s blocks.", name, f"{summary['lines']:,}", f"{summary['blocks']:,}")
    if dropped := summary["short_blocks_dropped"]:
        log.warning("%s: %d blocks under %d patches are left out.", name, dropped, MIN_BLOCK_PATCHES)
    return stored


def _summarise(share: Share, missing: int) -> dict[str, Any]:
    return {
        "name": share.name,
        **share.corpus.summary,
        "train_blocks": len(share.train),
        "held_out_blocks": len(share.held_out),
        "characters_without_glyph": missing,
    }


def _samples(shares: list[Share], renderer: Renderer) -> list[str]:
    """The openings of a few blocks of each corpus, held out where there are any."""
    samples = []
    for share in shares:
        for index in [*share.held_out, *share.train[:_PICTURES]][: max(1, _PICTURES // len(shares))]:
            text = share.corpus[index]
            start, end, _ = renderer.wrap(text, min(_PICTURE_PATCHES, renderer.max_patches - 1))[0]
            samples.append(text[start:end])
    return samples
