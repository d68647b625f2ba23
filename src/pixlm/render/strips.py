"""A renderer's inputs, and its results: strips of patches."""

import numbers
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import NDArray

from pixlm.errors import PixlmError
from pixlm.render._kernels import planning
from pixlm.render._kernels.state import Codes, Integers
from pixlm.render.pictures import Grey, data_uri, png, side_by_side, stacked
from pixlm.text.scripts import code_points

if TYPE_CHECKING:
    from torch import Tensor

Input = str | tuple[str, str] | list[str]
# Offsets into the text are 32-bit, and the kernels' working arrays have an entry for each character.
MAX_CHARACTERS = 1 << 27
_NOTEBOOK_STRIPS, _NOTEBOOK_ZOOM = 32, 2


@dataclass(eq=False)
class Strip:
    """One rendered input: a row of square patches, ending in a black one."""

    patches: Grey = field(repr=False)  # [num_text_patches + 1, patch, patch]
    num_text_patches: int
    word_starts: list[int] | None  # for a word list: each word's first patch, and then num_text_patches
    truncated: int  # characters that did not fit
    missing: int  # characters with no glyph, rendered as boxes
    broken: int  # dotted circles that HarfBuzz put under marks that have no base letter
    input: Input
    _find_offsets: Callable[[Input], Integers] = field(repr=False)

    @property
    def pixels(self) -> Grey:
        """The strip as one image: [patch, patch * (num_text_patches + 1)], with white as 255."""
        return side_by_side(self.patches)

    @cached_property
    def offsets(self) -> Integers:
        """For each text patch, the (start, end) of the characters in it; (0, 0) if there are none.

        They count code points: of the text, of each text of a pair, or of the words joined by spaces.
        """
        return self._find_offsets(self.input)

    def png(self) -> bytes:
        return png(self.pixels)

    _repr_png_ = png

    def _repr_html_(self) -> str:
        return _as_html(self.pixels)


@dataclass(eq=False, repr=False)
class StripBatch(Sequence[Strip]):
    """Many rendered inputs, whose patches lie end to end in one array. Indexing gives a `Strip`."""

    patches: Grey
    unit_starts: NDArray[np.bool_]  # whether each patch starts a unit; all do, unless the layout has units
    _plan: Integers
    _word_starts: Integers
    _inputs: list[Input]
    _find_offsets: Callable[[Input], Integers]
    _max_patches: int

    @cached_property
    def lengths(self) -> Integers:
        """The number of patches in each strip, including the final black one."""
        return self._plan[:, planning.PATCHES] + 1

    def split(self) -> list[Grey]:
        """The patches of each strip, as views."""
        return np.split(self.patches, np.cumsum(self.lengths))[:-1]

    def padded(self, patches: int | None = None) -> dict[str, "Tensor"]:
        """The batch as PIXEL's and MPIXEL's own classes take it, in float32 tensors.

        `pixel_values` is [strips, 3, patch, patch * patches], from 0 for black to 1 for white.
        `attention_mask` is [strips, patches], with 1 for the text and its black patch.

        Args:
            patches: The length of every strip once padded. By default, the renderer's `max_patches`.
        """
        import torch

        count, longest = self._max_patches if patches is None else patches, self.lengths.max(initial=1)
        if not isinstance(count, numbers.Integral) or count < longest:
            raise PixlmError(
                f"Strips of up to {longest} patches cannot be padded to {count!r}. Give at least {longest}, "
                "or render with a lower max_patches."
            )
        attended, size = np.arange(count) < self.lengths[:, None], self.patches.shape[1]
        grey = np.full((len(self), size, count, size), 255, dtype=np.uint8)
        grey.transpose(0, 2, 1, 3)[attended] = self.patches
        # numpy asks the system for huge pages and torch does not, so this is far quicker to fill.
        pixels = np.empty((len(self), 3, size, count * size), np.float32)
        np.divide(grey.reshape(len(self), 1, size, count * size), np.float32(255), out=pixels)
        return {
            "pixel_values": torch.from_numpy(pixels),
            "attention_mask": torch.from_numpy(attended).float(),
        }

    @property
    def truncated(self) -> Integers:
        return self._plan[:, planning.TRUNCATED].copy()

    @property
    def missing(self) -> Integers:
        return self._plan[:, planning.MISSING_GLYPHS].copy()

    @property
    def broken(self) -> Integers:
        return self._plan[:, planning.BROKEN_CLUSTERS].copy()

    @cached_property
    def first_patches(self) -> Integers:
        """The index in `patches` of every word of every word list. A truncated word gets the black patch."""
        part_counts = self._plan[:, planning.END_PART] - self._plan[:, planning.FIRST_PART]
        owners = np.repeat(np.arange(len(self)), part_counts)
        words = np.flatnonzero(self._plan[owners, planning.KIND] == planning.WORDS)
        return self._strip_starts[owners[words]] + self._word_starts[words]

    @cached_property
    def _strip_starts(self) -> Integers:
        return np.cumsum(self.lengths) - self.lengths

    def __repr__(self) -> str:
        return f"StripBatch({len(self):,} strips, {len(self.patches):,} patches)"

    def _preview(self) -> Grey:
        return stacked([strip.pixels for strip in self[:_NOTEBOOK_STRIPS]])

    def _repr_png_(self) -> bytes | None:
        return png(self._preview()) if self else None

    def _repr_html_(self) -> str | None:
        return _as_html(self._preview()) if self else None

    def __len__(self) -> int:
        return len(self._inputs)

    @overload
    def __getitem__(self, index: int) -> Strip: ...
    @overload
    def __getitem__(self, index: slice) -> list[Strip]: ...
    def __getitem__(self, index: int | slice) -> Strip | list[Strip]:
        if isinstance(index, slice):
            return [self[number] for number in range(len(self))[index]]
        kind, first_part, end_part, count, truncated, missing, broken, *_ = self._plan[index].tolist()
        first = self._strip_starts[index] if index else 0
        starts = [*self._word_starts[first_part:end_part].tolist(), count] if kind == planning.WORDS else None
        patches, item = self.patches[first : first + count + 1], self._inputs[index]
        return Strip(patches, count, starts, truncated, missing, broken, item, self._find_offsets)


