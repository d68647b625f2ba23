"""Texts a second of CPU time for `predict` and `embed`, rendering included, beside their peers in one run.

    python benchmarks/predict.py MODEL TASK [MODEL TASK ...]

Each model is a classifier or a tagger that was fine-tuned on the task after it. The peers train on that task
too. Its texts are shuffled and halved: a freshly loaded model gets the first half, and then the second.
"""

import argparse
import gc
import logging
import random
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pycrfsuite
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

import pixlm
from pixlm.tasks.crf_baseline import crf_features
from pixlm.text.labelled import Example, read_task

Call = Callable[[list[str]], Any]
REPEATS, TEXTS_IN_A_LONG_ONE, ONE_AT_A_TIME = 3, 40, 200
# The peers' speed hardly depends on how much they trained on.
MOST_PEER_EXAMPLES = 3000
COLUMNS = ("First call", "Next call", "Same texts again", "Long texts", "One at a time", "Time for 10x")


def seconds(call: Call, texts: list[str]) -> float:
    gc.collect()
    began = time.process_time()
    call(texts)
    return time.process_time() - began


def measure(fresh: Callable[[], Call], texts: list[str]) -> list[str]:
    """A cell for each of `COLUMNS`, the best of a few runs. `fresh` gives a call that has seen nothing."""
    first, second = texts[: len(texts) // 2], texts[len(texts) // 2 :]
    long = [
        " ".join(second[at : at + TEXTS_IN_A_LONG_ONE]) for at in range(0, len(second), TEXTS_IN_A_LONG_ONE)
    ]
    single, tenth = second[:ONE_AT_A_TIME], first[: len(first) // 10]

    def run() -> list[float]:
        call, other = fresh(), fresh()
        # This loads the compiled code and the fonts.
        call(texts[-1:]), other(texts[-1:])
        times = [seconds(call, each) for each in (first, second, second, long)]
        return [
            *times,
            seconds(lambda texts: [call([text]) for text in texts], single),
            seconds(other, tenth),
        ]

    *times, for_a_tenth = map(min, zip(*(run() for _ in range(REPEATS)), strict=True))
    counts = map(len, (first, second, second, long, single))
    rates = [f"{float(f'{count / taken:.2g}'):,.0f}" for count, taken in zip(counts, times, strict=True)]
    return [*rates, f"{times[0] / for_a_tenth:.1f}x"]


def tfidf_peers(train: Sequence[Example]) -> Iterator[tuple[str, Call]]:
    vectorizers = {
        "word tf-idf": TfidfVectorizer(token_pattern=r"\S+", ngram_range=(1, 2)),
        "character tf-idf": TfidfVectorizer(analyzer="char_wb", ngram_range=(1, 4)),
    }
    for name, vectorizer in vectorizers.items():
        pipeline = make_pipeline(vectorizer, LinearSVC(tol=0.1))
        yield f"{name} and SVM", pipeline.fit(*zip(*train, strict=True)).predict


def crf_peer(train: Sequence[Example]) -> Iterator[tuple[str, Call]]:
    """It cuts at white space, and finds neither offsets nor entities."""
    trainer, tagger = pycrfsuite.Trainer(params={"max_iterations": 10}, verbose=False), pycrfsuite.Tagger()
    for words, tags in train:
        trainer.append(crf_features(words), tags)
    with tempfile.TemporaryDirectory() as folder:
        trainer.train(path := str(Path(folder, "crf")))
        tagger.open(path)
    yield "python-crfsuite", lambda texts: [tagger.tag(crf_features(text.split())) for text in texts]


def print_rows(model: str, folder: str) -> None:
    task, loaded = read_task(folder), pixlm.load(model, device="cpu")
    inputs, tags = [each.input for each in (*task.train, *task.dev, *task.test)], loaded.kind == "tagging"
    texts = [" ".join(words) for words in inputs] if tags else inputs
    random.Random(0).shuffle(texts)
    network = "with its network" if loaded.network.blend[0] else "linear path alone"
    systems = {f"`predict`, {network}": lambda: pixlm.load(model, device="cpu").predict}
    if not tags:
        systems["`embed`"] = lambda: pixlm.load(model, device="cpu").embed
    train = random.Random(0).sample(task.train, min(len(task.train), MOST_PEER_EXAMPLES))
    for name, call in (crf_peer if tags else tfidf_peers)(train):
        systems[name] = lambda call=call: call
    for name, fresh in systems.items():
        print(f"| {Path(folder).name} | {name} | {' | '.join(measure(fresh, texts))} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("paths", nargs="+", metavar="MODEL TASK")
    paths = parser.parse_args().paths
    if len(paths) % 2:
        parser.error("give a task after each model")
    logging.disable(logging.WARNING)
    print(f"| Task | System | {' | '.join(COLUMNS)} |\n|---|---|{'--:|' * len(COLUMNS)}")
    with threadpool_limits(1):
        for model, task in zip(paths[::2], paths[1::2], strict=True):
            print_rows(model, task)


if __name__ == "__main__":
    main()
