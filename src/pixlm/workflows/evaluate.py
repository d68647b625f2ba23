"""Scoring a fine-tuned model: `pixlm evaluate`."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pixlm.errors import PixlmError
from pixlm.files import PathLike, write_json
from pixlm.models.base import Encoder, TextModel
from pixlm.models.checkpoint import Fonts, task_record
from pixlm.outputs import claim_folder, refuse_occupied
from pixlm.runs import RESULTS_FILE, results_header, write_predictions
from pixlm.tasks.reading import TaskReading, examples_digest
from pixlm.tasks.scoring import text_key, text_keys
from pixlm.tasks.supervised import label_set, require_labels
from pixlm.text.labelled import Example, TaskData
from pixlm.text.paths import some
from pixlm.text.sources import read_lines
from pixlm.workflows.finetune import finetuning_of
from pixlm.workflows.model import load

log = logging.getLogger(__name__)


def evaluate(
    model: PathLike,
    task: PathLike,
    out: PathLike | None = None,
    *,
    ignore_labels: Sequence[str] | None = None,
    text_column: str | None = None,
    label_column: str | None = None,
    fonts: Fonts = None,
    layout: str | None = None,
    seed: int | None = None,
    device: str | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Score a model on a task's test set, with 95% intervals. `ignore_labels` are left out of macro-F1.

    A lone file is scored whole, unless the model was fine-tuned on it: then the rows that it never saw are.
    Columns, ignored labels and the seed of a split default to those of the fine-tuning. A glyph model is
    scored on multiple-choice questions or on running text. `out` is a folder for the scores and predictions.
    """
    if out is not None:
        refuse_occupied(out, "evaluate", overwrite, [model, task, fonts])
    network = load(model, fonts=fonts, layout=layout, device=device).network
    if network.kind == "language":
        scores = _score_language(network, task, text_column)
    else:
        given = {
            "split_seed": seed,
            "text_column": text_column,
            "label_column": label_column,
            "ignore_labels": None if ignore_labels is None else list(ignore_labels),
        }
        scores = _score_task(network, model, task, {k: v for k, v in given.items() if v is not None})
    gold, predicted = scores.pop("gold", None), scores.pop("predicted", None)
    if out is not None:
        with claim_folder(out, "evaluate", overwrite) as output:
            if gold:
                write_predictions(output.new, gold, predicted)
            write_json(output.new / RESULTS_FILE, results_header("evaluate", model, seed or 0) | scores)
    return scores


def _score_language(network: Any, task: PathLike, column: str | None) -> dict[str, Any]:
    from pixlm.tasks.next_character import score_text
    from pixlm.text.questions import holds_questions
    from pixlm.workflows.choices import score_choices

    if holds_questions(task):
        return score_choices(network, task)
    return {"metric": "accuracy", **score_text(network, [line.text for line in read_lines(task, column)])}


def _score_task(network: TextModel, model: PathLike, task: PathLike, given: dict[str, Any]) -> dict[str, Any]:
    record = task_record(model)
    reading = TaskReading(**record.get("reading", {}) | given)
    data = reading.read(
        task, False, network.kind if network.kind in ("classification", "transliteration") else None
    )
    if network.kind != data.kind:
        raise PixlmError(
            f"{model} is a {network.kind} model, and {task} is a {data.kind} task. Fine-tune it first."
        )
    if isinstance(network, Encoder):
        require_labels(data, given.get("ignore_labels", ()))
        if not set(label_set(data.test)) & set(network.labels):
            raise PixlmError(
                f"{task} shares no label with {model}, whose labels are {some(network.labels)}. "
                "Name the task that it was fine-tuned on."
            )
    trained_on = set(record["train"].split()) if record else text_keys(data.train)
    if not data.train or "test" in data.carved:
        data = _without_seen_rows(data, task, record) if record else data
        if network.kind == "transliteration":
            from pixlm.workflows.finetunings.transliterating import unseen_by

            data = _only(data, unseen_by(network, data.test), task)  # type: ignore[arg-type]
    scores, predicted = finetuning_of(network).score(network, data.test, trained_on, reading.ignore_labels)
    gold = [example.target for example in data.test]
    return {**scores, "gold": gold, "predicted": predicted}


def _without_seen_rows(data: TaskData, task: PathLike, record: dict[str, Any]) -> TaskData:
    """A file with no test split of its own may be the training file, since sorted or added to."""
    examples = [*data.train, *data.dev, *data.test]
    seen, keys = {*record["train"].split(), *record["dev"].split()}, text_keys(examples)
    # One of several joint tasks may be a small part of what the model saw.
    whole = min(len(seen), len(keys)) if record.get("joint") else len(seen)
    if examples_digest(data.test) == record["test_sha256"] or len(seen & keys) <= whole / 2:
        return data
    return _only(
        replace(data, test=examples), [each for each in examples if text_key(each) not in seen], task
    )


def _only(data: TaskData, unseen: list[Example], task: PathLike) -> TaskData:
    if len(unseen) == len(data.test):
        return data
    if not unseen:
        log.warning("The model was trained on %s, so this score says nothing about new text.", task)
        return data
    log.info("The model was trained on %s, so the %d rows that it never saw are scored.", task, len(unseen))
    return replace(data, test=unseen)
