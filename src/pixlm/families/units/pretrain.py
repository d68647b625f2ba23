"""Pre-training the default model: predict a hash of the pixels of each masked unit."""

import math
from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from pixlm.families.blocks import MASK_GREY, MaskedObjective
from pixlm.families.units.fingerprints import Units
from pixlm.families.units.model import UnitModel
from pixlm.nn.devices import send
from pixlm.train.objective import Batch

_MASK_RATIO = 0.2
_CANDIDATE_BLOCKS = 64


class MaskedUnits(MaskedObjective):
    """Mask a fifth of the units, and classify each by a hash of its pixels."""

    model: UnitModel
    loss_caption = "Cross-entropy of the pixel hashes of masked units, in nats."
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
        targets = self._codes(units)[units.which[units.masked]]
        return Batch(units, targets, len(targets))

    def loss(self, outputs: Tensor, batch: Batch) -> Tensor:
        return F.cross_entropy(outputs.float(), send(batch.targets, outputs.device), reduction="sum")

    def _codes(self, units: Units) -> NDArray[np.int64]:
        """Hashes, not a batch's own units, are the classes: so no block's loss depends on the others."""
        return ((units.hashes >> np.uint64(16)) % np.uint64(self.model.config.target_codes)).astype(np.int64)

    @torch.inference_mode()
    def illustrate(self, text: str) -> NDArray[np.uint8]:
        units = self.mask([text], [np.random.default_rng(0)]).inputs
        assert isinstance(units, Units) and units.masked is not None
        picks = np.unique(np.linspace(0, len(self.mix) - 1, _CANDIDATE_BLOCKS, dtype=np.int64))
        known = self.model.encode([self.mix[index] for index in picks])
        _, places, counts = np.unique(known.which, return_index=True, return_counts=True)
        codes, widths = self._codes(known), np.diff(known.bounds)[places]
        # A code's probability is shared among its units by their frequency.
        shares = np.log(counts / np.bincount(codes, counts)[codes])
        rows = np.stack([units.patches] * 3)
        for unit, logits in zip(
            np.flatnonzero(units.masked), self.model.eval()(units).cpu().numpy(), strict=True
        ):
            start, end = units.bounds[unit : unit + 2]
            rows[1:, start:end] = MASK_GREY
            if (fitting := widths == end - start).any():
                first = known.bounds[places[np.where(fitting, logits[codes] + shares, -np.inf).argmax()]]
                rows[2, start:end] = known.patches[first : first + end - start]
        return rows
