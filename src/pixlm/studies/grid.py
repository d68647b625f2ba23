"""Expanding a condition with a `grid` into one condition for each combination of the grid's values."""

import math
from collections.abc import Collection, Iterable, Iterator
from itertools import product
from typing import Any

from pixlm.train.settings import layered

_MOST_CELLS = 2000
_TRAINING_SECTIONS = ("pretraining", "finetuning")
# A part of the recipe as TOML gives it. Mistakes in it raise ValueError, which pydantic reports.
Raw = dict[str, Any]
# For each label on an axis, the settings that it gives a condition.
Axis = dict[str, Raw]


def expand_grids(conditions: Raw, settings: Collection[str]) -> Raw:
    """Replace each grid by its cells, whose `grid` holds the grid's name and their own labels."""
    expanded: Raw = {}
    for name, condition in conditions.items():
        is_grid = isinstance(condition, dict) and "grid" in condition
        for own_name, cell in _cells(name, condition, settings) if is_grid else [(name, condition)]:
            if own_name in expanded:
                raise ValueError(f"{own_name!r} is the name of two conditions")
            expanded[own_name] = cell
    return expanded


def cell_name(grid: str, labels: Iterable[str]) -> str:
    return ", ".join([grid, *labels])


def _cells(name: str, condition: Raw, settings: Collection[str]) -> Iterator[tuple[str, Raw]]:
    if not isinstance(condition["grid"], dict) or not condition["grid"]:
        raise ValueError(f"{name}.grid needs an axis, such as grid.model.resolution = [4, 8]")
    axes: dict[str, Axis] = {}
    for key, values in condition["grid"].items():
        is_setting = key in settings
        found = _setting_axes(name, [key], values) if is_setting else [(key, _named_axis(name, key, values))]
        for axis_name, axis in found:
            if axis_name in axes or axis_name == "task":
                raise ValueError(f"{name}.grid: the name {axis_name!r} is taken. Give this axis labels")
            axes[axis_name] = axis
    if (size := math.prod(map(len, axes.values()))) > _MOST_CELLS:
        raise ValueError(f"{name}.grid has {size:,} cells, and the limit is {_MOST_CELLS:,}")

    for combination in product(*axes.values()):
        labels = dict(zip(axes, combination, strict=True))
        cell = condition
        for axis_name, label in labels.items():
            cell = _merged(cell, axes[axis_name][label])
        cell = cell | {"grid": {"name": name, "labels": labels}}
        if isinstance(cell.get("versus"), dict):
            changed = {
                axis: str(value) if str(value) in axes.get(axis, ()) else f"{axis} {_label(value)}"
                for axis, value in cell["versus"].items()
            }
            cell["versus"] = cell_name(name, (labels | changed).values())
        yield cell_name(name, labels.values()), cell


def _setting_axes(name: str, path: list[str], values: Any) -> Iterator[tuple[str, Axis]]:
    """An axis for each list of values under a setting, such as `model.resolution = [4, 8]`."""
    if isinstance(values, dict) and values:
        for key, inner in values.items():
            yield from _setting_axes(name, [*path, key], inner)
        return
    if not isinstance(values, list) or not values:
        raise ValueError(f"{name}.grid.{'.'.join(path)} is a setting, so it needs a list of values")
    axis = {}
    for value in values:
        nested = value
        for key in reversed(path):
            nested = {key: nested}
        axis[f"{path[-1]} {_label(value)}"] = nested
    if len(axis) < len(values):
        raise ValueError(f"{name}.grid.{'.'.join(path)} has a value twice")
    yield path[-1], axis


def _named_axis(name: str, key: str, values: Any) -> Axis:
    if not isinstance(values, dict) or not values or not all(isinstance(v, dict) for v in values.values()):
        raise ValueError(
            f"{name}.grid.{key} is not a setting of a condition. Write grid.model.{key} = [...] for one of "
            f"the model, or give each label its settings, as in grid.{key}.LABEL = {{ ... }}"
        )
    return values


def _label(value: Any) -> str:
    if isinstance(value, list):
        return " + ".join(map(_label, value))
    if isinstance(value, float):
        return f"{value:.12g}"
    return str(value).lower() if isinstance(value, bool) else str(value)


def _merged(condition: Raw, layer: Raw) -> Raw:
    merged = dict(condition)
    for key, value in layer.items():
        if isinstance(earlier := merged.get(key), dict) and isinstance(value, dict):
            value = layered(earlier, value) if key in _TRAINING_SECTIONS else earlier | value
        merged[key] = value
    return merged
