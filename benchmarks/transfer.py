"""How well each metric of `pixlm similar` predicts the transfer that recipes/laptop.toml measured.

    python benchmarks/transfer.py DATA STUDY_FOLDER

A metric that predicts transfer has a negative correlation: the further a language, the lower the score.
"""

import argparse
import json
import tomllib
from pathlib import Path

import numpy as np
from scipy.stats import permutation_test, rankdata

import pixlm

RECIPE = Path(__file__).parents[1] / "recipes" / "laptop.toml"
TARGET = "bo"
RESAMPLES = 5000


def spearman(first, second):
    return np.corrcoef(rankdata(first), rankdata(second))[0, 1]


def correlation_cell(distances, scores):
    """Spearman's correlation, its interval when the seeds are resampled, and an exact test over languages."""
    means = scores.mean(1)
    draws = np.random.default_rng(0).integers(scores.shape[1], size=(RESAMPLES, *scores.shape))
    resampled = [spearman(distances, np.take_along_axis(scores, each, 1).mean(1)) for each in draws]
    low, high = np.percentile(resampled, [2.5, 97.5])
    test = permutation_test([means], lambda each: spearman(distances, each), permutation_type="pairings")
    return f"{test.statistic:.1f} ({low:.1f} to {high:.1f}), p = {test.pvalue:.2f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("study", type=Path)
    arguments = parser.parse_args()
    recipe = tomllib.loads(RECIPE.read_text())
    results = json.loads((arguments.study / "results.json").read_text())
    alone = {
        language: condition
        for condition, settings in recipe["conditions"].items()
        for language in settings.get("corpora", {})
        if len(settings["corpora"]) == 1 and language != TARGET
    }
    scores = {}
    for task in results["tasks"]:
        cells = [results["conditions"][condition][task] for condition in alone.values()]
        by_seed = np.array([[run[cell["metric"]] for run in cell["runs"]] for cell in cells])
        # A seed draws the same examples for every language, so its own level is no part of the noise.
        scores[task] = by_seed - by_seed.mean(0)
    corpora = {language: arguments.data / recipe["corpora"][language] for language in alone}
    print(f"| Metric | Nearest first | {' | '.join(scores)} |\n|---|---|{'---|' * len(scores)}")
    for metric in ("ink", "paper"):
        ranking = pixlm.similar(arguments.data / recipe["corpora"][TARGET], corpora, metric=metric)
        distances = {row["name"]: row["distance"] for row in ranking["languages"]}
        cells = [correlation_cell([distances[name] for name in alone], each) for each in scores.values()]
        order = ", ".join(f"{name} {distance:.2f}" for name, distance in distances.items())
        print(f"| `{metric}` | {order} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
