import numpy as np
import pypdfium2
import pytest
from PIL import Image

from pixlm.errors import PixlmError
from pixlm.scans.pages import page_sources, read_pages

GREY = np.kron(np.array([[0, 255, 128], [255, 60, 255]], np.uint8), np.ones((16, 16), np.uint8))
IMAGE = Image.fromarray(GREY)


def pixels(path):
    return [page.pixels.astype(int) for page in read_pages(path)]


def turned():
    exif = Image.Exif()
    exif[0x0112] = 6
    return IMAGE.transpose(Image.Transpose.ROTATE_90), {"exif": exif}


@pytest.mark.parametrize(
    ("name", "image", "options"),
    [
        ("turned.jpg", *turned()),
        ("turned.tif", *turned()),
        ("deep.png", Image.fromarray(GREY.astype(np.uint16) * 257), {}),
        ("palette.png", IMAGE.convert("RGB").quantize(8), {}),
        ("cmyk.jpg", IMAGE.convert("CMYK"), {}),
        ("clear.png", Image.merge("LA", [Image.new("L", IMAGE.size), Image.fromarray(255 - GREY)]), {}),
        ("scan.pdf", IMAGE, {"resolution": 200}),
        ("animated.gif", IMAGE, {"save_all": True, "append_images": [IMAGE.rotate(180)]}),
    ],
)
def test_every_way_of_saving_gives_the_same_page(tmp_path, name, image, options):
    image.save(tmp_path / name, **options)
    [page] = pixels(tmp_path / name)
    assert page.shape == GREY.shape and np.abs(page - GREY).mean() < 2


@pytest.mark.parametrize("name", ["book.tif", "book.pdf"])
def test_a_file_of_several_pages_gives_them_in_order(tmp_path, name):
    IMAGE.save(tmp_path / name, save_all=True, append_images=[IMAGE.rotate(90, expand=True), IMAGE])
    found = [(page.number, page.pixels.shape) for page in read_pages(tmp_path / name)]
    assert found == [(1, (32, 48)), (2, (48, 32)), (3, (32, 48))]


def test_a_pdf_that_is_no_scan_is_drawn_at_300_dpi_within_a_limit(tmp_path):
    document = pypdfium2.PdfDocument.new()
    document.new_page(72, 144), document.new_page(14400, 144)
    document.save(tmp_path / "drawn.pdf")
    shapes = [page.shape for page in pixels(tmp_path / "drawn.pdf")]
    assert np.abs(np.subtract(shapes, [(600, 300), (60, 6000)])).max() <= 1


def test_a_folder_is_in_natural_order_and_counts_other_files(tmp_path, caplog):
    (tmp_path / "vol2").mkdir()
    names = ["p1.png", "P2.JPG", "p10.Tif", "vol2/p1.pdf"]
    for name in [*names, "notes.txt", "p3.heic", "._p1.png"]:
        (tmp_path / name).touch()
    assert page_sources([tmp_path]) == [tmp_path / name for name in names]
    assert "2 of the 6 files" in caplog.text and "p3.heic" in caplog.text


def test_what_cannot_be_read_is_refused_by_name(tmp_path):
    with pytest.raises(PixlmError, match="holds no image"):
        page_sources([tmp_path])
    with pytest.raises(PixlmError, match=r"gone\.png does not exist"):
        page_sources([tmp_path / "gone.png"])
    for name in ("cut.png", "cut.pdf"):
        IMAGE.save(tmp_path / name)
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:70])
        with pytest.raises(PixlmError, match=f"{name} cannot be read"):
            pixels(tmp_path / name)
    for side in (10_000, 20_000):
        (tmp_path / "huge.pgm").write_text(f"P5 {side} {side} 255 ")
        with pytest.raises(PixlmError, match="A page may have 67,108,864 pixels"):
            pixels(tmp_path / "huge.pgm")
