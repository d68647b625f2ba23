"""Where a model runs, and at what precision."""

from typing import Any, Literal

import torch
from numpy.typing import NDArray

from pixlm.errors import PixlmError

Precision = Literal["auto", "float32", "bfloat16"]


def pick_device(name: str | None = None) -> torch.device:
    """The named device, or else the accelerator if there is one."""
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    if name is None:
        return accelerator or torch.device("cpu")
    present = ["cpu"]
    if accelerator:
        kind = accelerator.type
        present += [kind, *(f"{kind}:{index}" for index in range(torch.accelerator.device_count()))]
    if name not in present:
        raise PixlmError(f"This machine has no device {name!r}. Choose from: {', '.join(present)}.")
    return torch.device(name)


def uses_bfloat16(device: torch.device, precision: Precision) -> bool:
    """`auto` asks for matrix units: emulated bfloat16 is several times slower than float32."""
    if precision != "auto":
        return precision == "bfloat16"
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def autocast(device: torch.device, precision: Precision) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=uses_bfloat16(device, precision))


def send(array: NDArray[Any], device: torch.device) -> torch.Tensor:
    """Copy an array to a device. From pinned memory the copy overlaps the GPU's earlier work."""
    tensor = torch.from_numpy(array)
    if device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)
