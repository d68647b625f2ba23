"""A glyph model as a whole: making a new one, opening a saved one, and using it as a language model."""

from pathlib import Path
from typing import Any

import torch
from pydantic import Field
from safetensors import safe_open

from pixlm.errors import PixlmError
from pixlm.families.glyph.config import GlyphConfig
from pixlm.families.glyph.gpt2 import Gpt2, is_usual_gpt2
from pixlm.families.glyph.multiple_choice import score_choices
from pixlm.families.glyph.network import TABLE, GlyphNetwork, seeded
from pixlm.families.glyph.next_character import predict_next, score_text
from pixlm.families.glyph.vocabulary import Vocabulary
from pixlm.files import PathLike
from pixlm.hub import WEIGHT_FILES
from pixlm.nn.base import Fonts, TextModel
from pixlm.nn.weight_files import ModelFiles, without_random_weights
from pixlm.render import saved
from pixlm.render.glyphs import glyph_fonts
from pixlm.tasks.language import LanguageModel
from pixlm.text.scripts import code_points

_COMPARED_GLYPHS = 100
# Allows for rounding on another device, and for a FreeType that shifts a few grey levels.
_SAME_GLYPH_COSINE = 0.999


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
        from pixlm.families.glyph.decoder import new_decoder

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
        build: Any = Gpt2
        if not is_usual_gpt2(stored.decoder_config):
            from pixlm.families.glyph.decoder import build_decoder as build
        with without_random_weights():
            decoder = build(stored.decoder_config)
            model = cls(files.config(GlyphConfig), opened, decoder, stored.vocabulary, stored.seed)
        table = weights.pop(TABLE, None)
        model.load_state_dict(files.matched(weights, model.state_dict()))
        model.glyph_table, model.corpora = None if fonts else table, stored.corpora
        return model

    def rendering_change(self, folder: Path, settings: dict[str, Any], other_fonts: bool) -> float:
        """Compare the stored vectors of the commonest characters with those of their images now."""
        with safe_open(folder / WEIGHT_FILES[0], "pt") as weights:
            if TABLE not in set(weights.keys()):
                return 0.0
            # The first row is the unknown class.
            stored = weights.get_tensor(TABLE)[1 : 1 + _COMPARED_GLYPHS]
        now = self.encode_for_table(code_points(self.classes.characters[:_COMPARED_GLYPHS]))
        return float((torch.cosine_similarity(now, stored) < _SAME_GLYPH_COSINE).float().mean())


def require_glyph_model(model: TextModel, name: PathLike) -> GlyphModel:
    if not isinstance(model, GlyphModel):
        raise PixlmError(
            f"{name} is not a glyph model, so it has no input vector for each character to analyse. "
            "Train one with `pixlm adapt CORPUS --from glyph-tiny`, or try `pixlm check` or `pixlm embed`."
        )
    return model
