"""Cutting a text into blocks by the width that it has when rendered."""

import mmap
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from pixlm.render.renderer import Renderer

# The limits in "Seeing the Unseen". The larger one includes the final black patch.
MIN_BLOCK_PATCHES = 23
MAX_BLOCK_PATCHES = 511
_CHUNK_BYTES = 12 << 20


def as_block_text(stored: bytes) -> str:
    """Stored lines as they are rendered: joined by spaces."""
    return stored.replace(b"\n", b" ").decode("utf-8", "surrogatepass")


def chunks(file: mmap.mmap) -> Iterator[bytes]:
    """The file in pieces of whole lines."""
    file.seek(0)
    while chunk := file.read(_CHUNK_BYTES) + file.readline():
        yield chunk
        # Pages that have been read would otherwise count as this process's memory.
        if hasattr(mmap, "MADV_DONTNEED"):
            file.madvise(mmap.MADV_DONTNEED)


def pack(file: mmap.mmap, renderer: Renderer) -> NDArray[np.int64]:
    """Rows of (first byte, end byte, text patches) for a UTF-8 file, with every block as full as can be."""
    limit = min(MAX_BLOCK_PATCHES, renderer.max_patches) - 1
    blocks = np.concatenate([np.empty((0, 3), np.int64), *_pack_chunks(file, renderer, limit)])
    parts, done = [], 0
    # A block that is too short borrows text from the one before, so that none is lost.
    for short in np.flatnonzero(blocks[:, 2] < MIN_BLOCK_PATCHES).tolist():
        if short > done:
            start, end = int(blocks[short - 1, 0]), int(blocks[short, 1])
            parts += [blocks[done : short - 1], _wrap(file[start:end], start, renderer, limit * 3 // 4)]
            done = short + 1
    return np.concatenate([*parts, blocks[done:]])


def _pack_chunks(file: mmap.mmap, renderer: Renderer, limit: int) -> Iterator[NDArray[np.int64]]:
    pending, offset = b"", 0
    for chunk in chunks(file):
        pending += chunk
        blocks = _wrap(pending, offset, renderer, limit)
        # The last block may still grow.
        yield blocks[:-1]
        if len(blocks):
            start = int(blocks[-1, 0])
            pending, offset = pending[start - offset :], start
    yield _wrap(pending, offset, renderer, limit)


def _wrap(stored: bytes, offset: int, renderer: Renderer, limit: int) -> NDArray[np.int64]:
    text = as_block_text(stored)
    blocks = np.array(renderer.wrap(text, limit), dtype=np.int64).reshape(-1, 3)
    edges = pairwise([0, *blocks[:, :2].ravel().tolist()])
    sizes = [len(text[start:end].encode("utf-8", "surrogatepass")) for start, end in edges]
    blocks[:, :2] = offset + np.cumsum(sizes, dtype=np.int64).reshape(-1, 2)
    return blocks
