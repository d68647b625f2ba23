"""Counting a corpus's units in one pass and bounded memory. The audit then renders each distinct one once."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pixlm.text.scripts import code_points
from pixlm.text.sources import Line
from pixlm.text.units import distinct_units, unit_spans

CHUNK_CHARACTERS = 1 << 19
MAX_DISTINCT_UNITS = 200_000
MAX_UNIT_CHARACTERS = 64


class Location(NamedTuple):
    """A line of a corpus."""

    file: str
    line: int


class Chunk:
    """Consecutive lines of one file, joined so that compiled code can process them in one call."""

    def __init__(self, lines: list[Line], continued: int) -> None:
        self.lines, self.file = lines, lines[0].file
        self.continued = continued  # how many of the lines are later pieces of a very long line
        self.text = "\n".join(line.text for line in lines)
        self._ends = np.cumsum([len(line.text) + 1 for line in lines])

    def locations(self, offsets: NDArray[np.int64]) -> list[Location]:
        """The line that holds each of these offsets into `text`."""
        rows, inverse = np.unique(np.searchsorted(self._ends, offsets, side="right"), return_inverse=True)
        locations = [Location(self.file, self.lines[row].number) for row in rows.tolist()]
        return [locations[index] for index in inverse.tolist()]


def chunks(lines: Iterable[Line]) -> Iterator[Chunk]:
    held: list[Line] = []
    size = continued = 0
    for line in lines:
        for index, piece in enumerate((line,) if len(line.text) <= CHUNK_CHARACTERS else _pieces(line)):
            if held and (size >= CHUNK_CHARACTERS or piece.file != held[0].file):
                yield Chunk(held, continued)
                held, size, continued = [], 0, 0
            held.append(piece)
            continued += index > 0
            size += len(piece.text) + 1
    if held:
        yield Chunk(held, continued)


def _pieces(line: Line) -> Iterator[Line]:
    """Split a very long line, between units if possible."""
    start = 0
    while piece := line.text[start : start + CHUNK_CHARACTERS]:
        starts, _ = unit_spans(code_points(piece))
        if len(piece) == CHUNK_CHARACTERS and len(starts) and starts[-1]:
            piece = piece[: starts[-1]]
        yield line._replace(text=piece)
        start += len(piece)


class UnitTally:
    """How often each unit occurs, and where first. When there are too many, the rarest are dropped."""

    def __init__(self) -> None:
        self.counts: dict[str, int] = {}
        self.locations: dict[str, Location] = {}
        self.left_out = 0  # occurrences of units that were too long or too rare to keep

    def add(self, chunk: Chunk) -> None:
        units, counts, offsets = distinct_units(chunk.text)
        for unit, count, location in zip(units, counts, chunk.locations(offsets), strict=True):
            if unit in self.counts:
                self.counts[unit] += count
            elif len(unit) > MAX_UNIT_CHARACTERS:
                self.left_out += count
            else:
                self.counts[unit], self.locations[unit] = count, location
        if len(self.counts) > MAX_DISTINCT_UNITS:
            self.keep_commonest(MAX_DISTINCT_UNITS // 2)

    def keep_commonest(self, limit: int = MAX_DISTINCT_UNITS) -> None:
        """Sort the units by count, and drop all but the first `limit`."""
        ranked = Counter(self.counts).most_common()
        self.left_out += sum(count for _, count in ranked[limit:])
        self.counts = dict(ranked[:limit])
        self.locations = {unit: self.locations[unit] for unit in self.counts}
