"""Saying what was read from a task's files, so that the user can stop a wrong reading before training."""

from typing import Any

from pixlm.text.examples import Shape, Tree
from pixlm.text.label_checks import WITH_LABELS, count_labels
from pixlm.text.labelled import TaskData
from pixlm.text.paths import some
from pixlm.text.splits import SPLITS
from pixlm.text.tag_schemes import find_scheme

_SHOWN_LABELS = 12
_SHOWN_CHARACTERS = 80


def describe_task(data: TaskData) -> list[str]:
    """Lines that give the kind, columns, splits, labels and one example. Control characters are escaped."""
    examples = data.train + data.dev + data.test
    sizes = [
        f"{len(getattr(data, split)):,} {split}" + " (drawn at random)" * (split in data.carved)
        for split in SPLITS
        if getattr(data, split)
    ]
    lines = {"Kind": data.kind, "Columns": data.columns, "Splits": ", ".join(sizes)}
    if data.shape in (*WITH_LABELS, Shape.PARSED_WORDS):
        counts = count_labels(examples).most_common()
        listed = some([f"{_shown(label)} {count:,}" for label, count in counts], _SHOWN_LABELS)
        lines["Labels"] = f"{len(counts):,} ({listed})"
    if data.shape is Shape.SCORED_TEXTS:
        values = [example.target for example in examples]
        lines["Values"] = f"from {min(values):g} to {max(values):g}"
    if data.shape is Shape.TAGGED_WORDS and (scheme := find_scheme(each.target for each in examples)):
        lines["Kind"] += f", of spans with {scheme.value} tags"
    lines["Left out"] = ", ".join(f"{count:,} {why.replace('_', ' ')}" for why, count in data.skipped.items())
    lines["Example"] = f"{_shown(examples[0].input)} -> {_shown(examples[0].target)}"
    return [f"{name}: {text}" for name, text in lines.items() if text]


def _shown(value: Any) -> str:
    if isinstance(value, Tree):
        return _shown(list(zip(value.heads, value.relations, strict=True)))
    if isinstance(value, tuple):
        return " and ".join(map(_shown, value))
    text = repr(value)
    return text if len(text) <= _SHOWN_CHARACTERS else text[:_SHOWN_CHARACTERS] + "..."
