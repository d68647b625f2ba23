"""Cleaning corpora as a stream, with everything that is dropped counted by reason."""

import logging
import pickle
import tempfile
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from hashlib import sha256
from itertools import compress
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from pixlm.errors import PixlmError
from pixlm.text.characters import REMOVALS, CodedLines
from pixlm.text.compiled import compiled
from pixlm.text.profile import CorpusProfile, Profiler
from pixlm.text.scripts import CODE_POINTS
from pixlm.text.sources import split_lines

MAX_MEMORY_BYTES = 1 << 28
_DIGEST_BYTES = 16
log = logging.getLogger(__name__)

FILTERS = (*(name for name in REMOVALS if name != "spaces"), "script", "language", "duplicates")
DROPS = ("blank", "script", "emptied", "language", "duplicates")
_BATCH_CHARACTERS = 1 << 18
_BATCH_LINES = 8192
_SAMPLE_LINES = 2000
_SAMPLED_CHARACTERS = 300
_WARNING_SHARE = 0.2


class SeenLines:
    """Finds exact repeats among up to `capacity` lines by their digests. A large table moves to disk."""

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


@dataclass
class _Spooled:
    """What the first pass learns of a corpus while copying it to a temporary file."""

    name: str
    batches: int
    codes: NDArray[np.intp]  # the code points that occur, and how often
    counts: NDArray[np.int64]
    sample: list[str]


class Cleaner:
    """Cleans corpora with filters fitted to each, and counts what it drops and removes."""

    def __init__(
        self,
        drawable: NDArray[np.bool_],
        skip: Collection[str] = (),
        scripts: Sequence[str] = (),
        language: str | None = None,
    ) -> None:
        if unknown := set(skip) - {*FILTERS, "all"}:
            raise PixlmError(
                f"There is no filter {min(unknown)!r}. Give --skip one of {', '.join(FILTERS)} or all."
            )
        self.filters = [name for name in FILTERS if name not in skip and "all" not in skip]
        if language and "language" not in self.filters:
            raise PixlmError("--language has no effect when the language filter is skipped. Leave one out.")
        self._profiler = Profiler(self.filters, drawable, scripts, language)
        self._read: Counter[str] = Counter()
        self._dropped_lines, self._dropped_characters = Counter[str](), Counter[str]()
        self._removed = np.zeros(len(REMOVALS), np.int64)
        self._corpora: list[dict[str, Any]] = []

    def clean(
        self, corpora: Iterable[tuple[str, Iterable[str]]], scratch: Path | None = None
    ) -> Iterator[str]:
        """The cleaned lines of (name, texts) corpora. All are first copied to a temporary file in `scratch`.

        Filters are fitted to a whole corpus, so that an English preface cannot decide a book's script.
        """
        with tempfile.TemporaryFile(dir=scratch) as spool:
            spooled = [self._spool(name, texts, spool) for name, texts in corpora]
            spool.seek(0)
            seen = SeenLines(self._read["lines"], scratch) if "duplicates" in self.filters else None
            for corpus in spooled:
                batches = (pickle.load(spool) for _ in range(corpus.batches))
                yield from self._clean_corpus(corpus, batches, seen)

    def _spool(self, name: str, texts: Iterable[str], spool: IO[bytes]) -> _Spooled:
        counts = np.zeros(CODE_POINTS, np.int64)
        rng = np.random.default_rng(0)
        # Reservoir sampling: the lines with the smallest random keys are a uniform sample.
        keys, sample = np.empty(0), list[str]()
        batches = 0
        for batch in _batches(texts):
            coded = CodedLines.of(batch)
            pickle.dump(coded, spool, pickle.HIGHEST_PROTOCOL)
            batches += 1
            self._read.update(lines=len(batch), characters=int(coded.sizes.sum()))
            coded.count_into(counts)
            keys, sample = np.r_[keys, rng.random(len(batch))], sample + batch
            kept = np.argsort(keys)[:_SAMPLE_LINES]
            keys, sample = keys[kept], [sample[index][:_SAMPLED_CHARACTERS] for index in kept.tolist()]
        codes = np.flatnonzero(counts)
        return _Spooled(name, batches, codes, counts[codes], sample)

    def _clean_corpus(
        self, corpus: _Spooled, batches: Iterable[CodedLines], seen: SeenLines | None
    ) -> Iterator[str]:
        fitted = self._profiler(corpus.name, corpus.codes, corpus.counts, corpus.sample)
        before, total = self._dropped_lines.copy(), 0
        for batch in batches:
            total += len(batch.sizes)
            yield from self._clean_batch(batch, fitted, seen)
        language = fitted.language.language if fitted.language else None
        found = {"scripts": fitted.scripts, "language": language, "idle_filters": fitted.idle}
        self._corpora.append({"name": corpus.name, "lines": total, **found})
        dropped = self._dropped_lines - before
        for reason, kept in (("script", "+".join(fitted.scripts)), ("language", language)):
            if dropped[reason] > _WARNING_SHARE * (total - dropped["blank"]):
                log.warning(
                    "%d of %d lines of %s were dropped as not %s. If they belong, use --skip %s or --%s.",
                    *(dropped[reason], total, corpus.name, kept, reason, reason),
                )

    def _clean_batch(self, batch: CodedLines, fitted: CorpusProfile, seen: SeenLines | None) -> Iterator[str]:
        lines, foreign, removed = fitted.characters(batch)
        sizes, alive = batch.sizes, np.ones(len(lines), np.bool_)

        def drop(reason: str, which: NDArray[np.bool_]) -> None:
            which = which & alive
            self._dropped_lines[reason] += int(which.sum())
            self._dropped_characters[reason] += int(sizes[which].sum())
            alive[which] = False

        drop("blank", removed[:, REMOVALS.index("spaces")] == sizes)
        drop("script", foreign)
        drop("emptied", removed.sum(axis=1) == sizes)
        tests = {
            "language": fitted.language.keeps if fitted.language else None,
            "duplicates": seen.add if seen else None,
        }
        for reason, test in tests.items():
            if test and alive.any():
                failed = np.zeros_like(alive)
                failed[alive] = ~test(list(compress(lines, alive.tolist())))
                drop(reason, failed)
        self._removed += removed[alive].sum(axis=0)
        return compress(lines, alive.tolist())

    @property
    def counts(self) -> dict[str, Any]:
        """Lines read equal kept plus dropped. Characters also add those removed, and exclude line ends."""
        lines = {reason: self._dropped_lines[reason] for reason in DROPS}
        characters = {reason: self._dropped_characters[reason] for reason in DROPS}
        removed = dict(zip(REMOVALS, self._removed.tolist(), strict=True))
        return {
            "lines": {
                "read": self._read["lines"],
                "kept": self._read["lines"] - sum(lines.values()),
                "dropped": lines,
            },
            "characters": {
                "read": self._read["characters"],
                "kept": self._read["characters"] - sum(characters.values()) - sum(removed.values()),
                "removed": removed,
                "in_dropped_lines": characters,
            },
            "filters": self.filters,
            "sources": self._corpora,
        }


def _batches(texts: Iterable[str]) -> Iterator[list[str]]:
    batch: list[str] = []
    size = 0
    for text in texts:
        for line in split_lines(text) if "\n" in text else (text,):
            batch.append(line)
            size += len(line)
            if size >= _BATCH_CHARACTERS or len(batch) >= _BATCH_LINES:
                yield batch
                batch, size = [], 0
    if batch:
        yield batch
