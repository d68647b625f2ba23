"""How the encoders of paper 1, the default model and the token baselines train."""

from typing import Any

from pixlm.train.settings import Stage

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


def defaults(stage: Stage, preset: str | None, given: dict[str, Any]) -> dict[str, Any]:
    if preset in _PRESET_RATES:
        settings = {**_PRESET[stage], "learning_rate": _PRESET_RATES[preset]}
        if (preset, stage) == ("units", "classification"):
            settings["epochs"] = _UNIT_CLASSIFIER_EPOCHS
        return settings
    batch_size = given.get("batch_size", _PUBLISHED[stage]["batch_size"])
    return {"learning_rate": _PAPER_BASE_RATE * batch_size / _PAPER_BASE_BATCH, **_PUBLISHED[stage]}
