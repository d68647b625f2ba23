"""The report of an `adapt` or `finetune` run."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pixlm.report.page import write_page
from pixlm.report.scores import FINETUNINGS, run_scores, score_notes, score_table, task_notes
from pixlm.sections import ReportSection
from pixlm.tasks import metric_titles

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def write_run_report(path: Path, results: Mapping[str, Any], sections: list[ReportSection]) -> None:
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
        metric=metric_titles().get(results.get("metric", "")),
        scores=score_table(systems) if systems else None,
        notes=score_notes(list(systems.values())[-1]) + task_notes(results) if systems else [],
        sections=sections,
        trainings=pretraining | finetunings,
        curves=curves,
    )


def _curves(trainings: dict[str, dict[str, Any]], dev_note: str = "") -> list["Figure"]:
    """Plot the training loss and the dev score, as two figures so that a narrow page can stack them."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    metric = next(iter(trainings.values()))["metric"]
    panels = [
        ("training loss", "train_curve", "loss", ""),
        (f"dev {metric_titles().get(metric, metric)}{dev_note}", "dev_curve", metric, "o"),
    ]
    figures = []
    for title, curve, score, marker in panels:
        # Cross-validation has no dev set.
        if curve == "dev_curve" and not any(training[curve] for training in trainings.values()):
            continue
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
