import os
import platform
import subprocess
import sys

import pytest

from pixlm.nn.host_memory import bound_kernel_caches

# Each round holds 64 MB in blocks of 2 MB and then frees them, as a training step does.
COUNT_FAULTS = """
import resource, sys
from pixlm.nn.host_memory import keep_freed_memory
if sys.argv[1] == "keep":
    keep_freed_memory()
def step():
    return len([b"x" * 2_000_000 for _ in range(32)])
step()
before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
for _ in range(5):
    step()
print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
"""


def test_kernel_caches_are_bounded_unless_the_user_has_chosen_a_size(monkeypatch):
    monkeypatch.setattr(os, "environ", {"LRU_CACHE_CAPACITY": "7"})
    bound_kernel_caches()
    assert os.environ == {"LRU_CACHE_CAPACITY": "7", "ONEDNN_PRIMITIVE_CACHE_CAPACITY": "96"}


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the setting is glibc's")
def test_later_steps_reuse_the_memory_of_the_first():
    def page_faults(mode):
        return int(subprocess.check_output([sys.executable, "-c", COUNT_FAULTS, mode]))

    kept, returned = page_faults("keep"), page_faults("return")
    if not returned:
        pytest.skip("this system counts no page faults")
    assert kept < returned / 10
