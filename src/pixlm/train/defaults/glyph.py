"""How the glyph models of paper 3 train."""

from typing import Any

from pixlm.train.settings import Stage


def defaults(stage: Stage, preset: str | None, given: dict[str, Any]) -> dict[str, Any]:
    return {"epochs": 50, "batch_size": 128}
