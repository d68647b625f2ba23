"""Opening a built-in script or a key map, and converting text with it."""

import os
import re
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache, cached_property, lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

from pixlm.errors import PixlmError
from pixlm.files import PathLike, atomic, expand_home, write_text
from pixlm.text.aksara.reading import Reader
from pixlm.text.aksara.table import CACHE_SIZE, any_of, parse_table
from pixlm.text.aksara.writing import Writer

BUILT_IN = ("javanese", "balinese", "sundanese")
_SAVED_KEY_MAP = "key_map.toml"
_MAX_KEY_MAP_BYTES = 1 << 16
_MAX_CACHED_CHARACTERS = 64


class Script:
    """Converts between Latin and one script. Get one from `open_script`."""

    def __init__(self, source: str, path: Path | None = None) -> None:
        self.source, self._path = source, path
        self.table = parse_table(source, str(path))
        self.name = self.table.name
        writer, reader = Writer(self.table), Reader(self.table)
        self._write, self._read = lru_cache(CACHE_SIZE)(writer.write), lru_cache(CACHE_SIZE)(reader.read)
        self.has_letters_for, self.with_spaces = writer.has_letters_for, reader.tidier.with_spaces
        self._pieces = lru_cache(CACHE_SIZE)(lambda word: [" ", *reader.pieces(writer.write(word))])

    def __reduce__(self) -> tuple[Any, ...]:
        return Script, (self.source, self._path)

    @property
    def fonts(self) -> tuple[Path, ...]:
        """The key map's font. Converting text does not need it, so it is looked for only here."""
        if not self.table.font or self._path is None:
            return ()
        font = self._path.parent / self.table.font
        if not font.is_file():
            raise PixlmError(
                f"{self._path} names the font {font}, which is not there. Put it there, or change `font`."
            )
        return (font,)

    def to_script(self, text: str, spaces: bool = True) -> str:
        """Write Latin text. Without `spaces`, words run together, as they do in scripts with conjuncts."""
        written = " ".join(_by_word(self._write, text))
        return written if spaces or not self.table.conjuncts else self.without_spaces(written)

    def without_spaces(self, written: str) -> str:
        return self._gap.sub("", written)

    def to_latin(self, text: str) -> str:
        return " ".join(_by_word(self._read, text))

    def graphemes(self, latin: str) -> list[str]:
        """The Latin spelling of each cluster that the text has in the script. Each space is a piece too."""
        return list(chain.from_iterable(_by_word(self._pieces, latin)))[1:]

    def save(self, folder: PathLike) -> str:
        """Put a key map and its font in a folder. Returns its file name there, or a built-in's name."""
        if self._path is None:
            return self.name
        source = self.source
        for font in self.fonts:
            name = f"key_map{font.suffix}"
            with atomic(Path(folder, name)) as scratch:
                shutil.copyfile(font, scratch)
            source = re.sub(r"""(?m)^[ \t]*["']?font["']?[ \t]*=.*$""", f'font = "{name}"', source, count=1)
        write_text(Path(folder, _SAVED_KEY_MAP), source)
        return _SAVED_KEY_MAP

    @cached_property
    def _gap(self) -> re.Pattern[str]:
        """Spaces or a hyphen inside the script. Digits keep theirs, or two numbers would become one."""
        letters = self.table.characters | set(filter(str.isprintable, "".join(self.table.variants))) - {" "}
        own = any_of(letters - set(self.table.digits))
        return re.compile(f"[ -](?<={own}.)(?:(?<= ) *+)?(?={own})")


def _by_word(cached: Any, text: str) -> Iterator[Any]:
    """Apply a cached function to each word. Text without spaces skips the cache, which it would bloat."""
    words = text.split(" ")
    is_unspaced = len(text) > _MAX_CACHED_CHARACTERS * len(words)
    return map(cached.__wrapped__ if is_unspaced else cached, words)


@cache
def _built_in(name: str) -> Script:
    return Script((Path(__file__).with_name("tables") / f"{name}.toml").read_text(encoding="utf-8"))


def open_script(name: PathLike) -> Script:
    """`javanese`, `balinese`, `sundanese`, or the path of a key map."""
    name = expand_home(name)
    if str(name).lower() in BUILT_IN:
        return _built_in(str(name).lower())
    if not os.path.isfile(name):  # noqa: PTH113 (Path's own raises on a very long name)
        raise PixlmError(
            f"{str(name)[:300]!r} is neither a built-in script nor a file. Choose {', '.join(BUILT_IN)}, or "
            "name a key map: a script outside Unicode, such as Lampung, needs one (see docs/aksara.md)."
        )
    path = Path(name).absolute()
    if path.stat().st_size > _MAX_KEY_MAP_BYTES:
        raise PixlmError(f"{name} is over {_MAX_KEY_MAP_BYTES:,} bytes, too large for a key map. Check it.")
    try:
        return Script(path.read_text(encoding="utf-8-sig"), path)
    except UnicodeDecodeError:
        raise PixlmError(f"{name} is not UTF-8 text. Name a key map, a TOML file saved as UTF-8.") from None


def detect_script(texts: Iterable[str]) -> Script | None:
    """The built-in script with the most letters in these texts, if any has some."""
    seen: Counter[str] = Counter()
    for text in texts:
        seen.update(text)

    def letters(script: Script) -> int:
        return sum(seen[character] for character in script.table.characters if character.isalpha())

    best = max(map(_built_in, BUILT_IN), key=letters)
    return best if letters(best) else None
