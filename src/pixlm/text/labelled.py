"""A labelled task: which files are its splits, what kind it is, and the splits that must be carved."""

import logging
import random
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from pixlm.errors import PixlmError
from pixlm.files import PathLike
from pixlm.text import paired, paths
from pixlm.text.classified import Example, Kind, record_table, table_examples
from pixlm.text.columns import Column
from pixlm.text.decoding import text_lines
from pixlm.text.normalization import normalize
from pixlm.text.records import json_records, parquet_class_names, parquet_records
from pixlm.text.sources import undeclared_format
from pixlm.text.tables import Table, parse_table, uses_quoting
from pixlm.text.tagged import bio_sentences, conllu_sentences, holds_spans, tagged_format

__all__ = ["Example", "Kind", "TaskData", "read_files", "read_task", "task_files", "train_files"]
log = logging.getLogger(__name__)

_SPLIT_WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("dev", "devel", "development", "valid", "validation", "val", "testa"), "dev"),
    **dict.fromkeys(("test", "testing", "testb"), "test"),
}
_UNSPLIT = "all"
_HELD_OUT_SHARE = 0.1
_MOST_BYTES = 4_000_000_000
_SNIFFED_LINES = 3000


@dataclass(frozen=True)
class TaskData:
    kind: Kind
    train: list[Example]
    dev: list[Example]
    test: list[Example]
    skipped: dict[str, int]  # what the files hold that is no example, by reason
    carved: tuple[str, ...] = ()  # the splits that were drawn by seed, not given


def read_task(
    path: PathLike,
    seed: int = 0,
    text_column: Column | None = None,
    label_column: Column | None = None,
    need_training: bool = True,
    kind: Kind | None = None,
) -> TaskData:
    """Read a folder with train, dev and test files, one file (split by row) or other files (by file).

    Columns go by name or by number from 1; `text_column="a,b"` reads pairs. Without `need_training`,
    a lone file, or a folder's held-out files when it has no train file, are the test set, whole.
    The kind follows from the files; `kind` settles whether tables hold transliterations or labels.
    """
    files = _split_files(path)
    skipped: Counter[str] = Counter()
    transliterated, read = read_files(list(chain(*files.values())), skipped, text_column, label_column, kind)
    for file, examples in read.items():
        if not examples:
            raise PixlmError(f"{file} has no labelled example. Fill it, or take it out of the task.")
    kinds = {type(example.input) for examples in read.values() for example in examples}
    if len(kinds) > 1:
        raise PixlmError(f"{path} mixes tagged words with labelled texts. Keep one kind of task in it.")
    kind = "tagging" if list in kinds else "transliteration" if transliterated else "classification"
    if kind == "classification":
        _refuse_word_tags(path, list(chain(*read.values())))

    groups = {split: [read[paths.label(file)] for file in members] for split, members in files.items()}
    splits = {split: list(chain(*members)) for split, members in groups.items()}
    carved: tuple[str, ...] = ()
    if _UNSPLIT in splits and (need_training or len(groups[_UNSPLIT]) > 1):
        carved = ("dev", "test")
        by_file = len(groups[_UNSPLIT]) > len(carved)
        splits = (
            _deal_files(groups[_UNSPLIT], seed)
            if by_file
            else _carve(splits[_UNSPLIT], carved, seed, path, kind)
        )
        log.info(
            "%s has no splits, so it was split by %s with seed %d.", path, "file" if by_file else "row", seed
        )
    elif "train" in splits:
        carved = tuple(split for split in ("dev", "test") if split not in splits)
        if carved:
            splits |= _carve(splits["train"], carved, seed, path, kind)
            log.info("%s has no %s file: drew that from train with seed %d.", path, " or ".join(carved), seed)
    elif need_training:
        raise PixlmError(f"{path} has no train file. Add one, or name one file to have it split by row.")
    elif "test" not in splits:
        splits = {"test": list(chain(*splits.values()))}

    train, dev, test = (splits.get(split, []) for split in ("train", "dev", "test"))
    if kind != "transliteration":
        _warn_of_labels(path, train, dev + test)
    return TaskData(kind, train, dev, test, dict(+skipped), carved)


