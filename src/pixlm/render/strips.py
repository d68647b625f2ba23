"""What goes into a renderer and what comes out."""

import base64
import os
import weakref
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import NDArray

from pixlm.errors import PixlmError
from pixlm.render._kernels import planning
from pixlm.render._kernels.state import Codes
from pixlm.render.pictures import png, side_by_side, stacked
from pixlm.text.scripts import code_points

if TYPE_CHECKING:
    from pixlm.render.renderer import Renderer

Input = str | tuple[str, str] | list[str]
# Offsets are 32-bit, and scratch arrays are reserved by the character.
MOST_CHARACTERS = 1 << 27
_SHOWN, _ZOOM = 32, 2


def _enlarged(pixels: NDArray[np.uint8]) -> str:
    """HTML, since a notebook would blur a plain picture, and shrink a long one to the page's width."""
    return (
        f'<div style="overflow-x: auto"><img alt="drawn text" style="height: {_ZOOM * len(pixels)}px; '
        'max-width: none; image-rendering: pixelated" '
        f'src="data:image/png;base64,{base64.b64encode(png(pixels)).decode()}"></div>'
    )


@dataclass(eq=False)
class Strip:
    """One drawn input."""

    patches: NDArray[np.uint8] = field(repr=False)  # [num_text_patches + 1, patch, patch]; the last is black
    num_text_patches: int
    word_starts: list[int] | None  # for a word list: each word's first patch, and then num_text_patches
    truncated: int  # characters that did not fit
    missing: int  # characters with no glyph, drawn as boxes
    broken: int  # dotted circles that the shaper put under stray marks
    input: Input
    _renderer: "Renderer" = field(repr=False)

    @property
    def pixels(self) -> NDArray[np.uint8]:
        """The strip as one picture: [patch, patch * (num_text_patches + 1)], white 255."""
        return side_by_side(self.patches)

    @cached_property
    def offsets(self) -> NDArray[np.int64]:
        """For each text patch, the (start, end) of the characters in it; (0, 0) if there are none.

        They count code points: of the text, of each text of a pair, or of the words joined by spaces.
        """
        return self._renderer._offsets(self.input)

    def png(self) -> bytes:
        return png(self.pixels)

    _repr_png_ = png

    def _repr_html_(self) -> str:
        return _enlarged(self.pixels)


class StripBatch(Sequence[Strip]):
    """Drawn inputs, end to end in one array."""

    def __init__(
        self,
        patches: NDArray[np.uint8],
        unit_starts: NDArray[np.bool_],
        plan: NDArray[np.int64],
        word_starts: NDArray[np.int64],
        inputs: list[Input],
        renderer: "Renderer",
    ) -> None:
        self.patches = patches
        # For each patch, whether it opens a unit. Only the aligned layout has units of several patches.
        self.unit_starts = unit_starts
        self._plan, self._word_starts, self._inputs, self._renderer = plan, word_starts, inputs, renderer

    @cached_property
    def lengths(self) -> NDArray[np.int64]:
        """Patches of each strip, its closing black one included."""
        return self._plan[:, planning.PATCHES] + 1

    def split(self) -> list[NDArray[np.uint8]]:
        """The patches of each strip, as views."""
        return np.split(self.patches, np.cumsum(self.lengths))[:-1]

    @property
    def truncated(self) -> NDArray[np.int64]:
        return self._plan[:, planning.TRUNCATED].copy()

    @property
    def missing(self) -> NDArray[np.int64]:
        return self._plan[:, planning.MISSED].copy()

    @property
    def broken(self) -> NDArray[np.int64]:
        return self._plan[:, planning.BREAKS].copy()

    @cached_property
    def first_patches(self) -> NDArray[np.int64]:
        """The index in `patches` of every word of every word list. A word left out has its black patch."""
        owners = np.repeat(
            np.arange(len(self)), self._plan[:, planning.END_PART] - self._plan[:, planning.FIRST_PART]
        )
        words = np.flatnonzero(self._plan[owners, planning.KIND] == planning.WORDS)
        return self._firsts[owners[words]] + self._word_starts[words]

    @cached_property
    def _firsts(self) -> NDArray[np.int64]:
        return np.cumsum(self.lengths) - self.lengths

    def __repr__(self) -> str:
        return f"StripBatch({len(self):,} strips, {len(self.patches):,} patches)"

    def _opening(self) -> NDArray[np.uint8]:
        """A notebook shows the first strips, one under another."""
        return stacked([strip.pixels for strip in self[:_SHOWN]])

    def _repr_png_(self) -> bytes | None:
        return png(self._opening()) if len(self) else None

    def _repr_html_(self) -> str | None:
        return _enlarged(self._opening()) if len(self) else None

    def __len__(self) -> int:
        return len(self._inputs)

    def __iter__(self) -> Iterator[Strip]:
        return map(self.__getitem__, range(len(self)))

    @overload
    def __getitem__(self, index: int) -> Strip: ...
    @overload
    def __getitem__(self, index: slice) -> list[Strip]: ...
    def __getitem__(self, index: int | slice) -> Strip | list[Strip]:
        if isinstance(index, slice):
            return [self[number] for number in range(len(self))[index]]
        kind, first_part, end_part, count, truncated, missing, broken, *_ = self._plan[index].tolist()
        first = self._firsts[index] if index else 0
        starts = [*self._word_starts[first_part:end_part].tolist(), count] if kind == planning.WORDS else None
        patches = self.patches[first : first + count + 1]
        return Strip(patches, count, starts, truncated, missing, broken, self._inputs[index], self._renderer)


