"""A checkpoint carries only the fonts that its text needs, and draws that text alike on every machine."""

import json
import pickle
import shutil
from collections import Counter

import numpy as np
import pytest

import pixlm
from pixlm.errors import PixlmError
from pixlm.render import installed
from pixlm.render.glyphs import Glyphs, glyph_fonts
from pixlm.render.renderer import Renderer
from pixlm.render.saved import CONFIG_NAME, read
from pixlm.text.samples import sample_texts

TIBETAN = " ".join(sample_texts("bo_Tibt"))
STRAYS = ["《西藏日报》，བོད། 한글 かな", "ཀ ★ ✔ x ∑ →⃝ é e\u0301 =\u0338 ︀ 1⃣", "ཀ क्षि ।", "a\x01b \ud800"]


def shares(text):
    return {ord(character): count / len(text) for character, count in Counter(text).items()}


def carried(folder):
    return {path.name: path.stat().st_size for path in folder.rglob("*.[ot]t[fc]")}


@pytest.fixture
def install(monkeypatch, tmp_path):
    """Move to a machine that has only these fonts."""

    def only(**files):
        folder = tmp_path / "installed"
        folder.mkdir()
        for name, source in files.items():
            shutil.copy(source, folder / f"{name}-Regular.ttf")
        monkeypatch.setattr(installed, "FONT_FOLDERS", [folder])
        monkeypatch.setattr(installed, "downloaded_font", lambda: None)
        return folder

    return only


