"""A glyph model as a whole: making a new one, opening a saved one, and using it as a language model."""

import zlib
from pathlib import Path
from typing import Any

import torch
from pydantic import Field

from pixlm.errors import PixlmError
from pixlm.families.glyph.config import GlyphConfig
from pixlm.families.glyph.decoder import build_decoder, new_decoder
from pixlm.families.glyph.multiple_choice import score_choices
from pixlm.families.glyph.network import TABLE, GlyphNetwork, seeded
from pixlm.families.glyph.next_character import predict_next, score_text
from pixlm.families.glyph.vocabulary import Vocabulary
from pixlm.files import PathLike
from pixlm.nn.base import Fonts, TextModel
from pixlm.nn.probes import changed_share
from pixlm.nn.weight_files import ModelFiles
from pixlm.render import saved
from pixlm.render.glyphs import Glyphs, glyph_fonts
from pixlm.tasks.language import LanguageModel

_COMPARED_GLYPHS = 100


class _Stored(GlyphConfig):
    seed: int
    vocabulary: Vocabulary
    decoder_config: dict[str, Any]
    corpora: dict[str, int] = Field(default_factory=dict)


class GlyphModel(GlyphNetwork, LanguageModel):
    """The network with the calls that the language modelling task needs."""

    family = "glyph"
    predict_next, score_text, score_choices = predict_next, score_text, score_choices

    @classmethod
    def fresh(cls, config: GlyphConfig, fonts: Fonts = None) -> "GlyphModel":
        """Weights follow from torch's seed. It knows no character until `set_classes`."""
        seed = torch.initial_seed()
        with seeded(seed, 0):
            decoder = new_decoder(config)
        model = cls(config, glyph_fonts(fonts), decoder, Vocabulary(), seed)
        model._has_default_fonts = not fonts
        return model

    @classmethod
    def open(cls, files: ModelFiles, fonts: Fonts = None) -> "GlyphModel":
        stored, weights = files.config(_Stored), files.weights()
        opened = glyph_fonts(fonts or saved.read(files.folder, with_fonts=True)["fonts"])
        decoder = build_decoder(stored.decoder_config)
        model = cls(files.config(GlyphConfig), opened, decoder, stored.vocabulary, stored.seed)
        table = weights.pop(TABLE, None)
        model.load_state_dict(files.matched(weights, model.state_dict()))
        model.glyph_table, model.corpora = None if fonts else table, stored.corpora
        return model

    def rendering_change(self, folder: Path, settings: dict[str, Any], other_fonts: bool) -> float:
        # With its own fonts, the model reads stored vectors, which another FreeType cannot change.
        if not other_fonts or self.config.input != "glyphs":
            return 0.0
        own = Glyphs(tuple(saved.read(folder, True)["fonts"]), self.config.resolution, self.config.crop)
        common = "".join(self.classes.characters.split())[:_COMPARED_GLYPHS]
        return changed_share(*([zlib.crc32(image) for image in each(common)] for each in (self.glyphs, own)))


def require_glyph_model(model: TextModel, name: PathLike) -> GlyphModel:
    if not isinstance(model, GlyphModel):
        raise PixlmError(
            f"{name} is not a glyph model, so it has no input vector for each character to analyse. "
            "Train one with `pixlm adapt CORPUS --from glyph-tiny`, or try `pixlm check` or `pixlm embed`."
        )
    return model
