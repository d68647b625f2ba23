"""DualGPT's settings, as `config.json` holds them, and its presets."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

# The published code would run weights with other positions wrongly and silently, so they go by another name.
PUBLISHED_TYPE, OWN_TYPE = MODEL_TYPES = "ernie-pixel", "pixlm-dualgpt"
Share = Annotated[float, Field(ge=0, le=1)]


class LlamaSettings(BaseModel):
    """The names are transformers', and the defaults are those of paper 2's Table 4."""

    model_config = ConfigDict(frozen=True, extra="ignore", coerce_numbers_to_str=True)

    vocab_size: PositiveInt = 3
    hidden_size: PositiveInt = 768
    intermediate_size: PositiveInt = 3072
    num_hidden_layers: PositiveInt = 12
    num_attention_heads: PositiveInt = 12
    num_key_value_heads: PositiveInt | None = None
    hidden_act: Literal["silu"] = "silu"
    attention_bias: bool = False
    attention_dropout: Share = 0.0
    initializer_range: PositiveFloat = 0.02
    rms_norm_eps: PositiveFloat = 1e-6
    rope_theta: PositiveFloat = 10000.0

    def for_transformers(self) -> dict[str, Any]:
        """The arguments of transformers' `LlamaConfig` for the same network."""
        settings = self.model_dump(include=set(LlamaSettings.model_fields))
        rotary = {"rope_type": "default", "rope_theta": settings.pop("rope_theta")}
        return settings | {"rope_parameters": rotary, "use_cache": False}

    @model_validator(mode="after")
    def _check_heads(self) -> Self:
        heads = self.num_attention_heads
        if self.hidden_size % (2 * heads) or heads % (self.num_key_value_heads or heads):
            raise ValueError(
                "hidden_size must be an even multiple of num_attention_heads, and that a multiple of "
                "num_key_value_heads"
            )
        return self


class DualGPTConfig(LlamaSettings):
    """Llama's settings, and those for reading patches and for training."""

    patch_size: PositiveInt = 16
    num_channels: PositiveInt = 3
    norm_pix_loss: Literal[True] = True
    rope_scaling: None = None
    tie_word_embeddings: Literal[False] = False

    # The rest are pixlm's own.
    preset: str | None = "dualgpt-base"
    # grapheme, characters, bpe, a folder or a hub id. With none, graphemes if the script is known.
    tokenizer: str | None = None
    # Keep only the tokens of a hub tokenizer that the training text needs.
    trim_tokenizer: bool = False
    # In further training, give characters and graphemes that are new a token each.
    extend_tokenizer: bool = True
    # A built-in script or a key map. By default the built-in one that the text is in.
    script: str | None = None
    max_patches: Annotated[int, Field(ge=2, le=32767)] = 1024
    max_tokens: Annotated[int, Field(ge=2, le=32767)] = 1024
    # As published: blank patches up to `max_patches` stand between a strip and its tokens.
    pad_patches: bool = False
    # Token positions continue after the patches', as published, or start again beside the first patch.
    # A token then finds its ink close to its own position, which a small model learns many times sooner.
    token_positions: Literal["continued", "beside"] = "continued"
    # White is 1 as published, or 0, so that only ink moves a fresh model.
    invert_pixels: bool = False
    # Filters that slide along the strip, whose features are added to each patch's. The paper has none.
    stroke_filters: NonNegativeInt = 0
    # In pre-training, the share of pairs that are shown whole. The others are shown as text or as an image.
    pair_share: Share = 1 / 3
    # The shares of training pairs that are cut to a run of words, and that are drawn large and scaled down.
    span_share: Share = 0.0
    picture_share: Share = 0.0
    # The most words in such a run, or 0 for no limit. A small model learns to keep its place in short ones.
    span_words: NonNegativeInt = 0
    # The share of the rules' own pairs that are written anew as people might, with or without spaces.
    spelling_share: Share = 0.0

    # Learned from the training text. The gap between `beside` token positions: the mean patches per token.
    token_step: PositiveFloat | None = None
    # Longer text is read in pieces of this many patches.
    line_patches: PositiveInt | None = None
    # The commonest (top, height) of a line's ink, in rows of the strip, to which a picture is scaled.
    ink_boxes: tuple[tuple[int, int], ...] = ()
    # Syllables of the training text. A picture that does not look like a rendering of them is refused.
    specimen_lines: tuple[str, ...] = ()


# All else is fixed once there are weights.
CHANGEABLE = {
    *("tokenizer", "trim_tokenizer", "extend_tokenizer", "script", "attention_dropout"),
    *("pad_patches", "pair_share", "span_share", "span_words", "picture_share", "spelling_share"),
}
PRESETS = {
    "dualgpt-tiny": DualGPTConfig(
        preset="dualgpt-tiny",
        hidden_size=128,
        intermediate_size=256,
        num_hidden_layers=3,
        num_attention_heads=4,
        initializer_range=0.05,
        rope_theta=100.0,
        num_channels=1,
        tokenizer="characters",
        trim_tokenizer=True,
        token_positions="beside",
        invert_pixels=True,
        stroke_filters=96,
        pair_share=0.9,
        span_share=1.0,
        span_words=5,
        picture_share=0.2,
        spelling_share=0.8,
    ),
    "dualgpt-base": DualGPTConfig(),
}
