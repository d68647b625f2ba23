"""How the DualGPT models of paper 2 train."""

from typing import Any

from pixlm.train.settings import Stage

_PAPER = {"batch_size": 32, "schedule": "cosine", "weight_decay": 0.1, "dev_every": 1000, "patience": 5}
# Tables 4 and 5 of Susanto et al., "Does Visual Rendering Bypass Tokenization?".
_PUBLISHED: dict[Stage, dict[str, Any]] = {
    "pretraining": {**_PAPER, "minutes": 24 * 60, "learning_rate": 5e-4, "warmup_steps": 1000},
    "transliteration": {**_PAPER, "epochs": 10, "learning_rate": 2e-5, "warmup_share": 0.03},
}
_FROM_SCRATCH = {
    "optimizer": "muon",
    "batch_size": 32,
    "learning_rate": 1e-2,
    "weight_decay": 0.05,
    "warmup_share": 0.03,
    "adam_beta2": 0.98,
}
_TINY: dict[Stage, dict[str, Any]] = {
    "pretraining": {**_FROM_SCRATCH, "minutes": 10, "epochs": 100, "held_out_blocks": 200},
    "transliteration": {**_FROM_SCRATCH, "minutes": 20, "epochs": 100, "dev_every": 1000},
}


def defaults(stage: Stage, preset: str | None, given: dict[str, Any]) -> dict[str, Any]:
    return (_TINY if preset == "dualgpt-tiny" else _PUBLISHED)[stage]
