"""Keeping what a model has trained on out of its test set, and counting what cannot be kept out."""

import hashlib
import json
import logging
import os
import random
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain, compress
from typing import Any

import numpy as np

from pixlm.errors import PixlmError
from pixlm.files import PathLike
from pixlm.nn.history import History
from pixlm.text.labelled import Example, Shape, TaskData
from pixlm.text.letters import Letters, in_batches
from pixlm.text.seen import Flags, Seen, Use

log = logging.getLogger(__name__)


def _sides(examples: Sequence[Example], shape: Shape) -> list[list[str]]:
    """The texts that identify the examples. Either side of a transliteration reveals the other."""
    inputs = [
        " ".join(each.input) if isinstance(each.input, tuple | list) else str(each.input) for each in examples
    ]
    if shape is Shape.PICTURED_TEXTS:
        # Read as text, `book.1.png` would share a sentence with `book.2.png`, and `1_11` would equal `11_1`.
        inputs = [hashlib.sha256(os.fsencode(path)).hexdigest() for path in inputs]
    both = shape in (Shape.TEXT_PAIRS, Shape.PICTURED_TEXTS)
    return [inputs, [str(each.target) for each in examples]] if both else [inputs]


def copy_groups(examples: Sequence[Example], shape: Shape) -> list[int]:
    """For each example, a number that it shares with its copies, whatever their case or punctuation."""
    from scipy.cluster.hierarchy import DisjointSet  # slow to import, and prediction does not need it

    groups = DisjointSet(range(len(examples)))
    for side in _sides(examples, shape):
        first: dict[int, int] = {}
        for number, key in enumerate(chain(*(letters.wholes.tolist() for letters in in_batches(side)))):
            groups.merge(first.setdefault(key, number), number)
    return [groups[number] for number in range(len(examples))]


def held_out_texts(data: TaskData, cross_validated: bool = False) -> list[str]:
    examples = [*(data.train if cross_validated else ()), *data.dev, *data.test]
    halves = [half for each in examples if isinstance(each.input, tuple) for half in each.input]
    # The input of a picture is its path, which is no text.
    return [*chain(*_sides(examples, data.shape)[data.shape is Shape.PICTURED_TEXTS :]), *halves]


def with_task(seen: Seen, data: TaskData, trained_on_dev: bool = False) -> Seen:
    """What a model has seen once it is fine-tuned."""
    for use in ("train", "dev", "test"):
        seen = seen.adding(use, chain(*_sides(getattr(data, use), data.shape)))
    return seen.adding("learned-dev", chain(*_sides(data.dev, data.shape))) if trained_on_dev else seen


def used_for(use: Use, seen: Seen, examples: Sequence[Example], shape: Shape) -> Flags:
    # Pairs often share one of their texts, and are different examples all the same.
    pairs = any(isinstance(each.input, tuple) for each in examples)
    return np.any([seen.has(use, side, only_whole=pairs) for side in _sides(examples, shape)], axis=0)


def trained_on(seen: Seen, examples: Sequence[Example], shape: Shape) -> Flags | None:
    """For each example, whether the model was fine-tuned or pre-trained on it. None if it keeps no record."""
    if not seen:
        return None
    if seen.sampled:
        log.warning(
            "The model remembers a sample of its training text, so short test items may go uncounted."
        )
    if pairs := [each.input for each in examples if isinstance(each.input, tuple)]:
        pretrained = np.zeros(len(examples), bool)
        both = seen.pretrained_on(list(chain(*pairs))).reshape(-1, 2).all(1)
        pretrained[[isinstance(each.input, tuple) for each in examples]] = both
    else:
        pretrained = np.any([seen.pretrained_on(side) for side in _sides(examples, shape)], axis=0)
    return (
        used_for("train", seen, examples, shape) | used_for("learned-dev", seen, examples, shape) | pretrained
    )


