"""Training on a few of a task's examples, and dealing its rows into folds for cross-validation."""

import logging
import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

from pixlm.errors import PixlmError
from pixlm.tasks.base import LabelledTask
from pixlm.tasks.held_out import copy_groups, used_for
from pixlm.text.labelled import Example, Shape, TaskData
from pixlm.text.seen import Seen

log = logging.getLogger(__name__)

DEFAULT_FOLDS = 5
_EXAMPLES_FOR_EACH_DEV = 5


def fold_count(task: LabelledTask, data: TaskData, folds: int | None) -> int:
    """As given, or else the default where a drawn test set would be too small. One means a single split."""
    too_small = "test" in data.carved and len(data.test) < task.least_test_items
    return folds or (DEFAULT_FOLDS if too_small else 1)


@dataclass(frozen=True)
class Sampling:
    """The options `examples`, which are drawn by `seed`, and `folds`, which are dealt by the split's seed."""

    examples: int | None = None
    folds: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        for name, value in (("examples", self.examples), ("folds", self.folds)):
            if value is not None and (type(value) is not int or value < 1):
                raise PixlmError(f"--{name} must be a whole number of 1 or more, and not {value!r}.")

    def apply(
        self, name: str, task: LabelledTask, data: TaskData, split_seed: int, seen: Seen
    ) -> tuple[TaskData, list[TaskData]]:
        """The data of the kept model, and that of each fold. With folds, the first has no test set."""
        count, folds = fold_count(task, data, self.folds), []
        rows = [*data.train, *data.dev, *data.test]
        if self.examples:
            log.info("Training uses %d of the examples, drawn with seed %d.", self.examples, self.seed)
        if count > 1:
            parts = _deal(rows, data.shape, count, split_seed, seen)
            if self.folds and len(parts) < count:
                raise PixlmError(
                    f"{name} has {len(parts)} different rows that can be held out, too few for {count} "
                    "folds. Give fewer folds, or add rows that the model has not trained on."
                )
            for part in parts:
                train = [row for number, row in enumerate(rows) if number not in part]
                folds.append(replace(data, train=train, dev=[], test=[rows[at] for at in sorted(part)]))
        if len(folds) < 2:
            if 0 < len(data.test) < task.least_test_items:
                log.info("The test set of %s is small, so its score is rough. See --folds.", name)
            return self._few(name, data), []
        log.info("%s is scored by %d folds of cross-validation, in place of one split.", name, len(folds))
        # The smallest comes first, so that a refusal names a number of examples that every fold can give.
        folds = [self._few(name, fold) for fold in sorted(folds, key=lambda fold: len(fold.train))]
        return self._few(name, replace(data, train=rows, dev=[], test=[])), folds

    def _few(self, name: str, data: TaskData) -> TaskData:
        """With one seed, a smaller draw is part of a larger one."""
        if self.examples is None:
            return data
        if self.examples > len(data.train):
            raise PixlmError(
                f"{name} has {len(data.train):,} examples to train on, besides those that are held out. "
                "Give --examples no more than that."
            )
        rng = random.Random(self.seed)
        rows, dev = (rng.sample(split, len(split)) for split in (data.train, data.dev))
        # One example of each class comes first, so that no class is lost while there is room for all.
        firsts = set({_class_of(row, data.shape): at for at, row in reversed([*enumerate(rows)])}.values())
        rows = [rows[at] for at in sorted(range(len(rows)), key=lambda at: at not in firsts)]
        # Rows that are not trained on make up for a short dev set.
        groups = copy_groups(rows, data.shape)
        taken = set(groups[: self.examples])
        dev += [row for row, group in zip(rows, groups, strict=True) if group not in taken]
        # The user has set the size of the training set, so this dev set is not ours to give back to it.
        dev, carved = dev[: self.examples // _EXAMPLES_FOR_EACH_DEV], tuple({*data.carved} - {"dev"})
        return replace(data, train=rows[: self.examples], dev=dev, carved=carved)


def _class_of(example: Example, shape: Shape) -> str:
    return str(example.target) if shape is Shape.LABELLED_TEXTS else ""


def _deal(rows: Sequence[Example], shape: Shape, count: int, seed: int, seen: Seen) -> list[set[int]]:
    """The row numbers of up to `count` folds. Copies stay together, and each class is spread evenly."""
    used = used_for("train", seen, rows, shape) | used_for("dev", seen, rows, shape)
    members: dict[int, list[int]] = {}
    for number, group in enumerate(copy_groups(rows, shape)):
        members.setdefault(group, []).append(number)
    # What the starting model was fine-tuned on is always trained on, and never scored.
    groups = [(_class_of(rows[each[0]], shape), each) for each in members.values() if not used[each].any()]
    sizes = Counter(name for name, _ in groups)
    # Nor is a class's only example, if a fold would otherwise have just one class to learn.
    if sum(size > 1 for size in sizes.values()) < 2:
        groups = [group for group in groups if sizes[group[0]] > 1]
    random.Random(seed).shuffle(groups)
    dealt = [each for _, each in sorted(groups, key=lambda group: group[0])]
    return [set(chain(*dealt[fold::count])) for fold in range(min(count, len(dealt)))]
