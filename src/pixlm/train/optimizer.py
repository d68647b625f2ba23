"""The optimiser for a model's weights, with their weight decay and learning rates."""

from typing import Any, Protocol, runtime_checkable

import torch
from torch import Tensor, nn

from pixlm.train.muon import Muon, inner_matrices
from pixlm.train.settings import TrainingConfig


@runtime_checkable
class ScalesRates(Protocol):
    """A model whose weights do not all learn at the same rate."""

    def rate_scales(self) -> dict[Tensor, float]:
        """For some weights, the factor on the learning rate."""


def make_optimizer(
    model: nn.Module, parameters: list[nn.Parameter], settings: TrainingConfig
) -> torch.optim.Optimizer:
    """Each group of weights has a `scale`, by which the loop multiplies the schedule's learning rate."""
    head = set(getattr(model, "head", model).parameters() if settings.head_learning_rate else ())
    inner = (inner_matrices(model) if settings.optimizer == "muon" else set()) - head
    scales = model.rate_scales() if isinstance(model, ScalesRates) else {}
    rest = [each for each in parameters if each not in head]
    groups: list[dict[str, Any]] = []
    # A saved state is matched to the groups by their order.
    for scale in sorted({1.0, *scales.values()}):
        alike = [each for each in rest if scales.get(each, 1) == scale]
        others = [each for each in alike if each not in inner]
        groups += [
            {"params": [each for each in others if each.ndim > 1], "scale": scale},
            {"params": [each for each in others if each.ndim <= 1], "scale": scale, "weight_decay": 0},
        ]
        if inner:
            groups.append(
                {"params": [each for each in alike if each in inner], "scale": scale, "orthogonal": True}
            )
    if settings.head_learning_rate:
        scale = settings.head_learning_rate / settings.learning_rate
        groups.append({"params": [each for each in parameters if each in head], "scale": scale})
    return (Muon if inner else torch.optim.AdamW)(
        groups,
        betas=(0.9, settings.adam_beta2),
        weight_decay=settings.weight_decay,
        eps=settings.adam_epsilon,
        fused=True,
    )
