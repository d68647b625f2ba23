"""CSV and TSV as spreadsheets and scripts write them: finding the separator, quoting and header."""

import csv
import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from pixlm.errors import PixlmError
from pixlm.text.columns import SCORE_NAMES, SPAN_NAMES, TAG_NAMES, USUAL_NAMES
from pixlm.text.decoding import MAX_LINE_CHARACTERS, peek
from pixlm.text.formats.table import SAMPLE_ROWS, DataTable, Files, ReadOptions, Row, plain
from pixlm.text.paired import LATIN_NAMES, SCRIPT_NAMES
from pixlm.text.paths import label

log = logging.getLogger(__name__)

_SEPARATORS = "\t,;|"
_MAX_TITLE_ROWS = 20
_MAX_NAME = 60
_NAMES_AMONG_OTHERS = {*LATIN_NAMES, *SCRIPT_NAMES, *SCORE_NAMES, *SPAN_NAMES, "word", "token"}
_QUOTED_CELL = re.compile(r'(?<![^\t\n])"(?:[^"]++|"")*+"(?![^\t\n])')


def header_names(options: ReadOptions) -> set[str]:
    """The names that show a row to be the header."""
    chosen = [str(column) for column in (options.text_column, options.label_column) if column]
    wanted = [*options.header_names, *chosen, *",".join(chosen).split(",")]
    return USUAL_NAMES | {plain(name) for name in wanted if name and not name.isdecimal()}


def read(files: Files, options: ReadOptions) -> Iterator[DataTable]:
    names = header_names(options)
    quoted = None if options.sample_rows else _uses_quoting(list(chain(*files.values())))
    for path, lines in files.items():
        yield _parse(iter(lines), label(path), names, quoted)


def possible_names(line: str) -> list[str]:
    """The column names that a line would give as a header, whatever its separator and quoting."""
    return [plain(cell) for cell in re.split(r'[\t,;|"]', line)]


def _parse(lines: Iterator[str], file: str, names: set[str], quoted: bool | None) -> DataTable:
    csv.field_size_limit(MAX_LINE_CHARACTERS)
    opening = list(islice(lines, SAMPLE_ROWS))
    declared = re.fullmatch(r'"?sep=(.)"?', opening[0]) if opening else None
    if declared:
        opening[0] = ""
    separator = declared[1] if declared else _find_separator(opening, names, file)
    return table_of_rows(_split(chain(opening, lines), separator, file, quoted), file, names)


def table_of_rows(rows: Iterator[Row], file: str, names: set[str]) -> DataTable:
    """The table in rows of text cells, without its title and with the header that `names` reveal."""
    sample, rows = peek(rows, SAMPLE_ROWS)
    filled = [row for row in sample if row[1]]
    if not filled:
        return DataTable(file, None, 1, _checked(rows, None, 1, file))

    index = _find_header([cells for _, cells in filled], names)
    if index is None:
        header, width = None, _usual_width([cells for _, cells in filled])
        index = next(index for index, (_, cells) in enumerate(filled) if len(cells) >= min(width, 2))
        start = filled[index][0] if index else 0
    else:
        header = [cell.strip() for cell in filled[index][1]]
        width, start = len(header), filled[index][0] + 1
    if index:
        log.warning("%s: skipped the title above line %d.", file, filled[index][0])
    return DataTable(
        file, header, width, _checked((row for row in rows if row[0] >= start), header, width, file)
    )


def _usual_width(rows: Sequence[list[str]]) -> int:
    widths = Counter(map(len, rows))
    return max(widths, key=lambda width: (widths[width], width))


def _find_separator(lines: Sequence[str], names: set[str], file: str) -> str:
    """The first separator that reveals a header, or else the first that cuts the rows evenly."""
    default = "\t" if re.search(r"\.(tsv|tab|txt)(\.\w+)?$", file, re.IGNORECASE) else ","
    # Quoted cells may hold any separator. In a tab-separated file, though, quotes may be plain text.
    text = "\n".join(line for line in lines if line.strip())
    unquoted = re.sub(
        r'(?<![^\n,;| ])"((?:[^"]++|"")*+)"', lambda cell: re.sub(r"[\t\n,;|]", " ", cell[1]), text
    )
    even = []
    for separator in dict.fromkeys(("\t", default, *_SEPARATORS)):
        source = text.replace('"', "") if separator == "\t" else unquoted
        rows = [line.split(separator) for line in source.split("\n")]
        header, width = _find_header(rows, names), _usual_width(rows)
        if header is not None and len(rows[header]) > 1:
            return separator
        # Commas and semicolons also occur in prose, so they must be regular to overrule the file's name.
        share = sum(len(cells) == width for cells in rows) / len(rows)
        if width > 1 and share >= (0.5 if separator in ("\t", default) else 0.8):
            even.append((1 if separator == "\t" else share, separator))
    is_one_column = plain(text.partition("\n")[0].strip('"')) in names
    return default if is_one_column or not even else max(even, key=lambda each: each[0])[1]


