"""CoNLL-U, the format of Universal Dependencies. A row is a sentence, its words and their tags or tree."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from conllu.exceptions import ParseException
from conllu.parser import DEFAULT_FIELD_PARSERS, DEFAULT_FIELDS, parse_comment_line, parse_line

from pixlm.errors import PixlmError
from pixlm.text.decoding import blocks
from pixlm.text.examples import Shape, Tree, Words, locate
from pixlm.text.formats.table import DataTable, Files, ReadOptions, Row, sentence_table
from pixlm.text.paths import label, some

log = logging.getLogger(__name__)

_Token = dict[str, Any]
_PARSERS = {"id": DEFAULT_FIELD_PARSERS["id"]}
_WORD_LINE = re.compile(r"\d+([-.]\d+)?(\t[^\t]*){9}")


def read(files: Files, options: ReadOptions) -> Iterator[DataTable]:
    for path, lines in files.items():
        fields = DataTable(label(path), list(DEFAULT_FIELDS), len(DEFAULT_FIELDS), ())
        tag = DEFAULT_FIELDS[fields.find(options.label_column or "upos", "--label-column")]
        targets: dict[Shape | None, str] = {
            Shape.PARSED_WORDS: "'head' and 'deprel'",
            Shape.SEGMENTED_TEXTS: "the tokens",
        }
        table = sentence_table(
            fields.file, (), f"CoNLL-U; target from {targets.get(options.shape, repr(tag))}"
        )
        table.rows = _sentences(lines, table, tag, options)
        yield table


def matches(lines: Sequence[str]) -> bool:
    """Whether these opening lines are CoNLL-U."""
    words = [line for line in lines if line.strip() and not line.startswith("#")][:20]
    return bool(words) and words[0].startswith(("1\t", "1-")) and all(map(_WORD_LINE.fullmatch, words))


def _sentences(lines: Iterable[str], table: DataTable, tag: str, options: ReadOptions) -> Iterator[Row]:
    without_tree = []
    for block in blocks(lines):
        comments = dict(
            pair for _, line in block if line.startswith("#") for pair in parse_comment_line(line)
        )
        tokens = [_token(line, number, table) for number, line in block if not line.startswith("#")]
        words = [token for token in tokens if isinstance(token["id"], int)]
        if again := [word["line"] for word in words[1:] if word["id"] == 1]:
            raise PixlmError(f"{table.where(again[0])}: a new sentence starts. Put a blank line before it.")
        for token in tokens:
            if isinstance(token["id"], tuple):
                options.skipped["multiword_tokens" if "-" in token["id"] else "empty_nodes"] += 1
        if not words:
            continue
        number, forms = block[0][0], [word["form"] for word in words]
        text = comments.get("text") or " ".join(forms)
        if options.sample_rows:  # a corpus, which needs only the text
            yield number, [text]
            continue
        target = _tree(words) if options.shape is Shape.PARSED_WORDS else [str(word[tag]) for word in words]
        if target is None:
            without_tree.append(number)
            continue
        table.word_lines[number] = [word["line"] for word in words]
        yield number, [text, _located(tokens, comments.get("text"), options.shape), target]
    if without_tree:
        options.skipped["sentences_without_a_tree"] += len(without_tree)
        log.warning(
            "%s: skipped sentences whose heads form no tree, at line %s.", table.file, some(without_tree)
        )


def _token(line: str, number: int, table: DataTable) -> _Token:
    try:
        token = parse_line(line.rstrip("\t "), (*DEFAULT_FIELDS, "extra"), _PARSERS)
        if len(token) != len(DEFAULT_FIELDS):
            raise ParseException("it does not have 10 columns")
        if not token["id"]:
            raise ParseException("words are numbered from 1")
    except ParseException as error:
        raise PixlmError(f"{table.where(number)}: not CoNLL-U ({error}). Fix the line.") from None
    return {**token, "line": number}


def _located(tokens: list[_Token], text: str | None, shape: Shape | None) -> list[str]:
    """The words, with their raw text if `# text` or SpaceAfter gives it. To be segmented, the tokens."""
    written: list[tuple[_Token, list[str]]] = []  # each token as it is written, and its words
    last = 0
    for token in tokens:
        match token["id"]:
            case (_, "-", end):
                written.append((token, []))
                last = end
            case int(number) if number <= last:
                written[-1][1].append(token["form"])
            case int():
                written.append((token, [token["form"]]))
    forms = [token["form"] for token, _ in written]
    is_joined = ["SpaceAfter=No" in token["misc"] for token, _ in written]
    found = locate(forms, text) if text else None
    if found is None and any(is_joined):
        spaced = (form + " " * (not joined) for form, joined in zip(forms, is_joined, strict=True))
        found = locate(forms, "".join(spaced).rstrip(" "))
    if shape is Shape.SEGMENTED_TEXTS:
        return found or forms
    words = [word for _, parts in written for word in parts]
    if found is None:
        return words
    offsets = []
    for (token, parts), (start, end) in zip(written, found.offsets, strict=True):
        # Words that are not written out, as `de` and `le` in `du`, share their token's place.
        within = locate(parts, token["form"])
        offsets += (
            [(start + a, start + b) for a, b in within.offsets] if within else [(start, end)] * len(parts)
        )
    return Words(words, found.text, offsets)


def _tree(words: list[_Token]) -> Tree | None:
    """None unless the words are numbered in order, and all lead to one root."""
    if any(word["id"] != number or not word["head"].isdecimal() for number, word in enumerate(words, 1)):
        return None
    heads = [int(word["head"]) for word in words]
    if heads.count(0) != 1 or max(heads) > len(heads):
        return None
    ancestors = [0, *heads]
    for _ in range(len(heads).bit_length()):  # each round doubles how far up they look
        ancestors = [ancestors[ancestor] for ancestor in ancestors]
    if any(ancestors):
        return None
    return Tree(heads, [word["deprel"] for word in words], [word["upos"] for word in words])
