"""A Mongolian suffix follows a narrow no-break space, which gives its first letter a special form."""

import numpy as np
import pytest
import uharfbuzz as hb

from pixlm.render.pictures import ink_of
from pixlm.render.raster import draw_glyph
from pixlm.text.units import split_words, units

STEM, SUFFIX = "\u1828\u1823\u182e", "\u202f\u1824\u1828"


def suffix_ink(font, text):
    """The total ink of the last two glyphs when plain HarfBuzz shapes the text as Mongolian."""
    buffer = hb.Buffer()
    buffer.add_str(text)
    buffer.script, buffer.direction = "Mong", "ltr"
    hb.shape(font.font, buffer)
    return sum(int(draw_glyph(font.file, 853, info.codepoint)[2].sum()) for info in buffer.glyph_infos[-2:])


@pytest.mark.parametrize("layout", ["continuous", "aligned"])
def test_a_suffixed_word_equals_plain_harfbuzz(renderer, whole_lines, noto, layout):
    plain = whole_lines(noto("SansMongolian"))
    rendered = ink_of(renderer.replace(layout=layout)(STEM + SUFFIX).pixels)
    assert np.array_equal(rendered, ink_of(plain(STEM + SUFFIX)))
    assert not np.array_equal(rendered, ink_of(plain(f"{STEM} {SUFFIX[1:]}")))


@pytest.mark.parametrize("layout", ["continuous", "aligned"])
@pytest.mark.parametrize("stem", ["2020", "NATO", f"«{STEM}»", "河", "אב", ""])
def test_a_suffix_keeps_its_form_after_other_scripts(renderer, whole_lines, noto, layout, stem):
    font, renderer = whole_lines(noto("SansMongolian")), renderer.replace(layout=layout)

    def ink(text):
        return int((255 - renderer(text).patches[:-1].astype(int)).sum())

    right, word_initial = suffix_ink(font, STEM + SUFFIX), suffix_ink(font, SUFFIX[1:])
    assert right < 0.9 * word_initial
    assert ink(stem + SUFFIX) - ink(stem) == pytest.approx(right, rel=0.04)  # joined letters overlap a little


@pytest.mark.parametrize("layout", ["continuous", "aligned"])
@pytest.mark.parametrize("patches", range(4, 10))
def test_wrapping_keeps_a_suffix_with_its_stem(renderer, layout, patches):
    text = " ".join(STEM[: 1 + number % 3] + SUFFIX for number in range(30))
    blocks = renderer.replace(layout=layout).wrap(text, patches)
    assert " ".join(text[start:end] for start, end, _ in blocks) == text


def test_any_other_narrow_space_still_separates_words(renderer):
    text = f"Quoi\u202f? {STEM}\u202fa {STEM}{SUFFIX} {STEM}\u202f"
    assert units(text) == split_words(text) == ["Quoi", "?", STEM, "a", STEM + SUFFIX, STEM]
    aligned = renderer.replace(layout="aligned")
    assert np.array_equal(aligned("10\u202f000").pixels, aligned("10 000").pixels)


def test_the_command_takes_a_suffixed_word_as_one_word(cli, renderer, tmp_path):
    outcome = cli("render", f"{STEM}{SUFFIX} {STEM}", "--words", "--out", tmp_path / "a.png", "--json")
    assert outcome.json["word_starts"] == renderer([STEM + SUFFIX, STEM]).word_starts
