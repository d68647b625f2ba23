"""The settings of the training loop."""

from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from typing import Any, Literal, TypedDict

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveInt,
    ValidationError,
    field_validator,
)

from pixlm.errors import PixlmError, explain

PRETRAINING_ONLY, FINETUNING_ONLY = {"held_out_blocks"}, {"max_length", "class_balance", "head_learning_rate"}
_BUDGETS = ("steps", "epochs", "minutes")
# Release 0.2.0 recorded these only when they were set, and its unfinished runs must still resume.
_RECORDED_IF_SET = {
    *("stop_after_samples", "curriculum", "regime", "onecycle_divisor"),
    *("dev_samples", "dev_every", "optimizer", "freeze", "least_steps", "head_learning_rate"),
}


class TrainingConfig(BaseModel):
    """All settings of one training. A family's defaults override those given here."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    # Training ends at the first of these that is reached.
    steps: int | None = Field(default=None, ge=0)
    epochs: float | None = Field(default=None, ge=0)
    minutes: float | None = Field(default=None, ge=0)
    # A budget in epochs is raised to this many steps, so that a small task is still learned.
    least_steps: int = Field(default=0, ge=0)
    # Ends a run early, once it has seen this many examples. The learning rate still follows the budget.
    stop_after_samples: int | None = Field(default=None, gt=0)

    # With (a, b, c), epoch e from 0 has a + b e + c e² examples. Without any, each epoch has them all.
    curriculum: tuple[NonNegativeFloat, ...] = Field(default=(), max_length=3)
    # Whether a curriculum's epochs repeat the examples of earlier ones, or take new ones while there are any.
    regime: Literal["repeated", "incremental"] = "repeated"

    # Examples in a step, over all processes. It alone decides the update; the micro-batch bounds memory.
    batch_size: int = Field(default=32, gt=0)
    micro_batch_size: int | None = Field(default=None, gt=0)
    optimizer: Literal["adamw", "muon"] = "adamw"
    learning_rate: float = Field(default=1e-3, gt=0)
    # Fine-tuning only: another rate for the task's head, such as a large new one on a published encoder.
    head_learning_rate: float | None = Field(default=None, gt=0)
    schedule: Literal["cosine", "linear", "constant", "onecycle"] = "linear"
    # OneCycle rises from the learning rate divided by this, over `warmup_share` of the budget.
    onecycle_divisor: float = Field(default=7.5, ge=1)
    warmup_steps: int = Field(default=0, ge=0)
    warmup_share: float = Field(default=0.0, ge=0, lt=1)
    weight_decay: float = Field(default=0.05, ge=0)
    adam_beta2: float = Field(default=0.999, gt=0, lt=1)
    adam_epsilon: float = Field(default=1e-8, gt=0)
    max_gradient_norm: float = Field(default=1.0, gt=0)
    # Weights whose names contain this text, such as "embeddings", are not trained.
    freeze: str | None = Field(default=None, min_length=1)

    # Steps between dev scores, in place of 5 to 15 over the budget.
    dev_every: int | None = Field(default=None, gt=0)
    # Further dev scores, each at the first step that has seen this many examples. They use up no patience.
    dev_samples: tuple[PositiveInt, ...] = ()
    # Dev scores without a new best, after which training stops.
    patience: int | None = Field(default=None, gt=0)
    # Fine-tuning only: how far to correct for rare labels, from 0 (not at all) to 1 (as if all were equal).
    class_balance: float = Field(default=0.0, ge=0, le=1)
    # Fine-tuning only: the longest input, in patches or tokens.
    max_length: int | None = Field(default=None, ge=8)
    # Pre-training only: the most blocks of each corpus that are kept for the dev loss.
    held_out_blocks: int = Field(default=2000, ge=0)

    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    compile: bool | None = None
    tracker: Literal["tensorboard", "wandb"] | None = None

    @field_validator("curriculum", "dev_samples", mode="before")
    @classmethod
    def _split_at_commas(cls, value: Any) -> Any:
        return str(value).replace(",", " ").split() if isinstance(value, str | int | float) else value

    @field_validator("curriculum")
    @classmethod
    def _require_examples(cls, terms: tuple[float, ...]) -> tuple[float, ...]:
        if terms and terms[0] < 1:
            raise ValueError("the first epoch needs at least one example")
        return terms

    @field_validator("tracker")
    @classmethod
    def _require_installed(cls, name: str | None) -> str | None:
        if name and not find_spec(name):
            raise ValueError(f"it is not installed (pip install {name})")
        return name

    def is_empty(self) -> bool:
        """Whether the budget allows no step at all."""
        return 0 in (self.steps, self.epochs, self.minutes)

    def result_affecting(self) -> dict[str, Any]:
        """The settings that affect the result. The others may change when a run resumes."""
        unset = _RECORDED_IF_SET - self.model_fields_set
        return self.model_dump(exclude={"micro_batch_size", "compile", "tracker", *unset})


class TrainingOptions(TypedDict, total=False):
    """The fields of `TrainingConfig` as keyword arguments, for type checkers. None keeps the default."""

    steps: int | None
    epochs: float | None
    minutes: float | None
    least_steps: int | None
    stop_after_samples: int | None
    curriculum: Sequence[float] | None
    regime: str | None
    batch_size: int | None
    micro_batch_size: int | None
    optimizer: str | None
    learning_rate: float | None
    head_learning_rate: float | None
    schedule: str | None
    onecycle_divisor: float | None
    warmup_steps: int | None
    warmup_share: float | None
    weight_decay: float | None
    adam_beta2: float | None
    adam_epsilon: float | None
    max_gradient_norm: float | None
    freeze: str | None
    dev_every: int | None
    dev_samples: Sequence[int] | None
    patience: int | None
    class_balance: float | None
    max_length: int | None
    held_out_blocks: int | None
    precision: str | None
    compile: bool | None
    tracker: str | None


def check_settings(overrides: Mapping[str, Any]) -> TrainingConfig:
    try:
        return TrainingConfig(**{name: value for name, value in overrides.items() if value is not None})
    except ValidationError as error:
        raise PixlmError(f"Bad training setting. {explain(error, TrainingConfig.model_fields)}") from None


def stage_settings(pretraining: bool, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """The user's settings, checked and parsed. Those of the other stage of training are refused."""
    given = check_settings(overrides).model_dump(exclude_unset=True)
    if misplaced := given.keys() & (FINETUNING_ONLY if pretraining else PRETRAINING_ONLY):
        other = "fine-tuning" if pretraining else "pre-training"
        raise PixlmError(f"{min(misplaced)} is a setting of {other} only. Move it there, or leave it out.")
    return given


def layered(*layers: dict[str, Any]) -> dict[str, Any]:
    """Merge settings, with later layers winning. A layer that names any budget replaces earlier budgets."""
    settings: dict[str, Any] = {}
    for layer in layers:
        if layer.keys() & _BUDGETS:
            settings = {
                name: value for name, value in settings.items() if name not in (*_BUDGETS, "least_steps")
            }
        settings |= layer
    return settings