def split_by_seen(flags: Flags | None, score: Callable[[list[int]], dict[str, Any]]) -> dict[str, Any]:
    """How many test items were trained on, and the `score` of the others, which is given their indices."""
    if flags is None:
        return {"also_in_train": None}
    counts: dict[str, Any] = {"also_in_train": int(flags.sum())}
    if flags.any() and not flags.all():
        rest = score(np.flatnonzero(~flags).tolist())
        counts["not_in_train"] = {name: value for name, value in rest.items() if not name.startswith("by_")}
    return counts


def holding_out_unseen(seen: Seen, data: TaskData, task: PathLike, seed: int) -> TaskData:
    """Resample generated dev and test splits from the rows that the model has not trained on."""
    drawn: dict[str, list[Example]] = {
        split: getattr(data, split) if split in data.carved else [] for split in ("test", "dev")
    }
    rows = [*drawn["test"], *drawn["dev"], *data.train]
    size, end = len(drawn["test"]), len(rows) - len(data.train)
    if not seen or not end:
        return data
    trained, chosen_by, tested = (used_for(use, seen, rows, data.shape) for use in ("train", "dev", "test"))
    if not trained[:end].any() and not chosen_by[:size].any():
        return data
    keys = Letters(_sides(rows, data.shape)[0]).wholes.tolist()
    # Duplicates count as one row, and every class keeps a row in train.
    free = list({keys[row]: row for row in range(len(rows)) if not trained[row]}.values())
    random.Random(seed).shuffle(free)
    if data.shape is Shape.LABELLED_TEXTS:
        known = {rows[row].target for row in np.flatnonzero(trained)}
        anchors = set({rows[row].target: row for row in free if rows[row].target not in known}.values())
        free = [row for row in free if row not in anchors]
    # Rows that were held out before are taken first, so that new rows are trained on.
    for_test = sorted((row for row in free if not chosen_by[row]), key=lambda row: not tested[row])
    homes = {keys[row]: "test" for row in for_test[: min(size, -(-len(free) * size // end))]}
    for_dev = sorted((row for row in free if keys[row] not in homes), key=lambda row: not chosen_by[row])
    if size and not (homes and (for_dev or size == end)):
        raise PixlmError(
            f"The model has trained on all or nearly all rows of {task}, so too few can be held out. Add "
            "rows, give a folder with train, dev and test files, or start from another model."
        )
    if not size and not for_dev:
        return data
    homes |= {keys[row]: "dev" for row in for_dev[: end - size]}
    splits: dict[str, Any] = {split: [] for split in ("train", *data.carved)}
    for key, row in zip(keys, rows, strict=True):
        splits[homes.get(key, "train")].append(row)
    # Bootstrap intervals depend on the order, and `evaluate` can find this one again.
    splits.get("test", []).sort(key=repr)
    log.info("The model has trained on rows of %s, so %d others are held out.", task, len(homes))
    return replace(data, **splits)


def without_seen_rows(history: History, data: TaskData, task: PathLike) -> list[Example]:
    """The rows to score of a file with no test split. It may be the training file, reordered or extended."""
    if history.task and examples_digest(data.test) == history.task.test_sha256:
        return data.test
    rows = [*data.test, *data.train, *data.dev]
    used = used_for("train", history.seen, rows, data.shape) | used_for("dev", history.seen, rows, data.shape)
    if 2 * used.sum() <= min(len(rows), history.task.rows if history.task else len(rows)):
        # It is another file. A user's own test set is scored whole, and a sampled one without seen rows.
        if "test" not in data.carved:
            return data.test
        rows = data.test
    unseen = list(compress(rows, ~used))
    if history.task and examples_digest(sorted(unseen, key=repr)) == history.task.test_sha256:
        unseen.sort(key=repr)
    if not unseen:
        log.warning("The model was trained on %s, so this score says nothing about new text.", task)
    elif len(unseen) < len(rows):
        log.info(
            "The model was trained on %s, so the %d rows that it never saw are scored.", task, len(unseen)
        )
    return unseen or data.test


def rows_digest(data: TaskData) -> str:
    """The same however the rows are ordered or split."""
    return examples_digest(sorted([*data.train, *data.dev, *data.test], key=json.dumps))


def examples_digest(*splits: list[Example]) -> str:
    return hashlib.sha256(json.dumps(splits).encode()).hexdigest()
