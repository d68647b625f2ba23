"""PIXEL (Rust et al. 2023) over packed strips: an encoder, with a decoder or a task head."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from pixlm.families.pixel.pixel_format import write_pixel_files
from pixlm.families.presets import PixelConfig
from pixlm.nn.base import Encoded, Kind
from pixlm.nn.devices import send
from pixlm.nn.dropout import dropout
from pixlm.nn.packing import Packing
from pixlm.nn.rendered import StripEncoder
from pixlm.nn.transformer import Block, Transformer, position_table
from pixlm.render.renderer import Renderer
from pixlm.render.strips import Input

# The published decoder's last norm does not follow `layer_norm_eps`.
_DECODER_NORM_EPS = 1e-5


@dataclass
class Strips(Encoded):
    patches: NDArray[np.uint8]
    # Indices into `patches`: where each word starts, for tagging.
    word_starts: NDArray[np.int64]
    # For each patch, whether the encoder is denied it, for pre-training.
    masked: NDArray[np.bool_] | None = None


class Projection(nn.Module):
    """A vector for each patch. The input's channels are equal, so summing their weights changes nothing."""

    def __init__(self, config: PixelConfig) -> None:
        super().__init__()
        side = config.patch_size
        weight = nn.init.xavier_uniform_(torch.empty(config.hidden_size, config.num_channels * side * side))
        self.weight = nn.Parameter(weight.view(-1, config.num_channels, side, side))
        # White paper starts at zero, so that only ink moves a fresh model.
        self.bias = nn.Parameter(-weight.sum(1))

    def forward(self, patches: Tensor) -> Tensor:
        return F.linear(patches.flatten(1) / 255, self.weight.sum(1).flatten(1), self.bias)


class Encoder(nn.Module):
    def __init__(self, config: PixelConfig) -> None:
        super().__init__()
        width = config.hidden_size
        self.stem = Projection(config)
        self.cls = nn.Parameter(torch.randn(1, 1, width) * config.initializer_range)
        self.positions = nn.Parameter(position_table(config.max_patches, width))
        sizes = width, config.num_attention_heads, config.intermediate_size
        blocks = [Block(config, *sizes) for _ in range(config.num_hidden_layers)]
        self.transformer = Transformer(blocks, nn.LayerNorm(width, config.layer_norm_eps))

    def forward(
        self,
        patches: NDArray[np.uint8],
        strips: Packing,
        visible: NDArray[np.int64],
        wanted: NDArray[np.int64] | None = None,
        input_dropout: float = 0.0,
    ) -> Tensor:
        """States of the `wanted` rows, where each strip's rows are CLS and then its visible patches."""
        device, owners = strips.device, strips.owners[visible]
        packing = Packing(np.bincount(owners, minlength=len(strips.lengths)) + 1, device)
        patch_rows = np.arange(len(visible)) + owners + 1
        places = np.zeros(packing.rows, np.int64)
        places[patch_rows] = strips.positions[visible] + 1
        embedded = self.stem(send(patches[visible], device)).float()
        states = self.cls[0].expand(packing.rows, -1).index_copy(0, send(patch_rows, device), embedded)
        states = dropout(states + F.embedding(send(places, device), self.positions[0]), input_dropout)
        return self.transformer(states, packing, None if wanted is None else send(wanted, device))


class Decoder(nn.Module):
    def __init__(self, config: PixelConfig) -> None:
        super().__init__()
        width = config.decoder_hidden_size
        self.embed = nn.Linear(config.hidden_size, width)
        self.mask_token = nn.Parameter(torch.randn(1, 1, width) * config.initializer_range)
        self.positions = nn.Parameter(position_table(config.max_patches, width), requires_grad=False)
        sizes = width, config.decoder_num_attention_heads, config.decoder_intermediate_size
        blocks = [Block(config, *sizes) for _ in range(config.decoder_num_hidden_layers)]
        self.transformer = Transformer(blocks, nn.LayerNorm(width, _DECODER_NORM_EPS))
        self.predict = nn.Linear(width, config.patch_size**2 * config.num_channels)

    def forward(self, encoded: Tensor, strips: Packing, masked: NDArray[np.bool_]) -> Tensor:
        """Normalised pixels for each masked patch."""
        device = strips.device
        packing = Packing(strips.lengths + 1, device)
        hidden = np.insert(masked, strips.offsets[:-1], False)
        states = self.mask_token[0].expand(packing.rows, -1)
        states = states.index_copy(0, send(np.flatnonzero(~hidden), device), self.embed(encoded).float())
        states = states + F.embedding(send(packing.positions, device), self.positions[0])
        return self.predict(self.transformer(states, packing, send(np.flatnonzero(hidden), device)))


