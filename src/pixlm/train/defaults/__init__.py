"""The training defaults of each family of models, under what the user gave."""

from typing import Any

from pixlm.errors import PixlmError
from pixlm.families.presets import family_of
from pixlm.train.defaults import dualgpt, encoders, glyph
from pixlm.train.settings import (
    FINETUNING_ONLY,
    PRETRAINING_ONLY,
    Stage,
    TrainingConfig,
    check_settings,
    layered,
)

_FAMILIES = {"dualgpt": dualgpt.defaults, "glyph": glyph.defaults}


def training_for(stage: Stage, preset: str | None, overrides: dict[str, Any]) -> TrainingConfig:
    given = check_settings(overrides).model_dump(exclude_unset=True)
    if misplaced := given.keys() & (FINETUNING_ONLY if stage == "pretraining" else PRETRAINING_ONLY):
        other = "fine-tuning" if stage == "pretraining" else "pre-training"
        raise PixlmError(f"{min(misplaced)} is a setting of {other} only. Move it there, or leave it out.")
    defaults = _FAMILIES.get(family_of(preset), encoders.defaults)
    return TrainingConfig(**layered(defaults(stage, preset, given), given))
