"""Finding a corpus's scripts and language, and from those, which cleaning filters are safe to run."""

import logging
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from pixlm.errors import PixlmError
from pixlm.text.characters import PRIVATE_SCRIPT, CharacterFilter, CodedLines, in_scripts
from pixlm.text.language import SHARED_SCRIPTS, LanguageFilter
from pixlm.text.scripts import NEUTRAL_SCRIPTS, SCRIPTS, script_name, script_table

log = logging.getLogger(__name__)

_WRITING_SYSTEMS = {"Jpan": ("Hani", "Hira", "Kana", "Latn"), "Kore": ("Hang", "Hani", "Latn")}
_SECOND_SCRIPT_SHARE = 1 / 3
# A smaller share is enough for a script that is mixed into another, as kana is into Han.
_MIXED_IN_SHARE = 0.05
_PRIVATE_ALPHABET = 10  # this many different private-use characters suggest a font's own encoding


@dataclass(frozen=True)
class CorpusProfile:
    """The scripts of one corpus, and the filters that were fitted to it."""

    scripts: list[str]
    characters: CharacterFilter
    language: LanguageFilter | None
    idle: dict[str, str]  # the filters that were switched off because they would damage this corpus, and why


def _script_codes(names: Sequence[str]) -> list[str]:
    """ISO 15924 codes for the codes or names that the user typed."""
    known = {spelling.casefold(): (code,) for code in SCRIPTS for spelling in (code, script_name(code))}
    systems = {code.casefold(): parts for code, parts in _WRITING_SYSTEMS.items()}
    systems |= known | {"hans": ("Hani",), "hant": ("Hani",)}
    for name in names:
        if name.casefold() not in systems:
            raise PixlmError(
                f"{name!r} is not a script. Give --script a code or a name, such as Tibt or Tibetan."
            )
    return list(dict.fromkeys(code for name in names for code in systems[name.casefold()]))


def _own_scripts(codes: NDArray[np.intp], counts: NDArray[np.int64]) -> list[str]:
    """The scripts that a corpus is written in, from its code points and their counts."""
    # Scripts are weighed in UTF-8 bytes, since a Han character says more than a Latin letter does.
    weights = counts * (1 + np.searchsorted([0x80, 0x800, 0x10000], codes, side="right"))
    private = in_scripts([PRIVATE_SCRIPT], codes)
    sizes: Counter[str] = Counter()
    for number, weight in zip(script_table()[codes], weights, strict=True):
        if SCRIPTS[number] not in NEUTRAL_SCRIPTS:
            sizes[SCRIPTS[number]] += int(weight)
    sizes += Counter({PRIVATE_SCRIPT: int(weights[private].sum())})
    if not sizes:
        return []
    total, main = sizes.total(), sizes.most_common(1)[0][0]
    scripts = [main, *(script for script, size in sizes.items() if size >= _SECOND_SCRIPT_SHARE * total)]
    if private.sum() >= _PRIVATE_ALPHABET and sizes[PRIVATE_SCRIPT] >= _MIXED_IN_SHARE * total:
        scripts.append(PRIVATE_SCRIPT)
    if main in ("Hani", "Hira", "Kana") and sizes["Hira"] + sizes["Kana"] >= _MIXED_IN_SHARE * total:
        scripts += _WRITING_SYSTEMS["Jpan"]
    if main in ("Hani", "Hang") and sizes["Hang"] >= _MIXED_IN_SHARE * total:
        scripts += _WRITING_SYSTEMS["Kore"]
    return list(dict.fromkeys(scripts))


class Profiler:
    """Fits the chosen filters to corpora. `scripts` and `language` override what it detects."""

    def __init__(
        self,
        filters: Collection[str],
        drawable: NDArray[np.bool_],
        scripts: Sequence[str],
        language: str | None,
    ) -> None:
        self._filters, self._drawable = filters, drawable
        self._scripts = _script_codes(scripts)
        self._language = LanguageFilter.named(language) if language else None

        @lru_cache(maxsize=8)  # a shell's glob can name thousands of files, and most get the same filter
        def character_filter(own: tuple[str, ...], active: frozenset[str], keep_own: bool) -> CharacterFilter:
            return CharacterFilter(own, active, drawable | in_scripts(own) if keep_own else drawable)

        self._character_filter = character_filter

    def __call__(
        self, name: str, codes: NDArray[np.intp], counts: NDArray[np.int64], sample: Sequence[str]
    ) -> CorpusProfile:
        """Profile a corpus from its code points with their counts, and a sample of its lines."""
        own = self._scripts or _own_scripts(codes, counts)
        idle = _harmful_filters(own)
        letters = in_scripts(own, codes)
        lacking = counts[letters & ~self._drawable[codes]].sum() / max(1, counts[letters].sum())
        unfit_fonts = bool(lacking > _MIXED_IN_SHARE)
        if unfit_fonts:
            log.warning(
                "The fonts lack %.0f%% of the letters in %s. They were kept; name their font with --font.",
                *(100 * lacking, name),
            )
        active = frozenset(self._filters) - set(idle)
        characters = self._character_filter(tuple(own), active, unfit_fonts)
        language = self._language
        if language:
            idle.pop("language", None)
        elif "language" in active:
            cleaned, foreign, _ = characters(CodedLines.of(sample))
            language = LanguageFilter.found([line for line in compress(cleaned, ~foreign) if line])
            if not language:
                idle["language"] = "the identifier does not recognise one language in most lines"
        idle = {key: why for key, why in idle.items() if key in self._filters}
        return CorpusProfile(own, characters, language, idle)


def _harmful_filters(own: list[str]) -> dict[str, str]:
    if not own:
        return dict.fromkeys(("latin", "script", "language"), "the text has no letters")
    idle = {}
    if "Latn" in own:
        idle["latin"] = "Latin letters belong to this text"
    if PRIVATE_SCRIPT in own:
        idle["private-use"] = idle["language"] = "the text is font-encoded"
    elif len(own) > 1:
        idle["language"] = "the text mixes scripts"
    elif own[0] not in SHARED_SCRIPTS:
        idle["language"] = "the identifier cannot tell more than the script does"
    return idle
