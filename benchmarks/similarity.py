"""Accuracy and speed of `pixlm similar`, with the ink distance beside the paper's.

    python benchmarks/similarity.py DATA [--font FONT] [--table9 TSV] [--only PART]

DATA holds parallel/ntrex, parallel/sib200 and parallel/udhr.
"""

import argparse
import csv
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
from scipy.stats import pearsonr, spearmanr

from pixlm.similarity import DEFAULT_CHARACTERS, METRICS
from pixlm.similarity.candidates import declared_script, find_languages
from pixlm.similarity.profile import Unmeasurable, measure, profile_renderer
from pixlm.similarity.ranking import compare_ink, compare_paper, ranked
from pixlm.similarity.sampling import MAX_CHARACTERS
from pixlm.text.sources import read_lines
from pixlm.text.units import units

TARGET = "bod_Tibt"
COMPARISONS = (compare_ink, compare_paper)
# Table 8 of the paper: NER, POS and classification F1 in Tibetan, after 24k blocks of another language.
TRANSFER = {
    "dzo_Tibt": (67.59, 71.33, 53.41),
    "npi_Deva": (64.14, 70.58, 47.67),
    "mya_Mymr": (63.68, 70.95, 46.15),
    "khm_Khmr": (60.74, 70.40, 51.85),
    "zho_Hans": (61.63, 69.77, 50.85),
}
SPACED = "a space between all syllables, words and punctuation"
REWRITES = {
    SPACED: lambda lines: [" ".join(units(x)) for x in lines],
    "20 sentences to a line": lambda lines: [" ".join(lines[i : i + 20]) for i in range(0, len(lines), 20)],
}


def table(header, rows):
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(f"{x:.3f}" if isinstance(x, float) else str(x) for x in row) + " |")
    print(flush=True)


def read(folder):
    return {name: [x.text for x in read_lines(path)] for name, path in find_languages([folder])[0].items()}


def profiles_of(texts, renderer):
    """Tibetan first."""
    profiles = []
    for name in sorted(texts, key=lambda name: name != TARGET):
        try:
            profiles.append(measure(name, texts[name], renderer, DEFAULT_CHARACTERS))
        except Unmeasurable as reason:
            print(f"Left out {name}: {reason}.", file=sys.stderr)
    return profiles


def against_table9(profiles, spaced, path):
    published = {row["iso639_3"]: row for row in csv.DictReader(path.open(), delimiter="\t")}
    errors, spaced_errors = (
        {
            p.name: 100 * (p.numbers / [float(published[p.name[:3]][metric]) for metric in METRICS] - 1)
            for p in some
            if p.name[:3] in published
        }
        for some in (profiles, spaced)
    )
    median = np.median(np.abs(list(errors.values())), axis=0)
    rows = [[f"Median absolute, {len(errors)} languages", *(f"{x:.1f}" for x in median)]]
    for name, error in errors.items():
        if abs(error).max() > 10:
            rows.append(
                [name, *(f"{x:+.0f} ({y:+.0f})" for x, y in zip(error, spaced_errors[name], strict=True))]
            )
    table(["Error against Table 9 in % (with spaces added)", *METRICS], rows)


def rank_agreement(one, other, compare):
    """Spearman's correlation with Tibetan as the target, and the lowest with any language as the target."""
    a, b = compare(one, 0).distances, compare(other, 0).distances
    rhos = [spearmanr(np.delete(a[i], i), np.delete(b[i], i))[0] for i in range(len(a))]
    return f"{rhos[0]:.3f} ({min(rhos):.3f})"


def same_script(profiles, compare):
    scripts = [declared_script(p.name) for p in profiles]
    distances = compare(profiles, 0).distances + np.diag([np.inf] * len(profiles))
    counts = Counter(scripts)
    hits = [
        script == scripts[j]
        for script, j in zip(scripts, distances.argmin(1), strict=True)
        if counts[script] > 1
    ]
    return f"{np.mean(hits):.1%} ({sum(hits)} of {len(hits)})"


def nearest(profiles, compare):
    return ", ".join(f"{row['name']} {row['distance']:.2f}" for row in ranked(compare(profiles, 0))[:2])


