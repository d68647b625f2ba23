"""BIO and other files with a word on each line. A row is a sentence, its words and their tags."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from pixlm.errors import PixlmError
from pixlm.text.columns import (
    LABEL_NAMES,
    NEARLY_ALL,
    TAG_NAMES,
    TEXT_NAMES,
    fitted_header,
    holds_numbers,
    repeats,
)
from pixlm.text.decoding import blocks
from pixlm.text.examples import WORD_SHAPES, Shape
from pixlm.text.formats.table import DataTable, Files, ReadOptions, Row, plain, sentence_table
from pixlm.text.paths import label
from pixlm.text.splits import find_split_column
from pixlm.text.tag_schemes import OUTSIDE, has_type, is_span_tag

Sentences = list[list[Row]]  # the cells of each line, grouped by sentence
_WORD_NAMES = {"word", "token", "form", "words", "tokens"}
_SENTENCE_NAMES = ("sentence", "sentenceid", "sentid", "sentenceidx", "sentenceno")
# Words in any script average under this many characters, and texts to classify seldom do.
_MAX_MEAN_WORD = 10
_MAX_MEAN_SENTENCE = 150
_LANGUAGE_PREFIX = re.compile(r"[a-z]{2,}(-[a-z]+)*:(?=.)")  # WikiANN writes one before each word
_LABEL_STUDIO_LINE = re.compile(r"(.*) (-X-) (_) (.+)")  # its tags may hold spaces
_QUOTED = re.compile(r'"((?:[^"]|"")++)"')


def read(files: Files, options: ReadOptions) -> Iterator[DataTable]:
    return read_sentences(
        {label(path): _sentences(list(lines), options.skipped) for path, lines in files.items()}, options
    )


def read_sentences(sentences: dict[str, Sentences], options: ReadOptions) -> Iterator[DataTable]:
    """All the files are read with one choice of columns, since a short file may not show which is which."""
    headers = [_pop_header(found) for found in sentences.values()]
    width, rows = _usual_rows([sentence for found in sentences.values() for sentence in found])
    layout = DataTable(next(iter(sentences)), None, max(2, width), ())
    if header := next(filter(None, headers), None):
        layout.header = fitted_header(header, layout.width)
    rows = rows if width > 1 else []
    chosen = None if options.label_column is None else layout.find(options.label_column, "--label-column")
    split = find_split_column(layout, rows, chosen) if layout.width > 2 else None
    word, tag = _choose_columns(layout, rows, options, split)
    known = {cells[tag] for cells in rows}
    has_span_tags = _holds_spans([cells[tag] for cells in rows])
    first = _LANGUAGE_PREFIX.match(rows[0][word]) if len(rows) > 1 else None
    prefix = first[0] if first and all(cells[word].startswith(first[0]) for cells in rows) else ""

    def is_comment(cells: list[str], opens_sentence: bool) -> bool:
        if not cells[0].startswith("#"):
            return False
        if len(cells) != layout.width or cells[0].startswith("# "):
            return True
        if cells[tag] in known or is_span_tag(cells[tag]):
            return False
        # Tell a tag that only the word `#` has, such as SYM, from a one-word comment such as `# newdoc`.
        return has_span_tags or (opens_sentence and not (cells[tag].isupper() or cells[tag] == "#"))

    def rows_of(table: DataTable) -> Iterator[Row]:
        for sentence in _cut_at_new_values(sentences[table.file], split):
            kept: list[tuple[int, str, str, str]] = []
            for number, cells in sentence:
                # Where the word is itself a space, the line seems to lack a column.
                if len(cells) == layout.width - 1 and word < tag and cells[tag - 1] in known:
                    cells.insert(word, "")
                if is_comment(cells, not kept):
                    options.skipped["comments"] += 1
                elif len(cells) != layout.width or not cells[tag].strip():
                    raise PixlmError(
                        f"{table.where(number)}: {' '.join(cells)[:60]!r} does not fill the {layout.width} "
                        "columns that other lines have. Give each word its own line and tag."
                    )
                elif form := cells[word].removeprefix(prefix):
                    kept.append((number, form, cells[tag].strip(), _cell(cells, split)))
                else:
                    options.skipped["invisible_words"] += 1
            if kept:
                lines, words, tags, splits = map(list, zip(*kept, strict=True))
                table.word_lines[lines[0]] = lines
                yield lines[0], [" ".join(words), words, tags, splits[0]]

    how = f"words from {layout.name_of(word)}; tags from {layout.name_of(tag)}"
    if split is not None:
        how += f"; split from {layout.name_of(split)}"
    for file in sentences:
        table = sentence_table(file, (), how)
        table.rows = rows_of(table)
        yield table


def matches(lines: Sequence[str], shape: Shape | None) -> bool:
    """Whether these opening lines hold words with tags."""
    return are_tagged_words(_sentences(lines, Counter()), shape)


def are_tagged_words(sentences: Sentences, shape: Shape | None) -> bool:
    """Whether the rows have span tags, or are words and tags in runs between blank lines."""
    width, rows = _usual_rows(sentences)
    count = sum(cells[0][:1] != "#" for sentence in sentences for _, cells in sentence)
    if width < 2 or len(rows) < NEARLY_ALL * count:
        return False
    columns = list(zip(*rows[1:] or rows, strict=True))
    spaced = [sum(" " in cell for cell in column) / len(column) for column in columns]
    if any(share < 0.5 and _holds_spans(column) for share, column in zip(spaced, columns, strict=True)):
        return True
    if shape not in (None, *WORD_SHAPES):
        return False
    names = set(map(plain, rows[0]))
    has_sentences = len(sentences) > 1 and 1.5 <= count / len(sentences) <= _MAX_MEAN_SENTENCE
    if has_sentences and (
        names & {"word", "token", "form"} or (shape is Shape.TAGGED_WORDS and min(spaced) == 0)
    ):
        return True
    short = max(spaced) <= 0.25 and all(
        sum(map(len, column)) <= _MAX_MEAN_WORD * len(column) for column in columns
    )
    has_tags = any(map(repeats, zip(*rows, strict=True)))
    return short and has_sentences and has_tags and not names & set(TEXT_NAMES) - _WORD_NAMES


def table_sentences(table: DataTable) -> Sentences:
    """The rows of a spreadsheet, header first, grouped by empty rows or by a column of sentence numbers."""
    runs = [list(run) for filled, run in groupby(table.rows, key=lambda row: bool(row[1])) if filled]
    sentences = [[(number, [cell.strip(" ") for cell in cells]) for number, cells in run] for run in runs]
    if table.header and sentences:
        sentences[0].insert(0, (0, table.header))
    return _by_sentence_number(sentences)


def _sentence_column(names: list[str]) -> int | None:
    """The column that numbers the sentences, if the header also names a column of words."""
    numbered = [index for index, name in enumerate(names) if name in _SENTENCE_NAMES]
    return numbered[0] if numbered and _WORD_NAMES & set(names) else None


def _by_sentence_number(sentences: Sentences) -> Sentences:
    """Cut these runs of rows wherever the sentence number changes, if the first row is a header with one."""
    if not sentences or (column := _sentence_column([plain(cell) for cell in sentences[0][0][1]])) is None:
        return sentences
    header, *first_rows = sentences[0]
    first, *rest = _cut_at_new_values([first_rows, *sentences[1:]], column)
    return [[header, *first], *rest]


def _cut_at_new_values(sentences: Sentences, column: int | None) -> Sentences:
    """A new value in the column starts a sentence. It may stand beside each word, or only the first."""
    if column is None:
        return sentences
    cut: Sentences = []
    for sentence in sentences:
        cut.append([])
        current = ""
        for number, cells in sentence:
            if (value := _cell(cells, column).casefold().rstrip(".")) not in ("", current):
                if cut[-1]:
                    cut.append([])
                current = value
            cut[-1].append((number, cells))
    return cut


def _cell(cells: list[str], column: int | None) -> str:
    return cells[column].strip() if column is not None and column < len(cells) else ""


def _holds_spans(tags: Sequence[str]) -> bool:
    """Whether nearly all of these are tags such as B-PER, I-PER and O. A few may be mistyped."""
    counts = Counter(tags)
    is_marked = OUTSIDE in counts or any(map(has_type, counts))
    span_tags = sum(count for tag, count in counts.items() if is_span_tag(tag) or tag == "0")
    return is_marked and span_tags > NEARLY_ALL * len(tags)


def _sentences(lines: Sequence[str], skipped: Counter[str]) -> Sentences:
    words = [line for line in lines if line.strip() and not line.startswith("#")]
    tabbed = sum("\t" in line.rstrip() for line in words) > len(words) / 2
    skipped["document_marks"] += sum(line.startswith("-DOCSTART-") for line in lines)
    unmarked = ("" if line.startswith("-DOCSTART-") else line for line in lines)
    sentences = [[(number, _cells(line, tabbed)) for number, line in block] for block in blocks(unmarked)]
    # A spreadsheet quotes the words that hold a quote or a comma, and leaves no quote bare.
    rows = [cells for sentence in sentences for _, cells in sentence]
    quoted = [cell for cells in rows for cell in cells if '"' in cell]
    if (
        tabbed
        and all(map(_QUOTED.fullmatch, quoted))
        and (len(quoted) >= len(rows) or any(set(cell[1:-1]) & set('",;') for cell in quoted))
    ):
        for cells in rows:
            cells[:] = [cell[1:-1].replace('""', '"') if '"' in cell else cell for cell in cells]
    return _by_sentence_number(sentences)


def _cells(line: str, tabbed: bool) -> list[str]:
    # Only ASCII spaces separate columns: a no-break or ideographic space can be a word.
    if tabbed and "\t" in line.rstrip("\t "):
        return [cell.strip(" ") or cell for cell in line.rstrip("\t ").split("\t")]
    if found := _LABEL_STUDIO_LINE.fullmatch(line):
        return list(found.groups())
    return re.split(r"[ \t]+", line.strip(" \t"))


def _usual_rows(sentences: Sentences) -> tuple[int, list[list[str]]]:
    """The commonest number of columns, and the lines that have it and cannot be comments."""
    rows = [cells for sentence in sentences for _, cells in sentence if not cells[0].startswith("#")]
    width = Counter(map(len, rows)).most_common(1)[0][0] if rows else 0
    return width, [cells for cells in rows if len(cells) == width]


def _pop_header(sentences: Sentences) -> list[str] | None:
    number, cells = sentences[0][0] if sentences else (1, [])
    names = set(map(plain, cells))
    if number == 0 or (names & {*_WORD_NAMES, "text"} and names & {*LABEL_NAMES, *TAG_NAMES}):
        return sentences[0].pop(0)[1]
    return None


def _choose_columns(
    layout: DataTable, rows: list[list[str]], options: ReadOptions, split: int | None
) -> tuple[int, int]:
    """The index of the words, and of the tags. Neither is the column of splits or of sentence numbers."""
    free = [index for index in range(layout.width) if index not in (split, _sentence_column(layout.names))]
    columns = [[row[index] for row in rows] for index in range(layout.width)]
    varied = [index for index, column in enumerate(columns) if len(set(column)) > 1]
    spans = [index for index, column in enumerate(columns) if _holds_spans(column)]
    spans = [index for index in spans if index in varied] or spans[-1:]
    named = [index for index, name in enumerate(layout.names) if name in LABEL_NAMES]
    if options.label_column is not None:
        tag = layout.find(options.label_column, "--label-column")
    elif len(spans) > 1 and options.sample_rows is None and options.shape is not Shape.SEGMENTED_TEXTS:
        shown = [f"{layout.name_of(index)} ({max(columns[index], key=len)[:30]!r})" for index in spans]
        raise PixlmError(f"{layout.file} has tags in {' and '.join(shown)}. Choose with --label-column.")
    else:
        tag = (spans or named or free)[-1]
    if options.text_column is not None:
        return layout.find(options.text_column, "--text-column"), tag
    others = [index for index in range(layout.width) if index not in (tag, split)]
    words = [index for index, name in enumerate(layout.names) if name in _WORD_NAMES and index != tag]
    return (words or [index for index in others if not holds_numbers(columns[index])] or others)[0], tag
