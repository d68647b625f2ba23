"""A study's tables, figures and page."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pixlm.files import atomic, write_text
from pixlm.report.page import write_page
from pixlm.report.tables import Rows, as_csv, as_latex, as_markdown
from pixlm.studies.recipe import Figure as FigureRecipe
from pixlm.studies.recipe import Recipe

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def score_table(results: dict[str, Any]) -> Rows:
    """Mean ± deviation of test macro-F1 over seeds, with the baselines last."""

    def cell(entry: dict[str, Any] | None) -> str:
        if entry is None:
            return "–"
        text = f"{entry['mean']:.2f}"
        if entry.get("deviation") is not None:
            text += f" ± {entry['deviation']:.2f}"
        if len(entry.get("runs", results["seeds"])) < len(results["seeds"]):
            text += f" ({len(entry['runs'])} of {len(results['seeds'])} seeds)"
        return text

    systems = [*results["conditions"].items(), *results["baselines"].items()]
    tasks = results["tasks"]
    return [
        ["Condition", *tasks],
        *([name, *(cell(row.get(task)) for task in tasks)] for name, row in systems),
    ]


def _long_table(results: dict[str, Any]) -> Rows:
    """A row for each condition and task, with numbers in columns of their own."""
    rows = [
        [
            *("condition", "task", "seeds", "mean", "deviation", "low", "high", "not_in_train"),
            *("versus", "difference", "difference_low", "difference_high", "p_value"),
        ]
    ]
    for name, tasks in [*results["conditions"].items(), *results["baselines"].items()]:
        for task, entry in tasks.items():
            paired = entry.get("paired", {})
            values = [
                *(name, task, len(entry.get("runs", ())) or None, entry["mean"], entry.get("deviation")),
                *(*entry["interval"], entry["not_in_train"], paired.get("versus"), paired.get("difference")),
                *(*paired.get("interval", (None, None)), paired.get("p_value")),
            ]
            rows.append(["" if v is None else f"{v:.3f}" if isinstance(v, float) else str(v) for v in values])
    return rows


def write_study_report(page: Path, recipe: Recipe, results: dict[str, Any]) -> None:
    table = score_table(results)
    write_text(page.with_name("table.md"), as_markdown(table))
    write_text(page.with_name("table.tex"), as_latex(table))
    write_text(page.with_name("table.csv"), as_csv(_long_table(results)))
    figures = []
    for name, wanted in recipe.figures.items():
        figure = _figure(wanted, results)
        dashed = f" The dashed line is {wanted.reference}." if wanted.reference else ""
        figures.append((f"{wanted.title.rstrip('.')}.{dashed}", figure))
        for suffix in ("png", "pdf"):
            with atomic(page.with_name("figures") / f"{name}.{suffix}") as scratch:
                figure.savefig(scratch, dpi=130)
    write_page(page, "study.html", results=results, table=table, figures=figures)


def _figure(wanted: FigureRecipe, results: dict[str, Any]) -> "Figure":
    """A panel for each task, with the deviation over seeds as error bars."""
    from matplotlib.figure import Figure

    tasks = results["tasks"]
    figure = Figure(figsize=(0.5 + 3.1 * len(tasks), 3.4), layout="constrained")
    panels = figure.subplots(1, len(tasks), squeeze=False)[0]
    panels[0].set_ylabel("test macro-F1")
    for axes, task in zip(panels, tasks, strict=True):
        entries = [results["conditions"][name].get(task, {}) for name in wanted.conditions]
        means = np.array([entry.get("mean", np.nan) for entry in entries])
        deviations = [entry.get("deviation") or 0 for entry in entries]
        places = wanted.x or range(len(means))
        line = {"fmt": "o-"} if wanted.x else {"fmt": "none", "color": "black"}
        axes.errorbar(places, means, yerr=deviations, capsize=3, **line)
        if reference := results["conditions"].get(wanted.reference, {}).get(task):
            axes.axhline(reference["mean"], color="grey", linestyle="--")
        if not wanted.x:
            # The axis keeps to the range of the scores, as in paper 1, so bars do not start at zero.
            low, high = axes.get_ylim()
            axes.bar(places, means, color="#9ec5e8")
            axes.set_ylim(low - (high - low) / 3, high)
            axes.set_xticks(places, wanted.conditions, rotation=35, ha="right", parse_math=False)
        elif not np.isnan(means).all():
            best = np.nanargmax(means)
            axes.plot(places[best], means[best], "o", markersize=13, fillstyle="none", color="C0")
        axes.set_xlabel(wanted.x_label, parse_math=False)
        axes.set_title(task, parse_math=False)
        axes.spines[["top", "right"]].set_visible(False)
    return figure
