"""Parquet, with the class names that Hugging Face stores for a column of label numbers."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pixlm.errors import PixlmError
from pixlm.text.formats.table import SAMPLE_ROWS, DataTable, Files, ReadOptions, Row


class _ParquetTable(DataTable):
    def column(self, index: int) -> Iterator[tuple[int, Any]]:
        """Reads just that column from disk."""
        rows = _rows(Path(self.file), (self.header or [])[index : index + 1])
        return ((number, cells[0]) for number, cells in rows)


def read(files: Files, options: ReadOptions) -> Iterator[DataTable]:
    for path in files:
        with _open(path) as file:
            # Flattening names the fields one level down, as in `translation.bo`.
            header = file.schema_arrow.empty_table().flatten().column_names
        yield _ParquetTable(str(path), header, len(header), _rows(path, header), unit="row")


def size(path: Path) -> tuple[int, int]:
    """The rows and uncompressed bytes that the file declares."""
    with _open(path) as file:
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        return file.metadata.num_rows, sum(group.total_byte_size for group in groups)


@contextmanager
def _open(path: Path) -> Iterator[Any]:
    import pyarrow
    from pyarrow.parquet import ParquetFile

    try:
        with ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
            yield file
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise PixlmError(
            f"{path} is damaged or not Parquet ({error}). Download or export it again."
        ) from None


def _rows(path: Path, names: list[str]) -> Iterator[Row]:
    import pyarrow

    with _open(path) as file:
        stored = json.loads((file.schema_arrow.metadata or {}).get(b"huggingface", "{}"))
        features = stored.get("info", {}).get("features", {})
        done = 0
        for batch in file.iter_batches(SAMPLE_ROWS, columns=names):
            flat = pyarrow.table(batch).flatten()
            columns = [_with_class_names(flat[name].to_pylist(), features.get(name)) for name in names]
            yield from enumerate(map(list, zip(*columns, strict=True)), done + 1)
            done += len(batch)


def _with_class_names(value: Any, feature: Any) -> Any:
    match feature, value:
        case {"feature": inner}, _:
            return _with_class_names(value, inner)
        case {"names": list()}, list():
            return [_with_class_names(item, feature) for item in value]
        case {"names": list(names)}, int():
            return names[value] if 0 <= value < len(names) else None
    return value
