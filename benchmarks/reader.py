"""Readers beside Tesseract on scans of real print, and on damaged lines in typefaces that they never saw.

Usage: python benchmarks/reader.py scans SCANS TRAINEDDATA READER... [--dev-only]
       python benchmarks/reader.py typefaces READER TEXT FONT...

SCANS has folders of pictures, each with a labels.tsv. Those in the readers' script are scored.
Times are CPU seconds on one thread, without loading a model.
"""

import argparse
import os
import resource
import subprocess
import tempfile
import time
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import regex
import torch

import pixlm
from pixlm.render.pictures import ink_box
from pixlm.tasks.ocr import scored
from pixlm.tasks.stats import interval
from pixlm.tasks.text_scoring import resampled
from pixlm.text.scripts import script_counts
from pixlm.text.sources import read_lines

# Settings were chosen on these pictures alone.
DEV = ("mitra_", "school_", "p03_", "p04_", "p05_", "p06_")
# Tesseract's two ways to read one line. It gets the better score of the two.
SEGMENTATIONS = (7, 13)
LINES, LINE_CHARACTERS = 200, 50


def script_of(texts):
    return script_counts("".join(texts)).most_common(1)[0][0]


def errors(gold, predicted):
    """CER and its 95% interval, over the script's own characters, so that stray Latin costs nothing."""
    other = regex.compile(rf"\P{{sc={script_of(gold)}}}")
    gold, predicted = ([other.sub("", text) for text in scored(texts)] for texts in (gold, predicted))
    rates = resampled("cer", gold, predicted)
    return rates[0], *interval(rates)


def read_with_pixlm(model, files):
    model.read([cv2.imread(str(files[0]), cv2.IMREAD_GRAYSCALE)] * 2)
    began = time.process_time()
    found = model.read([cv2.imread(str(file), cv2.IMREAD_GRAYSCALE) for file in files])
    return [line["script"] for line in found], time.process_time() - began


def run_tesseract(traineddata, files, segmentation):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    options = ["--tessdata-dir", traineddata.parent, "-l", traineddata.stem, "--psm", str(segmentation)]
    with tempfile.NamedTemporaryFile("w", suffix=".txt") as listing:
        print(*files, sep="\n", file=listing, flush=True)
        command, environment = (
            ["tesseract", listing.name, "-", *options],
            os.environ | {"OMP_THREAD_LIMIT": "1"},
        )
        done = subprocess.run(command, env=environment, capture_output=True, encoding="utf-8", check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return done.stdout.split("\f")[: len(files)], sum(after[:2]) - sum(before[:2])


def read_with_tesseract(traineddata, files, segmentation):
    """One process reads all files. The time of a process that reads only the first is taken off."""
    _, starting = run_tesseract(traineddata, files[:1], segmentation)
    texts, seconds = run_tesseract(traineddata, [files[0], *files], segmentation)
    return texts[1:], seconds - starting


def scans(arguments):
    models = {name: pixlm.load(name, device="cpu").network for name in arguments.readers}
    script = script_of(next(iter(models.values())).symbols)
    print("| Pictures | System | CER | 95% interval | ms a picture |\n|---|---|--:|--:|--:|")
    for table in sorted(arguments.scans.glob("*/labels.tsv")):
        rows = [line.split("\t") for line in table.read_text("utf-8").splitlines()]
        for part in ("dev",) if arguments.dev_only else ("dev", "test"):
            chosen = [(name, text) for name, text in rows if name.startswith(DEV) == (part == "dev")]
            files, gold = [table.parent / name for name, _ in chosen], [text for _, text in chosen]
            if not chosen or script_of(gold) != script:
                continue
            tries = [read_with_tesseract(arguments.traineddata, files, each) for each in SEGMENTATIONS]
            systems = {"Tesseract": min(tries, key=lambda found: errors(gold, found[0]))}
            systems |= {name: read_with_pixlm(model, files) for name, model in models.items()}
            for name, (texts, seconds) in systems.items():
                score = "{:.1f} | {:.1f} to {:.1f}".format(*errors(gold, texts))
                title = f"{table.parent.name}, {part}, {len(files)}"
                print(f"| {title} | {name} | {score} | {1000 * seconds / len(files):.1f} |", flush=True)


def damaged(rng, grey):
    """A tilted, blurred, specked and compressed scan. It shares no code with the reader's own damage."""
    grey = np.pad(grey[ink_box(grey < 128)], 24, constant_values=255)
    rows, columns = grey.shape
    turn = cv2.getRotationMatrix2D((columns / 2, rows / 2), rng.uniform(-1.5, 1.5), 1)
    turn[0, 1] += rng.uniform(-0.15, 0.15)
    ink = cv2.warpAffine(1 - grey / np.float32(255), turn, (columns, rows))
    ink = cv2.GaussianBlur(ink + rng.normal(0, 0.25, ink.shape), (0, 0), rng.uniform(0.8, 1.4))
    ink = np.clip((ink - rng.uniform(0.3, 0.55)) * 5 + 0.5, 0, 1)
    for _ in range(columns // 40):
        place = int(rng.integers(columns)), int(rng.integers(rows))
        cv2.circle(ink, place, int(rng.integers(1, 3)), float(rng.random() < 0.6), -1)
    scale = rng.uniform(0.4, 0.8)
    ink = cv2.resize(ink, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    paper = np.linspace(*rng.uniform(170, 245, 2), ink.shape[1])
    photo = np.clip(paper * (1 - 0.8 * ink) + rng.normal(0, 6, ink.shape), 0, 255).astype(np.uint8)
    return cv2.imdecode(cv2.imencode(".jpg", photo, [cv2.IMWRITE_JPEG_QUALITY, 60])[1], cv2.IMREAD_GRAYSCALE)


def typefaces(arguments):
    model = pixlm.load(arguments.reader, device="cpu").network
    texts = (line.text for line in read_lines(arguments.text))
    texts = map(model.script.to_script, texts) if model.script else texts
    own = rf"[\p{{sc={script_of(model.symbols)}}} ]"
    passages = (
        found for text in texts for found in regex.findall(rf"\b(?=\w){own}{{20,{LINE_CHARACTERS}}}\b", text)
    )
    gold = list(islice(passages, LINES))
    print(f"| Typeface, {len(gold)} lines | CER | 95% interval |\n|---|--:|--:|")
    for font in arguments.fonts:
        rng = np.random.default_rng(0)
        renderer = pixlm.Renderer([font], font_size=36, patch_size=192, baseline=96)
        lines = [damaged(rng, renderer(text).pixels[:, : -renderer.patch_size]) for text in gold]
        found = [line["script"] for line in model.read(lines)]
        print("| {} | {:.1f} | {:.1f} to {:.1f} |".format(font.stem, *errors(gold, found)), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(required=True)
    command = commands.add_parser("scans")
    command.add_argument("scans", type=Path)
    command.add_argument("traineddata", type=Path)
    command.add_argument("readers", nargs="+")
    command.add_argument("--dev-only", action="store_true")
    command.set_defaults(run=scans)
    command = commands.add_parser("typefaces")
    command.add_argument("reader")
    command.add_argument("text", type=Path, help="Text that the reader did not train on.")
    command.add_argument("fonts", type=Path, nargs="+")
    command.set_defaults(run=typefaces)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    arguments.run(arguments)


if __name__ == "__main__":
    main()
