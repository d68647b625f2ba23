import io
import pickle
import re
import shutil
import subprocess
import sys
import unicodedata
from pathlib import Path

import pytest
import uharfbuzz
from hypothesis import given
from hypothesis import strategies as st

import pixlm
from pixlm import PixlmError
from pixlm.text.aksara import BUILT_IN, Script, detect_script, make_pairs, open_script
from pixlm.text.labelled import read_task

LAMPUNG = Path(__file__).parents[2] / "recipes" / "lampung-unila.toml"
BLOCKS = {"javanese": (0xA980, 0xA9E0), "balinese": (0x1B00, 0x1B80), "sundanese": (0x1B80, 0x1BC0)}
ALL = pytest.mark.parametrize("name", [*BUILT_IN, LAMPUNG], ids=[*BUILT_IN, "lampung"])
SMALL_MAP = """
name = "toy"
font = "toy.ttf"
virama = ";"
carrier = "A"
consonants = { k = "1", t = "2" }
vowels = { a = "", i = "!" }
"""


@pytest.fixture
def stdin(monkeypatch):
    return lambda text: monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))


@pytest.mark.parametrize(
    ("name", "latin", "written"),
    [
        ("javanese", "sega (3) saté", "ꦱꦼꦒ (꧇꧓꧇) ꦱꦠꦺ"),
        ("javanese", "aksara, prabu wong.", "ꦲꦏ꧀ꦱꦫ꧈ ꦥꦿꦧꦸ ꦮꦺꦴꦁ꧉"),
        ("javanese", "krt", "ꦏ꧀ꦫ꧀ꦠ꧀"),
        ("javanese", "lemah rega kreteg", "ꦊꦩꦃ ꦉꦒ ꦏꦽꦠꦼꦒ꧀"),
        ("javanese", "kanca kyai pasar", "ꦏꦚ꧀ꦕ ꦏꦾꦲꦶ ꦥꦱꦂ"),
        ("javanese", "luhur taun omahé", "ꦭꦸꦲꦸꦂ ꦠꦲꦸꦤ꧀ ꦲꦺꦴꦩꦃꦲꦺ"),
        ("javanese", "zakat 1.500", "ꦗ꦳ꦏꦠ꧀ ꧇꧑.꧕꧐꧐꧇"),
        ("balinese", "bali mitra, baan 12.", "ᬩᬮᬶ ᬫᬶᬢ᭄ᬭ᭞ ᬩᬳᬦ᭄ ᭑᭒᭟"),
        ("balinese", "pénjor taler", "ᬧᬾᬜ᭄ᬚ\u1b40ᬃ ᬢᬍᬃ"),
        ("sundanese", "sunda bandung", "ᮞᮥᮔ᮪ᮓ ᮘᮔ᮪ᮓᮥᮀ"),
        ("sundanese", "seueur mikro poé 7", "ᮞᮩᮉᮁ ᮙᮤᮊᮢᮧ ᮕᮧᮆ |᮷|"),
        (LAMPUNG, "lampung, ikan ghumah nyanyi 12", "lmxpuX, aikN HumA YYi 12"),
    ],
)
def test_known_spellings_in_both_directions(name, latin, written):
    script = open_script(name)
    assert script.to_script(latin) == written
    assert script.to_script(unicodedata.normalize("NFD", latin.upper())) == written
    assert script.to_latin(written) == latin


@pytest.mark.parametrize(
    ("latin", "read"),
    [
        ("hanacaraka", "anacaraka"),
        ("kaadilan", "kahadilan"),
        ("Taxi akèh", "taksi akéh"),
        ("wongngé", "wongé"),
    ],
)
def test_the_documented_losses(latin, read):
    assert pixlm.aksara(pixlm.aksara(latin, "javanese"), "javanese", to="latin") == read


def test_without_spaces_conjuncts_cross_words_but_numbers_stay_apart():
    assert pixlm.aksara(["mangan  sega", "anak-anak (aku)"], "javanese", spaces=False) == [
        "ꦩꦔꦤ꧀ꦱꦼꦒ",
        "ꦲꦤꦏ꧀ꦲꦤꦏ꧀ (ꦲꦏꦸ)",
    ]
    assert pixlm.aksara("1 2", "balinese", spaces=False) == "᭑ ᭒"
    assert pixlm.aksara("ka ka", "sundanese", spaces=False) == "ᮊ ᮊ"


