"""A corpus is stored as text with block boundaries, since rendering is faster than reading pixels."""

import hashlib
import mmap
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from pixlm.corpus.pack import MIN_BLOCK_PATCHES, Packer, as_block_text, as_chunks, chunks, pack
from pixlm.errors import PixlmError
from pixlm.files import PathLike, atomic, expand_home, read_json, write_json
from pixlm.render.renderer import Renderer
from pixlm.text.paths import BLOCKS_FILE, SUMMARY_FILE, TEXT_FILE
from pixlm.text.scripts import CODE_POINTS, character_counts
from pixlm.text.sources import Source, read_lines

FORMAT_VERSION = 1
_LINE_REACH_BYTES = 2000


class StoredText:
    """Lines of text in a memory-mapped file, so that a corpus need not fit in memory."""

    def __init__(self, file: BinaryIO, lines: int, characters: int) -> None:
        if not characters:
            raise PixlmError("The corpus holds no text.")
        self.bytes = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        self.lines, self.characters = lines, characters
        # The blocks that `pixlm prepare` found, by the signature of its renderer.
        self.prepared: dict[str, NDArray[np.int64]] = {}

    @classmethod
    def write(
        cls, lines: Iterable[str], file: BinaryIO, use: Callable[[bytes], None] = lambda chunk: None
    ) -> "StoredText":
        """`use` gets each chunk in turn, in another thread, while the next lines are being made."""
        count = characters = 0

        def counted() -> Iterator[str]:
            nonlocal count, characters
            for line in lines:
                count, characters = count + 1, characters + len(line)
                yield line

        def store(chunk: bytes) -> None:
            file.write(chunk)
            use(chunk)

        with ThreadPoolExecutor(1) as pool:
            stored = pool.submit(store, b"")
            for chunk in as_chunks(counted()):
                stored.result()
                stored = pool.submit(store, chunk)
            stored.result()
        file.flush()
        return cls(file, count, characters)

    @classmethod
    def spool(cls, lines: Iterable[str]) -> "StoredText":
        """Store lines in an unnamed temporary file, which disappears even if the process is killed."""
        with tempfile.TemporaryFile() as file:
            return cls.write(lines, file)

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256()
        for chunk in chunks(self.bytes):
            digest.update(chunk)
        return digest.hexdigest()

    def __iter__(self) -> Iterator[str]:
        for chunk in chunks(self.bytes):
            yield from chunk.decode("utf-8", "surrogatepass").removesuffix("\n").split("\n")

    @cached_property
    def character_counts(self) -> NDArray[np.int64]:
        """How often each code point occurs, with a space for each line end."""
        counts = (character_counts([as_block_text(chunk)]) for chunk in chunks(self.bytes))
        return sum(counts, np.zeros(CODE_POINTS, np.int64))

    def sample(self, size: int, pieces: int = 256) -> list[str]:
        """All lines if the text has at most `size` bytes, or else evenly spaced pieces that total `size`."""
        if len(self.bytes) <= size:
            return [as_block_text(line) for line in self.bytes[:].split(b"\n")]
        starts = np.linspace(0, len(self.bytes), pieces, endpoint=False, dtype=np.int64)
        return [self.bytes[start : start + size // pieces].decode("utf-8", "ignore") for start in starts]


class Corpus:
    """A sequence of blocks, each a string that renders to 23 to 511 patches."""

    def __init__(self, text: StoredText, blocks: NDArray[np.int64], signature: str) -> None:
        self.text, self.blocks, self.signature = text, blocks, signature
        self._kept = blocks[blocks[:, 2] >= MIN_BLOCK_PATCHES]

    @classmethod
    def packed(cls, text: StoredText, renderer: Renderer) -> "Corpus":
        blocks = text.prepared.get(renderer.signature)
        return cls(text, pack(text.bytes, renderer) if blocks is None else blocks, renderer.signature)

    def __len__(self) -> int:
        return len(self._kept)

    def __getitem__(self, index: int) -> str:
        start, end, _ = self._kept[index]
        return as_block_text(self.text.bytes[start:end])

    def lines_of(self, indices: NDArray[np.int64]) -> Iterator[str]:
        """The text of these blocks, in the corpus's order. A line that a block cuts short is given whole."""
        text, done = self.text.bytes, 0
        for start, end, _ in self._kept[np.sort(indices)].tolist():
            before, after = max(0, start - _LINE_REACH_BYTES), end + _LINE_REACH_BYTES
            start = max(done, text.rfind(b"\n", before, start) + 1 or (start if before else 0))
            done = max(start, text.find(b"\n", end, after) + 1 or end)
            yield from filter(None, text[start:done].decode("utf-8", "surrogatepass").split("\n"))

    @property
    def summary(self) -> dict[str, Any]:
        return {
            "lines": self.text.lines,
            "characters": self.text.characters,
            "blocks": len(self),
            "patches": int(self._kept[:, 2].sum()),
            "short_blocks_dropped": len(self.blocks) - len(self),
            "signature": self.signature,
        }


def write_corpus(lines: Iterable[str], renderer: Renderer, folder: PathLike) -> dict[str, Any]:
    """Store and pack lines, and return the corpus's summary."""
    folder, packer, digest = Path(folder), Packer(renderer), hashlib.sha256()

    def use(chunk: bytes) -> None:
        digest.update(chunk)
        packer.add(chunk)

    with atomic(folder / TEXT_FILE) as scratch, scratch.open("w+b") as file:
        text = StoredText.write(lines, file, use)
        # Windows cannot move a file while it is mapped.
        with text.bytes:
            corpus = Corpus(text, packer.finish(text.bytes), renderer.signature)
    with atomic(folder / BLOCKS_FILE) as scratch:
        np.save(scratch, corpus.blocks)
    summary = {"format_version": FORMAT_VERSION, **corpus.summary, "sha256": digest.hexdigest()}
    write_json(folder / SUMMARY_FILE, summary)
    return corpus.summary


def open_corpus(folder: PathLike) -> Corpus:
    folder = Path(expand_home(folder))
    summary = read_json(folder / SUMMARY_FILE)
    if not isinstance(summary, dict) or summary.get("format_version") != FORMAT_VERSION:
        raise PixlmError(f"{folder} is not a corpus that this pixlm can open. Upgrade pixlm, or prepare it.")
    try:
        with (folder / TEXT_FILE).open("rb") as file:
            text = StoredText(file, summary["lines"], summary["characters"])
        corpus = Corpus(text, np.load(folder / BLOCKS_FILE), summary["signature"])
    except (FileNotFoundError, ValueError, EOFError, LookupError) as error:
        raise PixlmError(f"The corpus in {folder} is damaged ({error}). Prepare it again.") from None
    if text.digest != summary.get("sha256"):
        raise PixlmError(
            f"{folder / TEXT_FILE} has changed since it was packed. Name the file itself, or prepare it."
        )
    text.prepared[corpus.signature] = corpus.blocks
    return corpus


def stored_text(source: Source, column: str | None) -> StoredText:
    """The text of a prepared corpus, or a temporary copy of any other source."""
    if isinstance(source, str | Path) and Path(expand_home(source), SUMMARY_FILE).is_file():
        return open_corpus(source).text
    return StoredText.spool(line.text for line in read_lines(source, column))