def require_few_enough(characters: int) -> None:
    if characters > MOST_CHARACTERS:
        raise PixlmError(f"{characters:,} characters are too many at once. Pass at most {MOST_CHARACTERS:,}.")


def join(parts: Sequence[str]) -> tuple[Codes, NDArray[np.int64]]:
    """The texts as one array with a space after each, and where each starts, with the end."""
    try:
        text = " ".join(parts) + " "
    except TypeError:
        stray = next(part for part in parts if not isinstance(part, str))
        raise PixlmError(
            f"Text must be a str, not {type(stray).__name__}. Decode or convert it first."
        ) from None
    require_few_enough(len(text))
    bounds = np.zeros(len(parts) + 1, dtype=np.int64)
    np.cumsum(np.fromiter(map(len, parts), dtype=np.int64, count=len(parts)) + 1, out=bounds[1:])
    return code_points(text), bounds


def flatten(inputs: list[Any]) -> tuple[Codes, NDArray[np.int64], NDArray[np.int64]]:
    """All the inputs' texts and words joined, and a blank plan that says which are whose."""
    plan = np.zeros((len(inputs), planning.PLAN_COLUMNS), dtype=np.int64)
    if set(map(type, inputs)) <= {str}:
        numbers = np.arange(len(inputs) + 1)
        plan[:, planning.FIRST_PART], plan[:, planning.END_PART] = numbers[:-1], numbers[1:]
        return *join(inputs), plan
    parts: list[str] = []
    rows = []
    for item in inputs:
        if isinstance(item, tuple) and len(item) != 2:
            raise PixlmError(
                f"A tuple is a pair of texts, but this one has {len(item)}. Give words as a list."
            )
        kind = (
            planning.WORDS
            if isinstance(item, list)
            else planning.PAIR
            if isinstance(item, tuple)
            else planning.TEXT
        )
        first = len(parts)
        parts += [item] if kind == planning.TEXT else item
        rows.append((kind, first, len(parts)))
    plan[:, : planning.END_PART + 1] = rows
    return *join(parts), plan


def patch_offsets(
    glyphs: NDArray[Any], bounds: NDArray[Any], row: NDArray[Any], size: int
) -> NDArray[np.int64]:
    """`Strip.offsets` for one planned input."""
    drawn_to = bounds[-1] - 1 - row[planning.TRUNCATED]
    ends = [drawn_to]
    if row[planning.KIND] == planning.PAIR:
        first_text_end = bounds[1] - 1 - row[planning.FIRST_TRUNCATED]
        ends = [first_text_end, drawn_to + row[planning.FIRST_TRUNCATED]]
    glyphs = glyphs[glyphs["advance"] > 0]  # marks belong to the patches of their base
    edges = np.unique(np.concatenate([glyphs["char"], ends, [bounds[-1]]]))
    start, end = glyphs["char"].astype(np.int64), edges[np.searchsorted(edges, glyphs["char"], side="right")]
    offsets = np.zeros((row[planning.PATCHES], 2), dtype=np.int64)
    spans = zip(glyphs["x"].tolist(), glyphs["advance"].tolist(), start.tolist(), end.tolist(), strict=True)
    for x, advance, first, last in spans:
        origin = bounds[1] if len(ends) == 2 and first >= bounds[1] else 0
        for known in offsets[max(x, 0) // size : max(x + advance - 1, 0) // size + 1]:
            known[:] = (
                min(known[0], first - origin) if known[1] else first - origin,
                max(known[1], last - origin),
            )
    return offsets


# The system zeroes fresh pages, which takes as long as drawing on them. So the memory of a batch that
# nobody refers to is kept for the next. Two are kept, since a loop drops a batch after making another.
_spare_memory: deque[NDArray[np.uint8]] = deque(maxlen=2)
_LEAST_REUSED, _MOST_REUSED = 1 << 17, 1 << 26
_MEMORY_BYTES = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def blank_patches(count: int, size: int) -> NDArray[np.uint8]:
    """An array for this many patches, of any content."""
    needed = count * size * size
    if needed > _MEMORY_BYTES:  # the system would promise it, and end the process while it drew
        raise PixlmError(
            f"These strips need {needed / 1e9:,.0f} GB, more than this machine has. Draw fewer at once."
        )
    if not _LEAST_REUSED <= needed <= _MOST_REUSED:
        return np.empty((count, size, size), dtype=np.uint8)
    try:
        memory = _spare_memory.pop()
    except IndexError:
        memory = np.empty(0, dtype=np.uint8)
    if not needed <= len(memory) <= 4 * needed:
        memory = np.empty(needed + needed // 8, dtype=np.uint8)
        memory = memory[-memory.ctypes.data % 64 :]  # so that no vector of the kernel straddles cache lines
    # Behind a memoryview, this array and not `memory` is what every later view keeps alive.
    owner = np.frombuffer(memory.data, dtype=np.uint8, count=needed)
    weakref.finalize(owner, _spare_memory.append, memory).atexit = False
    return owner.reshape(count, size, size)