def _refuse_word_tags(path: PathLike, examples: list[Example]) -> None:
    labels = _labels(examples)
    if holds_spans(labels) and any(label.startswith(("B-", "I-")) for label in labels):
        raise PixlmError(
            f"{path} has tags for words ({paths.some(sorted(labels), 3)}) in a table. Save it as .bio: "
            "a word, a tab and its tag on each line, and a blank line after each sentence."
        )


def task_files(path: PathLike) -> list[Path]:
    """The files that `read_task` reads."""
    return list(chain(*_split_files(path).values()))


def train_files(path: PathLike) -> list[Path]:
    """The files of a folder's train split, if it names one."""
    folder = Path(path).expanduser()
    return _named_splits(folder, paths.walk(folder)).get("train", []) if folder.is_dir() else []


def _split_of(name: str) -> str | None:
    splits = {_SPLIT_WORDS.get(word) for word in re.findall(r"[^\W\d_]+", name.lower())} - {None}
    return splits.pop() if len(splits) == 1 else None


def _split_files(path: PathLike) -> dict[str, list[Path]]:
    folder = Path(path).expanduser()
    if not folder.is_dir():
        return {_UNSPLIT: paths.expand(path)}
    found = paths.walk(folder)
    files = _named_splits(folder, found)
    if not files:
        return {_UNSPLIT: paths.expand(folder)}
    paths.report_passed_over(folder, found, chain(*files.values()))
    return files


def _named_splits(folder: Path, found: list[Path]) -> dict[str, list[Path]]:
    named = defaultdict(list)
    for file in found:
        split = _split_of(file.name) or _split_of(str(file.parent.relative_to(folder)))
        # `eng.train` has its split for an ending.
        if split and (paths.format_of(file) or _split_of(paths.suffix(file))):
            named[split].append(file)
    if not named:
        return {}
    depth = min(len(file.parts) for file in chain(*named.values()))
    files = {}
    for split in ("train", "dev", "test"):
        members = [file for file in named[split] if len(file.parts) == depth]
        # `test.tsv` is the split, and `test_predictions.tsv` beside it is not.
        members = [file for file in members if paths.stem(file).lower() in _SPLIT_WORDS] or members
        shards = {(file.parent, re.sub(r"[0-9a-f]{8,}|\d+", "", file.name)) for file in members}
        if len(shards) > 1 and (len({file.parent for file in members}) > 1 or _split_of(members[0].name)):
            raise PixlmError(
                f"{folder} has several {split} sets: {paths.some([f.relative_to(folder) for f in members])}. "
                "Name a folder that has one task, in one format."
            )
        if members:
            files[split] = members
    return files


def _format(file: Path, lines: list[str], kind: Kind | None) -> str:
    form = paths.format_of(file)
    if form in ("json", "conllu") or paths.suffix(file) == ".csv":
        return form or "table"
    if undeclared_format("".join(lines[:1])) == "json":
        return "json"
    opening = lines[:_SNIFFED_LINES]
    tagged = tagged_format(opening)
    if form == "bio":
        return tagged or form
    if tagged == "bio" and (
        paired.header_names(opening) or paired.spells_words(opening, kind == "transliteration")
    ):
        return "table"
    return tagged or "table"


