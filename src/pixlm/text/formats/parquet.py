"""Parquet and Arrow files, with the class names that Hugging Face stores for a column of label numbers."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pixlm.errors import PixlmError
from pixlm.text.formats.table import SAMPLE_ROWS, DataTable, Files, ReadOptions, Row
from pixlm.text.paths import label, suffix


@dataclass(kw_only=True)
class _ParquetTable(DataTable):
    path: Path

    def column(self, index: int) -> Iterator[tuple[int, Any]]:
        """Reads just that column from disk."""
        rows = _rows(self.path, (self.header or [])[index : index + 1])
        return ((number, cells[0]) for number, cells in rows)


def read(files: Files, options: ReadOptions) -> Iterator[DataTable]:
    for path in files:
        with _open(path) as (schema, _):
            # Flattening names the fields one level down, as in `translation.bo`.
            header = schema.empty_table().flatten().column_names
        yield _ParquetTable(label(path), header, len(header), _rows(path, header), unit="row", path=path)


def size(path: Path) -> tuple[int, int]:
    """The rows and uncompressed bytes that the file declares."""
    with _open(path) as (_, file):
        if suffix(path) == ".arrow":
            return sum(map(len, file)), path.stat().st_size
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        return file.metadata.num_rows, sum(group.total_byte_size for group in groups)


@contextmanager
def _open(path: Path) -> Iterator[tuple[Any, Any]]:
    """The file's schema and its reader. Hugging Face saves a dataset to disk as Arrow streams."""
    import pyarrow
    from pyarrow.parquet import ParquetFile

    is_arrow = suffix(path) == ".arrow"
    try:
        if is_arrow:
            with pyarrow.memory_map(str(path)) as mapped, pyarrow.ipc.open_stream(mapped) as stream:
                yield stream.schema, stream
        else:
            with ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
                yield file.schema_arrow, file
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        form = "an Arrow stream" if is_arrow else "Parquet"
        raise PixlmError(f"{path} is damaged or not {form} ({error}). Download or export it again.") from None


def _rows(path: Path, names: list[str]) -> Iterator[Row]:
    import pyarrow

    with _open(path) as (schema, file):
        stored = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
        features = stored.get("info", {}).get("features", {})
        done = 0
        for batch in file if suffix(path) == ".arrow" else file.iter_batches(SAMPLE_ROWS, columns=names):
            flat = pyarrow.table(batch).flatten()
            columns = [with_class_names(flat[name].to_pylist(), features.get(name)) for name in names]
            yield from enumerate(map(list, zip(*columns, strict=True)), done + 1)
            done += len(batch)


def with_class_names(value: Any, feature: Any) -> Any:
    """The value with names for its numbers, if Hugging Face's description of its column has them."""
    match feature, value:
        case {"feature": inner}, _:
            return with_class_names(value, inner)
        case {"names": list()}, list():
            return [with_class_names(item, feature) for item in value]
        case {"names": list(names)}, int():
            return names[value] if 0 <= value < len(names) else None
    return value
