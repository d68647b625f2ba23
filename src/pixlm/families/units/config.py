"""The settings of the default model, as `config.json` holds them."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, PositiveInt

from pixlm.nn.weight_files import Probability

MODEL_TYPE = "pixlm-units"


class UnitConfig(BaseModel):
    """The sizes of the hash table and of the layers, and the dropout of fine-tuning."""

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
