"""Aggregating a study's finished jobs over seeds: means, deviations, curves and paired tests."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pixlm import __version__
from pixlm.results import Interval, Spread, StudyCell, StudyResults, Systems
from pixlm.run_folder import FORMAT_VERSION
from pixlm.studies.outcomes import JobScores, flatten, is_finished, read_results, read_scores
from pixlm.studies.plan import Cell
from pixlm.studies.recipe import PRETRAINING, Recipe
from pixlm.tasks import all_tasks, get_task
from pixlm.tasks.stats import Counts, interval, paired_test


class _Group:
    """The finished seeds of one condition on one task."""

    def __init__(self, cells: list[Cell], recipe: Recipe) -> None:
        self.planned = len(cells)
        self.cells = [cell for cell in cells if is_finished(cell.job)]
        self.runs = [read_scores(cell.job, recipe.sample_counts()) for cell in self.cells]
        self.first = self.runs[0]
        self.by_seed = {
            cell.seed: run.scores[run.metric]
            for cell, run in zip(self.cells, self.runs, strict=True)
            if run.metric
        }
        self.resampled = (
            _resampled(self.runs, recipe.tasks[cells[0].task].ignore_labels) if self.first.gold else None
        )

    def summary(self, folder: Path) -> StudyCell:
        metric, baselines = self.first.metric, self.first.baselines
        shared = [name for name in self.first.scores if all(name in run.scores for run in self.runs)]
        scores = {name: _spread([run.scores[name] for run in self.runs]) for name in shared}
        runs = [
            {
                "seed": cell.seed,
                **({metric: self.by_seed[cell.seed]} if metric else {}),
                "folder": cell.job.folder.relative_to(folder).as_posix(),
            }
            for cell in self.cells
        ]
        entry = StudyCell(metric=metric, runs=runs, planned_seeds=self.planned, scores=scores)
        # With `examples`, each seed's baselines train on its own draw.
        runs_of = self.runs if self.cells[0].job.arguments.get("examples") else self.runs[:1]
        entry["baselines"] = {
            name: _baseline([run.baselines[name] for run in runs_of if name in run.baselines], metric)
            for name in baselines
            if metric
        }
        if metric:
            unseen = [run.scores.get(f"not_in_train.{metric}", run.scores[metric]) for run in self.runs]
            entry |= {**scores[metric], "interval": self._interval(), "not_in_train": float(np.mean(unseen))}
        if self.first.curve:
            entry["curve"] = _curve(self.runs)
        return entry

    def _interval(self) -> Interval | None:
        if self.resampled is not None:
            return interval(self.resampled)
        intervals = [run.interval for run in self.runs if run.interval]
        return np.mean(intervals, axis=0).tolist() if intervals else None

    def against(self, other: "_Group") -> dict[str, Any] | None:
        """A paired test of this group minus the other: over test items if possible, and else over seeds."""
        if (self.first.metric, self.first.gold) != (other.first.metric, other.first.gold):
            return None
        if self.resampled is not None and other.resampled is not None:
            return {"over": "items", **paired_test(other.resampled, self.resampled)}
        return _seed_test(
            [score - other.by_seed[seed] for seed, score in self.by_seed.items() if seed in other.by_seed]
        )


def summarise(recipe: Recipe, cells: list[Cell], folder: Path) -> StudyResults:
    """The results of everything that is finished. A cell with no finished seed is left out."""
    planned = defaultdict(list)
    for cell in cells:
        planned[cell.condition, cell.task].append(cell)
    groups = {
        place: _Group(members, recipe)
        for place, members in planned.items()
        if any(is_finished(cell.job) for cell in members)
    }
    conditions: Systems = {name: {} for name in recipe.conditions}
    for (condition, task), group in groups.items():
        conditions[condition][task] = entry = group.summary(folder)
        versus = recipe.conditions[condition].versus or next(iter(recipe.conditions))
        other = groups.get((versus, task))
        same_text = _test_corpora(recipe, condition, task) == _test_corpora(recipe, versus, task)
        if other and other is not group and same_text and (test := group.against(other)):
            entry["paired"] = {"versus": versus, **test}
    tasks = list(recipe.tasks) if PRETRAINING in recipe.tasks else [PRETRAINING, *recipe.tasks]
    scored = {task for _, task in planned}
    return {
        "format_version": FORMAT_VERSION,
        "pixlm_version": __version__,
        "title": recipe.title,
        "tasks": [task for task in tasks if task in scored],
        "seeds": recipe.seeds,
        "planned": {name: [task for each, task in planned if each == name] for name in recipe.conditions},
        "conditions": conditions,
        "baselines": baseline_rows(recipe, conditions),
        "pretrainings": _pretrainings(cells, folder),
    }


def _pretrainings(cells: list[Cell], folder: Path) -> dict[str, dict[str, Any]]:
    """The folder and best dev point of each condition's first pre-training."""
    found = {}
    for cell in cells:
        job = cell.job.lineage()[0]
        if job.command == "adapt" and cell.condition not in found:
            best = read_results(job)["pretraining"]["best"] if is_finished(job) else None
            found[cell.condition] = {"folder": job.folder.relative_to(folder).as_posix(), "best": best}
    return found


