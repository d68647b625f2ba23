"""The sizes of each kind of network, as `config.json` holds them, and the presets."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationError, model_validator

from pixlm.errors import PixlmError, explain
from pixlm.families.dualgpt.config import PRESETS as DUALGPT_PRESETS
from pixlm.families.glyph.config import PRESETS as GLYPH_PRESETS

Config = TypeVar("Config", bound=BaseModel)
Probability = Annotated[float, Field(ge=0, lt=1)]


class PixelConfig(BaseModel):
    """The names are the published ones, and the defaults are PIXEL-base's."""

    model_config = ConfigDict(frozen=True, extra="ignore")

    hidden_size: PositiveInt = 768
    num_hidden_layers: PositiveInt = 12
    num_attention_heads: PositiveInt = 12
    intermediate_size: PositiveInt = 3072
    decoder_hidden_size: PositiveInt = 512
    decoder_num_hidden_layers: PositiveInt = 8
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

    # The rest are pixlm's own.
    max_patches: PositiveInt = 529
    pooling: Literal["mean", "cls"] = "mean"
    preset: str | None = None

    @model_validator(mode="after")
    def _check_heads(self) -> Self:
        sizes = [
            (self.hidden_size, self.num_attention_heads),
            (self.decoder_hidden_size, self.decoder_num_attention_heads),
        ]
        if any(width % math.lcm(4, heads) for width, heads in sizes):
            raise ValueError("each hidden size must be a multiple of 4 and of its number of attention heads")
        return self


class UnitConfig(BaseModel):
    model_config = ConfigDict(frozen=True, extra="ignore")

    patch_size: Literal[16] = 16
    table_rows: PositiveInt = 1 << 15
    table_width: PositiveInt = 64
    hidden_size: PositiveInt = 192
    num_hidden_layers: int = 1
    feature_size: PositiveInt = 384
    target_codes: PositiveInt = 2048
    dropout: Probability = 0.2
    unit_dropout: Probability = 0.1
    # How many buckets a classifier's linear path has filled.
    linear_buckets: int = 0
    preset: str | None = "units"


def _laptop_preset(name: str, width: int, layers: int, decoder_layers: int) -> PixelConfig:
    return PixelConfig(
        preset=name,
        hidden_size=width,
        num_hidden_layers=layers,
        num_attention_heads=width // 64,
        intermediate_size=3 * width,
        decoder_hidden_size=128,
        decoder_num_hidden_layers=decoder_layers,
        decoder_num_attention_heads=2,
        decoder_intermediate_size=384,
        num_channels=1,
        layer_norm_eps=1e-6,
        attention_probs_dropout_prob=0.0,
    )


PRESETS: dict[str, BaseModel] = {
    "units": UnitConfig(),
    "tiny": _laptop_preset("tiny", width=128, layers=2, decoder_layers=1),
    "small": _laptop_preset("small", width=256, layers=6, decoder_layers=2),
    "base": PixelConfig(preset="base"),
    **DUALGPT_PRESETS,
    **GLYPH_PRESETS,
}
DEFAULT_PRESET, DEFAULT_TRANSLITERATOR = "units", "dualgpt-tiny"


def is_preset(name: object) -> bool:
    """A `Path` is always a folder, even one called `base`."""
    return isinstance(name, str) and name in PRESETS


def family_of(preset: str | None) -> str:
    """`dualgpt` or `glyph`, and anything else for an encoder."""
    return (preset or "").partition("-")[0]


def preset_config(name: str, settings: Mapping[str, Any] | None = None) -> Any:
    return with_settings(PRESETS[name], settings or {}, name)


def with_settings(config: Config, settings: Mapping[str, Any], owner: object) -> Config:
    """A checked copy of a configuration with the user's changes."""
    known = [name for name in type(config).model_fields if name != "preset"]
    if unknown := sorted(settings.keys() - known):
        raise PixlmError(f"{owner} has no setting {unknown[0]!r}. It has: {', '.join(known)}.")
    try:
        return type(config)(**{**config.model_dump(), **settings})
    except ValidationError as error:
        raise PixlmError(f"Bad setting of {owner}. {explain(error)}") from None
