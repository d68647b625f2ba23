"""The first layers of PIXEL, which turn each patch into a vector."""

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from pixlm.families.pixel.config import PixelConfig

# Added to each variance, as a share of their mean, so that pixels which are seldom inked are not magnified.
_VARIANCE_FLOOR = 0.1


class Projection(nn.Module):
    """PIXEL's linear stem. The input's channels are equal, so summing their weights changes nothing."""

    def __init__(self, config: PixelConfig) -> None:
        super().__init__()
        side = config.patch_size
        weight = nn.init.xavier_uniform_(torch.empty(config.hidden_size, config.num_channels * side * side))
        self.weight = nn.Parameter(weight.view(-1, config.num_channels, side, side))
        # White paper starts at zero, so that only ink moves a fresh model.
        self.bias = nn.Parameter(-weight.sum(1))

    def forward(self, patches: Tensor) -> Tensor:
        return F.linear(patches.flatten(1) / 255, self.weight.sum(1).flatten(1), self.bias)


class InkStem(nn.Module):
    """A small network over centred, whitened ink.

    The letters of one script share most of their ink. Whitening brings out what tells them apart.
    """

    mean: Tensor
    whitening: Tensor

    def __init__(self, config: PixelConfig) -> None:
        super().__init__()
        pixels = config.patch_size**2
        self.register_buffer("mean", torch.zeros(pixels))
        self.register_buffer("whitening", torch.eye(pixels))
        self.inner = nn.Linear(pixels, config.stem_size)
        self.outer = nn.Linear(config.stem_size, config.hidden_size)
        self.norm = nn.LayerNorm(config.hidden_size, config.layer_norm_eps)

    @property
    def is_fitted(self) -> bool:
        return bool(self.mean.any())

    def fit(self, patches: NDArray[np.uint8]) -> None:
        """Take the mean and the covariance from a sample of the training text."""
        ink = _ink(torch.from_numpy(patches)).double()
        variances, axes = torch.linalg.eigh(torch.cov(ink.T, correction=0))
        gains = (variances + _VARIANCE_FLOOR * variances.mean().clamp(min=1e-3)).rsqrt()
        self.mean.copy_(ink.mean(0))
        self.whitening.copy_(axes * gains @ axes.T)

    def forward(self, patches: Tensor) -> Tensor:
        whitened = (_ink(patches) - self.mean) @ self.whitening
        return self.norm(self.outer(F.relu(self.inner(whitened))).float())


def _ink(patches: Tensor) -> Tensor:
    return 1 - patches.flatten(1) / 255
