"""Tasks in Python objects. Frames and datasets are known by their methods, so neither library is needed."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from pixlm.errors import PixlmError
from pixlm.text import splits
from pixlm.text.formats.parquet import with_class_names
from pixlm.text.formats.table import DataTable, from_records


def by_split(source: Any) -> dict[str, Any]:
    """The parts of a dict of splits, under the names train, dev and test. Anything else is one part."""
    if not isinstance(source, Mapping):
        return {splits.UNSPLIT: source}
    named = {name: f"The given dict, key {name!r}" for name in map(str, source) if splits.split_in(name)}
    if not named:  # a dict of columns
        columns = [_plain(column) for column in source.values()]
        if not all(isinstance(column, list) and len(column) == len(columns[0]) for column in columns):
            raise PixlmError(
                "Give a dict with the keys train, dev and test, or one of columns of one length."
            )
        return {
            splits.UNSPLIT: [dict(zip(source, cells, strict=True)) for cells in zip(*columns, strict=True)]
        }
    split_of = splits.splits_of_values(named)
    if len(set(split_of.values())) < len(source):
        raise PixlmError(
            f"The given dict has the splits {', '.join(map(str, source))}. Keep only train, dev and test."
        )
    return {split_of[name]: part for name, part in source.items()}


def read(source: Any, split: str) -> DataTable:
    """The table of a pandas frame, a Hugging Face dataset, an Arrow table, or rows as dicts or tuples."""
    name = "The given data" if split == splits.UNSPLIT else f"The given {split} set"
    features = (
        source.features.to_dict()
        if hasattr(getattr(source, "features", None), "to_dict") and hasattr(source, "with_format")
        else {}
    )
    if isinstance(source, Mapping):
        source = by_split(source).get(splits.UNSPLIT)
    elif features:
        source = source.with_format(None)
    elif hasattr(source, "iloc") and hasattr(source, "columns"):
        if not source.columns.is_unique:
            raise PixlmError(f"{name} has two columns of one name. Rename one.")
        source = source.astype(object).where(source.notna(), None).to_dict("records")
    elif hasattr(source, "to_pylist"):
        source = source.to_pylist()
    if not isinstance(source, Iterable):
        raise PixlmError(
            f"Cannot read a task from {type(source).__name__}. Give a path, a frame or a list of rows."
        )
    records = (
        {key: with_class_names(_plain(cell), features.get(key)) for key, cell in _record(row, name).items()}
        for row in source
    )
    table = from_records(enumerate(records, 1), name, None)
    # pandas numbers the columns of a frame that has no header.
    is_numbered = table.header == [str(index) for index in range(table.width)]
    return replace(table, header=None if is_numbered else table.header, unit="row")


def _plain(value: Any) -> Any:
    """Python's own lists and numbers for tuples, sets, and numpy's arrays and scalars."""
    value = value.tolist() if hasattr(value, "tolist") else value
    return list(map(_plain, value)) if type(value) in (list, tuple, set) else value


def _record(row: Any, name: str) -> Mapping[str, Any]:
    match row:
        case Mapping():
            return row
        case str():
            return {"text": row}
        case [tuple([first, second]), str() | int() | float() as target] | [first, second, target]:
            return {"text1": first, "text2": second, "target": target}
        case [text, target]:
            return {"text": text, "target": target}
    raise PixlmError(
        f"{name} has the row {str(row)[:60]!r}. Give (text, label), (text, text, label) or a dict."
    )
