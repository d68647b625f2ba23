"""The usual names of columns, and finding a column by name or number."""

import re
from collections.abc import Sequence

from pixlm.errors import PixlmError
from pixlm.text.paths import some

Column = str | int

# The first name of each kind wins over the rest; between any other two the user chooses.
TEXT_NAMES = (
    *("text", "sentence", "content", "body", "document", "paragraph", "article", "title", "headline"),
    *("review", "tweet", "comment", "message", "question", "utterance", "input", "rawcontent"),
    *("texts", "sentences", "tokens", "words"),
)
LABEL_NAMES = (
    *("label", "labels", "category", "class", "target", "topic", "sentiment", "intent", "goldlabel"),
    *("tag", "tags", "nertags", "postags", "upos"),
)
PAIR_NAMES = (
    *(("sentence1", "sentence2"), ("premise", "hypothesis"), ("question1", "question2")),
    *(("text1", "text2"), ("texta", "textb"), ("sentencea", "sentenceb"), ("text", "textpair")),
    ("question", "sentence"),
)
USUAL_NAMES = {*TEXT_NAMES, *LABEL_NAMES, *(name for pair in PAIR_NAMES for name in pair)}
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)*")
_IDENTIFIER = re.compile(r"[!-/:-~]*\d[!-~]*")


def plain(name: object) -> str:
    """A column's name without the case, spaces and punctuation that vary from file to file."""
    return re.sub(r"[\s_.#\-\ufeff\u200b]", "", str(name)).casefold()


def is_number(column: Column | None) -> bool:
    return column is not None and str(column).isdecimal()


def holds_numbers(values: Sequence[str]) -> bool:
    return all(_NUMBER.fullmatch(value) for value in values)


def holds_identifiers(values: Sequence[str]) -> bool:
    """Values such as `17` or `doc-17`: no spaces, a digit in each, and few repeats."""
    return len(set(values)) > len(values) / 2 and all(_IDENTIFIER.fullmatch(value) for value in values)


def describe(header: Sequence[str] | None, width: int) -> str:
    if header is None:
        return f"it has no header, and its columns are numbered 1 to {width}"
    return "its columns are " + some([repr(name[:40]) for name in header], 15)


def named(column: Column, header: Sequence[str] | None, width: int, file: str, option: str) -> int:
    """The place of the column that the user named, or numbered from 1."""
    names = header or ()
    places = [place for place, name in enumerate(names) if name == str(column)]
    places = places or [place for place, name in enumerate(names) if plain(name) == plain(column)]
    if len(places) > 1:
        raise PixlmError(f"{file} has {len(places)} columns named {column!r}. Give {option} a number from 1.")
    if places:
        return places[0]
    if is_number(column) and 1 <= int(column) <= width:
        return int(column) - 1
    raise PixlmError(f"{file} has no column {column!r}: {describe(header, width)}. Give one to {option}.")


def usual(names: Sequence[str], header: Sequence[str] | None, file: str, option: str) -> int | None:
    """The place of the column with one of the usual names, if there is one."""
    found = [plain(name) for name in header or ()]
    places = [place for place, name in enumerate(found) if name == names[0]]
    places = places or [place for place, name in enumerate(found) if name in names]
    if header and len(places) > 1:
        choices = " or ".join(f"{header[place]!r} (column {place + 1})" for place in places)
        raise PixlmError(f"{file}: the column to read could be {choices}. Choose with {option}.")
    return places[0] if places else None
