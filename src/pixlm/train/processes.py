"""The processes of a run: one, or those that torchrun or `accelerate launch` started."""

import os
import signal
import threading
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Self

import torch

from pixlm.nn.devices import pick_device

if TYPE_CHECKING:
    from accelerate import Accelerator


def is_distributed() -> bool:
    return int(os.environ.get("WORLD_SIZE", 1)) > 1


def is_main_process() -> bool:
    return not is_distributed() or int(os.environ.get("RANK", 0)) == 0


def start(device_name: str | None, **options: Any) -> tuple["Accelerator", torch.device]:
    """Join the other processes, if any. Each run autocasts itself: Accelerate fixes a precision for good."""
    from accelerate import Accelerator, InitProcessGroupKwargs

    device = pick_device(device_name)
    on_cpus = is_distributed() and device.type == "cpu"
    # The others wait while the main process scores, which can outlast NCCL's own ten minutes.
    patience = InitProcessGroupKwargs(timeout=timedelta(hours=24))
    options["kwargs_handlers"] = [patience, *options.get("kwargs_handlers", [])]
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


class DeferredStop:
    """Holds back the first Ctrl-C or SIGTERM, so that the step can end and be saved."""

    def __init__(self) -> None:
        self._earlier: dict[int, Any] = {}
        self._held: int | None = None

    @property
    def requested(self) -> bool:
        return self._held is not None

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            self._earlier = {n: signal.signal(n, self._hold) for n in (signal.SIGINT, signal.SIGTERM)}
        return self

    def __exit__(self, *error: object) -> None:
        for number, handler in self._earlier.items():
            signal.signal(number, handler)
        if self.requested and not any(error):
            self.deliver()

    def deliver(self) -> None:
        """Pass the signal on to the earlier handler. submitit's handler requeues the job and returns."""
        number, self._held = self._held, None
        if number is None or not callable(self._earlier[number]):
            raise KeyboardInterrupt
        self._earlier[number](number, None)

    def _hold(self, number: int, _: object) -> None:
        # A launcher passes on the signal that its workers have already had from the terminal.
        if self._held == signal.SIGINT == number and not is_distributed():
            raise KeyboardInterrupt
        self._held = number
