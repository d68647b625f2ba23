"""From the finished cells of a study to its means, deviations and paired tests."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pixlm.studies.recipe import Recipe
from pixlm.tasks.scoring import Target, interval, paired_test, resampled_macro_f1


@dataclass
class Finished:
    """One fine-tuning's `results.json` and predictions."""

    seed: int
    folder: str
    results: dict[str, Any]
    gold: list[Target]
    predicted: list[Target]


def summarise(recipe: Recipe, finished: dict[tuple[str, str], list[Finished]]) -> dict[str, Any]:
    """`conditions` and `baselines`, each by name and then by task. A cell with no finished seed is absent."""
    resampled = {
        (condition, task): resampled_macro_f1(
            runs[0].gold, [run.predicted for run in runs], recipe.tasks[task].ignore_labels
        )
        for (condition, task), runs in finished.items()
    }
    conditions: dict[str, dict[str, Any]] = {name: {} for name in recipe.conditions}
    baselines: dict[str, dict[str, Any]] = {}
    for (condition, task), runs in finished.items():
        tests = [run.results["finetuned"]["test"] for run in runs]
        scores = [test["macro_f1"] for test in tests]
        cell: dict[str, Any] = {
            "mean": float(np.mean(scores)),
            "deviation": float(np.std(scores, ddof=1)) if len(scores) > 1 else None,
            "interval": interval(resampled[condition, task]),
            "not_in_train": float(np.mean([test.get("not_in_train", test)["macro_f1"] for test in tests])),
            "runs": [
                {"seed": run.seed, "macro_f1": score, "folder": run.folder}
                for run, score in zip(runs, scores, strict=True)
            ],
        }
        versus = recipe.conditions[condition].versus or next(iter(recipe.conditions))
        if versus != condition and (versus, task) in resampled:
            cell["paired"] = {
                "versus": versus,
                **paired_test(resampled[versus, task], resampled[condition, task]),
            }
        conditions[condition][task] = cell
        for name, scored in runs[0].results["baselines"].items():
            baselines.setdefault(name, {})[task] = {
                "mean": scored["macro_f1"],
                "interval": scored["intervals"]["macro_f1"],
                "not_in_train": scored.get("not_in_train", scored)["macro_f1"],
            }
    return {"conditions": conditions, "baselines": baselines}
