"""Kernels that come from numba's cache on disk, which pixlm loads without setting up the compiler."""

import os
import subprocess
import sys

KERNELS = """
import sys
import numpy as np
from pixlm.text.compiled import compiled

@compiled()
def pair(word):
    return np.full(2, len(word) + (hash(word) == hash("ab")))

@compiled()
def total(numbers):
    return numbers.sum()

print(pair("ab"), len(pair.stats.cache_hits), "numba.np.linalg" in sys.modules)
if sys.argv[1:]:
    print(total(np.arange(4)))
"""


def test_a_cached_kernel_runs_without_the_compiler_which_starts_when_needed(tmp_path):
    script = tmp_path / "kernels.py"
    script.write_text(KERNELS)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}

    def run(*arguments):
        return subprocess.check_output([sys.executable, script, *arguments], env=environment, text=True)

    assert run() == "[3 3] 0 True\n"
    assert run("more") == "[3 3] 1 False\n6\n"
