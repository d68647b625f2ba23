"""Reading a trained model's inputs from files and tables, and checking them."""

import os
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from PIL.Image import Image

from pixlm.errors import PixlmError
from pixlm.files import PathLike
from pixlm.nn.history import SCRIPT_SHARE, Trained
from pixlm.render.strips import Input
from pixlm.text import paths
from pixlm.text.columns import LABEL_NAMES, PAIR_NAMES, TEXT_NAMES
from pixlm.text.compiled import compiled
from pixlm.text.decoding import peek, text_lines
from pixlm.text.formats import jsonl
from pixlm.text.formats.table import Column, DataTable, plain
from pixlm.text.pictured import PICTURE_ENDINGS
from pixlm.text.scripts import NEUTRAL_SCRIPTS, SCRIPTS, code_points, script_table
from pixlm.text.seen import Flags
from pixlm.text.sources import read_lines

_TABLE, _OPTION = "The table", "the argument `column`"


def _wanted(trained: Trained, column: Column | None, usual: Sequence[str]) -> list[Sequence[Column | None]]:
    """The columns to read, best choice first. None leaves the choice to the usual rules."""
    named = trained.column if column is None else column
    wanted: list[Sequence[Column | None]] = []
    if named is not None:
        wanted.append(str(named).split(",", 1) if trained.pairs else [named])
    if column is not None:
        return wanted
    if trained.pairs:
        return [*wanted, *PAIR_NAMES]
    return [*wanted, *([name] for name in usual), [None if named is None else TEXT_NAMES[0]]]


def file_inputs(
    file: Path, column: Column | None, trained: Trained, usual: Sequence[str] = (), keep_blank: bool = True
) -> Iterator[Any]:
    """A text, or a pair of texts, for each line or row."""
    wanted = _wanted(trained, column, usual)
    with ExitStack() as stack:
        undeclared = paths.format_of(file) in (None, "text") and not file.is_dir()
        if wanted != [[column]] and undeclared and (file == paths.STDIN or file.exists()):
            # Standard input can be read only once, and only its first line shows whether it has columns.
            opening, lines = peek(text_lines(file), 1)
            cells = {plain(cell.strip('"')) for cell in re.split(r"[\t,;]", "".join(opening))}
            named = len(cells) > 1 and any(cells >= set(map(plain, names)) for names in wanted)
            ending = "jsonl" if jsonl.is_object("".join(opening)) else "tsv" if named or column else "txt"
            file = Path(stack.enter_context(tempfile.TemporaryDirectory()), f"input.{ending}")
            with file.open("w", encoding="utf-8", newline="") as stream:
                stream.writelines(line + "\n" for line in lines)
            if ending == "txt" and trained.pairs:
                wanted = [[None]]
        errors = []
        for names in wanted:
            rows = zip(*(read_lines(file, name, keep_blank) for name in names), strict=True)
            try:
                first = list(islice(rows, 1))
            except PixlmError as error:
                errors.append(error)
                continue
            yield from (
                row[0].text if len(row) == 1 else (row[0].text, row[1].text) for row in chain(first, rows)
            )
            return
        raise errors[-1 if wanted[-1] == [None] else 0]


def given_inputs(texts: Any, column: Column | None, trained: Trained, usual: Sequence[str]) -> list[Any]:
    """An input for each row of a data frame, a dataset, a dict of columns, or a list of dicts or of texts."""
    names = (
        list(texts)
        if isinstance(texts, Mapping)
        else getattr(texts, "column_names", getattr(texts, "columns", None))
    )
    if names is None:
        rows = column_cells(texts) if hasattr(texts, "iloc") or hasattr(texts, "to_pylist") else list(texts)
        if not rows or not all(isinstance(row, Mapping) for row in rows):
            return rows
        names = list(dict.fromkeys(chain(*rows)))
        texts = {name: [row.get(name) for row in rows] for name in names}
    names = list(names)
    if len(set(names)) < len(names):
        raise PixlmError("The table has two columns of one name. Rename one, or pass the column itself.")
    table = DataTable(_TABLE, [str(name) for name in names], len(names), ())
    for choice in _wanted(trained, column, usual):
        if choice == [None]:
            worded = [name for name in names if plain(name) not in LABEL_NAMES and _holds_text(texts[name])]
            likely = [name for name in worded if plain(name) == TEXT_NAMES[0]] or worded
            if len(likely) == 1:
                return column_cells(texts[likely[0]])
            continue
        try:
            places = [table.find(str(name), _OPTION) for name in choice]
        except PixlmError:
            if column is not None:
                raise
            continue
        cells = [column_cells(texts[names[place]]) for place in places]
        return cells[0] if len(cells) == 1 else list(zip(*cells, strict=True))
    learned = "" if trained.column is None else f" The model was trained on {trained.column!r}."
    raise PixlmError(
        f"Cannot tell which column holds the text: {table.describe()}.{learned} Name it with {_OPTION}."
    )


