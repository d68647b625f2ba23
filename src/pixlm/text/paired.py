"""Telling a table of text pairs, each a text in some script and its Latin spelling, from labelled texts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pixlm.errors import PixlmError
from pixlm.text.columns import (
    FEW_ROWS,
    LABEL_NAMES,
    LABEL_OPTION,
    MAX_NAME,
    TEXT_OPTION,
    Rows,
    holds_words,
    strings_in,
    text_and_label,
)
from pixlm.text.formats.delimited import possible_names
from pixlm.text.formats.table import DataTable, ReadOptions
from pixlm.text.scripts import script_counts

_LATIN_NAMES = (
    *("latin", "roman", "romanized", "romanised", "romanization", "romanisation"),
    *("transliteration", "translit"),
)
SCRIPT_NAMES = ("script", "native", "aksara")
# The share of pairs that must have a value of their own on each side. Homographs and variants repeat one.
_MIN_DISTINCT = 0.8
_MIN_DISTINCT_IF_EXPECTED = 0.25  # a lexicon may give a word several spellings; below this they are labels
_MIN_LENGTH_CORRELATION = 0.6
_SAMPLED_ROWS = 2000
_HEADER_LINES = 20


class _Candidate(NamedTuple):
    script: int
    latin: int
    certain: bool  # sure enough to overrule reading the table as labelled texts


def pair_columns(
    table: DataTable, rows: Rows, options: ReadOptions, expected: bool
) -> tuple[int, int] | None:
    """The script's column and the Latin one, or None if the rows are better read as labelled texts.

    If pairs are `expected`, any two text columns are taken, unless one clearly holds labels.
    """
    try:
        texts, label = text_and_label(table, rows, options.text_column, options.label_column)
    except PixlmError:
        texts, label = [], None
    if not expected and (len(texts) == 2 or (label is None and "," in str(options.text_column))):
        return None
    script = None if options.text_column is None else table.find(options.text_column, TEXT_OPTION)
    latin = None if options.label_column is None else table.find(options.label_column, LABEL_OPTION)
    found = _candidate(table, rows, script, latin, expected)
    if expected and not found and label is None:
        raise PixlmError(
            f"Cannot tell which columns of {table.file} hold the script and its Latin spelling: "
            f"{table.describe()}. Give it the header latin<TAB>script, or give {TEXT_OPTION} the script and "
            f"{LABEL_OPTION} the Latin. `pixlm aksara --pairs` makes pairs from Latin text."
        )
    if found and (expected or label is None or (found.certain and label in found[:2])):
        return found[:2]
    return None


def header_names(lines: Sequence[str]) -> list[str]:
    """The two names in a header such as `latin<TAB>script`. One alone could be a class or a word."""
    for names in map(possible_names, lines[:_HEADER_LINES]):
        if indices := _by_name(names):
            return [names[index] for index in indices]
    return []


def is_word_list(lines: Sequence[str], expected: bool) -> bool:
    """Whether lines of two cells are surely pairs. With blank lines, a word list looks like a BIO file."""
    rows = [line.split("\t") for line in lines if line.count("\t") == 1]
    found = _candidate(DataTable("", None, 2, ()), rows, None, None, expected)
    return bool(header_names(lines) or (found and found.certain))


def starts_with_header(rows: Rows, script: int) -> bool:
    """Whether the first row has short names, in Latin where the other rows have the script."""
    first, below = "".join(strings_in(rows[:1], script)), strings_in(rows[1:_SAMPLED_ROWS], script)
    is_short = max(map(len, rows[0])) <= MAX_NAME
    return is_short and bool(below) and set(script_counts(first)) == {"Latn"} and not _is_latin(below)


def is_swapped(pairs: Sequence[tuple[str, str]]) -> bool:
    """Whether (script, Latin) pairs have Latin first and another script second."""
    script, latin = zip(*pairs[:_SAMPLED_ROWS], strict=True)
    return _is_latin(script) and bool(script_counts("".join(latin))) and not _is_latin(latin)


def _by_name(names: Sequence[str]) -> tuple[int, int] | None:
    script = [index for index, name in enumerate(names) if name in SCRIPT_NAMES]
    latin = [index for index, name in enumerate(names) if name in _LATIN_NAMES]
    return (script[0], latin[0]) if len(script) == len(latin) == 1 else None


def _is_latin(texts: Sequence[str]) -> bool:
    counts = script_counts("".join(texts))
    return counts["Latn"] > counts.total() / 2


def _candidate(
    table: DataTable, rows: Rows, script: int | None, latin: int | None, expected: bool
) -> _Candidate | None:
    """Two columns that could be pairs, given those that the user chose. By default Latin comes first."""
    sample = rows[:: 1 + len(rows) // _SAMPLED_ROWS]
    values = [strings_in(sample[len(sample) > 2 :], index) for index in range(table.width)]
    named = _by_name(table.names)
    worded = [index for index, column in enumerate(values) if holds_words(column)]
    chosen = {index for index in (script, latin) if index is not None}
    both = sorted(chosen if len(chosen) == 2 else {*chosen, *(named or worded)})
    if len(both) != 2:
        return None
    in_latin = [index for index in both if _is_latin(values[index])]
    by_name = named is not None and sorted(named) == both
    evident_latin = named[1] if named and by_name else in_latin[0] if len(in_latin) == 1 else None
    if latin is None:
        latin = sum(both) - script if script is not None else evident_latin or both[0]
    script = sum(both) - latin
    if not expected and (latin != evident_latin or not (by_name or script in worded)):
        return None

    sides = (strings_in([cells], script) + strings_in([cells], latin) for cells in rows)
    pairs = {tuple(pair) for pair in sides if len(pair) == 2}
    least = _MIN_DISTINCT_IF_EXPECTED if expected else _MIN_DISTINCT
    if not pairs or any(len(set(side)) < least * len(pairs) for side in zip(*pairs, strict=True)):
        return None
    if expected or by_name:
        return _Candidate(script, latin, certain=True)
    # A longer text has a longer spelling, but not a longer label. Few or equal lengths cannot show that.
    lengths = np.array([list(map(len, pair)) for pair in pairs]).T
    if len(pairs) <= FEW_ROWS or not lengths.std(1).all():
        return _Candidate(script, latin, certain=False)
    if np.corrcoef(lengths)[0, 1] < _MIN_LENGTH_CORRELATION:
        return None
    # `target` is the one usual name for a label that is also usual for a spelling.
    named_as_label = table.header and table.names[latin] in set(LABEL_NAMES) - {"target"}
    return _Candidate(script, latin, certain=not named_as_label)
