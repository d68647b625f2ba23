"""From a file's bytes to its lines of text."""

import codecs
import io
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any, TextIO, TypeVar

from xopen import xopen

from pixlm.errors import PixlmError
from pixlm.text.paths import STDIN, format_of, label

Item = TypeVar("Item")
MAX_LINE_CHARACTERS = 20_000_000
_RESAVE = "Save it as UTF-8 (in a spreadsheet, 'CSV UTF-8'), or convert it with `iconv -f ENCODING -t UTF-8`."


def text_lines(path: Path) -> Iterator[str]:
    """The lines of a file that may be compressed, without their line ends (LF, CRLF or CR)."""
    name, number = label(path), 0
    with _open_text(path) as text:
        try:
            for number, line in enumerate(iter(partial(text.readline, MAX_LINE_CHARACTERS + 1), ""), 1):
                line = line.removesuffix("\n")
                if "\0" in line:
                    raise PixlmError(
                        f"{name}, line {number}: holds a NUL byte, so it is UTF-16 without a byte-order "
                        f"mark, or not text. {_RESAVE} To remove stray NULs, use `tr -d '\\000'`."
                    )
                if len(line) > MAX_LINE_CHARACTERS:
                    raise PixlmError(
                        f"{name}, line {number}: longer than the limit of {MAX_LINE_CHARACTERS:,} "
                        "characters. Break it into lines, such as one for each paragraph."
                    )
                yield line
        except UnicodeDecodeError as error:
            number += error.object.count(b"\n", 0, error.start) + 1
            raise PixlmError(
                f"{name}, line {number}: byte 0x{error.object[error.start]:02X} is not "
                f"{error.encoding.upper()}. {_RESAVE}"
            ) from None


def opening_text(path: Path) -> str:
    """The first few pages of a file, or nothing if it cannot be decoded."""
    with _open_text(path) as text, suppress(UnicodeDecodeError):
        return text.read(1 << 16)
    return ""


@contextmanager
def _open_text(path: Path) -> Iterator[TextIO]:
    if format_of(path) in ("foreign", "workbook"):
        raise PixlmError(
            f"{path} is a document or an archive, not a text file. Unpack it, or export it as UTF-8 "
            "text or 'CSV UTF-8'."
        )
    try:
        with ExitStack() as stack:
            raw = sys.stdin.buffer if path == STDIN else stack.enter_context(path.open("rb"))
            stream: Any = xopen(raw, "rb", threads=0)
            if stream is not raw:
                stack.enter_context(stream)
            # Detach the wrappers afterwards, or they would close standard input.
            buffered = io.BufferedReader(stream)
            stack.callback(buffered.detach)
            is_utf16 = buffered.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
            text = io.TextIOWrapper(buffered, "utf-16" if is_utf16 else "utf-8-sig")
            stack.callback(text.detach)
            yield text
    except PixlmError:
        raise
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise PixlmError(f"{path} cannot be read ({error.strerror}). Check its permissions.") from None
    except Exception as error:  # each decompressor has an exception class of its own
        raise PixlmError(
            f"{label(path)} is damaged, cut short, or not compressed as its name says ({error}). "
            "Download or compress it again."
        ) from None


def as_one_line(lines: Iterable[str]) -> str:
    """A document's lines as one text, with a single space between them."""
    return " ".join(filter(None, map(str.strip, lines)))


def peek(items: Iterable[Item], count: int | None) -> tuple[list[Item], Iterator[Item]]:
    """The first `count` items (all, if None), and an iterator that still yields every item."""
    rest = iter(items)
    first = list(islice(rest, count))
    return first, chain(first, rest)


def blocks(lines: Iterable[str]) -> Iterator[list[tuple[int, str]]]:
    """The runs of lines between blank lines, each line with its number."""
    numbered = ((number, line.removeprefix("\ufeff")) for number, line in enumerate(lines, 1))
    return (list(run) for filled, run in groupby(numbered, key=lambda item: bool(item[1].strip())) if filled)
