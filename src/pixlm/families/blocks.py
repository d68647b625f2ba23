"""Masked pre-training on blocks of running text, which the pixel encoders share."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from pixlm.corpus.mix import Mix, Share, take_share
from pixlm.corpus.pack import MAX_BLOCK_PATCHES, MIN_BLOCK_PATCHES
from pixlm.corpus.store import Corpus, StoredText, stored_text
from pixlm.errors import PixlmError
from pixlm.families.pretraining import PretrainingData, Request
from pixlm.nn.encoder import StripEncoder
from pixlm.nn.legibility import choose_geometry, require_glyphs, sample_of
from pixlm.render.pictures import side_by_side
from pixlm.render.renderer import Renderer
from pixlm.sections import ReportSection, begins_at_right, corpus_section, seen_section
from pixlm.tasks.reading import text_of
from pixlm.text.seen import Seen, pieces_of, without
from pixlm.train.objective import Batch

log = logging.getLogger(__name__)

_FIT_SAMPLE_BYTES = 9_000_000
_PICTURES, _PICTURE_PATCHES = 4, 48
MASK_GREY = 170
_BLOCKS_PER_VALIDATION_BATCH = 8
# Paper 1's 2,000 held-out blocks would take a CPU half an hour each time.
_MOST_SCORED_ON_CPU = 32
_COLUMNS = {
    "lines": "Lines",
    "in_task": "Left out for sharing dev or test text",
    "blocks": "Blocks",
    "train_blocks": "Trained on",
    "held_out_blocks": "Held out",
    "short_blocks_dropped": "Too short",
    "characters_without_glyph": "No glyph",
}


class MaskedObjective(ABC):
    """An objective that hides parts of each block of text, and predicts them from the rest."""

    metric = "loss"
    maximise = False
    typical_length = float(MAX_BLOCK_PATCHES)
    # For the report: what the loss measures, and what `illustrate` shows.
    loss_caption: str
    picture_caption: str

    def __init__(self, model: StripEncoder, mix: Mix) -> None:
        self.model, self.mix = model, mix

    def __len__(self) -> int:
        return len(self.mix)

    @abstractmethod
    def mask(self, texts: list[str], rngs: Sequence[np.random.Generator]) -> Batch: ...

    @abstractmethod
    def loss(self, outputs: Tensor, batch: Batch) -> Tensor: ...

    @abstractmethod
    def illustrate(self, text: str) -> NDArray[np.uint8]:
        """Three strips as (3, patches, side, side): the text, what the encoder is shown, and its filling."""

    def batch(self, indices: NDArray[np.int64], seed: tuple[int, ...]) -> Batch:
        rngs = [np.random.default_rng((*seed, index)) for index in indices]
        return self.mask([self.mix[index] for index in indices], rngs)

    def validate(self) -> dict[str, float]:
        """The loss on each corpus's held-out blocks, under fixed masks, and the mean over corpora."""
        losses = {}
        for share in self.mix.shares:
            total = weight = 0.0
            scored = (
                share.held_out[-_MOST_SCORED_ON_CPU:] if self.model.device.type == "cpu" else share.held_out
            )
            for start in range(0, len(scored), _BLOCKS_PER_VALIDATION_BATCH):
                indices = scored[start : start + _BLOCKS_PER_VALIDATION_BATCH]
                batch = self.mask(
                    [share.corpus[i] for i in indices], [np.random.default_rng(i) for i in indices]
                )
                total += self.loss(self.model(batch.inputs), batch).item()
                weight += batch.weight
            if weight:
                losses[f"loss/{share.name}"] = total / weight
        return {self.metric: float(np.mean(list(losses.values()))), **losses} if losses else {}


