"""Multiple-choice questions: files like C-Eval's and CMMLU's, and lists of confusable characters."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice, takewhile
from pathlib import Path
from string import ascii_lowercase
from typing import Any, NamedTuple

from pixlm.errors import PixlmError
from pixlm.files import PathLike
from pixlm.text import paths
from pixlm.text.decoding import text_lines
from pixlm.text.formats.delimited import possible_names
from pixlm.text.formats.reading import load_lines, open_table
from pixlm.text.formats.table import MISSING, SAMPLE_ROWS, DataTable, ReadOptions
from pixlm.text.units import split_words

log = logging.getLogger(__name__)

# Best first. In C-Eval and CMMLU, dev is only five worked examples a subject.
_SPLITS = ("test", "val", "valid", "validation", "unsplit", "dev", "train")
_SPLIT_ENDING = re.compile(rf"(?i)(?:^|[_.-])({'|'.join(_SPLITS)})(?:-\d+-of-\d+)?$")
_NEEDED = {"question", "a", "b"}
_CONTEXT_NAMES = ("context", "sentence", "text")
_CLOSING_BLANK = re.compile(r"(?<!_)(?:_{2,}+|[(（]\s*[)）])[\s。.?？]*$")


class Question(NamedTuple):
    """A multiple-choice question, which a language model answers by scoring each option."""

    subject: str
    context: str  # what an option continues
    options: dict[str, str]  # by name, such as the letter
    answer: str  # the name of the right one


def holds_questions(path: PathLike) -> bool:
    """Whether a file, or the first table of a folder or glob, has the columns question, A and B."""
    try:
        # A pipe can be read only once, so it is left for the next reader.
        first = [file for file in _files(path)[:1] if file.is_file()]
        return any(set(names) >= _NEEDED for file in first for names in _possible_headers(file))
    except PixlmError:
        return False  # the reader that is chosen instead says what is wrong


def _possible_headers(file: Path) -> Iterable[list[str]]:
    """Looks only at the file's start and logs nothing, since most tasks go on to another reader."""
    if paths.format_of(file) in (*paths.BINARY_FORMATS, "json"):
        return [open_table(file, text_lines(file), ReadOptions()).names]
    return map(possible_names, islice(text_lines(file), SAMPLE_ROWS))


def read_questions(path: PathLike) -> tuple[list[Question], str]:
    """The questions of the best split that has answers, and its name. Each file is a subject."""
    splits = defaultdict(list)
    for file in _files(path):
        splits[_subject_and_split(file)[1]].append(file)
    for split in sorted(splits, key=_SPLITS.index):
        subjects = _subjects(splits[split])
        tables = _tables(list(subjects), [*_NEEDED, "answer"])
        found = [each for file, table in tables for each in _read_subject(table, subjects[file])]
        if questions := [question for question in found if question]:
            if unanswered := len(found) - len(questions):
                log.warning("Left out %d questions that have no answer.", unanswered)
            if others := [name for name in splits if name != split]:
                log.info("Scoring the %s files of %s, and not %s.", split, path, " or ".join(others))
            return questions, split
        if len(splits) > 1:
            log.info("The %s files of %s have no answers.", split, path)
    raise PixlmError(f"No question in {path} has an answer. Name files whose `answer` column holds letters.")


def _files(path: PathLike) -> list[Path]:
    folder = paths.local(path)
    if not folder.is_dir():
        return paths.expand(path)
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


def _tables(files: list[Path], header_names: list[str]) -> Iterator[tuple[Path, DataTable]]:
    options = ReadOptions(header_names=header_names, sample_rows=None)
    return ((file, open_table(file, lines, options)) for file, lines in load_lines(files).items())


def _one_line(cell: Any) -> str:
    return "" if cell is None or cell is MISSING else " ".join(split_words(str(cell)))


def _read_subject(table: DataTable, subject: str) -> Iterator[Question | None]:
    """The question of each row, or None if the row has no answer."""
    if not set(table.names) >= _NEEDED:
        raise PixlmError(
            f"{table.file} needs the columns question, A, B and answer, but {table.describe()}. "
            "Rename them, or take the file out of the task."
        )
    letters = list(takewhile(table.names.__contains__, ascii_lowercase))
    if repeated := [name for name in ("question", "answer", *letters) if table.names.count(name) > 1]:
        raise PixlmError(f"{table.file} has several columns named {repeated[0]!r}. Keep one.")
    for number, cells in table.select("question", "answer", *letters):
        question, answer, *texts = map(_one_line, cells)
        options = {letter.upper(): text for letter, text in zip(letters, texts, strict=True) if text}
        if not answer:
            yield None
        elif not question:
            raise PixlmError(f"{table.where(number)}: the question is empty. Fill it, or delete the row.")
        elif answer.upper() not in options or len(options) < 2:
            raise PixlmError(
                f"{table.where(number)}: the answer is {answer[:40]!r}, and the options with text are "
                f"{', '.join(options) or 'none'}. Give two options or more, and the letter of one."
            )
        else:
            yield Question(subject, _CLOSING_BLANK.sub("", question), options, answer.upper())


def read_confusables(path: PathLike) -> list[Question]:
    """Rows of `context` and `candidates`, as in `他是一个战,士/土`. The first candidate is the right one."""
    tables = _tables(paths.expand(path), [*_CONTEXT_NAMES, "candidates"])
    return [question for file, table in tables for question in _read_confusables(table, paths.stem(file))]


def _read_confusables(table: DataTable, subject: str) -> list[Question]:
    if table.header is None and table.width == 2:
        table.header = ["context", "candidates"]
    context = next((name for name in _CONTEXT_NAMES if name in table.names), None)
    if context is None or "candidates" not in table.names:
        raise PixlmError(f"{table.file} needs the columns context and candidates, but {table.describe()}.")
    questions = []
    for number, (text, listed) in table.select(context, "candidates"):
        parts = listed if isinstance(listed, list) else re.split("[/／]", _one_line(listed))
        options = {option: option for part in parts if (option := _one_line(part))}
        if len(options) < 2:
            raise PixlmError(
                f"{table.where(number)}: {_one_line(listed)[:40]!r} is not two or more different candidates. "
                "Separate them with a slash, the right one first, as in 士/土."
            )
        questions.append(Question(subject, _one_line(text), options, next(iter(options))))
    if not questions:
        raise PixlmError(f"{table.file} has no rows. Give it a context and its candidates on each.")
    return questions
