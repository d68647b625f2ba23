"""Opening files with the reader for their format, and the limit on what may be held in memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from pixlm.errors import PixlmError
from pixlm.text import paths
from pixlm.text.decoding import opening_text, text_lines
from pixlm.text.examples import Shape
from pixlm.text.formats import (
    bio,
    conllu,
    delimited,
    fasttext,
    inline_tags,
    jsonl,
    label_studio,
    parquet,
    workbook,
)
from pixlm.text.formats.table import DataTable, Files, ReadOptions


def _read_plain(files: Files, options: ReadOptions) -> Iterator[DataTable]:
    for path, lines in files.items():
        rows = ((number, [line] if line.strip() else []) for number, line in enumerate(lines, 1))
        yield DataTable(paths.label(path), ["text"], 1, rows)


# By the names that `paths.format_of` and `find_format` give.
READERS: dict[str, Callable[[Files, ReadOptions], Iterator[DataTable]]] = {
    "table": delimited.read,
    "json": jsonl.read,
    "parquet": parquet.read,
    "workbook": workbook.read,
    "conllu": conllu.read,
    "bio": bio.read,
    "fasttext": fasttext.read,
    "inline tags": inline_tags.read,
    "plain": _read_plain,
}
MAX_HELD_LINES = 10_000_000
MAX_HELD_BYTES = 4_000_000_000
_SNIFFED_LINES = 3000


def open_table(path: Path, lines: Iterable[str], options: ReadOptions, form: str | None = None) -> DataTable:
    """One file's table. Its format is `form`, or what its ending says, or else delimited text."""
    return next(READERS.get(form or paths.format_of(path) or "", delimited.read)({path: lines}, options))


def read_tables(files: Sequence[Path], options: ReadOptions) -> dict[Path, DataTable]:
    """The table of each of a task's files, with its filled rows in a list."""
    for path in files:
        # SQuAD is one line of JSON, which may be past the limit on a line's length.
        if paths.format_of(path) == "json" and path.is_file() and '"answer_start"' in opening_text(path):
            raise _unsupported(str(path))
    lines = load_lines(files)
    # A short split may not show its format, so files with one ending follow the longest of them.
    longest = {paths.suffix(path): path for path in sorted(files, key=lambda path: len(lines[path]))}
    tables: dict[Path, DataTable] = {}
    for ending, model in longest.items():
        group = {path: lines[path] for path in files if paths.suffix(path) == ending}
        form = find_format(model, lines[model][:_SNIFFED_LINES], options.shape)
        found = ready_for_task(list(READERS[form](group, options)), options, form in ("table", "workbook"))
        tables |= {path: replace(table, folder=path.parent) for path, table in zip(group, found, strict=True)}
    return tables


def ready_for_task(
    tables: list[DataTable], options: ReadOptions, spreadsheet: bool = False
) -> list[DataTable]:
    """The tables with their filled rows in a list, and a row for each example."""
    for table in tables:
        table.rows = list(table.rows)
    if spreadsheet:
        sentences = {table.file: bio.table_sentences(table) for table in tables}
        if bio.are_tagged_words(max(sentences.values(), key=len), options.shape):
            return ready_for_task(list(bio.read_sentences(sentences, options)), options)
    for table in tables:
        rows = list(table.rows)
        table.rows = [row for row in rows if row[1]]
        options.skipped["empty_rows"] += len(rows) - len(table.rows)
        if not table.rows:
            raise PixlmError(f"{table.file} has no labelled example. Fill it, or take it out of the task.")
        if "answersanswerstart" in table.names or {"context", "question", "answers"} <= set(table.names):
            raise _unsupported(table.file)
    return [
        label_studio.flattened(table, options) if label_studio.matches(table) else table for table in tables
    ]


def _unsupported(file: str) -> PixlmError:
    return PixlmError(
        f"{file} is in SQuAD's format, and extractive question answering is not supported. "
        "Give texts with labels, scores or spans, or words with tags."
    )


def find_format(path: Path, opening: list[str], shape: Shape | None) -> str:
    """The format that a file's ending names, or for loose endings such as .txt and .tsv, its content."""
    form = paths.format_of(path)
    if form in READERS and form not in ("table", "bio"):
        return form
    if fasttext.matches(opening):
        return "fasttext"
    if paths.suffix(path) == ".csv":
        return "table"
    if opening and jsonl.is_object(opening[0]):
        return "json"
    if conllu.matches(opening):
        return "conllu"
    if form == "bio":
        return form
    if inline_tags.matches(opening):
        return "inline tags"
    if bio.matches(opening, shape):
        return "bio"
    return "plain" if shape is Shape.SEGMENTED_TEXTS and form != "table" else "table"


def load_lines(files: Sequence[Path], only_measure: bool = False) -> dict[Path, list[str]]:
    """The lines of files whose rows will all be kept in memory. A binary file has none."""
    too_large = PixlmError(
        f"{paths.some(files, 3)}: too large to hold in memory. Give at most {MAX_HELD_BYTES / 1e9:.0f} GB "
        f"of uncompressed text, in at most {MAX_HELD_LINES:,} lines."
    )
    if sum(path.stat().st_size for path in files if path.is_file()) > MAX_HELD_BYTES:
        raise too_large
    loaded: dict[Path, list[str]] = {path: [] for path in files}
    text_files = [path for path in files if paths.format_of(path) not in paths.BINARY_FORMATS]
    declared = [parquet.size(path) for path in files if paths.format_of(path) == "parquet"]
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
    return loaded | {
        path: list(text_lines(path)) for path in text_files if path.is_file() and not only_measure
    }
