"""The baseline of render.py: PangoCairo, driven as PIXEL and PIXEL-M4 drive it.

It runs under the system's Python, in a process of its own, since Cairo would bind to freetype-py's library.
Standard input has a JSON job, and standard output gets the CPU seconds for each text.
"""

import json
import sys
import time

import cairo
import gi

gi.require_version("Pango", "1.0")
gi.require_version("PangoCairo", "1.0")
from gi.repository import Pango, PangoCairo  # noqa: E402

PATCH, WIDTH = 16, 16 * 529


def show(context, font, text, x):
    layout = PangoCairo.create_layout(context)
    layout.set_font_description(font)
    layout.set_text(text, -1)
    width, height = layout.get_pixel_size()
    context.move_to(x, PATCH / 2 - height / 2 - 2)
    PangoCairo.show_layout(context, layout)
    return x + width


def draw(font, text, layout):
    """Onto a fresh canvas. The published code also inverts and copies it, which is not counted here."""
    surface = cairo.ImageSurface(cairo.FORMAT_A8, WIDTH, PATCH)
    context = cairo.Context(surface)
    if layout == "continuous":
        show(context, font, text, 2)
    else:
        x = 0
        for word in text.split():
            for start in range(0, len(word), 2):
                for char in word[start : start + 2]:
                    x = show(context, font, char, x)
                x = -(-x // PATCH) * PATCH
    surface.flush()


def main():
    job = json.load(sys.stdin)
    font = Pango.font_description_from_string(f"{job['family']} {8 * 120 / 72}px")
    for text in job["texts"][:20]:  # loading the font is not counted
        draw(font, text, job["layout"])
    start = time.process_time()
    for text in job["texts"]:
        draw(font, text, job["layout"])
    print((time.process_time() - start) / len(job["texts"]))


if __name__ == "__main__":
    main()