def sample_size(texts, profiles, renderer):
    """Small random samples of each language, against its full sample, at their distance from Tibetan."""
    generator = np.random.default_rng(0)
    full = {row["name"]: row["distance"] for row in ranked(compare_ink(profiles, 0))}
    rows = []
    for size in (2, 20, 100):
        errors, widths, covered = [], [], []
        for _ in range(4):
            small = {
                name: [texts[name][i] for i in generator.choice(len(texts[name]), size)] for name in full
            }
            for row in ranked(compare_ink([profiles[0], *profiles_of(small, renderer)], 0)):
                low, high = row["interval"]
                errors.append(row["distance"] - full[row["name"]])
                widths.append(high - low)
                covered.append(low <= full[row["name"]] <= high)
        rows.append([size, f"{np.mean(errors):+.4f}", np.median(widths), f"{np.mean(covered):.0%}"])
    table(["Lines", "Mean error", "Median width of interval", "Holds the full sample's distance"], rows)


def accuracy(parallel, fonts, table9):
    renderer = profile_renderer(fonts)
    texts = read(parallel / "ntrex")
    ntrex = profiles_of(texts, renderer)
    rewritten = {
        change: profiles_of({name: rewrite(lines) for name, lines in texts.items()}, renderer)
        for change, rewrite in REWRITES.items()
    }
    if table9:
        against_table9(ntrex, rewritten[SPACED], table9)
    sib = profiles_of({name: x for name, x in read(parallel / "sib200").items() if name in texts}, renderer)
    udhr = profiles_of(read(parallel / "udhr"), renderer)
    rows = [
        ["Nearest two to Tibetan, NTREX", *(nearest(ntrex, compare) for compare in COMPARISONS)],
        ["Nearest two to Tibetan, SIB-200", *(nearest(sib, compare) for compare in COMPARISONS)],
        ["Spearman: NTREX and SIB-200", *(rank_agreement(ntrex, sib, compare) for compare in COMPARISONS)],
    ]
    for change, changed in rewritten.items():
        rows.append([f"Spearman: {change}", *(rank_agreement(ntrex, changed, c) for c in COMPARISONS)])
    rows.append(["UDHR: the nearest has the same script", *(same_script(udhr, c) for c in COMPARISONS)])
    table(["Test", "ink", "paper"], rows)

    found = [{row["name"]: row["distance"] for row in ranked(compare(ntrex, 0))} for compare in COMPARISONS]
    distances = [[each[name] for name in TRANSFER] for each in found]
    rows = [
        [name, ink, paper, *map(str, TRANSFER[name])]
        for name, ink, paper in zip(TRANSFER, *distances, strict=True)
    ]
    scores = np.transpose(list(TRANSFER.values()))
    for metric, own in zip(("ink", "paper"), distances, strict=True):
        correlations = (f"{spearmanr(own, x)[0]:+.1f} ({pearsonr(own, x)[0]:+.2f})" for x in scores)
        rows.append([f"Spearman (Pearson) with {metric}", "", "", *correlations])
    table(["Language", "ink", "paper", "NER", "POS", "Classification"], rows)
    sample_size(texts, ntrex, renderer)


def speed(parallel, fonts):
    """Whole commands, each in a fresh process. The atlas is cached in a scratch folder, on Linux."""
    ntrex = parallel / "ntrex"
    with tempfile.TemporaryDirectory() as scratch:

        def seconds(*arguments):
            command = [
                sys.executable,
                "-m",
                "pixlm",
                "similar",
                ntrex / f"{TARGET}.txt",
                "--json",
                *arguments,
            ]
            command += [f"--font={font}" for font in fonts or []]
            start = time.perf_counter()
            subprocess.run(
                command, check=True, capture_output=True, env=os.environ | {"XDG_CACHE_HOME": scratch}
            )
            return f"{time.perf_counter() - start:.1f}"

        seconds(ntrex / "dzo_Tibt.txt")  # numba compiles once for each installation
        whole = ("--metric=paper", f"--max-characters={MAX_CHARACTERS}")
        rows = [
            ["One candidate", seconds(ntrex / "dzo_Tibt.txt")],
            ["43 NTREX languages", seconds(ntrex)],
            ["The same, `--metric paper`", seconds(ntrex, "--metric=paper")],
            ["Baseline: the same, drawing every line as the paper does", seconds(ntrex, *whole)],
            ["The atlas, first time", seconds()],
            ["The atlas, cached", seconds()],
            ["The atlas, cached, with the report", seconds("--out", Path(scratch, "report.html"))],
        ]
    table(["Command", "Seconds"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--font", action="append", help="by default, the installed Noto fonts")
    parser.add_argument(
        "--table9", type=Path, help="the paper's Table 9: columns iso639_3, PD, GC, CP and CG"
    )
    parser.add_argument("--only", choices=["accuracy", "speed"])
    options = parser.parse_args()
    if options.only != "speed":
        accuracy(options.data / "parallel", options.font, options.table9)
    if options.only != "accuracy":
        speed(options.data / "parallel", options.font)
