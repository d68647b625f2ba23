"""How Han characters are built: radicals from Unihan, layouts and components from description sequences."""

import logging
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

from pixlm.errors import PixlmError
from pixlm.files import PathLike
from pixlm.text import paths
from pixlm.text.formats.delimited import possible_names
from pixlm.text.formats.reading import load_lines, open_table
from pixlm.text.formats.table import SAMPLE_ROWS, ReadOptions
from pixlm.text.normalization import normalize

log = logging.getLogger(__name__)

Grouping = dict[str, str]  # from a character to the name of its group
_KANGXI = [normalize("NFKC", chr(0x2F00 + number)) for number in range(214)]
_LAST_IN_RADICAL_ORDER = "\u9fa5"
_RADICAL_STROKES = re.compile(r"(\d{1,3})('*)\.(-?\d+)")
_CODE_POINT = re.compile(r"U[+-]0*(10[0-9A-F]{4}|[0-9A-F]{1,5})")
# An operator of Ideographic Description Sequences, by the name of its layout.
_LAYOUTS = {
    **dict.fromkeys("⿰⿲", "left-right"),
    **dict.fromkeys("⿱⿳", "top-bottom"),
    **dict.fromkeys("⿴⿵⿶⿷⿸⿹⿺\u2ffc\u2ffd", "enclosing"),
    "⿻": "overlaid",
}
_SIDES = {"left-right": "left", "top-bottom": "top"}
_CHARACTER_NAMES = ("char", "character")


def radicals_by_code_point(characters: Iterable[str]) -> Grouping:
    """Radicals without a data file: the main Han block is in Kangxi order, and each starts its section."""
    starts = sorted(_KANGXI)
    inside = (each for each in characters if starts[0] <= each <= _LAST_IN_RADICAL_ORDER)
    return {each: starts[bisect_right(starts, each) - 1] for each in inside}


def read_structures(sources: Iterable[PathLike]) -> dict[str, Grouping]:
    """The groupings that these files give: `radical` from Unihan, `structure` and `component` from IDS."""
    found: dict[str, Grouping] = {}
    for source in sources:
        # Unihan's folder has eight files, of which one lists radicals.
        read = [groupings for file in paths.expand(source) if (groupings := _read(file))]
        if not read:
            raise PixlmError(
                f"{source} gives no radicals or structures. Name Unihan_IRGSources.txt, a table with the "
                "columns char and kRSUnicode (or radical), or an IDS file (U+6253 打 ⿰扌丁)."
            )
        for name, grouping in chain.from_iterable(each.items() for each in read):
            found[name] = grouping | found.get(name, {})
    return found


def _read(file: Path) -> dict[str, Grouping]:
    lines = load_lines([file])[file]
    has_header = any(set(possible_names(line)) & {*_CHARACTER_NAMES} for line in lines[:SAMPLE_ROWS])
    groupings = (_from_table if has_header else _from_code_points)(lines, file)
    return {name: grouping for name, grouping in groupings.items() if grouping}


def _from_table(lines: list[str], file: Path) -> dict[str, Grouping]:
    # Comments are blanked, not dropped, so that line numbers in messages stay right.
    uncommented = ("" if line.startswith("#") else line for line in lines)
    options = ReadOptions(header_names=(*_CHARACTER_NAMES, "krsunicode", "radical"))
    table = open_table(file, uncommented, options, "table")
    key = next((name for name in _CHARACTER_NAMES if name in table.names), None)
    column = next((name for name in ("radical", "krsunicode") if name in table.names), None)
    if key is None or column is None:
        return {}
    entries = [(number, cells[0].strip(), cells[1].strip()) for number, cells in table.select(key, column)]
    for number, character, value in entries:
        if len(character) != 1 or not value:
            raise PixlmError(
                f"{table.where(number)}: needs one character and its {column}. Fix or delete it."
            )
    named = {character: value for _, character, value in entries}
    return {"radical": named if column == "radical" else _radicals(entries, file)}


def _from_code_points(lines: list[str], file: Path) -> dict[str, Grouping]:
    """Unihan has `U+6253 kRSUnicode 64.2`, and IDS files have `U+6253 打 ⿰扌丁`."""
    entries, layouts, components = [], {}, {}
    unread = []
    for number, line in enumerate(lines, 1):
        cells = line.split()
        if len(cells) > 2 and cells[1].startswith("k") and cells[1] != "kRSUnicode":
            continue
        code = _CODE_POINT.fullmatch(cells[0]) if len(cells) > 2 else None
        character = chr(int(code[1], 16)) if code else None
        if character and cells[1] == "kRSUnicode":
            entries.append((number, character, cells[2]))
        elif character and cells[1] == character:
            # Of several sequences the first is taken. BabelStone's open with ^, and inexact ones with 〾.
            operator, first, *_ = [*cells[2].lstrip("^〾"), " ", " "]
            layouts[character] = layout = _LAYOUTS.get(operator, "indecomposable")
            if layout in _SIDES and unicodedata.name(first, "").startswith(("CJK", "KANGXI")):
                components[character] = f"{first} {_SIDES[layout]}"
        elif cells and not line.startswith(("#", ";")):
            unread.append(number)
    if unread and (entries or layouts):
        log.warning(
            "%s: skipped %d lines that describe no character: %s.", file, len(unread), paths.some(unread)
        )
    return {"radical": _radicals(entries, file), "structure": layouts, "component": components}


def _radicals(entries: list[tuple[int, str, str]], file: Path) -> Grouping:
    """From kRSUnicode values. An apostrophe marks a simplified radical, which gets its own group."""
    radicals: Grouping = {}
    simplified_forms: Grouping = {}
    for number, character, value in entries:
        found = _RADICAL_STROKES.match(value)
        if not found or not 1 <= int(found[1]) <= len(_KANGXI):
            raise PixlmError(f"{file}, line {number}: {value[:40]!r} is not a kRSUnicode value such as 64.2.")
        radicals[character] = radical = _KANGXI[int(found[1]) - 1] + found[2]
        if found[2] and found[3] == "0" and "\u4e00" <= character <= _LAST_IN_RADICAL_ORDER:
            simplified_forms.setdefault(radical, character)
    return {character: simplified_forms.get(radical, radical) for character, radical in radicals.items()}
