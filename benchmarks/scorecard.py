"""Quality and CPU time of pixlm beside what else a CPU can train, on the same splits, as Markdown tables.

    pip install gensim    # for the fastText peers; pixlm itself does not need it
    python benchmarks/scorecard.py DATA_FOLDER --out scorecard/
    python benchmarks/scorecard.py DATA_FOLDER --out scorecard/ --systems adapted --rows ner --redo all

Every finished run is kept in --out, and the tables show all that is there. A row with few examples draws them
and a fifth as many for dev from the train file, anew for each seed. No system trains on dev. TNCC is scored
on titles that are not in its train file: those of test, and also those of dev where dev has chosen nothing.
The peers use one thread. pixlm uses its defaults, and its time includes the report of a run.
Only pixlm trains on the rows from khm-seg on. Their peer is the best baseline that the run itself reports.
"""

import argparse
import json
import multiprocessing
import os
import resource
import shutil
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

from filelock import FileLock
from scorecard_rows import (
    CORPORA,
    ROWS,
    BaselineRow,
    Row,
    draw_splits,
    held_out_texts,
    read_splits,
    score_cosines,
    write_splits,
    write_task,
)
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

import pixlm
from pixlm.files import write_json
from pixlm.tasks import get_task

Record = dict[str, Any]


@dataclass(frozen=True)
class System:
    """A column of the tables."""

    title: str
    kinds: tuple[str, ...] = ("tagging", "classification", "embedding")
    peer: str | None = None  # its function in scorecard_peers.py
    pretraining: str | None = None  # the start of a key of ADAPTATIONS, or the kind of a peer's vectors
    random: bool = True  # if not, one run serves all the seeds that share a split

    def runs(self, row: Row) -> bool:
        if isinstance(row, BaselineRow):
            return not self.peer and (not self.pretraining or row.corpus in CORPORA)
        return row.kind in self.kinds


TEXTS = ("classification", "embedding")
WORDS = ("tagging", "segmentation", "parsing")
ADAPTATIONS: dict[str, dict[str, Any]] = {
    "adapted": {},
    # Like the peers, `quick` counts vectors at only the reach that the row needs.
    "quick-tags": {"blocks": 2500, "steps": 1, "model_settings": {"topic_width": 0}},
    "quick-topics": {"steps": 1, "model_settings": {"near_width": 0}},
}
# It also trains a tagger's network for less time, and a classifier's for none.
FINETUNINGS: dict[str | None, dict[str, Any]] = {"quick-tags": {"steps": 400}, "quick-topics": {"steps": 1}}
SYSTEMS = {
    "preset": System("pixlm before"),
    "adapted": System("pixlm after", pretraining="adapted"),
    "quick": System("pixlm quick", pretraining="quick"),
    "tfidf-words": System("tf-idf words", TEXTS, "tfidf_words", random=False),
    "tfidf-characters": System("tf-idf characters", TEXTS, "tfidf_characters", random=False),
    "crf": System("CRF", ("tagging",), "crf", random=False),
    "fasttext": System("fastText", TEXTS, "vectors_alone", "wide", random=False),
    "fasttext-tfidf": System("fastText + tf-idf", TEXTS, "vectors_and_tfidf", "wide", random=False),
    "ppmi-tfidf": System("PPMI + tf-idf", TEXTS, "vectors_and_tfidf", "ppmi", random=False),
    "bilstm-crf": System("fastText + BiLSTM-CRF", ("tagging",), "bilstm_crf", "narrow"),
}
PEERS = [name for name, system in SYSTEMS.items() if system.peer]
OURS = [name for name in SYSTEMS if name not in PEERS]


def measured(work: Callable[[], Record | None]) -> Record:
    """What `work` returns, with the CPU time of all its threads and child processes."""
    started, spent = time.perf_counter(), sum(os.times()[:4])
    record = work() or {}
    return record | {"cpu": sum(os.times()[:4]) - spent, "wall": time.perf_counter() - started}


def _measured_alone(work: Callable[[], Record | None]) -> Record:
    # Imports are left out of the time, as they are for the peers.
    _ = pixlm.adapt, pixlm.finetune, pixlm.load
    record = measured(work)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return record | {"megabytes": peak / (2**20 if sys.platform == "darwin" else 2**10)}


def in_fresh_process(work: Callable[[], Record | None]) -> Record:
    # A spawned process would inherit its parent's record of peak memory.
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(_measured_alone, work).result()


def cached(path: Path, compute: Callable[[], Record]) -> Record:
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            write_json(path, compute())
    return json.loads(path.read_text())


def adapt(corpus: Path, out: Path, **options: Any) -> None:
    shutil.rmtree(out, ignore_errors=True)
    pixlm.adapt(corpus, out, **options)