class Blocks(PretrainingData):
    """Corpora packed into blocks of patches and mixed, for an objective that masks parts of each."""

    def __init__(self, model: StripEncoder, request: Request, objective: type[MaskedObjective]) -> None:
        self._objective = objective
        texts, in_task = read_corpora(request)
        missing = {name: _count_missing(name, text, model.renderer) for name, text in texts.items()}
        sample = [piece for text in texts.values() for piece in text.sample(_FIT_SAMPLE_BYTES // len(texts))]
        self.sample = [piece for piece in sample if piece]
        sample += sample_of([*map(text_of, request.task.train)]) if request.task else []
        fit = choose_geometry(model, sample, request.fresh, request.rendering)
        held_out = request.settings.held_out_blocks
        shares = [
            take_share(name, _pack(name, text, model.renderer), budget, held_out, request.seed)
            for (name, text), budget in zip(texts.items(), request.budgets, strict=True)
        ]
        self.mix = Mix(shares)
        if not len(self.mix):
            raise PixlmError(
                f"The corpus draws to fewer than {MIN_BLOCK_PATCHES} patches, too few to train on."
            )
        self.results = {
            "fit": fit,
            "signature": model.renderer.signature,
            "corpora": [
                _summarise(share, missing[share.name]) | {"in_task": in_task[share.name]} for share in shares
            ],
        }
        self.identity = [
            (share.corpus.text.digest, len(share.train), len(share.held_out)) for share in shares
        ]

    def character_counts(self) -> NDArray[np.int64]:
        return reduce(np.add, (share.corpus.text.character_counts for share in self.mix.shares))

    def added_to(self, seen: Seen) -> Seen:
        lines = (line for share in self.mix.shares for line in share.corpus.lines_of(share.train))
        return seen.adding("corpus", lines, running=True)

    def objective(self, model: StripEncoder) -> MaskedObjective:
        return self._objective(model, self.mix)

    def sections(self, trained: StripEncoder, results: dict[str, Any]) -> list[ReportSection]:
        objective, samples = self.objective(trained), _samples(self.mix.shares, trained.renderer)
        loss = objective.loss_caption
        return [
            seen_section(trained.renderer, samples, results),
            corpus_section(results, _COLUMNS, f"The held-out loss is the {loss[0].lower()}{loss[1:]}"),
            ReportSection(
                "Masked reconstructions",
                f"In each picture: the text, what the model was shown, and {objective.picture_caption}.",
                pictures=[
                    (np.concatenate([side_by_side(row) for row in objective.illustrate(text)]), "")
                    for text in samples
                ],
                from_right=begins_at_right(trained.renderer, samples),
            ),
        ]


def read_corpora(request: Request) -> tuple[dict[str, StoredText], dict[str, int]]:
    """Each corpus without the barred texts, and how many of its lines, or parts of long ones, held them."""
    texts = {name: stored_text(source, request.column) for name, source in request.sources.items()}
    left_out = dict.fromkeys(texts, 0)
    if request.barred is None:
        return texts, left_out
    for name, text in texts.items():
        found = request.barred.found_in(piece for line in text for piece in pieces_of(line))
        left_out[name] = int(found.sum())
        request.note_left_out(name, left_out[name], len(found))
        if not found.any():
            continue
        if found.all():
            raise PixlmError(
                f"All of {name} is in the task's dev or test set. Pre-train on other text, or, if the task "
                "is cross-validated, give --folds 1."
            )
        texts[name] = StoredText.spool(filter(None, without(text, found)))
    return texts, left_out


def _count_missing(name: str, text: StoredText, renderer: Renderer) -> int:
    missing = require_glyphs(name, text.character_counts, renderer.drawable)
    if missing:
        log.warning("%s characters of %s have no glyph; `pixlm check` lists them.", f"{missing:,}", name)
    return missing


def _pack(name: str, text: StoredText, renderer: Renderer) -> Corpus:
    corpus = Corpus.packed(text, renderer)
    summary = corpus.summary
    log.info("%s: %s lines in %s blocks.", name, f"{summary['lines']:,}", f"{summary['blocks']:,}")
    if dropped := summary["short_blocks_dropped"]:
        log.warning("%s: %d blocks under %d patches are left out.", name, dropped, MIN_BLOCK_PATCHES)
    return corpus


def _summarise(share: Share, missing: int) -> dict[str, Any]:
    return {
        "name": share.name,
        **share.corpus.summary,
        "train_blocks": len(share.train),
        "held_out_blocks": len(share.held_out),
        "characters_without_glyph": missing,
    }


def _samples(shares: list[Share], renderer: Renderer) -> list[str]:
    """The openings of a few blocks of each corpus, held out where there are any."""
    samples = []
    for share in shares:
        for index in [*share.held_out, *share.train[:_PICTURES]][: max(1, _PICTURES // len(shares))]:
            text = share.corpus[index]
            start, end, _ = renderer.wrap(text, min(_PICTURE_PATCHES, renderer.max_patches - 1))[0]
            samples.append(text[start:end])
    return samples