@pytest.mark.parametrize(
    ("name", "latin", "pieces"),
    [
        ("javanese", "mangan  aksara,", "ma|nga|n| | |a|ksa|ra|,"),
        ("javanese", "Prabu wong 12", "pra|bu| |wong| |1|2"),
        ("sundanese", "bandung", "ba|n|dung"),
        (LAMPUNG, "kandung lampung", "kan|dung| |la|m|pung"),
    ],
)
def test_the_cluster_rule(name, latin, pieces):
    assert open_script(name).graphemes(latin) == pieces.split("|")


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_letter_and_sign_of_the_block_is_read(name):
    script = open_script(name)
    for character in map(chr, range(*BLOCKS[name])):
        title = unicodedata.name(character, "")
        if unicodedata.category(character)[0] in "LMN" and "MUSICAL" not in title:
            read = script.to_latin(script.table.consonants["k"] + character)
            assert re.fullmatch("k[a-zé0-9]*", read), title
        if plain := re.fullmatch(r"\w+ LETTER ((?:[BCDGJKLMNPRSTWY]|NG|NY)A)", title):
            assert script.to_latin(character) == plain[1].lower()
        if "DIGIT" in title:
            assert script.to_latin(character) == str(unicodedata.digit(character))


def words(consonants, vowels):
    onset = st.lists(st.sampled_from(consonants.split()), max_size=3).map("".join)
    syllable = st.tuples(onset, st.sampled_from(vowels), st.sampled_from(["", "", "ng", "r", "n", "k"]))
    return st.lists(syllable.map("".join), min_size=1, max_size=4).map("".join)


NATIVE = words("b c d g j k l m n ng ny p r s t w y", "aiuéoe")
SENTENCES = st.lists(NATIVE | st.sampled_from(["12", "3,5", "(ka)", "ka.", "河", "ka-ka?"])).map(" ".join)


@ALL
@given(latin=SENTENCES.filter(lambda text: not re.search(r"([aiuéoe])\1|rr|ngng|ny[cj]", text)))
def test_round_trips_outside_the_documented_losses(name, latin):
    script = open_script(name)
    assert script.to_latin(script.to_script(latin)) == latin


@ALL
@given(text=st.text("aeéhngrkyx 1.,-|[ꦲ꧀ꦴ\n") | st.text())
def test_any_text_converts_and_its_graphemes_spell_the_round_trip(name, text):
    script = open_script(name)
    assert "".join(script.graphemes(text)) == script.to_latin(script.to_script(text))
    assert script.to_script(text).count("\n") == script.to_latin(text).count("\n") == text.count("\n")


@ALL
def test_other_text_passes_through(name):
    other = "Ωμέγα 河水 «བོད» \t🙂\u200b"
    assert pixlm.aksara(other, name) == pixlm.aksara(other, name, to="latin") == other


@pytest.fixture(scope="module")
def noto():
    fonts = pixlm.Renderer().fonts
    paths = {name: next(font for font in fonts if name.title() in font.name) for name in BUILT_IN}
    return {name: uharfbuzz.Font(uharfbuzz.Face(path.read_bytes())) for name, path in paths.items()}


@pytest.mark.parametrize("name", BUILT_IN)
@given(latin=st.text("abcdefghijklmnopqrstuvwxyzé ", min_size=1, max_size=40), spaces=st.booleans())
def test_harfbuzz_finds_no_broken_cluster_in_what_is_written(noto, name, latin, spaces):
    buffer = uharfbuzz.Buffer()
    buffer.add_str(open_script(name).to_script(latin, spaces))
    buffer.guess_segment_properties()
    uharfbuzz.shape(noto[name], buffer)
    assert not {0, noto[name].get_nominal_glyph(0x25CC)} & {info.codepoint for info in buffer.glyph_infos}


def test_a_full_cache_stays_bounded_and_changes_nothing(monkeypatch):
    text = " ".join(first + second for first in ("ka", "sti", "ngo") for second in ("ra", "n", "hé"))
    expected = open_script("javanese").to_script(text)
    monkeypatch.setattr("pixlm.text.aksara.script.CACHE_SIZE", 2)
    script = Script(open_script("javanese").source)
    assert script.to_script(text) == expected
    assert script._write.cache_info().currsize == 2
    script.to_latin(expected.replace(" ", "") * 9)
    assert script._read.cache_info().currsize == 0


@pytest.mark.parametrize(("name", "least"), [("sundanese", 0.9), ("javanese", 0.85), ("balinese", 0.7)])
def test_independent_word_lists(shared, name, least):
    def letters(text):
        return re.sub("[^a-z0-9]", "", unicodedata.normalize("NFD", text.lower())).removeprefix("h")

    code = {"sundanese": "sun", "javanese": "jav", "balinese": "ban"}[name]
    rows = (shared / "data/translit" / f"{code}_words.tsv").read_text(encoding="utf-8").splitlines()
    pairs = [row.split("\t") for row in rows]
    right = sum(letters(pixlm.aksara(written, name, "latin")) == letters(latin) for latin, written in pairs)
    assert right / len(pairs) >= least


