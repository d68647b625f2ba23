"""Plain text whose labels are in its paths: `pos/1.txt` is one text, and `pos.txt` has one on each line."""

import re
from collections import defaultdict
from itertools import chain, islice
from pathlib import Path
from typing import Any

from pixlm.errors import PixlmError
from pixlm.text import columns, paths, splits
from pixlm.text.decoding import as_one_line, text_lines
from pixlm.text.examples import Shape
from pixlm.text.formats.reading import find_format, load_lines, open_table
from pixlm.text.formats.table import SAMPLE_ROWS, DataTable, ReadOptions

_SAMPLED_FILES = 20


def read(folder: Path, options: ReadOptions) -> dict[str, list[DataTable]] | None:
    """A table for each split, or None unless this is a folder of plain text files that name classes."""
    has_columns = options.text_column is not None or options.label_column is not None
    if has_columns or options.shape not in (None, Shape.LABELLED_TEXTS) or not folder.is_dir():
        return None
    found = paths.walk(folder)
    places = {file: _place(file.relative_to(folder)) for file in found if paths.is_data(file)}
    # Files that lie beside the folders of classes, or beside the splits, describe them.
    depth = max((min(len(names), 2) for _, names in places.values()), default=0)
    has_splits = any(split for split, _ in places.values())
    places = {
        file: (split, names)
        for file, (split, names) in places.items()
        if len(names) >= depth and (split or not has_splits)
    }
    if not depth or any(not names or paths.format_of(file) != "text" for file, (_, names) in places.items()):
        return None
    classes = {names[0] for _, names in places.values()}
    are_parts = depth == 1 and not options.shape and len({re.sub(r"\d+", "", name) for name in classes}) == 1
    if len(classes) < 2 or are_parts or not _are_plain(list(places)):
        return None

    paths.report_passed_over(folder, found, places)
    split_of = splits.splits_of_values({split: str(folder) for split, _ in places.values() if split})
    rows: dict[str, list[list[Any]]] = defaultdict(list)
    for file, lines in load_lines(list(places)).items():
        split, names = places[file]
        texts = [as_one_line(lines)] if depth > 1 else filter(str.strip, lines)
        rows[split_of.get(split, splits.UNSPLIT)] += [[text, text, [names[0]]] for text in texts]
    how = (
        "a text in each file, labelled by its folder"
        if depth > 1
        else "a text on each line, labelled by its file"
    )
    return {
        split: [DataTable(f"{folder} ({split})", None, 3, list(enumerate(cells, 1)), how, unit="text")]
        for split, cells in rows.items()
    }


def _place(file: Path) -> tuple[str, list[str]]:
    """The name of the split in a relative path, if any, and the other names in it."""
    names = [*file.parts[:-1], paths.stem(file)]
    if len(names) == 1 and splits.split_in(names[0]):  # as in pos_train.txt
        words = re.split(r"[-_. ]", names[0])
        rest = "_".join(word for word in words if not splits.split_in(word))
        return names[0], [rest] if rest else []
    split = next((name for name in names[:2] if splits.is_split_name(name)), "")
    if split:
        names.remove(split)  # only once, since a class may be called `train` too
    return split, names


def _are_plain(files: list[Path]) -> bool:
    """Whether the files hold only text, and are not tables or tagged words."""
    sampled = files[:: 1 + len(files) // _SAMPLED_FILES]
    lines = list(chain.from_iterable(islice(text_lines(file), SAMPLE_ROWS) for file in sampled))
    filled = list(filter(str.strip, lines))
    if sum("\t" in line or "|" in line for line in filled) > len(filled) / 2:
        return False
    if find_format(files[0], lines, None) != "table":
        return False
    if not any(re.search(r"[,;]\S", line) for line in filled):  # prose has a space after these
        return True
    try:
        table = open_table(files[0], filled, ReadOptions(), "table")
        values = columns.values_by_column(table, [cells for _, cells in table.rows])
    except PixlmError:  # its commas and quotes are those of prose
        return True
    return table.width == 1 or not (table.header or any(map(columns.repeats, values)))
