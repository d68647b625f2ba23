"""Finding the columns of text pairs, each a text in some script and its Latin spelling."""

from pixlm.text.cells import with_lists
from pixlm.text.columns import (
    LABEL_NAMES,
    NEARLY_ALL,
    TAG_NAMES,
    Rows,
    holds_words,
    main_script,
    repeats,
    text_pair,
    values_by_column,
    well_filled,
)
from pixlm.text.formats.table import DataTable
from pixlm.text.tag_schemes import OUTSIDE, has_type

LATIN_NAMES = (
    *("latin", "roman", "romanized", "romanised", "romanization", "romanisation"),
    *("transliteration", "translit"),
)
SCRIPT_NAMES = ("script", "native", "aksara")
_MAX_LENGTH_RATIO = 5  # pinyin is about four times as long as its Han characters
_MIN_DISTINCT_IF_TOLD = 0.25  # a lexicon may give a word several spellings; below this they are labels


def _holds_tags(column: list[str]) -> bool:
    """Lists, and runs of span tags, would pass for a Latin spelling, since they seldom repeat."""
    if any(isinstance(cell, list) for cell in with_lists(column, NEARLY_ALL)):
        return True
    spanned = sum(all(tag == OUTSIDE or has_type(tag) for tag in cell.split()) for cell in column)
    return spanned > NEARLY_ALL * len(column)


def pair_columns(
    table: DataTable, rows: Rows, script: int | None = None, latin: int | None = None, told: bool = False
) -> tuple[int, int] | None:
    """The script's column and the Latin one, given those that the user chose, or None if there are no pairs.

    The header names both, or they are the only two columns of words, and are in different scripts.
    If `told` that there are pairs, any two such columns will do, and by default Latin comes first.
    """
    named = [
        i for names in (SCRIPT_NAMES, LATIN_NAMES) for i, name in enumerate(table.names) if name in names
    ]
    chosen = {index for index in (script, latin) if index is not None}
    by_name = len(named) == 2 and table.names[named[0]] in SCRIPT_NAMES and chosen <= set(named)
    # `target` is the one usual name for a label that is also usual for a spelling.
    label_names = {*LABEL_NAMES, *TAG_NAMES} - {"target"}
    if not (told or by_name) and (text_pair(table) or set(table.names) & label_names):
        return None
    values = values_by_column(table, rows)
    worded = {index for index, column in enumerate(values) if holds_words(column)}
    both = named if by_name else sorted(chosen if len(chosen) == 2 else chosen | worded)
    if len(both) != 2:
        return None
    if any(_holds_tags(values[index]) for index in both):
        return None
    scripts = {index: main_script(values[index]) for index in both}
    # Of two scripts the target is Latin, or else Cyrillic, or else the first.
    ranked = sorted(both, key=lambda index: (scripts[index] != "Latn", scripts[index] != "Cyrl"))
    evident = named[1:] if by_name else ranked[:1] if len(set(scripts.values()) - {""}) == 2 else []
    as_target = [index for index in both if table.header and table.names[index] == "target"]
    if latin is None:
        latin = sum(both) - script if script is not None else (evident or as_target or both)[0]
    script = sum(both) - latin
    if told:
        are_pairs = not any(repeats(values[index], _MIN_DISTINCT_IF_TOLD) for index in both)
    else:
        short, long = sorted(sum(map(len, values[index])) for index in both)
        could_spell = by_name or long <= _MAX_LENGTH_RATIO * short
        has_labels = any(repeats(column) and len(set(column)) > 1 for column in values) and not (
            by_name or chosen
        )
        are_pairs = (
            evident == [latin]
            and could_spell
            and (by_name or bool(chosen) or well_filled(values, both) == both)
            and not has_labels
            and not any(repeats(values[index]) for index in both)
        )
    return (script, latin) if are_pairs else None
