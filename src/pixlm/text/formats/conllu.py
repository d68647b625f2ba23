"""CoNLL-U, the format of Universal Dependencies. A row is a sentence, its syntactic words and their tags."""

import re
from collections.abc import Iterable, Iterator, Sequence

from conllu.exceptions import ParseException
from conllu.parser import DEFAULT_FIELD_PARSERS, DEFAULT_FIELDS, parse_comment_line, parse_line

from pixlm.errors import PixlmError
from pixlm.text.decoding import blocks
from pixlm.text.formats.table import DataTable, Files, ReadOptions, Row
from pixlm.text.paths import label

_WORD_LINE = re.compile(r"\d+([-.]\d+)?(\t[^\t]*){9}")


def read(files: Files, options: ReadOptions) -> Iterator[DataTable]:
    for path, lines in files.items():
        rows = _sentences(lines, label(path), options)
        yield DataTable(label(path), ["text", "words", "tags"], 3, rows, fixed_columns=True)


def matches(lines: Sequence[str]) -> bool:
    """Whether these opening lines are CoNLL-U."""
    words = [line for line in lines if line.strip() and not line.startswith("#")][:20]
    return bool(words) and words[0].startswith(("1\t", "1-")) and all(map(_WORD_LINE.fullmatch, words))


def _sentences(lines: Iterable[str], file: str, options: ReadOptions) -> Iterator[Row]:
    fields = DataTable(file, list(DEFAULT_FIELDS), len(DEFAULT_FIELDS), ())
    tag_field = DEFAULT_FIELDS[fields.find(options.label_column or "upos", "--label-column")]
    parsers = {"id": DEFAULT_FIELD_PARSERS["id"]}
    for block in blocks(lines):
        words: list[str] = []
        tags = []
        comments: dict[str, str | None] = {}
        for number, line in block:
            if line.startswith("#"):
                comments.update(parse_comment_line(line))
                continue
            try:
                token = parse_line(line.rstrip("\t "), (*DEFAULT_FIELDS, "extra"), parsers)
                if len(token) != len(DEFAULT_FIELDS):
                    raise ParseException("it does not have 10 columns")
            except ParseException as error:
                raise PixlmError(f"{file}, line {number}: not CoNLL-U ({error}). Fix the line.") from None
            if isinstance(token["id"], tuple):
                options.skipped["multiword_tokens" if "-" in token["id"] else "empty_nodes"] += 1
                continue
            if token["id"] == 1 and words:
                raise PixlmError(f"{file}, line {number}: a new sentence starts. Put a blank line before it.")
            words.append(token["form"])
            tags.append(str(token[tag_field]))
        if words:
            yield block[0][0], [comments.get("text") or " ".join(words), words, tags]