def column_cells(column: Any) -> list[Any]:
    """A column as a list. A missing cell is an empty text, so that results stay aligned with rows."""
    if isinstance(column, str) or not hasattr(column, "__len__"):
        return [column]
    if hasattr(column, "isna"):
        column = column.astype(object).where(~column.isna(), None)
    cells = column.to_pylist() if hasattr(column, "to_pylist") else column
    cells = (cell.tolist() if isinstance(cell, np.ndarray) and cell.ndim == 1 else cell for cell in cells)
    return ["" if cell is None or (isinstance(cell, float) and cell != cell) else cell for cell in cells]


def _holds_text(column: Any) -> bool:
    cells = column_cells(column)
    return any(isinstance(cell, str | list | Path) and cell for cell in cells) or not cells


def unlike_training(inputs: Sequence[Any], trained: Trained) -> Flags:
    """For each input, whether too few of its letters are in the scripts that the model learned."""
    if not trained.scripts:
        return np.zeros(len(inputs), bool)
    texts = [
        item if isinstance(item, str) else "".join(item) if isinstance(item, tuple | list) else ""
        for item in inputs
    ]
    is_own, is_letter = _script_flags(tuple(trained.scripts))
    codes, edges = code_points("".join(texts)), np.cumsum([0, *map(len, texts)])
    return _own_shares(codes, edges, script_table(), is_own, is_letter) < SCRIPT_SHARE


@cache
def _script_flags(scripts: tuple[str, ...]) -> tuple[Flags, Flags]:
    return np.isin(SCRIPTS, scripts), ~np.isin(SCRIPTS, list(NEUTRAL_SCRIPTS))


@compiled()
def _own_shares(codes: Any, edges: Any, scripts: Any, is_own: Flags, is_letter: Flags) -> Any:
    """For each text, the share of its letters that are in the model's own scripts. It is 1 if it has none."""
    shares = np.ones(len(edges) - 1)
    for text in range(len(shares)):
        own = letters = 0
        for code in codes[edges[text] : edges[text + 1]]:
            own, letters = own + is_own[scripts[code]], letters + is_letter[scripts[code]]
        if letters:
            shares[text] = own / letters
    return shares


def as_picture(text: Any, beside: PathLike = ".") -> Any:
    """The file that a text such as `line.png` names, relative to a table or a folder. Else the text."""
    if not isinstance(text, str) or not text.lower().endswith(PICTURE_ENDINGS):
        return text
    folder = Path(beside) if Path(beside).is_dir() else Path(beside).parent
    # os.path does not raise on a text that is too long for a name.
    found = [path for path in (folder / text, Path(text)) if os.path.isfile(path)]  # noqa: PTH113
    return found[0] if found else folder / text if text.isascii() else text


def refuse_pictures(texts: Sequence[Any], name: str) -> None:
    """Refuse names of pictures as training text, since the name would be rendered and not the picture."""
    if picture := next((text for text in texts if isinstance(as_picture(text), Path)), None):
        raise PixlmError(
            f"{name} names pictures, such as {picture!r}, and a model trains on text that it draws. "
            "Give the text of each line. `pixlm evaluate` and `pixlm predict` read pictures."
        )


def refuse_picture_table(inputs: Sequence[Any], name: object) -> None:
    """For a model that reads only text. A few such inputs may be real texts, which end in a link."""
    names = [item for item in inputs if isinstance(item, str) and item[-5:].lower().endswith(PICTURE_ENDINGS)]
    if 2 * len(names) > len(inputs):
        raise PixlmError(
            f"{name} names pictures, such as {names[0][:200]!r}, and this model would read the names as "
            "text. Give it the text that each picture shows."
        )


def is_picture(item: Any) -> bool:
    return isinstance(item, Path | Image) or (isinstance(item, np.ndarray) and item.ndim > 1)


def require_texts(inputs: list[Any]) -> list[Input]:
    for number, item in enumerate(inputs, 1):
        if not isinstance(item, str) and not (
            isinstance(item, tuple | list) and all(isinstance(part, str) for part in item)
        ):
            raise PixlmError(f"Text {number} is {item!r}, which is not text. Remove or replace it.")
    return inputs


def as_strings(texts: Any) -> list[str]:
    inputs: list[Any] = require_texts(texts)
    if not all(isinstance(item, str) for item in inputs):
        raise PixlmError("This model takes strings, and not pairs or lists of words.")
    return inputs
