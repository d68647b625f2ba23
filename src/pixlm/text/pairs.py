"""Corpora that hold each text twice, in its script and in Latin."""

import os
from collections import Counter
from itertools import chain, islice
from pathlib import Path

from pixlm.errors import PixlmError
from pixlm.text import paired, paths
from pixlm.text.classified import record_table, transliteration_columns
from pixlm.text.decoding import text_lines
from pixlm.text.labelled import Example, read_files, read_task, train_files
from pixlm.text.records import json_records, parquet_records
from pixlm.text.sources import Source, list_files, undeclared_format
from pixlm.text.tables import SAMPLE_ROWS, parse_table


def read_pairs(source: Source, seed: int = 0) -> list[Example] | None:
    """Example(text in the script, Latin) for each row, or None if the source holds plain lines.

    A task folder gives its train split, less what `seed` draws from it for a missing dev or test file.
    Only the opening of a plain file is read, and standard input and iterators not at all.
    """
    files = list_files(source)
    paired_files = [file for file in files if _holds_pairs(file)]
    if not paired_files:
        return None
    lone = source[0] if isinstance(source, list | tuple) and len(source) == 1 else source
    if isinstance(lone, str | os.PathLike) and train_files(lone):
        return read_task(lone, seed, kind="transliteration").train
    if plain := [file for file in files if file not in paired_files]:
        raise PixlmError(
            f"{paired_files[0]} holds pairs of Latin and script, but {paths.some(plain)} does not. "
            "Name them as separate corpora, or give each table the header latin<TAB>script."
        )
    # One at a time, since files of different origin need not share a header or an order of columns.
    read = (read_files([file], Counter(), kind="transliteration")[1] for file in files)
    return [example for found in read for example in chain(*found.values())]


def _holds_pairs(file: Path) -> bool:
    """Whether a file opens as a table of transliterations. A corpus may be huge, so no more is read."""
    form, name = paths.format_of(file), paths.label(file)
    # A pipe cannot be read twice.
    if not file.is_file() or form in ("conllu", "bio") or paths.is_prepared_text(file):
        return False
    if form == "parquet":
        table = record_table(list(islice(parquet_records(file), SAMPLE_ROWS)), name, {})
    else:
        lines = list(islice(text_lines(file), SAMPLE_ROWS))
        names = paired.header_names(lines)
        if form == "json" or undeclared_format("".join(lines[:1])) == "json":
            records = list(islice(json_records(text_lines(file), name), SAMPLE_ROWS))
            table = record_table([record for record in records if isinstance(record[1], dict)], name, {})
        elif form == "table" or names or sum("\t" in line for line in lines) > sum(map(bool, lines)) / 2:
            try:
                table = parse_table(lines, name, names)
                table.rows = list(table.rows)
            except PixlmError:
                # Whichever reader takes the file will say what is wrong with it.
                return bool(names)
        else:
            return False
    rows = [cells for _, cells in table.rows if cells]
    return bool(rows) and transliteration_columns(table, rows) is not None
