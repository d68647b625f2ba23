"""PIXEL (Rust et al. 2023) and MPIXEL over packed strips: an encoder, with a decoder or a task head."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from pixlm.families.pixel.choices import Candidates, Chooser
from pixlm.families.pixel.config import PixelConfig
from pixlm.families.pixel.pixel_format import write_pixel_files
from pixlm.families.pixel.stems import InkStem, Projection
from pixlm.nn.base import Encoded
from pixlm.nn.devices import send
from pixlm.nn.dropout import dropout
from pixlm.nn.encoder import Head, HeadSpec, StripEncoder
from pixlm.nn.packing import Packing
from pixlm.nn.transformer import Block, Transformer, position_table
from pixlm.render.renderer import Renderer
from pixlm.render.strips import Input

_STEM_SAMPLE_INPUTS = 500


@dataclass
class Strips(Encoded):
    """A batch as patches, with the strips laid end to end."""

    patches: NDArray[np.uint8]
    # Indices into `patches`: where each word starts, for tagging.
    word_starts: NDArray[np.int64]
    # For each patch, whether it is the first of a syllable or other unit of the layout.
    unit_starts: NDArray[np.bool_]
    # For each patch, whether it is hidden from the encoder in training.
    masked: NDArray[np.bool_] | None = None
    # Set when training also picks the hidden patches out of others.
    candidates: Candidates | None = None


def _blocks(config: PixelConfig, count: int, width: int, heads: int, hidden_width: int) -> list[Block]:
    dropouts = config.hidden_dropout_prob, config.attention_probs_dropout_prob
    settings = config.layer_norm_eps, dropouts, config.mixes_neighbours
    return [Block(width, heads, hidden_width, *settings) for _ in range(count)]


def _position_table(config: PixelConfig, width: int) -> nn.Parameter | None:
    if config.rope_theta:
        return None
    return nn.Parameter(position_table(config.max_patches, width), requires_grad=False)


def _add_positions(states: Tensor, positions: Tensor, table: Tensor | None) -> Tensor:
    return states if table is None else states + F.embedding(positions, table[0])


def _rows(patches: NDArray[np.int64], strips: Packing) -> NDArray[np.int64]:
    """Where patches lie once each strip starts with CLS."""
    return patches + strips.owners[patches] + 1


class PatchEncoder(nn.Module):
    """A vision transformer over a CLS token and the patches of each strip."""

    def __init__(self, config: PixelConfig) -> None:
        super().__init__()
        width = config.hidden_size
        self.stem = InkStem(config) if config.stem_size else Projection(config)
        self.cls = nn.Parameter(torch.randn(1, 1, width) * config.initializer_range)
        self.masks_in_place = config.masks_in_place
        if config.masks_in_place:
            self.mask_token = nn.Parameter(torch.randn(1, 1, width) * config.initializer_range)
        self.positions = _position_table(config, width)
        blocks = _blocks(
            config, config.num_hidden_layers, width, config.num_attention_heads, config.intermediate_size
        )
        self.transformer = Transformer(blocks, nn.LayerNorm(width, config.layer_norm_eps), config.rope_theta)

    def forward(
        self,
        patches: NDArray[np.uint8],
        strips: Packing,
        visible: NDArray[np.int64],
        wanted: NDArray[np.int64] | None = None,
        input_dropout: float = 0.0,
    ) -> Tensor:
        """States of the `wanted` rows, where each strip's rows are CLS and then its patches.

        The patches that are not `visible` are left out, unless the encoder has a mask token to put there.
        """
        embedded = self.stem(send(patches[visible], strips.device)).float()
        return self.after_stem(embedded, strips, visible, wanted, input_dropout)

    def after_stem(
        self,
        embedded: Tensor,
        strips: Packing,
        visible: NDArray[np.int64],
        wanted: NDArray[np.int64] | None = None,
        input_dropout: float = 0.0,
    ) -> Tensor:
        """As `forward`, from the stem's vector for each visible patch."""
        kept = np.arange(strips.rows) if self.masks_in_place else visible
        device, owners = strips.device, strips.owners[kept]
        packing = Packing(np.bincount(owners, minlength=len(strips.lengths)) + 1, device)
        patch_rows = np.arange(len(kept)) + owners + 1
        places = np.zeros(packing.rows, np.int64)
        places[patch_rows] = strips.positions[kept] + 1
        if self.masks_in_place:
            embedded = self.mask_token[0].expand(len(kept), -1).index_copy(0, send(visible, device), embedded)
        states = self.cls[0].expand(packing.rows, -1).index_copy(0, send(patch_rows, device), embedded)
        positions = send(places, device)
        states = dropout(_add_positions(states, positions, self.positions), input_dropout)
        return self.transformer(states, packing, positions, None if wanted is None else send(wanted, device))


