"""Scores as tables of text, for pages and for the terminal."""

from collections.abc import Mapping
from typing import Any

from pixlm.report.tables import Rows
from pixlm.results import Interval, Scores
from pixlm.tasks import metric_titles

FINETUNINGS = {"before": "before adaptation", "after": "after adaptation", "finetuned": "fine-tuned"}
_TRAINING_TEXT = "the text that the model was pre-trained or fine-tuned on"
# A score of fewer misleads: two sentences with no entity have an F1 of 0, with an interval from 0 to 0.
_LEAST_UNSEEN_ITEMS = 10


def run_scores(results: Mapping[str, Any]) -> dict[str, Scores]:
    """A run's test scores by the name of the system, baselines first and the final model last."""
    models = {title: results[key]["test"] for key, title in FINETUNINGS.items() if key in results}
    return results.get("baselines", {}) | models | ({"model": results["test"]} if "test" in results else {})


def _metrics(scores: Mapping[str, Any]) -> dict[str, str]:
    """The titles of the metrics that these scores have, with the main one first."""
    found = [(name, title) for name, title in metric_titles().items() if name in scores]
    return dict(sorted(found, key=lambda metric: metric[0] != scores.get("metric")))


def score_table(systems: dict[str, Scores]) -> Rows:
    """A row for each system, and a column for each metric of the last one."""
    metrics = _metrics(list(systems.values())[-1])
    rows = [
        [system, *(_with_interval(scores, name) for name in metrics)] for system, scores in systems.items()
    ]
    return [["", *(f"{title} (95%)" for title in metrics.values())], *rows]


def score_notes(scores: Mapping[str, Any]) -> list[str]:
    """Caveats to print under a system's scores."""
    notes = []
    name, title = next(iter(_metrics(scores).items()))
    if folds := scores.get("folds"):
        notes.append(
            f"The scores pool {len(folds)} folds of cross-validation. Each of the {scores['items']:,} items "
            "was answered by a model that trained on the other folds."
        )
    if rest := scores.get("not_in_train"):
        seen, unseen = scores["also_in_train"], scores["items"] - scores["also_in_train"]
        without = (
            f"Without them, {title} is {_with_interval(rest, name)}."
            if unseen >= _LEAST_UNSEEN_ITEMS
            else f"That leaves {unseen:,}, too few to score alone."
        )
        notes.append(f"{seen:,} of {scores['items']:,} test items are in {_TRAINING_TEXT}. {without}")
    elif scores.get("also_in_train"):
        notes.append(f"Every test item is in {_TRAINING_TEXT}.")
    if raw := scores.get("from_raw_text"):
        key, what = (
            ("entity_micro_f1", "entities") if "entity_micro_f1" in raw else ("tagged_word_f1", "tags")
        )
        notes.append(
            f"From raw text, which the model cuts into words itself, F1 is {_with_interval(raw, key)} for "
            f"{what} and {raw['word_f1']:.1f} for the words alone."
        )
    if "encoder_alone" in scores:
        notes.append(f"Without the list of training words, {title} is {scores['encoder_alone']:.1f}.")
    if decoded := scores.get("against_decoded_ids"):
        notes.append(
            f"Against the reference as the tokenizer decodes it, which hides what the tokenizer loses, "
            f"{title} is {decoded[name]:.1f}."
        )
    if scores.get("ignored_labels"):
        subject = "Micro-F1 and macro-F1 leave" if "micro_f1" in scores else "Macro-F1 leaves"
        notes.append(f"{subject} out {', '.join(scores['ignored_labels'])}.")
    if scores.get("unfinished"):
        notes.append(f"Generation hit the token limit before EOS on {scores['unfinished']:,} test items.")
    if scores.get("truncated"):
        notes.append(f"{scores['truncated']:,} test items were cut to the model's length.")
    if "chance" in scores:
        notes.append(
            "Chance is {chance:.1f}, and the longest option scores {longest_option:.1f}.".format(**scores)
        )
    return notes


def task_notes(results: Mapping[str, Any]) -> list[str]:
    """A notice for a run whose test set is too small to mean much."""
    task = results.get("task", {})
    if task.get("small_test_set"):
        return [
            f"The size of the test set is only {task['sizes']['test']}, so these scores are rough. "
            "--folds 5 scores every row by cross-validation."
        ]
    return []


def subject_table(scores: Scores) -> Rows:
    rows = [
        [subject, bracketed(row["accuracy"], row["interval"]), str(row["items"])]
        for subject, row in scores["by_subject"].items()
    ]
    return [["Subject", "Accuracy (95%)", "Questions"], *rows]


def _with_interval(scores: Mapping[str, Any], name: str) -> str:
    return bracketed(scores[name], scores.get("intervals", {}).get(name)) if name in scores else ""


def bracketed(value: float, interval: Interval | None, digits: int = 1) -> str:
    shown = [f"{number:z.{digits}f}" for number in (value, *(interval or ()))]
    return "{} ({} to {})".format(*shown) if interval else shown[0]
