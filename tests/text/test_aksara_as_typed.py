"""The scripts as people type and print them: reading such text, and imitating it."""

import re
import unicodedata

import numpy as np
import pytest
import uharfbuzz

import pixlm
from pixlm.text.aksara import BUILT_IN, Scribe, Script, make_pairs, open_script

LINE = (
    'ing alas, bangsa iku tuku kreteg lan lemah (regane 25): "saupama dhahar kathah ora enak." '
    "anak-anak mbalang panggenan syarat, kanca nyata jajan sampai ashar film tahun sosial umum."
)


@pytest.mark.parametrize(
    ("name", "written", "latin"),
    [
        ("javanese", "ꦲꦏꦸ\u200bꦠꦸꦏꦸ\u200bꦧꦸꦏꦸ", "aku tuku buku"),
        ("javanese", "\u200bꦲꦏꦸ\u200b\u200bꦠꦸꦏꦸ\u200b ꦧꦸꦏ\u200bꦸ\u200b꧉\u200b", "aku tuku buku."),
        ("javanese", "ꦭꦤ꧀\u200cꦲꦏꦸ ꦧꦸ\u200dꦏꦸ", "lan aku buku"),
        ("sundanese", "ᮊ\u200bᮊ", "ka ka"),
        ("javanese", "ꦲꦏꦸ ꦩꦔꦤ꧀꧈", "aku mangan."),
        ("javanese", "ꦲꦏꦸ ꦩꦔꦤ꧀꧉", "aku mangan."),
        ("javanese", "ꦠ\ua9b4\ua9baꦏ\ua9b4\ua9ba", "toko"),
        ("javanese", "ꦮ\ua9ba\ua981\ua9b4", "wong"),
        ("balinese", "ᬢ\u1b35\u1b3eᬓ\u1b3e\u1b35", "toko"),
        ("balinese", "\u1b12\u1b01 \u1b11\u1b35\u1b01", "om om"),
        ("javanese", "꧄꧌ꦲꦏꦸ꧍", "(aku)"),
    ],
)
def test_reading_what_people_type(name, written, latin):
    assert pixlm.aksara(written, name, "latin") == latin


@pytest.mark.parametrize("spaces", [True, False])
def test_a_pangkon_is_a_comma_and_with_a_lingsa_a_full_stop(spaces):
    written = pixlm.aksara("mangan, mangan.", "javanese", spaces=spaces)
    assert written == "ꦩꦔꦤ꧀\u200c ꦩꦔꦤ꧀꧈"
    assert pixlm.aksara(written, "javanese", "latin") == "mangan, mangan."


@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_accented_letters_are_written_and_other_letters_left_out(form, caplog):
    lines = [unicodedata.normalize(form, line) for line in ("ḍalang", "Wòng", "rāma", "straße", "ka 河")]
    script = open_script("javanese")
    assert pixlm.aksara(lines[:3], script) == ["ꦝꦭꦁ", "ꦮꦺꦴꦁ", "ꦫꦩ"]
    assert [written for written, _ in make_pairs(lines, script)] == ["ꦝꦭꦁ", "ꦮꦺꦴꦁ", "ꦫꦩ"]
    assert "Left out 2 of 5 sentences: 2 with a character that cannot be written" in caplog.text


def spellings(name, latin, count=400, sample=(), **options):
    scribe, rng = Scribe(open_script(name), sample), np.random.default_rng(0)
    return [scribe.write(latin, rng, **options) for _ in range(count)]


@pytest.mark.parametrize(
    ("name", "latin", "expected"),
    [
        # As in printed books and dictionaries.
        ("javanese", "panggenan", ["ꦥꦁꦒꦺꦤ꧀ꦤꦤ꧀", "ꦥꦁꦒꦼꦤꦤ꧀"]),
        ("javanese", "bangsa", ["ꦧꦺꦴꦁꦱ", "ꦧꦁꦱ"]),
        ("javanese", "nabi adam", ["ꦟꦧꦶꦲꦢꦩ꧀", "ꦤꦧꦶ ꦄꦢꦩ꧀"]),
        ("javanese", "sokongan", ["ꦱꦺꦴꦏꦺꦴꦁꦔꦤ꧀"]),
        ("balinese", "aksara", ["ᬅᬓ᭄ᬱᬭ", "ᬳᬓ᭄ᬲᬭ"]),
        ("sundanese", "poe", ["ᮕᮧᮆ", "ᮕᮧᮈ"]),
    ],
)
def test_the_scribe_finds_traditional_spellings(name, latin, expected):
    assert set(expected) <= set(spellings(name, latin))


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_style_is_well_formed_and_says_the_same(name):
    def skeleton(latin):
        sounds = re.sub("[^a-z0-9]|[aiueohyw]", "", latin.replace("f", "p").replace("ing ng", "ing "))
        return re.sub(r"(ng|.)\1+", r"\1", sounds)

    path = next(font for font in pixlm.Renderer().fonts if name.title() in font.name)
    font, script = uharfbuzz.Font(uharfbuzz.Face(path.read_bytes())), open_script(name)
    lines = spellings(name, LINE, 200)
    assert lines[:5] == spellings(name, LINE, 5)
    assert len(set(lines)) > 100
    for line in lines:
        buffer = uharfbuzz.Buffer()
        buffer.add_str(line)
        buffer.guess_segment_properties()
        uharfbuzz.shape(font, buffer)
        assert font.get_nominal_glyph(0x25CC) not in {info.codepoint for info in buffer.glyph_infos}, line
        assert skeleton(script.to_latin(line)) == skeleton(LINE), line


def test_spacing_is_chosen_or_varies():
    def counts(**options):
        return {line.count(" ") for line in spellings("javanese", "aku tuku buku", 100, **options)}

    assert (counts(spaces=True), counts(spaces=False), counts()) == ({2}, {0}, {0, 1, 2})


def test_a_plain_e_stays_a_pepet_in_a_corpus_that_marks_the_taling():
    assert any("ꦺ" in line for line in spellings("javanese", "sega", 50))
    assert not any("ꦺ" in line for line in spellings("javanese", "sega", 50, sample=["saté", "sega"]))


def test_a_key_map_has_no_customs_even_under_a_built_in_name():
    script = Script(open_script("javanese").source + "\n")
    written = {Scribe(script).write(LINE, np.random.default_rng(seed), True) for seed in range(9)}
    assert written == {script.to_script(LINE)}
