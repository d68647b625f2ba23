"""Every training setting, once, with the defaults of each stage and kind of model."""

from importlib.util import find_spec
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from pixlm.errors import PixlmError, explain

Stage = Literal["pretraining", "classification", "entities", "tagging"]
_PRETRAINING_ONLY, _FINETUNING_ONLY = {"held_out_blocks"}, {"max_length", "class_balance"}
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


_PAPER_BASE_RATE, _PAPER_BASE_BATCH = 1.5e-4, 256
_PAPER_FINETUNING = {"epochs": 15, "learning_rate": 3e-5, "weight_decay": 0.0, "warmup_steps": 100}
# Tables 5 and 6 of Zhang, de Lhoneux and Poelman, "Seeing the Unseen".
_PUBLISHED: dict[Stage, dict[str, Any]] = {
    "pretraining": {"epochs": 15, "batch_size": 32, "schedule": "cosine", "warmup_share": 0.05},
    "classification": {**_PAPER_FINETUNING, "batch_size": 32, "max_length": 256, "patience": 20},
    "entities": {**_PAPER_FINETUNING, "batch_size": 64, "max_length": 196, "patience": 5},
    "tagging": {**_PAPER_FINETUNING, "batch_size": 64, "max_length": 256, "patience": 5},
}
_FROM_SCRATCH = {"warmup_share": 0.05, "adam_beta2": 0.98}
_PRESET_FINETUNING = {**_FROM_SCRATCH, "epochs": 8}
_PRESET: dict[Stage, dict[str, Any]] = {
    "pretraining": {**_FROM_SCRATCH, "minutes": 10, "epochs": 30, "batch_size": 8, "held_out_blocks": 32},
    "classification": {**_PRESET_FINETUNING, "batch_size": 64, "class_balance": 0.5},
    "entities": {**_PRESET_FINETUNING, "batch_size": 16},
    "tagging": {**_PRESET_FINETUNING, "batch_size": 16},
}
_PRESET_RATES = {"units": 3e-3, "tiny": 1e-3, "small": 6e-4, "base": 2e-4}
# The linear path does much of this work, and longer training of the network gained nothing on dev.
_UNIT_CLASSIFIER_EPOCHS = 4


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


def training_for(stage: Stage, preset: str | None, overrides: dict[str, Any]) -> Training:
    """The defaults under what the user gave."""
    given = check_settings(overrides).model_dump(exclude_unset=True)
    if misplaced := given.keys() & (_FINETUNING_ONLY if stage == "pretraining" else _PRETRAINING_ONLY):
        other = "fine-tuning" if stage == "pretraining" else "pre-training"
        raise PixlmError(f"{min(misplaced)} is a setting of {other} only. Move it there, or leave it out.")
    if preset in _PRESET_RATES:
        defaults = {**_PRESET[stage], "learning_rate": _PRESET_RATES[preset]}
        if (preset, stage) == ("units", "classification"):
            defaults["epochs"] = _UNIT_CLASSIFIER_EPOCHS
    else:
        defaults = dict(_PUBLISHED[stage])
        batch_size = given.get("batch_size", defaults["batch_size"])
        defaults.setdefault("learning_rate", _PAPER_BASE_RATE * batch_size / _PAPER_BASE_BATCH)
    return Training(**layered(defaults, given))
