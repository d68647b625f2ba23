"""One pass over a corpus, in bounded memory. All later questions are put to its distinct units."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from pixlm.text.scripts import CODE_POINTS, code_points
from pixlm.text.sources import Line
from pixlm.text.units import distinct_units, unit_spans

CHUNK_CHARACTERS = 1 << 19
MAX_DISTINCT_UNITS = 200_000
MAX_UNIT_CHARACTERS = 64


class Place(NamedTuple):
    file: str
    line: int


class Chunk:
    """Neighbouring lines of one file, joined so that compiled code sees them at once."""

    def __init__(self, lines: list[Line]) -> None:
        self.lines = lines
        self.file = lines[0].file
        self.text = "\n".join(line.text for line in lines)
        self._ends = list(accumulate(len(line.text) + 1 for line in lines))

    def place(self, offset: int) -> Place:
        return Place(self.file, self.lines[bisect_right(self._ends, offset)].number)


def chunks(lines: Iterable[Line]) -> Iterator[Chunk]:
    held: list[Line] = []
    size = 0
    for line in lines:
        for piece in (line,) if len(line.text) <= CHUNK_CHARACTERS else _pieces(line):
            if held and (size >= CHUNK_CHARACTERS or piece.file != held[0].file):
                yield Chunk(held)
                held, size = [], 0
            held.append(piece)
            size += len(piece.text) + 1
    if held:
        yield Chunk(held)


def _pieces(line: Line) -> Iterator[Line]:
    """A very long line, cut between units where it has any."""
    start = 0
    while start < len(line.text):
        piece = line.text[start : start + CHUNK_CHARACTERS]
        starts, _ = unit_spans(code_points(piece))
        if len(piece) == CHUNK_CHARACTERS and len(starts) and starts[-1]:
            piece = piece[: starts[-1]]
        yield line._replace(text=piece)
        start += len(piece)


class UnitTally:
    """How often each spelling occurs and where first. Past the limit, the rarest make room."""

    def __init__(self) -> None:
        self.counts: dict[str, int] = {}
        self.places: dict[str, Place] = {}
        self.left_out = 0  # running units, too long or too rare to keep

    def add(self, chunk: Chunk) -> None:
        spellings, counts, offsets = distinct_units(chunk.text)
        for unit, count, offset in zip(spellings, counts, offsets.tolist(), strict=True):
            if unit in self.counts:
                self.counts[unit] += count
            elif len(unit) > MAX_UNIT_CHARACTERS:
                self.left_out += count
            else:
                self.counts[unit] = count
                self.places[unit] = chunk.place(offset)
        if len(self.counts) > MAX_DISTINCT_UNITS:
            self._keep_commonest(MAX_DISTINCT_UNITS // 2)

    def _keep_commonest(self, keep: int) -> None:
        kept = dict(Counter(self.counts).most_common(keep))
        self.left_out += sum(self.counts.values()) - sum(kept.values())
        self.counts, self.places = kept, {unit: self.places[unit] for unit in kept}
