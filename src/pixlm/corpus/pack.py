"""Cutting a text into blocks by the width that it has when rendered."""

import mmap
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from pixlm.render.renderer import Renderer
from pixlm.text.compiled import compiled

# The limits in "Seeing the Unseen". The larger one includes the final black patch.
MIN_BLOCK_PATCHES = 23
MAX_BLOCK_PATCHES = 511
_CHUNK_BYTES = 12 << 20


def as_block_text(stored: bytes) -> str:
    """Stored lines as they are rendered: joined by spaces."""
    return stored.replace(b"\n", b" ").decode("utf-8", "surrogatepass")


def chunks(file: mmap.mmap) -> Iterator[bytes]:
    """The file in pieces of whole lines."""
    start = 0
    while start < len(file):
        end = file.find(b"\n", start + _CHUNK_BYTES) + 1 or len(file)
        yield file[start:end]
        start = end
        # Pages that have been read would otherwise count as this process's memory.
        if hasattr(mmap, "MADV_DONTNEED"):
            file.madvise(mmap.MADV_DONTNEED)


def as_chunks(lines: Iterable[str]) -> Iterator[bytes]:
    """What `chunks` gives for a file of these lines."""
    parts, size = [], 0
    for line in lines:
        parts += [line.replace("\n", " ").encode("utf-8", "surrogatepass"), b"\n"]
        size += len(parts[-2]) + 1
        if size > _CHUNK_BYTES:
            yield b"".join(parts)
            parts, size = [], 0
    if parts:
        yield b"".join(parts)


def pack(file: mmap.mmap, renderer: Renderer) -> NDArray[np.int64]:
    packer = Packer(renderer)
    for chunk in chunks(file):
        packer.add(chunk)
    return packer.finish(file)


class Packer:
    """Cuts a UTF-8 file into blocks that are as full as can be. It takes the file a chunk at a time."""

    def __init__(self, renderer: Renderer) -> None:
        self._renderer, self._limit = renderer, min(MAX_BLOCK_PATCHES, renderer.max_patches) - 1
        self._blocks: list[NDArray[np.int64]] = []
        self._pending, self._offset = b"", 0

    def add(self, chunk: bytes) -> None:
        self._pending += chunk
        blocks = _wrap(self._pending, self._offset, self._renderer, self._limit)
        # The last block may still grow.
        self._blocks.append(blocks[:-1])
        if len(blocks):
            start = int(blocks[-1, 0])
            self._pending, self._offset = self._pending[start - self._offset :], start

    def finish(self, file: mmap.mmap) -> NDArray[np.int64]:
        """Rows of (first byte, end byte, text patches)."""
        renderer, limit = self._renderer, self._limit
        blocks = np.concatenate([*self._blocks, _wrap(self._pending, self._offset, renderer, limit)])
        parts, done = [], 0
        # A block that is too short borrows text from the one before, so that none is lost.
        for short in np.flatnonzero(blocks[:, 2] < MIN_BLOCK_PATCHES).tolist():
            if short > done:
                start, end = int(blocks[short - 1, 0]), int(blocks[short, 1])
                parts += [blocks[done : short - 1], _wrap(file[start:end], start, renderer, limit * 3 // 4)]
                done = short + 1
        return np.concatenate([*parts, blocks[done:]])


def _wrap(stored: bytes, offset: int, renderer: Renderer, limit: int) -> NDArray[np.int64]:
    text = as_block_text(stored)
    blocks = np.array(renderer.wrap(text, limit), dtype=np.int64).reshape(-1, 3)
    blocks[:, :2] = offset + _byte_offsets(np.frombuffer(stored, np.uint8), blocks[:, :2].flatten()).reshape(
        -1, 2
    )
    return blocks


@compiled()
def _byte_offsets(utf8: NDArray[np.uint8], characters: NDArray[np.int64]) -> NDArray[np.int64]:
    """Where each of these characters, which are in order, starts in the bytes."""
    offsets, byte, done = np.empty_like(characters), 0, 0
    for index, wanted in enumerate(characters):
        while done < wanted:
            # A character has at least one byte, so this many bytes cannot hold too many.
            ahead = utf8[byte : byte + wanted - done]
            for value in ahead:
                done += value & 0xC0 != 0x80
            byte += len(ahead)
        while byte < len(utf8) and utf8[byte] & 0xC0 == 0x80:
            byte += 1
        offsets[index] = byte
    return offsets