class PatchDecoder(nn.Module):
    """A small transformer that predicts the pixels of the masked patches."""

    def __init__(self, config: PixelConfig) -> None:
        super().__init__()
        width = config.decoder_hidden_size
        self.embed = nn.Linear(config.hidden_size, width)
        self.mask_token = nn.Parameter(torch.randn(1, 1, width) * config.initializer_range)
        self.positions = _position_table(config, width)
        sizes = width, config.decoder_num_attention_heads, config.decoder_intermediate_size
        blocks = _blocks(config, config.decoder_num_hidden_layers, *sizes)
        self.transformer = Transformer(
            blocks, nn.LayerNorm(width, config.decoder_norm_eps), config.rope_theta
        )
        self.predict = nn.Linear(width, config.patch_size**2 * config.num_channels)

    def forward(self, encoded: Tensor, strips: Packing, masked: NDArray[np.bool_]) -> Tensor:
        """Normalised pixels for each masked patch."""
        device = strips.device
        packing = Packing(strips.lengths + 1, device)
        hidden = np.insert(masked, strips.offsets[:-1], False)
        states = self.mask_token[0].expand(packing.rows, -1)
        states = states.index_copy(0, send(np.flatnonzero(~hidden), device), self.embed(encoded).float())
        positions = send(packing.positions, device)
        states = _add_positions(states, positions, self.positions)
        return self.predict(
            self.transformer(states, packing, positions, send(np.flatnonzero(hidden), device))
        )


