"""The rows of the scorecard: their data, the splits that every system reads, and their scores."""

import json
import random
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import spearmanr
from sklearn.metrics import accuracy_score, f1_score

from pixlm.text.labelled import read_task
from pixlm.text.tag_schemes import Scheme

CORPORA = {
    "amh": "amh_Ethi/enh_news",
    "bod": "bod_Tibt/tibettimes_news",
    "tam": "tam_Taml/lk_news",
    "sin": "sin_Sinh/lk_news",
    "npi": "npi_Deva/news",
    "khm": "khm_Khmr/oscar",
    "mya": "mya_Mymr/news",
    "eng": "eng_Latn/state_of_the_union",
}
# For each split, pairs of an input and its right answer.
Splits = dict[str, list[Any]]
# The cosine of each of some texts with each of some others.
Cosines = Callable[[Sequence[str], Sequence[str]], np.ndarray]
NEIGHBOURS = 10
SPARE_EXAMPLES = 1500
SENTIMENTS = {"negative": -1, "neutral": 0, "positive": 1}


@dataclass(frozen=True)
class Row:
    """A task, the corpus that systems may pre-train on, and the score."""

    title: str
    path: str
    corpus: str
    metric: str = "macro_f1"
    examples: int | None = None

    @property
    def kind(self) -> str:
        if self.metric in ("neighbours", "spearman"):
            return "embedding"
        return "classification" if self.metric == "macro_f1" else "tagging"


@dataclass(frozen=True)
class BaselineRow(Row):
    """A row that only pixlm trains on. Its peer is the best baseline that the run itself reports."""

    task_kind: str = "tagging"
    convert: Callable[[Sequence[Any]], Iterable[Any]] | None = None  # makes its examples from a split's

    @property
    def kind(self) -> str:
        return self.task_kind


def joined(examples: Sequence[Any]) -> Iterator[tuple[str, list[str]]]:
    """Runs of one to three examples as one text, with all their labels. No example is used twice."""
    rng = random.Random(0)
    left = rng.sample(examples, len(examples))
    while run := [left.pop() for _ in range(min(len(left), rng.randint(1, 3)))]:
        yield " ".join(text for text, _ in run), sorted({label for _, label in run})


def valued(examples: Sequence[Any]) -> list[tuple[str, int]]:
    return [(text, SENTIMENTS[label]) for text, label in examples]


segmentation = partial(BaselineRow, metric="word_f1", task_kind="segmentation")
parsing = partial(BaselineRow, metric="las", task_kind="parsing")
regression = partial(BaselineRow, metric="spearman", task_kind="regression")
multilabel = partial(BaselineRow, metric="micro_f1", task_kind="multilabel", convert=joined)
TNCC = "classification/bod_tncc_title"
ROWS = {
    "amh-ner": Row("Amharic NER, entity F1", "ner/amh_masakhaner", "amh", "entity_micro_f1"),
    "bod-ner": Row("Tibetan NER, entity F1", "ner/bod_festival", "bod", "entity_micro_f1"),
    "npi-ner": Row("Nepali NER, entity F1", "ner/npi_ebiquity", "npi", "entity_micro_f1"),
    "tam-pos": Row("Tamil POS, accuracy", "pos/tam_ttb", "tam", "accuracy"),
    "tncc-120": Row("TNCC, 120 examples", TNCC, "bod", examples=120),
    "tncc-600": Row("TNCC, 600 examples", TNCC, "bod", examples=600),
    "tncc-all": Row("TNCC, all examples", TNCC, "bod"),
    "tam-120": Row("Tamil headlines, 120 examples", "classification/tam_news_headlines", "tam", examples=120),
    "sib-sin": Row("SIB-200 Sinhala", "parallel/sib200/sin_Sinh", "sin"),
    "sib-khm": Row("SIB-200 Khmer", "parallel/sib200/khm_Khmr", "khm"),
    "sib-mya": Row("SIB-200 Burmese", "parallel/sib200/mya_Mymr", "mya"),
    "npi-news": Row("Nepali news", "classification/npi_news", "npi"),
    "tusa": Row("TU_SA", "classification/bod_tusa", "bod"),
    "tncc-embed": Row("`embed`: TNCC neighbours", TNCC, "bod", "neighbours"),
    "semrel": Row("`embed`: SemRel Amharic, Spearman", "similarity/amh_semrel", "amh", "spearman"),
    "khm-seg": segmentation("Khmer segmentation, word F1", "pos/khm_khpos", "khm"),
    "mya-seg": segmentation("Burmese segmentation, word F1", "pos/mya_mypos", "mya"),
    "khm-pos": BaselineRow("Khmer POS, accuracy", "pos/khm_khpos", "khm", "accuracy"),
    "mya-pos": BaselineRow("Burmese POS, accuracy", "pos/mya_mypos", "mya", "accuracy"),
    "tam-parsing": parsing("Tamil parsing, LAS", "pos/tam_ttb", "tam"),
    # CORPORA has no Vietnamese, so only the preset runs this row.
    "vie-parsing": parsing("Vietnamese parsing, LAS", "pos/vie_vtb", "vie"),
    "eng-regression": regression("STS-B, Spearman", "similarity/eng_stsb", "eng"),
    "amh-regression": regression("SemRel Amharic, Spearman", "similarity/amh_semrel", "amh"),
    "afrisenti-regression": regression(
        "AfriSenti Amharic, Spearman", "classification/amh_afrisenti", "amh", convert=valued
    ),
    "amh-multilabel": multilabel("SIB-200 Amharic joined, micro-F1", "parallel/sib200/amh_Ethi", "amh"),
    "npi-multilabel": multilabel("Nepali news joined, micro-F1", "classification/npi_news", "npi"),
}


