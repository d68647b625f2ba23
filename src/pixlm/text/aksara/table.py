"""A script's letters and rules. Built-in scripts and users' key maps are TOML files of the same form."""

import re
import tomllib
from collections.abc import Iterable
from dataclasses import MISSING, dataclass, field, fields
from typing import Any, get_origin

from pixlm.errors import PixlmError

CACHE_SIZE = 1 << 17  # running text repeats its words and syllables, so each is converted only once


# Checked by hand, since importing pydantic would double the start-up time of `pixlm aksara`.
@dataclass(frozen=True)
class Table:
    """A parsed key map. Each dict maps Latin to the script, except where a comment says otherwise.

    Its repr is part of a grapheme tokenizer's digest, which stored runs hold. So do not rename it, and leave
    new fields out of it.
    """

    name: str
    virama: str
    consonants: dict[str, str]
    vowels: dict[str, str]  # the inherent vowel has the empty sign
    font: str = ""
    reserved: str = ""  # further characters that the font draws as something else
    conjuncts: bool = False
    carrier: str = ""  # the letter that carries a vowel with no consonant before it
    foreign_h: str = ""  # an h after a consonant, where the plain letter would be taken for the carrier
    doubles_h: bool = False  # an h between unlike vowels is written twice, as before a suffix
    h_between_like_vowels: bool = False  # the carrier is read as h between two equal vowels
    digits: str = ""
    number_mark: str = ""
    medials: dict[str, str] = field(default_factory=dict)
    independent: dict[str, str] = field(default_factory=dict)
    finals: dict[str, str] = field(default_factory=dict)
    punctuation: dict[str, str] = field(default_factory=dict)
    spellings: dict[str, str] = field(default_factory=dict)  # Latin to Latin, before writing
    ligatures: dict[str, str] = field(default_factory=dict)  # script to script, in both directions
    variants: dict[str, str] = field(default_factory=dict)  # script to script, before reading
    after_virama: dict[str, str] = field(default_factory=dict, repr=False)  # punctuation that differs there
    diacritics: dict[str, str] = field(default_factory=dict, repr=False)  # Latin to Latin, as `spellings`
    symbols: dict[str, str] = field(default_factory=dict, repr=False)  # script to Latin, only read

    @property
    def inherent(self) -> str:
        """The vowel that a consonant has when it carries no vowel sign."""
        return next(vowel for vowel, sign in self.vowels.items() if not sign)

    @property
    def signs(self) -> list[str]:
        """Every letter and sign that has a reading of its own."""
        parts = self.consonants, self.medials, self.vowels, self.independent, self.finals, self.punctuation
        signs = [sign for part in parts for sign in part.values()]
        carrier = [] if self.carrier in self.consonants.values() else [self.carrier]
        return [sign for sign in (*signs, *carrier, self.virama, self.foreign_h, *self.digits) if sign]

    @property
    def characters(self) -> set[str]:
        """The characters that writing can produce."""
        return set("".join([*self.signs, *self.ligatures.values(), self.number_mark]))


def one_of(characters: Iterable[str]) -> str:
    """A pattern for one character of a set."""
    joined = "".join(sorted(set(characters)))
    return f"[{re.escape(joined)}]" if joined else "(?!)"


def any_of(texts: Iterable[str]) -> str:
    """A pattern that matches the longest of these texts, without backtracking."""
    ordered = sorted(set(filter(None, texts)), key=lambda text: (-len(text), text))
    choices = [re.escape(text) for text in ordered if len(text) > 1]
    single = one_of(text for text in ordered if len(text) == 1)
    return f"(?>{'|'.join(choices)}|{single})" if choices else single


def parse_table(text: str, file: str) -> Table:
    try:
        entries = tomllib.loads(text)
        _check_types(entries)
        table = Table(**entries)
        _check_meaning(table)
    except ValueError as error:
        raise PixlmError(
            f"{file} is not a usable key map: {error}. docs/aksara.md describes the form."
        ) from None
    return table


def _check_types(entries: dict[str, Any]) -> None:
    known = {entry.name: entry for entry in fields(Table)}
    for name, entry in known.items():
        if name not in entries and entry.default is entry.default_factory is MISSING:
            raise ValueError(f"it has no `{name}`")
    for name, value in entries.items():
        if name not in known:
            raise ValueError(f"`{name}` is none of {', '.join(known)}")
        kind: Any = get_origin(known[name].type) or known[name].type
        if not isinstance(value, kind):
            wanted = {str: "text in quotes", bool: "true or false", dict: f"a section, [{name}]"}
            raise ValueError(f"`{name}` must be {wanted[kind]}")
        for key, item in value.items() if isinstance(value, dict) else ():
            if not key or not isinstance(item, str) or " " in key:
                raise ValueError(f"[{name}] must map text without spaces to text, unlike {key!r}")


def _check_meaning(table: Table) -> None:
    letters = table.consonants, table.medials, table.independent, table.finals, table.punctuation
    keys = [key for part in (*letters, table.after_virama) for key in part.values()]
    if not table.virama or not table.consonants or not all(keys):
        raise ValueError("the virama, the consonants and every sign but the inherent vowel need a key")
    if list(table.vowels.values()).count("") != 1:
        raise ValueError('exactly one of [vowels] must be the inherent one, as in a = ""')
    if not table.carrier and (lacking := [vowel for vowel in table.vowels if vowel not in table.independent]):
        raise ValueError(f"with no `carrier`, [independent] must also hold {', '.join(lacking)}")
    if strays := [sound for sound in (*table.medials, *table.finals) if sound not in table.consonants]:
        raise ValueError(f"{strays[0]!r} is a medial or a final, so it must also be in [consonants]")
    rules_for_h = table.foreign_h or table.doubles_h or table.h_between_like_vowels
    if rules_for_h and table.carrier != table.consonants.get("h"):
        raise ValueError("the settings for h need the consonant h as the `carrier`")
    if len(table.digits) not in (0, 10):
        raise ValueError("`digits` must hold the ten keys for 0 to 9")
    signs = [*table.signs, *table.ligatures.values()]
    if twice := [sign for sign in signs if signs.count(sign) > 1]:
        raise ValueError(f"the key {twice[0]!r} has two meanings (a second Latin form goes in [spellings])")
    sounds = [*table.consonants, *table.vowels]
    if odd := [sound for sound in (*sounds, *table.spellings, *table.diacritics) if sound != sound.lower()]:
        raise ValueError(f"the Latin side must be in lower case, unlike {odd[0]!r}")
    if both := set(table.consonants) & set(table.vowels):
        raise ValueError(f"{min(both)!r} is both a consonant and a vowel")
    for name, section in (("spellings", table.spellings), ("diacritics", table.diacritics)):
        for spelling, usual in section.items():
            if not re.fullmatch(f"{any_of(sounds)}*", usual):
                raise ValueError(f"[{name}] turns {spelling!r} into {usual!r}, which has no letters here")
