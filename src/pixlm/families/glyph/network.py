"""A glyph model's network: a glyph encoder or an index table, a causal decoder, and an output layer."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from pixlm.errors import PixlmError
from pixlm.families.glyph.config import MODEL_TYPE, NO_TOKENS, GlyphConfig
from pixlm.families.glyph.encoders import REFERENCE_GLYPHS, GlyphEncoder
from pixlm.families.glyph.gpt2 import Gpt2
from pixlm.families.glyph.vocabulary import UNKNOWN, Vocabulary
from pixlm.nn.base import Encoded, TextModel
from pixlm.nn.devices import send
from pixlm.nn.weight_files import write_config_and_weights
from pixlm.render.fonts import Font
from pixlm.render.glyphs import LINE_BREAK, Glyphs
from pixlm.render.strips import Input
from pixlm.text.scripts import code_points, from_code_points

TABLE = "glyph_table"
_GLYPHS_AT_ONCE = 512


class SharedGlyphs:
    """Encodes each distinct glyph once in a step, however many micro-batches the step has.

    Each micro-batch must run backward before the next one asks for its vectors.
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


@dataclass
class Characters(Encoded):
    """A batch of texts as code points."""

    # Code points as (texts, length). A causal decoder needs no mask for the padding on the right.
    codes: NDArray[np.uint32]
    shared: SharedGlyphs | None = None


