"""The network, with the published names for its weights, and its files."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from pixlm.errors import PixlmError
from pixlm.families.dualgpt.attention import Mixer, causal
from pixlm.families.dualgpt.config import OWN_TYPE, PRESETS, PUBLISHED_TYPE, DualGPTConfig
from pixlm.families.dualgpt.llama import Llama
from pixlm.nn.base import Encoded, StripModel
from pixlm.nn.devices import send
from pixlm.nn.packing import Packing
from pixlm.nn.weight_files import write_config_and_weights
from pixlm.render.renderer import Renderer
from pixlm.render.strips import Input
from pixlm.text.aksara import Script
from pixlm.text.tokenizer import TOKENIZER_FILE, Tokenizer

Patches = NDArray[np.uint8]
_LAYOUTS = ("continuous", "centred")


@dataclass
class Sequences(Encoded):
    """Each sequence is its patches and then its tokens, and either may be missing."""

    patches: Patches
    tokens: NDArray[np.int64]
    # For each row: whether it is a patch, and its rotary position.
    is_patch: NDArray[np.bool_]
    positions: NDArray[np.float32]
    # The rows from which the next patch is predicted.
    pixel_rows: NDArray[np.int64]


class Strokes(nn.Module):
    """Features of narrow windows that end in a patch, so that a letter is learned once for all its places.

    Windows reach back into the patch before, but never ahead, which would give away the next patch.
    """

    _WINDOW, _STRIDE = 10, 2

    def __init__(self, config: DualGPTConfig) -> None:
        super().__init__()
        size, count = config.patch_size, config.stroke_filters
        self.reach = min(size, self._WINDOW - self._STRIDE)
        self.filters, self.norm = nn.Linear(size * (self.reach + self._STRIDE), count), nn.LayerNorm(count)
        self.projection = nn.Linear(size // self._STRIDE * count, config.hidden_size, bias=False)

    def forward(self, patches: Tensor) -> Tensor:
        ink = 1 - patches.mT / 255
        # A black patch ends a strip, so what follows it starts on blank paper.
        before = ink[:, -self.reach :] * patches.flatten(1).any(1)[:, None, None]
        columns = torch.cat([torch.cat([torch.zeros_like(before[:1]), before[:-1]]), ink], 1)
        windows = columns.unfold(1, self.reach + self._STRIDE, self._STRIDE).flatten(2)
        return self.projection(F.relu(self.norm(self.filters(windows))).flatten(1))


class PatchEmbeddings(nn.Module):
    """A vector for each patch, from a linear projection of its pixels."""

    def __init__(self, config: DualGPTConfig) -> None:
        super().__init__()
        self.projection = nn.Conv2d(config.num_channels, config.hidden_size, config.patch_size)
        self.norm = nn.LayerNorm(config.hidden_size)
        self.inverts = config.invert_pixels
        self.strokes = Strokes(config) if config.stroke_filters else None

    def forward(self, patches: Tensor) -> Tensor:
        grey = patches.flatten(1) / 255
        # The input's channels are equal, so summing their weights changes nothing.
        weight = self.projection.weight.sum(1).flatten(1)
        rows = F.linear(1 - grey if self.inverts else grey, weight, self.projection.bias)
        return self.norm(rows + self.strokes(patches) if self.strokes else rows)


class DualGPTNetwork(StripModel):
    """A Llama with an embedding and an output layer for tokens, and another pair for patches."""

    config: DualGPTConfig

    def __init__(self, config: DualGPTConfig, renderer: Renderer) -> None:
        super().__init__()
        if renderer.layout not in _LAYOUTS:
            raise PixlmError(f"DualGPT reads unbroken lines. Choose the layout {' or '.join(_LAYOUTS)}.")
        self.config, self.renderer, self.preset = config, renderer, config.preset
        self.width = width = config.hidden_size
        self.tokenizer: Tokenizer | None = None
        self.script: Script | None = None
        self.model: Any = Llama(config)
        self.model.embed_patches = nn.ModuleDict({"patch_embeddings": PatchEmbeddings(config)})
        self.lm_token_head = nn.Linear(width, config.vocab_size, bias=False)
        self.lm_pixel_head = nn.Linear(width, config.patch_size**2 * config.num_channels, bias=False)

    def configure(self, **changes: Any) -> None:
        self.config = self.config.model_copy(update=changes)
        for layer in self.model.layers:
            layer.self_attn.attention_dropout = self.config.attention_dropout

    def set_tokenizer(self, tokenizer: Tokenizer) -> None:
        """Resize the token layers. Existing rows are kept by index, as in the published training."""
        self.tokenizer, size = tokenizer, tokenizer.size
        embedding, head = nn.Embedding(size, self.width), nn.Linear(self.width, size, bias=False)
        if self.config.token_positions == "continued":
            nn.init.normal_(embedding.weight, std=self.config.initializer_range)
        kept = min(size, self.config.vocab_size)
        with torch.no_grad():
            embedding.weight[:kept] = self.model.embed_tokens.weight[:kept]
            head.weight[:kept] = self.lm_token_head.weight[:kept]
        self.model.embed_tokens, self.lm_token_head = embedding, head
        self.configure(vocab_size=size)

    def require_tokenizer(self) -> Tokenizer:
        if self.tokenizer is None:
            raise PixlmError(
                f"This model has no {TOKENIZER_FILE}, so it cannot write text. Put its own in its folder, or "
                "train it with --tokenizer."
            )
        return self.tokenizer

    @property
    def token_step(self) -> float:
        return self.config.token_step or 1.0

    def arrange(
        self,
        strips: Sequence[Patches],
        tokens: Sequence[Sequence[int]],
        predict_pixels: bool = False,
    ) -> Sequences:
        """Lay out each strip followed by its tokens, with their rotary positions."""
        if self.config.pad_patches:
            strips = [
                self._padded(strip) if len(row) else strip for strip, row in zip(strips, tokens, strict=True)
            ]
        counts = np.array([(len(strip), len(row)) for strip, row in zip(strips, tokens, strict=True)])
        is_patch = np.repeat(np.tile([True, False], len(counts)), counts.ravel())
        packing = Packing(counts.sum(1), self.device)
        flat = np.concatenate([np.asarray(row, np.int64) for row in tokens])
        positions = packing.positions.astype(np.float32)
        if self.config.token_positions == "beside":
            positions[~is_patch] = Packing(counts[:, 1], self.device).positions * self.token_step
        # The last patch of a strip predicts nothing.
        pixel_rows = np.flatnonzero(predict_pixels & (packing.positions < counts[packing.owners, 0] - 1))
        nothing = np.zeros(len(counts), np.int64)
        patches = np.concatenate(strips)
        return Sequences(packing.lengths, nothing, nothing, patches, flat, is_patch, positions, pixel_rows)

    def _padded(self, strip: Patches) -> Patches:
        blanks = max(0, self.max_length - len(strip)) if len(strip) else 0
        return np.pad(strip, ((0, blanks), (0, 0), (0, 0)), constant_values=255)

    def states(self, sequences: Sequences, mixer: Mixer | None = None) -> Tensor:
        device = self.device
        patches = self.model.embed_patches["patch_embeddings"](send(sequences.patches, device))
        tokens = self.model.embed_tokens(send(sequences.tokens, device))
        places = np.argsort(np.argsort(~sequences.is_patch, kind="stable"))
        rows = torch.cat([patches, tokens]).index_select(0, send(places, device))
        mixer = mixer or causal(Packing(sequences.lengths, device, causal=True))
        return self.decode(rows, send(sequences.positions, device), mixer)

    def decode(self, rows: Tensor, positions: Tensor, mixer: Mixer) -> Tensor:
        return self.model(rows, positions, mixer)

    def forward(self, sequences: Sequences) -> tuple[Tensor, Tensor]:
        """Logits of the token after each token, and the patch after each of `pixel_rows`."""
        states = self.states(sequences)
        tokens, patches = (
            states.index_select(0, send(rows, self.device))
            for rows in (np.flatnonzero(~sequences.is_patch), sequences.pixel_rows)
        )
        return self.lm_token_head(tokens), self.lm_pixel_head(patches)

    def encode(self, inputs: Sequence[Input]) -> Sequences:
        """The strips alone."""
        batch = self.renderer.batch(inputs)
        sequences = self.arrange(batch.split(), [[]] * len(batch))
        sequences.truncated, sequences.missing = batch.truncated, batch.missing
        return sequences

    def embed(self, encoded: Sequences) -> Tensor:
        return Packing(encoded.lengths, self.device).mean(self.states(encoded))

    def describe(self) -> dict[str, Any]:
        settings = super().describe() | {"tokenizer": self.tokenizer and self.tokenizer.digest}
        # Fine-tuning makes the tokenizer that the user has named only once its run has begun.
        preset = None if self.tokenizer else PRESETS.get(self.preset or "")
        if self.config.tokenizer not in (None, preset and preset.tokenizer):
            settings["new_tokenizer"] = self.config.tokenizer
        return settings

    def write_files(self, folder: Path) -> None:
        config, tokenizer = self.config, self.require_tokenizer()
        as_published = config.token_positions == "continued" and not (
            config.invert_pixels or config.stroke_filters
        )
        settings = config.model_dump() | {
            "model_type": PUBLISHED_TYPE if as_published else OWN_TYPE,
            "architectures": ["ErniePixelForCausalLM" if as_published else "DualGPT"],
            "image_size": [config.patch_size, config.patch_size * config.max_patches],
            "bos_token_id": tokenizer.bos,
            "eos_token_id": tokenizer.eos,
            # Their files are in the folder. The paths that they came from are private, and are not stored.
            "tokenizer": None,
            "script": self.script.save(folder) if self.script else None,
        }
        write_config_and_weights(folder, settings, [], self.state_dict())
        self.renderer.save(folder, self.history.characters)
        tokenizer.save(folder)
