"""The two networks of a reader. Both are convolutional, which a CPU runs far faster than an LSTM."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from pixlm.families.reader.config import ROWS, ReaderConfig
from pixlm.families.reader.straightening import THUMBNAIL_ROWS

Stride = tuple[int, int]


class _ContextBlock(nn.Module):
    """Mixes each frame with one on either side, `reach` frames away."""

    def __init__(self, width: int, reach: int) -> None:
        super().__init__()
        self.reach = reach
        self.norm = nn.LayerNorm(width)
        self.mix, self.out = nn.Linear(3 * width, width), nn.Linear(width, width)

    def forward(self, frames: Tensor) -> Tensor:
        own, reach = self.norm(frames), self.reach
        padded = functional.pad(own, (0, 0, reach, reach))
        near = torch.cat([padded[:, : -2 * reach], own, padded[:, 2 * reach :]], -1)
        return frames + self.out(self.mix(near).relu())


class LineNetwork(nn.Module):
    """Turns pictures of shape (lines, rows, columns) into outputs of shape (lines, frames, outputs)."""

    def __init__(
        self, rows: int, channels: list[int], strides: list[Stride], width: int, layers: int, outputs: int
    ) -> None:
        super().__init__()
        # Each square of four pixels enters as four channels.
        steps = zip(pairwise([4, *channels]), strides, strict=True)
        self.convolutions = nn.ModuleList(nn.Conv2d(*sizes, 3, stride, padding=1) for sizes, stride in steps)
        rows //= 2
        for layer, stride in zip(self.convolutions, strides, strict=True):
            assert isinstance(layer, nn.Conv2d) and layer.bias is not None
            nn.init.kaiming_normal_(layer.weight)
            nn.init.zeros_(layer.bias)
            rows //= stride[0]
        self.columns = nn.Linear(rows * channels[-1], width)
        self.context = nn.Sequential(*(_ContextBlock(width, 2 ** (layer % 3)) for layer in range(layers)))
        self.norm, self.head = nn.LayerNorm(width), nn.Linear(width, outputs)

    def forward(self, pictures: Tensor) -> Tensor:
        features = functional.pixel_unshuffle(pictures[:, None], 2).contiguous(
            memory_format=torch.channels_last
        )
        for layer in self.convolutions:
            features = layer(features).relu_()
        frames = self.columns(features.permute(0, 3, 2, 1).flatten(2))
        return self.head(self.norm(self.context(frames))).float()


def recogniser(config: ReaderConfig, symbols: int) -> LineNetwork:
    """For each frame: whether it shows something other than the script, then CTC's blank and the symbols."""
    channels = [config.channels * times for times in (1, 2, 2, 3, 3)]
    strides = [(1, 1), (2, 2), (1, 1), (2, 1), (2, 1)]
    return LineNetwork(ROWS, channels, strides, config.width, config.layers, 2 + symbols)


def locator() -> LineNetwork:
    """For each step of a thumbnail, the three numbers of `straightening.errors_of`."""
    return LineNetwork(THUMBNAIL_ROWS, [16, 32, 32, 32], [(1, 1), (2, 2), (1, 1), (2, 2)], 64, 2, 3)
