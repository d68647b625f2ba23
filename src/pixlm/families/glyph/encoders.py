"""From a glyph's image to its input vector.

A vector depends on its own image alone. Batch normalisation would let later characters leak into a
prediction, and it or dropout would give one glyph different vectors within a step. But with no centring at
all, every glyph starts at nearly one vector (cosine 0.96) and training stalls. So features are centred and
scaled by those of a fixed set of reference glyphs.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pixlm.families.glyph.config import GlyphConfig

# The blocks of each stage, and the side of the grid to which the stem brings larger images.
_RESNETS = {"simplified": ((1, 1, 1), 8), "optimised": ((2, 2, 2, 2), 16), "original": ((2, 4, 5, 2), 16)}
REFERENCE_GLYPHS = 32
_VIT_GRID, _VIT_LAYERS, _VIT_HEADS = 4, 4, 4


def _convolution(inputs: int, outputs: int, size: int, stride: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.GroupNorm(1, outputs)
    )


class _Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.first = _convolution(inputs, outputs, 3, stride)
        self.second = _convolution(outputs, outputs, 3, 1)
        self.skip = _convolution(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, maps: Tensor) -> Tensor:
        return (self.second(self.first(maps).relu_()) + self.skip(maps)).relu_()


class _ResNet(nn.Module):
    def __init__(self, config: GlyphConfig) -> None:
        super().__init__()
        depths, grid = _RESNETS[config.encoder]
        stride = max(1, config.resolution // grid)
        self.stem = _convolution(1, config.encoder_width, 2 * stride + 1, stride)
        widths = [config.encoder_width << stage for stage, depth in enumerate(depths) for _ in range(depth)]
        self.blocks = nn.Sequential(*map(_Residual, [widths[0], *widths], widths))
        self.width = widths[-1]

    def forward(self, images: Tensor) -> Tensor:
        maps = self.stem(images).relu_().contiguous(memory_format=torch.channels_last)
        return self.blocks(maps).mean((2, 3))


class _ViT(nn.Module):
    def __init__(self, config: GlyphConfig) -> None:
        super().__init__()
        self.width = width = 4 * config.encoder_width
        patch = -(-config.resolution // _VIT_GRID)
        self.padding = patch * _VIT_GRID - config.resolution
        self.patches = nn.Conv2d(1, width, patch, patch)
        self.positions = nn.Parameter(0.02 * torch.randn(_VIT_GRID**2, width))
        layers = (
            nn.TransformerEncoderLayer(
                width, _VIT_HEADS, 4 * width, 0.0, "gelu", batch_first=True, norm_first=True
            )
            for _ in range(_VIT_LAYERS)
        )
        self.layers = nn.Sequential(*layers, nn.LayerNorm(width))

    def forward(self, images: Tensor) -> Tensor:
        patches = self.patches(F.pad(images, (0, self.padding, 0, self.padding)))
        return self.layers(patches.flatten(2).mT + self.positions).mean(1)


class GlyphEncoder(nn.Module):
    """A ResNet or a ViT, and an adapter to the decoder's width."""

    reference: Tensor

    def __init__(self, config: GlyphConfig, width: int, reference: Tensor) -> None:
        super().__init__()
        self.register_buffer("reference", reference)
        self.body = _ViT(config) if config.encoder == "vit" else _ResNet(config)
        inner = config.adapter_size if config.adapter else self.body.width
        adapter = [nn.Linear(self.body.width, inner), nn.GELU()] if config.adapter else []
        self.projection = nn.Sequential(*adapter, nn.Linear(inner, width))
        self.norm = nn.LayerNorm(width)
        nn.init.constant_(self.norm.weight, config.embedding_scale)

    def forward(self, images: Tensor) -> Tensor:
        """(glyphs, side, side) to (glyphs, width)."""
        features = self.body(torch.cat([self.reference, images])[:, None]).float()
        usual, own = features[:REFERENCE_GLYPHS], features[REFERENCE_GLYPHS:]
        centred = (own - usual.mean(0)) * torch.rsqrt(usual.var(0).mean() + 1e-6)
        return self.norm(self.projection(centred)).float()
