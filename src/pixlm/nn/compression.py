"""Arrays compressed without loss, for the tables that make up most of a checkpoint.

A vector of integers is first replaced by its differences, which are small if it is sorted. Then come the
first bytes of all the numbers, their second bytes and so on, since bytes of one rank are alike.
"""

import io
import sys
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

zstd = import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")

# Far more than any table has. A few bytes of a damaged or hostile file could otherwise fill the memory.
_MOST_BYTES = 1 << 31
# Short repeats are chance, and coding them as repeats takes more room and more time.
_OPTIONS: dict[int, int] = {
    zstd.CompressionParameter.compression_level: 1,
    zstd.CompressionParameter.min_match: 7,
}


def _is_vector_of_integers(array: NDArray[Any]) -> bool:
    return array.ndim == 1 and array.dtype.kind in "iu"


def compress(array: NDArray[Any]) -> NDArray[np.uint8]:
    """A Zstandard frame of a `.npy` file, whose bytes are rearranged as this module describes."""
    if _is_vector_of_integers(array):
        array = np.diff(array, prepend=array.dtype.type(0))
    by_rank = array.ravel().view(np.uint8).reshape(-1, array.itemsize).T.ravel()
    np.save(file := io.BytesIO(), by_rank.view(array.dtype).reshape(array.shape))
    return np.frombuffer(bytearray(zstd.compress(file.getbuffer(), options=_OPTIONS)), np.uint8)


def decompress(frame: NDArray[np.uint8]) -> NDArray[Any]:
    """Raises ValueError if the frame is damaged."""
    try:
        size = zstd.get_frame_info(frame.data).decompressed_size
        if size is None or size > _MOST_BYTES:
            raise ValueError(f"a table may have at most {_MOST_BYTES:,} bytes")
        stored = np.lib.format.read_array(
            zstd.ZstdFile(io.BytesIO(frame[: zstd.get_frame_size(frame.data)].data))
        )
    except (zstd.ZstdError, EOFError, MemoryError) as error:
        raise ValueError(error) from None
    if stored.itemsize > 1:
        by_rank = stored.ravel().view(np.uint8).reshape(stored.itemsize, -1)
        stored = np.stack([*by_rank], 1).view(stored.dtype).reshape(stored.shape)
    return np.cumsum(stored, out=stored) if _is_vector_of_integers(stored) else stored
