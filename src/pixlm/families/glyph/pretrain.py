"""Glyph models train on sequences of characters, and the end of each corpus is held out."""

import logging
import tempfile
from collections.abc import Iterator
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pixlm.corpus.pack import chunks
from pixlm.corpus.store import StoredText
from pixlm.errors import PixlmError
from pixlm.families.blocks import read_corpora
from pixlm.families.glyph.cost import count_cost
from pixlm.families.glyph.model import GlyphModel
from pixlm.families.glyph.next_character import score_sequences
from pixlm.families.glyph.objective import NextCharacter, Windows
from pixlm.families.glyph.scores import counting_baselines
from pixlm.families.glyph.sections import report_sections
from pixlm.families.glyph.vocabulary import Vocabulary
from pixlm.families.pretraining import PretrainingData, Request
from pixlm.nn.legibility import require_glyphs
from pixlm.render.glyphs import LINE_BREAK
from pixlm.sections import ReportSection
from pixlm.tasks.held_out import split_by_seen
from pixlm.text.scripts import CODE_POINTS, code_points, from_code_points
from pixlm.text.seen import Seen
from pixlm.train.schedule import Schedule

log = logging.getLogger(__name__)

# Of each corpus, for dev and again for test.
_HELD_OUT_SHARE = 0.05
_CHARACTERS_AT_ONCE = 1 << 22
_SAMPLE_BYTES = 100_000
_OUTSIDE_THAT_MATTERS = 0.02


class CharacterSequences(PretrainingData):
    """Corpora cut into sequences of equal length, for training, dev and test."""

    def __init__(self, model: GlyphModel, request: Request) -> None:
        if request.rendering.geometry:
            raise PixlmError("A glyph model has no font size or baseline. Use --model-set resolution=N.")
        self.settings, length = request.settings, model.max_length
        named, left_out = read_corpora(request)
        self._texts = texts = list(named.values())
        codes, ends = _join(texts)
        spans = list(zip([0, *ends[:-1]], ends, strict=True))
        parts = [
            _split(name, codes, span, length, budget, request)
            for name, span, budget in zip(request.sources, spans, request.budgets, strict=True)
        ]
        self.train, self.dev, self.test = (
            Windows(codes, np.concatenate(starts), length) for starts in zip(*parts, strict=True)
        )
        counts = [_count(Windows(codes, train, length)) for train, _, _ in parts]
        total = np.sum(counts, axis=0)
        if request.fresh:
            model.set_classes(Vocabulary.of(total, model.config.vocabulary_size))
        characters = Vocabulary.of(total, CODE_POINTS).characters
        model.drop_spare_fonts(characters)
        glyphs = _survey(model, characters, total)
        drawable = np.ones(CODE_POINTS, bool)
        drawable[code_points("".join(item["char"] for item in glyphs["missing"]))] = False
        corpora = []
        self._before_test: list[NDArray[np.uint32]] = []
        self.sample = [piece for text in texts for piece in text.sample(_SAMPLE_BYTES) if piece]
        for name, text, (start, end), part, count in zip(
            request.sources, texts, spans, parts, counts, strict=True
        ):
            outside = int(count[model.classes.classes == 0].sum())
            unseen = require_glyphs(name, count, drawable)
            if outside > _OUTSIDE_THAT_MATTERS * count.sum():
                share = f"{outside / count.sum():.0%}"
                log.warning("%s of %s is outside the vocabulary, and cannot be predicted.", share, name)
            log.info("%s: %s training sequences of %d characters.", name, f"{len(part[0]):,}", length)
            self._before_test.append(codes[start + 1 : int(part[2][0] if len(part[2]) else end) + 1])
            corpora.append(
                {
                    "name": name,
                    "lines": text.lines,
                    "in_task": left_out[name],
                    "characters": end - start,
                    **{f"{k}_sequences": len(v) for k, v in zip(("train", "dev", "test"), part, strict=True)},
                    "characters_unused": end - start - length * sum(map(len, part)),
                    "characters_outside_vocabulary": outside,
                    "characters_without_glyph": unseen,
                }
            )
        self.results = {"model": model.config.for_sharing(), "corpora": corpora, "glyphs": glyphs}
        self.identity = [(text.digest, *map(len, part)) for text, part in zip(texts, parts, strict=True)]

    def character_counts(self) -> NDArray[np.int64]:
        return reduce(np.add, (text.character_counts for text in self._texts))

    def added_to(self, seen: Seen) -> Seen:
        return seen.adding(
            "corpus", (line for codes in self._before_test for line in _lines(codes)), running=True
        )

    def objective(self, model: GlyphModel) -> NextCharacter:
        return NextCharacter(model, self.train, self.dev)

    def conclude(self, trained: GlyphModel, results: dict[str, Any]) -> dict[str, Any]:
        """The baselines count only the sequences that the run saw."""
        summary, schedule = results["pretraining"], Schedule(self.settings, len(self.train), results["seed"])
        found: dict[str, Any] = {}
        if len(self.dev) and len(self.test):
            seen = np.zeros(len(self.train), bool)
            for step in range(summary["steps"]):
                seen[schedule.indices(step)] = True
            read = Windows(self.train.codes, self.train.starts[seen], self.train.length)
            found["dev_baselines"], found["baselines"] = counting_baselines(
                trained.classes, read.parts(_CHARACTERS_AT_ONCE), [self.dev[:], self.test[:]]
            )
            rows = self.test[:]
            known = trained.history.seen.pretrained_on([from_code_points(row) for row in rows])
            found["test"] = score_sequences(trained, rows)
            found["test"] |= split_by_seen(known, lambda rest: score_sequences(trained, rows[rest]))
            # Its items are characters.
            found["test"]["also_in_train"] *= self.test.length
        first = self.train[schedule.indices(0)][:, :-1]
        found["cost"] = count_cost(trained, len(first), len(np.unique(first)))
        if summary["step_seconds"]:
            found["cost"]["samples_per_second"] = summary["samples"] / summary["step_seconds"]
        return found

    def sections(self, trained: GlyphModel, results: dict[str, Any]) -> list[ReportSection]:
        return report_sections(trained, results, self.test if len(self.test) else self.train)


