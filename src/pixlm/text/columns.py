"""The usual names of columns, and choosing a table's text and label columns by name or content."""

import logging
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from fontTools.unicodedata import script

from pixlm.errors import PixlmError
from pixlm.text.decoding import peek
from pixlm.text.examples import Shape
from pixlm.text.formats.table import MISSING, SAMPLE_ROWS, Column, DataTable, ReadOptions, plain
from pixlm.text.normalization import normalize
from pixlm.text.paths import some

log = logging.getLogger(__name__)

# A column with one of these names may only introduce the text in another column.
_HEADING_NAMES = ("title", "headline", "question", "input", "comment", "message")
# The first name of each kind wins over the rest; between any other two the user chooses.
TEXT_NAMES = (
    *("text", "sentence", "content", "body", "document", "paragraph", "article", "review", "tweet"),
    *("utterance", "rawcontent", "texts", "sentences", "tokens", "words", *_HEADING_NAMES),
)
LABEL_NAMES = (
    *("label", "labels", "category", "class", "target", "topic", "sentiment", "intent", "goldlabel"),
    *("tag", "tags", "nertags", "postags", "upos"),
)
# These name the target only where no column has a name for labels, or the user asks for regression.
SCORE_NAMES = ("score", "similarity", "similarityscore", "relatedness", "relatednessscore", "rating")
# These name a column only beside one of words. Elsewhere `pos` is more often a class.
TAG_NAMES = ("pos", "xpos", "ner", "nertag")
SPAN_NAMES = ("entities", "spans", "ner")
PAIR_NAMES = (
    *(("sentence1", "sentence2"), ("premise", "hypothesis"), ("question1", "question2")),
    *(("text1", "text2"), ("texta", "textb"), ("sentencea", "sentenceb"), ("text", "textpair")),
    ("question", "sentence"),
)
USUAL_NAMES = {*TEXT_NAMES, *LABEL_NAMES, *(name for pair in PAIR_NAMES for name in pair)}
TEXT_OPTION, LABEL_OPTION = "--text-column", "--label-column"
FEW_ROWS = 20  # in a table this short, labels need not repeat
NEARLY_ALL = 0.9  # a column is what this share of its cells are; the others are mistakes, and get named
_MAX_NAME = 30  # a longer cell is not the name of a column
_LEAST_FILLED = 0.25
_MIN_DISTINCT = 0.8  # the share of texts that occur only once is at least this; labels repeat more
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)*([eE][-+]?\d+)?")
_IDENTIFIER = re.compile(r"[!-/:-~]*\d[!-~]*|https?://\S+")
Rows = Sequence[list[Any]]


def holds_numbers(values: Sequence[str]) -> bool:
    return sum(bool(_NUMBER.fullmatch(value)) for value in values) >= NEARLY_ALL * len(values)


def holds_words(values: Sequence[str]) -> bool:
    """False for a column of numbers, or of identifiers such as `doc-17` or web addresses."""
    return not holds_numbers(values) and (repeats(values) or not all(map(_IDENTIFIER.fullmatch, values)))


def repeats(values: Sequence[str], min_distinct: float = _MIN_DISTINCT) -> bool:
    return len(set(values)) < min_distinct * len(values)


def main_script(texts: Iterable[str]) -> str:
    """The script of most letters at the start of a column, such as Latn."""
    sample = "".join(text[:_MAX_NAME] for text in islice(texts, SAMPLE_ROWS))
    counts = Counter(script(character) for character in sample if character.isalpha())
    return max(counts, key=counts.__getitem__, default="")


def is_latin(texts: Iterable[str]) -> bool:
    return main_script(texts) == "Latn"


def values_by_column(table: DataTable, rows: Rows) -> list[list[str]]:
    """The filled cells of each column, as strings. Copies of a row count once."""
    distinct = dict.fromkeys(tuple(map(clean_text, cells)) for cells in rows)
    return [[row[i] for row in distinct if i < len(row) and row[i]] for i in range(table.width)]


def well_filled(values: list[list[str]], indices: Collection[int]) -> list[int]:
    """These columns, less any that is nearly empty beside the others, as one of stray notes is."""
    fullest = max((len(values[index]) for index in indices), default=0)
    return [index for index in indices if len(values[index]) >= _LEAST_FILLED * fullest]


def text_columns(values: list[list[str]], taken: int | None = None) -> list[int]:
    """The columns of words that do not repeat. If all repeat, those that do so least."""
    worded = {i: len(set(column)) for i, column in enumerate(values) if i != taken and holds_words(column)}
    varied = [index for index in worded if not repeats(values[index])]
    return varied or [index for index, distinct in worded.items() if distinct == max(worded.values())]


def clean_text(value: Any) -> str:
    is_missing = value is None or value is MISSING or value != value
    return "" if is_missing else str(value).removeprefix("\ufeff").strip()


def clean_label(value: Any) -> str:
    """One spelling for a label, whatever spaces or number format a spreadsheet gave it."""
    label = " ".join(normalize("NFC", clean_text(value)).replace("\ufeff", "").split()).strip("\u200b")
    return re.sub(r"^(-?\d+)\.0+$", r"\1", label)