class PixelModel(StripEncoder):
    config: PixelConfig

    def __init__(
        self, config: PixelConfig, renderer: Renderer, kind: Kind = "pretraining", labels: Sequence[str] = ()
    ) -> None:
        super().__init__()
        self.config, self.renderer, self.kind, self.labels = config, renderer, kind, list(labels)
        self.preset = config.preset
        self.width = width = config.hidden_size
        self.encoder = Encoder(config)
        # As published: fixed in pre-training, learned in fine-tuning.
        self.encoder.positions.requires_grad = kind != "pretraining"
        if kind == "pretraining":
            self.decoder = Decoder(config)
        else:
            self.classifier = nn.Linear(width, len(labels))
        if kind == "classification":
            self.pooler = nn.Linear(width, width)
            if config.pooling == "mean":
                self.pooler_norm = nn.LayerNorm(width, config.layer_norm_eps)
        for module in self.modules():
            if isinstance(module, nn.Linear):
                nn.init.normal_(module.weight, std=config.initializer_range)
                nn.init.zeros_(module.bias)

    def encode(self, inputs: Sequence[Input]) -> Strips:
        batch = self.renderer.batch(inputs)
        return Strips(batch.lengths, batch.truncated, batch.missing, batch.patches, batch.first_patches)

    def forward(self, strips: Strips) -> Tensor:
        packing = Packing(strips.lengths, self.device)
        if self.kind == "pretraining":
            assert strips.masked is not None
            encoded = self.encoder(strips.patches, packing, np.flatnonzero(~strips.masked))
            return self.decoder(encoded, packing, strips.masked)
        probability = self.config.hidden_dropout_prob * self.training
        if self.kind == "tagging":
            states = self._states(strips, packing, strips.word_starts, probability)
            return self.classifier(dropout(states, probability))
        if self.config.pooling == "cls":
            cls_rows = packing.offsets[:-1] + np.arange(len(strips.lengths))
            states = self.encoder(strips.patches, packing, np.arange(packing.rows), cls_rows, probability)
            return self.classifier(self.pooler(states).tanh())
        states = self.pooler_norm(F.gelu(self.pooler(self._states(strips, packing, None, probability))))
        return self.classifier(packing.mean(dropout(states, probability)))

    def embed(self, encoded: Strips) -> Tensor:
        packing = Packing(encoded.lengths, self.device)
        return packing.mean(self._states(encoded, packing, None, 0.0))

    def _states(
        self, strips: Strips, packing: Packing, patches: NDArray[np.int64] | None, input_dropout: float
    ) -> Tensor:
        """The encoder's states for some patches, or for all, with nothing masked."""
        everything = np.arange(packing.rows)
        patches = everything if patches is None else patches
        rows = patches + packing.owners[patches] + 1
        return self.encoder(strips.patches, packing, everything, rows, input_dropout)

    def for_task(self, kind: Kind, labels: list[str], max_length: int | None) -> "PixelModel":
        same_head = (kind, labels) == (self.kind, self.labels)
        config = self.config if same_head else self.config.model_copy(update={"pooling": "mean"})
        length = min(max_length or self.max_length, config.max_patches)
        model = PixelModel(config, self.renderer.replace(max_patches=length), kind, labels)
        model.encoder.load_state_dict(self.encoder.state_dict())
        if same_head:
            model.load_state_dict(self.state_dict())
        return model

    def write_files(self, folder: Path) -> None:
        write_pixel_files(folder, self.config, self.kind, self.labels, self.state_dict())
        self.renderer.save(folder)
