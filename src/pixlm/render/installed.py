"""The Noto fonts on this machine: where they are, which are the default, and how to get more."""

import logging
import os
import sys
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

import regex

from pixlm.errors import PixlmError
from pixlm.text.scripts import NEUTRAL_SCRIPTS, SCRIPTS, script_name, script_table

log = logging.getLogger(__name__)

HUB_REPOSITORY, HUB_FONT = "Team-PIXEL/pixel-base", "GoNotoCurrent.ttf"
FONT_FOLDERS = (
    "/usr/share/fonts",
    "/usr/local/share/fonts",
    "~/.local/share/fonts",
    "~/.fonts",
    "/Library/Fonts",
    "/System/Library/Fonts",
    "~/Library/Fonts",
    f"{os.environ.get('WINDIR', '/mnt/c/Windows')}/Fonts",
    "~/AppData/Local/Microsoft/Windows/Fonts",
)
# An installation of Noto that lacks one of these families is incomplete, and gets `HUB_FONT` as a fallback.
_MAIN_SCRIPTS = ("Arab", "Beng", "Hani", "Deva", "Ethi", "Java", "Khmr", "Mymr", "Taml", "Thai", "Tibt")
_SANS, _CJK, _EMOJI = "Noto Sans", "Noto Sans CJK", "Noto Emoji"
_SERIF_ONLY = ("Ahom", "Diak", "Dogr", "Kits", "Maka", "Ougr", "Tang", "Tibt", "Toto", "Yezi")
# The scripts whose font is not simply named after them.
_FAMILIES = {
    **dict.fromkeys(("Latn", "Grek", "Cyrl"), _SANS),
    **dict.fromkeys(("Hani", "Hira", "Kana", "Hang", "Bopo"), _CJK),
    **dict.fromkeys(("Merc", "Mero"), "Noto Sans Meroitic"),
    **{script: f"Noto Serif {script_name(script)}" for script in _SERIF_ONLY},
    "Brai": "Noto Sans Symbols 2",
    "Hmnp": "Noto Serif NP Hmong",
    "Nkoo": "Noto Sans NKo",
}
_MOST_NAMED = 3
_PRIVATE_USE_ADVICE = (
    "Private-use characters are in no Noto font, and often come from a legacy encoding: give the font that "
    "the text was typed in with --font, or convert the text to Unicode."
)


@cache
def default_fonts() -> tuple[Path, ...]:
    """One installed Noto face for each script, followed by PIXEL's font if a major script has none."""
    installed = installed_noto()
    names = " ".join(path.name.lower() for path in installed).replace("sanssc", "sanscjk")
    absent = [family for family in map(family_for, _MAIN_SCRIPTS) if family.split()[-1].lower() not in names]
    if not absent:
        return installed
    from huggingface_hub import hf_hub_download

    problem = f"These fonts are not installed: {', '.join(absent if installed else [_SANS])}"
    log.info("%s. So %s from the hub's %s is used.", problem, HUB_FONT, HUB_REPOSITORY)
    try:
        return (*installed, downloaded_font() or Path(hf_hub_download(HUB_REPOSITORY, HUB_FONT)))
    except Exception as error:  # the hub's client raises the errors of whichever HTTP library it uses
        message = (
            f"{problem}. {HUB_FONT} could not be downloaded from the Hugging Face hub either. "
            f"Pass --font FILE, or {how_to_install(absent)}."
        )
        if not installed:
            raise PixlmError(message) from error
    # Other scripts still render, and a text that the fonts do not cover is refused for its missing glyphs.
    log.warning("%s", message)
    return installed


def downloaded_font() -> Path | None:
    """PIXEL's font, if it is in the hub's cache."""
    from huggingface_hub import try_to_load_from_cache

    cached = try_to_load_from_cache(HUB_REPOSITORY, HUB_FONT)
    return Path(cached) if isinstance(cached, str) else None


def noto_files() -> Iterator[Path]:
    for folder in FONT_FOLDERS:
        yield from sorted(Path(folder).expanduser().rglob("Noto*.[ot]t[fc]"))


def installed_noto() -> tuple[Path, ...]:
    """Noto Sans, CJK, the scripts and then the symbols, in an order that is the same on every machine."""
    found: dict[str, Path] = {}
    for path in noto_files():
        family, _, variant = path.stem.lower().partition("[")[0].partition("-")
        if variant in ("regular", "vf", "") or variant.startswith("variablefont"):
            found.setdefault(family, path)
    if "notosans" not in found:
        return ()
    # Grantha's font has Tamil letters too, so it must come after Tamil's.
    scripts = sorted(script_name(script).replace(" ", "").lower() for script in SCRIPTS if script != "Gran")
    extras = ("grantha", "meroitic", "tamilsupplement", "symbols", "symbols2", "math")
    choices = [["notosans"], ["notosanscjk", "notosanscjksc", "notosanssc"]]
    choices += [[f"notosans{name}", f"notoserif{name}"] for name in (*scripts, *extras)]
    choices += [["notoemoji"], ["notomusic"]]
    picks = (next((found[family] for family in families if family in found), None) for families in choices)
    return tuple(path for path in picks if path)


def family_for(script: str) -> str:
    """The name of Noto's font for a script."""
    return _FAMILIES.get(script, f"{_SANS} {script_name(script)}")


def families_for(codes: Iterable[int]) -> list[str]:
    """The Noto fonts that have most of these characters, where their script shows that."""
    families: Counter[str] = Counter()
    for code in codes:
        if (script := SCRIPTS[script_table()[code]]) not in NEUTRAL_SCRIPTS:
            families[family_for(script)] += 1
        elif regex.match(r"\p{Emoji_Presentation}", chr(code)):
            families[_EMOJI] += 1
    return [family for family, _ in families.most_common(_MOST_NAMED)]


def font_advice(codes: Iterable[int]) -> str:
    """Which fonts have these characters that lack a glyph, and how to get them here."""
    codes, sentences = list(codes), []
    standard = [code for code in codes if unicodedata.category(chr(code)) != "Co"]
    if families := families_for(standard):
        sentences.append(f"Add {' and '.join(families)} with --font, or {how_to_install(families)}.")
    elif standard:
        sentences.append("Add a font that has them with --font.")
    if len(standard) < len(codes):
        sentences.append(_PRIVATE_USE_ADVICE)
    return " ".join(sentences)


def how_to_install(families: list[str]) -> str:
    """What to do on this operating system, as the end of a sentence."""
    # Without Noto Sans, the other installed fonts are not used.
    if not families or not installed_noto():
        families = [*dict.fromkeys([_SANS, *families])]
    names = ", ".join("Noto Sans SC" if family == _CJK else family for family in families)
    download = f"download {names} from https://fonts.google.com/noto"
    if sys.platform == "win32":
        return f"{download}, unpack it, right-click each .ttf file and choose Install"
    if sys.platform == "darwin":
        casks = " ".join(f"font-{family.lower().replace(' ', '-')}" for family in families)
        return f"run `brew install --cask {casks}`"
    packages = " ".join(dict.fromkeys(f"fonts-noto-{'cjk' if each == _CJK else 'core'}" for each in families))
    # Debian's emoji font has only colour bitmaps, which pixlm does not render.
    apt = "" if families == [_EMOJI] else f"run `sudo apt install {packages}` (Debian, Ubuntu), or "
    return f"{apt}{download} into ~/.local/share/fonts"
