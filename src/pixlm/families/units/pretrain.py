"""Pre-training the default model: count co-occurrences, then train the network to fill in masked units."""

import logging
import math
import time
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from pixlm.families.blocks import MASK_GREY, Blocks, MaskedObjective
from pixlm.families.pretraining import Request
from pixlm.families.units.cooccurrence import Vectors
from pixlm.families.units.counts import count_text
from pixlm.families.units.fingerprints import Units
from pixlm.families.units.model import UnitModel
from pixlm.families.units.tables import unit_length
from pixlm.nn.devices import send
from pixlm.train.objective import Batch

log = logging.getLogger(__name__)

_MASK_RATIO = 0.2
_CANDIDATE_BLOCKS = 64
# A block has up to 510 units, and counting takes about 60 bytes for each.
_MOST_COUNTED_BLOCKS, _BLOCKS_AT_ONCE = 64_000, 512


class CountedBlocks(Blocks):
    """Blocks of text whose co-occurrences are counted before the network trains on them."""

    def __init__(self, model: UnitModel, request: Request) -> None:
        super().__init__(model, request, MaskedUnits)
        widths = model.config.near_width, model.config.topic_width
        self._counts = any(widths) and not request.settings.is_empty()

    def preliminary_stages(self) -> dict[str, Callable[[Any, Path], dict[str, Any]]]:
        return {"counting": self._count} if self._counts else {}

    def _count(self, model: UnitModel, _: Path) -> dict[str, Any]:
        log.info("Counting which units occur together.")
        began, shares = time.monotonic(), self.mix.shares
        fraction = min(1, _MOST_COUNTED_BLOCKS / len(self.mix))
        # In the corpus's own order, so that a block's neighbours give it context.
        chosen = [np.sort(share.train[: math.ceil(fraction * len(share.train))]) for share in shares]
        text = count_text(
            model.encode([share.corpus[index] for index in indices[start : start + _BLOCKS_AT_ONCE]])
            for share, indices in zip(shares, chosen, strict=True)
            for start in range(0, len(indices), _BLOCKS_AT_ONCE)
        )
        model.lexicon.learn(text, torch.get_num_threads())
        blocks = sum(map(len, chosen))
        if blocks < len(self.mix):
            log.info(
                "To bound memory, a random %s of the %s blocks were counted.",
                f"{blocks:,}",
                f"{len(self.mix):,}",
            )
        return {
            "blocks": blocks,
            "units": len(text),
            "near_vectors": len(model.lexicon.near),
            "topic_vectors": len(model.lexicon.topics),
            "seconds": time.monotonic() - began,
        }


class MaskedUnits(MaskedObjective):
    """Mask a fifth of the units, and predict the class of each."""

    model: UnitModel
    loss_caption = "Cross-entropy of the classes of masked units, in nats."
    picture_caption = "its likeliest unit for each grey gap, among the corpus's common units of that width"

    def mask(self, texts: list[str], rngs: Sequence[np.random.Generator]) -> Batch:
        units = self.model.encode(texts)
        pairs = zip(units.counts.tolist(), rngs, strict=True)
        # The last unit is the black patch, which there is no point in predicting.
        masks = [
            [*(rng.permutation(count - 1) < math.ceil(_MASK_RATIO * (count - 1))), False]
            for count, rng in pairs
        ]
        units.masked = np.concatenate(masks)
        targets = self._codes(units, units.which[units.masked])
        return Batch(units, targets, len(targets))

    def loss(self, outputs: Tensor, batch: Batch) -> Tensor:
        return F.cross_entropy(outputs.float(), send(batch.targets, outputs.device), reduction="sum")

    @cached_property
    def _centres(self) -> Vectors:
        """The vectors of the units that stand for the classes: the commonest, and a sample of the others."""
        lexicon, classes = self.model.lexicon, self.model.config.target_codes
        rows = np.argsort(lexicon.rarity(lexicon.near.keys), kind="stable")
        rows = rows[lexicon.topics.find(lexicon.near.keys[rows]) >= 0] if len(lexicon.topics) else rows
        common, others = rows[: classes // 4], rows[classes // 4 :]
        picks = np.append(common, others[:: 1 + len(others) // (classes - len(common))])
        return unit_length(lexicon.near.values[picks])

    def _codes(self, units: Units, wanted: NDArray[np.int64]) -> NDArray[np.int64]:
        """The classes of these distinct units. They go by vectors, or by hashes if there are none."""
        near, classes = self.model.lexicon.near, self.model.config.target_codes
        if len(near):
            units.near = near.of_units(units)
            return (units.near[wanted] @ self._centres.T).argmax(1)
        return ((units.hashes[wanted] >> np.uint64(16)) % np.uint64(classes)).astype(np.int64)

    @torch.inference_mode()
    def illustrate(self, text: str) -> NDArray[np.uint8]:
        units = self.mask([text], [np.random.default_rng(0)]).inputs
        assert isinstance(units, Units) and units.masked is not None
        picks = np.unique(np.linspace(0, len(self.mix) - 1, _CANDIDATE_BLOCKS, dtype=np.int64))
        blocks = [self.mix[index] for index in picks]
        known, candidates = self.model.encode(blocks), self.model.renderer.batch(blocks).patches
        _, places, counts = np.unique(known.which, return_index=True, return_counts=True)
        codes, widths = self._codes(known, known.which[places]), np.diff(known.bounds)[places]
        # A code's probability is shared among its units by their frequency.
        shares = np.log(counts / np.bincount(codes, counts)[codes])
        rows = np.stack([self.model.renderer(text).patches] * 3)
        for unit, logits in zip(
            np.flatnonzero(units.masked), self.model.eval()(units).cpu().numpy(), strict=True
        ):
            start, end = units.bounds[unit : unit + 2]
            rows[1:, start:end] = MASK_GREY
            if (fitting := widths == end - start).any():
                first = known.bounds[places[np.where(fitting, logits[codes] + shares, -np.inf).argmax()]]
                rows[2, start:end] = candidates[first : first + end - start]
        return rows
