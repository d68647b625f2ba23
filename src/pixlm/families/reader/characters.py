"""Which script, typefaces and characters a reader learns, given the counts of its text's characters."""

import logging
from collections import Counter
from pathlib import Path

import regex
from fontTools.unicodedata import script as script_of
from fontTools.unicodedata import script_horizontal_direction

from pixlm.errors import PixlmError
from pixlm.families.reader.typeface import Typeface
from pixlm.nn.base import Fonts
from pixlm.render.fonts import Font, open_font, open_fonts
from pixlm.render.installed import FONT_FOLDERS, font_advice
from pixlm.text.aksara import detect_script
from pixlm.text.paths import some
from pixlm.text.scripts import NEUTRAL_SCRIPTS, from_code_points, script_name

log = logging.getLogger(__name__)

# A typeface must have this share of the text's letters and marks.
_LEAST_COVERED = 0.9
# A script with more characters than this, such as Latin or Han, is learned only as far as the text uses it.
_LARGEST_WHOLE_SCRIPT = 600
# Digits and punctuation that the script shares with others are learned if they are this common.
_LEAST_SHARE = 2e-5
_MOST_INSTALLED, _LARGEST_FONT_OF_ONE_SCRIPT = 24, 2000
_FONT_ENDINGS = (".ttf", ".otf", ".ttc")


def main_script(counts: Counter[str]) -> str:
    scripts: Counter[str] = Counter()
    for character in filter(str.isalpha, counts):
        if (script := script_of(character)) not in NEUTRAL_SCRIPTS:
            scripts[script] += counts[character]
    if not scripts:
        raise PixlmError("The corpus has no letters. Give text in the script that is to be read.")
    script = scripts.most_common(1)[0][0]
    if script_horizontal_direction(script, "LTR") == "RTL":
        raise PixlmError(
            f"{script_name(script)} is written from right to left, and a reader reads only the other way. "
            "Use another tool, such as Tesseract or Kraken."
        )
    return script


def open_typefaces(given: Fonts, script: str, counts: Counter[str]) -> list[Typeface]:
    """The given fonts, each of which must cover the script, or else the installed ones that do."""
    own = Counter({each: count for each, count in counts.items() if script_of(each) == script})

    def covers(font: Font) -> bool:
        present = set(font.code_points().tolist())
        return (
            sum(count for each, count in own.items() if ord(each) in present) >= _LEAST_COVERED * own.total()
        )

    name = script_name(script)
    if given:
        fonts = list(open_fonts(given))
        if lacking := [font.path.name for font in fonts if not covers(font)]:
            raise PixlmError(
                f"The text is in {name}, which {some(lacking)} cannot print. A reader learns each font as a "
                "typeface, so give only fonts of that script."
            )
    else:
        fonts = list({font.sha256: font for font in filter(covers, _installed_fonts())}.values())
        if not fonts:
            raise PixlmError(f"No installed font has the {name} script. {font_advice(map(ord, own))}")
        fonts = fonts[:: -(-len(fonts) // _MOST_INSTALLED)]
    log.info("The reader learns %s in %s.", name, some([font.path.name for font in fonts], 8))
    letters = {each: count for each, count in own.items() if each.isalpha()}
    return [Typeface(font, letters) for font in fonts]


def refuse_forgotten_script(given: Fonts) -> None:
    """For Latin text with no rules. Fonts made for another script show that one was meant to be named."""
    for font in open_fonts(given) if given else ():
        characters = from_code_points(font.code_points())
        if len(characters) < _LARGEST_FONT_OF_ONE_SCRIPT and (script := detect_script([characters])):
            raise PixlmError(
                f"The text is in Latin letters, and {font.path.name} is made for another script. To write "
                f"the text in that, add --script {script.name}."
            )
    log.warning("The text is in Latin letters, and so is the print that this reader learns. See --script.")


def _installed_fonts() -> list[Font]:
    fonts = []
    for folder in FONT_FOLDERS:
        for path in sorted(Path(folder).expanduser().rglob("*")):
            try:
                fonts += [open_font(path)] if path.suffix.lower() in _FONT_ENDINGS else []
            except PixlmError as error:
                log.info("%s", error)
    return fonts


def choose_characters(typefaces: list[Typeface], script: str, counts: Counter[str]) -> set[str]:
    """All of the script that the typefaces have, and the common digits and punctuation of the text."""
    drawn = set().union(*(typeface.characters for typeface in typefaces))
    own = set(regex.findall(rf"[\p{{sc={script}}}--\p{{C}}]", "".join(drawn), flags=regex.V1))
    if len(own) > _LARGEST_WHOLE_SCRIPT or script == "Latn":
        own &= counts.keys()
    least = _LEAST_SHARE * counts.total()
    shared = {
        each for each in drawn & counts.keys() if script_of(each) in NEUTRAL_SCRIPTS and counts[each] >= least
    }
    # Signs that a few scripts share, such as the danda, are not given to any one of them.
    shared.update(
        regex.findall(
            rf"[\p{{scx={script}}}&&\p{{sc=Zyyy}}&&[\u0800-\u1fff\ua800-\uabff]]",
            "".join(drawn),
            flags=regex.V1,
        )
    )
    return {each for each in own | shared if each.isprintable() and each != " "}