def _join(texts: list[StoredText]) -> tuple[NDArray[np.uint32], list[int]]:
    """A line break and then every text's code points, in a mapped file, with the place of each one's last."""
    ends = []
    with tempfile.TemporaryFile() as file:
        file.write(code_points(LINE_BREAK).data)
        for text in texts:
            for chunk in chunks(text.bytes):
                file.write(code_points(chunk.decode("utf-8", "surrogatepass")).data)
            ends.append(file.tell() // 4 - 1)
        file.flush()
        return np.memmap(file, np.uint32, "r"), ends


def _lines(codes: NDArray[np.uint32]) -> Iterator[str]:
    rest = ""
    for start in range(0, len(codes), _CHARACTERS_AT_ONCE):
        *lines, rest = (rest + from_code_points(codes[start : start + _CHARACTERS_AT_ONCE])).split(LINE_BREAK)
        yield from lines
    yield from filter(None, [rest])


def _split(
    name: str,
    codes: NDArray[np.uint32],
    span: tuple[int, int],
    length: int,
    budget: int | None,
    request: Request,
) -> list[NDArray[np.int64]]:
    """Where the training, dev and test sequences start. Those parts follow each other in the text."""
    start, end = span
    most = request.settings.held_out_blocks
    tail = max(int((end - start) * _HELD_OUT_SHARE), 2 * length) if most else 0
    if end - start < length + 2 * tail:
        raise PixlmError(
            f"{name} has {end - start:,} characters, and needs {length + 2 * tail:,}. Give more text, or "
            "lower --model-set sequence_length."
        )
    cuts = []
    for cut in (end - 2 * tail, end - tail):
        # At the end of a line, if one is near.
        cuts.append(cut + int(np.argmax(codes[cut : cut + tail // 2 + 1] == ord(LINE_BREAK))))
    train, *held_out = (
        np.arange(first, last - length + 1, length)
        for first, last in zip([start, *cuts], [*cuts, end], strict=True)
    )
    if budget is not None:
        if not 0 < budget <= len(train):
            raise PixlmError(
                f"{name} has {len(train):,} sequences to train on, and its budget is {budget:,}. Give a "
                f"budget from 1 to {len(train):,}, or more text."
            )
        train = np.random.default_rng(request.seed).permutation(train)[:budget]
    spaced = (part[np.linspace(0, len(part) - 1, min(most, len(part))).astype(int)] for part in held_out)
    return [train, *spaced]


def _count(windows: Windows) -> NDArray[np.int64]:
    counts = np.zeros(CODE_POINTS, np.int64)
    for rows in windows.parts(_CHARACTERS_AT_ONCE):
        counts += np.bincount(rows[:, 1:].ravel(), minlength=CODE_POINTS)
    return counts


def _survey(model: GlyphModel, characters: str, counts: NDArray[np.int64]) -> dict[str, Any]:
    """The training characters that have no glyph, and the groups that look alike, commonest first."""
    if model.config.input == "index":
        return {"missing": [], "identical": []}
    missing = model.glyphs.missing(characters)
    identical = model.glyphs.identical(characters)
    if missing or identical:
        log.warning(
            "Of %s distinct characters, %d have no glyph and %d look the same as another at %d px. "
            "The report lists them.",
            f"{len(characters):,}",
            len(missing),
            sum(map(len, identical)),
            model.config.resolution,
        )
    return {"missing": [{"char": c, "count": int(counts[ord(c)])} for c in missing], "identical": identical}
