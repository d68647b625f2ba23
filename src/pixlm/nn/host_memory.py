"""Keeps a CPU's training steps on memory that is already mapped. The first touch of a page is slow."""

import ctypes
import os
import platform

# In bfloat16, oneDNN and torch's wrapper of it each keep 1,024 kernels. Packed batches seldom repeat a
# shape, so those would fill gigabytes with kernels that never run again. One step needs fewer than this.
_KERNELS_KEPT = 96
_KERNEL_CACHE_VARIABLES = ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY")
# The numbers of two settings in glibc's malloc.h.
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3
_FREE_BYTES_KEPT, _LARGEST_BLOCK_KEPT = 1 << 30, 32 << 20


def bound_kernel_caches() -> None:
    """This takes effect only before the process's first product in bfloat16. The user's own values win."""
    for name in _KERNEL_CACHE_VARIABLES:
        os.environ.setdefault(name, str(_KERNELS_KEPT))


def keep_freed_memory() -> None:
    """Stop glibc from returning each step's activations to the system, only to ask for them again."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_MMAP_THRESHOLD, _LARGEST_BLOCK_KEPT)
        mallopt(_TRIM_THRESHOLD, _FREE_BYTES_KEPT)
