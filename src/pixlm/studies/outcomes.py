"""A finished job of any command, read into one form."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

from pixlm.files import read_object
from pixlm.run_folder import PREDICTIONS_FILE, RESULTS_FILE
from pixlm.studies.plan import Job
from pixlm.tasks.scoring import Target

# How far from N samples the point of a curve may lie that stands for `score@N`.
NEAR_SAMPLES = 0.05
_NOT_SCORES = {"format_version", "seed", "by_label", "by_entity"}
Scores = dict[str, float]


@dataclass
class Outcome:
    # An analysis has no main score.
    metric: str | None
    # Nested names are joined by dots.
    scores: Scores
    baselines: dict[str, dict[str, Any]] = field(default_factory=dict)
    curve: list[Scores] = field(default_factory=list)
    # Of a pre-training, which keeps no predictions to resample.
    interval: list[float] | None = None
    gold: list[Target] = field(default_factory=list)
    predicted: list[Target] = field(default_factory=list)


def is_finished(job: Job) -> bool:
    """A VLM whose calls failed has results too, but they would count the server's faults as the model's."""
    if not (job.folder / RESULTS_FILE).exists():
        return False
    # Read for every command, so that a damaged file is found before any work.
    results = read_results(job)
    return not (job.command == "vlm" and results["calls"]["failed"])


def read_results(job: Job, name: str = RESULTS_FILE) -> dict[str, Any]:
    return read_object(job.folder / name, f"Delete {job.folder}, and the study repeats that job.")


def numbers(scores: dict[str, Any]) -> Scores:
    def walk(section: dict[str, Any], prefix: str) -> Iterator[tuple[str, float]]:
        for name, value in section.items():
            if name in _NOT_SCORES:
                continue
            if isinstance(value, dict):
                yield from walk(value, f"{prefix}{name}.")
            elif isinstance(value, int | float) and not isinstance(value, bool):
                yield prefix + name, value

    return dict(walk(scores, ""))


def read_outcome(job: Job, sample_counts: Collection[int]) -> Outcome:
    results = read_results(job)
    if job.command == "analyze":
        return Outcome(None, numbers(results["summary"]))
    if job.command == "adapt":
        return _pretraining(results, sample_counts)
    scores = results.get("finetuned", results).get("test", results)
    outcome = Outcome(results["metric"], numbers(scores), results.get("baselines", {}))
    if "chance" in scores:
        outcome.baselines["chance"] = {"accuracy": scores["chance"]}
    if (job.folder / PREDICTIONS_FILE).exists():
        predictions = read_results(job, PREDICTIONS_FILE)
        outcome.gold, outcome.predicted = predictions["gold"], predictions["predicted"]
    return outcome


def _pretraining(results: dict[str, Any], sample_counts: Collection[int]) -> Outcome:
    training = results["pretraining"]
    size = training["settings"]["batch_size"]
    curve = [{"samples": point["step"] * size} | numbers(point) for point in training["dev_curve"]]
    if not curve:
        return Outcome(None, {})
    # A run with no steps has no best point.
    dev = training["best"] or curve[-1]
    test = results.get("test", dev)
    scores = numbers(test | {"dev": dev, "cost": results.get("cost")})
    points: dict[int | str, Scores] = {"end": curve[-1]}
    for count in sorted(sample_counts):
        distance, place = min((abs(point["samples"] - count), place) for place, point in enumerate(curve))
        if distance <= NEAR_SAMPLES * count:
            points[count] = curve[place]
    scores |= {f"{name}@{at}": value for at, point in points.items() for name, value in point.items()}
    on_dev = results.get("dev_baselines", {})
    baselines = {name: own | {"dev": on_dev.get(name)} for name, own in results.get("baselines", {}).items()}
    interval = test.get("intervals", {}).get(training["metric"])
    return Outcome(training["metric"], scores, baselines, curve, interval)
