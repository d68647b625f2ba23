"""Sentences with a tag on each word: CoNLL-U, and BIO or other files with a word on each line."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from conllu.exceptions import ParseException
from conllu.parser import DEFAULT_FIELD_PARSERS, DEFAULT_FIELDS, parse_comment_line, parse_line

from pixlm.errors import PixlmError
from pixlm.text import columns
from pixlm.text.columns import Column

log = logging.getLogger(__name__)

_SPAN_TAG = re.compile(r"O|[BIESLUM][-_]\S+|[BIES]")
_CONLLU_WORD = re.compile(r"\d+([-.]\d+)?(\t[^\t]*){9}")
_WORD_NAMES = ("word", "token", "form", "words", "tokens")
# Words in any script average under this many characters, and texts to classify seldom do.
_MAX_MEAN_WORD = 10
_MAX_MEAN_SENTENCE = 150


class Sentence(NamedTuple):
    number: int
    words: list[str]
    tags: list[str]
    text: str


class _Token(NamedTuple):
    number: int
    cells: list[str]


def _blocks(lines: Iterable[str]) -> Iterator[list[tuple[int, str]]]:
    """Runs of numbered lines between blank ones."""
    numbered = ((number, line.removeprefix("\ufeff")) for number, line in enumerate(lines, 1))
    for filled, run in groupby(numbered, key=lambda item: bool(item[1].strip())):
        if filled:
            yield list(run)


def _cells(line: str, tabbed: bool) -> list[str]:
    # Only ASCII spaces separate columns: a no-break or ideographic space can be a word.
    if tabbed and "\t" in line.rstrip("\t "):
        return [cell.strip(" ") or cell for cell in line.rstrip("\t ").split("\t")]
    return re.split(r"[ \t]+", line.strip(" \t"))


def _is_tabbed(lines: Sequence[str]) -> bool:
    return sum("\t" in line.rstrip() for line in lines) > len(lines) / 2


def holds_spans(tags: Iterable[str]) -> bool:
    distinct = set(tags)
    return all(map(_SPAN_TAG.fullmatch, distinct)) and any(len(tag) > 2 or tag == "O" for tag in distinct)


def tagged_format(lines: Sequence[str]) -> str | None:
    """`conllu` or `bio` if the lines look like one of them, for files whose name does not say."""
    blocks = [[line for _, line in block if not line.startswith("#")] for block in _blocks(lines)]
    blocks = [block for block in blocks if block]
    filled = [line for block in blocks for line in block]
    if not filled:
        return None
    if all(map(_CONLLU_WORD.fullmatch, filled[:20])) and filled[0].startswith(("1\t", "1-")):
        return "conllu"
    tabbed = _is_tabbed(filled)
    rows = [_cells(line, tabbed) for line in filled]
    width = Counter(map(len, rows)).most_common(1)[0][0]
    rows = [cells for cells in rows if len(cells) == width]
    if width < 2 or len(rows) < 0.9 * len(filled):
        return None
    if sum(any(" " in cell for cell in cells) for cells in rows) > len(rows) / 4:
        return None
    by_column = list(zip(*rows[1:] or rows, strict=True))
    if any(map(holds_spans, by_column)):
        return "bio"
    short = all(sum(map(len, column)) <= _MAX_MEAN_WORD * len(column) for column in by_column)
    names = {columns.plain(cell) for cell in rows[0]}
    headed = names & set(columns.TEXT_NAMES) - set(_WORD_NAMES)
    if headed or not short or len(blocks) < 2 or not 1.5 <= len(filled) / len(blocks) <= _MAX_MEAN_SENTENCE:
        return None
    return "bio"


def conllu_sentences(
    lines: Iterable[str], file: str, skipped: Counter[str], label_column: Column | None = None
) -> Iterator[Sentence]:
    """The syntactic words of each sentence, which are what Universal Dependencies tags."""
    place = columns.named(label_column or "upos", DEFAULT_FIELDS, len(DEFAULT_FIELDS), file, "--label-column")
    parsers = {"id": DEFAULT_FIELD_PARSERS["id"]}
    for block in _blocks(lines):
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
                raise PixlmError(f"{file}, line {number}: not CoNLL-U ({error}). Mend the line.") from None
            if isinstance(token["id"], tuple):
                skipped["multiword_tokens" if "-" in token["id"] else "empty_nodes"] += 1
                continue
            if token["id"] == 1 and words:
                raise PixlmError(f"{file}, line {number}: a new sentence starts. Put a blank line before it.")
            words.append(token["form"])
            tags.append(token[DEFAULT_FIELDS[place]] if place else str(token["id"]))
        if words:
            yield Sentence(block[0][0], words, tags, comments.get("text") or " ".join(words))


def bio_sentences(
    files: Mapping[str, Sequence[str]],
    skipped: Counter[str],
    text_column: Column | None = None,
    label_column: Column | None = None,
) -> dict[str, list[Sentence]]:
    """The sentences of each file, with one choice of columns for them all."""
    split = {file: _tokens(lines, skipped) for file, lines in files.items()}
    headers = [_take_header(blocks) for blocks in split.values()]
    header = next(filter(None, headers), None)
    every = [block for blocks in split.values() for block in blocks]
    rows = [token.cells for block in every for token in block if not token.cells[0].startswith("#")]
    width = max(2, Counter(map(len, rows)).most_common(1)[0][0]) if rows else 2
    rows = [cells for cells in rows if len(cells) == width]
    first = next(iter(files))

    spans = [place for place in range(width) if holds_spans(cells[place] for cells in rows)]
    if label_column is not None:
        tag = columns.named(label_column, header, width, first, "--label-column")
    else:
        tag = spans[-1] if spans else width - 1
    if text_column is not None:
        word = columns.named(text_column, header, width, first, "--text-column")
    else:
        others = [place for place in range(width) if place != tag]
        worded = (place for place in others if not columns.holds_numbers([cells[place] for cells in rows]))
        word = next(worded, others[0])
    if width > 2 and label_column is None:
        log.info(
            "%s: words from column %d and tags from column %d; see --label-column.", first, word + 1, tag + 1
        )

    known = {cells[tag] for cells in rows}

    def is_comment(cells: list[str], opens_sentence: bool) -> bool:
        if not cells[0].startswith("#"):
            return False
        if len(cells) != width or cells[0].startswith("# "):
            return True
        if cells[tag] in known or _SPAN_TAG.fullmatch(cells[tag]):
            return False
        # A tag that only `#` bears, such as SYM, against a one-word comment such as `# newdoc`.
        return tag in spans or (opens_sentence and not (cells[tag].isupper() or cells[tag] == "#"))

    def sentences(file: str) -> Iterator[Sentence]:
        for block in split[file]:
            words: list[str] = []
            tags = []
            for number, cells in block:
                if is_comment(cells, not words):
                    skipped["comments"] += 1
                    continue
                if len(cells) != width or not cells[word] or not cells[tag].strip():
                    raise PixlmError(
                        f"{file}, line {number}: {' '.join(cells)[:60]!r} does not fill the {width} columns "
                        "that other lines have. Give each word its own line and tag."
                    )
                words.append(cells[word])
                tags.append(cells[tag].strip())
            if words:
                yield Sentence(block[0].number, words, tags, " ".join(words))

    return {file: list(sentences(file)) for file in files}


def _tokens(lines: Sequence[str], skipped: Counter[str]) -> list[list[_Token]]:
    tabbed = _is_tabbed([line for line in lines if line.strip() and not line.startswith("#")])
    marks = sum(line.startswith("-DOCSTART-") for line in lines)
    if marks:
        skipped["document_marks"] += marks
    unmarked = ("" if line.startswith("-DOCSTART-") else line for line in lines)
    return [[_Token(number, _cells(line, tabbed)) for number, line in block] for block in _blocks(unmarked)]


def _take_header(blocks: list[list[_Token]]) -> list[str] | None:
    names = {columns.plain(cell) for cell in blocks[0][0].cells} if blocks else set()
    if names & set(_WORD_NAMES) and names & {*columns.LABEL_NAMES, "ner", "pos", "nertag"}:
        return blocks[0].pop(0).cells
    return None