def test_the_lampung_font_has_a_glyph_for_every_key(shared):
    font = shared / "data/translit/lampung" / open_script(LAMPUNG).table.font
    shaper = uharfbuzz.Font(uharfbuzz.Face(font.read_bytes()))
    assert all(shaper.get_nominal_glyph(ord(key)) for key in open_script(LAMPUNG).table.characters)


def test_detect_script():
    assert detect_script(["aku", "ᬩᬮᬶ ᬩᬮᬶ", "ꦲ"]).name == "balinese"
    assert detect_script(["aku | 河"]) is None


def test_a_key_map_travels_with_its_font(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/map.toml").write_text("\ufeff" + SMALL_MAP, encoding="utf-8", newline="\r\n")
    script = open_script(tmp_path / "in/map.toml")
    assert script.to_script("ikat 3 1!") == "A!12; 3 \ufffd\ufffd"
    with pytest.raises(PixlmError, match=r"toy\.ttf, which is not there"):
        script.save(tmp_path)
    (tmp_path / "in/toy.ttf").write_bytes(b"glyphs")
    name = script.save(tmp_path)
    shutil.rmtree(tmp_path / "in")
    saved = pickle.loads(pickle.dumps(open_script(tmp_path / name)))
    assert saved.to_latin("A!12;") == "ikat"
    assert saved.fonts[0].read_bytes() == b"glyphs"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('virama = ";"', "", "no `virama`"),
        ('virama = ";"', "virama = 3", "text in quotes"),
        ("carrier", "carier", "`carier` is none of"),
        ('carrier = "A"', "", r"\[independent\] must also hold a, i"),
        ('t = "2"', 't = "1"', "'1' has two meanings"),
        ('t = "2"', "t = 2", "unlike 't'"),
        ('t = "2"', 'T = "2"', "lower case"),
        ('a = ""', 'a = "3"', "inherent"),
        ('name = "toy"', 'name = "toy"\nfinals = { r = "3" }', "must also be in"),
        ('name = "toy"', 'name = "toy"\nspellings = { q = "z" }', "no letters"),
        ('"toy"', '"toy', "line 2"),
    ],
)
def test_a_faulty_key_map_is_explained(tmp_path, old, new, message):
    (tmp_path / "map.toml").write_text(SMALL_MAP.replace(old, new))
    with pytest.raises(PixlmError, match=message):
        open_script(tmp_path / "map.toml")


def test_pairs_are_lower_case_sentences_and_the_rest_is_counted(caplog):
    pairs = make_pairs(['Api  kabar? "Wawai." 12.', "", "a [b]"], open_script(LAMPUNG))
    assert list(pairs) == [("api kbR?", "api kabar?"), ('"wwI."', '"wawai."')]
    assert "Left out 2 of 4 sentences: 1 with no Latin letter, 1 with a character" in caplog.text


def test_the_command_goes_line_for_line(cli, stdin):
    stdin("text,label\r\n\r\naku")
    written = cli("aksara", "--script", "sundanese").out
    stdin(written)
    assert cli("aksara", "--script", "sundanese", "--to", "latin").out == "text,label\n\naku\n"
    stdin(written)
    assert "No rule of javanese applied" in cli("aksara", "--script", "javanese", "--to", "latin").err
    stdin("ka\n[ka]")
    assert "2 characters, the first in line 2" in cli("aksara", "--script", LAMPUNG).err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--script", "lampung"], "key map"),
        (["--script", "javanese", "--to", "greek"], "script or latin"),
        (["--script", "javanese", "--pairs", "--to", "latin"], "starts from Latin"),
        (["--script", "javanese", "--pairs"], "no Latin sentence"),
    ],
)
def test_mistakes_get_a_message(cli, stdin, options, message):
    stdin("ꦲꦏꦸ")
    outcome = cli("aksara", *options)
    assert (outcome.code, outcome.out) == (1, "")
    assert message in outcome.err


@ALL
def test_pairs_are_read_back_as_a_task(cli, tmp_path, name):
    latin = [f'"{first}{second}ta, ka"' for first in "bcdgjklmnp" for second in "aiuoe"]
    (tmp_path / "in.txt").write_text("\n".join(latin))
    made = cli("aksara", tmp_path / "in.txt", "--script", name, "--pairs")
    (tmp_path / "task.tsv").write_text(made.out, encoding="utf-8")
    task = read_task(tmp_path / "task.tsv", 0)
    found = {example.target: example.input for example in [*task.train, *task.dev, *task.test]}
    assert found == dict(zip(latin, pixlm.aksara(latin, name), strict=True))


def test_the_command_imports_nothing_heavy():
    code = (
        "import sys, pixlm.cli.app, pixlm.workflows.aksara;"
        "assert not {'numpy', 'numba', 'torch', 'pydantic'} & set(sys.modules);"
        "import pixlm.text.tokenizer; assert not {'torch', 'transformers'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
