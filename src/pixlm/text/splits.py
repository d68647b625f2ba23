"""A task's train, dev and test sets: finding the user's, and drawing those that are missing."""

import os
import random
import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from itertools import chain
from pathlib import Path

from pixlm.errors import PixlmError
from pixlm.files import PathLike
from pixlm.text import paths
from pixlm.text.columns import LABEL_NAMES, Rows
from pixlm.text.decoding import Item
from pixlm.text.formats.table import DataTable, plain

SPLITS = ("train", "dev", "test")
UNSPLIT = "all"
_SPLIT_WORD = re.compile(
    "(?:(?P<train>train|training|trn)|(?P<dev>dev|devel|development|val|valid|validate|validation|testa)"
    "|(?P<test>test|testing|tst|testb)|(?P<eval>eval|evaluation))(?:data|file|split|corpus)?(?:sets?)?"
)
_NOT_EXAMPLES = re.compile("label|class|tag|vocab|dict|stopword", re.IGNORECASE)
_HELD_OUT_SHARE = 0.1
_RENAME = "Put train, dev or test in each name, as in train.tsv."


def split_in(name: str) -> str | None:
    """The one split that a name such as `ta_ttb-ud-train`, `devset` or `nerTestData` mentions, or `eval`."""
    for spelling in (name, re.sub("(?<=[a-z])(?=[A-Z])", " ", name)):
        words = map(_SPLIT_WORD.fullmatch, re.findall(r"[^\W\d_]+", spelling.lower()))
        if found := {word.lastgroup for word in words if word}:
            found = found - {"eval"} or found
            return found.pop() if len(found) == 1 else None
    return None


def is_split_name(name: str) -> bool:
    """Whether a name such as `Test` or `train_set` says nothing but a split."""
    return _SPLIT_WORD.fullmatch(plain(name)) is not None


def _role_of_eval(given: Sequence[str | None]) -> str | None:
    """An `eval` set is the dev set, or the test set if there is a dev set already."""
    return next((split for split in ("dev", "test") if split not in given), None)


def split_files(path: PathLike) -> dict[str, list[Path]]:
    """The files of each split that a folder or glob names, or else all its files under `UNSPLIT`."""
    folder = paths.local(path)
    if folder.is_dir():
        found = paths.walk(folder)
        files = named_splits(folder, found)
    else:
        found = paths.expand(path)
        folder = Path(os.path.commonpath(found))
        files = named_splits(folder, found, any_ending=True) if len(found) > 1 else {}
    if not files:
        return {UNSPLIT: paths.expand(path)}
    if "train" in files and "test" not in files:
        train = files["train"][0]
        alike = [
            file for file in found if (file.parent, paths.suffix(file)) == (train.parent, paths.suffix(train))
        ]
        unused = set(filter(paths.is_data, alike)).difference(*files.values())
        if unclear := sorted(file.name for file in unused if not _NOT_EXAMPLES.search(file.name)):
            raise PixlmError(
                f"{folder} has no test file, unless that is {paths.some(unclear)}. {_RENAME} "
                "Move any other such file out of the folder."
            )
    paths.report_passed_over(folder, found, chain(*files.values()))
    return files


