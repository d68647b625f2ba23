"""A study's results as tables of text."""

import logging
import math

from pixlm.report.tables import Rows, as_terminal_text
from pixlm.results import Spread, StudyCell, StudyResults, Systems
from pixlm.studies.outcomes import NEAR_SAMPLES
from pixlm.studies.recipe import Recipe, ViewSpec, suggestion
from pixlm.studies.summary import baseline_rows
from pixlm.tasks import metric_titles
from pixlm.text.paths import some

log = logging.getLogger(__name__)

GAP = "–"
_CSV_HEADER = """condition task seeds mean deviation low high not_in_train
    versus difference difference_low difference_high p_value metric"""
_MOST_DIGITS = 6
_MULTIPLES = {"T": 1e12, "G": 1e9, "M": 1e6}


def score_title(name: str) -> str:
    score, _, samples = name.partition("@")
    if score.startswith("against_decoded_ids."):
        return f"{score_title(score.partition('.')[2])} against decoded ids"
    if score.startswith("dev."):
        return f"{score_title(score.partition('.')[2])} on dev"
    when = f" at {int(samples):,}" if samples.isdigit() else " at the end" if samples else ""
    return metric_titles().get(score, score) + when


def score_of(entry: StudyCell | None, name: str | None) -> Spread | None:
    """The `mean` and `deviation` of a score, by default the task's main metric."""
    return entry["scores"].get(name or entry["metric"] or "") if entry else None


def selection(view: ViewSpec, recipe: Recipe, results: StudyResults) -> tuple[list[str], list[str], Systems]:
    """The conditions, tasks and baselines that a table or figure shows."""
    conditions = recipe.select(view.conditions)
    planned = {task for name in conditions for task in results["planned"][name]}
    tasks = view.tasks or [task for task in results["tasks"] if task in planned]
    chosen = {name: results["conditions"][name] for name in conditions}
    return conditions, tasks, baseline_rows(recipe, chosen)


def warn_if_absent(place: str, name: str | None, entries: list[StudyCell]) -> None:
    """Warn of a misspelt score. Names depend on the model and task, so only finished jobs can tell."""
    if name and entries and not any(score_of(entry, name) for entry in entries):
        known = dict.fromkeys(score for entry in entries for score in entry["scores"])
        score, at, _ = name.partition("@")
        far = at and f"{score}@end" in known
        why = f"no dev score lies within {NEAR_SAMPLES:.0%} of it" if far else suggestion(name, known)
        log.warning("%s: no finished job has the score %r (%s).", place, name, why)


def cell_text(entry: StudyCell | None, name: str | None = None) -> str:
    if not entry or not (score := score_of(entry, name)):
        return GAP
    mean = score["mean"]
    suffix, unit = next((pair for pair in _MULTIPLES.items() if abs(mean) >= pair[1]), ("", 1))
    digits = 0 if isinstance(mean, int) and not suffix else 2
    if name and name not in metric_titles() and 0 < abs(mean) < 1:
        digits = min(_MOST_DIGITS, 2 - math.floor(math.log10(abs(mean))))
    values = (value for value in (mean, score["deviation"]) if value is not None)
    text = " ± ".join(f"{value / unit:,.{digits}f}{suffix}" for value in values)
    if len(entry.get("runs", ())) < entry.get("planned_seeds", 0):
        text += f" ({len(entry['runs'])} of {entry['planned_seeds']} seeds)"
    return text


def _systems(results: StudyResults) -> list[tuple[str, dict[str, StudyCell]]]:
    return [*results["conditions"].items(), *results["baselines"].items()]


def main_table(results: StudyResults) -> Rows:
    """Mean ± deviation of each task's metric over seeds, with the baselines last."""
    analyses = {task for _, row in _systems(results) for task, entry in row.items() if not entry["metric"]}
    tasks = [task for task in results["tasks"] if task not in analyses]
    return [
        ["Condition", *tasks],
        *([name, *(cell_text(row.get(task)) for task in tasks)] for name, row in _systems(results)),
    ]


def study_summary(results: StudyResults) -> str:
    failed = [each["job"] for each in results["failures"]]
    return as_terminal_text(main_table(results)) + (f"\nFailed: {some(failed)}." if failed else "")


def jobs_summary(results: StudyResults) -> str:
    """What a dry run shows."""
    rows = [
        [job["command"], job["title"], "finished" if job["finished"] else "to do"] for job in results["jobs"]
    ]
    return as_terminal_text([["Command", "Job", "State"], *rows])


def metrics_note(results: StudyResults) -> str:
    """Which metric the main table shows for each task."""
    by_metric: dict[str, dict[str, None]] = {}
    for _, row in _systems(results):
        for task, entry in row.items():
            if entry["metric"]:
                by_metric.setdefault(score_title(entry["metric"]), {})[task] = None
    return " ".join(f"{metric}: {', '.join(tasks)}." for metric, tasks in by_metric.items())


def long_table(results: StudyResults) -> Rows:
    """A row for each condition and task, with numbers in columns of their own."""
    rows = [_CSV_HEADER.split()]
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


def paired_table(results: StudyResults) -> Rows:
    rows = [
        [
            *(name, test["versus"], task, f"{test['difference']:+.2f}"),
            *("{:+.2f} to {:+.2f}".format(*test["interval"]), f"{test['p_value']:.3f}", test["over"]),
        ]
        for name, tasks in results["conditions"].items()
        for task, entry in tasks.items()
        if (test := entry.get("paired"))
    ]
    return [["Condition", "Minus", "Task", "Difference", "95%", "p", "Over"], *rows]
