"""Whole pages: the lines found, errors from a page beside errors from a crop, and CPU time beside Tesseract.

Usage: python benchmarks/pages.py DATA READER TESSDATA [--dev]

DATA holds `scans/`, and TESSDATA holds `jav2.traineddata`. `pages_lines.json` has a point in the middle of
each line of text on each page, without page numbers. The points are model-labelled: they were taken from
the lines that pixlm found, then checked and completed by looking at the pages. Choose settings with --dev.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import torch

import pixlm
from pixlm.render.pictures import read_grey
from pixlm.scans.lines import find_lines
from pixlm.tasks.ocr import error_rate, is_doubtful

TRUE_LINES = json.loads(Path(__file__).with_name("pages_lines.json").read_text("utf-8"))
# The page from which each group of labelled lines was cut.
CUT_FROM = {
    "mitra": "jav_mitra_p41.jpg",
    "school": "jav_school_p15.jpg",
    "tani": "jav_tani.jpg",
    "kajawen": "jav_kajawen_p4.jpg",
}
DEV = ("mitra", "school")
ONE_THREAD = os.environ | dict.fromkeys(
    ("OMP_NUM_THREADS", "OMP_THREAD_LIMIT", "OPENCV_FOR_THREADS_NUM"), "1"
)


def is_dev(name):
    return any(group in name for group in DEV)


def cpu_seconds(work):
    began = time.process_time()
    result = work()
    return result, time.process_time() - began


def command_seconds(*command):
    """What a command prints, and its CPU time."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    printed = subprocess.run(list(map(str, command)), env=ONE_THREAD, check=True, capture_output=True).stdout
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return printed.decode(), after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def tesseract(pages, tessdata):
    """The lines of each page, read as one block of text by one process, and the CPU time."""
    with tempfile.NamedTemporaryFile("w", suffix=".txt") as listing:
        print(*pages, sep="\n", file=listing, flush=True)
        options = "--tessdata-dir", tessdata, "-l", "jav2", "--psm", "6"
        printed, seconds = command_seconds("tesseract", listing.name, "stdout", *options)
    return {
        page.name: text.splitlines() for page, text in zip(pages, printed.split("\f"), strict=False)
    }, seconds


def report_lines_found(readings):
    print("| Page | Lines | Found | Other boxes | Other boxes read with confidence |\n|---|--:|--:|--:|--:|")
    totals = {"dev": np.zeros(4, int), "test": np.zeros(4, int)}
    for name, lines in readings.items():
        boxes, points = np.reshape([line["box"] for line in lines], (-1, 1, 4)), np.array(TRUE_LINES[name])
        holds = ((boxes[..., :2] <= points) & (points < boxes[..., 2:])).all(axis=2)
        # Boxes overlap on a tilted page, so a point goes to the smallest that holds it.
        areas = np.prod(boxes[..., 2:] - boxes[..., :2], axis=2)
        holds &= areas == np.where(holds, areas, np.inf).min(axis=0, initial=np.inf)
        # A line is found if it has a box to itself.
        found = holds.sum(axis=1) == 1
        others = [line for line, held in zip(lines, holds, strict=True) if not held.any()]
        counts = len(points), found.sum(), len(others), sum(not is_doubtful(line) for line in others)
        totals["dev" if is_dev(name) else "test"] += counts
        print(f"| {name} |", *(f"{count} |" for count in counts))
    for part, (lines, found, others, confident) in (totals | {"all": sum(totals.values())}).items():
        if lines:
            print(f"| {part} | {lines} | {found} ({found / lines:.1%}) | {others} | {confident} |")


def report_errors(model, folder, readings, peer):
    """Each label is compared with the line of its page that is most like it."""
    print("\n| Lines | Count | CER from the crop | CER from the page | Tesseract from the page |")
    print("|---|--:|--:|--:|--:|")
    groups = {}
    for row in (folder / "labels.tsv").read_text("utf-8").splitlines():
        file, label = row.split("\t")
        if (page := CUT_FROM[group := file.partition("_")[0]]) in readings:
            pages = [line["script"] for line in readings[page]], peer[page]
            nearest = [
                min(lines, key=lambda line: error_rate([label], [line]), default="") for lines in pages
            ]
            texts = label, model.network.read([read_grey(folder / file)])[0]["script"], *nearest
            for key in (group, "dev" if is_dev(group) else "test", "all"):
                groups.setdefault(key, []).append(texts)
    for key in filter(groups.get, (*CUT_FROM, "dev", "test", "all")):
        labels, *systems = zip(*groups[key], strict=True)
        print(f"| {key} | {len(labels)} |", *(f"{error_rate(labels, texts):.1f} |" for texts in systems))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("data", "reader", "tessdata"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--dev", action="store_true", help="Use only the pages on which settings are chosen.")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    cv2.setNumThreads(1)

    scans = arguments.data / "scans"
    pages = [scans / "pages" / name for name in TRUE_LINES if is_dev(name) or not arguments.dev]
    model = pixlm.load(arguments.reader, device="cpu")
    model.predict(pages[0])
    readings, loaded = cpu_seconds(lambda: {page.name: model.predict(page) for page in pages})
    _, finding = cpu_seconds(lambda: [find_lines(read_grey(page)) for page in pages])
    command = sys.executable, "-m", "pixlm", "predict", arguments.reader, "--device", "cpu"
    _, whole = command_seconds(*command, "--image", *pages)
    peer, peer_seconds = tesseract(pages, arguments.tessdata)

    report_lines_found(readings)
    report_errors(model, scans / "jav_print_lines", readings, peer)
    print(f"\n| {len(pages)} pages, one thread | CPU seconds | Times as fast as Tesseract |\n|---|--:|--:|")
    print(f"| Tesseract, one command | {peer_seconds:.1f} | |")
    print(f"| pixlm, one command | {whole:.1f} | {peer_seconds / whole:.1f} |")
    print(f"| pixlm, with the reader loaded | {loaded:.1f} | {peer_seconds / loaded:.1f} |")
    print(f"| Of that, opening pages and finding lines | {finding:.1f} | |")


if __name__ == "__main__":
    main()
