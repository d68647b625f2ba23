"""Scores as tables of text, for pages and for the terminal."""

from collections.abc import Mapping
from typing import Any

from pixlm.report.tables import Rows
from pixlm.results import Interval, Scores

METRIC_TITLES = {
    "macro_f1": "Macro-F1",
    "accuracy": "Accuracy",
    "entity_micro_f1": "Entity micro-F1",
    "top5": "Top-5",
    "perplexity": "Perplexity",
    "chrf": "chrF++",
    "bleu": "BLEU",
    "wer": "WER",
    "cer": "CER",
}
FINETUNINGS = {"before": "before adaptation", "after": "after adaptation", "finetuned": "fine-tuned"}


def run_scores(results: Mapping[str, Any]) -> dict[str, Scores]:
    """A run's test scores by the name of the system, baselines first and the final model last."""
    models = {title: results[key]["test"] for key, title in FINETUNINGS.items() if key in results}
    return results.get("baselines", {}) | models | ({"model": results["test"]} if "test" in results else {})


def score_table(systems: dict[str, Scores]) -> Rows:
    names = [name for name in METRIC_TITLES if name in list(systems.values())[-1]]
    return [
        ["", *(f"{METRIC_TITLES[name]} (95%)" for name in names)],
        *([system, *(_with_interval(scores, name) for name in names)] for system, scores in systems.items()),
    ]


def score_notes(scores: Scores) -> list[str]:
    """Caveats to print under a system's scores."""
    notes = []
    if rest := scores.get("not_in_train"):
        name = next(name for name in METRIC_TITLES if name in rest)
        notes.append(
            f"{scores['also_in_train']:,} of {scores['items']:,} test items are in the training text. "
            f"Without them, {METRIC_TITLES[name]} is {_with_interval(rest, name)}."
        )
    elif scores.get("also_in_train"):
        notes.append("Every test item is in the training text.")
    if decoded := scores.get("against_decoded_ids"):
        notes.append(
            f"Against the reference as the tokenizer decodes it, which hides what the tokenizer loses, "
            f"chrF++ is {decoded['chrf']:.1f}."
        )
    if scores.get("ignored_labels"):
        notes.append(f"Macro-F1 leaves out {', '.join(scores['ignored_labels'])}.")
    if scores.get("unfinished"):
        notes.append(f"Generation hit the token limit before EOS on {scores['unfinished']:,} test items.")
    if scores.get("truncated"):
        notes.append(f"{scores['truncated']:,} test items were cut to the model's length.")
    if "chance" in scores:
        notes.append(
            "Chance is {chance:.1f}, and the longest option scores {longest_option:.1f}.".format(**scores)
        )
    return notes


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
