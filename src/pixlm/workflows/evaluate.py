"""Scoring a fine-tuned model: `pixlm evaluate`."""

import hashlib
import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from pixlm.errors import PixlmError
from pixlm.files import PathLike
from pixlm.models.base import TextModel
from pixlm.models.checkpoint import Fonts, task_record
from pixlm.tasks.inference import logits
from pixlm.tasks.scoring import Target, score_test_set
from pixlm.tasks.supervised import best_labels, label_set, require_labels
from pixlm.text.labelled import TaskData, read_task
from pixlm.text.paths import some
from pixlm.workflows.legibility import count_unseen
from pixlm.workflows.model import load

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TaskReading:
    """How a task's files become splits and scores. A fine-tuned model keeps it, so that `evaluate` agrees."""

    split_seed: int = 0
    text_column: str | None = None
    label_column: str | None = None
    ignore_labels: list[str] = field(default_factory=list)

    def read(self, task: PathLike, need_training: bool = True) -> TaskData:
        return read_task(task, self.split_seed, self.text_column, self.label_column, need_training)

    def record(self, data: TaskData) -> dict[str, Any]:
        return {
            "examples_sha256": _digest(data),
            "split_seed": self.split_seed,
            "ignore_labels": self.ignore_labels,
        }


def _digest(data: TaskData) -> str:
    """The same however the examples are ordered or split."""
    examples = sorted(json.dumps(example) for example in [*data.train, *data.dev, *data.test])
    return hashlib.sha256("".join(examples).encode()).hexdigest()


def evaluate(
    model: PathLike,
    task: PathLike,
    *,
    ignore_labels: Sequence[str] | None = None,
    text_column: str | None = None,
    label_column: str | None = None,
    fonts: Fonts = None,
    layout: str | None = None,
    seed: int | None = None,
    device: str | None = None,
) -> dict[str, Any]:
    """Score a model on a task's test set, with 95% intervals. `ignore_labels` are left out of macro-F1.

    A lone file is scored whole, unless the model was fine-tuned on it: then its test part is. The seed of a
    split and the ignored labels default to those of the fine-tuning.
    """
    network = load(model, fonts=fonts, layout=layout, device=device).network
    record = task_record(model)
    reading = TaskReading(
        record.get("split_seed", 0) if seed is None else seed,
        text_column,
        label_column,
        list(record.get("ignore_labels", ()) if ignore_labels is None else ignore_labels),
    )
    data = reading.read(task, need_training=False)
    require_labels(data, ignore_labels or ())
    if _digest(data) == record.get("examples_sha256"):
        if not data.train:
            data = reading.read(task)
        if data.carved and reading.split_seed != record["split_seed"]:
            raise PixlmError(
                f"{model} was trained on the split of seed {record['split_seed']}, so another seed would "
                "test it on its training examples. Leave out --seed."
            )
    if network.kind != data.kind:
        raise PixlmError(
            f"{model} is a {network.kind} model, and {task} is a {data.kind} task. Fine-tune it first."
        )
    if not set(label_set(data.test)) & set(network.labels):
        raise PixlmError(
            f"{task} shares no label with {model}, whose labels are {some(network.labels)}. "
            "Name the task that it was fine-tuned on."
        )
    return score_model(network, data, reading.ignore_labels)[0]


def score_model(
    model: TextModel, data: TaskData, ignore_labels: Sequence[str]
) -> tuple[dict[str, Any], list[Target]]:
    """The scores on the test set, and the predictions behind them."""
    if unlearned := sorted(set(label_set(data.test)) - set(model.labels)):
        log.warning("The model never saw the test labels %s, so it gets them wrong.", some(unlearned))
    inputs = [example.input for example in data.test]
    outputs = logits(model, inputs)
    predicted = best_labels(model, inputs, outputs)
    scores = score_test_set(data.test, predicted, data.train, ignore_labels)
    scores |= count_unseen(model, "test items", outputs.truncated, outputs.missing)
    return {
        **scores,
        "ignored_labels": list(ignore_labels),
        "signature": model.describe().get("renderer"),
    }, predicted
