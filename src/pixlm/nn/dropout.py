"""Dropout that is cheap on a CPU."""

import torch
import torch.nn.functional as F
from torch import Tensor

_LEVELS = 1 << 16


def dropout(values: Tensor, probability: float) -> Tensor:
    """Dropout from 16 random bits an element. torch's CPU version draws 64, in one thread, and is slower."""
    dropped_levels = round(probability * _LEVELS)
    if not dropped_levels:
        return values
    if values.device.type != "cpu":
        return F.dropout(values, probability)
    count = values.numel()
    words = torch.empty((count + 3) // 4, dtype=torch.int64).random_(-(1 << 63), None)
    draws = words.view(torch.int16)[:count].view(values.shape)
    # Subtracting and clamping stay vectorised, unlike a comparison that gives booleans.
    threshold = dropped_levels - _LEVELS // 2 - 1
    kept = draws.clamp_(threshold, threshold + 1).sub_(threshold).to(values.dtype)
    return values * kept.mul_(_LEVELS / (_LEVELS - dropped_levels))
