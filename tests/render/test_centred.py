"""The centred layout against Pillow with Raqm, placed by the rule of paper 2's renderer."""

import json
import math

import numpy as np
import pytest
from fontTools.ttLib import TTFont, newTable
from fontTools.ttLib.tables.ttProgram import Program
from PIL import Image, ImageDraw, ImageFont, features

from pixlm import Renderer, check
from pixlm.text.samples import sample_texts
from pixlm.workflows.render import render

needs_raqm = pytest.mark.skipif(not features.check("raqm"), reason="needs Pillow with Raqm")


def by_pillow(text, path, points):
    font = ImageFont.truetype(path, math.floor(points * 120 / 72), layout_engine=ImageFont.Layout.RAQM)
    left, top, right, bottom = font.getbbox(text)
    strip = Image.new("L", (16 * math.ceil((right - left + 8) / 16), 16), 255)
    ImageDraw.Draw(strip).text((4 - left, 8 - (bottom - top) // 2 - top), text, font=font, fill=0)
    return np.pad(np.asarray(strip), ((0, 0), (0, 16)))


def differing(texts, path, points):
    strips = Renderer([path], "centred", points, max_patches=1024).batch(texts)
    return [s.input for s in strips if not np.array_equal(s.pixels, by_pillow(s.input, path, points))]


def without_auto_hinting(path, folder):
    """FreeType leaves the outlines alone once a font has a hinting program, even one that does nothing."""
    font = TTFont(path)
    font["fpgm"] = newTable("fpgm")
    font["fpgm"].program = Program()
    font["fpgm"].program.fromAssembly("PUSH[] 0 FDEF[] ENDF[]")
    font["maxp"].maxFunctionDefs = font["maxp"].maxStackElements = 1
    font.save(folder / path.name)
    return folder / path.name


@needs_raqm
@pytest.mark.parametrize("points", [6, 7, 10])
@pytest.mark.parametrize(
    ("language", "font"),
    [
        ("jv_Java", "SansJavanese"),
        ("ban_Bali", "SansBalinese"),
        ("su_Sund", "SansSundanese"),
        ("en_Latn", "Sans"),
    ],
)
def test_pixels_are_pillows(noto, language, font, points, tmp_path):
    # Pillow brings its own FreeType, and 2.15 auto-hints some Balinese glyphs otherwise than our 2.13.
    path = without_auto_hinting(noto(font), tmp_path) if language == "ban_Bali" else noto(font)
    drawable = Renderer([path]).drawable
    texts = ["".join(char for char in text if drawable[ord(char)]) for text in sample_texts(language)]
    texts += texts[-1].split()[:20]
    if points < 10:
        assert differing(texts, path, points) == []
        return
    # At 16 pixels, HarfBuzz and FreeType round a few advances a 64th of a pixel apart, so some glyphs move.
    ours = np.hstack([strip.pixels for strip in Renderer([path], "centred", points).batch(texts)])
    assert (ours != np.hstack([by_pillow(text, path, points) for text in texts])).mean() < 0.025


@needs_raqm
def test_pixels_are_pillows_in_a_font_without_unicode(shared):
    folder = shared / "data" / "translit" / "lampung"
    rows = [line.split("\t") for line in (folder / "dictionary.tsv").read_text().splitlines()]
    words = [word for row in rows[:200] for word in row if word.strip() and word.isascii()]
    assert differing([*words, " ".join(words[:40])], folder / "aksara-Lampung-Unila-v2.ttf", 10) == []


def test_each_line_is_centred_unless_a_baseline_is_given(renderer):
    def rows(strip):
        return np.flatnonzero((strip.pixels[:, :-16] < 255).any(axis=1))[[0, -1]].tolist()

    centred = renderer.replace(layout="centred", font_size=7)
    assert centred.font_pixels == 11
    assert (rows(centred("xx")), rows(centred("HH"))) == ([5, 10], [4, 11])
    assert [rows(centred.replace(baseline=13)(text))[1] for text in ("xx", "HH")] == [12, 12]


def test_it_is_saved_and_known_in_published_settings(noto, tmp_path):
    centred = Renderer([noto("SansJavanese")], "centred", 7)
    centred.save(tmp_path)
    assert Renderer.load(tmp_path).signature == centred.signature != centred.replace(baseline=10).signature
    published = {"text_renderer_type": "AksaraPyGameTextRenderer", "font_size": 7}
    published["font_file"] = noto("SansJavanese").name
    (tmp_path / "text_renderer_config.json").write_text(json.dumps(published))
    assert Renderer.load(tmp_path).signature == centred.signature


def test_the_audit_cuts_off_about_what_centring_does(noto, tmp_path):
    texts = sample_texts("jv_Java")
    settings = {"fonts": [noto("SansJavanese")], "layout": "centred", "font_size": 7}
    drawn = [render([text], tmp_path / "line.png", **settings)["clipped_ink"] for text in texts]
    assert 0.02 < min(drawn) <= check(texts, **settings).clipped_ink <= max(drawn)
