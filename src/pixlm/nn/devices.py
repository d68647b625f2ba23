"""Where a model runs, and at what precision."""

import logging
import re
from functools import cache
from typing import Any, Literal

import torch
from numpy.typing import NDArray

from pixlm.errors import PixlmError
from pixlm.nn.host_memory import bound_kernel_caches

log = logging.getLogger(__name__)

Precision = Literal["auto", "float32", "bfloat16"]
# From this compute capability on (A100), a GPU has bfloat16 units and flash attention. A T4 has 7.5.
_AMPERE = (8, 0)


def pick_device(name: str | None = None) -> torch.device:
    """The named device, or else the accelerator if there is one that works."""
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    if name is None:
        if accelerator and (problem := _too_old(accelerator)):
            _warn_once(f"{problem} Until then, pixlm uses the CPU.")
            return torch.device("cpu")
        return accelerator or torch.device("cpu")
    present = ["cpu"]
    if accelerator:
        kind = accelerator.type
        present += [kind, *(f"{kind}:{index}" for index in range(torch.accelerator.device_count()))]
    if name not in present:
        raise PixlmError(f"This machine has no device {name!r}. Choose from: {', '.join(present)}.")
    if problem := _too_old(torch.device(name)):
        raise PixlmError(f"{problem} Or pass --device cpu.")
    return torch.device(name)


def _too_old(device: torch.device) -> str | None:
    """What to tell the user if torch was built without kernels for a GPU as old as this one."""
    if device.type != "cuda":
        return None
    built_for = [int(number) for number in re.findall(r"_(\d+)", " ".join(torch.cuda.get_arch_list()))]
    gpu = torch.cuda.get_device_properties(device)
    if 10 * gpu.major + gpu.minor >= min(built_for, default=0):
        return None
    return (
        f"The {gpu.name} has compute capability {gpu.major}.{gpu.minor}, and this build of torch needs "
        f"{min(built_for) / 10}. Install a build for an older CUDA, such as 12.6, from pytorch.org."
    )


@cache
def _warn_once(message: str) -> None:
    log.warning("%s", message)


def is_ampere_or_later(device: torch.device) -> bool:
    return device.type == "cuda" and torch.cuda.get_device_capability(device) >= _AMPERE


def accelerator_memory(device: torch.device) -> int:
    """Total bytes, not free ones, so that a resumed run splits its batches as before."""
    if device.type == "mps":
        return torch.mps.recommended_max_memory()
    return torch.get_device_module(device).get_device_properties(device).total_memory


def uses_bfloat16(device: torch.device, precision: Precision) -> bool:
    """`auto` means bfloat16 only on hardware that has it: emulated, it is several times slower."""
    if precision != "auto":
        return precision == "bfloat16"
    if device.type != "cpu":
        return is_ampere_or_later(device)
    # ATEN_CPU_CAPABILITY=avx2 makes torch, and so pixlm, treat a CPU as an older one.
    uses_avx512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
    return uses_avx512 and torch.cpu.get_capabilities()["avx512_bf16"]


def autocast(device: torch.device, precision: Precision) -> torch.autocast:
    bound_kernel_caches()
    return torch.autocast(device.type, torch.bfloat16, enabled=uses_bfloat16(device, precision))


def send(array: NDArray[Any], device: torch.device) -> torch.Tensor:
    """Copy an array to a device. From pinned memory the copy overlaps the GPU's earlier work."""
    tensor = torch.from_numpy(array)
    if device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)