@pytest.fixture(scope="module")
def tibetan(renderer, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tibetan")
    renderer.save(folder, shares(TIBETAN + "西"))
    return folder


@pytest.mark.parametrize("layout", ["continuous", "aligned", "centred", "adaptive"])
def test_the_text_is_drawn_alike_with_no_font_installed(renderer, layout, tmp_path, install, caplog):
    texts, renderer = [TIBETAN[:300], *STRAYS], renderer.replace(layout=layout)
    renderer.save(tmp_path / "saved", shares(TIBETAN * 3 + "".join(STRAYS)))
    assert sum(carried(tmp_path / "saved").values()) < 3e6
    install()
    loaded = Renderer.load(tmp_path / "saved")
    assert np.array_equal(loaded.batch(texts).patches, renderer.batch(texts).patches)
    assert not caplog.text


def test_a_stray_character_brings_only_a_subset_and_a_main_script_its_whole_font(renderer, tibetan, tmp_path):
    assert "NotoSansCJK-Regular-subset.otf" in carried(tibetan)
    assert sum(carried(tibetan).values()) < 1.5e6
    renderer.save(tmp_path, shares("西藏 a"))
    assert "NotoSansCJK-Regular.ttc" in carried(tmp_path)


def test_the_same_installed_fonts_restore_the_renderer(renderer, tibetan, caplog):
    loaded = pickle.loads(pickle.dumps(Renderer.load(tibetan)))
    assert loaded.signature == renderer.signature
    assert np.array_equal(loaded("河 किताब").pixels, renderer("河 किताब").pixels)
    assert not caplog.text


def test_an_absent_font_is_named_once_and_only_when_it_is_needed(tibetan, install, caplog):
    install()
    loaded = Renderer.load(tibetan).replace(max_patches=99)
    assert loaded("བོད 西 Latin").missing == 0
    assert not caplog.text
    assert loaded.batch(["ᱥᱟ", "ᱥᱟ"]).missing.tolist() == [2, 2]
    loaded("ᱥ")
    assert caplog.text.count("NotoSansOlChiki-Regular.ttf") == 1
    assert "Noto Sans Ol Chiki" in caplog.text or "noto-sans-ol-chiki" in caplog.text
    assert loaded("河").missing == 1
    assert "NotoSansCJK-Regular.ttc" in caplog.text


@pytest.mark.parametrize("same_size", [False, True])
def test_another_version_of_a_font_stands_in_with_a_warning(
    renderer, tibetan, noto, install, caplog, same_size
):
    font = install(NotoSans=noto("Sans"), NotoSansThai=noto("SansThai")) / "NotoSansThai-Regular.ttf"
    data = font.read_bytes()
    font.write_bytes(data.replace(b"\0G\0o\0o", b"\0F\0o\0o") if same_size else data + bytes(4))
    loaded = Renderer.load(tibetan)
    assert np.array_equal(loaded(TIBETAN).pixels, renderer(TIBETAN).pixels)
    assert not caplog.text
    assert loaded("ที่นี่").missing == 0
    assert f"drawn with {font}" in caplog.text


def test_a_font_of_the_users_own_is_always_carried(noto, tmp_path):
    own = shutil.copy(noto("SansThai"), tmp_path / "mine.ttf")
    Renderer([noto("Sans"), own, noto("SansLao")]).save(tmp_path / "saved", shares("a"))
    assert carried(tmp_path / "saved").keys() == {"NotoSans-Regular.ttf", "mine.ttf"}


def test_glyph_images_survive_trimming(tmp_path, install):
    glyphs, text = Glyphs(glyph_fonts(), 16), "བོད་ཡིག" * 30 + "a，西\u3000"
    glyphs.save(tmp_path / "saved", shares(text))
    assert sum(carried(tmp_path / "saved").values()) < 2e6
    install()
    assert np.array_equal(Glyphs(read(tmp_path / "saved", with_fonts=True)["fonts"], 16)(text), glyphs(text))


@pytest.mark.parametrize("change", [{"position": 900}, {"characters": "zz"}, {"colour": 1}])
def test_a_damaged_record_is_refused(tibetan, tmp_path, change):
    folder = shutil.copytree(tibetan, tmp_path / "copy")
    config = json.loads((folder / CONFIG_NAME).read_text())
    config["left_out_fonts"][3] |= change
    (folder / CONFIG_NAME).write_text(json.dumps(config))
    with pytest.raises(PixlmError, match="not a renderer's settings"):
        Renderer.load(folder)


def test_fonts_accumulate_over_adapting_and_fine_tuning(tmp_path, install):
    sizes = {"num_hidden_layers": 1}
    pixlm.adapt([TIBETAN[:3000]], tmp_path / "bo", start="tiny", model_settings=sizes, steps=1, fit=False)
    tests = ["ที่นี่ 河", "นี่ ᱥᱟ"]
    for split, texts in {"train": ["ที่ ดี", "นี่ มา"], "dev": ["ดี ที่", "มา นี่"], "test": tests}.items():
        (tmp_path / "task").mkdir(exist_ok=True)
        (tmp_path / "task" / f"{split}.tsv").write_text(
            f"label\ttext\nyes\t{texts[0]}\nno\t{texts[1]}\n", "utf-8"
        )
    pixlm.finetune(tmp_path / "bo", tmp_path / "task", tmp_path / "th", steps=1, fit=False)
    assert not any("Thai" in name for name in carried(tmp_path / "bo"))
    assert {f"Noto{name}-Regular.ttf" for name in ("SerifTibetan", "SansThai", "SansOlChiki")} < {
        *carried(tmp_path / "th")
    }
    at_home = pixlm.load(tmp_path / "th").predict([*tests, TIBETAN[:50]])
    install()
    assert pixlm.load(tmp_path / "th").predict([*tests, TIBETAN[:50]]) == at_home


@pytest.mark.parametrize(
    ("platform", "remedy"),
    [
        ("linux", "apt install fonts-noto-core"),
        ("darwin", "--cask font-noto-serif-tibetan"),
        ("win32", "Install"),
    ],
)
def test_the_advice_names_the_font_and_suits_the_system(monkeypatch, platform, remedy):
    monkeypatch.setattr("sys.platform", platform)
    advice = installed.font_advice(map(ord, "བོད, "))
    assert "Noto Serif Tibetan" in advice and remedy in advice


def test_the_advice_for_private_use_characters_names_no_noto_font():
    alone, mixed, none = (
        installed.font_advice(map(ord, text)) for text in ("\uf300\U000f0000", "\uf300ཀ", "⯑")
    )
    assert "convert the text to Unicode" in alone and "Add" not in alone
    assert "Add Noto Serif Tibetan" in mixed and mixed.endswith(alone)
    assert none == "Add a font that has them with --font."


def test_the_named_font_is_the_one_that_has_the_script(renderer):
    for font in renderer._fonts:
        family = font.face.get_name(1).removesuffix(" SC")
        if not any(word in family for word in ("Symbols", "Math", "Music", "Supplement", "Nyiakeng")):
            named = [
                name.replace(" ", "").lower() for name in installed.families_for(font.code_points().tolist())
            ]
            assert family.replace(" ", "").lower() in named or font.path.stem[:-8].lower() in named
