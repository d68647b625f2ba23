"""Decorators that compile kernels, and their access to HarfBuzz."""

import logging
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.extending import register_jitable

from pixlm.render._kernels.state import STATE, intrinsic
from pixlm.render.harfbuzz import HARFBUZZ
from pixlm.text import units
from pixlm.text.compiled import CAN_CACHE, c_function, compiled

log = logging.getLogger(__name__)

# numba's disk cache notices only a change to a function's own file, but a kernel includes code from all of
# these. So their checksum is appended to each kernel's name.
_KERNEL_FILES = [*sorted(Path(__file__).parent.glob("*.py")), Path(units.__file__)]
_STAMP = f"_{zlib.crc32(b''.join(path.read_bytes() for path in _KERNEL_FILES)):x}"
# Kernels allocate nothing, so they can do without reference counts on their arrays.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}
_NO_C_ENTRY: dict[str, Any] = _OPTIONS | {"no_cfunc_wrapper": True}
_linked: list[tuple[Callable[..., Any], Any]] = []


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that Python calls. It runs without the GIL."""
    function.__qualname__ += _STAMP
    return compiled(**_NO_C_ENTRY)(function)


def step(function: Callable[..., Any]) -> Callable[..., Any]:
    """Mark a helper function, which is compiled into each kernel that calls it."""
    return register_jitable(**_NO_C_ENTRY)(function)


def linked(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a large helper once and call it by address. As a `step`, every caller would optimise it again.

    The function must take the state and integers, and return an integer.
    """
    function.__qualname__ += _STAMP
    signature = types.int64(STATE, *[types.int64] * (function.__code__.co_argcount - 1))
    _linked.append((function, signature))
    return types.ExternalFunction(f"pixlm_{function.__name__}", signature)


@cache
def link() -> list[Any]:
    """Compile or load the `linked` functions, callees first. Call this before running any kernel."""
    loaded = []
    for function, signature in _linked:
        loaded.append(c_function(function, signature, **_OPTIONS))
        if len(loaded) == 1 and CAN_CACHE and not loaded[0].cache_hits:
            log.info("Compiling the renderer for this machine. This takes a few seconds, only once.")
        binding.add_symbol(f"pixlm_{function.__name__}", loaded[-1].address)
    return loaded


_NUMBA_TYPES: dict[str, Any] = {"p": types.int64, "i": types.int32, "v": types.void}


def for_kernels(name: str, signature: str) -> Any:
    """A HarfBuzz function. `signature` is its result, then its arguments: p(ointer), i(nteger) or v(oid).

    Kernels link to it by name, so that they can be cached on disk.
    """
    binding.add_symbol(f"pixlm_{name}", HARFBUZZ.address(name, signature))
    result, *arguments = (_NUMBA_TYPES[letter] for letter in signature)
    return types.ExternalFunction(f"pixlm_{name}", result(*arguments))


@intrinsic
def read_int(typing_context: Any, address: Any) -> Any:
    """The 32-bit integer at an address."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value = builder.load(builder.inttoptr(arguments[0], ir.IntType(32).as_pointer()))
        return builder.sext(value, ir.IntType(64))

    return types.int64(types.int64), generate
