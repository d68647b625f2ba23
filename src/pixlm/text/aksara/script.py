"""A script that can be written and read."""

import os
import re
import shutil
from collections import Counter
from collections.abc import Iterable
from functools import cache, cached_property
from itertools import chain
from pathlib import Path
from typing import Any

from pixlm.errors import PixlmError
from pixlm.files import PathLike, atomic, write_text
from pixlm.text.aksara.memo import Memo
from pixlm.text.aksara.reading import Reader
from pixlm.text.aksara.table import any_of, parse_table
from pixlm.text.aksara.writing import Writer

BUILT_IN = ("javanese", "balinese", "sundanese")
_SAVED_KEY_MAP = "key_map.toml"
_MAX_KEY_MAP_BYTES = 1 << 16


class Script:
    """One table's rules in both directions. `open_script` makes it."""

    def __init__(self, source: str, path: Path | None = None) -> None:
        self.source, self._path = source, path
        self.table = parse_table(source, str(path))
        self.name = self.table.name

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
        written = " ".join(map(self._written.__getitem__, text.split(" ")))
        return written if spaces or not self.table.conjuncts else self._gap.sub("", written)

    def to_latin(self, text: str) -> str:
        return " ".join(map(self._read.__getitem__, text.split(" ")))

    def graphemes(self, latin: str) -> list[str]:
        """Latin to script, to clusters, and each back to Latin. Each space is a piece."""
        return list(chain.from_iterable(map(self._pieces.__getitem__, latin.split(" "))))[1:]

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
    def _written(self) -> Memo[str]:
        return Memo(Writer(self.table).write)

    @cached_property
    def _reader(self) -> Reader:
        return Reader(self.table)

    @cached_property
    def _read(self) -> Memo[str]:
        return Memo(self._reader.read)

    @cached_property
    def _pieces(self) -> Memo[list[str]]:
        return Memo(lambda word: [" ", *self._reader.pieces(self._written[word])])

    @cached_property
    def _gap(self) -> re.Pattern[str]:
        """Spaces or a hyphen inside the script. Digits keep theirs, or two numbers would become one."""
        own = any_of(self.table.characters - set(self.table.digits))
        return re.compile(f"[ -](?<={own}.)(?:(?<= ) *+)?(?={own})")


@cache
def _built_in(name: str) -> Script:
    return Script((Path(__file__).with_name("tables") / f"{name}.toml").read_text(encoding="utf-8"))


def open_script(name: PathLike) -> Script:
    """`javanese`, `balinese`, `sundanese`, or the path of a key map."""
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
