"""The settings of a glyph model, as `config.json` holds them, and the presets."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from pixlm.files import shareable

MODEL_TYPE = "pixlm_glyph"
# The settings of a transformers decoder that has no token table.
NO_TOKENS: dict[str, Any] = {
    "vocab_size": 1,
    "pad_token_id": None,
    "bos_token_id": None,
    "eos_token_id": None,
}


class GlyphConfig(BaseModel):
    """The defaults are paper 3's."""

    model_config = ConfigDict(frozen=True, extra="ignore", allow_inf_nan=False)

    input: Literal["glyphs", "index"] = "glyphs"
    # The root mean square of an input vector before training. torch's own layers start at 1.
    embedding_scale: float = Field(default=1.0, gt=0)
    resolution: int = Field(default=8, ge=4, le=96)
    # The share of each image that is kept, from the top.
    crop: float = Field(default=1.0, gt=0, le=1)
    encoder: Literal["simplified", "optimised", "original", "vit"] = "simplified"
    # The channels of a ResNet's first stage, or a quarter of the ViT's width.
    encoder_width: int = Field(default=64, ge=8, le=512, multiple_of=8)
    adapter: bool = True
    adapter_size: int = Field(default=1792, gt=0, le=1 << 15)

    # A folder, a hub id, or a transformers model type such as gpt2 or qwen2, which is always fresh.
    decoder: str = "uer/gpt2-chinese-cluecorpussmall"
    pretrained: bool = True
    frozen: bool = False
    # The sizes of a decoder that is named by its type.
    hidden_size: int = Field(default=768, gt=0, le=1 << 14)
    num_hidden_layers: int = Field(default=12, gt=0, le=256)
    num_attention_heads: int = Field(default=12, gt=0)
    # None keeps the decoder's own.
    dropout: float | None = Field(default=None, ge=0, lt=1)

    sequence_length: int = Field(default=128, ge=2, le=1 << 15)
    # The most output classes. Rarer characters share the unknown one.
    vocabulary_size: int = Field(default=1 << 14, ge=2)
    preset: str | None = None

    def for_sharing(self) -> dict[str, Any]:
        """The settings as checkpoints and results hold them, without the folders above a decoder."""
        return self.model_dump() | {"decoder": shareable(self.decoder)}


PRESETS = {
    "glyph-tiny": GlyphConfig(
        preset="glyph-tiny",
        encoder_width=16,
        adapter_size=256,
        decoder="gpt2",
        hidden_size=128,
        num_hidden_layers=2,
        num_attention_heads=4,
        dropout=0.0,
        sequence_length=32,
        vocabulary_size=2048,
    ),
    "glyph-base": GlyphConfig(preset="glyph-base"),
}