def with_own_header(table: DataTable, rows: Rows) -> DataTable:
    """The table with the first of its rows as the header, if that holds names in the user's own words.

    Such names are short words that no other of `rows` has, and they differ in kind from some column:
    a name over numbers or a few labels, or a Latin name over another script. The rows stay lazy.
    """
    opening, table.rows = peek(table.rows, SAMPLE_ROWS)
    number, names = next((row for row in opening if row[1]), (0, []))
    if table.header or not all(isinstance(name, str) and len(name) <= _MAX_NAME for name in names):
        return table
    below = values_by_column(table, [cells for cells in rows if cells != names])
    named = [(name.strip(), column) for name, column in zip(names, below, strict=False) if name.strip()]
    if any(name in column or not holds_words([name]) for name, column in named) or not any(
        not holds_words(column)
        or (len(column) >= 4 and repeats(column, 0.51))
        or is_latin(name) > is_latin(column)
        for name, column in named
        if column
    ):
        return table
    log.warning(
        "%s: read %s as a header. If it is data, choose the columns by number.",
        *(table.where(number), some([repr(name) for name in names])),
    )
    header = fitted_header(names, table.width)
    return replace(table, header=header, rows=(row for row in table.rows if row[1] != names))


def fitted_header(names: list[str], width: int) -> list[str]:
    """A name for each column, though the first row may have fewer or more cells than the others."""
    return (names + [""] * width)[:width]


def _which_of(table: DataTable, indices: list[int], option: str) -> PixlmError:
    choices = " or ".join(f"{(table.header or [])[index]!r} (column {index + 1})" for index in indices)
    return PixlmError(f"{table.file}: the column to read could be {choices}. Choose with {option}.")


def _usual_column(
    table: DataTable, names: Sequence[str], option: str, other: int | None = None
) -> int | None:
    """The column that has one of these names, if any does. Column `other` is already in use."""
    found = [index for index, name in enumerate(table.names) if name in names and index != other]
    found = [index for index in found if table.names[index] == names[0]] or found
    if len(found) > 1:
        raise _which_of(table, found, option)
    return found[0] if found else None


def named_text_column(table: DataTable, rows: Rows, option: str, label: int | None = None) -> int | None:
    """The column with a usual name for text. If that is a title beside a longer text, the user chooses."""
    named = _usual_column(table, TEXT_NAMES, option, label)
    if named is not None and table.names[named] in _HEADING_NAMES:
        values = values_by_column(table, rows[:SAMPLE_ROWS])
        letters = [sum(map(str.isalpha, "".join(column))) for column in values]
        others = [index for index in text_columns(values, label) if table.names[index] not in LABEL_NAMES]
        if longer := [index for index in others if letters[index] > letters[named]]:
            raise _which_of(table, [named, *longer], option)
    return named


def text_pair(table: DataTable) -> list[int]:
    """The two columns that have the usual names for a pair of texts, or none."""
    pair = next((pair for pair in PAIR_NAMES if set(pair) <= set(table.names)), ())
    return [table.names.index(name) for name in pair]


def chosen_columns(table: DataTable, options: ReadOptions) -> tuple[list[int], list[int]]:
    """The text columns and the label columns that the user chose, if any."""

    def find(chosen: Column | None, option: str, most: int) -> list[int]:
        if chosen is None:
            return []
        # A name may itself hold a comma.
        parts = [chosen] if plain(chosen) in table.names else str(chosen).split(",", most - 1)
        return [table.find(part, option) for part in parts]

    return find(options.text_column, TEXT_OPTION, 2), find(options.label_column, LABEL_OPTION, table.width)


def text_and_label(
    table: DataTable, rows: Rows, texts: list[int], label: int | None, shape: Shape | None
) -> tuple[list[int], int]:
    """The one or two text columns and the label column: the user's choice, or by name, or by content."""
    if table.width < 2:
        raise PixlmError(
            f"{table.file} has one column, and a task needs a text and a label on each row. Separate them "
            "with a tab or a comma, or put a word and its tag on each line of a .bio file."
        )
    texts = texts or text_pair(table)
    first_names = SCORE_NAMES if shape is Shape.SCORED_TEXTS else ()
    for names in (first_names, LABEL_NAMES, SPAN_NAMES, SCORE_NAMES if len(texts) == 2 else ()):
        label = _usual_column(table, names, LABEL_OPTION) if label is None else label
    if not texts and (text := named_text_column(table, rows, TEXT_OPTION, label)) is not None:
        texts = [text]
    if label in texts:
        raise PixlmError(f"{table.file}: the text is also the label. Set {TEXT_OPTION} or {LABEL_OPTION}.")
    if texts and label is not None:
        return texts, label

    values = values_by_column(table, rows)
    found = texts or well_filled(values, text_columns(values, label))
    others = [index for index, column in enumerate(values) if column and index not in found]
    if len(rows) <= FEW_ROWS and not texts and not others and len(found) == 2:
        short, long = sorted(found, key=lambda index: sum(map(len, values[index])))
        return [long], short
    repeating = [index for index in others if repeats(values[index])]
    scores = [index for index in others if table.header and table.names[index] in SCORE_NAMES]
    labels = [index for index in repeating if len(set(values[index])) > 1] or scores or repeating or others
    labels = labels if label is None else [label]
    # Two texts are a pair, unless their names suggest that one of them is meant.
    is_pair = (
        len(found) == 2 and len(labels) == 1 and (not table.header or table.names[labels[0]] in SCORE_NAMES)
    )
    unclear = []
    if not texts and len(found) != 1 and not is_pair:
        unclear.append(TEXT_OPTION)
    if len(labels) != 1:
        unclear.append(LABEL_OPTION)
    if unclear:
        shown = replace(table, header=table.header or [str(cell) for cell in rows[0]])
        raise PixlmError(
            f"Cannot tell which columns of {table.file} are the text and the label: {shown.describe()}. "
            f"Give {' and '.join(unclear)} a name, or a number from 1 (for two texts, write A,B)."
        )
    return found, labels[0]
