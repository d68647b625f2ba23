"""The settings of the default model, as `config.json` holds them."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt

from pixlm.nn.weight_files import Probability

MODEL_TYPE = "pixlm-units"


class UnitConfig(BaseModel):
    """The sizes and features of a `UnitModel`."""

    model_config = ConfigDict(frozen=True, extra="ignore")

    patch_size: Literal[16] = 16
    windows: Literal["strokes", "sampled"] = "strokes"
    # The widths of the vectors that are counted from a corpus. With 0 and 0, nothing is counted.
    near_width: NonNegativeInt = 128
    topic_width: NonNegativeInt = 160
    # The columns of `embed` that hold a text's hashes. With 0, it gives the mean of the network's features.
    hashed_width: NonNegativeInt = 864
    # How much more the terms that are tied to one topic count in `embed`. With 0, vectors are simply summed.
    topic_focus: float = Field(default=0.75, ge=0, le=4)
    # The weight in `embed` of a whole unit's hash. It is low, since the unit's windows say much the same.
    whole_unit_weight: float = Field(default=0.4, ge=0, le=4)
    # The longest run of units that is a feature of a text.
    longest_phrase: int = Field(default=3, ge=2, le=5)
    table_rows: PositiveInt = 1 << 15
    table_width: PositiveInt = 32
    hidden_size: PositiveInt = 128
    num_hidden_layers: int = 1
    feature_size: PositiveInt = 256
    target_codes: PositiveInt = 2048
    dropout: Probability = 0.3
    # In fine-tuning: how often a unit is hidden altogether, and how often only its trained table rows are.
    unit_dropout: Probability = 0.1
    table_dropout: Probability = 0.5
    preset: str | None = "units"


# The settings of a checkpoint that does not name them, because it is from an earlier version.
UNSTATED = {
    "windows": "sampled",
    "near_width": 0,
    "topic_width": 0,
    "hashed_width": 0,
    "topic_focus": 0.0,
    "whole_unit_weight": 1.0,
    "longest_phrase": 2,
    "table_dropout": 0.0,
}
