"""The report of an `adapt` or `finetune` run."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from pixlm.render.renderer import Renderer
from pixlm.report.page import write_page
from pixlm.tasks.pretraining import Pretraining

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SAMPLES, _SAMPLE_CHARACTERS = 4, 160
_FINETUNINGS = {"before": "before adaptation", "after": "after adaptation", "finetuned": "fine-tuned"}


def score_rows(results: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Test scores by the name of the system, baselines first."""
    models = {title: results[key]["test"] for key, title in _FINETUNINGS.items() if key in results}
    return results.get("baselines", {}) | models


def write_run_report(
    path: Path,
    results: dict[str, Any],
    renderer: Renderer | None,
    texts: Sequence[str],
    objective: Pretraining | None = None,
) -> None:
    shown = [text[:_SAMPLE_CHARACTERS] for text in texts[:_SAMPLES]]
    finetunings = {title: results[key]["training"] for key, title in _FINETUNINGS.items() if key in results}
    pretraining = {"pre-training": results["pretraining"]} if "pretraining" in results else {}
    write_page(
        path,
        "run.html",
        results=results,
        scores=score_rows(results),
        renderer=renderer,
        samples=[(text, renderer(text).pixels) for text in shown] if renderer else [],
        objective=objective,
        reconstructions=[_stacked(objective.illustrate(text)) for text in texts] if objective else [],
        trainings=pretraining | finetunings,
        pretraining_curves=_curves(pretraining, "held-out loss") if pretraining else None,
        finetuning_curves=_curves(finetunings, "dev macro-F1") if finetunings else None,
    )


def _stacked(strips: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return strips.transpose(0, 2, 1, 3).reshape(len(strips) * strips.shape[2], -1)


def _curves(trainings: dict[str, dict[str, Any]], dev_title: str) -> "Figure":
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3), layout="constrained")
    train_axes, dev_axes = figure.subplots(1, 2)
    for title, training in trainings.items():
        train, dev = training["train_curve"], training["dev_curve"]
        train_axes.plot([point["step"] for point in train], [point["loss"] for point in train], label=title)
        dev_axes.plot(
            [point["step"] for point in dev], [point[training["metric"]] for point in dev], marker="o"
        )
    for axes, title in ((train_axes, "training loss"), (dev_axes, dev_title)):
        axes.set(title=title, xlabel="step")
        axes.spines[["top", "right"]].set_visible(False)
    if len(trainings) > 1:
        train_axes.legend(frameon=False)
    return figure
