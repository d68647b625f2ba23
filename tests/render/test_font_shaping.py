"""`check` on fonts that have a script's letters but not its shaping rules."""

import pytest
from fontTools.ttLib import TTFont

import pixlm
from pixlm.render.audit.shaping import unshaped_scripts
from pixlm.text.samples import all_samples, sample_texts


@pytest.mark.parametrize(
    ("language", "name", "lacks"),
    [
        ("jv_Java", "SansJavanese", "conjuncts"),
        ("ne_Deva", "SansDevanagari", "conjuncts"),
        ("bo_Tibt", "SerifTibetan", "stacks"),
        ("mn_Mong", "SansMongolian", "joined letters"),
    ],
)
def test_check_names_a_font_without_shaping_rules(noto, tmp_path, caplog, language, name, lacks):
    font, stripped, lines = TTFont(noto(name)), tmp_path / "stripped.ttf", sample_texts(language)[:3]
    del font["GSUB"]
    font.save(stripped)
    assert pixlm.check(lines, fonts=[noto(name), stripped]).unshaped == []
    assert "forms no" not in caplog.text
    found = pixlm.check(lines, fonts=[noto("SansThai"), stripped, noto(name)]).to_json()["unshaped"]
    assert found == [{"script": language[-4:], "font": str(stripped), "lacks": lacks}]
    assert f"{stripped} forms no {lacks}" in caplog.text


def test_adapt_warns_of_such_a_font_too(noto, tmp_path, caplog):
    font, stripped = TTFont(noto("SansJavanese")), tmp_path / "stripped.ttf"
    del font["GSUB"]
    font.save(stripped)
    pixlm.adapt(
        sample_texts("jv_Java"), tmp_path / "run", start="tiny", fonts=[stripped], fit=False, dry_run=True
    )
    assert f"{stripped} forms no conjuncts" in caplog.text


def test_the_default_fonts_shape_the_major_scripts(renderer):
    scripts = ("Arab", "Bali", "Beng", "Deva", "Guru", "Khmr", "Knda", "Mymr", "Sinh", "Taml", "Thai", "Tibt")
    text = "".join(line for sample in all_samples() if sample.id.endswith(scripts) for line in sample.texts)
    assert unshaped_scripts("".join(set(text)), renderer) == []
