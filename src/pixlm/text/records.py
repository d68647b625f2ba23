"""Formats whose rows carry their own column names: JSON Lines, JSON arrays and Parquet."""

import json
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from pixlm.errors import PixlmError
from pixlm.text.decoding import MAX_LINE_CHARACTERS

Record = tuple[int, Any]  # the line or row number, and its value; None for a blank line
_BATCH_ROWS = 1024


def json_records(lines: Iterable[str], file: str) -> Iterator[Record]:
    """A value for each line, or for each item if the whole file is one array."""
    lines = iter(lines)
    started = False
    for number, line in enumerate(lines, 1):
        line = line.removeprefix("\ufeff")
        if not line.strip():
            yield number, None
        elif not started and line.lstrip().startswith("["):
            yield from enumerate(_parse(_whole(chain([line], lines), file), file, number), 1)
        else:
            started = True
            yield number, _parse(line, file, number)


def _whole(lines: Iterable[str], file: str) -> str:
    parts, size = [], 0
    for line in lines:
        parts.append(line)
        size += len(line)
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
            "Mend it so that each line is one whole JSON object."
        ) from None


def parquet_records(path: Path, choose: Callable[[list[str]], list[str]] = list) -> Iterator[Record]:
    """The rows of a Parquet file, with only the columns that `choose` picks from all its names."""
    import pyarrow
    from pyarrow.parquet import ParquetFile

    try:
        with ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
            # Flattening names the fields one level down, as in `translation.bo`.
            names = file.schema_arrow.empty_table().flatten().column_names
            batches = file.iter_batches(_BATCH_ROWS, columns=choose(names))
            yield from enumerate(chain.from_iterable(batch.to_pylist() for batch in batches), 1)
    except (pyarrow.ArrowException, OSError, UnicodeDecodeError) as error:
        raise PixlmError(f"{path} is damaged or not Parquet ({error}). Fetch or export it again.") from None


def parquet_class_names(path: Path) -> dict[str, list[str]]:
    """The names that Hugging Face stores for the numbers in each label column."""
    from pyarrow.parquet import read_schema

    stored = json.loads((read_schema(path).metadata or {}).get(b"huggingface", "{}"))
    features = stored.get("info", {}).get("features", {})
    inner = {name: kind.get("feature", kind) for name, kind in features.items() if isinstance(kind, dict)}
    return {name: kind["names"] for name, kind in inner.items() if isinstance(kind.get("names"), list)}
