"""The pixels against the published renderers' and against whole-line shaping."""

import json
import lzma
import random
import unicodedata

import numpy as np
import pytest
import regex
import uharfbuzz as hb
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from pixlm.render._kernels import cache
from pixlm.render._kernels.constants import LONGEST
from pixlm.render.renderer import Renderer
from pixlm.text.samples import sample_texts

FONTS = {
    "en_Latn": "Sans",
    "vi_Latn": "Sans",
    "bo_Tibt": "SerifTibetan",
    "dz_Tibt": "SerifTibetan",
    "ne_Deva": "SansDevanagari",
    "bn_Beng": "SansBengali",
    "ta_Taml": "SansTamil",
    "km_Khmr": "SansKhmer",
    "my_Mymr": "SansMyanmar",
    "th_Thai": "SansThai",
    "lo_Laoo": "SansLao",
    "am_Ethi": "SansEthiopic",
    "jv_Java": "SansJavanese",
    "ban_Bali": "SansBalinese",
    "ar_Arab": "SansArabic",
    "he_Hebr": "SansHebrew",
    "ja_Jpan": "SansCJK",
    "ko_Kore": "SansCJK",
    "zh_Hans": "SansCJK",
}


def shuffled_lines(language, count):
    """Real lines, and then stretches of them spliced at clusters, with signs and numbers thrown in."""
    lines = [line[:300] for line in sample_texts(language)]
    clusters, chance = regex.findall(r"\X(?:(?=\p{M})\X)*", " ".join(lines)), random.Random(0)
    extras = [" ", " ", "  ", "(", ")", "12", ", ", "AV", "1⁄2"]

    def stretch():
        start = chance.randrange(len(clusters))
        return (
            chance.choice(extras)
            if chance.random() < 0.1
            else "".join(clusters[start:][: chance.randint(1, 4)])
        )

    return lines + ["".join(stretch() for _ in range(25)) for _ in range(count)]


def differing(reference, lines):
    drawn = reference.renderer.batch(lines)
    return [
        line
        for line, strip in zip(lines, drawn, strict=True)
        if not np.array_equal(strip.pixels, reference(line))
    ]


@pytest.mark.parametrize(("kind", "allowed"), [("continuous", 0), ("words", 0), ("pair", 0), ("bigram", 1)])
def test_published_pixels(shared, go_noto, kind, allowed):
    folder = shared / "golden" / "render"
    rows = [json.loads(line) for line in (folder / f"{kind}.jsonl").read_text("utf-8").splitlines()]
    picture = np.array(Image.open(folder / f"{kind}.png").convert("L")).reshape(len(rows), 16, -1)
    renderer = Renderer([go_noto], layout="bigram" if kind == "bigram" else "continuous")
    batch = renderer.batch([tuple(row["input"]) if kind == "pair" else row["input"] for row in rows])
    assert [strip.num_text_patches for strip in batch] == [row["num_text_patches"] for row in rows]
    assert [strip.word_starts for strip in batch] == [row.get("word_starts") for row in rows]
    pairs = zip(batch, picture, strict=True)
    wrong = [(strip.pixels != line[:, : strip.pixels.shape[1]]).sum() for strip, line in pairs]
    assert np.count_nonzero(wrong) <= allowed
    assert max(wrong) <= 4


@pytest.mark.parametrize("language", FONTS)
def test_cached_drawing_equals_whole_line_shaping(whole_lines, noto, language):
    assert differing(whole_lines(noto(FONTS[language])), shuffled_lines(language, 25)) == []


@pytest.mark.parametrize("corpus", ["dzo_Tibt/everyday_sentences", "mya_Mymr/mypos", "npi_Deva/tico19"])
def test_cached_drawing_equals_whole_line_shaping_on_corpora(whole_lines, shared, go_noto, corpus):
    with lzma.open(shared / "data" / "mono" / f"{corpus}.txt.xz", "rt", encoding="utf-8") as file:
        lines = file.read(12_000).replace(" ", "" if "mypos" in corpus else " ").splitlines()
    assert differing(whole_lines(go_noto), [line for line in lines if line]) == []


def test_a_rule_that_spans_a_tibetan_syllable(whole_lines, noto):
    assert differing(whole_lines(noto("SerifTibetan")), ["ཡོདཔའི་", "ཚོགསའདི", "ལོ་མི་ས་འདི"]) == []


@given(st.text("AVTfil.,\"' é\u0301(1⁄)", min_size=1, max_size=30))
def test_any_latin_text_equals_whole_line_shaping(whole_lines, noto, text):
    assert differing(whole_lines(noto("Sans")), [text]) == []


def font_with_rules(source, path, kerning, substitutions):
    from fontTools import subset
    from fontTools.feaLib.builder import addOpenTypeFeaturesFromString
    from fontTools.ttLib import TTFont

    font, cutter = TTFont(source), subset.Subsetter(subset.Options(glyph_names=True, layout_features=[]))
    cutter.populate(text="abcd ")
    cutter.subset(font)
    rules = f"feature kern {{ {kerning} }} kern; feature calt {{ {substitutions} }} calt;"
    addOpenTypeFeaturesFromString(font, rules)
    font.save(path)
    return path


