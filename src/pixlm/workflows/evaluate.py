"""Scoring a fine-tuned model: `pixlm evaluate`."""

import logging
from collections.abc import Sequence
from itertools import compress
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from pixlm.checkpoint import Fonts
from pixlm.errors import PixlmError, explain
from pixlm.files import PathLike, write_json
from pixlm.nn.base import Encoder, TextModel
from pixlm.nn.history import History
from pixlm.run_folder import RESULTS_FILE, claim_folder, refuse_occupied, results_header, write_predictions
from pixlm.tasks.held_out import trained_on, used_for, with_task
from pixlm.tasks.inputs import as_picture, file_inputs
from pixlm.tasks.reading import TaskOptions, examples_digest
from pixlm.tasks.supervised import label_set, require_labels
from pixlm.text.labelled import Example, TaskData
from pixlm.text.paths import some
from pixlm.text.seen import Seen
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
    allow_redrawing: bool = False,
) -> dict[str, Any]:
    """Score a model on a task's test set, with 95% intervals. `ignore_labels` are left out of macro-F1.

    A lone file is scored whole, unless the model was fine-tuned on it: then the rows that it never saw are.
    Columns, ignored labels and the seed of a split default to those of the fine-tuning. A glyph model is
    scored on multiple-choice questions or on running text. `out` is a folder for the scores and predictions.
    `allow_redrawing` is as in `load`.
    """
    if out is not None:
        refuse_occupied(out, "evaluate", overwrite, [model, task, fonts])
    network = load(model, fonts=fonts, layout=layout, device=device, allow_redrawing=allow_redrawing).network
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
    from pixlm.families.glyph.next_character import score_text
    from pixlm.text.questions import holds_questions
    from pixlm.workflows.choices import score_choices

    if holds_questions(task):
        return score_choices(network, task)
    texts = file_inputs(Path(task), column, network.history.input, network.kind, keep_blank=False)
    return {"metric": "accuracy", **score_text(network, list(texts))}


def _score_task(network: TextModel, model: PathLike, task: PathLike, given: dict[str, Any]) -> dict[str, Any]:
    record = network.history.task
    try:
        reading = TypeAdapter(TaskOptions).validate_python((record.reading if record else {}) | given)
    except ValidationError as error:
        raise PixlmError(f"The task.json of {model} is damaged ({explain(error)}). Restore it.") from None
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
    # Of a model that keeps no record, the likeliest training text is the task's own.
    seen = network.history.seen or (with_task(Seen(), data) if data.train else Seen())
    test = data.test
    if (not data.train or "test" in data.carved) and network.history.seen:
        test = _without_seen_rows(network.history, data, task)
    flags = trained_on(seen, test, data.kind)
    if network.kind == "transliteration":
        test = [example._replace(input=as_picture(example.input, task)) for example in test]
    scores, predicted = finetuning_of(network).score(network, test, flags, reading.ignore_labels)
    return {**scores, "gold": [example.target for example in test], "predicted": predicted}


def _without_seen_rows(history: History, data: TaskData, task: PathLike) -> list[Example]:
    """A file with no test split of its own may be the training file, since sorted or added to."""
    if history.task and examples_digest(data.test) == history.task.test_sha256:
        return data.test
    rows = [*data.test, *data.train, *data.dev]
    used = used_for("train", history.seen, rows, data.kind) | used_for("dev", history.seen, rows, data.kind)
    if 2 * used.sum() <= min(len(rows), history.task.rows if history.task else len(rows)):
        # It is another file. What a user gave as a test set is scored whole, and what we drew is not.
        if "test" not in data.carved:
            return data.test
        rows = data.test
    unseen = list(compress(rows, ~used))
    if not unseen:
        log.warning("The model was trained on %s, so this score says nothing about new text.", task)
    elif len(unseen) < len(rows):
        log.info(
            "The model was trained on %s, so the %d rows that it never saw are scored.", task, len(unseen)
        )
    return unseen or data.test
