"""BIO and other files with a word on each line. A row is a sentence, its words and their tags."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from pixlm.errors import PixlmError
from pixlm.text.columns import LABEL_NAMES, TEXT_NAMES, holds_numbers, repeats
from pixlm.text.decoding import blocks
from pixlm.text.formats.table import DataTable, Files, ReadOptions, Row, plain
from pixlm.text.paths import label

log = logging.getLogger(__name__)

_SPAN_TAG = re.compile(r"O|[BIESLUM][-_]\S+|[BIES]")
_WORD_NAMES = {"word", "token", "form", "words", "tokens"}
# Words in any script average under this many characters, and texts to classify seldom do.
_MAX_MEAN_WORD = 10
_MAX_MEAN_SENTENCE = 150


def read(files: Files, options: ReadOptions) -> Iterator[DataTable]:
    """All the files are read with one choice of columns, since a short file may not show which is which."""
    sentences = {label(path): _sentences(list(lines), options.skipped) for path, lines in files.items()}
    headers = [_pop_header(found) for found in sentences.values()]
    width, rows = _usual_rows([sentence for found in sentences.values() for sentence in found])
    layout = DataTable(next(iter(sentences)), next(filter(None, headers), None), max(2, width), ())
    word, tag = _choose_columns(layout, rows if width > 1 else [], options)
    known = {cells[tag] for cells in rows if width > 1}
    has_span_tags = holds_spans(known)

    def is_comment(cells: list[str], opens_sentence: bool) -> bool:
        if not cells[0].startswith("#"):
            return False
        if len(cells) != layout.width or cells[0].startswith("# "):
            return True
        if cells[tag] in known or _SPAN_TAG.fullmatch(cells[tag]):
            return False
        # Tell a tag that only the word `#` has, such as SYM, from a one-word comment such as `# newdoc`.
        return has_span_tags or (opens_sentence and not (cells[tag].isupper() or cells[tag] == "#"))

    def rows_of(file: str) -> Iterator[Row]:
        for sentence in sentences[file]:
            words: list[str] = []
            tags = []
            for number, cells in sentence:
                if is_comment(cells, not words):
                    options.skipped["comments"] += 1
                    continue
                if len(cells) != layout.width or not cells[word] or not cells[tag].strip():
                    raise PixlmError(
                        f"{file}, line {number}: {' '.join(cells)[:60]!r} does not fill the {layout.width} "
                        "columns that other lines have. Give each word its own line and tag."
                    )
                words.append(cells[word])
                tags.append(cells[tag].strip())
            if words:
                yield sentence[0][0], [" ".join(words), words, tags]

    for file in sentences:
        yield DataTable(file, ["text", "words", "tags"], 3, rows_of(file), fixed_columns=True)


def matches(lines: Sequence[str]) -> bool:
    """Whether these opening lines have span tags, or words and tags in runs between blank lines."""
    sentences = _sentences(lines, Counter())
    width, rows = _usual_rows(sentences)
    count = sum(cells[0][:1] != "#" for sentence in sentences for _, cells in sentence)
    if width < 2 or len(rows) < 0.9 * count or sum(" " in "".join(row) for row in rows) > len(rows) / 4:
        return False
    columns = list(zip(*rows[1:] or rows, strict=True))
    short = all(sum(map(len, column)) <= _MAX_MEAN_WORD * len(column) for column in columns)
    has_text_header = set(map(plain, rows[0])) & set(TEXT_NAMES) - _WORD_NAMES
    has_sentences = len(sentences) > 1 and 1.5 <= count / len(sentences) <= _MAX_MEAN_SENTENCE
    has_tags = any(map(repeats, zip(*rows, strict=True)))
    return any(map(holds_spans, columns)) or (short and has_sentences and has_tags and not has_text_header)


def holds_spans(tags: Iterable[str]) -> bool:
    """Whether these are the tags of a span scheme, such as B-PER, I-PER and O."""
    distinct = set(tags)
    return all(map(_SPAN_TAG.fullmatch, distinct)) and any(len(tag) > 2 or tag == "O" for tag in distinct)


def _sentences(lines: Sequence[str], skipped: Counter[str]) -> list[list[Row]]:
    """The cells of each line, grouped by sentence."""
    words = [line for line in lines if line.strip() and not line.startswith("#")]
    tabbed = sum("\t" in line.rstrip() for line in words) > len(words) / 2
    skipped["document_marks"] += sum(line.startswith("-DOCSTART-") for line in lines)
    unmarked = ("" if line.startswith("-DOCSTART-") else line for line in lines)
    return [[(number, _cells(line, tabbed)) for number, line in block] for block in blocks(unmarked)]


def _cells(line: str, tabbed: bool) -> list[str]:
    # Only ASCII spaces separate columns: a no-break or ideographic space can be a word.
    if tabbed and "\t" in line.rstrip("\t "):
        return [cell.strip(" ") or cell for cell in line.rstrip("\t ").split("\t")]
    return re.split(r"[ \t]+", line.strip(" \t"))


def _usual_rows(sentences: list[list[Row]]) -> tuple[int, list[list[str]]]:
    """The commonest number of columns, and the lines that have it and cannot be comments."""
    rows = [cells for sentence in sentences for _, cells in sentence if not cells[0].startswith("#")]
    width = Counter(map(len, rows)).most_common(1)[0][0] if rows else 0
    return width, [cells for cells in rows if len(cells) == width]


def _pop_header(sentences: list[list[Row]]) -> list[str] | None:
    names = set(map(plain, sentences[0][0][1])) if sentences else set()
    if names & _WORD_NAMES and names & {*LABEL_NAMES, "ner", "pos", "nertag"}:
        return sentences[0].pop(0)[1]
    return None


def _choose_columns(layout: DataTable, rows: list[list[str]], options: ReadOptions) -> tuple[int, int]:
    """The index of the words, and of the tags."""
    indices = range(layout.width)
    if options.label_column is not None:
        tag = layout.find(options.label_column, "--label-column")
    else:
        tag = max(
            (index for index in indices if holds_spans(row[index] for row in rows)), default=indices[-1]
        )
    if options.text_column is not None:
        word = layout.find(options.text_column, "--text-column")
    else:
        others = [index for index in indices if index != tag]
        word = next((index for index in others if not holds_numbers(row[index] for row in rows)), others[0])
    if layout.width > 2 and options.label_column is None:
        log.info(
            "%s: words from column %d, tags from %d. See --label-column.", layout.file, word + 1, tag + 1
        )
    return word, tag