def run_pixlm(row: Row, splits: Path, model: Path | str, out: Path, **options: Any) -> Record:
    if row.kind == "embedding":
        loaded, examples = pixlm.load(model), read_splits(splits)

        def cosines(first: Sequence[str], second: Sequence[str]) -> Any:
            return normalize(loaded.embed(list(first))) @ normalize(loaded.embed(list(second))).T

        return {"score": score_cosines(row, examples["train"], examples["test"], cosines)}
    shutil.rmtree(out, ignore_errors=True)
    # A run's own baselines are peers, so their time is not pixlm's.
    without_baselines = patch.object(type(get_task(row.kind)), "baselines", return_value={})
    with nullcontext() if isinstance(row, BaselineRow) else without_baselines:
        results = pixlm.finetune(model, splits, out, kind=row.kind, split_seed=0, keep_model=False, **options)
    record = {"score": results["finetuned"]["test"][row.metric]}
    if isinstance(row, BaselineRow):
        record["baseline"] = max(scores[row.metric] for scores in results["baselines"].values())
    return record


@dataclass(frozen=True)
class Scorecard:
    """The runs in one output folder. Scores on dev data are kept apart, and share the pre-training."""

    data: Path
    out: Path
    dev: bool
    adapt_seeds: bool

    @property
    def folder(self) -> Path:
        return self.out / ("dev" if self.dev else "test")

    def result_file(self, row: str, name: str, seed: int) -> Path:
        shared = not SYSTEMS[name].random and not ROWS[row].examples
        own_adaptation = "-own" if self.pretraining_seed(name, seed) else ""
        return self.folder / name / f"{row}-{0 if shared else seed}{own_adaptation}.json"

    def pretraining_seed(self, name: str, seed: int) -> int:
        return seed if self.adapt_seeds and name in OURS and SYSTEMS[name].pretraining else 0

    def pretraining(self, row: str, name: str) -> str | None:
        if name == "quick":
            return "quick-tags" if ROWS[row].kind in WORDS else "quick-topics"
        return SYSTEMS[name].pretraining

    def pretrained(self, row: str, name: str, seed: int) -> Path:
        stem = f"{ROWS[row].corpus}-{self.pretraining(row, name)}-{self.pretraining_seed(name, seed)}"
        return self.out / "pretrained" / stem

    def splits(self, row: str, seed: int) -> Path:
        seed = seed if ROWS[row].examples else 0
        folder = self.folder / "splits" / f"{row}-{seed}"

        def draw() -> Record:
            if isinstance(ROWS[row], BaselineRow):
                write_task(folder, self.data, ROWS[row], self.dev)
                return {}
            splits = draw_splits(self.data, ROWS[row], seed, self.dev)
            write_splits(folder, ROWS[row], splits)
            return {name: len(examples) for name, examples in splits.items()}

        cached(folder.with_suffix(".json"), draw)
        return folder

    def run(self, row: str, name: str, seed: int) -> Record:
        compute = self._run_peer if SYSTEMS[name].peer else self._run_pixlm
        return cached(self.result_file(row, name, seed), lambda: compute(row, name, seed))

    def corpus(self, row: str) -> Path:
        return self.data / "mono" / f"{CORPORA[ROWS[row].corpus]}.txt.xz"

    def _run_pixlm(self, row: str, name: str, seed: int) -> Record:
        model, before, kind = self.pretrained(row, name, seed), None, self.pretraining(row, name)

        def pretrain() -> Record:
            held_out = held_out_texts(self.data, ROWS[row].corpus)
            options = {"seed": self.pretraining_seed(name, seed), "hold_out": held_out} | ADAPTATIONS[kind]
            return in_fresh_process(partial(adapt, self.corpus(row), model, **options))

        if kind:
            before = cached(model.with_suffix(".json"), pretrain)
        out = self.result_file(row, name, seed).with_suffix("")
        start, options = model if before else "units", {"seed": seed} | FINETUNINGS.get(kind, {})
        work = partial(run_pixlm, ROWS[row], self.splits(row, seed), start, out, **options)
        return in_fresh_process(work) | {"pretraining": before}

    def _run_peer(self, row: str, name: str, seed: int) -> Record:
        import scorecard_peers as peers

        system, before, vectors = SYSTEMS[name], None, None
        splits, path = read_splits(self.splits(row, seed)), self.pretrained(row, name, seed)

        def train() -> Record:
            score, setting = getattr(peers, str(system.peer))(ROWS[row], splits, seed, vectors)
            return {"score": score, "setting": setting}

        peers.torch.set_num_threads(1)
        with threadpool_limits(1):
            if system.pretraining:
                corpus = self.corpus(row)
                pretrain = partial(peers.train_vectors, corpus, ROWS[row].corpus, system.pretraining, path)
                before = cached(path.with_suffix(".json"), partial(measured, pretrain))
                vectors = peers.load_vectors(path)
            return measured(train) | {"pretraining": before}

    def finished(self, row: str, name: str, seeds: Sequence[int]) -> list[Record]:
        files = [self.result_file(row, name, seed) for seed in seeds]
        return [json.loads(file.read_text()) for file in files if file.exists()]


