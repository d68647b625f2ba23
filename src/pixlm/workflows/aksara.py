"""Rule-based transliteration of texts and files."""

import logging
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import tee
from typing import overload

from pixlm.errors import PixlmError
from pixlm.files import PathLike
from pixlm.text.aksara import Script, make_pairs, open_script
from pixlm.text.aksara.writing import UNWRITABLE
from pixlm.text.decoding import text_lines
from pixlm.text.formats.table import Column
from pixlm.text.paths import STDIN
from pixlm.text.sources import Source, read_lines

log = logging.getLogger(__name__)

# A Latin word with the digits and signs that are joined to it, as in a web address.
_LATIN = re.compile(r"((?<![!-~À-ɏḀ-ỿ])(?=[!-~]*?[A-Za-zÀ-ɏḀ-ỿ])[!-~À-ɏḀ-ỿ]+)")


@overload
def aksara(
    text: str, script: PathLike | Script, to: str = ..., spaces: bool = ..., words: Source | None = ...
) -> str: ...
@overload
def aksara(
    text: list[str], script: PathLike | Script, to: str = ..., spaces: bool = ..., words: Source | None = ...
) -> list[str]: ...
def aksara(
    text: str | Iterable[str],
    script: PathLike | Script,
    to: str = "script",
    spaces: bool = True,
    words: Source | None = None,
) -> str | list[str]:
    """Write Latin text in a script, or with `to="latin"` read it. A list of texts gives a list.

    `script` is javanese, balinese, sundanese or the path of a key map. With `spaces=False`, Javanese and
    Balinese words run together. Text that the script has no rule for passes through. `words` is a source of
    Latin text, from whose words reading restores the spaces that the script leaves out.
    """
    if isinstance(text, str):
        (converted,) = _convert([text], _opened(script), to, spaces, words)
        return converted
    return list(_convert(text, _opened(script), to, spaces, words))


def convert_lines(
    source: Source | None,
    script: PathLike,
    to: str,
    spaces: bool,
    column: Column | None = None,
    words: Source | None = None,
) -> Iterator[str]:
    """`aksara` for each line of a source, or of standard input, as it is read."""
    opened, changed, filled = open_script(script), False, False
    given, kept = tee(_lines(source, column))
    for converted, line in zip(_convert(given, opened, to, spaces, words), kept, strict=True):
        changed, filled = changed or converted != line, filled or bool(line.strip())
        yield converted
    if filled and not changed:
        log.warning("No rule of %s applied to this text. Check --script and --to.", opened.name)


def task_rows(
    source: Source | None, script: PathLike, spaces: bool, column: Column | None = None
) -> Iterator[tuple[str, str]]:
    """The header and rows of a transliteration task, made from running Latin text."""
    pairs = make_pairs(_lines(source, column), open_script(script), spaces)
    first = next(pairs, None)
    if first is None:
        raise PixlmError("There is no Latin sentence to make a pair of. Give text in Latin letters.")
    yield "latin", "script"
    yield first[::-1]
    yield from ((latin, written) for written, latin in pairs)


def _opened(script: PathLike | Script) -> Script:
    return script if isinstance(script, Script) else open_script(script)


def _lines(source: Source | None, column: Column | None) -> Iterator[str]:
    if source is not None or column is not None:
        return (line.text for line in read_lines(source or STDIN, column, keep_blank=True))
    # A filter must not take its first line for a header, nor keep someone who is typing waiting.
    return (line.rstrip("\n") for line in sys.stdin) if sys.stdin.isatty() else text_lines(STDIN)


def _reading(script: Script, words: Source | None) -> Callable[[str], str]:
    if words is None:
        return script.to_latin
    from pixlm.text.word_breaks import WordBreaker  # it imports numpy, which plain conversion does not need

    breaker = WordBreaker.learn(line.text for line in read_lines(words))
    if not breaker.counts:
        raise PixlmError("--words holds no Latin word. Give running text of the language, in Latin letters.")
    has_latin_keys = any(map(_LATIN.match, script.table.characters))

    def read(text: str) -> str:
        # Words that were in Latin already keep their spelling. They are every second part.
        parts = [text] if has_latin_keys else _LATIN.split(text)
        parts[::2] = (
            part if (latin := script.to_latin(part)) == part else breaker.restore(latin)
            for part in parts[::2]
        )
        return "".join(parts)

    return read


def _convert(
    texts: Iterable[str], script: Script, to: str, spaces: bool, words: Source | None
) -> Iterator[str]:
    if to not in ("script", "latin"):
        raise PixlmError(f"Cannot convert to {to!r}. Choose script or latin.")
    if words is not None and to != "latin":
        raise PixlmError("--words restores the spaces of what is read. Add --to latin, or leave it out.")
    read, lost, first = _reading(script, words), 0, 0
    for number, text in enumerate(texts, 1):
        if not isinstance(text, str):
            raise PixlmError(f"Item {number} is {type(text).__name__}, not text. Give strings.")
        converted = read(text) if to == "latin" else script.to_script(text, spaces)
        if UNWRITABLE in converted:
            lost += converted.count(UNWRITABLE) - text.count(UNWRITABLE)
            first = first or (number if lost else 0)
        yield converted
    if lost:
        log.warning(
            "%d characters, the first in line %d, became U+FFFD, because the font of %s would draw them as "
            "something else. Remove them, or give them keys in the key map.",
            *(lost, first, script.name),
        )
