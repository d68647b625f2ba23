"""The fonts that a checkpoint names without carrying them, and what takes their place when it is loaded.

A model's own text never needs them. Other text is rendered as it was when the model was saved if the same
files are installed, and otherwise with a warning.
"""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pixlm.render import installed
from pixlm.render._kernels.characters import NO_FONT
from pixlm.render.fonts import Font, FontList, first_fonts, open_font
from pixlm.text.scripts import CODE_POINTS

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LeftOut:
    """An entry of `left_out_fonts` in a saved renderer."""

    name: str
    sha256: str
    size: int
    # Its place among all the fonts, and whether the checkpoint carries a subset of it for that place.
    position: int
    has_subset: bool
    # Those for which it was the first choice, as hexadecimal ranges such as "f00-f47 f49-f6c".
    characters: str

    @classmethod
    def of(cls, fonts: tuple[Font, ...], position: int, has_subset: bool) -> "LeftOut":
        font = fonts[position]
        codes = np.sort(font.code_points())
        codes = codes[first_fonts(fonts, codes) == position]
        runs = np.split(codes, np.flatnonzero(np.diff(codes) > 1) + 1)
        characters = " ".join(f"{run[0]:x}-{run[-1]:x}" for run in runs if len(run))
        return cls(font.path.name, font.sha256, len(font.data), position, has_subset, characters)

    @cached_property
    def codes(self) -> NDArray[np.int64]:
        ends = [int(end, 16) for end in self.characters.replace("-", " ").split()]
        spans = (
            range(CODE_POINTS)[first : last + 1] for first, last in zip(ends[::2], ends[1::2], strict=True)
        )
        return np.concatenate([np.arange(0), *(np.arange(span.start, span.stop) for span in spans)])


def installed_copies(wanted: Iterable[tuple[str, int]]) -> Iterator[Path | None]:
    """For each name and size, the default font of this machine that has them, if any."""
    files: dict[str, list[Path]] = {}
    for path in installed.noto_files():
        files.setdefault(path.name, []).append(path)
    for name, size in wanted:
        paths = [installed.downloaded_font()] if name == installed.HUB_FONT else files.get(name, [])
        yield next((path for path in paths if path and path.is_file() and path.stat().st_size == size), None)


class RestoredFonts(FontList):
    """A checkpoint's fonts in their first order, with installed ones for those that it left out.

    A font that is absent is replaced by another for its script, at the end of the list, where it cannot
    change the model's own text.
    """

    _arguments: tuple[Any, ...]
    _in_place: dict[LeftOut, Font | None]
    _entries: list[Any]
    # For each character, the place in `_entries` of a font that has yet to be checked, or 0.
    _unchecked: NDArray[np.uint8]

    def __new__(cls, carried: Sequence[Font], left_out: Sequence[LeftOut]) -> "RestoredFonts":
        by_position: list[Font | None] = list(carried)
        for entry in left_out:
            if not entry.has_subset:
                by_position.insert(entry.position, None)
        # Hashes take a while, so they are compared only when a text needs the font.
        copies = list(installed_copies((entry.name, entry.size) for entry in left_out))
        for entry, path in zip(left_out, copies, strict=True):
            by_position[entry.position] = open_font(path) if path else by_position[entry.position]
        kept = [font for font in by_position if font]
        absent = [entry for entry, path in zip(left_out, copies, strict=True) if not path]
        substitutes = _substitutes(absent, needs_space=all(font.has_space for font in kept))
        self = super().__new__(cls, [*dict.fromkeys([*kept, *substitutes.values()])][:NO_FONT])
        self._arguments = carried, left_out
        self._in_place = {entry: by_position[entry.position] for entry in left_out}
        self._unchecked = np.zeros(CODE_POINTS, np.uint8)
        self._entries = [None, *left_out]
        # A substitute may also have characters that were boxes when the model was saved.
        for entry, font in substitutes.items():
            codes = font.code_points()
            codes = codes[first_fonts(self, codes) >= len(kept)]
            self._unchecked[codes] = self._entries.index(entry)
        for number, (entry, path) in enumerate(zip(left_out, copies, strict=True), 1):
            subset = None if path else by_position[entry.position]
            self._unchecked[np.setdiff1d(entry.codes, subset.code_points()) if subset else entry.codes] = (
                number
            )
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return RestoredFonts, self._arguments

    def check(self, codes: NDArray[np.uint32]) -> None:
        numbers = self._unchecked.take(codes)
        for number in np.unique(numbers[numbers > 0]) if numbers.any() else ():
            entry, code = self._entries[number], int(codes[np.argmax(numbers == number)])
            self._unchecked[self._unchecked == number] = 0
            if (font := self._in_place[entry]) and font.sha256 == entry.sha256:
                continue
            if (now := int(first_fonts(self, np.array([code]))[0])) == NO_FONT:
                outcome = (
                    f"as boxes. To get a font, {installed.how_to_install(installed.families_for([code]))}"
                )
            else:
                outcome = f"with {self[now].path}, so answers for them may differ between machines"
            log.warning(
                "This text has characters, such as U+%04X, that the model's own text lacked. Their font, %s "
                "with SHA-256 %.12s, is neither in the checkpoint nor installed. They are drawn %s.",
                *(code, entry.name, entry.sha256, outcome),
            )


def _substitutes(absent: list[LeftOut], needs_space: bool) -> dict[LeftOut, Font]:
    """For each absent font, the default font of this machine that has most of its characters."""
    if not absent:
        return {}
    local = map(open_font, filter(None, [*installed.installed_noto(), installed.downloaded_font()]))
    # One font without a space changes which font every space is taken from.
    fonts = tuple(font for font in local if font.has_space or not needs_space)
    found = {}
    for entry in absent if fonts else ():
        votes = np.bincount(first_fonts(fonts, entry.codes), minlength=NO_FONT)[:NO_FONT]
        if votes.any():
            found[entry] = fonts[votes.argmax()]
    return found