def quality_cells(runs: dict[str, list[Record]], seeds: int) -> list[str]:
    scores = {name: [run["score"] for run in runs[name]] for name in runs if runs[name]}
    means = {name: statistics.mean(each) for name, each in scores.items()}

    def cell(name: str) -> str:
        if name not in means:
            return ""
        spread = f" ± {statistics.stdev(scores[name]):.1f}" if len(set(scores[name])) > 1 else ""
        unfinished = f" ({len(scores[name])} of {seeds})" if len(scores[name]) < seeds else ""
        return f"{means[name]:.1f}{spread}{unfinished}"

    reported = [run["baseline"] for name in OURS for run in runs[name] if "baseline" in run]
    baseline = max(reported, default=None)
    best = max((means[name] for name in PEERS if name in means), default=baseline)
    lead = f"{means['adapted'] - best:+.1f}" if best is not None and "adapted" in means else ""
    return [*map(cell, SYSTEMS), *("" if each is None else f"{each:.1f}" for each in (baseline, best)), lead]


def cost_cells(runs: dict[str, list[Record]]) -> list[str]:
    def cell(records: list[Record]) -> str:
        stages = [run["pretraining"] for run in records if run["pretraining"]], records
        return " + ".join(f"{statistics.mean(run['cpu'] for run in stage):.0f}" for stage in stages if stage)

    ours = [stage for name in OURS for run in runs[name] for stage in (run, run["pretraining"]) if stage]
    return [*map(cell, runs.values()), f"{max(stage['megabytes'] for stage in ours):.0f}" if ours else ""]


def print_table(caption: str, last_columns: Sequence[str], cells: dict[str, list[str]]) -> None:
    header = ["Test", *(system.title for system in SYSTEMS.values()), *last_columns]
    lines = [header, ["---", *["--:"] * (len(header) - 1)]]
    lines += [[ROWS[row].title, *each] for row, each in cells.items()]
    print(f"\n{caption}\n", *(f"| {' | '.join(line)} |" for line in lines), sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("data", type=Path)
    add("--out", type=Path, required=True, help="where finished runs are kept")
    add("--rows", nargs="+", default=[""], help=f"names, or parts of names, of: {' '.join(ROWS)}")
    add("--systems", nargs="*", default=[*SYSTEMS], choices=[*SYSTEMS, "pixlm", "peers"], help="none: print")
    add("--seeds", nargs="+", type=int, default=[0, 1, 2])
    add("--jobs", type=int, default=1, help="runs at a time")
    add("--dev", action="store_true", help="score on dev data only, for choosing settings")
    add("--adapt-seeds", action="store_true", help="adapt once for each seed, not once for each corpus")
    add("--redo", choices=["tasks", "all"], help="forget the chosen runs; `all` also their pre-training")
    options = parser.parse_args()
    if unknown := [part for part in options.rows if not any(part in row for row in ROWS)]:
        parser.error(f"no row is called {unknown[0]}")
    card = Scorecard(options.data.resolve(), options.out.resolve(), options.dev, options.adapt_seeds)
    rows = list(dict.fromkeys(row for part in options.rows for row in ROWS if part in row))
    names = [name for each in options.systems for name in {"pixlm": OURS, "peers": PEERS}.get(each, [each])]
    jobs = {
        card.result_file(row, name, seed): (row, name, seed)
        for row in rows
        for name in names
        for seed in options.seeds
        if SYSTEMS[name].runs(ROWS[row])
    }
    for file, job in jobs.items() if options.redo else ():
        file.unlink(missing_ok=True)
        if options.redo == "all":
            card.pretrained(*job).with_suffix(".json").unlink(missing_ok=True)

    failed = False
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn")) as pool:
        waiting = {pool.submit(card.run, *job): file for file, job in jobs.items() if not file.exists()}
        for future in as_completed(waiting):
            error, file = future.exception(), waiting[future]
            failed |= bool(error)
            outcome = f"failed: {error.__cause__ or error}" if error else f"{future.result()['score']:.1f}"
            print(file.parent.name, file.stem, outcome, file=sys.stderr, flush=True)

    runs = {row: {name: card.finished(row, name, options.seeds) for name in SYSTEMS} for row in rows}
    print_table(
        f"{'Dev' if options.dev else 'Test'} scores, macro-F1 unless named: mean ± deviation over seeds.",
        ["The run's baseline", "Best peer", "Lead"],
        {row: quality_cells(runs[row], len(options.seeds)) for row in rows},
    )
    print_table(
        "CPU seconds: pre-training + task. A peer's task time covers all the settings that it tried.",
        ["pixlm's peak, MB"],
        {row: cost_cells(runs[row]) for row in rows},
    )
    sys.exit(failed)


if __name__ == "__main__":
    main()
