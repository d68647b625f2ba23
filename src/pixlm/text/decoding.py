"""From a file's bytes to its lines. Text is UTF-8; anything else is refused, never guessed at."""

import codecs
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from xopen import xopen

from pixlm.errors import PixlmError
from pixlm.text.paths import STDIN, format_of, label

MAX_LINE_CHARACTERS = 20_000_000
_CHUNK_BYTES = 1 << 20
_CONTROLS = re.compile(r"[\x01-\x08\x0e-\x1a\x1c-\x1f]")
_RESAVE = "Save it as UTF-8 (in a spreadsheet, 'CSV UTF-8'), or convert it with `iconv -f ENCODING -t UTF-8`."


def text_lines(path: Path) -> Iterator[str]:
    """The lines of a file, without their ends.

    Only LF and CRLF end a line, so numbers agree with `wc -l`; a file with no LF may use CR instead.
    """
    name = label(path)
    decoder = codecs.getincrementaldecoder("utf-8-sig")()
    pending, done, ending = "", 0, ""
    for chunk in _chunks(path):
        try:
            text = pending + decoder.decode(chunk, final=not chunk)
        except UnicodeDecodeError as error:
            number = done + error.object.count((ending or "\n").encode(), 0, error.start) + 1
            byte = error.object[error.start]
            raise PixlmError(f"{name}, line {number}: byte 0x{byte:02X} is not UTF-8. {_RESAVE}") from None
        ending = ending or ("\n" if "\n" in text else "\r" if "\r" in text.rstrip("\r") else "")
        _refuse_binary(text, name, done, ending or "\n")
        lines = text.split(ending or "\n")
        if len(lines[0]) > MAX_LINE_CHARACTERS:
            raise PixlmError(
                f"{name}, line {done + 1}: longer than the limit of {MAX_LINE_CHARACTERS:,} characters. "
                "Break it into lines, such as one for each paragraph."
            )
        pending = lines.pop()
        done += len(lines)
        yield from [line.strip("\r") for line in lines] if "\r" in text else lines
    # Old DOS programs close a file with Ctrl-Z.
    if pending := pending.removesuffix("\x1a"):
        yield pending.rstrip("\r")


def _refuse_binary(text: str, name: str, done: int, ending: str) -> None:
    """UTF-16 can be valid UTF-8 byte for byte (Tibetan often is), but it is then full of control codes."""
    position = text.find("\0")
    if position >= 0:
        raise PixlmError(
            f"{name}, line {done + text.count(ending, 0, position) + 1}: holds a NUL byte, so it is UTF-16 "
            f"or not text. {_RESAVE} Stray NULs in UTF-8 go with `tr -d '\\000'`."
        )
    opening = text[:4096]
    if done == 0 and len(_CONTROLS.findall(opening)) > max(1, len(opening) // 8):
        raise PixlmError(f"{name}, line 1: full of control codes, so it is UTF-16 or not text. {_RESAVE}")


def _chunks(path: Path) -> Iterator[bytes]:
    """The file's bytes, decompressed, and then one empty chunk."""
    if format_of(path) == "foreign":
        raise PixlmError(
            f"{path} is a document or an archive, not a text file. Unpack it, or export it as UTF-8 "
            "text or 'CSV UTF-8'."
        )
    try:
        with ExitStack() as stack:
            raw = sys.stdin.buffer if path == STDIN else stack.enter_context(path.open("rb"))
            stream = xopen(raw, "rb", threads=0)
            if stream is not raw:
                stack.enter_context(stream)
            while chunk := stream.read(_CHUNK_BYTES):
                yield chunk
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise PixlmError(
            f"{path} cannot be read ({error.strerror}). Check the path and its rights."
        ) from None
    except Exception as error:
        # Each decompressor that xopen may choose has an exception class of its own.
        raise PixlmError(
            f"{label(path)} is damaged, cut short, or not compressed as its name says ({error}). "
            "Fetch or compress it again."
        ) from None
    yield b""
