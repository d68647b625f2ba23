"""Which shape a task has, judged by the structure of its targets."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from pixlm.errors import PixlmError
from pixlm.text.cells import as_number, is_missing
from pixlm.text.character_spans import are_spans
from pixlm.text.columns import NEARLY_ALL, clean_label
from pixlm.text.examples import Shape
from pixlm.text.records import Record, Records
from pixlm.text.tag_schemes import has_type

_SEPARATORS = ",;#|"
_MAX_DECIMAL_CLASSES = 10  # so few values may be codes, such as 1.1 and 1.2


def find_shape(found: Records) -> Shape:
    """The shape that the records have. Raises PixlmError where they could have either of two."""
    records = [record for record in found.records if not is_missing(record.target)]
    if any(isinstance(record.inputs[0], list) or are_spans(record.target) for record in records):
        return Shape.TAGGED_WORDS
    if is_multi_hot([record.target for record in records]) or found.has_flag_columns:
        return Shape.LABEL_SETS
    if _has_a_tag_for_each_word(records):
        return Shape.TAGGED_WORDS
    # An empty list may stand among labels that are written as `a,b`, and so says nothing of the shape.
    records = [record for record in records if record.target != []]
    if lists := [record.target for record in records if isinstance(record.target, list)]:
        return Shape.LABEL_SETS if max(map(len, lists)) > 1 else Shape.LABELLED_TEXTS

    labels = Counter(clean_label(record.target) for record in records)
    numbers = {label: value for label in labels if (value := as_number(label)) is not None}
    are_numbers = sum(labels[label] for label in numbers) > NEARLY_ALL * len(records)
    if are_numbers and not all(value.is_integer() for value in numbers.values()):
        if not found.named_as_score and (listed := [label for label in numbers if "," in label]):
            raise _question(records, listed[0], "a number", "regression")
        is_few = len(numbers) <= min(_MAX_DECIMAL_CLASSES, len(records) / 2)
        return Shape.LABELLED_TEXTS if is_few and not found.named_as_score else Shape.SCORED_TEXTS

    # `arts, culture` is one class, unless its parts also occur apart.
    separator = find_separator(list(labels))
    parts = {label: split_labels(label, separator) for label in labels}
    uses = Counter(part for each in parts.values() for part in set(each))
    shared = [
        label for label, each in parts.items() if len(each) > 1 and any(uses[part] > 1 for part in each)
    ]
    if shared and not any(part in labels for label in shared for part in parts[label]):
        raise _question(records, shared[0], "one class", "classification")
    return Shape.LABEL_SETS if shared else Shape.LABELLED_TEXTS


def _question(records: list[Record], label: str, reading: str, kind: str) -> PixlmError:
    where = next(record.where for record in records if clean_label(record.target) == label)
    return PixlmError(
        f"{where}: {label[:40]!r} could be {reading} or several labels. Give --kind {kind} or --kind "
        "multilabel, or choose another column with --label-column."
    )


def is_multi_hot(targets: Sequence[Any]) -> bool:
    """Whether the targets are lists of one length, with a 0 or a 1 for each label."""
    lengths = {len(target) if isinstance(target, list) else 0 for target in targets}
    return len(lengths) == 1 and min(lengths) > 1 and all(flag in (0, 1) for each in targets for flag in each)


def find_separator(labels: Sequence[str]) -> str:
    """The mark that parts the labels in a cell."""
    return max(_SEPARATORS, key=lambda mark: sum(len(split_labels(label, mark)) > 1 for label in labels))


def split_labels(cell: str, separator: str) -> list[str]:
    return [label for part in cell.split(separator) if (label := part.strip())]


def tags_in(target: Any) -> list[str]:
    """The tags in a list, or between spaces."""
    return list(map(clean_label, target)) if isinstance(target, list) else clean_label(target).split()


def _has_a_tag_for_each_word(records: list[Record]) -> bool:
    if not records or len(records[0].inputs) > 1:
        return False
    tags = [tags_in(record.target) for record in records]
    if sum(len(each) > 1 for each in tags) <= len(tags) / 2:
        return False
    if sum(all(has_type(tag) or tag == "O" for tag in each) for each in tags) > NEARLY_ALL * len(tags):
        return True
    words = (str(record.inputs[0]).split() for record in records)
    matching = sum(len(each) == len(text) for each, text in zip(tags, words, strict=True))
    return matching > NEARLY_ALL * len(tags) and len(set(map(len, tags))) > 1