def named_splits(folder: Path, found: list[Path], any_ending: bool = False) -> dict[str, list[Path]]:
    """Those of a folder's files whose own name, or whose subfolder's, says which split they are."""
    by_depth: dict[int, dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
    for file in found:
        mentioned = [split_in(part) for part in file.relative_to(folder).parts]
        split = next(filter(None, reversed(mentioned)), None)
        # `eng.train` has its split for an ending, and WikiANN's `train` has no ending.
        is_named = split_in(paths.suffix(file)) if paths.suffix(file) else is_split_name(paths.stem(file))
        if split and (any_ending or paths.format_of(file) or is_named):
            by_depth[mentioned.index(split)][split].append(file)
    # Splits deeper down belong to something else. `eval` alone does not show that the files are splits.
    named = next((each for _, each in sorted(by_depth.items()) if set(each) != {"eval"}), {})
    endings = {paths.suffix(file) for split in SPLITS for file in named.get(split, [])}
    if role := _role_of_eval(list(named)):
        named[role] = [file for file in named.get("eval", []) if paths.suffix(file) in {*endings, ".eval"}]
    return {split: _one_set(folder, split, named[split]) for split in SPLITS if named.get(split)}


def _one_set(folder: Path, split: str, files: list[Path]) -> list[Path]:
    """Check that the files are one set: numbered shards, or the contents of the split's own folder."""
    # `test.tsv` is the split, and `test_predictions.tsv` beside it is not.
    files = [file for file in files if is_split_name(paths.stem(file))] or files
    shards = {(file.parent, re.sub(r"[0-9a-f]{8,}|\d+", "", file.name)) for file in files}
    if len(shards) > 1 and (len({file.parent for file in files}) > 1 or split_in(files[0].name)):
        raise PixlmError(
            f"{folder} has several {split} sets: {paths.some([file.relative_to(folder) for file in files])}. "
            "Name a folder that has one task, in one format."
        )
    return files


def find_split_column(table: DataTable, rows: Rows, label: int | None) -> int | None:
    """The column that is named `split`, or whose values are the names of splits."""
    for index, name in enumerate(table.names or [""] * table.width):
        if table.width > 1 and index != label and name not in LABEL_NAMES:
            # Only the opening rows are tested, and the first may be a header.
            values = [str(cells[index])[:40] for cells in rows[1:50] if index < len(cells)]
            named = [value for value in values if is_split_name(value)]
            # Beside nothing but a text, such values could be its labels.
            holds_splits = table.width > 2 and len(named) > len(values) / 2
            if holds_splits or name in ("split", "splits", "datasplit"):
                return index
    return None


def blanked(rows: Rows, split: int | None) -> Rows:
    """The rows with the split column emptied, so that it does not pass for labels."""
    return rows if split is None else [[*cells[:split], "", *cells[split + 1 :]] for cells in rows]


def splits_of_values(first_seen: dict[str, str]) -> dict[str, str]:
    """The split that each value of a split column means, given where each value first occurs."""
    splits = {value: split_in(value) for value in first_seen}
    role = _role_of_eval(list(splits.values()))
    resolved = {value: (role if split == "eval" else split) or "" for value, split in splits.items()}
    for value, where in first_seen.items():
        if not resolved[value]:
            raise PixlmError(
                f"{where}: cannot tell which split {value[:40]!r} is. Write train, dev or test in the split "
                "column of every row, or delete the column to have the rows split at random."
            )
    return resolved


def draw_rows(
    examples: Sequence[tuple[object, object]], classes: Sequence[Hashable], names: Sequence[str], seed: int
) -> list[str] | None:
    """A split for each example: a tenth for each of `names`, and the rest for train. None if too few.

    Copies of a text stay together, and every class keeps an example in train.
    """
    copies = defaultdict(list)
    for index, (text, _) in enumerate(examples):
        copies[str(text)].append(index)
    groups = list(copies.values())
    random.Random(seed).shuffle(groups)
    kept = set({classes[group[0]]: number for number, group in enumerate(groups)}.values())
    spare = [group for number, group in enumerate(groups) if number not in kept]
    size = min(max(1, round(len(groups) * _HELD_OUT_SHARE)), len(spare) // len(names))
    splits = ["train"] * len(examples)
    for turn, name in enumerate(names):
        for index in chain(*spare[turn * size : (turn + 1) * size]):
            splits[index] = name
    return splits if size else None


def draw_files(files: dict[Path, list[Item]], seed: int) -> dict[str, list[Item]]:
    """Give a tenth of the files to dev, and a tenth to test. Two or three could be the user's own splits."""
    folder = Path(os.path.commonpath(list(files)))
    entries = sorted({file.relative_to(folder).parts[0] for file in files})
    if len(entries) <= len(SPLITS):
        raise PixlmError(
            f"{folder} holds {paths.some(entries)}. Which is for training, and which for testing? {_RENAME} "
            "If they are parts of one set, join them into one file to have its rows split at random."
        )
    shuffled = random.Random(seed).sample(list(files.values()), len(files))
    size = max(1, round(len(files) * _HELD_OUT_SHARE))
    drawn = {"train": shuffled[2 * size :], "dev": shuffled[:size], "test": shuffled[size : 2 * size]}
    return {split: list(chain(*members)) for split, members in drawn.items()}
