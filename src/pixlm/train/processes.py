"""The processes of a run: one, or those that torchrun or `accelerate launch` started."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import torch

from pixlm.models.devices import pick_device

if TYPE_CHECKING:
    from accelerate import Accelerator


def is_distributed() -> bool:
    return int(os.environ.get("WORLD_SIZE", 1)) > 1


def is_main_process() -> bool:
    return not is_distributed() or int(os.environ.get("RANK", 0)) == 0


def start(device_name: str | None, **options: Any) -> tuple["Accelerator", torch.device]:
    """Accelerate fixes its precision once for a whole process, so each run does its own autocasting."""
    from accelerate import Accelerator

    device = pick_device(device_name)
    on_cpus = is_distributed() and device.type == "cpu"
    accelerator = Accelerator(cpu=on_cpus, mixed_precision="no", device_placement=False, **options)
    return accelerator, accelerator.device if is_distributed() and not on_cpus else device


def from_main_process(value: Any) -> Any:
    """The main process's value, in every process. The others wait here until it has one."""
    if not is_distributed():
        return value
    shared = [value]
    torch.distributed.broadcast_object_list(shared)
    return shared[0]


def wait_for_all() -> None:
    if is_distributed():
        torch.distributed.barrier()


@contextmanager
def deferred_stop() -> Iterator[threading.Event]:
    """Turn the first Ctrl-C or SIGTERM into a request, so that the step can end and be saved."""
    requested = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield requested
        return

    def request(*_: object) -> None:
        # A launcher passes on the signal that its workers have already had from the terminal.
        if requested.is_set() and not is_distributed():
            raise KeyboardInterrupt
        requested.set()

    earlier = {number: signal.signal(number, request) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield requested
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
