"""Legibility before and after a fit, on text that the fit did not see, and the speed of `check`.

    python benchmarks/legibility.py DATA --font GoNotoCurrent.ttf

DATA holds `mono/` and `parallel/`. Legibility is measured the plain way, from each unit's real strip.
"""

import argparse
import logging
import time
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import regex

import pixlm
from pixlm.render.fit import fit
from pixlm.text.sources import read_lines
from pixlm.text.units import identity, is_punctuation, units

# The text to fit on, and another from a different source to score on.
PAIRS = {
    "Tibetan": ("mono/bod_Tibt/tibettimes_news.txt.xz", "parallel/sib200/bod_Tibt"),
    "Dzongkha": ("mono/dzo_Tibt/openoffice_help.txt.xz", "parallel/sib200/dzo_Tibt"),
    "Burmese": ("mono/mya_Mymr/mypos.txt.xz", "parallel/sib200/mya_Mymr"),
    "Khmer": ("mono/khm_Khmr/khpos.txt.xz", "parallel/sib200/khm_Khmr"),
    "Javanese": ("parallel/udhr/jav_Java.txt", None),  # The only text there is: odd lines against even ones.
}
TIMED = ("bod_Tibt/tibettimes_news", "zho_Hans/xinwen_lianbo", "eng_Latn/state_of_the_union", "npi_Deva/news")
FIT_CHARACTERS = 3_000_000


def texts(path: Path) -> list[str]:
    return [line.text for line in read_lines(path)]


def spread(lines: list[str]) -> list[str]:
    return lines[:: -(-sum(map(len, lines)) // FIT_CHARACTERS)]


def roomy(renderer: pixlm.Renderer) -> pixlm.Renderer:
    return renderer.replace(patch_size=48, baseline=renderer.effective_baseline + 16)


def legibility(lines: list[str], renderer: pixlm.Renderer) -> list[float]:
    """Shares of running units that collide, collide through geometry, and nearly do; and of ink cut off."""
    counts = Counter(unit for line in lines for unit in units(line) if not is_punctuation(unit))
    reference = roomy(renderer.replace(font_size=8, baseline=None))
    strips, whole = ([strip.pixels for strip in each.batch(counts)] for each in (renderer, reference))

    def share(looks: list[np.ndarray], references: list[np.ndarray] | None = None) -> float:
        groups = defaultdict(list)
        for index, (unit, look) in enumerate(zip(counts, looks, strict=True)):
            groups[look.tobytes()].append((unit, references[index].tobytes() if references else index))
        return (
            sum(
                counts[unit]
                for group in groups.values()
                if len({identity(unit) for unit, _ in group}) > 1 and len({look for _, look in group}) > 1
                for unit, _ in group
            )
            / counts.total()
        )

    def ink(renderer: pixlm.Renderer) -> int:
        return sum(int(np.sum(255 - strip.patches[:-1])) for strip in renderer.batch(lines[:200]))

    near = share([strip < 128 for strip in strips], [strip < 128 for strip in whole])
    return [share(strips), share(strips, whole), near, 1 - ink(renderer) / ink(roomy(renderer))]


def plain_audit(path: Path, renderer: pixlm.Renderer) -> None:
    """The baseline: a regular expression and a Counter, then each distinct unit drawn. No ink and no fit."""
    unit = regex.compile(r"\p{Han}|[\p{L}\p{M}\p{N}--\p{Han}]+", regex.V1)
    counts = Counter(found for line in read_lines(path) for found in unit.findall(line.text))
    Counter(renderer(found).pixels.tobytes() for found in counts)


def seconds(job, *arguments, **options) -> float:
    start = time.perf_counter()
    job(*arguments, **options)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--font", type=Path, help="Go Noto, measured beside the installed Noto fonts")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    fonts = ({"Go Noto": [options.font]} if options.font else {}) | {"Noto": None}

    print(
        "| Text | Fonts | Size; baseline | Collide | Through geometry | Nearly | Ink cut off |\n"
        + "|---" * 7
        + "|"
    )
    for language, (seen_path, unseen_path) in PAIRS.items():
        seen = spread(texts(options.data / seen_path))
        seen, unseen = (seen, texts(options.data / unseen_path)) if unseen_path else (seen[::2], seen[1::2])
        for name, files in fonts.items():
            standard = pixlm.Renderer(files)
            found = fit(seen, standard)
            pairs = zip(legibility(unseen, standard), legibility(unseen, found.apply(standard)), strict=True)
            cells = " | ".join(f"{100 * before:.2f} → {100 * after:.2f}" for before, after in pairs)
            print(f"| {language} | {name} | {found.font_size:g}; {found.baseline:g} | {cells} |", flush=True)

    print(
        "\n| Corpus | MB | Reading alone, s | `check`, s | Plain count and render, s | `fit`, s |\n"
        + "|---" * 6
        + "|"
    )
    files = next(iter(fonts.values()))
    for name in TIMED:
        path = options.data / "mono" / f"{name}.txt.xz"
        lines = texts(path)
        times = [
            seconds(texts, path),
            seconds(pixlm.check, path, fonts=files),
            seconds(plain_audit, path, pixlm.Renderer(files)),
            seconds(fit, spread(lines), pixlm.Renderer(files)),
        ]
        megabytes = sum(len(line.encode()) + 1 for line in lines) / 1e6
        print(
            f"| {name} | {megabytes:.0f} | " + " | ".join(f"{each:.2f}" for each in times) + " |", flush=True
        )


if __name__ == "__main__":
    main()
