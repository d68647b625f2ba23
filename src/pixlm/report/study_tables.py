"""A study's results as tables of text."""

import logging
from collections.abc import Iterator
from typing import Any

from pixlm.report.scores import METRIC_TITLES
from pixlm.report.tables import Rows
from pixlm.studies.outcomes import NEAR_SAMPLES
from pixlm.studies.recipe import Recipe, Table, View, suggestion

log = logging.getLogger(__name__)

Entry = dict[str, Any]
_GAP = "–"
_MULTIPLES = {"T": 1e12, "G": 1e9, "M": 1e6}


def score_title(name: str) -> str:
    score, _, samples = name.partition("@")
    if score.startswith("against_decoded_ids."):
        return f"{score_title(score.partition('.')[2])} against decoded ids"
    if score.startswith("dev."):
        return f"{score_title(score.partition('.')[2])} on dev"
    when = f" at {int(samples):,}" if samples.isdigit() else " at the end" if samples else ""
    return METRIC_TITLES.get(score, score) + when


def score_of(entry: Entry | None, name: str | None) -> Entry | None:
    """The `mean` and `deviation` of a score, or of the task's own metric."""
    return entry["scores"].get(name or entry["metric"]) if entry else None


def shown(view: View, recipe: Recipe, results: Entry) -> tuple[list[str], list[str], list[str]]:
    """A view's conditions, its tasks, and the baselines that belong to those."""
    conditions = recipe.select(view.conditions)
    planned = {task for name in conditions for task in results["planned"][name]}
    tasks = view.tasks or [task for task in results["tasks"] if task in planned]
    entries = (results["conditions"][name].get(task, {}) for name in conditions for task in tasks)
    return (
        conditions,
        tasks,
        list(dict.fromkeys(row for entry in entries for row in entry.get("baselines", ()))),
    )


def warn_if_absent(place: str, name: str | None, entries: list[Entry]) -> None:
    """Score names depend on the model and the task, so only finished jobs can check them."""
    if name and entries and not any(score_of(entry, name) for entry in entries):
        known = dict.fromkeys(score for entry in entries for score in entry["scores"])
        score, at, _ = name.partition("@")
        far = at and f"{score}@end" in known
        why = f"no dev score lies within {NEAR_SAMPLES:.0%} of it" if far else suggestion(name, known)
        log.warning("%s: no finished job has the score %r (%s).", place, name, why)


def _cell(entry: Entry | None, name: str | None = None) -> str:
    if not entry or not (score := score_of(entry, name)):
        return _GAP
    mean = score["mean"]
    suffix, unit = next((pair for pair in _MULTIPLES.items() if abs(mean) >= pair[1]), ("", 1))
    # An analysis measures in fractions, where the other tasks have percentages.
    digits = 0 if isinstance(mean, int) and not suffix else 2 if entry["metric"] else 3
    values = (value for value in (mean, score["deviation"]) if value is not None)
    text = " ± ".join(f"{value / unit:,.{digits}f}{suffix}" for value in values)
    if len(entry.get("runs", ())) < entry.get("planned_seeds", 0):
        text += f" ({len(entry['runs'])} of {entry['planned_seeds']} seeds)"
    return text


def _systems(results: Entry) -> list[tuple[str, Entry]]:
    return [*results["conditions"].items(), *results["baselines"].items()]


def _tasks_with_metric(results: Entry) -> list[str]:
    analyses = {task for _, row in _systems(results) for task, entry in row.items() if not entry["metric"]}
    return [task for task in results["tasks"] if task not in analyses]


def main_table(results: Entry) -> Rows:
    """Mean ± deviation of each task's metric over seeds, with the baselines last."""
    tasks = _tasks_with_metric(results)
    return [
        ["Condition", *tasks],
        *([name, *(_cell(row.get(task)) for task in tasks)] for name, row in _systems(results)),
    ]


def metrics_note(results: Entry) -> str:
    by_metric: dict[str, dict[str, None]] = {}
    for _, row in _systems(results):
        for task, entry in row.items():
            if entry["metric"]:
                by_metric.setdefault(score_title(entry["metric"]), {})[task] = None
    return " ".join(f"{metric}: {', '.join(tasks)}." for metric, tasks in by_metric.items())


def long_table(results: Entry) -> Rows:
    """A row for each condition and task, with numbers in columns of their own."""
    rows = [
        [
            *("condition", "task", "seeds", "mean", "deviation", "low", "high", "not_in_train"),
            *("versus", "difference", "difference_low", "difference_high", "p_value", "metric"),
        ]
    ]
    for name, tasks in _systems(results):
        for task, entry in tasks.items():
            if not entry["metric"]:
                continue
            paired = entry.get("paired", {})
            values = [
                *(name, task, len(entry.get("runs", ())) or None, entry["mean"], entry.get("deviation")),
                *(entry["interval"] or (None, None)),
                *(entry["not_in_train"], paired.get("versus"), paired.get("difference")),
                *(*paired.get("interval", (None, None)), paired.get("p_value"), entry["metric"]),
            ]
            rows.append(["" if v is None else f"{v:.3f}" if isinstance(v, float) else str(v) for v in values])
    return rows


