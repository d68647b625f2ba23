"""What a run has done so far, and the file from which it resumes."""

import io
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from pixlm.errors import PixlmError
from pixlm.files import atomic, flush_to_disk


@dataclass
class State:
    """The counters, curves and best weights of a training in progress."""

    step: int = 0
    seconds: float = 0.0
    # Without those spent on dev scores and on saving.
    step_seconds: float = 0.0
    validations: int = 0
    no_validation_before: float = 0.0
    since_best: int = 0
    # The loss summed since the last point of the curve, and over how many steps.
    recent_loss: float = 0.0
    recent_steps: int = 0
    train_curve: list[dict[str, float]] = field(default_factory=list)
    dev_curve: list[dict[str, float]] = field(default_factory=list)
    best: dict[str, float] | None = None
    best_weights: dict[str, Tensor] | None = None

    def summary(self) -> dict[str, Any]:
        return {
            "steps": self.step,
            "seconds": self.seconds,
            "step_seconds": self.step_seconds,
            "best": self.best,
            "train_curve": self.train_curve,
            "dev_curve": self.dev_curve,
        }


def save_state(path: Path, state: State, model: nn.Module, optimizer: torch.optim.Optimizer) -> None:
    # Through memory, because torch reports a full disk as a corrupt stream and Python names it.
    buffer = io.BytesIO()
    torch.save(
        {"state": vars(state), "model": model.state_dict(), "optimizer": optimizer.state_dict()}, buffer
    )
    with atomic(path) as scratch:
        scratch.write_bytes(buffer.getbuffer())
        flush_to_disk(scratch)


def is_damaged(path: Path) -> bool:
    """torch writes a zip archive with checksums, but does not verify them when it loads one."""
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is not None
    except (zipfile.BadZipFile, EOFError, ValueError):
        return True


def restore_state(path: Path, model: nn.Module, optimizer: torch.optim.Optimizer) -> State:
    if is_damaged(path):
        raise PixlmError(f"{path} is damaged. Restore it, or pass --overwrite to train this stage afresh.")
    saved = torch.load(path, map_location="cpu", weights_only=True)
    model.load_state_dict(saved["model"])
    optimizer.load_state_dict(saved["optimizer"])
    return State(**saved["state"])
