"""TNCC titles labelled a second, drawing included: python benchmarks/predict.py MODEL DATA_FOLDER."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import pixlm
from pixlm.text.labelled import read_task


def seconds(call):
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data", type=Path)
    arguments = parser.parse_args()
    task = read_task(arguments.data / "classification/bod_tncc_title")
    titles = [example.input for example in [*task.train, *task.dev, *task.test]]
    model = pixlm.load(arguments.model)
    model.predict("a")
    tfidf = make_pipeline(TfidfVectorizer(token_pattern=r"\S+", ngram_range=(1, 2)), LinearSVC())
    tfidf.fit(*zip(*task.train, strict=True))

    with tempfile.TemporaryDirectory() as folder:

        def command(lines):
            file = Path(folder) / "titles.txt"
            file.write_text("\n".join(lines), encoding="utf-8")
            words = [sys.executable, "-m", "pixlm", "predict", arguments.model, "--file", file, "--json"]
            subprocess.run(words, check=True, capture_output=True)

        print("| Call | Titles | Seconds | Titles/s |\n|---|--:|--:|--:|")
        for name, lines, call in (
            ("`model.predict`, all at once", titles, model.predict),
            ("`model.predict`, one at a time", titles[:500], lambda lines: list(map(model.predict, lines))),
            ("`pixlm predict`, with start-up", titles[:1], command),
            ("`pixlm predict`, with start-up", titles * 10, command),
            ("Baseline: scikit-learn's tf-idf and SVM", titles, tfidf.predict),
        ):
            taken = seconds(lambda: call(lines))  # noqa: B023 (it is called at once)
            print(f"| {name} | {len(lines):,} | {taken:.2f} | {len(lines) / taken:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
