"""JSON Lines, or one JSON array."""

import json
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from pixlm.errors import PixlmError
from pixlm.text.decoding import MAX_LINE_CHARACTERS
from pixlm.text.formats.table import DataTable, Files, ReadOptions, from_records
from pixlm.text.paths import label


def read(files: Files, options: ReadOptions) -> Iterator[DataTable]:
    for path, lines in files.items():
        yield from_records(_records(iter(lines), label(path)), label(path), options.sample_rows)


def is_object(line: str) -> bool:
    """Whether the line is one whole JSON object."""
    try:
        return line.startswith("{") and json.loads(line) is not None
    except (ValueError, RecursionError):
        return False


def _records(lines: Iterator[str], file: str) -> Iterator[tuple[int, Any]]:
    """A value for each line, or for each item if the whole file is one array."""
    started = False
    for number, line in enumerate(lines, 1):
        line = line.removeprefix("\ufeff")
        if not line.strip():
            yield number, None
        elif not started and line.lstrip().startswith("["):
            yield from enumerate(_parse(_joined(chain([line], lines), file), file, number), 1)
        else:
            started = True
            yield number, _parse(line, file, number)


def _joined(lines: Iterable[str], file: str) -> str:
    parts, size = [], 0
    for line in lines:
        parts.append(line)
        size += len(line) or 1
        if size > MAX_LINE_CHARACTERS:
            raise PixlmError(
                f"{file} is one JSON array of over {MAX_LINE_CHARACTERS:,} characters. "
                "Convert it to JSON Lines, as with `jq -c '.[]'`."
            )
    return "\n".join(parts)


def _parse(text: str, file: str, number: int) -> Any:
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError) as error:
        number += getattr(error, "lineno", 1) - 1
        raise PixlmError(
            f"{file}, line {number}: not valid JSON ({getattr(error, 'msg', error)}). "
            "Fix it so that each line is one whole JSON object."
        ) from None
