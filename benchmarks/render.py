"""Renderer.batch beside PangoCairo on one core: python benchmarks/render.py DATA

DATA holds mono/, and the font is DATA/../fonts/GoNotoCurrent.ttf. The baseline needs Debian's
python3-gi-cairo and gir1.2-pango-1.0. Times are CPU seconds, page faults included, except for all cores.
"Time for 10x" is the first pass over the whole text, divided by that over its first tenth.
"""

import argparse
import json
import lzma
import os
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path
from xml.sax.saxutils import escape

import numpy as np
import uharfbuzz

from pixlm.render import raster
from pixlm.render.renderer import Renderer

CORPORA = {
    "Tibetan": "bod_Tibt/tibettimes_news",
    "English": "eng_Latn/state_of_the_union",
    "Nepali": "npi_Deva/news",
    "Chinese": "zho_Hans/xinwen_lianbo",
    "Khmer": "khm_Khmr/oscar",
    "Khmer, khPOS": "khm_Khmr/khpos",
    "Burmese": "mya_Mymr/news",
    "Burmese, myPOS": "mya_Mymr/mypos",
    "Uyghur": "uig_Arab/cnr_news",
    "Tamil": "tam_Taml/lk_news",
    "Amharic": "amh_Ethi/enh_news",
    "Sinhala": "sin_Sinh/lk_news",
}
BATCH = 64


def pango_seconds(font, texts, layout="continuous"):
    """Seconds a text, with this font as the only one that fontconfig knows."""
    family = uharfbuzz.Face(uharfbuzz.Blob.from_file_path(font)).get_name(1)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, font.name).symlink_to(font.resolve())
        config, place = Path(folder, "fonts.conf"), escape(folder)
        config.write_text(f"<fontconfig><dir>{place}</dir><cachedir>{place}</cachedir></fontconfig>")
        job = json.dumps({"family": family, "texts": texts, "layout": layout})
        command = ["/usr/bin/python3", Path(__file__).with_name("render_pango.py")]
        env = os.environ | {"FONTCONFIG_FILE": str(config)}
        return float(subprocess.check_output(command, input=job, text=True, env=env))


def seconds(function, clock=time.process_time):
    start = clock()
    function()
    return clock() - start


def passes(renderer, draw, texts):
    """Seconds a text with nothing cached, and the median of three passes after that."""
    raster.draw_glyph.cache_clear()
    job = partial(draw, renderer.replace(), texts)
    first, *later = (seconds(job) / len(texts) for _ in range(4))
    return first, np.median(later)


def first_pass_seconds(renderer, texts):
    raster.draw_glyph.cache_clear()
    return seconds(partial(in_batches, renderer.replace(), texts))


def in_batches(renderer, texts):
    for start in range(0, len(texts), BATCH):
        renderer.batch(texts[start : start + BATCH])


def one_by_one(renderer, texts):
    for text in texts:
        np.ascontiguousarray(renderer(text).pixels)


def blocks(renderer, text, patches=528):
    return [text[start:end] for start, end, _ in renderer.wrap(text, patches).tolist()]


def cells(name, pango, ours):
    return [name, f"{1 / pango:,.0f}", *(f"{1 / each:,.0f} ({pango / each:.1f}x)" for each in ours)]


def measure(name, text, font):
    """A row for each of the tables."""
    renderer = Renderer([font], threads=1)
    texts = blocks(renderer, text)
    renderer(text[:100])  # the compiled code loads once, and Pango's start is not counted either
    pango, ours = pango_seconds(font, texts), passes(renderer, in_batches, texts)
    large = partial(renderer.replace(threads=None).batch, texts[:2000])
    written = large().patches.nbytes / len(texts[:2000])
    threaded = len(texts[:2000]) / min(seconds(large, time.perf_counter) for _ in range(3))
    aligned = renderer.replace(layout="aligned")
    aligned_seconds = passes(aligned, in_batches, blocks(aligned, text[:1_000_000]))[1]
    extras = [f"{written / ours[1] / 1e9:.1f}", f"{threaded:,.0f}", f"{1 / aligned_seconds:,.0f}"]
    tenth = texts[: len(texts) // 10]
    growth = ours[0] * len(texts) / min(first_pass_seconds(renderer, tenth) for _ in range(3))
    yield [*cells(name, pango, ours), f"{growth:.1f}", *extras]

    bigrams = renderer.replace(layout="bigram")
    texts = blocks(bigrams, text)
    yield cells(name, pango_seconds(font, texts[:40], "bigram"), passes(bigrams, in_batches, texts))

    texts = blocks(renderer, text, 24)
    yield cells(name, pango_seconds(font, texts[:3000]), passes(renderer, one_by_one, texts))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--characters", type=int, default=4_000_000)
    parser.add_argument("--only", nargs="+", default=CORPORA, choices=CORPORA)
    arguments = parser.parse_args()
    results = []
    for name in arguments.only:
        with lzma.open(arguments.data / "mono" / f"{CORPORA[name]}.txt.xz", "rt", encoding="utf-8") as file:
            text = file.read(arguments.characters).replace("\n", " ")
        font = arguments.data.parent / "fonts" / "GoNotoCurrent.ttf"
        results.append(list(measure(f"{name}, {len(text) / 1e6:.1f}M", text, font)))

    shared = ["PangoCairo", "First pass", "Later passes"]
    headers = (
        ["Full blocks a second", *shared, "Time for 10x", "GB/s", "All cores", "Aligned"],
        ["Bigram blocks a second", *shared],
        ["Single sentences a second", *shared],
    )
    for header, rows in zip(headers, zip(*results, strict=True), strict=True):
        for row in (header, ["---"] * len(header), *rows):
            print("|", " | ".join(row), "|")
        print()
    for label, size in (("a batch's worth of memory", BATCH * 529 * 256), ("1 GB", 10**9)):
        memory = np.ones(size, dtype=np.uint8)
        best = min(seconds(partial(memory.fill, 255)) for _ in range(5))
        print(f"Filling {label} with one value: {size / best / 1e9:.1f} GB/s.")


if __name__ == "__main__":
    main()
