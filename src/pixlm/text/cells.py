"""Lists, numbers and missing values, as they are written in the cells of a table."""

import ast
import json
import re
from collections.abc import Sequence
from typing import Any

from pixlm.text.columns import clean_label

# What spreadsheets, pandas and databases write for no value. `NA` and `None` are also names of classes.
_MISSING = {"", "nan", "<na>", "n/a", "null", "\\n", "#n/a", "#value!", "#ref!", "#name?", "#div/0!", "#num!"}
_ITEM = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|-?\d++(?:\.\d*+)?""")
_FLAT_LIST = re.compile(rf"\[\s*+(?:(?:{_ITEM.pattern})[\s,]*+)*+\]")
_NUMBER = re.compile(r"[-+−]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
FLAGS = {"1": True, "true": True, "x": True, "0": False, "false": False, "": False}


def is_missing(cell: Any) -> bool:
    return not isinstance(cell, list) and clean_label(cell).lower() in _MISSING


def _as_list(cell: Any) -> Any:
    """The list that a cell spells in JSON, or as Python or numpy prints it. Otherwise the cell itself."""
    text = cell.strip() if isinstance(cell, str) else ""
    if not text.startswith(("[", '{"choices"')):
        return cell
    try:
        try:
            value = json.loads(text)
        except ValueError:
            # numpy leaves out the commas, and Python would join the strings.
            value = ast.literal_eval(
                f"[{','.join(_ITEM.findall(text))}]" if _FLAT_LIST.fullmatch(text) else text
            )
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return cell
    return value["choices"] if isinstance(value, dict) else value


def with_lists(column: Sequence[Any], share: float) -> Sequence[Any]:
    """The column with its lists parsed, if more than this share of its cells are lists."""
    parsed = list(map(_as_list, column))
    return parsed if sum(isinstance(cell, list) for cell in parsed) > share * len(column) else column


def as_number(label: str) -> float | None:
    """The value of a number with a decimal point or comma."""
    return float(label.replace(",", ".").replace("−", "-")) if _NUMBER.fullmatch(label) else None