def _find_header(rows: Sequence[list[str]], names: set[str]) -> int | None:
    """The first row that has a known column name and only titles above it."""
    if rows[0] in (["0", "1"], ["", "0", "1"]):  # what pandas writes for unnamed columns
        return 0
    opening = rows[:_MAX_TITLE_ROWS]
    for index, cells in enumerate(opening):
        # Alone, `latin` or `aksara` could be a word of a word list.
        if sum(plain(cell) in names or plain(cell) in _NAMES_AMONG_OTHERS for cell in cells) > 1:
            return index
        if (found := set(map(plain, cells))) & {"word", "token"} and found & set(TAG_NAMES):
            return index
    lone_name = None
    for index, cells in enumerate(opening):
        known = [column for column, cell in enumerate(cells) if plain(cell) in names]
        # A title is narrower than the header, except above the two plainest names.
        is_plainest = index < 3 and any(plain(cells[column]) in ("text", "label") for column in known)
        if not known or any(_filled(above) >= _filled(cells) + is_plainest for above in rows[:index]):
            continue
        # A class may be called "review" or "comment"; unlike a name, it recurs or has text beside it.
        column = known[0]
        recurs = any(row != cells and row[column : column + 1] == [cells[column]] for row in rows)
        if recurs or max(map(len, cells)) > _MAX_NAME:
            continue
        if column or _filled(cells) > 1:
            return index
        lone_name = index  # or a title, such as "Sentences", if a fuller header follows
    return lone_name


def _filled(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _uses_quoting(lines: Sequence[str], cut_short: bool = False) -> bool:
    """Whether the quotes in tab-separated lines are CSV's, as opposed to part of the text."""
    text = "\n".join(lines)
    if cut_short and text.count('"') % 2:  # the sample ends inside a cell
        text += '"'
    if '"' in _QUOTED_CELL.sub("", text):
        return False
    # One row may open with a quote and a later row close with one; read as CSV, they would merge.
    spans_rows = any("\n" in cell and "\t" in cell for cell in _QUOTED_CELL.findall(text))
    return not (spans_rows and len({line.count("\t") for line in lines if "\t" in line}) == 1)


def _split(lines: Iterator[str], separator: str, file: str, quoted: bool | None) -> Iterator[Row]:
    """The cells of each row. If `quoted` is None, the first quotes in a TSV decide whether they are CSV's."""
    done = 0
    while separator == "\t" and not quoted and (line := next(lines, None)) is not None:
        if quoted is None and '"' in line:
            ahead, lines = peek(chain([line], lines), SAMPLE_ROWS)
            quoted = _uses_quoting(ahead, cut_short=len(ahead) == SAMPLE_ROWS)
        else:
            done += 1
            yield done, line.split("\t") if line.strip() else []
    # A space at the start of a text counts in the offsets of its spans, so it stays unless it is the style.
    opening, lines = peek(lines, SAMPLE_ROWS)
    is_spaced = all(f"{separator} " in line for line in opening if separator in line)
    reader = csv.reader(
        (line + "\n" for line in lines), delimiter=separator, strict=True, skipinitialspace=is_spaced
    )
    number = done + 1
    try:
        for cells in reader:
            yield number, cells if any(map(str.strip, cells)) else []
            number = done + reader.line_num + 1
    except csv.Error as error:
        raise PixlmError(
            f"{file}, line {number}: a quoted cell does not close properly ({error}). "
            'Put the whole cell in quotes, and write each quote inside it as "".'
        ) from None


def _checked(rows: Iterable[Row], header: list[str] | None, width: int, file: str) -> Iterator[Row]:
    """Refuse rows that are too wide, and skip repeats of the header, which joined files have."""
    for number, cells in rows:
        if len(cells) > width and _filled(cells[width:]):
            raise PixlmError(
                f"{file}, line {number}: {len(cells)} columns where the table has {width}. "
                "Put quotes around a cell that holds the separator."
            )
        if header and width > 1 and [cell.strip("\ufeff ") for cell in cells] == header:
            log.warning("%s, line %d: skipped a repeat of the header.", file, number)
        else:
            yield number, cells
