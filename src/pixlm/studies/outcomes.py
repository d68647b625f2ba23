"""Reading a finished job's results into one form, whichever command wrote them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from pixlm.files import read_object
from pixlm.results import Interval, RunResults
from pixlm.run_folder import PREDICTIONS_FILE, RESULTS_FILE
from pixlm.studies.plan import Job

# `score@N` takes the dev point nearest to N samples, if it lies within this share of N.
NEAR_SAMPLES = 0.05
_NOT_SCORES = {"format_version", "seed", "by_label", "by_entity"}
# Numbers by name, where the names of nested results are joined by dots.
FlatScores = dict[str, float]


@dataclass
class JobScores:
    """What a study's tables need of one finished job."""

    # The name of the main score. An analysis has none.
    metric: str | None
    scores: FlatScores
    # The name of the task. Only pixlm 0.2.0's evaluations and the VLM baseline leave it out.
    kind: str | None = None
    baselines: dict[str, Any] = field(default_factory=dict)
    curve: list[FlatScores] = field(default_factory=list)
    # Only for a pre-training, which stores no predictions to resample.
    interval: Interval | None = None
    gold: list[Any] = field(default_factory=list)
    predicted: list[Any] = field(default_factory=list)


def is_finished(job: Job) -> bool:
    """A VLM job with failed requests is unfinished, since its scores would blame the model for them."""
    if not (job.folder / RESULTS_FILE).exists():
        return False
    # Read for every command, so that a damaged file is found before any work.
    results = read_results(job)
    return not (job.command == "vlm" and results["calls"]["failed"])


def read_results(job: Job, name: str = RESULTS_FILE) -> Any:
    return read_object(job.folder / name, f"Delete {job.folder}, and the study repeats that job.")


def flatten(results: Mapping[str, Any], prefix: str = "") -> FlatScores:
    """Every score in nested results."""
    flat: FlatScores = {}
    for name, value in results.items():
        if name not in _NOT_SCORES and isinstance(value, dict):
            flat |= flatten(value, f"{prefix}{name}.")
        elif name not in _NOT_SCORES and type(value) in (int, float):
            flat[prefix + name] = value
    return flat


def read_scores(job: Job, sample_counts: Collection[int]) -> JobScores:
    """`sample_counts` has the N of each `score@N` to read from a pre-training's dev curve."""
    results = test = read_results(job)
    match job.command:
        case "analyze":
            return JobScores(None, flatten(results["summary"]))
        case "adapt":
            return _pretraining_scores(results, sample_counts)
        case "finetune":
            test = results["finetuned"]["test"]
        case "vlm":
            test = results["test"]
    metric, baselines = results["metric"], results.get("baselines", {})
    if "chance" in test:
        baselines["chance"] = {metric: test["chance"]}
    predictions = read_results(job, PREDICTIONS_FILE) if (job.folder / PREDICTIONS_FILE).exists() else {}
    gold, predicted = predictions.get("gold", []), predictions.get("predicted", [])
    kind = results.get("task", {}).get("kind")
    return JobScores(metric, flatten(test), kind, baselines, gold=gold, predicted=predicted)


def _pretraining_scores(results: RunResults, sample_counts: Collection[int]) -> JobScores:
    training = results["pretraining"]
    curve = [flatten(point) for point in training["dev_curve"]]
    if not curve:
        return JobScores(None, {})
    # A run with no steps has no best point.
    dev = training["best"] or curve[-1]
    test: Mapping[str, Any] = results.get("test", dev)
    scores = flatten({**test, "dev": dev, "cost": results.get("cost")})
    points: dict[int | str, FlatScores] = {"end": curve[-1]}
    for count in sorted(sample_counts):
        nearest = min(curve, key=lambda point: abs(point["samples"] - count))
        if abs(nearest["samples"] - count) <= NEAR_SAMPLES * count:
            points[count] = nearest
    scores |= {f"{name}@{at}": value for at, point in points.items() for name, value in point.items()}
    on_dev = results.get("dev_baselines", {})
    baselines = {name: {**own, "dev": on_dev.get(name)} for name, own in results.get("baselines", {}).items()}
    interval = test.get("intervals", {}).get(training["metric"])
    return JobScores(training["metric"], scores, baselines=baselines, curve=curve, interval=interval)
