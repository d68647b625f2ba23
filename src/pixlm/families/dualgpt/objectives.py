"""DualGPT's two objectives: the next token and the next patch, or the tokens of a strip."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from pixlm.families.dualgpt.model import DualGPT
from pixlm.families.dualgpt.network import Patches, Sequences
from pixlm.families.dualgpt.photographs import photographs
from pixlm.families.dualgpt.variation import Pair, Variation, evenly
from pixlm.families.pixel.pretrain import pixel_loss
from pixlm.nn.devices import send
from pixlm.tasks.text_scoring import chrf
from pixlm.train.objective import Batch

_SAMPLE = 2000
_VALIDATION_BATCH = 16
# The published code scores 1,000 rows. Generating them would take a CPU a good part of a short run.
_MOST_SCORED = {"cpu": 300}
_MOST_SCORED_ON_ACCELERATOR = 1000


@dataclass
class PairBatch(Batch):
    """A batch whose `targets` are the next tokens, with the next patches beside them."""

    inputs: Sequences
    next_patches: Patches


class _Pairs:
    predicts_pixels: bool

    def __init__(self, model: DualGPT, train: Sequence[Pair], dev: Sequence[Pair]) -> None:
        self.model, self.tokenizer, self.train, self.dev = model, model.require_tokenizer(), train, dev
        self._variation = Variation(model.config, model.script, train)
        sample = evenly(train, _SAMPLE)
        written, latin = [text for text, _ in sample if text], [text for _, text in sample if text]
        self.patches_each = max(1.0, model.renderer.measure(written).sum() / len(sample))
        self.tokens_each = max(1.0, sum(len(row) + 1 for row in self.tokenizer.encode(latin)) / len(sample))
        self.typical_length = self.tokens_each + (
            model.max_length if model.config.pad_patches else self.patches_each
        )

    def __len__(self) -> int:
        return len(self.train)

    def batch(self, indices: NDArray[np.int64], seed: tuple[int, ...]) -> PairBatch:
        rngs = [np.random.default_rng((*seed, index)) for index in indices]
        pairs = [self._vary(self.train[index], rng) for index, rng in zip(indices, rngs, strict=True)]
        return self._arrange(pairs, [rng.random() < self.model.config.picture_share for rng in rngs])

    def _vary(self, pair: Pair, rng: np.random.Generator) -> Pair:
        return self._variation(pair, rng)

    def _arrange(self, pairs: Sequence[Pair], as_pictures: Sequence[bool]) -> PairBatch:
        model, tokenizer = self.model, self.tokenizer
        texts = [text for text, _ in pairs]
        pictures = iter(
            photographs(model.renderer, [t for t, wanted in zip(texts, as_pictures, strict=True) if wanted])
        )
        drawn = zip(model.renderer.batch(texts).split(), as_pictures, strict=True)
        strips = [next(pictures) if wanted else strip for strip, wanted in drawn]
        strips = [strip if text else strip[:0] for strip, text in zip(strips, texts, strict=True)]
        rows = [
            [tokenizer.bos, *row, tokenizer.eos] if latin else []
            for row, (_, latin) in zip(tokenizer.encode([latin for _, latin in pairs]), pairs, strict=True)
        ]
        inputs = model.arrange(strips, [row[:-1] for row in rows], self.predicts_pixels)
        targets = np.array([token for row in rows for token in row[1:]], np.int64)
        next_patches = inputs.patches[np.cumsum(inputs.is_patch)[inputs.pixel_rows]]
        return PairBatch(inputs, targets, len(pairs) if self.predicts_pixels else len(targets), next_patches)

    def _token_loss(self, logits: Tensor, batch: Batch) -> Tensor:
        return F.cross_entropy(logits.float(), send(batch.targets, logits.device), reduction="sum")

    def _scored(self) -> Sequence[Pair]:
        most = _MOST_SCORED.get(self.model.device.type, _MOST_SCORED_ON_ACCELERATOR)
        return self.dev[:: -(-len(self.dev) // most) or 1]


class DualPretraining(_Pairs):
    """Predict the next token and the next patch, of a pair or of one of its sides."""

    metric, maximise, predicts_pixels = "loss", False, True

    def _vary(self, pair: Pair, rng: np.random.Generator) -> Pair:
        written, latin = super()._vary(pair, rng)
        if not (written and latin) or rng.random() < self.model.config.pair_share:
            return written, latin
        return (written, "") if rng.random() < 0.5 else ("", latin)

    def loss(self, outputs: tuple[Tensor, Tensor], batch: Batch) -> Tensor:
        """The sum of two mean losses, as published. Corpus means scale them, so micro-batches add up."""
        assert isinstance(batch, PairBatch)
        tokens, pixels = self._token_loss(outputs[0], batch), self._pixel_loss(outputs[1], batch)
        return tokens / self.tokens_each + pixels / self.patches_each

    def _pixel_loss(self, predicted: Tensor, batch: PairBatch) -> Tensor:
        return pixel_loss(predicted, batch.next_patches) if len(predicted) else predicted.sum()

    def validate(self) -> dict[str, float]:
        dev, totals = self._scored(), np.zeros((2, 2))
        for start in range(0, len(dev), _VALIDATION_BATCH):
            pairs = dev[start : start + _VALIDATION_BATCH]
            batch = self._arrange(pairs, [False] * len(pairs))
            logits, pixels = self.model(batch.inputs)
            totals[0] += self._token_loss(logits, batch).item(), len(logits)
            totals[1] += self._pixel_loss(pixels, batch).item(), len(pixels)
        tokens, patches = (totals[:, 0] / np.maximum(totals[:, 1], 1)).tolist()
        return {"loss": tokens + patches, "token_loss": tokens, "pixel_loss": patches} if dev else {}


class ImageToText(_Pairs):
    """Predict the Latin tokens of a strip. The dev score is chrF++."""

    metric, maximise, predicts_pixels = "chrf", True, False

    def __init__(self, model: DualGPT, train: Sequence[Pair], dev: Sequence[Pair]) -> None:
        super().__init__(model, train, dev)
        model.lm_pixel_head.requires_grad_(False)

    def loss(self, outputs: tuple[Tensor, Tensor], batch: Batch) -> Tensor:
        return self._token_loss(outputs[0], batch)

    def validate(self) -> dict[str, float]:
        if not (dev := self._scored()):
            return {}
        predicted = self.model.transliterate([written for written, _ in dev]).texts
        return {self.metric: chrf([latin for _, latin in dev], predicted)}
