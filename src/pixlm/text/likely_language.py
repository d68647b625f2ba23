"""Naming the language of a model's training text, for its model card.

The language filter's identifier lacks most of pixlm's languages, and calls Tibetan Dzongkha. So this compares
letter trigrams with those of the sample texts of about 750 languages.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache

import regex

from pixlm.text.samples import samples_in
from pixlm.text.scripts import script_counts

_TEXTS, _CHARACTERS_OF_EACH = 300, 300
# A script counts if this share of the texts is mainly in it.
_LEAST_SHARE = 0.1
# Real text has a cosine of 0.35 to 0.75 with the sample of its own language.
_LEAST_COSINE = 0.3
# A script with no more samples than this all but settles the language.
_FEW_LANGUAGES = 2


def likely_languages(texts: Sequence[str]) -> list[str]:
    """The ISO 639 code of the likeliest language in each main script of the texts, where one is likely."""
    sample = [text[:_CHARACTERS_OF_EACH] for text in texts[:: 1 + len(texts) // _TEXTS]]
    by_script = defaultdict(list)
    for text in sample:
        counts = script_counts(text)
        # Japanese may have more Chinese characters than kana.
        if counts:
            by_script["Hira" if "Hira" in counts else counts.most_common(1)[0][0]].append(text)
    main = {script: own for script, own in by_script.items() if len(own) >= _LEAST_SHARE * len(sample)}
    return sorted({code for script, own in main.items() if (code := _language_of(script, own))})


def _language_of(script: str, texts: list[str]) -> str | None:
    from babel.core import get_global

    trigrams, candidates = _trigrams(texts), _candidates(script)
    cosines = {
        name: sum(weight * trigrams.get(trigram, 0.0) for trigram, weight in theirs.items())
        for name, theirs in candidates.items()
    }
    name = max(cosines, key=cosines.__getitem__, default="")
    if cosines.get(name, 0.0) < _LEAST_COSINE:
        usual = get_global("likely_subtags").get(f"und_{script}", "")
        name = usual if len(candidates) <= _FEW_LANGUAGES else ""
    code = regex.split("[-_]", name)[0]
    return None if code in ("", "und") else code


@cache
def _candidates(script: str) -> dict[str, dict[str, float]]:
    return {sample.id: _trigrams(sample.texts) for sample in samples_in(script)}


def _trigrams(texts: list[str]) -> dict[str, float]:
    """A vector of length 1. Square roots keep the commonest trigrams from deciding alone."""
    words = " ".join(["", *regex.findall(r"[\p{L}\p{M}]+", " ".join(texts).lower()), ""])
    counts = Counter(words[at : at + 3] for at in range(len(words) - 2))
    total = counts.total()
    return {trigram: math.sqrt(count / total) for trigram, count in counts.items()}
