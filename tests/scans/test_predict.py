"""From files to readings. How well a reader reads is tested elsewhere, so most tests give it set answers."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import pixlm
from pixlm.families.reader.config import Learned, ReaderConfig
from pixlm.families.reader.model import ReaderModel
from pixlm.workflows.model import Model

KEYS = ["file", "page", "box", "script", "text", "confidence"]


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reader") / "model"
    Model(ReaderModel(ReaderConfig(channels=2, width=8, layers=0), Learned(symbols=["ꦲ", "ꦤ"]))).save(folder)
    return folder


@pytest.fixture
def scans(typeset, tmp_path, monkeypatch):
    """A folder with a page of a long and a short line, and a PDF of a blank page and a long line."""
    monkeypatch.chdir(tmp_path)
    Path("scans").mkdir()
    Image.fromarray(typeset(widths=[12, 4], spacing=3).pixels).save("scans/p2 <i>.PNG")
    line = Image.fromarray(typeset(widths=[12]).pixels)
    Image.new("L", line.size, 255).save("scans/p10.pdf", save_all=True, append_images=[line])

    def read(self, images):
        long = [image.shape[1] > 300 for image in images]
        return [
            {"script": "ꦲ", "text": "<b>long" if each else "short", "confidence": 0.9 * each} for each in long
        ]

    monkeypatch.setattr(ReaderModel, "read", read)
    return tmp_path / "scans"


def test_json_has_each_line_in_reading_order_as_python_does(cli, reader, scans, typeset):
    outcome = cli("predict", reader, "--image", "scans", "--json")
    lines = list(map(json.loads, outcome.out.splitlines()))
    assert [list(line) for line in lines] == [KEYS] * 3
    assert [(Path(line["file"]).name, line["page"], line["text"]) for line in lines] == [
        ("p2 <i>.PNG", 1, "<b>long"),
        ("p2 <i>.PNG", 1, "short"),
        ("p10.pdf", 2, "<b>long"),
    ]
    boxes = [*typeset(widths=[12, 4], spacing=3).boxes(), *typeset(widths=[12]).boxes()]
    assert np.abs(np.subtract([line["box"] for line in lines], boxes)).max() <= 2
    assert "1 of 3 pages" in outcome.err
    assert pixlm.load(reader).predict("scans") == lines


def test_plain_output_parts_pages_and_marks_doubtful_lines(cli, reader, scans):
    expected = "<b>long\nshort\tdoubtful\n\n\n<b>long\n"
    (scans / "list.txt").write_text("p2 <i>.PNG\np10.pdf\n")
    assert cli("predict", reader, "--image", "scans/p2 <i>.PNG", "scans/p10.pdf").out == expected
    assert cli("predict", reader, "--file", "scans/list.txt").out == expected


def test_the_html_page_is_self_contained_and_shows_text_as_text(cli, reader, scans):
    assert cli("predict", reader, "--image", scans, "--out", "read.html").code == 0
    page = Path("read.html").read_text("utf-8")
    assert re.findall("<h2>(.*)</h2>", page) == ["p2 &lt;i&gt;.PNG", "p10.pdf, page 1", "p10.pdf, page 2"]
    assert re.findall('src="(.{14})', page) == ["data:image/png"] * 3
    assert page.count("&lt;b&gt;long") == 2 and page.count("<br>doubtful") == 1
    assert scans.parent.name not in page


def test_out_replaces_only_its_own_page_and_only_when_asked(cli, reader, scans):
    command = "predict", reader, "--image", "scans/p10.pdf", "--out"
    Path("mine.html").write_text("<title>Mine</title>")
    assert "was not written by" in cli(*command, "mine.html", "--overwrite").err
    assert "must end in .html" in cli(*command, "read.json").err
    assert cli(*command, "read.html").code == 0
    assert "already exists" in cli(*command, "read.html").err
    assert cli(*command, "read.html", "--overwrite").code == 0


def test_narrow_blocks_side_by_side_are_read_across_with_a_warning(cli, reader, scans, typeset, monkeypatch):
    reading = {"script": "ꦲꦤꦲꦤ", "text": "anaana", "confidence": 0.9}
    monkeypatch.setattr(ReaderModel, "read", lambda self, images: [reading] * len(images))
    block = typeset(widths=[6] * 3, margin=2).pixels
    Image.fromarray(block).save("one.png")
    Image.fromarray(np.hstack([block, block])).save("two.png")
    outcome = cli("predict", reader, "--image", "one.png", "two.png")
    assert outcome.out.count("anaana") == 6
    assert "straight across on 1 of 2 pages: page 1 of two.png" in outcome.err


def test_scraps_that_each_look_like_a_letter_are_not_confident(reader, scans, typeset):
    lines = pixlm.load(reader).predict(typeset(widths=[12] * 3, spacing=3).pixels)
    assert [(line["script"], line["confidence"]) for line in lines] == [("ꦲ", 0)] * 3


def test_a_real_network_reads_pictures_in_memory(reader, typeset, tmp_path):
    page, model = typeset(widths=[6, 6], spacing=3).pixels, pixlm.load(reader)
    lines = model.predict([page, np.full((50, 50), 255), Image.fromarray(page)], out=tmp_path / "read.html")
    assert [(line["file"], line["page"]) for line in lines] == [(None, 1)] * 2 + [(None, 3)] * 2
    assert all(list(line) == KEYS and 0 <= line["confidence"] <= 1 for line in lines)
    assert "Picture, page 3" in (tmp_path / "read.html").read_text("utf-8")
    with pytest.raises(pixlm.PixlmError, match="does not exist"):
        model.predict("ꦲꦤ")
