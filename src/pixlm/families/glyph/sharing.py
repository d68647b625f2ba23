"""Encoding each distinct glyph once in a step, however many micro-batches the step has."""

from collections.abc import Callable, Sequence

import numpy as np
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from pixlm.nn.devices import send


class SharedGlyphs:
    """The glyph vectors of one step. Each micro-batch must run backward before the next one asks for its own.

    The earlier ones read a detached copy of the vectors, which gathers their gradients. The last one's
    backward pass takes the sum through the encoder, so that distributed training exchanges it with the rest.
    """

    def __init__(self, parts: Sequence[NDArray[np.uint32]]) -> None:
        self._codes = np.unique(np.concatenate([part.ravel() for part in parts]))
        self._parts = self._left = len(parts)

    def vectors(self, codes: NDArray[np.uint32], encode: Callable[[NDArray[np.uint32]], Tensor]) -> Tensor:
        if self._left == self._parts:
            self._encoded = encode(self._codes)
            self._copy = self._encoded.detach().requires_grad_()
        self._left -= 1
        if not self._left and (earlier := self._copy.grad) is not None:
            self._encoded.register_hook(lambda gradient: gradient + earlier)
        table = self._copy if self._left else self._encoded
        return F.embedding(send(np.searchsorted(self._codes, codes), table.device), table)
