"""Latin to script, a syllable at a time."""

import re
from functools import lru_cache
from unicodedata import category

from pixlm.text.aksara.table import CACHE_SIZE, Table, any_of, one_of
from pixlm.text.normalization import normalize

UNWRITABLE = "\ufffd"
_ACCENTED = (range(0xC0, 0x250), range(0x1E00, 0x1F00))
_ACCENTS = "".join(map(chr, range(0x300, 0x370)))


def _without_accents(usual: dict[str, str]) -> dict[str, str]:
    """Each accented Latin letter, with the spelling of the letter under the accent."""
    letters = (chr(point) for block in _ACCENTED for point in block)
    bases = {letter: normalize("NFD", letter)[0] for letter in letters}
    return {letter: usual[base] for letter, base in bases.items() if base in usual}


class Writer:
    """Writes Latin words in the script of a table. Characters with no rule pass through."""

    def __init__(self, table: Table) -> None:
        self.table = table
        sounds = [*table.consonants, *table.vowels]
        usual = {sound: sound for sound in sounds} | table.diacritics | table.spellings
        decomposed = {normalize("NFD", key): value for key, value in usual.items()}
        usual = _without_accents(usual) | usual
        # An accent that a sound of the table has is kept, and any other is dropped.
        accents = dict.fromkeys(_ACCENTS, "") | {sound: sound for sound in sounds if not sound.isascii()}
        self._spellings = {
            key: value for key, value in (decomposed | usual).items() if key != value
        } | accents
        self._spelling = re.compile(any_of(self._spellings))

        consonant, vowel = any_of(table.consonants), any_of(table.vowels)
        # The n in "ny" or "ng" is not a syllable-final n.
        longer = [sound for sound in table.consonants if sound not in table.finals]
        longer = [sound for sound in longer if sound.startswith(tuple(table.finals))]
        final = f"(?!{any_of(longer)}){any_of(table.finals)}(?!{vowel})"
        self._consonant = re.compile(consonant)
        self._parts = re.compile(f"({consonant}*+)({vowel})?(.*)")
        self._syllable = re.compile(f"{consonant}*+{vowel}(?:{final})?|{consonant}++|.", re.DOTALL)
        self._syllables = lru_cache(CACHE_SIZE)(self._write_syllable)
        self._ligature = re.compile(f"(?<!{re.escape(table.virama)}){any_of(table.ligatures)}")

        letters = set("".join([*usual, *decomposed])) - set(_ACCENTS)
        letters |= {letter.upper() for letter in letters if letter.upper().lower() == letter}
        self._letters = letters
        self._word = re.compile(f"{one_of(letters)}{one_of([*letters, *_ACCENTS])}*+")
        number = r"[0-9]+(?:[.,][0-9]+)*" if table.digits else "(?!)"
        self._piece = re.compile(
            f"({self._word.pattern})({any_of(table.after_virama)})?|({number})|{any_of(table.punctuation)}|.",
            re.DOTALL,
        )
        self._digits = dict(zip("0123456789", table.digits, strict=False))
        # A font that reuses ASCII keys would draw these characters as letters that the text does not have.
        self._taken = table.characters | set("".join(table.variants) + table.reserved) if table.font else ()
        closers = [table.virama, *(sign for sound, sign in table.finals.items() if sound != "h")]
        self._h_after_consonant = re.compile(f"({any_of(closers)}){re.escape(table.carrier)}")
        self._h_between_vowels = re.compile(f"({vowel})h(?!\\1)(?={vowel})")

    def write(self, text: str) -> str:
        if self._word.fullmatch(text):
            return self._write_word(text)
        return self._piece.sub(self._write_piece, text)

    def has_letters_for(self, text: str) -> bool:
        """Whether every letter of the text has a rule. Modifier letters, such as an apostrophe, need none."""
        return not any(category(each) in ("Ll", "Lu", "Lo") for each in set(text) - self._letters)

    def _write_piece(self, piece: re.Match[str]) -> str:
        word, mark, number = piece.groups("")
        if word:
            written = self._write_word(word)
            if mark and written.endswith(self.table.virama):
                return written + self.table.after_virama[mark]
            return written + (mark and self._write_mark(mark))
        if number:
            digits = "".join(self._digits.get(each) or self._pass_through(each) for each in number)
            return self.table.number_mark + digits + self.table.number_mark
        return self._write_mark(piece[0])

    def _write_mark(self, mark: str) -> str:
        return self.table.punctuation.get(mark) or self._pass_through(mark)

    def _pass_through(self, character: str) -> str:
        return UNWRITABLE if character in self._taken else character

    def _write_word(self, word: str) -> str:
        table = self.table
        word = self._spelling.sub(lambda found: self._spellings[found[0]], word.lower())
        if table.doubles_h and "h" in word:
            word = self._h_between_vowels.sub(lambda found: found[0] + "h", word)
        written = "".join(map(self._syllables, self._syllable.findall(word)))
        if table.foreign_h and "h" in word:
            written = self._h_after_consonant.sub(lambda found: found[1] + table.foreign_h, written)
        return written

    def _write_syllable(self, syllable: str) -> str:
        table = self.table
        (onset, vowel, final), *_ = self._parts.findall(syllable)
        sounds = self._consonant.findall(onset)
        if not sounds and not vowel:
            return self._pass_through(syllable)
        medial = table.medials[sounds.pop()] if vowel and sounds[1:] and sounds[-1] in table.medials else ""
        stack = table.virama.join(table.consonants[sound] for sound in sounds)
        if not vowel:
            written = stack + table.virama
        elif stack or table.carrier:
            written = (stack or table.carrier) + medial + table.vowels[vowel]
        else:
            written = table.independent[vowel]
        written = self._ligature.sub(lambda found: table.ligatures[found[0]], written)
        return written + table.finals.get(final, "")
