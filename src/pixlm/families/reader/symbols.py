"""Text as the symbols that a reader outputs, in the order in which they stand on the page.

A symbol is a character, or a virama with the consonant that it stacks, since print shows those as one shape.
Unicode stores a vowel sign after its consonant even where it is printed to the left. Here it comes first.
All of this follows from Unicode's Indic properties, and leaves other scripts as they are.
"""

from collections.abc import Iterable

import regex

from pixlm.text.normalization import normalize

VIRAMA = r"[\p{InSC=Virama}\p{InSC=Invisible_Stacker}]"
_STACKED = rf"{VIRAMA}\p{{L}}"
_LEFT = r"[\p{InPC=Left}&&\p{InSC=Vowel_Dependent}]"
# What Unicode puts before a vowel sign: a letter, and all that modifies it or is stacked under it.
_CONSONANTS = (
    rf"\p{{L}}(?:{_STACKED}|[\p{{InSC=Nukta}}\p{{InSC=Consonant_Medial}}\p{{InSC=Consonant_Subjoined}}])*+"
)
_STORED_ORDER = regex.compile(rf"({_CONSONANTS})({_LEFT}+)", regex.V1)
_PRINTED_ORDER = regex.compile(rf"({_LEFT}+)({_CONSONANTS})", regex.V1)
_SYMBOL = regex.compile(rf"{_STACKED}|\P{{Cf}}")
_CLUSTER = regex.compile(rf"\P{{M}}(?:{_STACKED}|[\p{{M}}\u200c\u200d])*")
_VIRAMA = regex.compile(VIRAMA)
# Only vowel signs are taken apart. A letter such as é is one shape to learn.
_SPLIT_VOWEL = regex.compile(r"[\p{M}&&\p{dt=Canonical}]", regex.V1)
_NON_JOINER = "\u200c"


def clusters_of(text: str) -> list[str]:
    """The parts between which a line may end: each letter with all that is attached to it."""
    return _CLUSTER.findall(text)


def to_symbols(text: str) -> list[str]:
    parts = _SPLIT_VOWEL.sub(lambda vowel: normalize("NFD", vowel[0]), normalize("NFC", text))
    return _SYMBOL.findall(_STORED_ORDER.sub(r"\2\1", parts))


def from_symbols(symbols: Iterable[str]) -> str:
    parts = [""]
    for symbol in symbols:
        # A virama that was seen by itself must not stack the next letter.
        if _VIRAMA.fullmatch(parts[-1]) and (symbol[0].isalpha() or regex.match(_LEFT, symbol, regex.V1)):
            parts.append(_NON_JOINER)
        parts.append(symbol)
    return normalize("NFC", " ".join(_PRINTED_ORDER.sub(r"\2\1", "".join(parts)).split()))


def symbols_of(characters: set[str]) -> set[str]:
    """Every symbol that a text in these characters can have."""
    viramas, letters = filter(_VIRAMA.fullmatch, characters), [*filter(str.isalpha, characters)]
    stacked = {virama + letter for virama in viramas for letter in letters}
    return stacked.union(*map(to_symbols, characters))
