"""Time `pixlm prepare` against the same cleaning in plain Python: python benchmarks/prepare.py DATA."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from itertools import count, islice
from pathlib import Path

import regex
from py3langid.langid import MODEL_FILE, LanguageIdentifier

from pixlm.text.language import LanguageFilter, identifier
from pixlm.text.sources import read_lines

NOISE = regex.compile(r"https?://\S+|www\.\S+|[\p{Co}\p{Cs}\p{Extended_Pictographic}\p{Latin}]")


def write_copies(lines: list[str], path: Path, megabytes: float) -> None:
    """Repeat the lines up to a size, numbering each copy so that none is dropped as a duplicate."""
    with path.open("wb") as file:
        for copy in count():
            for line in lines:
                file.write(f"{line} {copy}\n".encode())
                if file.tell() >= megabytes * 1e6:
                    return


def run_pixlm(source: Path, out: Path) -> tuple[float, float, float]:
    """Seconds of wall clock and of CPU, and peak megabytes, for a new process."""
    command = [sys.executable, "-m", "pixlm", "prepare", source, "--out", out, "--overwrite"]
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("pixlm prepare failed")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e3


def run_plain(source: Path, out: Path, model: LanguageIdentifier | None) -> tuple[float, float]:
    """A regular expression, a set and, if given, py3langid on each line. It does not pack."""
    start, cpu, seen = time.perf_counter(), time.process_time(), set()
    with source.open(encoding="utf-8") as lines, out.open("w", encoding="utf-8") as kept:
        for line in lines:
            line = " ".join(NOISE.sub("", line).split())
            if line and line not in seen and (model is None or model.classify(line)[1] >= 0.8):
                seen.add(line)
                kept.write(line + "\n")
    return time.perf_counter() - start, time.process_time() - cpu


def show(name: str, source: Path, wall: float, cpu: float, peak: float = 0, growth: float = 0) -> None:
    size = source.stat().st_size / 1e6
    rest = f"{peak:.0f}" if peak else "", f"{growth:.1f}" if growth else ""
    print(
        f"| {name} | {size:.1f} | {wall:.2f} | {cpu:.2f} | {size / wall:.1f} |",
        " | ".join(rest),
        "|",
        flush=True,
    )


def show_sizes(name: str, lines: list[str], sizes: list[float], source: Path, out: Path) -> None:
    """A row for each size, the best of three up to 100 MB, with its time over that of a tenth of the size."""
    walls = {}
    for megabytes in sizes:
        write_copies(lines, source, megabytes)
        wall, cpu, peak = min(run_pixlm(source, out) for _ in range(3 if megabytes <= 100 else 1))
        walls[megabytes], tenth = wall, walls.get(round(megabytes / 10, 6))
        show(name, source, wall, cpu, peak, wall / tenth if tenth else 0)


def score_language_filter(folder: Path) -> None:
    """Each SIB-200 language in a shared script, with 50 lines of a large neighbour mixed in."""
    neighbours = {"Latn": "eng_Latn", "Cyrl": "rus_Cyrl", "Deva": "hin_Deva"}
    totals: dict[str, Counter[str]] = {"pixlm's default": Counter(), "Score under 0.80": Counter()}
    for language in sorted(folder.glob("*_*")):
        neighbour = neighbours.get(language.name[-4:], language.name)
        if neighbour == language.name:
            continue
        own = [line.text for line in read_lines(language)]
        lines = own + [line.text for line in islice(read_lines(folder / neighbour), 50)]
        default = LanguageFilter.found(lines)
        likeliest = identifier().languages[identifier().probabilities(lines).sum(axis=0).argmax()]
        for total, rule in zip(totals.values(), (default, LanguageFilter.named(likeliest)), strict=True):
            dropped = (~rule.keeps(lines)).tolist() if rule else []
            total.update(
                own=len(own), lost=sum(dropped[: len(own)]), mixed=50, caught=sum(dropped[len(own) :])
            )
    print("\n| Language filter | Own lines lost | Foreign lines dropped |\n|---|--:|--:|")
    for name, total in totals.items():
        print(
            f"| {name} | {total['lost']:,} of {total['own']:,} | {total['caught']:,} of {total['mixed']:,} |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", type=Path, help="a folder with mono/bod_Tibt, mono/npi_Deva and parallel/sib200"
    )
    parser.add_argument("--megabytes", type=float, nargs="+", default=[0.1, 4.3, 43, 430])
    arguments = parser.parse_args()
    tibetan, nepali = (
        [line.text for line in read_lines(arguments.data / "mono" / name)]
        for name in ("bod_Tibt", "npi_Deva")
    )
    print("| Job | MB | Wall s | CPU s | MB/s | Peak MB | Time for 10x |\n|---|--:|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        source, out = Path(scratch, "in.txt"), Path(scratch, "out")
        write_copies(nepali, source, 0.1)
        run_pixlm(source, out)  # compiles the kernels, if this is the first run
        show_sizes("pixlm prepare, Tibetan", tibetan, arguments.megabytes, source, out)
        show_sizes("pixlm prepare, Nepali, with the language filter", nepali, [4.3, 43], source, out)
        write_copies(tibetan, source, 10)
        plain = Path(scratch, "plain.txt")
        model = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
        show("Plain Python with py3langid, Tibetan, no packing", source, *run_plain(source, plain, model))
        show("Plain Python without py3langid, Tibetan, no packing", source, *run_plain(source, plain, None))
    score_language_filter(arguments.data / "parallel" / "sib200")


if __name__ == "__main__":
    main()
