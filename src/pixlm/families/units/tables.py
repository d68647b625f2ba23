"""Tables from pixel hashes to rows of numbers."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from scipy.sparse import csr_array
from torch import nn

from pixlm.families.units.fingerprints import Hashes
from pixlm.text.compiled import compiled


class HostArrays(nn.Module):
    """Its numpy attributes are saved with a model's weights, and stay on the host when the model moves.

    They are looked up and never trained, and their sizes follow from the data. Empty ones are not saved.
    """

    # The position of each key in the sorted array of hashes, or -1.
    find: "KeyIndex"

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name in ("keys", "buckets"):
            self.find = KeyIndex(value)

    def _arrays(self) -> dict[str, NDArray[Any]]:
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        for name, array in self._arrays().items():
            if array.size:
                signed = array.view(np.int64) if array.dtype == np.uint64 else array
                destination[prefix + name] = torch.from_numpy(np.ascontiguousarray(signed))

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *_: Any) -> None:
        self.take(state_dict, prefix)

    def take(self, state_dict: Any, prefix: str) -> None:
        """Replace each array with the stored one of its name, whatever its size."""
        for name, array in self._arrays().items():
            if (stored := state_dict.get(prefix + name)) is not None:
                setattr(self, name, stored.cpu().numpy().astype(array.dtype))


class HashTable(HostArrays):
    """A row of `values` for each hash in `keys`, which are sorted."""

    def __init__(self, dtype: Any, width: int) -> None:
        super().__init__()
        self.keys, self.values = np.zeros(0, np.uint64), np.zeros((0, width), dtype)

    def __len__(self) -> int:
        return len(self.keys)

    def fill(self, keys: Hashes, values: NDArray[Any]) -> None:
        """Of equal keys, the first is kept."""
        self.keys, first = np.unique(keys, return_index=True)
        self.values = values[first].astype(self.values.dtype)

    def sums(self, keys: Hashes, bounds: NDArray[np.int64]) -> NDArray[np.float32]:
        """For each stretch of keys, the sum of the rows that the table has."""
        rows = self.find(keys)
        if self.values.dtype == np.float32 and len(self):
            return sum_short_rows(self.values, np.maximum(rows, 0), (rows >= 0).astype(np.float32), bounds)
        return sum_rows(self.values, rows, np.ones(len(keys), np.float32), bounds)


class KeyIndex:
    """Finds hashes among sorted ones. They are spread evenly, so a key's top bits tell nearly where it is."""

    def __init__(self, keys: Hashes) -> None:
        self._keys, bits = keys, len(keys).bit_length()
        self._shift = np.uint64(max(0, int(keys.max(initial=0)).bit_length() - bits))
        tops = np.bincount((keys >> self._shift).astype(np.int64), minlength=1 << bits)
        self._starts = np.append(0, np.cumsum(tops)).astype(np.int32)

    def __call__(self, wanted: Hashes) -> NDArray[np.int32]:
        """The position of each wanted key, or -1."""
        return _find(self._keys, self._starts, self._shift, wanted)


@compiled()
def _find(keys: Hashes, starts: NDArray[np.int32], shift: np.uint64, wanted: Hashes) -> NDArray[np.int32]:
    rows = np.full(len(wanted), -1, np.int32)
    if not len(keys):
        return rows
    one, last_top, last_row = np.uint64(1), np.uint64(len(starts) - 2), np.uint64(len(keys) - 1)
    # Short loops without branches let the processor wait for many reads from memory at once.
    for number in range(len(wanted)):
        rows[number] = starts[min(wanted[number] >> shift, last_top)]
    for number in range(len(wanted)):
        row = min(np.uint64(rows[number]), last_row)
        rows[number] = min(row + np.uint64(keys[row] < wanted[number]), last_row)
    for number in range(len(wanted)):
        key, row = wanted[number], np.uint64(rows[number])
        row = min(row + np.uint64(keys[row] < key), last_row)
        while keys[row] < key and row < last_row:
            row += one
        rows[number] = np.int32(row + one) * np.int32(keys[row] == key) - 1
    return rows


@compiled()
def distinct(keys: Hashes) -> tuple[Hashes, NDArray[np.int32]]:
    """Each key once, in order of appearance, and for each key its place among them. It does not sort."""
    bits = 4
    while 1 << bits < 2 * len(keys):
        bits += 1
    slots, count = np.full(1 << bits, -1, np.int32), 0
    found, places = np.empty_like(keys), np.empty(len(keys), np.int32)
    for number, key in enumerate(keys):
        slot = np.int64(key * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(64 - bits))
        while slots[slot] >= 0 and found[slots[slot]] != key:
            slot = (slot + 1) & (len(slots) - 1)
        if slots[slot] < 0:
            slots[slot], found[count] = count, key
            count += 1
        places[number] = slots[slot]
    return found[:count], places


@compiled(fastmath=True)
def sum_rows(
    values: NDArray[Any], rows: NDArray[Any], weights: NDArray[np.float32], bounds: NDArray[Any]
) -> NDArray[np.float32]:
    """A sparse matrix in CSR form times a dense one. Rows of -1 are left out."""
    sums = np.zeros((len(bounds) - 1, values.shape[1]), np.float32)
    for number in range(len(sums)):
        total = sums[number]
        for entry in range(bounds[number], bounds[number + 1]):
            if rows[entry] >= 0:
                row, weight = values[rows[entry]], weights[entry]
                for column in range(len(total)):
                    total[column] += weight * np.float32(row[column])
    return sums


def sum_short_rows(
    values: NDArray[np.float32], rows: NDArray[np.int32], weights: NDArray[np.float32], bounds: NDArray[Any]
) -> NDArray[np.float32]:
    """`sum_rows` with no row of -1. For rows of a few numbers, torch's kernel is ten times as fast."""
    table, indices, offsets, scales = map(torch.from_numpy, (values, rows, bounds.astype(np.int32), weights))
    return F.embedding_bag(
        indices, table, offsets, mode="sum", per_sample_weights=scales, include_last_offset=True
    ).numpy()


def times(sparse: csr_array, dense: NDArray[Any]) -> NDArray[np.float32]:
    """Their product, several times as fast as by scipy."""
    return sum_rows(np.ascontiguousarray(dense), sparse.indices, sparse.data, sparse.indptr)


def unit_length(rows: NDArray[Any]) -> NDArray[np.float32]:
    """Each row scaled to length 1. A row of zeros stays so."""
    rows = np.asarray(rows, np.float32)
    return rows / np.maximum(np.sqrt(np.einsum("ij,ij->i", rows, rows)), 1e-9)[:, None]
