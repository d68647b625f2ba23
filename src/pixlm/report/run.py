"""The report of an `adapt` or `finetune` run."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from pixlm.render.renderer import Renderer
from pixlm.report.page import write_page
from pixlm.report.scores import FINETUNINGS, METRIC_TITLES, run_scores, score_notes, score_table
from pixlm.report.tables import Rows

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SAMPLES, _SAMPLE_CHARACTERS = 4, 160


@dataclass(frozen=True)
class ReportSection:
    """A section that a family of models or a kind of task adds to the report."""

    title: str
    text: str = ""
    # The header first.
    table: Rows | None = None
    text_columns: int = 1
    # Grey pixels, each with a caption.
    pictures: Sequence[tuple[NDArray[np.uint8], str]] = ()


def seen_exhibit(renderer: Renderer, texts: Sequence[str], results: dict[str, Any]) -> ReportSection:
    fitted = (
        ", with size and baseline fitted to this text" if (results.get("fit") or {}).get("needed") else ""
    )
    shown = [text[:_SAMPLE_CHARACTERS] for text in texts[:_SAMPLES]]
    return ReportSection(
        "What the model sees",
        f"The {renderer.layout} layout at {renderer.font_size:g} pt{fitted}. Signature {renderer.signature}.",
        pictures=[(renderer(text).pixels, text) for text in shown],
    )


def corpus_exhibit(results: dict[str, Any], columns: dict[str, str], text: str = "") -> ReportSection:
    """`columns` titles the counts to show. A corpus's own held-out loss follows, if it has one."""
    curve, best = results["pretraining"]["dev_curve"], results["pretraining"]["best"] or {}
    rows = [["Corpus", *columns.values()]]
    for corpus in results["corpora"]:
        rows.append([corpus["name"], *(f"{corpus[name]:,}" for name in columns)])
        if (key := f"loss/{corpus['name']}") in best:
            rows[0] = ["Corpus", *columns.values(), "Held-out loss"]
            rows[-1].append(f"{curve[0][key]:.3f} → {best[key]:.3f}")
    return ReportSection("Corpora", text, table=rows)


def write_run_report(path: Path, results: dict[str, Any], exhibits: list[ReportSection]) -> None:
    finetunings = {title: results[key]["training"] for key, title in FINETUNINGS.items() if key in results}
    pretraining = {"pre-training": results["pretraining"]} if "pretraining" in results else {}
    systems = run_scores(results)
    blended = any("paths" in results.get(key, {}) for key in FINETUNINGS)
    curves = {"Pre-training": _curves(pretraining)} if pretraining else {}
    if finetunings:
        alone = " of the network alone, before its linear classifier is added" if blended else ""
        curves[f"Fine-tuning{alone}"] = _curves(finetunings, ", network alone" if blended else "")
    write_page(
        path,
        "run.html",
        results=results,
        metric=METRIC_TITLES.get(results.get("metric", "")),
        scores=score_table(systems) if systems else None,
        notes=score_notes(list(systems.values())[-1]) if systems else [],
        exhibits=exhibits,
        trainings=pretraining | finetunings,
        curves=curves,
    )


def _curves(trainings: dict[str, dict[str, Any]], dev_note: str = "") -> list["Figure"]:
    """A figure for each panel, so that a narrow page can stack them."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    metric = next(iter(trainings.values()))["metric"]
    panels = [
        ("training loss", "train_curve", "loss", ""),
        (f"dev {METRIC_TITLES.get(metric, metric)}{dev_note}", "dev_curve", metric, "o"),
    ]
    figures = []
    for title, curve, score, marker in panels:
        figures.append(Figure(figsize=(4.5, 3), layout="constrained"))
        axes = figures[-1].subplots()
        for name, training in trainings.items():
            steps, values = ([point[key] for point in training[curve]] for key in ("step", score))
            axes.plot(steps, values, marker=marker, label=name)
        axes.set(title=title, xlabel="step")
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
        axes.spines[["top", "right"]].set_visible(False)
        if len(trainings) > 1:
            axes.legend(frameon=False)
    return figures
