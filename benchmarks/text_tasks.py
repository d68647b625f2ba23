"""Regression and multi-label scores beside their baselines: python benchmarks/text_tasks.py DATA_FOLDER."""

import argparse
import random
import tempfile
from pathlib import Path

import pixlm
from pixlm.text.labelled import read_task

SENTIMENTS = {"negative": -1, "neutral": 0, "positive": 1}


def joined(examples):
    """Runs of one to three examples as one text, with all their labels. No example is used twice."""
    rng = random.Random(0)
    left = rng.sample(examples, len(examples))
    while run := [left.pop() for _ in range(min(len(left), rng.randint(1, 3)))]:
        yield " ".join(each.input for each in run), sorted({each.target for each in run})


def valued(examples):
    return [(text, SENTIMENTS[label]) for text, label in examples]


# Each task's folder, its kind, and what makes its rows from a split's examples.
TASKS = {
    "stsb": ("similarity/eng_stsb", "regression", list),
    "semrel": ("similarity/amh_semrel", "regression", list),
    "afrisenti": ("classification/amh_afrisenti", "regression", valued),
    "sib": ("parallel/sib200/amh_Ethi", "multilabel", joined),
    "nepali": ("classification/npi_news", "multilabel", joined),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="units", help="A preset, or an adapted model.")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    arguments = parser.parse_args()
    for name in arguments.tasks:
        folder, kind, rows = TASKS[name]
        data = read_task(arguments.data / folder)
        task = {split: list(rows(getattr(data, split))) for split in ("train", "dev", "test")}
        with tempfile.TemporaryDirectory() as out:
            results = pixlm.finetune(arguments.model, task, out, kind=kind, keep_model=False)
        print(name, results["task"]["sizes"], results["finetuned"].get("paths", ""))
        for system, scores in (results["baselines"] | {"pixlm": results["finetuned"]["test"]}).items():
            found = (
                f"{metric} {scores[metric]:.1f} ({low:.1f} to {high:.1f})"
                for metric, (low, high) in scores["intervals"].items()
            )
            print(f"  {system}: {', '.join(found)}", flush=True)


if __name__ == "__main__":
    main()