def _as_html(pixels: Grey) -> str:
    """An enlarged image for a notebook, which would blur a plain PNG and shrink a long one to fit."""
    return (
        '<div style="overflow-x: auto"><img alt="rendered text" '
        f'style="height: {_NOTEBOOK_ZOOM * len(pixels)}px; max-width: none; image-rendering: pixelated" '
        f'src="{data_uri(png(pixels))}"></div>'
    )


def check_length(characters: int) -> None:
    if characters > MAX_CHARACTERS:
        raise PixlmError(f"{characters:,} characters are too many at once. Pass at most {MAX_CHARACTERS:,}.")


def join(parts: Sequence[str]) -> tuple[Codes, Integers]:
    """The code points of the texts with a space after each, and the offsets of their starts and the end."""
    if wrong := [kind.__name__ for kind in set(map(type, parts)) if not issubclass(kind, str)]:
        raise PixlmError(f"Text must be a str, not {min(wrong)}. Decode or convert it first.")
    bounds = np.zeros(len(parts) + 1, dtype=np.int64)
    np.cumsum(np.fromiter(map(len, parts), dtype=np.int64, count=len(parts)) + 1, out=bounds[1:])
    check_length(bounds[-1])
    return code_points(" ".join(parts) + " "), bounds


def flatten(inputs: list[Any]) -> tuple[Codes, Integers, Integers]:
    """`join` for all the texts and words of the inputs, and a plan that says which belong to which input."""
    plan = np.zeros((len(inputs), planning.PLAN_COLUMNS), dtype=np.int64)
    parts, counts = inputs, np.ones(len(inputs), dtype=np.int64)
    if not set(map(type, inputs)) <= {str}:
        parts = []
        for index, item in enumerate(inputs):
            if isinstance(item, tuple) and len(item) != 2:
                raise PixlmError(
                    f"A tuple is a pair of texts, but this one has {len(item)}. Give words as a list."
                )
            if isinstance(item, tuple | list):
                plan[index, planning.KIND] = planning.PAIR if isinstance(item, tuple) else planning.WORDS
                counts[index] = len(item)
                parts += item
            else:
                parts.append(item)
    plan[:, planning.END_PART] = ends = counts.cumsum()
    plan[:, planning.FIRST_PART] = ends - counts
    return *join(parts), plan


def patch_offsets(glyphs: NDArray[Any], bounds: Integers, row: Integers, size: int) -> Integers:
    """`Strip.offsets` for one input, from its placed glyphs and its row of the plan."""
    ends = [bounds[-1] - 1 - row[planning.TRUNCATED]]
    if is_pair := row[planning.KIND] == planning.PAIR:
        ends = [bounds[1] - 1 - row[planning.FIRST_TRUNCATED], ends[0] + row[planning.FIRST_TRUNCATED]]
    glyphs = glyphs[glyphs["advance"] > 0]  # marks belong to the patches of their base
    edges = np.unique(np.concatenate([glyphs["char"], ends, [bounds[-1]]]))
    spans = np.column_stack([glyphs["char"], edges[np.searchsorted(edges, glyphs["char"], side="right")]])
    if is_pair:
        spans[glyphs["char"] >= bounds[1]] -= bounds[1]
    offsets = np.zeros((row[planning.PATCHES], 2), dtype=np.int64)
    for (x, advance), (start, end) in zip(glyphs[["x", "advance"]].tolist(), spans.tolist(), strict=True):
        for span in offsets[max(x, 0) // size : max(x + advance - 1, 0) // size + 1]:
            span[:] = min(span[0], start) if span[1] else start, max(span[1], end)
    return offsets
