import pytest

import pixlm
from pixlm.text.samples import sample_texts


@pytest.fixture
def corpus(tmp_path):
    def write(*lines, name="corpus.txt"):
        (tmp_path / name).write_text("\n".join(lines), encoding="utf-8")
        return tmp_path / name

    return write


def test_missing_glyphs_are_named_and_fallbacks_mend_them(cli, corpus):
    path = corpus("river", "", "river 바다 ཆུ 바")
    outcome = cli("check", path, "--font", pixlm.Renderer().fonts[0], "--json")
    assert outcome.code == 0
    assert {each["char"]: each["count"] for each in outcome.json["missing"]} == {
        "바": 2,
        "다": 1,
        "ཆ": 1,
        "ུ": 1,
    }
    assert {(each["file"], each["line"]) for each in outcome.json["missing"]} == {(str(path), 3)}
    assert "U+BC14" in outcome.err
    assert cli("check", path, "--json").json["missing"] == []


def test_a_stray_vowel_is_a_broken_cluster_with_its_line(cli, corpus):
    path = corpus("བོད་ཡིག", "किताब", "\u0f72ཀ")
    example = {"text": "\u0f72", "count": 1, "file": str(path), "line": 3}
    assert cli("check", path, "--json").json["broken"] == {"count": 1, "examples": [example]}
    assert f"U+0F72 × 1, first in {path}, line 3" in cli("check", path).out


def test_ink_lost_from_a_stack_is_reported():
    found = pixlm.check(["སྒྲོན་མེ"])
    assert found.clipped_ink > 0.03
    assert found.after_fit.clipped_ink < 0.01


def test_only_the_zawgyi_line_is_flagged(cli, corpus):
    outcome = cli("check", corpus("မြန်မာ", "ျမန္မာ"), "--json")
    assert [each["line"] for each in outcome.json["zawgyi"]["examples"]] == [2]
    assert "Zawgyi" in outcome.err


def test_a_file_named_for_another_script_is_warned_of(cli, corpus):
    wrong, right = corpus("ᱥᱟᱱᱛᱟᱲᱤ", name="sat_Beng.txt"), corpus("河水很清 ok", name="zho_Hans.txt")
    outcome = cli("check", wrong, right, "--json")
    assert outcome.json["misnamed"] == [{"file": str(wrong), "claimed": "Beng", "found": "Olck"}]
    assert "content is Ol Chiki" in outcome.err
    scripts = [(each["script"], each["count"], each["file"]) for each in outcome.json["scripts"]]
    assert scripts == [("Olck", 7, str(wrong)), ("Hani", 4, str(right)), ("Latn", 2, str(right))]


def test_the_fit_can_be_checked_by_options_or_from_a_model(cli, corpus, tmp_path):
    path = corpus(*sample_texts("my_Mymr"))
    fonts = [font for font in pixlm.Renderer().fonts if "Myanmar" in font.name]
    first = cli("check", path, "--font", *fonts, "--json").json
    size, baseline = first["fit"]["font_size"], first["fit"]["baseline"]
    again = cli("check", path, "--font", *fonts, "--font-size", size, "--baseline", baseline, "--json").json
    assert first["fit"]["needed"]
    assert not again["fit"]["needed"]
    assert again["clipped_ink"] == first["after_fit"]["clipped_ink"]
    pixlm.Renderer(fonts, font_size=size, baseline=baseline).save(tmp_path / "run" / "model")
    assert cli("check", path, "--model", tmp_path / "run", "--json").json == again


def test_the_report_has_pictures_and_keeps_text_as_text(cli, corpus, tmp_path):
    path, out = corpus("ນີ້ ນີ cop \u0441op \x1b \U000f0000", "ི", "ျမန္မာ", name="<b>.txt"), tmp_path / "a.html"
    outcome = cli("check", path, "--out", out)
    page = out.read_text(encoding="utf-8")
    assert outcome.code == 0
    assert "\x1b" not in outcome.out + outcome.err + page
    assert "<b>" not in page
    assert "&lt;b&gt;.txt, line 2" in page
    assert page.count("data:image/png") >= 10
    assert "--overwrite" in cli("check", path, "--out", out).err
    assert cli("check", path, "--out", out, "--overwrite").code == 0


@pytest.mark.parametrize("text", ["...", "\u200b", "\ud800", "a" + "\u0301" * 10_000, "👩\u200d🔬\x00"])
def test_odd_text_is_audited(text, tmp_path):
    found = pixlm.check([text], out=tmp_path / "a.html")
    assert found.characters == len(text)
    assert found.units_left_out == (len(text) > 64)


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--out", "a.png"], ".html"), (["--font-size", "0"], "font_size"), (["--model", "none"], "missing")],
)
def test_a_mistake_gets_one_message(cli, corpus, options, message):
    outcome = cli("check", corpus("text"), *options)
    assert outcome.code == 1
    assert message in outcome.err
