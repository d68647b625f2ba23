"""Seconds of `pixlm predict` on one text, in a new process, beside the imports that it cannot avoid.

python benchmarks/start.py TEXT MODEL... [--against OTHER_CHECKOUT/src]
"""

import argparse
import os
import resource
import subprocess
import sys
import time

REPEATS = 4
FLOORS = {"import torch": "import torch", "import torch and numba": "import torch, numba"}


def seconds(arguments, source=None):
    """Of wall clock and of CPU. Bytecode is cached, as it is for an installed package."""
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | ({"PYTHONPATH": source} if source else {})
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run([sys.executable, *arguments], env=environment, check=True, capture_output=True)
    after, wall = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter() - start
    return wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def best_in_turns(jobs):
    """For each (arguments, source), its least wall and CPU seconds. The first round may fill caches."""
    rounds = [[seconds(*job) for job in jobs] for _ in range(REPEATS)]
    return [tuple(map(min, zip(*times, strict=True))) for times in zip(*rounds, strict=True)]


def cell(times):
    return "{:.2f} ({:.2f})".format(*times)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text")
    parser.add_argument("models", nargs="+")
    parser.add_argument("--against", help="The src folder of another version, timed in turns with this one.")
    given = parser.parse_args()
    print("| Wall (CPU) seconds | One text | The other version | Time for ten texts |\n|---|--:|--:|--:|")
    for model in given.models:
        command = ["-m", "pixlm", "predict", model]
        jobs = [([*command, given.text], None), ([*command, *[given.text] * 10], None)]
        one, ten, *other = best_in_turns(jobs + [(jobs[0][0], given.against)] * bool(given.against))
        print(f"| {model} | {cell(one)} | {''.join(map(cell, other))} | {ten[0] / one[0]:.1f} |", flush=True)
    for name, code in FLOORS.items():
        # As the command does, so that collecting garbage is not counted.
        (floor,) = best_in_turns([(["-c", f"import gc; gc.disable(); {code}; gc.freeze()"], None)])
        print(f"| `{name}` | {cell(floor)} | | |")


if __name__ == "__main__":
    main()
