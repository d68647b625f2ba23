"""A study's figures, with a panel for each task."""

import re
from dataclasses import dataclass
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np

from pixlm.results import StudyCell, StudyResults
from pixlm.studies.recipe import FigureSpec, Recipe
from pixlm.studies.tables import score_of, score_title, selection, warn_if_absent
from pixlm.tasks import all_tasks

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_PANELS_IN_A_ROW = 4
# Matplotlib has ten colours.
_COLOURS, _LINE_STYLES = 10, ("-", "--", "-.", ":")


@dataclass
class _Panel:
    """One task's plot of a score, with an entry for each condition."""

    axes: "Axes"
    spec: FigureSpec
    entries: dict[str, StudyCell | None]
    score: str | None

    def curves(self, baselines: dict[str, StudyCell | None]) -> None:
        for number, (name, entry) in enumerate(self.entries.items()):
            curve = entry.get("curve", {}) if entry else {}
            if not self.score or self.score not in curve:
                continue
            samples, values = np.array(curve["samples"]), curve[self.score]
            kept = (samples <= (self.spec.x_max or np.inf)) & (samples >= self.spec.log_x)
            mean = np.array(values["mean"])[kept]
            colour, style = f"C{number % _COLOURS}", _LINE_STYLES[number // _COLOURS % len(_LINE_STYLES)]
            self.axes.plot(samples[kept], mean, color=colour, linestyle=style, label=name)
            if values["deviation"]:
                spread = np.array(values["deviation"])[kept]
                self.axes.fill_between(
                    samples[kept], mean - spread, mean + spread, color=colour, alpha=0.2, lw=0
                )
        for (name, entry), style in zip(baselines.items(), cycle(_LINE_STYLES[:0:-1])):
            if score := score_of(entry, f"dev.{self.score}"):
                self.axes.axhline(score["mean"], color="black", linestyle=style, linewidth=1, label=name)
        # An untrained model's perplexity is the size of its vocabulary, which would flatten all the rest.
        if self.score == "perplexity":
            from matplotlib.ticker import LogFormatter

            self.axes.set_yscale("log")
            self.axes.yaxis.set_major_formatter("{x:,.0f}")
            self.axes.yaxis.set_minor_formatter(LogFormatter())

    def means(self) -> None:
        axes, x = self.axes, self.spec.x
        scores = [score_of(entry, self.score) for entry in self.entries.values()]
        means = np.array([score["mean"] if score else np.nan for score in scores], dtype=float)
        deviations = [(score and score["deviation"]) or np.nan for score in scores]
        if isinstance(x, list):
            axes.errorbar(x, means, yerr=deviations, capsize=3, fmt="o-")
            if not np.isnan(means).all():
                best = (np.nanargmin if _lower_is_better(str(self.score)) else np.nanargmax)(means)
                axes.plot(x[best], means[best], "o", markersize=13, fillstyle="none", color="C0")
            return
        axes.errorbar(range(len(means)), means, yerr=deviations, capsize=3, fmt="none", color="black")
        # An invisible line sets the axis limits when a single seed gives no error bars.
        axes.plot(means, alpha=0)
        # Bars do not start at zero, because the differences between conditions are often small.
        low, high = axes.get_ylim()
        axes.bar(range(len(means)), means, color="#9ec5e8")
        axes.set_ylim(max(low - (high - low) / 3, min(low, 0)), high)
        axes.set_xticks(range(len(means)), list(self.entries), rotation=35, ha="right", parse_math=False)


def draw_figure(name: str, spec: FigureSpec, recipe: Recipe, results: StudyResults) -> "Figure":
    """Plot one of the recipe's figures. Error bars and bands show the standard deviation over seeds."""
    from matplotlib.figure import Figure

    conditions, tasks, baselines = selection(spec, recipe, results)
    entries = {task: {each: results["conditions"][each].get(task) for each in conditions} for task in tasks}
    finished = {task: [entry for entry in row.values() if entry] for task, row in entries.items()}
    warn_if_absent(f"figures.{name}", spec.score, [entry for row in finished.values() for entry in row])
    as_curves = spec.x == "samples"

    def has_data(entry: StudyCell) -> bool:
        return "curve" in entry if as_curves else bool(score_of(entry, spec.score))

    tasks = [task for task in tasks if any(map(has_data, finished[task]))] or tasks[:1]
    columns = min(len(tasks), _PANELS_IN_A_ROW)
    rows = -(-len(tasks) // columns)
    width = 7 if as_curves else 3.1 if spec.x else max(3.1, 0.3 * len(conditions))
    figure = Figure(figsize=(0.5 + width * columns, 3.4 * rows), layout="constrained")
    last_label = None
    for number, task in enumerate(tasks):
        axes = figure.add_subplot(rows, columns, number + 1)
        score = spec.score or next((entry["metric"] for entry in finished[task]), None)
        if spec.log_x:
            axes.set_xscale("log")
        if reference := score_of(results["conditions"].get(spec.reference or "", {}).get(task), score):
            axes.axhline(reference["mean"], color="grey", linestyle="--")
        panel = _Panel(axes, spec, entries[task], score)
        if as_curves:
            panel.curves({row: own.get(task) for row, own in baselines.items()})
            _add_legend(axes)
        else:
            panel.means()
            axes.set_title(task, parse_math=False)
        label = score_title(f"dev.{score}" if as_curves and score else score or "")
        if label != last_label or not number % columns:
            axes.set_ylabel(last_label := label, parse_math=False)
        axes.set_xlabel(spec.x_label or ("samples seen" if as_curves else ""), parse_math=False)
        axes.spines[["top", "right"]].set_visible(False)
    return figure


def _lower_is_better(score: str) -> bool:
    """`score` may have a prefix or a suffix, as in `dev.perplexity` or `loss@end`."""
    metrics = {"loss"}.union(*(task.lower_is_better for task in all_tasks()))
    return not metrics.isdisjoint(re.split("[./@]", score))


def _add_legend(axes: "Axes") -> None:
    # Matplotlib names unlabelled lines _child0 and so on. Its own filter would also drop a user's "_name".
    lines = [line for line in axes.get_lines() if not str(line.get_label()).startswith("_child")]
    labels = [str(line.get_label()) for line in lines]
    legend = axes.legend(
        lines, labels, frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1)
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
