"""CPU seconds of `pixlm predict` on one text, in a new process, beside the imports that it cannot avoid.

python benchmarks/start.py TEXT MODEL... [--against OTHER_CHECKOUT/src]
"""

import argparse
import os
import resource
import subprocess
import sys

REPEATS = 3
FLOORS = {"import torch": "import torch", "import torch and numba": "import torch, numba"}


def cpu_seconds(arguments, source=None):
    environment = os.environ | ({"PYTHONPATH": source} if source else {})
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, *arguments], env=environment, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text")
    parser.add_argument("models", nargs="+")
    parser.add_argument("--against", help="The src folder of another version, timed in turns with this one.")
    given = parser.parse_args()
    for name, code in FLOORS.items():
        # As the command does, so that collecting garbage is not counted.
        arguments = ["-c", f"import gc; gc.set_threshold(100_000); {code}; gc.freeze()"]
        print(f"{name}: {min(cpu_seconds(arguments) for _ in range(REPEATS)):.2f}")
    sources = [None, given.against] if given.against else [None]
    for model in given.models:
        arguments = ["-m", "pixlm", "predict", model, given.text]
        rounds = [[cpu_seconds(arguments, source) for source in sources] for _ in range(REPEATS)]
        print(f"{model}:", " against ".join(f"{min(times):.2f}" for times in zip(*rounds, strict=True)))


if __name__ == "__main__":
    main()
