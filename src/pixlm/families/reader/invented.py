"""Made-up clusters, through which a reader meets the letters and marks that its training text lacks."""

from collections.abc import Iterable

import numpy as np
import regex

from pixlm.families.reader.symbols import VIRAMA

_CONSONANT = r"\p{InSC=Consonant}"
_STACKS, _MEDIAL = "stacks", r"[\p{InSC=Consonant_Medial}\p{InSC=Consonant_Subjoined}]"
_NUKTA, _VOWEL = r"\p{InSC=Nukta}", r"\p{InSC=Vowel_Dependent}"
_OTHER_MARK = rf"[\p{{M}}--{_MEDIAL}--{_NUKTA}--{_VOWEL}--\p{{InSC=Invisible_Stacker}}]"
# What may follow a consonant, in Unicode's order, and how often it does.
_SLOTS = ((_NUKTA, 0.08), (_STACKS, 0.35), (_MEDIAL, 0.2), (_VOWEL, 0.55), (_OTHER_MARK, 0.25))


class ClusterInventor:
    """Draws well-formed clusters from a set of characters, with rare and common ones equally likely."""

    def __init__(self, characters: Iterable[str]) -> None:
        text = "".join(sorted(characters))

        def having(pattern: str) -> list[str]:
            return regex.findall(pattern, text, flags=regex.V1)

        self._bases = having(r"[^\p{M}\p{Z}\p{C}]")
        self._consonants = having(_CONSONANT) or having(r"\p{L}")
        # Where a script encodes its stacked consonants, as Tibetan does, its virama stacks nothing.
        self.stacks = [virama + letter for virama in having(VIRAMA) for letter in having(_CONSONANT)]
        slots = ((self.stacks if kind == _STACKS else having(kind), chance) for kind, chance in _SLOTS)
        self._slots = [(choices, chance) for choices, chance in slots if choices]

    def cluster(self, rng: np.random.Generator) -> str:
        bases = self._consonants if self._consonants and rng.random() < 0.5 else self._bases
        cluster = bases[rng.integers(len(bases))]
        if cluster in self._consonants:
            for choices, chance in self._slots:
                if rng.random() < chance:
                    cluster += choices[rng.integers(len(choices))]
        return cluster