def read_files(
    files: list[Path],
    skipped: Counter[str],
    text_column: Column | None = None,
    label_column: Column | None = None,
    kind: Kind | None = None,
) -> tuple[bool, dict[str, list[Example]]]:
    """Whether the files hold transliterations, and the examples of each, by one choice of columns."""
    if (size := sum(file.stat().st_size for file in files if file.is_file())) > _MOST_BYTES:
        raise PixlmError(
            f"{paths.some(files, 3)}: {size / 1e9:.1f} GB of examples, which are held in memory. "
            f"Give at most {_MOST_BYTES / 1e9:.0f} GB."
        )
    stored = [file for file in files if paths.format_of(file) == "parquet"]
    lines = {paths.label(file): list(text_lines(file)) for file in files if file not in stored}
    forms = {
        paths.label(file): _format(file, lines[paths.label(file)], kind)
        for file in files
        if file not in stored
    }
    # A short split may not show its kind, so files with one ending follow the longest of them.
    for ending in {paths.suffix(file) for file in files if file not in stored}:
        alike = [paths.label(file) for file in files if paths.suffix(file) == ending]
        forms |= dict.fromkeys(alike, forms[max(alike, key=lambda name: len(lines[name]))])

    for file in files:
        if forms.get(paths.label(file)) == "bio" and paths.format_of(file) != "bio":
            log.info(
                "%s is read as words with tags. If its rows are texts, give it a text,label header.", file
            )
            break

    def of_form(form: str) -> dict[str, list[str]]:
        return {name: lines[name] for name in lines if forms[name] == form}

    sentences = bio_sentences(of_form("bio"), skipped, text_column, label_column) if of_form("bio") else {}
    for name, text in of_form("conllu").items():
        sentences[name] = list(conllu_sentences(text, name, skipped, label_column))
        if {tag for sentence in sentences[name] for tag in sentence.tags} == {"_"}:
            raise PixlmError(f"{name} has only _ for its tags. Choose another field with --label-column.")
    examples = {name: [Example(each.words, each.tags) for each in found] for name, found in sentences.items()}

    wanted = [
        part for column in (text_column, label_column) if column for part in (column, *str(column).split(","))
    ]
    quoted = uses_quoting(list(chain(*of_form("table").values())))
    tables: list[Table] = [
        parse_table(text, name, wanted + paired.header_names(text), quoted)
        for name, text in of_form("table").items()
    ]
    tables += [record_table(json_records(text, name), name, {}) for name, text in of_form("json").items()]
    tables += [
        record_table(list(parquet_records(file)), str(file), parquet_class_names(file)) for file in stored
    ]
    transliterated, tabled = table_examples(tables, skipped, text_column, label_column, kind)
    return transliterated, examples | tabled


def _carve(
    examples: list[Example], names: tuple[str, ...], seed: int, path: PathLike, kind: Kind
) -> dict[str, list[Example]]:
    """Hold out a tenth for each name. Copies of a text stay together, and every class stays in train."""
    copies = defaultdict(list)
    for place, example in enumerate(examples):
        copies[str(example.input)].append(place)
    groups = list(copies.values())
    random.Random(seed).shuffle(groups)
    targets = [examples[group[0]].target for group in groups]
    anchors = {target if kind == "classification" else "": place for place, target in enumerate(targets)}
    kept = set(anchors.values())
    spare = [group for place, group in enumerate(groups) if place not in kept]
    if len(spare) < len(names):
        raise PixlmError(
            f"{path} has too few different examples ({len(groups)}) to spare a {' and a '.join(names)} set. "
            "Add more, or give a folder with train, dev and test files."
        )
    size = min(max(1, round(len(groups) * _HELD_OUT_SHARE)), len(spare) // len(names))
    homes = {
        place: name
        for turn, name in enumerate(names)
        for place in chain(*spare[turn * size : (turn + 1) * size])
    }
    splits: dict[str, list[Example]] = {name: [] for name in ("train", *names)}
    for place, example in enumerate(examples):
        splits[homes.get(place, "train")].append(example)
    return splits


def _deal_files(files: list[list[Example]], seed: int) -> dict[str, list[Example]]:
    files = random.Random(seed).sample(files, len(files))
    size = max(1, round(len(files) * _HELD_OUT_SHARE))
    dealt = {"train": files[2 * size :], "dev": files[:size], "test": files[size : 2 * size]}
    return {split: list(chain(*members)) for split, members in dealt.items()}


def _labels(examples: list[Example]) -> set[str]:
    targets = (example.target for example in examples)
    return {label for target in targets for label in ([target] if isinstance(target, str) else target)}


def _warn_of_labels(path: PathLike, train: list[Example], held_out: list[Example]) -> None:
    learnt, scored = _labels(train), _labels(held_out)
    if train and (unseen := sorted(scored - learnt)):
        log.warning("%s: dev or test has labels that train lacks: %s.", path, paths.some(unseen))
    spellings = defaultdict(list)
    for label in sorted(learnt | scored):
        spellings[normalize("NFKC", label).casefold().rstrip(".") or label].append(label)
    if twins := [" and ".join(map(repr, labels)) for labels in spellings.values() if len(labels) > 1]:
        log.warning("%s: these labels look alike, but count as different: %s.", path, paths.some(twins))
