"""Write the tasks of recipes/paper2-laptop.toml. Usage: python scripts/pair_tasks.py DATA OUT"""

import csv
import random
import shutil
import sys
from pathlib import Path

import pixlm
from pixlm.text.aksara import make_pairs, open_script
from pixlm.text.sources import read_lines

SIZES = {"test": 400, "dev": 100, "train": 20_000}


def write_task(folder, lines, script):
    """A paragraph's sentences stay in one split, and no sentence is in two."""
    paragraphs = [line.text for line in lines]
    random.Random(0).shuffle(paragraphs)
    rest, seen = iter(paragraphs), set()
    folder.mkdir(parents=True)
    for split, size in SIZES.items():
        rows = []
        while len(rows) < size and (paragraph := next(rest, None)):
            for written, latin in make_pairs([paragraph], script):
                if written not in seen:
                    seen.add(written)
                    rows.append((latin, written))
        with (folder / f"{split}.tsv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter="\t", lineterminator="\n").writerows([("latin", "script"), *rows])


def main(data, out):
    for code, name in {"jav": "javanese", "ban": "balinese", "sun": "sundanese"}.items():
        write_task(out / code, read_lines(data / "mono" / f"{code}_Latn"), open_script(name))
    lampung = data / "translit" / "lampung"
    key_map = shutil.copy(Path(__file__).parents[1] / "recipes" / "lampung-unila.toml", out)
    font = "aksara-Lampung-Unila-v2.ttf"
    shutil.copyfile(lampung / font, out / font)
    write_task(out / "ljp", read_lines(lampung / "dictionary.tsv", "lampung"), open_script(key_map))
    for font in pixlm.Renderer().fonts:
        if font.name.startswith("NotoSansSundanese"):
            shutil.copyfile(font, out / font.name)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
