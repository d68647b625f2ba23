"""Scoring a fine-tuned model: `pixlm evaluate`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

from pydantic import TypeAdapter, ValidationError

from pixlm.errors import PixlmError, explain
from pixlm.files import PathLike, expand_home, write_json
from pixlm.nn.base import Fonts
from pixlm.nn.devices import autocast
from pixlm.report.summaries import evaluation_summary
from pixlm.results import Scores, displayable
from pixlm.run_folder import RESULTS_FILE, claim_folder, refuse_occupied, results_header, write_predictions
from pixlm.tasks.reading import TaskOptions, source_name, task_paths
from pixlm.text.labelled import TaskSource
from pixlm.workflows.arguments import listed
from pixlm.workflows.model import Model, as_loaded


def evaluate(
    model: PathLike | Model,
    task: TaskSource,
    out: PathLike | None = None,
    *,
    kind: str | None = None,
    ignore_labels: Sequence[str] | None = None,
    text_column: str | None = None,
    label_column: str | None = None,
    label_names: Sequence[str] | str | None = None,
    fonts: Fonts = None,
    layout: str | None = None,
    seed: int | None = None,
    device: str | None = None,
    overwrite: bool = False,
    allow_redrawing: bool = False,
) -> Scores:
    """Score a model on a task's test set, with 95% intervals. `ignore_labels` are left out of macro-F1.

    The model is a name that `load` takes, or what it returned. The task is as in `finetune`.
    A lone file is scored whole, unless the model was fine-tuned on it: then the rows that it never saw are.
    Columns, ignored labels and the seed of a split default to those of the fine-tuning. A glyph model is
    scored on multiple-choice questions or on running text. `out` is a folder for the scores and predictions.
    `allow_redrawing` is as in `load`.
    """
    out = expand_home(out)
    if out is not None:
        refuse_occupied(out, "evaluate", overwrite, [model, task_paths(task), fonts])
    loaded = as_loaded(model, fonts=fonts, layout=layout, device=device, allow_redrawing=allow_redrawing)
    model = "the given model" if isinstance(model, Model) else model
    if loaded.task is None or kind not in (None, loaded.kind):
        raise PixlmError(
            f"{model} is a {loaded.kind} model. Fine-tune it first, on a task like {source_name(task)}."
        )
    record = loaded.network.history.task
    try:
        stored = TypeAdapter(TaskOptions).validate_python(record.reading if record else {})
    except ValidationError as error:
        raise PixlmError(f"The task.json of {model} is damaged ({explain(error)}). Restore it.") from None
    ignored = None if ignore_labels is None else listed(ignore_labels)
    given: dict[str, Any] = {
        "split_seed": seed,
        "text_column": text_column,
        "label_column": label_column,
        "label_names": label_names,
        "ignore_labels": ignored,
    }
    options = replace(stored, **{name: value for name, value in given.items() if value is not None})
    with autocast(loaded.network.device, loaded.precision):
        scores = loaded.task.evaluate(loaded.network, task, options)
    gold, predicted = scores.pop("gold", None), scores.pop("predicted", None)
    if out is not None:
        with claim_folder(out, "evaluate", overwrite) as output:
            if gold:
                write_predictions(output.new, gold, predicted)
            header = results_header("evaluate", model, options.split_seed) | {"task": {"kind": loaded.kind}}
            write_json(output.new / RESULTS_FILE, header | scores)
    return displayable(cast(Scores, scores), evaluation_summary, out)