class PixelModel(StripEncoder):
    """The encoder, with the decoder for pre-training or with a task's head."""

    family = "pixel"
    config: PixelConfig

    def __init__(self, config: PixelConfig, renderer: Renderer, spec: HeadSpec | None = None) -> None:
        super().__init__(spec)
        self.config, self.renderer, self.preset = config, renderer, config.preset
        self.width = width = config.hidden_size
        # Set by `with_head`, which knows whether the encoder's weights are still random.
        self._encoder_rate = 1.0
        self.has_published_heads = config.is_published_network
        if not (spec or config.pretraining_dropout):
            config = config.model_copy(update={"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0})
        self.encoder = PatchEncoder(config)
        if self.encoder.positions is not None:
            # As published: fixed in pre-training, learned in fine-tuning.
            self.encoder.positions.requires_grad = bool(spec)
        self.chooser: Chooser | None = None
        if spec:
            self.classifier = spec.build(width)
        elif config.masks_in_place:
            self.pixel_head = nn.Linear(width, config.patch_size**2 * config.num_channels)
            self.chooser = Chooser(width) if config.distractor_blocks else None
        else:
            self.decoder = PatchDecoder(config)
        if self.level == "text":
            self.pooler = nn.Linear(width, width)
            has_norm = config.pooler_add_layer_norm and not config.has_cls_pooler
            self.pooler_norm = nn.LayerNorm(width, config.layer_norm_eps) if has_norm else nn.Identity()
            if config.pooling == "cls" and not config.has_cls_pooler:
                # MPIXEL's format holds them, although this pooling does not use them.
                self.pooler.requires_grad_(False)
                self.pooler_norm.requires_grad_(False)
        for module in self.modules():
            if isinstance(module, nn.Linear):
                nn.init.normal_(module.weight, std=config.initializer_range)
                if module.bias is not None:
                    nn.init.zeros_(module.bias)

    @property
    def head(self) -> Head:
        """Its weights are stored under the published name."""
        return self.classifier

    def fit_stem(self, count: int, input_at: Callable[[int], Input]) -> None:
        """Unless it has them, a stem that whitens takes its statistics from some of `count` inputs."""
        stem = self.encoder.stem
        if isinstance(stem, InkStem) and not stem.is_fitted:
            spaced = range(0, count, 1 + count // _STEM_SAMPLE_INPUTS)
            stem.fit(self.encode([input_at(index) for index in spaced]).patches)

    def rate_scales(self) -> dict[Tensor, float]:
        return dict.fromkeys(self.encoder.parameters(), self._encoder_rate)

    def encode(self, inputs: Sequence[Input]) -> Strips:
        batch = self.renderer.batch(inputs)
        counts = batch.lengths, batch.truncated, batch.missing
        return Strips(*counts, batch.patches, batch.first_patches, batch.unit_starts)

    def mask_groups(self, strips: Strips) -> list[NDArray[np.int64]]:
        """For each strip, a number from 0 for each patch. Patches that share one are masked together."""
        starts = strips.unit_starts if self.config.masks_units else np.ones_like(strips.unit_starts)
        return [each.cumsum() - 1 for each in np.split(starts, np.cumsum(strips.lengths)[:-1])]

    def forward(self, strips: Strips) -> Any:
        if strips.candidates:
            return self._with_choices(strips, strips.candidates)
        if self.spec:
            return super().forward(strips)
        assert strips.masked is not None
        packing = Packing(strips.lengths, self.device)
        visible = np.flatnonzero(~strips.masked)
        if not self.config.masks_in_place:
            return self.decoder(self.encoder(strips.patches, packing, visible), packing, strips.masked)
        hidden = _rows(np.flatnonzero(strips.masked), packing)
        return self.pixel_head(self.encoder(strips.patches, packing, visible, hidden))

    def _with_choices(self, strips: Strips, candidates: Candidates) -> tuple[Any, ...]:
        """The head's outputs or the masked patches' pixels, and then the scores of the candidates."""
        assert self.chooser and strips.masked is not None
        packing = Packing(strips.lengths, self.device)
        visible, hidden = np.flatnonzero(~strips.masked), np.flatnonzero(strips.masked)
        probability = self.config.hidden_dropout_prob * self.training if self.spec else 0.0
        # The text's patches are among the candidates, so the stem reads each distinct patch only once.
        keys = self.encoder.stem(send(candidates.patches, self.device)).float()
        embedded = keys.index_select(0, send(candidates.indices[visible], self.device))
        rows = _rows(np.arange(packing.rows), packing)
        states = self.encoder.after_stem(embedded, packing, visible, rows, probability)
        masked_states = states.index_select(0, send(hidden, self.device))
        scores = self.chooser.patch_scores(masked_states, keys, candidates, hidden)
        if not self.spec:
            topic_scores = self.chooser.topic_scores(packing.mean(states), keys)
            return self.pixel_head(masked_states), scores, topic_scores
        if self.level == "word":
            states = states.index_select(0, send(strips.word_starts, self.device))
        return self.head(self._pooled(states, packing, probability), strips.word_counts), scores

    def features(self, strips: Strips) -> Tensor:
        packing = Packing(strips.lengths, self.device)
        probability = self.config.hidden_dropout_prob * self.training
        if self.level == "text" and self.config.pooling == "cls":
            cls_rows = packing.offsets[:-1] + np.arange(len(strips.lengths))
            states = self.encoder(strips.patches, packing, np.arange(packing.rows), cls_rows, probability)
            return self.pooler(states).tanh() if self.config.has_cls_pooler else states
        wanted = strips.word_starts if self.level == "word" else None
        return self._pooled(self._states(strips, packing, wanted, probability), packing, probability)

    def _pooled(self, states: Tensor, packing: Packing, probability: float) -> Tensor:
        """The head's input, from the states of each word's first patch or of all patches."""
        if self.level == "word":
            return dropout(states, probability)
        pool = packing.maximum if self.config.pooling == "max" else packing.mean
        return pool(dropout(self.pooler_norm(F.gelu(self.pooler(states))), probability))

    def embed(self, encoded: Strips) -> Tensor:
        packing = Packing(encoded.lengths, self.device)
        return packing.mean(self._states(encoded, packing, None, 0.0))

    def _states(
        self, strips: Strips, packing: Packing, patches: NDArray[np.int64] | None, input_dropout: float
    ) -> Tensor:
        """The encoder's states for some patches, or for all."""
        visible = np.arange(packing.rows)
        rows = _rows(visible if patches is None else patches, packing)
        if self.training and self.config.patch_dropout:
            visible = visible[torch.rand(packing.rows).numpy() >= self.config.patch_dropout]
        return self.encoder(strips.patches, packing, visible, rows, input_dropout)

    def with_head(self, spec: HeadSpec, max_length: int | None = None) -> "PixelModel":
        same_head = spec == self.spec
        config = self.config if same_head else self.config.model_copy(update={"pooling": "mean"})
        length = min(max_length or self.max_length, config.max_patches)
        model = PixelModel(config, self.renderer.replace(max_patches=length), spec)
        model.encoder.load_state_dict(self.encoder.state_dict())
        if self.history.is_trained:
            model._encoder_rate = config.trained_encoder_rate
        if same_head:
            model.load_state_dict(self.state_dict())
        return model

    def write_files(self, folder: Path) -> None:
        write_pixel_files(folder, self, self.config)
