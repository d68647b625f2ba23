"""Multiple-choice questions: files like C-Eval's and CMMLU's, and lists of confusable characters."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice, takewhile
from pathlib import Path
from string import ascii_lowercase
from typing import Any, NamedTuple

from pixlm.errors import PixlmError
from pixlm.files import PathLike
from pixlm.text import paths
from pixlm.text.classified import record_table
from pixlm.text.columns import describe, plain
from pixlm.text.decoding import text_lines
from pixlm.text.records import json_records, parquet_records
from pixlm.text.tables import SAMPLE_ROWS, Row, Table, parse_table

log = logging.getLogger(__name__)

# Best first. In C-Eval and CMMLU, dev is only five worked examples a subject.
_SPLITS = ("test", "val", "valid", "validation", "unsplit", "dev", "train")
_SPLIT_ENDING = re.compile(rf"(?i)(?:^|[_.-])({'|'.join(_SPLITS)})(?:-\d+-of-\d+)?$")
_NEEDED = ("question", "a", "b")
_CONTEXT_NAMES = ("context", "sentence", "text")
_CLOSING_BLANK = re.compile(r"(?<!_)(?:_{2,}+|[(（]\s*[)）])[\s。.?？]*$")


class Question(NamedTuple):
    subject: str
    context: str  # what an option continues
    options: dict[str, str]  # by name, such as the letter
    answer: str  # the name of the right one


def holds_questions(path: PathLike) -> bool:
    """Whether a file, or the first table of a folder or glob, has the columns question, A and B."""
    try:
        return any(_has_options(names) for file in _files(path)[:1] for names in _possible_headers(file))
    except PixlmError:
        return False  # the reader that is chosen instead says what is wrong


def _possible_headers(file: Path) -> list[Any]:
    """From the file's start alone and with no notices, since most tasks go on to another reader."""
    form = paths.format_of(file)
    if form not in ("parquet", "json"):
        return [re.split(r'[\t,;|"]', line) for line in islice(text_lines(file), SAMPLE_ROWS)]
    records = parquet_records(file) if form == "parquet" else json_records(text_lines(file), str(file))
    return [record for _, record in islice(records, SAMPLE_ROWS) if isinstance(record, dict)]


def read_questions(path: PathLike) -> tuple[list[Question], str]:
    """The questions of the best split that has answers, and its name. Each file is a subject."""
    files = _files(path)
    splits = defaultdict(list)
    for file in files:
        splits[_subject_and_split(file)[1]].append(file)
    for split in sorted(splits, key=_SPLITS.index):
        questions, unanswered = [], 0
        for file, subject in _subjects(splits[split]).items():
            found, without = _read_subject(file, subject)
            questions += found
            unanswered += without
        if questions:
            if unanswered:
                log.warning("Left out %d questions that have no answer.", unanswered)
            if others := [name for name in splits if name != split]:
                log.info("Scoring the %s files of %s, and not %s.", split, path, " or ".join(others))
            return questions, split
        if len(splits) > 1:
            log.info("The %s files of %s have no answers.", split, path)
    raise PixlmError(f"No question in {path} has an answer. Name files whose `answer` column holds letters.")


def _files(path: PathLike) -> list[Path]:
    folder = Path(path)
    if not folder.is_dir():
        # Standard input can be read once only, and `holds_questions` must leave it for the next reader.
        return [file for file in paths.expand(path) if file != paths.STDIN]
    return [file for file in paths.walk(folder) if paths.is_data(file) and paths.format_of(file) != "text"]


def _subject_and_split(file: Path) -> tuple[str, str]:
    """From `val/law_val.csv`, `test/law.csv` or the hub's `law/val-00000-of-00001.parquet`."""
    stem, folder = paths.stem(file), file.absolute().parent.name
    if ending := _SPLIT_ENDING.search(stem):
        return stem[: ending.start()] or folder, ending[1].lower()
    return stem, folder.lower() if folder.lower() in _SPLITS else "unsplit"


