"""From the cells of each record to an example of the task's shape."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import regex

from pixlm.errors import PixlmError
from pixlm.files import expand_home
from pixlm.text import paths, shapes
from pixlm.text.cells import as_number, is_missing
from pixlm.text.character_spans import are_spans, count_composed_characters, tag_units
from pixlm.text.columns import LABEL_OPTION, TEXT_OPTION, clean_label, clean_text
from pixlm.text.examples import Example, Shape, Tree, Words, locate
from pixlm.text.formats.table import ReadOptions
from pixlm.text.normalization import normalize
from pixlm.text.records import Record

log = logging.getLogger(__name__)

# Two letters or digits of scripts that put spaces between their words.
_NEED_A_SPACE = regex.compile(r"[[\w&&[\p{lb=AL}\p{lb=HL}\p{lb=NU}\p{lb=CM}]]--\p{Tibetan}]{2}", regex.V1)
_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")
_MISSING_SCORES = ("na", "none", "-", "?")


def make_examples(records: list[Record], shape: Shape, options: ReadOptions) -> list[tuple[Record, Example]]:
    """Each record with its example. Those without a text or a label are counted, and named in a warning."""
    convert = _Converter(records, options).to(shape)
    found, lacking = [], defaultdict(list)
    for record in records:
        if not any(cell if isinstance(cell, list) else clean_text(cell) for cell in record.inputs):
            lacking[record.file, record.table.unit, "text"].append(record.number)
            continue
        try:
            example = convert(record)
        except ValueError as error:
            raise PixlmError(
                f"{record.where}: read as {shape.value}, but {error}. Fix it, or set --kind, {TEXT_OPTION} "
                f"or {LABEL_OPTION}."
            ) from None
        if example and example.input:
            found.append((record, example))
        else:
            lacking[record.file, record.table.unit, "text" if example else "label"].append(record.number)
    for (file, unit, part), numbers in lacking.items():
        options.skipped[f"rows_without_{part}"] += len(numbers)
        log.warning("%s: skipped rows with no %s, at %s %s.", file, part, unit, paths.some(numbers))
    return found


def _texts(record: Record) -> str | tuple[str, str]:
    if any(isinstance(cell, list | dict | bytes) for cell in record.inputs):
        raise ValueError("it holds a list or a record where a text should be")
    first, *second = map(clean_text, record.inputs)
    if first.startswith("__label__"):
        raise ValueError("its text starts with a fastText label, which needs a line without quotes")
    return (first, second[0]) if second else first


def _spaced(words: list[str]) -> Iterator[str]:
    for word, following in pairwise([*words, ""]):
        yield word + " " * bool(_NEED_A_SPACE.fullmatch(word[-1] + following[:1]))


class _Converter:
    """A method for each shape. It gives None for a missing label, and raises ValueError for a wrong one."""

    def __init__(self, records: list[Record], options: ReadOptions) -> None:
        self._options = options
        targets = [record.target for record in records if not is_missing(record.target)]
        labels = [clean_label(target) for target in targets if not isinstance(target, list)]
        self._separator = shapes.find_separator(list(set(labels)))
        self._has_spans, self._is_multi_hot = any(map(are_spans, targets)), shapes.is_multi_hot(targets)
        spanned = [(row.inputs[0], row.target) for row in records if are_spans(row.target)]
        self._composes = count_composed_characters([row for row in spanned if isinstance(row[0], str)])
        if self._composes:
            log.warning("%s: the spans fit the texts once their accents are composed (NFC).", records[0].file)
        self._has_decimal_comma = any("," in label and not _THOUSANDS.fullmatch(label) for label in labels)
        self._has_word_lists = any(isinstance(record.inputs[0], list) for record in records)
        self._has_bars = sum("|" in str(record.inputs[0]) for record in records) > len(records) / 2

    def to(self, shape: Shape) -> Callable[[Record], Example | None]:
        return {
            Shape.LABELLED_TEXTS: self._labelled,
            Shape.LABEL_SETS: self._label_set,
            Shape.SCORED_TEXTS: self._scored,
            Shape.TAGGED_WORDS: self._tagged,
            Shape.SEGMENTED_TEXTS: self._segmented,
            Shape.PARSED_WORDS: self._parsed,
            Shape.TEXT_PAIRS: self._spelled,
            Shape.PICTURED_TEXTS: self._pictured,
        }[shape]

    def _named(self, cell: Any) -> str:
        """The label, or the name that the user gave to its number."""
        if isinstance(cell, list | dict | bytes):
            raise ValueError(f"{str(cell)[:40]!r} is not a label")
        label, names = clean_label(cell).removeprefix("__label__"), self._options.label_names
        if not names or not label.isdecimal():
            return label
        if int(label) >= len(names):
            raise ValueError(
                f"the label {label} has no name among the {len(names)} given, which count from 0"
            )
        return names[int(label)]

    def _listed(self, target: list[Any]) -> list[str]:
        items = [index for index, flag in enumerate(target) if flag] if self._is_multi_hot else target
        return sorted({self._named(item) for item in items if not is_missing(item)})

    def _labelled(self, record: Record) -> Example | None:
        texts = _texts(record)
        labels = self._listed(record.target if isinstance(record.target, list) else [record.target])
        if len(labels) > 1:
            raise ValueError(f"it has {len(labels)} labels")
        return Example(texts, labels[0]) if labels else None

    def _label_set(self, record: Record) -> Example | None:
        target = record.target
        if is_missing(target):
            return None
        items = (
            target if isinstance(target, list) else shapes.split_labels(clean_label(target), self._separator)
        )
        return Example(_texts(record), self._listed(items))

    def _scored(self, record: Record) -> Example | None:
        label = clean_label(record.target)
        if is_missing(label) or label.lower() in _MISSING_SCORES:
            return None
        if (value := as_number(label)) is None or abs(value) == float("inf"):
            raise ValueError(f"{label[:40]!r} is not a number")
        if "," in label and not self._has_decimal_comma:
            raise ValueError(f"the comma in {label!r} could mark decimals or thousands")
        return Example(_texts(record), value)

    def _tagged(self, record: Record) -> Example | None:
        text = record.inputs[0]
        if len(record.inputs) > 1:
            raise ValueError("it has two texts")
        if is_missing(record.target):
            return None
        if self._has_spans:
            if not isinstance(text, str) or not isinstance(record.target, list):
                raise ValueError("it is not a text with a list of spans, as other rows are")
            text = normalize("NFC", text) if self._composes else text
            return tag_units(text, record.target, self._options.skipped)
        if self._has_word_lists and not isinstance(text, list):
            raise ValueError("it has no list of words, as other rows do")
        tags = [self._named(tag) for tag in shapes.tags_in(record.target)]
        words = text if isinstance(text, list) else re.findall(r"[^ \t\r\n]+", clean_text(text))
        if isinstance(text, str) and len(words) != len(tags) == len(text):
            words = list(text)
        if None in words:
            raise ValueError(f"word {words.index(None) + 1} is missing")
        if len(words) != len(tags):
            raise ValueError(f"it has {len(words)} words and {len(tags)} tags")
        if not all(tags):
            return None
        return Example(words if isinstance(words, Words) else list(map(str, words)), tags)

    def _segmented(self, record: Record) -> Example:
        given = record.inputs[0]
        if isinstance(given, Words):
            return Example(given.text, given)
        has_bars = self._has_bars and not isinstance(given, list)
        parts = (
            given if isinstance(given, list) else re.split(r"\|" if has_bars else r"[ \t\u3000]", str(given))
        )
        words = [word for part in parts if (word := str(part).strip())]
        text = "".join(parts if has_bars else _spaced(words)).strip()
        return Example(text, locate(words, text))

    def _parsed(self, record: Record) -> Example:
        if not isinstance(record.target, Tree):
            raise ValueError("only CoNLL-U files give trees")
        return Example(record.inputs[0], record.target)

    def _spelled(self, record: Record) -> Example | None:
        return Example(_texts(record), latin) if (latin := clean_text(record.target)) else None

    def _pictured(self, record: Record) -> Example | None:
        name = clean_text(record.inputs[0]).replace("\\", "/")
        path = record.table.folder / expand_home(name)
        if not os.path.isfile(path):  # noqa: PTH113 (Path's own raises on a very long name)
            raise ValueError(f"there is no picture at {str(path)[:300]!r}")
        return Example(str(path.resolve()), text) if (text := clean_text(record.target)) else None
