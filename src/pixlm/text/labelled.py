"""Reading a labelled task as train, dev and test examples."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from pixlm.errors import PixlmError
from pixlm.files import PathLike
from pixlm.text import splits
from pixlm.text.columns import FEW_ROWS
from pixlm.text.examples import Example, Shape, read_examples
from pixlm.text.formats.bio import holds_spans
from pixlm.text.formats.table import Column, ReadOptions
from pixlm.text.normalization import normalize
from pixlm.text.paths import some

__all__ = ["Example", "Shape", "TaskData", "read_task"]
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TaskData:
    """The examples of a task, by split."""

    kind: Any  # the value of a `Shape`
    train: list[Example]
    dev: list[Example]
    test: list[Example]
    skipped: dict[str, int]  # how many rows or lines gave no example, by reason
    carved: tuple[str, ...] = ()  # the splits that were drawn at random, because the files did not give them

    @property
    def shape(self) -> Shape:
        return Shape(self.kind)


def read_task(
    path: PathLike,
    seed: int = 0,
    text_column: Column | None = None,
    label_column: Column | None = None,
    need_training: bool = True,
    kind: Shape | str | None = None,
) -> TaskData:
    """Read a file, folder or glob. Splits come from file names or a split column, or are drawn by `seed`.

    Columns go by name or by number from 1; `text_column="a,b"` reads two texts for each label. Without
    `need_training`, a lone file, or a folder's held-out files when it has no train file, are the test set.
    The shape follows from the files; `kind` settles whether two columns are labelled texts or text pairs.
    """
    if kind is not None and kind not in (*Shape, *(kinds := [shape.value for shape in Shape])):
        raise PixlmError(f"There is no kind of task {kind!r}. Choose {', '.join(kinds)}.")
    expected = None if kind is None else Shape(kind)
    files = splits.split_files(path)
    options = ReadOptions(text_column, label_column)
    shape, found = read_examples(list(chain(*files.values())), options, expected)
    by_file: dict[Path, list[Example]] = {file: [] for file in chain(*files.values())}
    for each in found:
        by_file[each.path].append(each.example)
    for file, examples in by_file.items():
        _require_labels(file, shape, examples)

    classes = len(_labels(each.example for each in found))
    if shape is Shape.LABELLED_TEXTS and expected is None and FEW_ROWS < len(found) < 2 * classes:
        raise PixlmError(
            f"{path} would give most rows a class of their own. Choose the labels with --label-column."
        )

    given = {
        split: [example for file in members for example in by_file[file]] for split, members in files.items()
    }
    first_seen = {each.split: each.where for each in reversed(found)}
    if len(first_seen) > 1 and set(files) <= {"train", splits.UNSPLIT}:
        split_of = splits.splits_of_values(first_seen)
        given = {
            name: [each.example for each in found if split_of[each.split] == name]
            for name in split_of.values()
        }
    carved: tuple[str, ...] = ()
    if splits.UNSPLIT in given and len(by_file) > 1:
        given, carved = splits.draw_files(by_file, seed), ("dev", "test")
        log.info("%s has no splits, so its files were split at random with seed %d.", path, seed)
    elif "train" in given or (splits.UNSPLIT in given and need_training):
        if carved := tuple(split for split in ("dev", "test") if split not in given):
            given |= _draw_rows(given.get("train") or given[splits.UNSPLIT], carved, seed, path, shape)
    elif need_training:
        raise PixlmError(f"{path} has no train file or rows. Add them, or name one file to have it split.")
    elif "test" not in given:
        given = {"test": list(chain(*given.values()))}

    train, dev, test = (given.get(split, []) for split in splits.SPLITS)
    if shape is not Shape.TEXT_PAIRS:
        _check_labels(path, shape, train, dev, test)
    return TaskData(shape.value, train, dev, test, dict(+options.skipped), carved)


def _draw_rows(
    examples: list[Example], names: tuple[str, ...], seed: int, path: PathLike, shape: Shape
) -> dict[str, list[Example]]:
    classes = [str(example.target) if shape is Shape.LABELLED_TEXTS else "" for example in examples]
    drawn = splits.draw_rows(examples, classes, names, seed)
    if drawn is None:
        raise PixlmError(
            f"{path} has too few different examples to spare a {' and a '.join(names)} set. "
            "Add more, or give a folder with train, dev and test files."
        )
    log.info("%s has no %s set: drew it from the rows with seed %d.", path, " or ".join(names), seed)
    pairs = list(zip(examples, drawn, strict=True))
    return {name: [example for example, split in pairs if split == name] for name in ("train", *names)}


def _labels(examples: Iterable[Example]) -> Counter[str]:
    targets = (example.target for example in examples)
    return Counter(chain.from_iterable([target] if isinstance(target, str) else target for target in targets))


def _require_labels(file: PathLike, shape: Shape, examples: list[Example]) -> None:
    labels = sorted(_labels(examples))
    if not labels:
        raise PixlmError(f"{file} has no labelled example. Fill it, or take it out of the task.")
    if shape is Shape.TAGGED_WORDS and labels == ["_"]:
        raise PixlmError(f"{file} has only _ for its tags. Choose another field with --label-column.")
    are_span_tags = holds_spans(labels) and any(label.startswith(("B-", "I-")) for label in labels)
    if shape is Shape.LABELLED_TEXTS and are_span_tags:
        raise PixlmError(
            f"{file} has tags for words ({some(labels, 3)}) in a table. Save it as .bio: "
            "a word, a tab and its tag on each line, and a blank line after each sentence."
        )


def _check_labels(path: PathLike, shape: Shape, train: list[Example], *held_out: list[Example]) -> None:
    """Merge the spellings of each label in place, and warn of labels that train lacks."""
    counts = _labels(chain(train, *held_out))
    spellings = defaultdict(list)
    for label, _ in counts.most_common():
        # One-letter labels, as in a task about letters, may differ in nothing but case.
        key = normalize("NFKC", label).casefold().rstrip(".")
        spellings[key if len(key) > 1 or (key and shape is Shape.TAGGED_WORDS) else label].append(label)
    usual = {label: labels[0] for labels in spellings.values() for label in labels[1:]}
    listed = some([f"{label!r} and {other!r}" for other, label in usual.items()])
    # Some part-of-speech tag sets tell tags apart by case, as the Prague one does Vp and VP.
    if usual and shape is Shape.TAGGED_WORDS and not holds_spans(map(str.upper, counts)):
        log.warning("%s: these tags look alike, but count as different: %s.", path, listed)
    elif usual:
        log.warning("%s: these labels were merged into the first, commoner spelling: %s.", path, listed)
        for examples in (train, *held_out):
            examples[:] = [_respelled(example, usual) for example in examples]
    if train and (unseen := sorted(_labels(chain(*held_out)).keys() - _labels(train))):
        log.warning("%s: dev or test has labels that train lacks: %s.", path, some(unseen))


def _respelled(example: Example, usual: dict[str, str]) -> Example:
    if isinstance(example.target, str):
        return Example(example.input, usual.get(example.target, example.target))
    return Example(example.input, [usual.get(tag, tag) for tag in example.target])
