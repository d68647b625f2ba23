"""Exact de-duplication by 128-bit digests, in a table that moves to disk when it is large."""

import tempfile
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pixlm.text.compiled import compiled

MAX_MEMORY_BYTES = 1 << 28
_DIGEST_BYTES = 16


class SeenLines:
    """Remembers up to `capacity` lines, in 24 bytes each."""

    def __init__(self, capacity: int, scratch: Path | None = None) -> None:
        shape = (capacity * 3 // 2 + 1, 2)
        self._table: NDArray[np.uint64]
        if shape[0] * _DIGEST_BYTES <= MAX_MEMORY_BYTES:
            self._table = np.zeros(shape, np.uint64)
        else:
            with tempfile.TemporaryFile(dir=scratch) as file:
                self._table = np.asarray(np.memmap(file, np.uint64, "w+", shape=shape))

    def add(self, lines: Sequence[str]) -> NDArray[np.bool_]:
        """Remember the lines, and return whether each was new."""
        digests = b"".join([sha256(line.encode()).digest()[:_DIGEST_BYTES] for line in lines])
        return _insert(self._table, np.frombuffer(digests, np.uint64).reshape(-1, 2))


@compiled()
def _insert(table: NDArray[np.uint64], digests: NDArray[np.uint64]) -> NDArray[np.bool_]:
    new = np.zeros(len(digests), np.bool_)
    for line in range(len(digests)):
        # Zero marks a free slot, so no stored digest may be zero.
        high, low = digests[line, 0] | np.uint64(1), digests[line, 1]
        slot = np.int64(low % np.uint64(len(table)))
        while table[slot, 0] and (table[slot, 0] != high or table[slot, 1] != low):
            slot = (slot + 1) % len(table)
        new[line] = table[slot, 0] == 0
        table[slot, 0], table[slot, 1] = high, low
    return new
