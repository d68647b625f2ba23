"""How the glyph models of paper 3 train."""

from typing import Any

from pixlm.train.settings import Stage

# Appendix B.3, with the sample counts of Table 7. The paper gives no warm-up share, so this is torch's.
_PAPER = {
    "epochs": 50,
    "batch_size": 128,
    "curriculum": (5000, 918.37, 18.74),
    "schedule": "onecycle",
    "learning_rate": 1.5e-3,
    "warmup_share": 0.3,
    "weight_decay": 0.01,
    "patience": 7,
    "held_out_blocks": 5000,
    "dev_samples": (4096, 6152, 8200, 10248, 12296, 14344, 16441),
}
_TINY = {
    "minutes": 10,
    "epochs": 30,
    "batch_size": 64,
    "optimizer": "muon",
    "learning_rate": 6e-3,
    "warmup_share": 0.05,
    "adam_beta2": 0.98,
    "weight_decay": 0.01,
    "held_out_blocks": 512,
}


def defaults(stage: Stage, preset: str | None, given: dict[str, Any]) -> dict[str, Any]:
    return _TINY if preset == "glyph-tiny" else _PAPER
