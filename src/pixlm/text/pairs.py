"""Corpora that hold each text twice, in its script and in Latin."""

import os
from itertools import islice
from pathlib import Path

from pixlm.errors import PixlmError
from pixlm.text import paths, splits
from pixlm.text.decoding import peek, text_lines
from pixlm.text.examples import Example, Shape
from pixlm.text.formats import jsonl
from pixlm.text.formats.delimited import possible_names
from pixlm.text.formats.reading import open_table
from pixlm.text.formats.table import SAMPLE_ROWS, ReadOptions
from pixlm.text.labelled import read_task
from pixlm.text.paired import LATIN_NAMES, SCRIPT_NAMES, pair_columns
from pixlm.text.sources import Source, list_files

_HEADER_LINES = 20


def read_pairs(source: Source, seed: int = 0) -> list[Example] | None:
    """Example(text in the script, Latin) for each row, or None if the source holds plain lines.

    A task with splits gives its train split, less what `seed` draws from it for a missing dev or test set.
    Only the start of a plain file is read, and standard input and iterators are not read at all.
    """
    files = list_files(source)
    with_pairs = [file for file in files if _holds_pairs(file)]
    if not with_pairs:
        return None
    lone = source[0] if isinstance(source, list | tuple) and len(source) == 1 else source
    folder = paths.local(lone) if isinstance(lone, str | os.PathLike) else None
    if folder and folder.is_dir() and "train" in splits.named_splits(folder, paths.walk(folder)):
        return read_task(folder, seed, kind=Shape.TEXT_PAIRS).train
    if plain := [file for file in files if file not in with_pairs]:
        raise PixlmError(
            f"{with_pairs[0]} holds pairs of Latin and script, but {paths.some(plain)} does not. "
            "Name them as separate corpora, or give each table the header latin<TAB>script."
        )
    pairs = []
    # One at a time, since files of different origin need not share a header or an order of columns.
    for file in files:
        task = read_task(file, seed, need_training=False, kind=Shape.TEXT_PAIRS)
        pairs += task.train or task.dev + task.test
    return pairs


def _holds_pairs(file: Path) -> bool:
    """Whether a file starts as a table of text pairs. A corpus may be huge, so no more is read."""
    form = paths.format_of(file)
    # A pipe cannot be read twice.
    if not file.is_file() or form in ("conllu", "bio") or paths.is_prepared_text(file):
        return False
    opening, lines = peek(() if form in paths.BINARY_FORMATS else text_lines(file), SAMPLE_ROWS)
    names = [set(possible_names(line)) for line in opening[:_HEADER_LINES]]
    has_header = any(each & {*LATIN_NAMES} and each & {*SCRIPT_NAMES} for each in names)
    mostly_tabbed = sum("\t" in line for line in opening) > sum(map(bool, opening)) / 2
    if opening and jsonl.is_object(opening[0]):
        form = "json"
    elif form in (None, "text") and not has_header and not mostly_tabbed:
        return False
    try:
        table = open_table(file, lines, ReadOptions(), form)
        rows = [cells for _, cells in islice(table.rows, SAMPLE_ROWS) if cells]
    except PixlmError:
        return has_header  # the reader that takes the file will say what is wrong with it
    return bool(pair_columns(table, splits.blanked(rows, splits.find_split_column(table, rows, None))))
