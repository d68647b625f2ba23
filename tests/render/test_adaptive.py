"""MPIXEL's layout, against its published renderer and against its rules written plainly."""

import json

import numpy as np
import pytest
import regex
from hypothesis import example, given
from hypothesis import strategies as st
from PIL import Image

from pixlm import check
from pixlm.render.fit import fit
from pixlm.text.samples import sample_texts

# Annex 29's own expression for a cluster in Unicode 17, since `\X` changes between versions of `regex`.
CLUSTER = regex.compile(
    r"""[\p{GCB=Control}\r\n] | \p{GCB=Prepend}* (?:
        \p{GCB=L}* (?:\p{GCB=V}+ | \p{GCB=LV}\p{GCB=V}* | \p{GCB=LVT}) \p{GCB=T}* | \p{GCB=L}+ | \p{GCB=T}+
        | \p{Regional_Indicator}{2}
        | \p{Extended_Pictographic} (?:\p{GCB=Extend}* \u200d \p{Extended_Pictographic})*
        | \p{InCB=Consonant} (?:
            \p{InCB=Extend}* \p{InCB=Linker} [\p{InCB=Extend}\p{InCB=Linker}]* \p{InCB=Consonant}
        )+
        | [^\p{GCB=Control}\r\n]
    ) [\p{GCB=Extend}\u200d\p{GCB=SpacingMark}]*""",
    regex.VERBOSE,
)
ALPHABET = "abW1 \t\u200b\u200c\u200d\u0301\u0600\x01בب人あ한한ހकष्ािကာ္ិក្ཀི་😀🇩"


@pytest.fixture(scope="module")
def adaptive(renderer):
    return renderer.replace(layout="adaptive", font_size=7.2)


def plain_units(text):
    segments = [[]]
    for cluster in CLUSTER.findall(text):
        if any(char.isspace() or char == "\u200b" for char in cluster):
            segments.append([])
        else:
            segments[-1].append(cluster)
    for clusters in filter(None, segments):
        step = 1 if regex.search(r"[\p{Han}\p{Hiragana}\p{Hangul}]", "".join(clusters)) else 2
        step = len(clusters) if regex.search(r"[\p{Arabic}\p{Hebrew}]", "".join(clusters)) else step
        yield from ("".join(clusters[start : start + step]) for start in range(0, len(clusters), step))


def test_published_pixels(shared, go_noto, adaptive):
    folder = shared / "golden" / "render"
    rows = [json.loads(line) for line in (folder / "adaptive.jsonl").read_text("utf-8").splitlines()]
    picture = np.array(Image.open(folder / "adaptive.png").convert("L")).reshape(len(rows), 16, -1)
    inputs = [tuple(row["input"]) if row["kind"] == "pair" else row["input"] for row in rows]
    batch = adaptive.replace(fonts=[go_noto]).batch(inputs)
    assert [strip.num_text_patches for strip in batch] == [row["num_text_patches"] for row in rows]
    assert [strip.word_starts for strip in batch] == [row.get("word_starts") for row in rows]
    wrong = [
        row["input"]
        for strip, line, row in zip(batch, picture, rows, strict=True)
        if not row["spills"] and (strip.pixels != line[:, : strip.pixels.shape[1]]).any()
    ]
    assert wrong == []


@given(st.text(st.sampled_from(ALPHABET), max_size=24))
@example("a्कb क्\u200dषa क्\u200cषa 🇩🇩🇩🇩🇩 😀\u0301\u200d😀ab 한한a \u0600 a")
def test_a_text_is_its_units_drawn_alone(adaptive, text):
    alone = adaptive.batch(list(plain_units(text)) or [""])
    batch = adaptive.batch([text])
    assert np.array_equal(batch.patches[:-1], np.concatenate([strip.patches[:-1] for strip in alone]))
    assert batch.unit_starts.sum() == len(alone) + 1


def test_pixels_do_not_depend_on_earlier_texts(adaptive):
    texts = [text for language in ("bo_Tibt", "hi_Deva", "ar_Arab") for text in sample_texts(language)]
    forwards, backwards = adaptive.replace().batch(texts), adaptive.replace().batch(texts[::-1])
    assert all(map(np.array_equal, forwards.split(), backwards.split()[::-1]))


@pytest.mark.parametrize(("text", "row"), [("ab", 12), ("سلام", 12), ("कम", 11), ("人", 13), ("ཀུ", 8)])
def test_the_baseline_follows_each_units_font(adaptive, text, row):
    assert np.array_equal(adaptive(text).pixels, adaptive.replace(baseline=row)(text).pixels)
    assert not np.array_equal(adaptive(text).pixels, adaptive.replace(baseline=row - 1)(text).pixels)


def test_control_characters_are_drawn_as_their_pictures(adaptive):
    strip = adaptive("a\0b\x7f")
    assert strip.missing == 0
    assert np.array_equal(strip.pixels, adaptive("a␀b␡").pixels)


def test_adaptive_whole_differs_only_in_keeping_marks(adaptive):
    whole, burmese = adaptive.replace(layout="adaptive-whole"), sample_texts("my_Mymr")
    assert whole.batch(burmese).broken.sum() == 0 < adaptive.batch(burmese).broken.sum()
    assert whole("a \u0301").num_text_patches > adaptive("a \u0301").num_text_patches
    others = [
        text for language in ("en_Latn", "hi_Deva", "ar_Arab", "zh_Hans") for text in sample_texts(language)
    ]
    assert np.array_equal(whole.batch(others).patches, adaptive.batch(others).patches)


def test_the_fit_brings_back_the_tibetan_vowels_that_mpixel_cuts_off(adaptive):
    def looks(renderer):
        return len({strip.png() for strip in renderer.batch(["ཀ", "ཀི", "ཀེ", "ཀོ"])})

    lines = sample_texts("bo_Tibt")
    found = check(lines, layout="adaptive", font_size=7.2)
    assert (looks(adaptive), looks(found.fit.apply(adaptive))) == (1, 4)
    assert found.curable_collision_rate > 0.1 > 0.001 > found.after_fit.curable_collision_rate

    def ink(renderer):
        return sum(np.sum(255 - strip.patches[:-1], dtype=np.int64) for strip in renderer.batch(lines))

    assert found.clipped_ink == pytest.approx(
        1 - ink(adaptive) / ink(adaptive.replace(patch_size=64)), abs=0.01
    )


def test_the_fit_keeps_burmese_marks_with_their_letters(adaptive):
    lines = sample_texts("my_Mymr")
    found = fit(lines, adaptive)
    assert found.layout == "adaptive-whole"
    assert found.layout in found.describe()
    assert found.apply(adaptive).batch(lines).broken.sum() == 0


@pytest.mark.parametrize(("language", "row"), [("en_Latn", 12), ("hi_Deva", 11), ("zh_Hans", 13)])
def test_the_fit_leaves_mpixels_own_scripts_as_it_learned_them(adaptive, language, row):
    found = fit(sample_texts(language), adaptive)
    assert found.apply(adaptive) is adaptive
    assert found.baseline == row
