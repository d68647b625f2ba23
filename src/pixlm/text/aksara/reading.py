"""Script to everyday Latin spelling, a cluster at a time.

A cluster is a letter with all its signs and, in a script with conjuncts, the letters that a virama joins to
it. Unicode's grapheme clusters are not used, because their rules for these scripts change between versions.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from pixlm.text.aksara.table import CACHE_SIZE, Table, any_of
from pixlm.text.aksara.typed import Tidier


class _Cluster(NamedTuple):
    latin: str
    open_vowel: str = ""  # its vowel, unless a final follows it
    carried: str | None = None  # its vowel, if it opens with a carrier that may be sounded


def _inverse(section: dict[str, str]) -> dict[str, str]:
    return {sign: latin for latin, sign in section.items() if sign}


class Reader:
    """Reads the script of a table as Latin. Characters with no rule pass through."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self._consonants = _inverse(table.consonants)
        carrier_sound = self._consonants.get(table.carrier, "")
        self._consonants |= {sign: carrier_sound for sign in (table.carrier, table.foreign_h) if sign}
        self._medials, self._finals = _inverse(table.medials), _inverse(table.finals)
        self._vowels, self._independent = _inverse(table.vowels), _inverse(table.independent)
        digits = dict(zip(table.digits, "0123456789", strict=False))
        self._alone = _inverse(table.punctuation) | digits | self._medials | self._vowels | self._finals
        self._alone[table.virama] = ""

        variants = _inverse(table.ligatures) | table.variants
        # A variant must not be found inside a longer sign, as the tarung would be in taling tarung.
        whole = [sign for sign in table.signs if any(variant in sign for variant in variants)]
        self._variants = {sign: sign for sign in whole} | variants | {sign: sign for sign in table.symbols}
        mark, digit = re.escape(table.number_mark), any_of(table.digits)
        number = f"{mark}({digit}+(?:[.,]{digit}+)*){mark}" if mark else "((?!))"
        self._variant = re.compile(f"{number}|{any_of(self._variants)}")

        letter, virama = any_of(self._consonants), re.escape(table.virama)
        signs = [*self._medials, *self._vowels, *self._finals]
        stack = f"{letter}(?:{virama}{letter})*+" if table.conjuncts else letter
        self._cluster = re.compile(
            f"{any_of(table.symbols)}|{stack}{any_of([*signs, table.virama])}*+"
            f"|{any_of(self._independent)}{any_of(signs)}*+"
            f"|{any_of(self._alone)}|.",
            re.DOTALL,
        )
        self._sign = re.compile(any_of(table.signs))
        self._clusters = lru_cache(CACHE_SIZE)(self._read_cluster)
        self.tidier = Tidier(table)

    def read(self, text: str) -> str:
        return "".join(self.pieces(text))

    def pieces(self, text: str) -> list[str]:
        """The Latin of each cluster. Any other character is a piece by itself."""
        pieces, before = [], ""
        usual = self._variant.sub(lambda found: found[1] or self._variants[found[0]], self.tidier.tidy(text))
        for cluster in self._cluster.findall(usual):
            latin, vowel, carried = self._clusters(cluster)
            pieces.append("h" + latin if carried == before else latin)
            before = vowel
        return pieces

    def _read_cluster(self, cluster: str) -> _Cluster:
        if cluster in self.table.symbols:
            return _Cluster(self.table.symbols[cluster])
        signs = self._sign.findall(cluster)
        letters = [sign for sign in signs if sign in self._consonants]
        if not letters and not (signs and signs[0] in self._independent):
            return _Cluster(self._alone.get(cluster, cluster))
        medial, vowel, final = (
            "".join(kind.get(sign, "") for sign in signs)
            for kind in (self._medials, self._vowels, self._finals)
        )
        if not letters:
            vowel = vowel or self._independent[signs[0]]
        elif not vowel and signs.count(self.table.virama) < len(letters):
            vowel = self.table.inherent
        silent = bool(vowel) and not medial and letters[-1:] == [self.table.carrier]
        onset = "".join(self._consonants[letter] for letter in (letters[:-1] if silent else letters))
        carried = vowel if silent and not onset and self.table.h_between_like_vowels else None
        return _Cluster(onset + medial + vowel + final, "" if final else vowel, carried)
