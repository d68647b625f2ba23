"""Images of one line, as people save them."""

import io

import numpy as np
import pytest
from PIL import Image, ImageOps

from pixlm.errors import PixlmError
from pixlm.files import write_json
from pixlm.render import pictures
from pixlm.render.glyphs import Glyphs, glyph_fonts
from pixlm.render.pictures import as_patches, ink_of, strip_patches


def cropped(pixels):
    image = Image.fromarray(pixels)
    return np.asarray(image.crop(ImageOps.invert(image).getbbox()))


@pytest.fixture(scope="module")
def page(renderer):
    drawn = renderer.replace(font_size=24, patch_size=64)("Hana caraka, jy").pixels[:, :-64]
    return np.pad(drawn, 21, constant_values=255)


def rgba(shade, page):
    return Image.fromarray(np.dstack([*[np.full_like(page, shade)] * 3, 255 - page]))


def rotated(page):
    image = Image.fromarray(page).rotate(90, expand=True)
    exif = image.getexif()
    exif[0x0112] = 6
    return image, {"exif": exif}


def grainy(page):
    noise = np.random.default_rng(0).normal(0, 3, page.shape)
    return Image.fromarray((60 + page * 0.5 + noise).astype(np.uint8))


SAVED = {
    "plain.png": lambda page: (Image.fromarray(page), {}),
    "colour.jpg": lambda page: (ImageOps.colorize(Image.fromarray(page), "navy", "wheat"), {"quality": 80}),
    "night.png": lambda page: (Image.fromarray(255 - page), {}),
    "clear.png": lambda page: (rgba(0, page), {}),
    "white on clear.png": lambda page: (rgba(255, page), {}),
    "opaque.png": lambda page: (Image.fromarray(page).convert("RGBA"), {}),
    "palette.gif": lambda page: (Image.fromarray(page).convert("P"), {}),
    "deep.tiff": lambda page: (Image.fromarray(page.astype(np.uint16) * 257), {}),
    "grainy.png": lambda page: (grainy(page), {}),
    "phone.jpg": rotated,
}


@pytest.mark.parametrize("name", SAVED)
def test_every_kind_of_file_gives_the_same_ink(page, name, tmp_path):
    image, options = SAVED[name](page)
    image.save(tmp_path / name, **options)
    ink, expected = ink_of(tmp_path / name), cropped(page)
    assert np.abs(np.subtract(ink.shape, expected.shape)).max() <= 2
    ours, theirs = (as_patches(each, 12, 2).astype(int) for each in (ink, expected))
    assert ours.shape == theirs.shape
    assert np.abs(ours - theirs).mean() < 8


def test_arrays_and_images_are_taken_too(page):
    for given in (
        page / 255,
        page.astype(int),
        np.dstack([page] * 3),
        page[..., None],
        Image.fromarray(page),
    ):
        assert np.array_equal(ink_of(given), ink_of(page))


@pytest.mark.parametrize("layout", ["continuous", "centred", "aligned"])
def test_a_rendered_file_comes_back_exactly(cli, renderer, layout, tmp_path):
    cli("render", "Wong ꦮꦺꦴꦁ", "--layout", layout, "--out", tmp_path / "line.png")
    strip = renderer.replace(layout=layout)("Wong ꦮꦺꦴꦁ")
    assert np.array_equal(ink_of(tmp_path / "line.png"), cropped(strip.pixels[:, :-16]))
    assert np.array_equal(strip_patches(tmp_path / "line.png"), strip.patches)
    assert strip_patches(tmp_path / "line.png", 8) is strip_patches(255 - strip.pixels) is None


def test_ink_at_its_own_size_is_only_placed_and_clipped():
    ink = np.random.default_rng(0).integers(0, 255, (10, 27), dtype=np.uint8)
    expected = np.full((16, 64), 255)
    expected[:7, 4:31], expected[:, 48:] = ink[3:], 0
    assert np.array_equal(pictures.side_by_side(as_patches(ink, 10, -3, left=4)), expected)


def test_blank_unreadable_and_huge_pictures_are_refused(renderer, page, tmp_path, monkeypatch):
    (tmp_path / "text.png").write_text("not a picture")
    blanks = [np.full((9, 40), 230, np.uint8), grainy(page | 255), renderer(" ").pixels, rgba(0, page | 255)]
    for blank in blanks:
        with pytest.raises(PixlmError, match="blank"):
            ink_of(blank)
    for unreadable in (tmp_path / "text.png", tmp_path / "absent.png", np.zeros((2, 3, 9))):
        with pytest.raises(PixlmError, match="cannot be read"):
            ink_of(unreadable)
    monkeypatch.setattr(pictures, "MAX_PIXELS", 100)
    with pytest.raises(PixlmError, match="at most 100 pixels"):
        ink_of(page)


def test_a_notebook_shows_a_batch(renderer):
    batch = renderer.batch(["one", "a longer text"])
    shown = np.asarray(Image.open(io.BytesIO(batch._repr_png_())))
    assert np.array_equal(shown[-16:], batch[1].pixels)
    assert np.array_equal(shown[:16, : batch[0].pixels.shape[1]], batch[0].pixels)
    assert renderer.batch([])._repr_png_() is None


def test_a_glyph_models_sheet(cli, tmp_path):
    glyphs, out = Glyphs(glyph_fonts(), 8, 0.5), tmp_path / "sheet.png"
    glyphs.save(tmp_path / "model")
    write_json(tmp_path / "model" / "config.json", {"input": "glyphs", "resolution": 8, "crop": 0.5})
    text = "永AА\U0010fffd"
    result = cli("render", text, "--model", tmp_path, "--out", out, "--json").json
    assert np.array_equal(np.asarray(Image.open(out)), glyphs.sheet(text))
    assert (result["missing"], result["identical"]) == (["U+10FFFD"], ["AА"])
    assert "--font-size" in cli("render", text, "--model", tmp_path, "--out", out, "--font-size", 9).err
    assert "no strips" in cli("check", "-", "--model", tmp_path).err