@pytest.mark.parametrize(
    ("kerning", "substitutions"),
    [
        ("pos space a -200; pos b space 300;", "sub c' space d by a; sub a space b' by d;"),
        # Rules that look back but stop at a space, beside one that passes it.
        ("pos c a' 300; pos d b' -200;", "sub c space d' by a; sub b c' by d;"),
    ],
)
def test_a_font_whose_rules_reach_spaces(whole_lines, noto, tmp_path, kerning, substitutions):
    font = font_with_rules(noto("Sans"), tmp_path / "kerned.ttf", kerning, substitutions)
    chance = random.Random(0)
    lines = ["".join(chance.choices("abcd  ", k=30)) for _ in range(60)]
    assert differing(whole_lines(font), lines) == []


def test_a_rule_that_starts_in_a_word_too_long_to_cache(whole_lines, noto, tmp_path):
    rules = "sub a' space b space c by d; sub b' space d by a;"
    font = font_with_rules(noto("Sans"), tmp_path / "kerned.ttf", "pos c d -200;", rules)
    # The first line teaches the cache that the last two words may be shaped apart.
    assert differing(whole_lines(font), ["c c b c", "a" * (LONGEST + 1) + " b c"]) == []


@given(
    st.lists(st.sampled_from([*"ابل אב ab12٣,.$+-()[]", "\u05b4", "\u200f"]), min_size=1, max_size=16).map(
        "".join
    )
)
def test_bidirectional_text(whole_lines, go_noto, text):
    assert differing(whole_lines(go_noto), [text]) == []


@settings(max_examples=400)
@given(st.text("אבابab1٣,+$ ()[]\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069", max_size=16))
def test_levels_are_those_of_the_bidi_library(renderer, levels_of, text):
    text += "ב"
    renderer.measure([text])
    levels = renderer._idle[-1]._memory["notes"]["level"]
    visible = [index for index, char in enumerate(text) if char.isprintable()]
    assert levels[visible].tolist() == np.array(levels_of(text))[visible].tolist()


@pytest.mark.parametrize("layout", ["continuous", "aligned"])
@pytest.mark.parametrize(
    "text", ["é ệ Å \u212b", "\u0f43\u0f73 \u0f52", "\u0958 \u0929", "\u1026", "각 が", "কো \uf900"]
)
def test_canonical_equivalents_draw_alike(renderer, layout, text):
    spellings = [text, *(unicodedata.normalize(form, text) for form in ("NFC", "NFD"))]
    given, *others = renderer.replace(layout=layout).batch(spellings)
    assert all(np.array_equal(given.pixels, other.pixels) for other in others)


def test_a_full_cache_changes_nothing(noto):
    letters = np.random.default_rng(0).choice([*"AVToy.ef "], 2_300_000, p=[0.115] * 8 + [0.08])
    text, renderer = "".join(letters.tolist()), Renderer(noto("Sans"), patch_size=4)
    font = hb.Font(hb.Face(hb.Blob.from_file_path(noto("Sans"))))
    font.scale, buffer = (13653, 13653), hb.Buffer()
    buffer.add_str(text)
    buffer.guess_segment_properties()
    hb.shape(font, buffer)
    width = sum((position.x_advance + 512) // 1024 for position in buffer.glyph_positions)
    assert renderer.measure([text])[0] == -(-(width + 4) // 4)
    memory = renderer._idle[0]._memory
    assert memory["spelled"] >= cache.SPELLINGS - LONGEST
    assert np.array_equal(renderer(text[:200]).pixels, renderer.replace()(text[:200]).pixels)
    assert memory["slots_used"] < 1000


def test_running_out_of_slots_changes_nothing(noto):
    letters = np.random.default_rng(0).integers(0x1200, 0x1249, 200_000)
    text, renderer = "".join(map(chr, letters)), Renderer(noto("SansEthiopic"), patch_size=4)
    renderer.measure(["ሀ"])
    memory = renderer._idle[0]._memory
    # As if other text had taken all but an eighth of the slots, each with a key that nothing asks for.
    taken = cache.SLOTS * 7 // 8
    memory["slots"]["key"][1 : taken + 1] = np.arange(1, taken + 1)
    memory.set(slots_used=taken, index_mask=cache.BUCKETS - 1)
    assert renderer.measure([text])[0] == renderer.replace().measure([text])[0]
    assert memory["slots_used"] == cache.SLOTS - 1


@pytest.mark.parametrize("size", [8, 24, 48])
def test_other_patch_sizes_show_the_same_picture(renderer, size):
    text = "Fjord བོད་ཡིག ﷽ 河"
    usual, other = (
        renderer(text).pixels[:, :-16],
        renderer.replace(patch_size=size, baseline=11.5)(text).pixels,
    )
    width = min(usual.shape[1], other.shape[1] - size)
    assert np.array_equal(usual[:size, :width], other[:16, :width])
    assert not other[:, -size:].any()
