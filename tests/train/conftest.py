"""A stand-in for a GPU: tensors that compute on the CPU, but claim a device and are held to its rules."""

from contextlib import ExitStack
from types import SimpleNamespace

import pytest
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

# Kind of device, compute capability, and memory in GiB.
GPUS = {
    "H100": ("cuda", (9, 0), 80),
    "T4": ("cuda", (7, 5), 15),
    "V100": ("cuda", (7, 0), 16),
    "M2": ("mps", None, 10),
}
# These may take tensors from both the host and the device.
CROSSING = {
    "copy_",
    "__getitem__",
    "__setitem__",
    "__set__",
    "_has_compatible_shallow_copy_type",
}
CPU = torch.device("cpu")


def storage_of(tensor):
    """The mark that says "on the device" is kept here, so that views share it."""
    return tensor.untyped_storage()


def is_on_device(tensor):
    return hasattr(storage_of(tensor), "on_device")


def tensors_in(value):
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, Tensor)]


class Operators(TorchDispatchMode):
    """Records which of torch's operators run on the device, backward passes included."""

    def __init__(self):
        super().__init__()
        self.seen = set()

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        self.seen.add(func)
        return func(*args, **kwargs or {})


class StandIn(TorchFunctionMode):
    def __init__(self, kind):
        super().__init__()
        self.device, self.operators = torch.device(kind, 0), Operators()
        # For each call of attention: whether its rows were packed, and their type.
        self.attention = set()

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, func.__name__
        if func in (torch.device, torch._C._nn._parse_to):
            return func(*args, **kwargs)
        if name == "pin_memory":
            assert self.device.type == "cuda" and not is_on_device(args[0])
            return args[0]
        inputs = tensors_in((args, kwargs))
        on_device = any(map(is_on_device, inputs))
        if on_device and func == Tensor.device.__get__:
            return self.device
        assert not (on_device and name in ("numpy", "__array__")), "numpy cannot read a device's memory"

        named = [torch.device(each) for each in (*args, *kwargs.values()) if self._names_a_device(each)]
        if named or name == "cpu":
            arrives = bool(named) and named[0] != CPU
            args, kwargs = tree_map(lambda each: CPU if self._names_a_device(each) else each, (args, kwargs))
            result = func(*args, **kwargs)
            if any(result is each and is_on_device(each) != arrives for each in inputs):
                result = result.clone()
            return self._placed(result) if arrives else result
        if not on_device:
            return func(*args, **kwargs)

        on_host = [each for each in inputs if each.ndim and not is_on_device(each)]
        assert name in CROSSING or not on_host, f"{name} mixes tensors of the host and the device"
        if func is F.scaled_dot_product_attention:
            self.attention.add((False, args[2].dtype))
        if func is torch.ops.aten._flash_attention_forward:
            self.attention.add((True, args[2].dtype))
            func = flash_attention
        with self.operators:
            result = func(*args, **kwargs)
        return result if name == "copy_" else self._placed(result)

    def _names_a_device(self, value):
        return isinstance(value, torch.device | str) and str(value).split(":")[0] in ("cpu", "cuda", "mps")

    def _placed(self, result):
        for tensor in tensors_in(result):
            assert (self.device.type, tensor.dtype) != ("mps", torch.float64), "mps has no float64"
            storage_of(tensor).on_device = True
        return result


def flash_attention(query, key, value, bounds, _, longest, __, dropout, causal, debug):
    """What flash attention computes for packed rows, but for dropout."""
    assert query.dtype == key.dtype == value.dtype == torch.bfloat16 and bounds.dtype == torch.int32
    assert longest == bounds.diff().max() and query.shape[-1] % 8 == 0
    assert all(part.stride(-1) == 1 for part in (query, key, value))
    sizes, mixed = bounds.diff().tolist(), []
    for parts in zip(query.split(sizes), key.split(sizes), value.split(sizes), strict=True):
        query, key, value = (part.transpose(0, 1).float() for part in parts)
        scores = query @ key.mT / query.shape[-1] ** 0.5
        if causal:
            scores = scores + torch.full_like(scores, -torch.inf).triu(1)
        mixed.append((scores.softmax(-1) @ value).transpose(0, 1))
    return (torch.cat(mixed).bfloat16(),)


@pytest.fixture
def gpu(monkeypatch):
    """Call it with a name from GPUS, and the machine seems to have that one until the test ends."""

    def plug_in(name):
        kind, capability, gibibytes = GPUS[name]
        stand_in = StandIn(kind)
        major, minor = capability or (None, None)
        properties = SimpleNamespace(name=name, major=major, minor=minor, total_memory=gibibytes << 30)
        group, autocast = torch._C._group_tensors_by_device_and_dtype, torch.autocast

        def group_by_claimed_device(lists, *options):
            groups = group(lists, *options)
            return {(found[0][0][0].device, dtype): found for (_, dtype), found in groups.items()}

        for target, replacement in {
            "accelerator.current_accelerator": lambda check_available=False: torch.device(kind),
            "accelerator.device_count": lambda: 1,
            "cuda.get_device_properties": lambda device: properties,
            "cuda.get_arch_list": lambda: ["sm_75", "sm_80", "sm_90a", "sm_120", "compute_120"],
            "mps.recommended_max_memory": lambda: gibibytes << 30,
            "autocast": lambda _, *args, **kwargs: autocast("cpu", *args, **kwargs),
            "_C._group_tensors_by_device_and_dtype": group_by_claimed_device,
            "optim.Optimizer._accelerator_graph_capture_health_check": lambda self: None,
        }.items():
            monkeypatch.setattr(f"torch.{target}", replacement)
        return stack.enter_context(stand_in)

    if torch.accelerator.is_available():
        pytest.skip("stands in for a GPU on a machine without one")
    with ExitStack() as stack:
        yield plug_in