@cache
def published_splits(data: Path, row: Row) -> Splits:
    names = ("train", "dev", "test")
    if (row.kind, row.metric) != ("embedding", "spearman"):
        task = read_task(data / row.path)
        return {name: getattr(task, name) for name in names}
    lines = {name: (data / row.path / f"{name}.tsv").read_text("utf-8").splitlines() for name in names}
    cells = {name: [line.split("\t") for line in lines[name]] for name in names}
    return {name: [(pair, float(score)) for score, *pair in cells[name]] for name in names}


def draw_splits(data: Path, row: Row, seed: int, dev_only: bool) -> Splits:
    """With `dev_only`, the test split holds nothing that the real scorecard is scored on."""
    train, dev, test = published_splits(data, row).values()
    if row.path == TNCC:
        known = {text for text, _ in train}
        dev, test = ([each for each in split if each[0] not in known] for split in (dev, test))
        # These rows choose settings on the train file, which leaves the dev titles free to be scored.
        if row.examples or row.kind == "embedding":
            test = dev + test
    spare = dev
    if row.examples or row.metric == "neighbours":
        pool = list({text: (text, label) for text, label in train}.values())
        random.Random(seed).shuffle(pool)
        dev = spare = pool[-SPARE_EXAMPLES:]
        if row.examples:
            train, dev = pool[: row.examples], pool[row.examples :][: row.examples // 5]
    elif row.metric == "spearman":
        dev = spare = train + dev
    return {"train": train, "dev": dev, "test": spare if dev_only else test}


def write_splits(folder: Path, row: Row, splits: Splits) -> None:
    keys = ("tokens", "tags") if row.kind == "tagging" else ("text", "label")
    folder.mkdir(parents=True, exist_ok=True)
    for name, examples in splits.items():
        lines = (json.dumps(dict(zip(keys, each, strict=True)), ensure_ascii=False) for each in examples)
        (folder / f"{name}.jsonl").write_text("\n".join(lines) + "\n", "utf-8")


def write_task(folder: Path, data: Path, row: BaselineRow, dev_only: bool) -> None:
    """With `dev_only`, dev stands in for test. Where there is no dev file, pixlm draws both from train."""
    sources = {"train": "train", "dev": "dev", "test": "dev" if dev_only else "test"}
    if row.convert:
        splits = published_splits(data, row)
        write_splits(folder, row, {name: list(row.convert(splits[its])) for name, its in sources.items()})
        return
    folder.mkdir(parents=True, exist_ok=True)
    for name, source in sources.items():
        for file in (data / row.path).glob(f"*{source}.*"):
            shutil.copyfile(file, folder / f"{name}{file.suffix}")


def read_splits(folder: Path) -> Splits:
    lines = {path.stem: path.read_bytes().splitlines() for path in folder.glob("*.jsonl")}
    return {name: [tuple(json.loads(line).values()) for line in lines[name]] for name in lines}


def held_out_texts(data: Path, corpus: str) -> list[str]:
    """The dev and test texts of every row that uses this corpus."""
    texts = []
    for row in (row for row in ROWS.values() if row.corpus == corpus):
        splits = published_splits(data, row)
        for text, _ in splits["dev"] + splits["test"]:
            if isinstance(text, str):
                texts.append(text)
            else:
                texts += text if row.metric == "spearman" else [" ".join(text)]
    return sorted(set(texts))


def score_answers(row: Row, examples: Sequence[Any], answers: Sequence[Any]) -> float:
    gold = [target for _, target in examples]
    if row.metric == "macro_f1":
        return 100 * f1_score(gold, answers, average="macro")
    if row.metric == "accuracy":
        return 100 * accuracy_score(np.concatenate(gold), np.concatenate(answers))
    right, found = (
        {(number, span) for number, tags in enumerate(side) for span in Scheme.BIO.spans(tags)}
        for side in (gold, answers)
    )
    return 200 * len(right & found) / (len(right) + len(found))


def score_cosines(row: Row, train: Sequence[Any], examples: Sequence[Any], cosines: Cosines) -> float:
    """Spearman's correlation for pairs, or the share of a text's nearest train texts that have its label."""
    texts, gold = zip(*examples, strict=True)
    if row.metric == "spearman":
        return 100 * float(spearmanr(cosines(*zip(*texts, strict=True)).diagonal(), gold).statistic)
    known, labels = zip(*train, strict=True)
    found = cosines(texts, known)
    # Dev texts come from the train file, and must not find themselves.
    found[np.equal.outer([*map(hash, texts)], [*map(hash, known)])] = -np.inf
    nearest = np.argpartition(-found, NEIGHBOURS, axis=1)[:, :NEIGHBOURS]
    return 100 * float(np.mean(np.array(labels)[nearest] == np.array(gold)[:, None]))
