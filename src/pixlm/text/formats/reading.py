"""Opening files with the reader for their format, and the limit on what may be held in memory."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from pixlm.errors import PixlmError
from pixlm.text import paths
from pixlm.text.decoding import text_lines
from pixlm.text.formats import bio, conllu, delimited, jsonl, parquet
from pixlm.text.formats.table import DataTable, Files, ReadOptions

log = logging.getLogger(__name__)

# By the names that `paths.format_of` gives.
READERS: dict[str, Callable[[Files, ReadOptions], Iterator[DataTable]]] = {
    "table": delimited.read,
    "json": jsonl.read,
    "parquet": parquet.read,
    "conllu": conllu.read,
    "bio": bio.read,
}
MAX_HELD_LINES = 10_000_000
MAX_HELD_BYTES = 4_000_000_000
_SNIFFED_LINES = 3000


def open_table(path: Path, lines: Iterable[str], options: ReadOptions, form: str | None = None) -> DataTable:
    """One file's table. Its format is `form`, or what its ending says, or else delimited text."""
    return next(READERS.get(form or paths.format_of(path) or "", delimited.read)({path: lines}, options))


def read_tables(files: Sequence[Path], options: ReadOptions) -> dict[Path, DataTable]:
    """The table of each of a task's files, with its filled rows in a list."""
    lines = load_lines(files)
    # A short split may not show its format, so files with one ending follow the longest of them.
    longest = {paths.suffix(path): path for path in sorted(files, key=lambda path: len(lines[path]))}
    tables: dict[Path, DataTable] = {}
    for ending, model in longest.items():
        group = {path: lines[path] for path in files if paths.suffix(path) == ending}
        read = READERS[_format(model, lines[model][:_SNIFFED_LINES])]
        tables |= dict(zip(group, read(group, replace(options, sample_rows=None)), strict=True))
    for table in tables.values():
        rows = list(table.rows)
        table.rows = [row for row in rows if row[1]]
        options.skipped["empty_rows"] += len(rows) - len(table.rows)
        if not table.rows:
            raise PixlmError(f"{table.file} has no labelled example. Fill it, or take it out of the task.")
    return {path: tables[path] for path in files}


def _format(path: Path, opening: list[str]) -> str:
    """The format that a file's ending names, or for loose endings such as .txt and .tsv, its content."""
    form = paths.format_of(path)
    if form in READERS and (form not in ("table", "bio") or paths.suffix(path) == ".csv"):
        return form
    if opening and jsonl.is_object(opening[0]):
        return "json"
    if conllu.matches(opening):
        return "conllu"
    if form != "bio" and bio.matches(opening):
        log.info("%s is read as words with tags. If its rows are texts, give it a text,label header.", path)
        return "bio"
    return "bio" if form == "bio" else "table"


def load_lines(files: Sequence[Path]) -> dict[Path, list[str]]:
    """The lines of files whose rows will all be kept in memory. A Parquet file is measured, and has none."""
    too_large = PixlmError(
        f"{paths.some(files, 3)}: too large to hold in memory. Give at most {MAX_HELD_BYTES / 1e9:.0f} GB "
        f"of uncompressed text, in at most {MAX_HELD_LINES:,} lines."
    )
    if sum(path.stat().st_size for path in files if path.is_file()) > MAX_HELD_BYTES:
        raise too_large
    loaded: dict[Path, list[str]] = {path: [] for path in files}
    text_files = [path for path in files if paths.format_of(path) != "parquet"]
    declared = [parquet.size(path) for path in files if path not in text_files]
    count, size = sum(rows for rows, _ in declared), sum(length for _, length in declared)
    # Files are measured in a first pass, so that a refusal costs no memory. A pipe can be read only once.
    for path in text_files:
        is_pipe = not path.is_file()
        for line in text_lines(path):
            count, size = count + 1, size + len(line)
            if count > MAX_HELD_LINES or size > MAX_HELD_BYTES:
                raise too_large
            if is_pipe:
                loaded[path].append(line)
    if count > MAX_HELD_LINES or size > MAX_HELD_BYTES:
        raise too_large
    return loaded | {path: list(text_lines(path)) for path in text_files if path.is_file()}
