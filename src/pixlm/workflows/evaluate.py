"""Scoring a fine-tuned model: `pixlm evaluate`."""

import hashlib
import json
import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from pixlm.errors import PixlmError
from pixlm.files import PathLike
from pixlm.models.base import TextModel
from pixlm.models.checkpoint import Fonts, task_record
from pixlm.tasks.inference import logits
from pixlm.tasks.scoring import Target, score_test_set, text_key, text_keys
from pixlm.tasks.supervised import best_labels, label_set, require_labels
from pixlm.text.labelled import Example, TaskData, read_task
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
        """With hashes of the texts that the model learned from or was chosen by, and none of the texts."""
        keys = {split: " ".join(sorted(text_keys(getattr(data, split)))) for split in ("train", "dev")}
        return {"reading": asdict(self), "test_sha256": examples_digest(data.test), **keys}


def examples_digest(*splits: list[Example]) -> str:
    return hashlib.sha256(json.dumps(splits).encode()).hexdigest()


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

    A lone file is scored whole, unless the model was fine-tuned on it: then the rows that it never saw are.
    Columns, ignored labels and the seed of a split default to those of the fine-tuning.
    """
    network = load(model, fonts=fonts, layout=layout, device=device).network
    record = task_record(model)
    given: dict[str, Any] = {
        "split_seed": seed,
        "text_column": text_column,
        "label_column": label_column,
        "ignore_labels": None if ignore_labels is None else list(ignore_labels),
    }
    reading = TaskReading(**record.get("reading", {}) | {k: v for k, v in given.items() if v is not None})
    data = reading.read(task, need_training=False)
    require_labels(data, ignore_labels or ())
    if network.kind != data.kind:
        raise PixlmError(
            f"{model} is a {network.kind} model, and {task} is a {data.kind} task. Fine-tune it first."
        )
    if not set(label_set(data.test)) & set(network.labels):
        raise PixlmError(
            f"{task} shares no label with {model}, whose labels are {some(network.labels)}. "
            "Name the task that it was fine-tuned on."
        )
    trained_on = set(record["train"].split()) if record else text_keys(data.train)
    if record and (not data.train or "test" in data.carved):
        data = _without_seen_rows(data, task, trained_on | set(record["dev"].split()), record["test_sha256"])
    return score_model(network, data.test, trained_on, reading.ignore_labels)[0]


def _without_seen_rows(data: TaskData, task: PathLike, seen: set[str], test_digest: str) -> TaskData:
    """A file with no test split of its own may be the training file, since sorted or added to."""
    examples = [*data.train, *data.dev, *data.test]
    if examples_digest(data.test) == test_digest or len(seen & text_keys(examples)) <= len(seen) / 2:
        return data
    unseen = [example for example in examples if text_key(example) not in seen]
    if not unseen:
        log.warning("The model was trained on %s, so this score says nothing about new text.", task)
        return data
    log.info("The model was trained on %s, so the %d rows that it never saw are scored.", task, len(unseen))
    return replace(data, test=unseen)


def score_model(
    model: TextModel, test: list[Example], trained_on: set[str], ignore_labels: Sequence[str]
) -> tuple[dict[str, Any], list[Target]]:
    """The scores on the test set, and the predictions behind them."""
    if unlearned := sorted(set(label_set(test)) - set(model.labels)):
        log.warning("The model never saw the test labels %s, so it gets them wrong.", some(unlearned))
    inputs = [example.input for example in test]
    outputs = logits(model, inputs)
    predicted = best_labels(model, inputs, outputs)
    scores = score_test_set(test, predicted, trained_on, ignore_labels)
    scores |= count_unseen(model, "test items", outputs.truncated, outputs.missing)
    scores |= {"ignored_labels": list(ignore_labels), "signature": model.describe().get("renderer")}
    return scores, predicted
