"""fastText's format: a text on each line, with its labels written as `__label__name`."""

import re
from collections.abc import Iterator, Sequence

from pixlm.text.columns import USUAL_NAMES
from pixlm.text.formats.delimited import possible_names
from pixlm.text.formats.table import DataTable, Files, ReadOptions, Row
from pixlm.text.paths import label

_LABEL = re.compile(r"(?<![^\s\ufeff])__label__([^\s,;]+)(?:\s+,(?=\s)|(?!\S))")


def read(files: Files, options: ReadOptions) -> Iterator[DataTable]:
    for path, lines in files.items():
        yield DataTable(label(path), ["text", "label"], 2, map(_row, enumerate(lines, 1)))


def _row(numbered: tuple[int, str]) -> Row:
    number, line = numbered
    return number, [_LABEL.sub("", line), _LABEL.findall(line) or None] if line.strip() else []


def matches(lines: Sequence[str]) -> bool:
    """Whether most of these lines have a label at one end, and the first is not a header."""
    ends = [line.split() for line in lines if line.strip()]
    labelled = [bool(_LABEL.match(words[0]) or _LABEL.match(words[-1])) for words in ends]
    return sum(labelled) > len(labelled) / 2 and (
        labelled[0] or not USUAL_NAMES & {*possible_names(lines[0])}
    )
