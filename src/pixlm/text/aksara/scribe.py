"""Writing Latin text as people and printers spell it, with random choices, for training data.

The rules give one spelling of each word. People also use honorific letters, double a consonant before a
suffix, and leave out spaces. Such customs are listed for each built-in script in `customs/NAME.toml`.
"""

import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from pixlm.text.aksara.script import BUILT_IN, Script, open_script
from pixlm.text.normalization import normalize

if TYPE_CHECKING:
    from numpy.random import Generator

# The shares of lines with no spaces, and with spaces between only some words. The rest have them all.
_UNSPACED = {True: 0.5, False: 0.1}  # by whether the script has conjuncts
_PARTLY_SPACED = 0.15
# A corpus follows a convention, such as marking é, if this share of its lines show it.
_USUAL = 0.1


@dataclass(frozen=True)
class _Custom:
    """In a share of `lines`, a share of the `places` that match `find` are written another way."""

    find: re.Pattern[str]
    # Replacements to choose from, as for `re.sub`: one list for all matches, or a list for each matched text.
    write: list[str] | dict[str, list[str]]
    lines: float
    places: float
    # The custom does not apply to Latin text that matches this.
    unless: re.Pattern[str]

    def apply(self, text: str, rng: "Generator") -> str:
        def replace(found: re.Match[str]) -> str:
            if rng.random() >= self.places:
                return found[0]
            choices = self.write[found[0]] if isinstance(self.write, dict) else self.write
            return found.expand(choices[int(rng.random() * len(choices))])

        return self.find.sub(replace, text)


@cache
def _customs(name: str, side: str) -> list[_Custom]:
    listed = tomllib.loads((Path(__file__).with_name("customs") / f"{name}.toml").read_text(encoding="utf-8"))
    customs = []
    for entry in listed[side]:
        write = entry["write"]
        keys = "|".join(map(re.escape, sorted(write, key=len, reverse=True)))
        find = entry.get("find", "{keys}").replace("{keys}", f"(?:{keys})")
        for short, pattern in listed["patterns"].items():
            find = find.replace(f"{{{short}}}", pattern)
        unless = re.compile(entry.get("unless", "(?!)"))
        customs.append(_Custom(re.compile(find), write, entry["lines"], entry.get("places", 1.0), unless))
    return customs


class Scribe:
    """Writes Latin text in a script, each line in a style of its own.

    `sample` is some lines of the Latin corpus. If they mark é, a plain e is never written as one.
    A key map has no customs, so only its spacing varies.
    """

    def __init__(self, script: Script, sample: Sequence[str] = ()) -> None:
        self.script = script
        is_built_in = script.name in BUILT_IN and script.source == open_script(script.name).source
        self._latin, self._written = (
            [
                custom
                for custom in (_customs(script.name, side) if is_built_in else ())
                if sum(bool(custom.unless.search(line)) for line in sample) <= _USUAL * len(sample)
            ]
            for side in ("latin", "script")
        )

    def write(self, latin: str, rng: "Generator", spaces: bool | None = None) -> str:
        """One way to write a line. `spaces` keeps or drops those between words; by default `rng` decides."""
        text = latin = normalize("NFC", latin.lower())
        for custom in _chosen(self._latin, latin, rng):
            text = custom.apply(text, rng)
        text = self.script.to_script(text)
        for custom in _chosen(self._written, latin, rng):
            text = custom.apply(text, rng)
        draw, unspaced = rng.random(), _UNSPACED[self.script.table.conjuncts]
        if spaces is False or (spaces is None and draw < unspaced):
            return self.script.without_spaces(text)
        if spaces or draw >= unspaced + _PARTLY_SPACED:
            return text
        kept = rng.random()
        phrases = "".join(word + ("\0" if rng.random() < kept else " ") for word in text.split(" "))[:-1]
        return self.script.without_spaces(phrases).replace("\0", " ")


def _chosen(customs: list[_Custom], latin: str, rng: "Generator") -> list[_Custom]:
    draws = zip(customs, rng.random(len(customs)).tolist(), strict=True)
    return [custom for custom, draw in draws if draw < custom.lines and not custom.unless.search(latin)]
