"""A slow and plain renderer to compare with: whole runs shaped through uharfbuzz, levels from python-bidi."""

import itertools
import math
import re
import unicodedata
from functools import cache

import bidi
import numpy as np
import pytest
import regex
import uharfbuzz as hb
from fontTools import unicodedata as unicode_scripts

from pixlm.render.fonts import open_font
from pixlm.render.installed import default_fonts
from pixlm.render.raster import draw_glyph
from pixlm.render.renderer import Renderer

CLUSTER = r"\X(?:(?=\p{M})\X)*"


def library_levels(text):
    """The embedding level of each character, read from python-bidi's debugging output, which is by byte."""
    dump = bidi.get_display(text, debug=True)
    by_byte = re.findall(r"Level\(\s*(\d+)", dump[dump.index("levels:") :])
    starts = itertools.accumulate((len(char.encode()) for char in text[:-1]), initial=0)
    levels, base = [int(by_byte[start]) for start in starts], bidi.get_base_level(text)
    kept = len(regex.sub(r"[\p{bc=WS}\p{bc=BN}\u2066-\u2069\u202a-\u202e]+$", "", text))
    return levels[:kept] + [base] * (len(text) - kept)


def visual_runs(text):
    """(text, script, level) from left to right."""
    levels, clusters = library_levels(text), list(regex.finditer(CLUSTER, text))
    own = [
        next((s for s in map(unicode_scripts.script, cluster[0]) if s[0] != "Z"), None)
        for cluster in clusters
    ]
    script, opened, runs = next(filter(None, own), "Zyyy"), [], []
    for cluster, its_own in zip(clusters, own, strict=True):
        script = its_own or script
        if not its_own and regex.match(r"(?=\p{Ps})\p{Bidi_Mirrored}", cluster[0]):
            opened.append(script)
        elif not its_own and opened and regex.match(r"(?=\p{Pe})\p{Bidi_Mirrored}", cluster[0]):
            script = opened.pop()
        if not runs or runs[-1][1:] != [script, levels[cluster.start()]]:
            runs.append(["", script, levels[cluster.start()]])
        runs[-1][0] += cluster[0]
    for level in range(max(levels), 0, -1):
        groups = itertools.groupby(runs, key=lambda run, level=level: run[2] >= level)
        runs = [run for inside, group in groups for run in list(group)[:: -1 if inside else 1]]
    return runs


class WholeLines:
    """PIXEL's rule for one font. The glyph bitmaps are the renderer's own, which the goldens vouch for."""

    def __init__(self, path):
        self.file = open_font(path)
        self.font = hb.Font(hb.Face(hb.Blob.from_file_path(path), self.file.index))
        self.font.scale = (13653, 13653)
        self.renderer = Renderer([path], max_patches=8000)

    def spell(self, cluster):
        parts = unicodedata.normalize("NFD", cluster)
        known = all(self.font.get_nominal_glyph(ord(char)) for char in regex.sub(r"\p{DI}|\s", "", parts))
        return regex.sub(r"[\t\n]", " ", parts if known else unicodedata.normalize("NFC", cluster))

    def __call__(self, text):
        placed, pen = [], 2
        for run, script, level in visual_runs(text):
            buffer = hb.Buffer()
            buffer.add_codepoints(
                [ord(char) for part in regex.findall(CLUSTER, run) for char in self.spell(part)]
            )
            buffer.script, buffer.direction = script, "rtl" if level % 2 else "ltr"
            buffer.flags = hb.BufferFlags.BOT | hb.BufferFlags.EOT
            hb.shape(self.font, buffer)
            for index, (info, at) in enumerate(zip(buffer.glyph_infos, buffer.glyph_positions, strict=True)):
                x, y = pen + at.x_offset / 1024, 11.5 - at.y_offset / 1024
                placed.append((info.codepoint, math.floor(x + 0.5), math.floor(y + 0.5), index == 0))
                pen += math.floor(at.x_advance / 1024 + 0.5)
        width, border = math.ceil((pen + 2) / 16) * 16, 100
        paper = np.full((16 + 2 * border, width + 2 * border), 255, dtype=np.int32)
        for glyph, x, y, starts_run in placed:
            left, top, ink = draw_glyph(self.file, 853, glyph)
            if abs(y) < border / 2:
                area = paper[border + y - top :, border + x + left :][: len(ink), : ink.shape[1]]
                area[:] = np.round(area * (1 - ink / 255)) if starts_run else np.maximum(area - ink, 0)
        return np.pad(paper[border:-border, border:-border], ((0, 0), (0, 16))).astype(np.uint8)


@pytest.fixture(scope="session")
def whole_lines():
    return cache(WholeLines)


@pytest.fixture(scope="session")
def levels_of():
    return library_levels


@pytest.fixture(scope="session")
def noto():
    """The path of an installed Noto font, by the middle of its name."""
    return {path.stem.removeprefix("Noto").removesuffix("-Regular"): path for path in default_fonts()}.get


@pytest.fixture(scope="session")
def renderer():
    return Renderer()
