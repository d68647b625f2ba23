import os
import re
import subprocess
import sys
from pathlib import Path

import pixlm


def test_kernels_run_where_nothing_can_be_cached():
    # The only locator left looks for NUMBA_CACHE_DIR, which is empty.
    environment = os.environ | {
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
        "NUMBA_CACHE_DIR": "",
    }
    code = "from pixlm.text.units import units; print(units('two words'))"
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert done.stdout == "['two', 'words']\n"
    assert done.stderr.count("Set NUMBA_CACHE_DIR") == 1


def test_no_kernel_insists_on_a_cache():
    sources = Path(pixlm.__file__).parent.rglob("*.py")
    insisting = [
        path.name for path in sources if re.search(r"@\S*jit\(.*cache=True", path.read_text("utf-8"))
    ]
    assert insisting == []
