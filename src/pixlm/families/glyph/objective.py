"""Training a glyph model: the sequences of a text, and the objective over them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

import numpy as np
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from pixlm.families.glyph.network import Characters, GlyphNetwork, SharedGlyphs
from pixlm.families.glyph.next_character import score_sequences
from pixlm.nn.devices import send
from pixlm.train.objective import Batch


@dataclass(frozen=True)
class Windows:
    """Sequences of a text's code points. Each has `length` inputs, and one more as its last target."""

    codes: NDArray[np.uint32]
    starts: NDArray[np.int64]
    length: int

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, indices: NDArray[np.int64] | slice) -> NDArray[np.uint32]:
        return np.asarray(self.codes[self.starts[indices, None] + np.arange(self.length + 1)])

    def parts(self, characters: int) -> Iterator[NDArray[np.uint32]]:
        rows = max(1, characters // self.length)
        return (self[start : start + rows] for start in range(0, len(self), rows))


class NextCharacter:
    """Predict each next character. The dev score is accuracy."""

    metric = "accuracy"
    maximise = True

    def __init__(self, model: GlyphNetwork, train: Windows, dev: Windows) -> None:
        self.model, self.train, self.dev = model, train, dev
        # The logits take more memory than the decoder's states, especially in a narrow model.
        self.typical_length = train.length * max(1.0, len(model.classes) / (4 * model.width))

    def __len__(self) -> int:
        return len(self.train)

    def batch(self, indices: NDArray[np.int64], seed: tuple[int, ...]) -> Batch:
        rows, none = self.train[indices], np.zeros(len(indices), np.int64)
        inputs = Characters(none + self.train.length, none, none, rows[:, :-1])
        return Batch(inputs, self.model.classes.classes[rows[:, 1:]], inputs.codes.size)

    def link(self, batches: list[Batch]) -> None:
        inputs = [cast(Characters, batch.inputs) for batch in batches]
        shared = SharedGlyphs([each.codes for each in inputs])
        for each in inputs:
            each.shared = shared

    def loss(self, outputs: Tensor, batch: Batch) -> Tensor:
        targets = send(batch.targets, outputs.device).flatten()
        return F.cross_entropy(outputs.flatten(0, 1).float(), targets, reduction="sum")

    def validate(self) -> dict[str, float]:
        if not len(self.dev):
            return {}
        scores = score_sequences(self.model, self.dev[:])
        point = {name: scores[name] for name in (*scores["intervals"], "design_effect")}
        for name, (low, high) in scores["intervals"].items():
            point |= {f"{name}_low": low, f"{name}_high": high}
        return point