def _subjects(files: list[Path]) -> dict[Path, str]:
    subjects = {file: _subject_and_split(file)[0] for file in files}
    owners: dict[str, Path] = {}
    for file, subject in subjects.items():
        first = owners.setdefault(subject, file)
        if (first.parent, paths.suffix(first)) != (file.parent, paths.suffix(file)):
            raise PixlmError(f"{first} and {file} are both the subject {subject}. Name a folder with one.")
    return subjects


def _table(file: Path, wanted: Sequence[str]) -> Table:
    name, form = paths.label(file), paths.format_of(file)
    if form == "parquet":
        return record_table(parquet_records(file), name, {})
    if form == "json":
        return record_table(json_records(text_lines(file), name), name, {})
    return parse_table(text_lines(file), name, wanted)


def _names(table: Table) -> list[str]:
    return [plain(name) for name in table.header or ()]


def _has_options(names: Iterable[str]) -> bool:
    return set(_NEEDED) <= set(map(plain, names))


def _one_line(cell: Any) -> str:
    return "" if cell is None else " ".join(str(cell).split())


def _read_subject(file: Path, subject: str) -> tuple[list[Question], int]:
    """The questions that have an answer, and how many have none."""
    table = _table(file, (*_NEEDED, "answer"))
    if not _has_options(table.header or ()):
        raise PixlmError(
            f"{file} needs the columns question, A, B and answer, but "
            f"{describe(table.header, table.width)}. Rename them, or take the file out of the task."
        )
    names = _names(table)
    letters = list(takewhile(names.__contains__, ascii_lowercase))
    if repeated := [name for name in ("question", "answer", *letters) if names.count(name) > 1]:
        raise PixlmError(f"{file} has several columns named {repeated[0]!r}. Keep one.")

    def cell(row: Row, name: str) -> str:
        return _one_line(table.cell(row, names.index(name))) if name in names else ""

    questions, unanswered = [], 0
    for row in (row for row in table.rows if row[1]):
        answer = cell(row, "answer").upper()
        options = {letter.upper(): text for letter in letters if (text := cell(row, letter))}
        if not answer:
            unanswered += 1
        elif not cell(row, "question"):
            raise PixlmError(f"{file}, line {row[0]}: the question is empty. Fill it, or delete the row.")
        elif answer not in options or len(options) < 2:
            raise PixlmError(
                f"{file}, line {row[0]}: the answer is {answer[:40]!r}, and the options with text are "
                f"{', '.join(options) or 'none'}. Give two options or more, and the letter of one."
            )
        else:
            questions.append(
                Question(subject, _CLOSING_BLANK.sub("", cell(row, "question")), options, answer)
            )
    return questions, unanswered


def read_confusables(path: PathLike) -> list[Question]:
    """Rows of `context` and `candidates`, as in `他是一个战,士/土`. The first candidate is the right one."""
    return [question for file in paths.expand(path) for question in _read_confusables(file)]


def _read_confusables(file: Path) -> list[Question]:
    table = _table(file, (*_CONTEXT_NAMES, "candidates"))
    names = _names(table) or ["context", "candidates"]
    context = next((name for name in _CONTEXT_NAMES if name in names), None)
    if context is None or "candidates" not in names or table.width != len(names):
        raise PixlmError(
            f"{file} needs the columns context and candidates, but {describe(table.header, table.width)}."
        )
    questions = []
    for row in (row for row in table.rows if row[1]):
        text, listed = (table.cell(row, names.index(name)) for name in (context, "candidates"))
        parts = listed if isinstance(listed, list) else re.split("[/／]", _one_line(listed))
        options = {option: option for part in parts if (option := _one_line(part))}
        if len(options) < 2:
            raise PixlmError(
                f"{file}, line {row[0]}: {str(listed)[:40]!r} is not two or more different candidates. "
                "Part them with a slash, the right one first, as in 士/土."
            )
        questions.append(Question(paths.stem(file), _one_line(text), options, next(iter(options))))
    if not questions:
        raise PixlmError(f"{file} has no rows. Give it a context and its candidates on each.")
    return questions
