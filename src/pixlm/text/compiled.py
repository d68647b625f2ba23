"""numba's decorator, with a cache on disk wherever one can be written."""

import logging
from typing import Any

from numba import njit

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


def compiled(**options: Any) -> Any:
    """Compile a function with numba. It runs without the GIL."""
    return njit(cache=CAN_CACHE, nogil=True, **options)
