import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from pixlm.render.glyphs import Glyphs, glyph_fonts


def test_a_glyph_is_what_pillow_draws_large_and_averages_down(latin):
    font = ImageFont.truetype(latin, 160)
    for character in "Rg?":
        page = Image.new("L", (400, 200))
        ImageDraw.Draw(page).text((100, 161), character, 255, font, anchor="ls")
        left, _, right, _ = page.getbbox()
        start = left - (200 - (right - left)) // 2
        expected = np.array(page.crop((start, 0, start + 200, 200)).reduce(25), float)
        assert np.abs(Glyphs(glyph_fonts([latin]), 8)(character)[0] - expected).max() < 12


@pytest.mark.parametrize("resolution", [4, 7, 30, 96])
def test_every_resolution_holds_the_same_ink(latin, resolution):
    fonts = glyph_fonts([latin])
    images = Glyphs(fonts, resolution)("Mǅ⸻")
    assert images.shape == (3, resolution, resolution)
    assert images.mean((1, 2)) == pytest.approx(Glyphs(fonts, 100)("Mǅ⸻").mean((1, 2)), abs=0.5)


@pytest.mark.parametrize(("crop", "rows"), [(0.8, 16), (0.5, 10)])
def test_a_crop_blanks_the_bottom_and_keeps_the_rest(latin, crop, rows):
    whole, cropped = (Glyphs(glyph_fonts([latin]), 20, each)("jQ") for each in (1.0, crop))
    assert (cropped[:, :rows] == whole[:, :rows]).all()
    assert whole[:, rows:].any() and not cropped[:, rows:].any()


def test_missing_and_identical_glyphs_are_listed(latin):
    glyphs = Glyphs(glyph_fonts([latin]), 24)
    assert glyphs.missing("a河 湖\n\t") == ["河", "湖"]
    assert glyphs.identical("AbА河湖 \n") == ["AА", "河湖"]
    assert Glyphs(glyphs.fonts, 8, 0.5).identical("., A") == ["., "]


@pytest.mark.parametrize("resolution", [8, 24])
def test_the_default_fonts_tell_han_characters_apart(resolution):
    glyphs = Glyphs(glyph_fonts(), resolution)
    if glyphs.missing("河"):
        pytest.skip("needs Noto Sans CJK")
    assert glyphs.font_of(",") is glyphs.font_of("河")
    assert not glyphs.missing("河湖龜𠮷") and not glyphs.identical("河湖龜𠮷")
