"""Label Studio's JSON export, in which a task has its `data` and a list of `annotations`."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

from pixlm.errors import PixlmError
from pixlm.text.formats.table import DataTable, ReadOptions, plain
from pixlm.text.paths import some


def matches(table: DataTable) -> bool:
    return "annotations" in table.names and any(name.startswith("data.") for name in table.header or ())


def flattened(table: DataTable, options: ReadOptions) -> DataTable:
    """The table of each task's data, with a `label` column for the answers to one question."""
    data = {i: name[len("data.") :] for i, name in enumerate(table.header or ()) if name.startswith("data.")}
    column = table.names.index("annotations")
    rows = [
        (number, cells, _answers(table.cell((number, cells), column), options))
        for number, cells in table.rows
    ]
    asked = sorted({name for *_, answers in rows for name in answers or ()})
    chosen = [name for name in asked if options.label_column in (None, name)]
    if len(chosen) != 1:
        raise PixlmError(
            f"{table.file} has annotations for {some(list(map(repr, asked))) or 'nothing'}. "
            "Export spans, choices or ratings, and choose among several with --label-column."
        )
    # Labels that were imported with the data are not the annotators'.
    label = str(options.label_column or "label")
    data = {index: name for index, name in data.items() if plain(name) != plain(label)}
    kept = [
        (
            number,
            [
                *(table.cell((number, cells), index) for index in data),
                None if answers is None else answers.get(chosen[0], []),
            ],
        )
        for number, cells, answers in rows
    ]
    return replace(table, header=[*data.values(), label], width=len(data) + 1, rows=kept, unit="task")


def _answers(annotations: Any, options: ReadOptions) -> dict[str, Any] | None:
    """The spans, choices or number for each question, from the ground truth or else the last annotation."""
    listed = annotations if isinstance(annotations, list) else []
    done = [each for each in listed if isinstance(each, dict) and not each.get("was_cancelled")]
    if not done:
        return None
    options.skipped["further_annotations"] += len(done) - 1
    answers: dict[str, Any] = defaultdict(list)
    for result in max(reversed(done), key=lambda each: bool(each.get("ground_truth"))).get("result") or ():
        match result:
            case {"from_name": str(name), "value": {"choices": list(choices)}}:
                answers[name] += choices
            case {"from_name": str(name), "value": {"labels": _} as span}:
                answers[name].append(span)
            case {"from_name": str(name), "value": {"rating": number} | {"number": number}}:
                answers[name] = number
    return answers
