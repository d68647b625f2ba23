"""Pre-training PIXEL: mask spans of patches, and predict their pixels."""

import math
from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pixlm.corpus.mix import Mix
from pixlm.families.blocks import MASK_GREY, MaskedObjective
from pixlm.families.pixel.choices import Candidates, patch_choice_loss, topic_loss
from pixlm.families.pixel.config import LONGEST_SPAN, MASK_RATIO, SPAN_LENGTH_CUMULATIVE_WEIGHTS
from pixlm.families.pixel.model import PixelModel, Strips
from pixlm.nn.devices import send
from pixlm.nn.encoder import StripEncoder
from pixlm.nn.packing import Packing
from pixlm.train.objective import Batch

_MAX_REJECTIONS = 100
_VARIANCE_FLOOR = 1e-6


def span_mask(length: int, rng: np.random.Generator, longest: int = LONGEST_SPAN) -> NDArray[np.bool_]:
    """Hide a quarter of the patches in spans, each at least its own length from earlier ones.

    The published code spreads its quarter over the padding too. Here all of it falls on the text.
    """
    masked = bytearray(length)
    left = math.ceil(MASK_RATIO * length)
    rejections = 0
    while left and rejections < _MAX_REJECTIONS:
        spans = np.searchsorted(SPAN_LENGTH_CUMULATIVE_WEIGHTS, rng.random(left), side="right") + 1
        spans = spans.clip(max=longest)
        starts = rng.integers(0, np.maximum(length - spans, 0) + 1)
        for span, start in zip(spans.tolist(), starts.tolist(), strict=True):
            if span > left or 1 in masked[max(0, start - span) : start + 2 * span]:
                rejections += 1
            else:
                masked[start : start + span] = b"\1" * span
                left -= span
                rejections = 0
    mask = np.frombuffer(masked, np.bool_)
    if left:
        mask[rng.choice(np.flatnonzero(~mask), left, replace=False)] = True
    return mask


def masked_batch(strips: Strips, masked: NDArray[np.bool_]) -> Batch:
    strips.masked = masked
    return Batch(strips, strips.patches[masked], float(masked.sum()))


def _patch_moments(grey: Tensor, channels: int) -> tuple[Tensor, Tensor]:
    """Mean and unbiased deviation of each patch, as if its grey values stood in every channel."""
    count = grey.shape[1] * channels
    mean = grey.mean(1, keepdim=True)
    variance = (grey - mean).square().mean(1, keepdim=True) * (count / (count - 1))
    return mean, (variance + _VARIANCE_FLOOR).sqrt()


def pixel_loss(predicted: Tensor, patches: NDArray[np.uint8]) -> Tensor:
    """The mean squared error of each patch against its normalised pixels, summed over patches."""
    grey = send(patches, predicted.device).flatten(1) / 255
    predicted = predicted.float().unflatten(1, (grey.shape[1], -1))
    mean, deviation = _patch_moments(grey, predicted.shape[2])
    return (predicted - ((grey - mean) / deviation)[..., None]).square().mean((1, 2)).sum()


class Reconstruction(MaskedObjective):
    """Mask spans of patches, and minimise the squared error of their normalised pixels."""

    model: PixelModel
    loss_caption = "Squared error of masked, normalised patches. Predicting flat grey scores about 1."
    picture_caption = "its filling of the grey patches"

    def __init__(self, model: StripEncoder, mix: Mix) -> None:
        super().__init__(model, mix)
        if self.model.chooser:
            self.loss_caption += " The training loss is far higher, as it adds that of picking out patches."

    def mask(self, texts: list[str], rngs: Sequence[np.random.Generator]) -> Batch:
        return self._masked(self.model.encode(texts), rngs)

    def batch(self, indices: NDArray[np.int64], seed: tuple[int, ...]) -> Batch:
        strips = self.model.encode([self.mix[index] for index in indices])
        if count := self.model.config.distractor_blocks:
            # Drawn by the step's seed alone, so that all its micro-batches get the same.
            drawn = np.random.default_rng(seed).integers(len(self.mix), size=count)
            distractors = self.model.encode([self.mix[index] for index in drawn]).patches
            strips.candidates = Candidates.of(strips.patches, strips.lengths, distractors)
        return self._masked(strips, [np.random.default_rng((*seed, index)) for index in indices])

    def _masked(self, strips: Strips, rngs: Sequence[np.random.Generator]) -> Batch:
        config, lengths = self.model.config, strips.lengths.tolist()
        masks = [
            span_mask(int(units[-1]) + 1, rng, config.longest_span)[units]
            for units, rng in zip(self.model.mask_groups(strips), rngs, strict=True)
        ]
        if piece := config.pretraining_length:
            strips.lengths = np.array(
                [min(piece, length - start) for length in lengths for start in range(0, length, piece)]
            )
        return masked_batch(strips, np.concatenate(masks))

    def loss(self, outputs: Any, batch: Batch) -> Tensor:
        """Held-out blocks get no candidates, so their loss is the squared error alone."""
        strips = cast(Strips, batch.inputs)
        if strips.candidates is None or strips.masked is None:
            return pixel_loss(outputs, batch.targets)
        pixels, patch_scores, topic_scores = outputs
        return (
            pixel_loss(pixels, batch.targets)
            + patch_choice_loss(patch_scores)
            + topic_loss(
                topic_scores, strips.candidates, strips.masked, Packing(strips.lengths, pixels.device)
            )
        )

    @torch.inference_mode()
    def illustrate(self, text: str) -> NDArray[np.uint8]:
        batch = self.mask([text], [np.random.default_rng(0)])
        strips = batch.inputs
        assert isinstance(strips, Strips)
        grey = torch.from_numpy(batch.targets).flatten(1) / 255
        predicted = self.model.eval()(strips).cpu().unflatten(1, (grey.shape[1], -1))
        # The model predicts a patch up to brightness and contrast, so those come from the original.
        mean, deviation = _patch_moments(grey, predicted.shape[2])
        filling = ((predicted.mean(2) * deviation + mean).clamp(0, 1) * 255).byte().numpy()
        rows = np.stack([strips.patches] * 3)
        rows[1, strips.masked] = MASK_GREY
        rows[2, strips.masked] = filling.reshape(batch.targets.shape)
        return rows
