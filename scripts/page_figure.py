"""Make the README's picture of a synthetic page beside a Javanese reader's output for it.

Usage: python scripts/page_figure.py READER docs/figures/page.jpg
"""

import sys

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

import pixlm
from pixlm.render.pictures import side_by_side

SENTENCES = [
    "saben ésuk simbah tindak menyang pasar.",
    "ing kana akèh wong dodol sayuran.",
    "ibu lagi masak sega ing pawon.",
    "yèn wis soré, bapak kondur saka sawah.",
    "aku seneng maca buku ing ngisor wit.",
]
PAGE_WIDTH, READING_WIDTH, MARGIN, LINE_HEIGHT = 800, 640, 40, 90
HEIGHT = 2 * MARGIN + LINE_HEIGHT * len(SENTENCES)


def ink(text, pixels):
    """A mask of the text in type of this size."""
    renderer = pixlm.Renderer(font_size=pixels * 72 / 120, patch_size=3 * pixels, baseline=1.6 * pixels)
    return Image.fromarray(255 - side_by_side(renderer(text).patches[:-1]))


def photographed_page():
    """The sentences in Javanese script without spaces, tilted, specked, blurred and unevenly lit."""
    page, random = Image.new("L", (PAGE_WIDTH, HEIGHT), 255), np.random.default_rng(0)
    for number, line in enumerate(pixlm.aksara(SENTENCES, "javanese", spaces=False)):
        page.paste(0, (MARGIN, MARGIN + number * LINE_HEIGHT), ink(line, 30))
    for x, y in random.integers(page.size, size=(60, 2)).tolist():
        ImageDraw.Draw(page).ellipse((x, y, x + 1, y + 1), fill=0)
    page = page.rotate(1.5, Image.Resampling.BICUBIC, fillcolor=255).filter(ImageFilter.GaussianBlur(0.7))
    lit = (50 + 0.72 * np.asarray(page)) * np.linspace(0.75, 1, PAGE_WIDTH)
    return Image.fromarray(random.normal(lit, 5).clip(0, 255).astype(np.uint8))


def beside_reading(page, lines):
    figure = Image.new("RGB", (PAGE_WIDTH + READING_WIDTH, HEIGHT), "white")
    figure.paste(page)
    for line in lines:
        ImageDraw.Draw(figure).rectangle(line["box"], outline="#0b62c4", width=2)
        middle = (line["box"][1] + line["box"][3]) // 2
        figure.paste("#555555", (PAGE_WIDTH + MARGIN, middle - 52), ink(line["script"], 21))
        figure.paste("black", (PAGE_WIDTH + MARGIN, middle - 19), ink(line["text"], 26))
    return figure


if __name__ == "__main__":
    reader, out = sys.argv[1:]
    page = photographed_page()
    beside_reading(page, pixlm.load(reader).predict([page])).save(out, quality=80, optimize=True)