def baseline_rows(recipe: Recipe, conditions: Systems) -> Systems:
    """For each test set and number of examples, the baselines of the first condition that has them."""
    rows: Systems = {}
    taken = set()
    for condition, tasks in conditions.items():
        for task, entry in tasks.items():
            text = _test_corpora(recipe, condition, task)
            examples = task in recipe.tasks and recipe.examples_for(recipe.conditions[condition], task)
            for title, baseline in entry["baselines"].items():
                name = f"{title}, {examples:,} examples" if examples else title
                if (name, task, text) not in taken:
                    taken.add((name, task, text))
                    row = f"{name} ({' + '.join(text)})" if task in rows.get(name, {}) else name
                    rows.setdefault(row, {})[task] = baseline
    return rows


def _test_corpora(recipe: Recipe, condition: str, task: str) -> tuple[str, ...]:
    """The corpora that a pre-training's test set comes from. Scores on different corpora do not compare."""
    held_out = task == PRETRAINING and task not in recipe.tasks
    return tuple(recipe.conditions[condition].corpora) if held_out else ()


def _spread(values: Sequence[float]) -> Spread:
    # A constant count, such as the number of parameters, stays an integer.
    same_count = len(set(values)) == 1 and isinstance(values[0], int)
    return {
        "mean": values[0] if same_count else float(np.mean(values)),
        "deviation": float(np.std(values, ddof=1)) if len(values) > 1 and not same_count else None,
    }


def _resampled(runs: list[JobScores], ignored_labels: list[str]) -> Counts:
    """The mean metric of the runs: on the test set, and then on each bootstrap sample of it."""
    metric, kind = runs[0].metric, runs[0].kind
    task = get_task(kind) if kind else next(task for task in all_tasks() if task.metric == metric)
    task = task.led_by(metric or task.metric)
    return np.mean([task.resample(run.gold, run.predicted, ignored_labels) for run in runs], axis=0)


def _seed_test(differences: list[float]) -> dict[str, Any] | None:
    """Student's paired t-test, or None if the differences do not vary, as when both sides are one job."""
    if len(set(differences)) < 2:
        return None
    from scipy.stats import ttest_1samp

    test = ttest_1samp(differences, 0)
    return {
        "over": "seeds",
        "difference": float(np.mean(differences)),
        "interval": [float(bound) for bound in test.confidence_interval()],
        "p_value": float(test.pvalue),
    }


def _curve(runs: list[JobScores]) -> dict[str, Any]:
    """The mean dev curve. Under a time budget the seeds' points differ, so interpolate to the first's."""
    seen = [[point["samples"] for point in run.curve] for run in runs]
    samples = [count for count in seen[0] if count <= min(counts[-1] for counts in seen)]
    names = [name for name in runs[0].curve[0] if all(name in point for run in runs for point in run.curve)]
    curve: dict[str, Any] = {"samples": samples}
    for name in [name for name in names if name not in ("samples", "step")]:
        own = [[point[name] for point in run.curve] for run in runs]
        values = np.array([np.interp(samples, *points) for points in zip(seen, own, strict=True)])
        deviation = values.std(0, ddof=1).tolist() if len(runs) > 1 else None
        curve[name] = {"mean": values.mean(0).tolist(), "deviation": deviation}
    return curve


def _baseline(runs: list[dict[str, Any]], metric: str) -> StudyCell:
    def mean(values: list[Any]) -> Any:
        return None if None in values else np.mean(values, axis=0).tolist()

    flat = [flatten(scores) for scores in runs]
    shared = [name for name in flat[0] if all(name in each for each in flat)]
    return {
        "metric": metric,
        "mean": mean([scores.get(metric) for scores in runs]),
        "interval": mean([scores.get("intervals", {}).get(metric) for scores in runs]),
        "not_in_train": mean([scores.get("not_in_train", scores).get(metric) for scores in runs]),
        "scores": {name: _spread([each[name] for each in flat]) for name in shared},
    }
