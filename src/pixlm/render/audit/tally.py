"""One pass over a corpus, in bounded memory. All later questions are put to its distinct units."""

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
    file: str
    line: int


class Chunk:
    """Neighbouring lines of one file, joined so that compiled code sees them at once."""

    def __init__(self, lines: list[Line], continued: int) -> None:
        self.lines = lines
        self.continued = continued  # how many of them are later pieces of a very long line
        self.file = lines[0].file
        self.text = "\n".join(line.text for line in lines)
        self._ends = np.cumsum([len(line.text) + 1 for line in lines])

    def places(self, offsets: NDArray[np.int64]) -> list[Location]:
        """The line of each of these offsets into the text."""
        rows, inverse = np.unique(np.searchsorted(self._ends, offsets, side="right"), return_inverse=True)
        places = [Location(self.file, self.lines[row].number) for row in rows.tolist()]
        return [places[index] for index in inverse.tolist()]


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
        self.left_out = 0  # running units, too long or too rare to keep
        self.places: list[Location] = []  # in the order of `counts`

    def add(self, chunk: Chunk) -> None:
        spellings, counts, offsets = distinct_units(chunk.text)
        tally = self.counts
        for unit, count, place in zip(spellings, counts, chunk.places(offsets), strict=True):
            if unit in tally:
                tally[unit] += count
            elif len(unit) > MAX_UNIT_CHARACTERS:
                self.left_out += count
            else:
                tally[unit] = count
                self.places.append(place)
        if len(tally) > MAX_DISTINCT_UNITS:
            self.keep_commonest(MAX_DISTINCT_UNITS // 2)

    def keep_commonest(self, most: int = MAX_DISTINCT_UNITS) -> None:
        """Put the units in order of count, and drop all but this many."""
        units, counts = list(self.counts), np.fromiter(self.counts.values(), dtype=np.int64)
        order = np.argsort(-counts, kind="stable")
        self.left_out += int(counts[order[most:]].sum())
        kept = order[:most].tolist()
        self.counts = dict(zip(map(units.__getitem__, kept), counts[kept].tolist(), strict=True))
        self.places = [self.places[index] for index in kept]
