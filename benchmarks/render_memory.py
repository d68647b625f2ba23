"""Peak memory while wrapping and drawing text that keeps bringing new words.

    python benchmarks/render_memory.py DATA

English, Nepali and Tibetan from DATA/mono take turns, each time with a fresh hundredth of their characters
swapped for others. The baseline is the same process after its first round.
"""

import argparse
import lzma
import resource
import time
from itertools import cycle
from pathlib import Path

import numpy as np

from pixlm.render.renderer import Renderer
from pixlm.text.scripts import code_points

CORPORA = ("eng_Latn/state_of_the_union", "npi_Deva/news", "bod_Tibt/tibettimes_news")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--megabytes", type=int, default=500)
    arguments = parser.parse_args()
    sources = []
    for name in CORPORA:
        with lzma.open(arguments.data / "mono" / f"{name}.txt.xz", "rt", encoding="utf-8") as file:
            sources.append(code_points(file.read(2_000_000)))
    renderer = Renderer([arguments.data.parent / "fonts" / "GoNotoCurrent.ttf"])
    chance, done, mark, start = np.random.default_rng(0), 0, 0, time.perf_counter()

    print("| MB of text | Peak MB | Seconds |\n|---|---|---|")
    for source in cycle(sources):
        codes, swaps = source.copy(), len(source) // 100
        codes[chance.integers(len(codes), size=swaps)] = chance.choice(source, swaps)
        text = codes.tobytes().decode("utf-32-le")
        blocks = [text[first:end] for first, end, _ in renderer.wrap(text, 528).tolist()]
        for first in range(0, len(blocks), 256):
            renderer.batch(blocks[first : first + 256])
        done += len(text.encode()) / 1e6
        if done >= mark:
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3  # Linux counts kilobytes
            print(f"| {done:.0f} | {peak:.0f} | {time.perf_counter() - start:.0f} |", flush=True)
            mark += arguments.megabytes / 5
        if done >= arguments.megabytes:
            break


if __name__ == "__main__":
    main()
