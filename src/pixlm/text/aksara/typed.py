"""Undoing the accidents of typing before a script is read: invisible characters, and signs out of order."""

import re
from unicodedata import category

from pixlm.text.aksara.table import Table, any_of, one_of
from pixlm.text.normalization import normalize

_ZERO_WIDTH_SPACE, _NON_JOINER = "\u200b", "\u200c"
# Those two, the joiner, the word joiner, the byte order mark and the soft hyphen.
_INVISIBLE = "\u200b\u200c\u200d\u2060\ufeff\xad"


class Tidier:
    """Tidies text in the script of a table, and leaves other text alone."""

    def __init__(self, table: Table) -> None:
        characters = {*table.characters, *"".join([*table.variants, *table.symbols])} - {*_INVISIBLE, " "}
        own, invisible, virama = one_of(characters), one_of(_INVISIBLE), re.escape(table.virama)
        starts = one_of(each for each in characters if each.isalnum() or each == table.number_mark)
        word = f"{invisible}*+(?={starts})"
        self._invisible = re.compile(invisible)
        self._word_end = re.compile(f"(?:(?<={own}){_ZERO_WIDTH_SPACE}|(?<={virama}){_NON_JOINER}){word}")
        self._stray = re.compile(f"(?<={own}){invisible}+|(?<!{invisible}){invisible}++(?={own})")

        self._marks = {key: mark for mark, key in table.after_virama.items()}
        # Directly before a letter, an invisible key only ends a word.
        keys = [re.escape(key) + (f"(?!{word})" if key in _INVISIBLE else "") for key in self._marks]
        self._mark = re.compile(f"(?<={virama})(?:{'|'.join(keys) or '(?!)'})")

        # A vowel sign of two parts looks the same whichever is typed first, or with another sign between.
        other = any_of([*table.medials.values(), *table.finals.values()])
        self._parted = []
        for sign in table.vowels.values():
            parts = normalize("NFD", sign)
            if len(parts) == 2 and all(category(part).startswith("M") for part in parts):
                first, second = parts[0], parts[1]
                pattern = f"(?<!{first}){second}({other}?){first}|{first}({other}){second}"
                self._parted.append((re.compile(pattern), rf"\1\2{sign}"))

    def tidy(self, text: str) -> str:
        """The text with its signs in order, no invisible characters, and Latin marks after a virama."""
        for pattern, ordered in self._parted:
            text = pattern.sub(ordered, text)
        return self.with_spaces(self._mark.sub(lambda found: self._marks[found[0]], text))

    def with_spaces(self, text: str) -> str:
        """The text with a space where an invisible character ends a word, and without the other ones."""
        return self._stray.sub("", self._word_end.sub(" ", text)) if self._invisible.search(text) else text
