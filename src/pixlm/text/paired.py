"""Telling a table of texts in a script beside their Latin spelling from a table of labelled texts."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from pixlm.errors import PixlmError
from pixlm.text import columns
from pixlm.text.paths import some
from pixlm.text.scripts import script_counts
from pixlm.text.tables import Table

log = logging.getLogger(__name__)

LATIN_NAMES = (
    *("latin", "roman", "romanized", "romanised", "romanization", "romanisation"),
    *("transliteration", "translit"),
)
SCRIPT_NAMES = ("script", "native", "aksara")
FEW_ROWS = 20  # up to here, labels need not repeat
_MIN_DISTINCT = 0.8  # homographs and variant spellings repeat one side of a pair
_MIN_DISTINCT_IF_FORCED = 0.25  # a lexicon may give a word several spellings; below this they are labels
_MIN_LENGTH_CORRELATION = 0.6
_SAMPLED_ROWS = 2000
_HEADER_LINES = 20
_MAX_NAME = 30


class PairColumns(NamedTuple):
    script: int
    latin: int
    certain: bool  # enough to overrule a reading as texts with labels


def header_names(lines: Sequence[str]) -> list[str]:
    """The two names in a header such as `latin<TAB>script`. One alone may be a class or a word."""
    for line in lines[:_HEADER_LINES]:
        cells = [columns.plain(cell.strip('" ')) for cell in re.split(r"[\t,;|]", line)]
        if places := _named(cells):
            return [cells[place] for place in places]
    return []


def _named(header: Sequence[str]) -> tuple[int, int] | None:
    script, latin = (
        [place for place, name in enumerate(header) if columns.plain(name) in names]
        for names in (SCRIPT_NAMES, LATIN_NAMES)
    )
    return (script[0], latin[0]) if len(script) == len(latin) == 1 else None


def _text(cells: Sequence[Any], place: int) -> str:
    return cells[place].strip() if place < len(cells) and isinstance(cells[place], str) else ""


def _is_latin(text: str) -> bool:
    counts = script_counts(text)
    return counts["Latn"] > counts.total() / 2


def pair_columns(
    table: Table, rows: list[list[Any]], script: int | None, latin: int | None, forced: bool
) -> PairColumns | None:
    """The two columns, if the rows can be pairs. `script` and `latin` are the user's choice, if any.

    With `forced`, they are unless a side plainly holds labels. If nothing shows the order, Latin is first.
    """
    sample = rows[:: 1 + len(rows) // _SAMPLED_ROWS]
    values = {
        place: [text for cells in sample[len(sample) > 2 :] if (text := _text(cells, place))]
        for place in range(table.width)
    }
    named = _named(table.header or ())
    worded = [
        place
        for place, column in values.items()
        if not columns.holds_identifiers(column) and not columns.holds_numbers(column)
    ]
    chosen = {place for place in (script, latin) if place is not None}
    places = sorted(chosen if len(chosen) == 2 else {*chosen, *(named or worded)})
    if len(places) != 2:
        return None
    in_latin = [place for place in places if _is_latin("".join(values[place]))]
    by_name = named is not None and sorted(named) == places
    shown = named[1] if named and by_name else in_latin[0] if len(in_latin) == 1 else None
    if latin is None:
        latin = sum(places) - script if script is not None else places[0] if shown is None else shown
    script = sum(places) - latin
    if not forced and (latin != shown or not (by_name or script in worded)):
        return None

    pairs = {pair for cells in rows if all(pair := (_text(cells, script), _text(cells, latin)))}
    least = _MIN_DISTINCT_IF_FORCED if forced else _MIN_DISTINCT
    if not pairs or any(len(set(side)) < least * len(pairs) for side in zip(*pairs, strict=True)):
        return None
    if forced or by_name:
        return PairColumns(script, latin, certain=True)
    agree = _lengths_agree(pairs)
    # `target` is the one usual name for a label that is also usual for a spelling.
    says_label = table.header and columns.plain(table.header[latin]) in set(columns.LABEL_NAMES) - {"target"}
    return None if agree is False else PairColumns(script, latin, bool(agree) and not says_label)


def spells_words(lines: Sequence[str], forced: bool) -> bool:
    """Whether lines of two cells are surely pairs: with blank lines, a word list looks like tagged words."""
    rows = [line.split("\t") for line in lines if line.count("\t") == 1]
    found = pair_columns(Table("", None, 2, ()), rows, None, None, forced)
    return found is not None and found.certain


def _lengths_agree(pairs: set[tuple[str, str]]) -> bool | None:
    """A longer text has a longer spelling, but no longer a label. None if the rows cannot show it."""
    lengths = np.array([(len(script), len(latin)) for script, latin in pairs]).T
    if len(pairs) <= FEW_ROWS or not lengths.std(1).all():
        return None
    return bool(np.corrcoef(lengths)[0, 1] >= _MIN_LENGTH_CORRELATION)


def without_latin_header(table: Table, script: int) -> Table:
    """A first row of short names, in Latin where the other rows have the script, is a header."""
    first, *rest = table.rows
    if table.header is not None or not rest or max(map(len, first[1])) > _MAX_NAME:
        return table
    below = "".join(_text(cells, script) for _, cells in rest[:_SAMPLED_ROWS])
    if set(script_counts(_text(first[1], script))) != {"Latn"} or _is_latin(below):
        return table
    log.warning("%s, line %d: read %s as a header.", table.file, first[0], some([*map(repr, first[1])]))
    return replace(table, rows=[row for row in rest if row[1] != first[1]])


def refuse_swapped_sides(files: Mapping[str, Sequence[tuple[Any, Any]]]) -> None:
    """Each file's (script, Latin) pairs were read with one choice of columns, which must suit them all."""
    for file, pairs in files.items():
        script, latin = ("".join(side) for side in zip(*pairs[:_SAMPLED_ROWS], strict=True))
        if len(files) > 1 and _is_latin(script) and script_counts(latin) and not _is_latin(latin):
            raise PixlmError(
                f"{file} has Latin in the script's column. Give each file a header: latin and script."
            )
