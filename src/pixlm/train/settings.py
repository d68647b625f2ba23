"""Every training setting, once."""

from importlib.util import find_spec
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from pixlm.errors import PixlmError, explain

Stage = Literal["pretraining", "classification", "entities", "tagging", "transliteration"]
PRETRAINING_ONLY, FINETUNING_ONLY = {"held_out_blocks"}, {"max_length", "class_balance"}
_BUDGETS = ("steps", "epochs", "minutes")


class Training(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    # Training ends at the first of these that is reached.
    steps: int | None = Field(default=None, ge=0)
    epochs: float | None = Field(default=None, ge=0)
    minutes: float | None = Field(default=None, ge=0)

    # Examples in a step, over all processes. It alone decides the update; the micro-batch bounds memory.
    batch_size: int = Field(default=32, gt=0)
    micro_batch_size: int | None = Field(default=None, gt=0)
    learning_rate: float = Field(default=1e-3, gt=0)
    schedule: Literal["cosine", "linear", "constant"] = "linear"
    warmup_steps: int = Field(default=0, ge=0)
    warmup_share: float = Field(default=0.0, ge=0, lt=1)
    weight_decay: float = Field(default=0.05, ge=0)
    adam_beta2: float = Field(default=0.999, gt=0, lt=1)
    adam_epsilon: float = Field(default=1e-8, gt=0)
    max_gradient_norm: float = Field(default=1.0, gt=0)

    # Dev scores without a new best, after which training stops.
    patience: int | None = Field(default=None, gt=0)
    # Fine-tuning only: from 0, labels as frequent as they are, to 1, all alike.
    class_balance: float = Field(default=0.0, ge=0, le=1)
    # Fine-tuning only: the longest input, in patches or tokens.
    max_length: int | None = Field(default=None, ge=8)
    # Pre-training only: the most blocks of each corpus that are kept for the dev loss.
    held_out_blocks: int = Field(default=2000, ge=0)

    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    compile: bool | None = None
    tracker: Literal["tensorboard", "wandb"] | None = None

    @field_validator("tracker")
    @classmethod
    def _require_installed(cls, name: str | None) -> str | None:
        if name and not find_spec(name):
            raise ValueError(f"it is not installed (pip install {name})")
        return name

    def is_empty(self) -> bool:
        return 0 in (self.steps, self.epochs, self.minutes)

    def deciding(self) -> dict[str, Any]:
        """The settings that decide the result. The others may change when a run resumes."""
        return self.model_dump(exclude={"micro_batch_size", "compile", "tracker"})


def check_settings(overrides: dict[str, Any]) -> Training:
    try:
        return Training(**{name: value for name, value in overrides.items() if value is not None})
    except ValidationError as error:
        raise PixlmError(f"Bad training setting. {explain(error)}") from None


def layered(*layers: dict[str, Any]) -> dict[str, Any]:
    """Later layers win. One that names any budget replaces the whole budget before it."""
    settings: dict[str, Any] = {}
    for layer in layers:
        if layer.keys() & _BUDGETS:
            settings = {name: value for name, value in settings.items() if name not in _BUDGETS}
        settings |= layer
    return settings
