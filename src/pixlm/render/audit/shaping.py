"""Finding fonts that have a script's letters but lack the rules that combine them.

Such a font renders no boxes, so nothing else in the audit notices that its text looks unlike real writing.
"""

from dataclasses import dataclass
from itertools import product

import regex

from pixlm.render.fonts import Font, open_fonts
from pixlm.render.renderer import Renderer
from pixlm.text.scripts import SCRIPTS, script_name, script_table

# What a font should form, the characters that call for it, and the letters that take part.
_RULES = (
    ("conjuncts", r"[\p{InSC=Virama}\p{InSC=Invisible_Stacker}]", r"\p{InSC=Consonant}"),
    ("stacks", r"(?=\p{Tibetan})\p{InSC=Consonant_Subjoined}", r"\p{InSC=Consonant}"),
    ("joined letters", r"(?=\p{L})\p{Joining_Type=Dual_Joining}", r"\p{Joining_Type=Dual_Joining}"),
)


@dataclass(frozen=True)
class UnshapedScript:
    """A script of the corpus whose font forms none of its conjuncts, stacks or joined letters."""

    script: str
    font: str
    lacks: str

    def __str__(self) -> str:
        return (
            f"The font {self.font} forms no {self.lacks} in {script_name(self.script)}, so the text does not "
            "look as it is written. Give a font with OpenType shaping rules for this script with --font."
        )


def unshaped_scripts(characters: str, renderer: Renderer) -> list[UnshapedScript]:
    """Test the font of each script that needs shaping. `characters` holds the corpus's distinct ones."""
    fonts, scripts, found = open_fonts(renderer.fonts), script_table(), []
    for lacks, trigger, letter in _RULES:
        needs: dict[tuple[int, Font], list[str]] = {}
        for char in regex.findall(trigger, characters):
            if font := next((font for font in fonts if font.glyphs_of([ord(char)])), None):
                needs.setdefault((scripts[ord(char)], font), []).append(char)
        for (script, font), triggers in needs.items():
            codes = font.code_points()
            # HarfBuzz splits precomposed letters in some contexts, which would look like a font's rule.
            alphabet = regex.sub(r"\P{NFD_QC=Y}", "", "".join(map(chr, codes[scripts[codes] == script])))
            letters = regex.findall(letter, alphabet)
            # All of the font's letters are tried, since a short corpus may hold no pair that combines.
            if lacks == "conjuncts":  # Sinhala asks for a conjunct with a zero-width joiner
                pairs = product(map("".join, product(letters, triggers, ("", "\u200d"))), letters)
            else:
                pairs = product(letters, regex.findall(trigger, alphabet))
            if letters and not any(_combines(font, *pair) for pair in pairs):
                found.append(UnshapedScript(SCRIPTS[script], str(font.path), lacks))
    return found


def _combines(font: Font, first: str, second: str) -> bool:
    """Whether two pieces of text get other glyphs together than apart."""
    return sorted(font.shape(first + second)) != sorted(font.shape(first) + font.shape(second))
