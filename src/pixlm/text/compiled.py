"""numba's decorator, with a cache on disk wherever one can be written."""

import logging
from collections.abc import Callable
from typing import Any

from numba import njit
from numba.core.caching import FunctionCache
from numba.core.ccallback import CFunc
from numba.core.runtime import rtsys

log = logging.getLogger(__name__)


def _can_cache() -> bool:
    """numba tries the package's folder and then the user's cache, and raises if it can write to neither."""
    try:
        njit(cache=True)(_can_cache)
    except RuntimeError:
        log.warning(
            "Neither pixlm's folder nor your home can be written to, so kernels compile at each start. "
            "Set NUMBA_CACHE_DIR to a folder of yours."
        )
        return False
    return True


CAN_CACHE = _can_cache()


class _QuickCache(FunctionCache):
    """Loads machine code without setting up the compiler, which is slow and imports scipy.linalg.

    The code needs only numba's memory manager and the modules that it names, which loading imports.
    If it is not cached, the compiler sets itself up.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


def _cached(compiler: Any, function: Callable[..., Any]) -> Any:
    if CAN_CACHE:
        compiler._cache = _QuickCache(function)
    return compiler


def compiled(**options: Any) -> Any:
    """Compile a function with numba when it is first called. It runs without the GIL."""
    return lambda function: _cached(njit(nogil=True, **options)(function), function)


def c_function(function: Callable[..., Any], signature: Any, **options: Any) -> Any:
    """Compile a function now, as `numba.cfunc` does, for compiled code to call by its `address`."""
    result = _cached(CFunc(function, (signature.args, signature.return_type), {}, options), function)
    result.compile()
    return result
