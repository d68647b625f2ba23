"""Varying training pairs: parts of lines, and the spellings and spacing that people use."""

import re
from collections.abc import Sequence

import numpy as np

from pixlm.families.dualgpt.config import DualGPTConfig
from pixlm.text.aksara import Scribe, Script
from pixlm.text.aksara.table import any_of

# Text in the script and in Latin. For pre-training, either may be empty.
Pair = tuple[str, str]
_SAMPLE = 2000
# Long text without spaces is read in pieces that start and end inside words, so some spans do too.
_CUT_WORD_SHARE = 0.25
_NOT_A_LETTER = re.compile(r"\W+")


def evenly(pairs: Sequence[Pair], count: int) -> Sequence[Pair]:
    return pairs[:: 1 + len(pairs) // count]


class Variation:
    """Draws a variant of a pair, as often as a model's `span_share` and `spelling_share` say."""

    def __init__(self, config: DualGPTConfig, script: Script | None, pairs: Sequence[Pair]) -> None:
        self._config, self._scribe = config, None
        if script and config.spelling_share:
            self._scribe = Scribe(script, [latin for _, latin in evenly(pairs, _SAMPLE) if latin])
            vowel = any_of(script.table.vowels)
            self._syllable_end = re.compile(f"{vowel}(?={any_of(script.table.consonants)})")

    def __call__(self, pair: Pair, rng: np.random.Generator) -> Pair:
        written, latin = (text.split() for text in pair)
        if (
            self._scribe
            and rng.random() < self._config.spelling_share
            and _by_rule(self._scribe.script, pair)
        ):
            text = pair[1]
            if span := self._span(len(latin), rng):
                text = self._with_cut_words(latin[span], rng)
            return self._scribe.write(text, rng), text
        span = self._span(len(latin) if len(written) == len(latin) else 0, rng)
        return (" ".join(written[span]), " ".join(latin[span])) if span else pair

    def _span(self, words: int, rng: np.random.Generator) -> slice | None:
        """Sometimes a random run of words, so that the model also learns parts of lines."""
        if rng.random() >= self._config.span_share or not words:
            return None
        most = min(words, self._config.span_words)
        length = 1 + rng.integers(most) if most else int((words + 1) ** rng.random())
        start = rng.integers(words - length + 1)
        return slice(start, start + length)

    def _with_cut_words(self, words: list[str], rng: np.random.Generator) -> str:
        for end in (0, -1):
            cuts = [found.end() for found in self._syllable_end.finditer(words[end])]
            if cuts and rng.random() < _CUT_WORD_SHARE:
                cut = cuts[rng.integers(len(cuts))]
                words[end] = words[end][:cut] if end else words[end][cut:]
        return " ".join(words)


def _by_rule(script: Script, pair: Pair) -> bool:
    """Whether the rules agree with a pair. If not, its Latin may follow conventions that they do not know."""
    written, latin = pair
    ways = (script.to_script(latin, spaces) for spaces in (True, False))
    return bool(written and latin) and _letters(script, written) in (_letters(script, way) for way in ways)


def _letters(script: Script, written: str) -> str:
    return _NOT_A_LETTER.sub("", script.to_latin(written))
