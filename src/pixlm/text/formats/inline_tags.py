"""A sentence on each line, written as `word/TAG word/TAG`, or with `_` for the slash."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from pixlm.errors import PixlmError
from pixlm.text.columns import NEARLY_ALL
from pixlm.text.formats.table import DataTable, Files, ReadOptions, Row, sentence_table
from pixlm.text.paths import label

_MARKS = "/_"
# Only ASCII spaces part words. myPOS also joins the tagged parts of a compound with a bar.
_GAP = re.compile(r"[ \t]+")
_BAR = re.compile(r"(/\w+)\|(?=\S+/)")


def read(files: Files, options: ReadOptions) -> Iterator[DataTable]:
    lines = {label(path): list(each) for path, each in files.items()}
    mark = _find_mark(list(chain(*lines.values()))) or _MARKS[0]
    for file, each in lines.items():
        yield sentence_table(file, _sentences(each, mark, file, options), f"word{mark}TAG")


def matches(lines: Sequence[str]) -> bool:
    return _find_mark(lines) is not None


def _tokens(line: str) -> list[str]:
    return list(filter(None, _GAP.split(_BAR.sub(r"\1 ", line.removeprefix("\ufeff")).rstrip())))


def _find_mark(lines: Sequence[str]) -> str | None:
    """The mark that nearly every token has, if lines have several tokens."""
    sentences = list(filter(None, map(_tokens, lines)))
    tokens = list(chain(*sentences))
    marked = (
        mark for mark in _MARKS if sum(mark in token[1:-1] for token in tokens) > NEARLY_ALL * len(tokens)
    )
    return next(marked, None) if len(tokens) > len(sentences) else None


def _sentences(lines: Iterable[str], mark: str, file: str, options: ReadOptions) -> Iterator[Row]:
    for number, line in enumerate(lines, 1):
        words, tags = [], []
        for token in _tokens(line):
            word, found, tag = token.rpartition(mark)
            if not found or not tag:
                raise PixlmError(
                    f"{file}, line {number}: {token[:40]!r} is not word{mark}TAG. Give it a tag."
                )
            if word:
                words.append(word)
                tags.append(tag)
            else:
                options.skipped["invisible_words"] += 1
        if words:
            yield number, [" ".join(words), words, tags]
