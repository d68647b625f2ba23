"""The settings of a reader."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

MODEL_TYPE = "pixlm_reader"
# The network reads lines of this height, and gives an output for each frame of so many columns.
ROWS, FRAME_COLUMNS = 48, 4


class Geometry(BaseModel):
    """Where the letters lie in a line of `ROWS` pixels. It is fitted to the script."""

    model_config = ConfigDict(frozen=True)

    # The height of a plain letter, without marks above or below, and the row of its middle.
    letter_height: float = Field(default=12, ge=4, le=ROWS)
    middle: float = Field(default=ROWS / 2, ge=0, le=ROWS)
    # Narrow scripts are widened, so that each of their characters has a few frames.
    stretch: float = Field(default=1, ge=0.25, le=4)


class ReaderConfig(BaseModel):
    """The sizes of a reader's network, and how it decodes."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    preset: str | None = None
    # A built-in script or a key map, whose rules write Latin training text and give the Latin reading.
    script: str | None = None
    channels: int = Field(default=32, ge=2, le=256)
    width: int = Field(default=160, ge=8, le=2048)
    layers: int = Field(default=3, ge=0, le=12)
    # How much the language model counts beside the picture. With 0, the picture alone decides.
    language_weight: float = Field(default=0.5, ge=0, le=4)


class Learned(BaseModel):
    """What a reader takes from its first training text. A checkpoint stores it beside the settings."""

    geometry: Geometry | None = None
    symbols: list[Annotated[str, Field(min_length=1)]] = []


PRESETS = {"reader": ReaderConfig(preset="reader")}
CHANGEABLE = frozenset({"script", "language_weight"})
