"""PIXEL's settings, as `config.json` holds them, and its presets."""

import math
from collections.abc import Callable
from typing import Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_serializer,
    model_validator,
)

from pixlm.nn.weight_files import Probability

# The share of patches that pre-training hides.
MASK_RATIO = 0.25
# The chance that a masked span is at most 1, 2, ... patches long, as published.
SPAN_LENGTH_CUMULATIVE_WEIGHTS = (0.2, 0.4, 0.6, 0.8, 0.9, 1.0)
LONGEST_SPAN = len(SPAN_LENGTH_CUMULATIVE_WEIGHTS)
# Left out of the record at their defaults, so that runs which began before they existed still resume.
_RECORDED_IF_SET = (
    "model_type",
    "rope_theta",
    "pooler_add_layer_norm",
    "stem_size",
    "mixes_neighbours",
    "pretraining_length",
    "longest_span",
    "pretraining_dropout",
    "patch_dropout",
    "masks_units",
    "distractor_blocks",
    "trained_encoder_rate",
)


class PixelConfig(BaseModel):
    """The names are the published ones, and the defaults are PIXEL-base's."""

    model_config = ConfigDict(frozen=True, extra="ignore")

    hidden_size: PositiveInt = 768
    num_hidden_layers: PositiveInt = 12
    num_attention_heads: PositiveInt = 12
    intermediate_size: PositiveInt = 3072
    decoder_hidden_size: PositiveInt = 512
    # With none, masked patches stay in the encoder as mask tokens, and one linear layer predicts them.
    decoder_num_hidden_layers: NonNegativeInt = 8
    decoder_num_attention_heads: PositiveInt = 16
    decoder_intermediate_size: PositiveInt = 2048
    patch_size: PositiveInt = 16
    num_channels: PositiveInt = 3
    hidden_act: Literal["gelu"] = "gelu"
    qkv_bias: Literal[True] = True
    layer_norm_eps: float = 1e-12
    hidden_dropout_prob: Probability = 0.1
    attention_probs_dropout_prob: Probability = 0.1
    initializer_range: float = 0.02
    # MPIXEL has a folder format of its own, and differs in the decoder's last norm and in `cls` pooling.
    model_type: Literal["pixel", "mpixel"] = "pixel"
    # The base of rotary positions, which replace the position tables unless it is 0 or unset.
    rope_theta: NonNegativeFloat | None = None
    pooler_add_layer_norm: bool = True

    # The rest are pixlm's own.
    max_patches: PositiveInt = 529
    pooling: Literal["mean", "max", "cls"] = "mean"
    preset: str | None = None
    # The hidden size of a network over whitened ink, which then replaces the linear projection of a patch.
    stem_size: NonNegativeInt = 0
    # Whether each block first adds a learned share of the two neighbouring patches to each channel.
    mixes_neighbours: bool = False
    # Pre-training cuts each block of text into pieces of this many patches, which makes attention cheap.
    pretraining_length: PositiveInt | None = None
    # The most patches or units in one masked span. A run of several whole syllables can hardly be predicted.
    longest_span: PositiveInt = LONGEST_SPAN
    # Whether spans are counted in whole units of the layout. Half a syllable gives the other half away.
    masks_units: bool = False
    # Pre-training also picks hidden patches out of those of this many random blocks of the corpus.
    distractor_blocks: NonNegativeInt = 0
    # Whether pre-training uses dropout too. A small model that sees its text only a few times needs none.
    pretraining_dropout: bool = True
    # The share of patches that fine-tuning replaces with the mask token.
    patch_dropout: Probability = 0.0
    # Fine-tuning gives an already trained encoder this share of the learning rate, so that it forgets less.
    trained_encoder_rate: PositiveFloat = 1.0

    @model_validator(mode="after")
    def _check_heads(self) -> Self:
        sizes = [
            (self.hidden_size, self.num_attention_heads),
            (self.decoder_hidden_size, self.decoder_num_attention_heads),
        ]
        if any(width % math.lcm(4, heads) for width, heads in sizes):
            raise ValueError("each hidden size must be a multiple of 4 and of its number of attention heads")
        if self.rope_theta and any(width // heads % 2 for width, heads in sizes):
            raise ValueError("with rope_theta, each attention head must have an even width")
        if self.model_type == "mpixel" and not self.rope_theta:
            raise ValueError("MPIXEL needs a rope_theta")
        conflicts = [f"{name}=0" for name in ("patch_dropout", "distractor_blocks") if getattr(self, name)]
        if conflicts and not self.masks_in_place:
            raise ValueError(f"a model with a decoder needs {' and '.join(conflicts)}")
        return self

    @model_serializer(mode="wrap")
    def _record(self, dump: Callable[[Self], dict[str, Any]]) -> dict[str, Any]:
        unset = {
            name for name in _RECORDED_IF_SET if getattr(self, name) == PixelConfig.model_fields[name].default
        }
        return {name: value for name, value in dump(self).items() if name not in unset}

    @property
    def masks_in_place(self) -> bool:
        return not self.decoder_num_hidden_layers

    @property
    def is_published_network(self) -> bool:
        """Whether the published code could load the weights. If not, the layout and heads are free too."""
        return not (self.stem_size or self.mixes_neighbours or self.masks_in_place)

    @property
    def decoder_norm_eps(self) -> float:
        """The last norm of PIXEL's decoder does not follow `layer_norm_eps`."""
        return self.layer_norm_eps if self.model_type == "mpixel" else 1e-5

    @property
    def has_cls_pooler(self) -> bool:
        """Whether CLS passes a dense layer and tanh before the head. MPIXEL's head reads it directly."""
        return self.pooling == "cls" and self.model_type == "pixel"


def _laptop_preset(name: str, width: int, layers: int) -> PixelConfig:
    return PixelConfig(
        preset=name,
        hidden_size=width,
        num_hidden_layers=layers,
        num_attention_heads=width // 64,
        intermediate_size=3 * width,
        decoder_num_hidden_layers=0,
        decoder_hidden_size=128,
        decoder_num_attention_heads=2,
        decoder_intermediate_size=384,
        num_channels=1,
        layer_norm_eps=1e-6,
        attention_probs_dropout_prob=0.0,
        rope_theta=1000,
        stem_size=4 * width,
        mixes_neighbours=True,
        pretraining_length=48,
        longest_span=1,
        masks_units=True,
        distractor_blocks=6,
        pretraining_dropout=False,
        patch_dropout=0.25,
        trained_encoder_rate=0.6,
    )


PRESETS = {
    "tiny": _laptop_preset("tiny", width=192, layers=3),
    "small": _laptop_preset("small", width=256, layers=6),
    "base": PixelConfig(preset="base"),
}