@contextmanager
def seeded(seed: int, part: int) -> Iterator[None]:
    """Give each part its own seed, so that a glyph model and its index control start alike."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(np.random.SeedSequence([seed, part]).generate_state(1)[0]))
        yield


class GlyphNetwork(TextModel):
    """A causal language model whose input vectors come from glyph images, or from a table as a control."""

    length_unit = "last characters"
    glyph_table: Tensor | None
    _has_default_fonts = False

    def __init__(
        self, config: GlyphConfig, fonts: tuple[Font, ...], decoder: Any, classes: Vocabulary, seed: int
    ) -> None:
        super().__init__()
        self.config, self.preset, self.seed = config, config.preset, seed
        # Only in checkpoints of 0.2.0: for each corpus's digest, the characters before its test part.
        self.corpora: dict[str, int] = {}
        self.glyphs = Glyphs(fonts, config.resolution, config.crop)
        self.decoder = decoder.requires_grad_(False) if config.frozen else decoder
        self.width = decoder.get_input_embeddings().embedding_dim
        self.register_buffer(TABLE, None, persistent=False)
        self.register_load_state_dict_post_hook(_forget_table)
        self.set_classes(classes)
        self.eval()

    def untrained(self) -> Self:
        """A copy with the initial input and output layers, and a random decoder."""
        from pixlm.families.glyph.decoder import build_decoder

        with seeded(self.seed, 0):
            decoder = build_decoder(decoder_settings(self.decoder))
        return type(self)(self.config, self.fonts, decoder, self.classes, self.seed).to(self.device)

    def set_classes(self, classes: Vocabulary) -> None:
        """Set the vocabulary, and initialise the input and output layers for it."""
        self.classes, self.glyph_table = classes, None
        with seeded(self.seed, 1):
            self.head = nn.Linear(self.width, len(classes))
        with seeded(self.seed, 2):
            self.input: nn.Module
            if self.config.input == "glyphs":
                known = classes.characters or " "
                spaced = [known[at * len(known) // REFERENCE_GLYPHS] for at in range(REFERENCE_GLYPHS)]
                self.input = GlyphEncoder(self.config, self.width, self.images(spaced))
            else:
                rows = self.config.embedding_scale * torch.randn(len(classes), self.width)
                self.input = nn.Embedding.from_pretrained(rows, freeze=False)

    def drop_spare_fonts(self, characters: str) -> None:
        """Of the many default fonts, a checkpoint carries the first and those that draw these characters."""
        if self._has_default_fonts:
            used = {self.fonts[0], *map(self.glyphs.font_of, characters)}
            fonts = tuple(font for font in self.fonts if font in used)
            self.glyphs = Glyphs(fonts, self.config.resolution, self.config.crop)

    @property
    def vocabulary(self) -> list[str]:
        return [UNKNOWN, *self.classes.characters]

    @property
    def fonts(self) -> tuple[Font, ...]:
        return self.glyphs.fonts

    @property
    def max_length(self) -> int:
        return self.config.sequence_length

    def train(self, mode: bool = True) -> Self:
        if mode:
            self.glyph_table = None
        return super().train(mode)

    def images(self, characters: Sequence[str]) -> Tensor:
        """(characters, side, side), with ink 1 and paper 0."""
        return send(self.glyphs(characters), self.device) / 255

    def encode_images(self, images: Tensor) -> Tensor:
        if self.config.input == "index":
            raise PixlmError("This model reads indices, not glyphs. Name one trained with input=glyphs.")
        return self.input(images)

    def input_vectors(self, characters: Sequence[str]) -> Tensor:
        return self.vectors(code_points("".join(characters)))

    def vectors(self, codes: NDArray[np.uint32], shared: SharedGlyphs | None = None) -> Tensor:
        """The input vector of each code point. Outside training, a glyph's comes from the table."""
        classes = self.classes.classes[codes]
        if self.config.input == "index":
            return self.input(send(classes, self.device))
        if self.training:
            return (shared or SharedGlyphs([codes])).vectors(codes, self._encode_codes)
        vectors = F.embedding(send(classes, self.device), self._table())
        if (outside := classes == 0).any():
            distinct, places = np.unique(codes[outside], return_inverse=True)
            vectors[send(outside, self.device)] = self.encode_for_table(distinct)[send(places, self.device)]
        return vectors

    def _encode_codes(self, codes: NDArray[np.uint32]) -> Tensor:
        return self.encode_images(self.images(from_code_points(codes)))

    def encode_for_table(self, codes: NDArray[np.uint32]) -> Tensor:
        """Glyph vectors to cache: in float32 and without gradients, whatever the caller's mode."""
        with torch.inference_mode(False), torch.no_grad(), torch.autocast(self.device.type, enabled=False):
            starts = range(0, len(codes), _GLYPHS_AT_ONCE)
            return torch.cat([self._encode_codes(codes[at : at + _GLYPHS_AT_ONCE]) for at in starts])

    def _table(self) -> Tensor:
        """A vector for each class. The unknown class has no glyph, and its row is never used."""
        if self.glyph_table is None:
            self.glyph_table = self.encode_for_table(code_points(" " + self.classes.characters))
        return self.glyph_table

    def states(self, vectors: Tensor) -> Tensor:
        return self.decoder(inputs_embeds=vectors, use_cache=False).last_hidden_state

    def logits_from_vectors(self, vectors: Tensor, last: bool = False) -> Tensor:
        """(batch, length, classes), or (batch, classes) for the `last` position alone."""
        states = self.states(vectors)
        return self.head(states[:, -1] if last else states)

    def forward(self, batch: Characters) -> Tensor:
        return self.logits_from_vectors(self.vectors(batch.codes, batch.shared))

    def encode(self, inputs: Sequence[Input]) -> Characters:
        """A long text loses its start, and an empty one is the start of a line."""
        texts = [(item if isinstance(item, str) else " ".join(item)) or LINE_BREAK for item in inputs]
        kept = [text[-self.max_length :] for text in texts]
        lengths = np.array([len(text) for text in kept])
        width = lengths.max()
        codes = code_points("".join(text.ljust(width, text[-1]) for text in kept)).reshape(len(kept), width)
        truncated = np.array([len(text) for text in texts]) - lengths
        missing = (self.unreadable(codes) & (np.arange(width) < lengths[:, None])).sum(1)
        return Characters(lengths, truncated, missing, codes)

    def unreadable(self, codes: NDArray[np.uint32]) -> NDArray[np.bool_]:
        """Where a character has no glyph or, in an index model, no row."""
        if self.config.input == "index":
            return self.classes.classes[codes] == 0
        return np.isin(codes, code_points("".join(self.glyphs.missing(from_code_points(np.unique(codes))))))

    def embed(self, encoded: Characters) -> Tensor:
        kept = np.arange(encoded.codes.shape[1]) < encoded.lengths[:, None]
        mask = send(kept, self.device)[..., None]
        return (self.states(self.vectors(encoded.codes)) * mask).sum(1) / mask.sum(1)

    def describe(self) -> dict[str, Any]:
        return {**self._settings(), "fonts": [font.sha256 for font in self.fonts]}

    def write_files(self, folder: Path) -> None:
        table = {TABLE: self._table()} if self.config.input == "glyphs" else {}
        settings = {"model_type": MODEL_TYPE, "seed": self.seed, "corpora": self.corpora, **self._settings()}
        write_config_and_weights(folder, settings | self.config.for_sharing(), [], self.state_dict() | table)
        self.glyphs.save(folder, self.history.characters)

    def _settings(self) -> dict[str, Any]:
        parts = {"vocabulary": self.classes.model_dump(), "decoder_config": decoder_settings(self.decoder)}
        return self.config.model_dump() | parts


def decoder_settings(decoder: Any) -> dict[str, Any]:
    settings = (decoder.settings if isinstance(decoder, Gpt2) else decoder.config.to_dict()) | NO_TOKENS
    return {
        name: settings[name] for name in settings if name not in ("_name_or_path", "transformers_version")
    }


def _forget_table(model: GlyphNetwork, _: object) -> None:
    model.glyph_table = None