def paired_table(results: Entry) -> Rows:
    rows = [
        [
            *(name, test["versus"], task, f"{test['difference']:+.2f}"),
            *("{:+.2f} to {:+.2f}".format(*test["interval"]), f"{test['p_value']:.3f}", test["over"]),
        ]
        for name, tasks in results["conditions"].items()
        for task, entry in tasks.items()
        if (test := entry.get("paired"))
    ]
    return [["Condition", "Less", "Task", "Difference", "95%", "p", "Over"], *rows]


def named_table(name: str, table: Table, recipe: Recipe, results: Entry) -> Rows:
    """Each finished or planned cell goes to the row and the columns that its labels give it."""
    conditions, tasks, baselines = shown(table, recipe, results)
    axes = [axis for axis in table.across if axis != "task"]
    tasks_down = "task" not in table.across and len(tasks) > 1
    # By row, and then by the labels of what runs across. An axis that a condition lacks has no label.
    rows: dict[tuple[str, ...], dict[tuple[str | None, ...], Entry | None]] = {}
    for row, labels, task, entry in _placed(conditions, baselines, axes, recipe, results):
        if task in tasks:
            column = tuple((labels | {"task": task}).get(axis) for axis in table.across)
            rows.setdefault((row, task) if tasks_down else (row,), {})[column] = entry
    places = list(dict.fromkeys(place for cells in rows.values() for place in cells))
    if "task" in table.across:
        depth = table.across.index("task")
        outer = list(dict.fromkeys(place[:depth] for place in places))
        places.sort(key=lambda place: (outer.index(place[:depth]), tasks.index(str(place[depth]))))
    # A condition that lacks an axis is the same all along it, so it fills the columns of those that have it.
    groups = [
        place for place in places if not any(place != other and _covers(place, other) for other in places)
    ]

    def entry_at(
        cells: dict[tuple[str | None, ...], Entry | None], group: tuple[str | None, ...]
    ) -> Entry | None:
        return next((entry for place, entry in cells.items() if _covers(place, group)), None)

    everything = [entry for cells in rows.values() for entry in cells.values() if entry]
    for score in table.scores.values():
        warn_if_absent(f"tables.{name}", score, everything)
    header, columns = ["Condition", *(["Task"] if tasks_down else [])], []
    for group in groups:
        entries = [entry for cells in rows.values() if (entry := entry_at(cells, group))]
        named = zip(table.across, group, strict=True)
        words = [label for axis, label in named if label and (axis != "task" or len(tasks) > 1)]
        for heading, score in _scores(table, entries, everything).items():
            header.append(", ".join(words if words and not score else [*words, heading]))
            columns.append((group, score))
    body = [
        [*row, *(_cell(entry_at(cells, group), score) for group, score in columns)]
        for row, cells in rows.items()
    ]
    return [header, *(row for row in body if row[0] not in baselines or set(row[-len(columns) :]) != {_GAP})]


def _placed(
    conditions: list[str], baselines: list[str], axes: list[str], recipe: Recipe, results: Entry
) -> Iterator[tuple[str, dict[str, str], str, Entry | None]]:
    for name in conditions:
        grid = recipe.conditions[name].grid
        row = grid.without(axes) if grid else name
        for task in results["planned"][name]:
            yield row, grid.labels if grid else {}, task, results["conditions"][name].get(task)
    for name in baselines:
        for task, entry in results["baselines"][name].items():
            yield name, {}, task, entry


def _covers(place: tuple[str | None, ...], other: tuple[str | None, ...]) -> bool:
    return all(label in (None, its) for label, its in zip(place, other, strict=True))


def _scores(table: Table, entries: list[Entry], everything: list[Entry]) -> dict[str, str | None]:
    """One group's columns by heading. A score that only other groups have gets none."""

    def occurs(score: str, among: list[Entry]) -> bool:
        return any(score_of(entry, score) for entry in among)

    if table.scores:
        return {
            score_title(score) if heading == score else heading: score
            for heading, score in table.scores.items()
            if not entries or occurs(score, entries) or not occurs(score, everything)
        }
    if entries and not entries[0]["metric"]:
        return {score: score for entry in entries for score in entry["scores"]}
    metrics = dict.fromkeys(score_title(entry["metric"]) for entry in entries if entry["metric"])
    return {" or ".join(metrics) or "Score": None}
