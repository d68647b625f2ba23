"""Muon (Jordan et al. 2024) for a network's inner matrices, with AdamW for all else.

torch has a Muon, but it works on one matrix at a time and in bfloat16, which most CPUs only emulate.
"""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn

_MOMENTUM = 0.95
# The coefficients of the Newton-Schulz iteration, and its number of steps.
_A, _B, _C, _ITERATIONS = 3.4445, -4.775, 2.0315, 5
# Updates are scaled to AdamW's usual size, so that one learning rate serves both (Liu et al. 2025).
_ADAMW_SIZE = 0.2


def inner_matrices(model: nn.Module) -> set[Tensor]:
    """The weights for Muon. Embeddings and layers named `head` are left out: their rows are used unevenly."""
    layers = (layer for name, layer in model.named_modules() if "head" not in name)
    # GPT-2's linear layers are a class of transformers, which is slow to import.
    inner: list[Any] = [
        each for each in layers if isinstance(each, nn.Linear | nn.Conv2d) or type(each).__name__ == "Conv1D"
    ]
    return {layer.weight for layer in inner}


def _orthogonalised(matrices: Tensor) -> Tensor:
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalised(matrices.mT).mT
    matrices = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    for _ in range(_ITERATIONS):
        gram = matrices @ matrices.mT
        matrices = torch.baddbmm(
            matrices, torch.baddbmm(gram, gram, gram, beta=_B, alpha=_C), matrices, beta=_A
        )
    return matrices


class Muon(torch.optim.AdamW):
    """Muon for the parameter groups that are marked `orthogonal`, and AdamW for the others."""

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            if group.get("orthogonal"):
                alike = defaultdict(list)
                for parameter in group["params"]:
                    if parameter.grad is not None:
                        alike[parameter.shape].append(parameter)
                for parameters in alike.values():
                    self._update(parameters, group["lr"], group["weight_decay"])
        super().step()

    def _update(self, parameters: list[Any], rate: float, decay: float) -> None:
        directions = []
        for parameter in parameters:
            if not (state := self.state[parameter]):
                # AdamW expects a step in every state that it loads.
                state.update(momentum=torch.zeros_like(parameter), step=torch.zeros(()))
            state["momentum"].lerp_(parameter.grad, 1 - _MOMENTUM)
            directions.append(parameter.grad.lerp(state["momentum"], _MOMENTUM).flatten(1))
            # With no gradient, AdamW skips it.
            parameter.grad = None
        updates = _orthogonalised(torch.stack(directions))
        size = rate * _ADAMW_SIZE * max(updates.shape[1:]) ** 0.5
        for parameter, update in zip(parameters, updates, strict=True):
            parameter.mul_(1 - rate * decay).sub_(update.reshape(parameter.shape), alpha=size)
