"""The CUDA tests, each family's training speed and a short adaptation, printed as tables for the docs.

    python benchmarks/gpu_check.py [DATA]

With no DATA folder, the speeds are taken on shuffled words of installed sample texts, and the adaptation is
the demo's. The tests and the adaptations run side by side. Each timing then has the GPU to itself.
"""

import argparse
import json
import lzma
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

from pixlm.text.samples import sample_texts

HERE = Path(__file__).parent
NEWS, TITLES = "mono/bod_Tibt/tibettimes_news.txt.xz", "classification/bod_tncc_title"
PRETRAINING_MINUTES = 0.5


def write_stand_in_data(folder):
    rng = np.random.default_rng(0)

    def lines(language, word, count, length, joiner):
        words = re.findall(word, " ".join(sample_texts(language)))
        return [joiner.join(row) for row in rng.choice(words, (count, length))]

    titles = lines("bo_Tibt", r"[^\s་]+", 2000, 17, " ")
    for name, rows in {
        NEWS: lines("bo_Tibt", r"[^\s་]+", 1500, 500, "་"),
        "mono/jav_Latn/sample.txt": lines("jv_Latn", r"[a-z]+", 400, 12, " "),
        "mono/zho_Hans/xinwen_lianbo.txt.xz": lines("zh_Hans", r"\S", 2000, 100, ""),
        f"{TITLES}/titles.tsv": [f"topic {number % 12}\t{title}" for number, title in enumerate(titles)],
    }.items():
        path, content = folder / name, "".join(f"{row}\n" for row in rows).encode()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(lzma.compress(content, preset=0) if path.suffix == ".xz" else content)


def adaptations(data, is_real):
    """The arguments of pixlm for each preset."""

    def adapt(preset, corpus, *options):
        return ["adapt", data / corpus, "--from", preset, "--minutes", PRETRAINING_MINUTES, *options]

    reader = {"reader": adapt("reader", "mono/jav_Latn", "--script", "javanese")}
    if not is_real:
        return {"units": ["demo"], **reader}
    return {preset: adapt(preset, NEWS, "--task", data / TITLES) for preset in ("units", "tiny")} | reader


def start(arguments, log):
    """Run Python with its output in a file. Two threads each let several runs share the cores."""
    with log.open("w") as file:
        command, settings = [sys.executable, *map(str, arguments)], os.environ | {"OMP_NUM_THREADS": "2"}
        return subprocess.Popen(command, stdout=file, stderr=subprocess.STDOUT, env=settings), log


def succeeds(process, log):
    if process.wait():
        print(log.read_text(), flush=True)
    return not process.returncode


def adaptation_row(preset, out):
    results = json.loads((out / "results.json").read_text())
    training = results["pretraining"]
    metric = results.get("metric", "loss")
    if "after" in results:
        before, after = (results[stage]["test"][metric] for stage in ("before", "after"))
    else:
        before, after = training["dev_curve"][0][metric], training["best"][metric]
    return f"| `{preset}` | {training['steps']:,} | `{metric}` | {before:.1f} | {after:.1f} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?")
    data = parser.parse_args().data
    if not torch.cuda.is_available():
        sys.exit(f"torch {torch.__version__} finds no CUDA GPU. `make test` checks the CPU.")
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}\n", flush=True)
    began, passed = time.monotonic(), {}
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        tests = start(
            ["-m", "pytest", "-q", "-n", 6, HERE.parent / "tests/train/test_cuda.py"], work / "tests"
        )
        is_real = bool(data)
        if not is_real:
            write_stand_in_data(data := work / "data")
        runs = {
            preset: start(["-m", "pixlm", *arguments, "--out", work / preset], work / f"{preset}.log")
            for preset, arguments in adaptations(data, is_real).items()
        }
        passed["tests"] = succeeds(*tests)
        print("CUDA tests:", tests[1].read_text().splitlines()[-1])
        print("\n| Preset | Pre-training steps | Score | Before | After |\n|---|--:|---|--:|--:|")
        for preset, run in runs.items():
            passed[preset] = succeeds(*run)
            if passed[preset]:
                print(adaptation_row(preset, work / preset))
        for script in ("training.py", "dualgpt.py", "glyph.py"):
            print(f"\n{script}\n", flush=True)
            passed[script] = not subprocess.run([sys.executable, HERE / script, data]).returncode
    print(f"\nThis took {(time.monotonic() - began) / 60:.1f} minutes.")
    if failed := [part for part, good in passed.items() if not good]:
        sys.exit(f"These failed: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
