"""Fonts, saving and loading, processes and threads, and the command."""

import json
import multiprocessing
import pickle
import shutil
import unicodedata
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from pixlm.errors import PixlmError
from pixlm.render import fonts
from pixlm.render import installed as system
from pixlm.render.renderer import Renderer
from pixlm.render.saved import CONFIG_NAME
from pixlm.text.samples import sample_texts

MIXED = "river 바다 ཆུ"


@pytest.fixture
def small(noto):
    return Renderer([noto("Sans"), noto("SerifTibetan")], layout="aligned", font_size=6.5, baseline=10.5)


def edit_config(folder, **changes):
    config = json.loads((folder / CONFIG_NAME).read_text()) | changes
    (folder / CONFIG_NAME).write_text(
        json.dumps({key: value for key, value in config.items() if value != "drop"})
    )


@pytest.mark.parametrize(
    "text",
    [
        *("སྒྲོན་མེ", "किताब है।", "ស្ករ", "ꦲꦏ꧀ꦱꦫ", "ที่นี่", MIXED, "سعر (USD 25) اليوم", "河 湖 龜 𠮷", "ᱥᱟᱱᱛᱟᱲᱤ"),
        *("ᬓ᭄, ᬓ᭄ж", "a\tb\u3000c\u200dd\u2028"),
    ],
)
def test_the_default_fonts_draw_without_boxes_or_dotted_circles(renderer, text):
    strip = renderer(text)
    assert (strip.missing, strip.broken, strip.truncated) == (0, 0, 0)
    assert renderer.drawable[[ord(char) for char in text]].all()


@pytest.mark.parametrize(
    ("text", "name"),
    [("སྒྲོན་མེ", "SerifTibetan"), ("किताब है।", "SansDevanagari"), ("தமிழ்", "SansTamil"), ("河水。", "SansCJK")],
)
def test_each_script_gets_its_own_font(renderer, noto, text, name):
    assert np.array_equal(renderer(text).pixels, Renderer(noto(name))(text).pixels)


def test_shaping_reorders_and_stacks(renderer):
    def ink(text):
        return (
            255 - renderer.replace(patch_size=32, font_size=12, baseline=20)(text).pixels[:, :-32]
        ).astype(int)

    def last_column(text):
        return np.flatnonzero(ink(text).any(axis=0))[-1]

    # The i sign stands left of its consonant, so the text ends as the consonant does.
    assert np.array_equal(*(ink(text)[14:, last_column(text) - 6 :][:, :7] for text in ("कि", "क")))
    assert last_column("ស្ក") == last_column("ស")
    assert ink("ស្ក")[21:].sum() > 0 == ink("ស")[21:].sum()
    assert last_column("ꦏ꧀ꦱ") < last_column("ꦏ꧀\u200cꦱ")
    top_rows = [np.flatnonzero(ink(text).any(axis=1))[0] for text in ("ที่", "ที")]
    assert top_rows[0] <= top_rows[1] - 3


def test_the_non_breaking_tsheg_is_not_folded(renderer):
    text = "\u0f44\u0f0c\u0f0d"
    assert unicodedata.normalize("NFKC", text) != text
    assert renderer(text).input == text
    assert renderer(text).offsets.max() == 3


def test_missing_glyphs_and_stray_marks_are_counted(renderer, noto):
    latin = Renderer(noto("Sans"))
    assert latin.batch([MIXED, "river", "\x07\ud800"]).missing.tolist() == [4, 0, 2]
    assert [char for char in MIXED if not latin.drawable[ord(char)]] == [*"바다ཆུ"]
    assert renderer.batch(["\u0f72ཀ", "ཀ\u0f72", "\u25cc\u0f72", "a \u093f"]).broken.tolist() == [1, 0, 0, 1]


def test_unknown_characters_do_not_turn_the_line_round(renderer):
    assert np.array_equal(renderer("\ud800 ab").pixels, renderer("\ue999 ab").pixels)
    assert np.array_equal(renderer("\u0378 ab").pixels, renderer("\ue999 ab").pixels)


def test_the_default_baseline_keeps_most_of_a_tall_script(noto):
    tibetan = Renderer(noto("SerifTibetan"))
    tall = tibetan.replace(patch_size=48, baseline=tibetan.effective_baseline + 16)
    rows = sum((255 - strip.patches[:-1]).sum(axis=(0, 2)) for strip in tall.batch(sample_texts("bo_Tibt")))
    assert rows[16:32].sum() / rows.sum() > 0.88


@pytest.mark.parametrize(
    ("content", "problem"), [(None, "does not exist"), (b"", "not a"), (b"words", "not a")]
)
def test_a_bad_font_is_named(tmp_path, content, problem):
    path = tmp_path / "缺.ttf"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(PixlmError, match=f"缺.ttf.*{problem}"):
        Renderer([path])


@pytest.mark.parametrize(
    "setting",
    [
        {"layout": "rows"},
        {"font_size": 0},
        {"font_size": float("nan")},
        {"patch_size": 8.5},
        {"max_patches": 1},
    ],
)
def test_bad_settings_are_refused(renderer, setting):
    with pytest.raises(PixlmError, match=next(iter(setting))):
        renderer.replace(**setting)


def unreachable(*_):
    raise ConnectionError


def test_a_few_noto_fonts_keep_the_fallback_for_other_scripts(monkeypatch, noto, tmp_path, caplog):
    """Homebrew's font-noto-sans and font-noto-sans-cjk, with a Tibetan font standing in for the hub's."""
    installed = (tmp_path / "NotoSans[wdth,wght].ttf", tmp_path / "NotoSansCJK.ttc")
    for link, name in zip(installed, ("Sans", "SansCJK"), strict=True):
        link.symlink_to(noto(name))
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_: str(noto("SerifTibetan")))
    assert system.default_fonts.__wrapped__() == system.installed_noto()  # a full set needs none
    monkeypatch.setattr(system, "FONT_FOLDERS", [str(tmp_path)])
    assert system.default_fonts.__wrapped__() == (*installed, noto("SerifTibetan"))
    assert Renderer(system.default_fonts.__wrapped__())(MIXED).missing == 0

    monkeypatch.setattr("huggingface_hub.hf_hub_download", unreachable)
    assert system.default_fonts.__wrapped__() == installed
    assert "Noto Serif Tibetan" in caplog.text
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_: str(noto("SerifTibetan")))
    assert system.default_fonts.__wrapped__() == (*installed, noto("SerifTibetan"))


def test_without_noto_the_hub_font_is_announced_or_the_install_command_given(monkeypatch, tmp_path, caplog):
    monkeypatch.setattr(system, "FONT_FOLDERS", [str(tmp_path)])
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda _, name: tmp_path / name)
    with caplog.at_level("INFO", "pixlm"):
        assert system.default_fonts.__wrapped__() == (tmp_path / system.HUB_FONT,)
    assert system.HUB_REPOSITORY in caplog.text
    monkeypatch.setattr("huggingface_hub.hf_hub_download", unreachable)
    with pytest.raises(PixlmError, match="apt install fonts-noto-core"):
        system.default_fonts.__wrapped__()


def test_the_signature_follows_what_changes_pixels(small, noto):
    changes = [{}, {"layout": "bigram"}, {"font_size": 7}, {"baseline": None}, {"patch_size": 8}]
    changes += [{"max_patches": 9}, {"fonts": noto("Sans")}, {"fonts": small.fonts[::-1]}]
    assert len({small.replace(**change).signature for change in changes}) == len(changes)
    assert small.replace(threads=1).signature == small.signature


def test_a_saved_renderer_moves_with_its_fonts(small, tmp_path):
    small.save(tmp_path / "first")
    Renderer.load(tmp_path / "first").save(tmp_path / "first")
    loaded = Renderer.load((tmp_path / "first").rename(tmp_path / "second"), layout=None)
    assert all(path.is_relative_to(tmp_path / "second") for path in loaded.fonts)
    assert loaded.signature == small.signature
    assert np.array_equal(loaded(MIXED).pixels, small(MIXED).pixels)
    assert Renderer.recorded_layout(tmp_path / "second") == "aligned"


def test_a_swapped_font_stops_loading_with_both_hashes(small, noto, tmp_path):
    small.save(tmp_path)
    saved, other = (fonts.open_font(noto(name)).sha256 for name in ("Sans", "SansThai"))
    shutil.copy(noto("SansThai"), tmp_path / "fonts" / noto("Sans").name)
    with pytest.raises(PixlmError, match=f"{other}.*{saved}"):
        Renderer.load(tmp_path)


def test_a_published_config_loads(noto, tmp_path):
    config = {"font_file": "0a1b", "dpi": 120, "font_size": 8, "max_seq_length": 1024, "rgb": True}
    (tmp_path / CONFIG_NAME).write_text(json.dumps(config | {"pixels_per_patch": 16, "fonts_list": None}))
    with pytest.raises(PixlmError, match=r"0a1b.*--font"):
        Renderer.load(tmp_path)
    assert Renderer.load(tmp_path, fonts=[noto("Sans")], layout="bigram").layout == "bigram"
    (tmp_path / "0a1b").symlink_to(noto("Sans"))
    assert Renderer.load(tmp_path).signature == Renderer(noto("Sans"), max_patches=1024).signature
    assert Renderer.recorded_layout(tmp_path) is None
    # A published model learnt the baseline that its own font's metrics gave it.
    (tmp_path / "tall").symlink_to(noto("SerifTibetan"))
    edit_config(tmp_path, font_file="tall")
    assert Renderer.load(tmp_path).effective_baseline != 11.5


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"fonts": [{"file": "../font.ttf"}]}, "outside its folder"),
        ({"fonts": [{"file": "/font.ttf"}]}, "outside its folder"),
        ({"fonts": "drop"}, "not a renderer's settings"),
        ({"fonts": []}, "not a renderer's settings"),
        ({"format_version": 99}, "newer pixlm"),
        ({"font_size": "big"}, "font_size"),
        ({"font_color": "red"}, "black on white"),
    ],
)
def test_a_bad_config_is_refused(small, tmp_path, changes, message):
    small.save(tmp_path)
    edit_config(tmp_path, **changes)
    with pytest.raises(PixlmError, match=message):
        Renderer.load(tmp_path)


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_other_processes_draw_the_same(small, method):
    expected = small(MIXED).pixels
    assert len(pickle.dumps(small)) < 1000
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert np.array_equal(pool.apply(small, [MIXED]).pixels, expected)


def test_threads_share_one_renderer(renderer):
    lines = [
        line for language in ("bo_Tibt", "km_Khmr", "ar_Arab", "zh_Hans") for line in sample_texts(language)
    ]
    fresh = renderer.replace(font_size=8.5)
    with ThreadPoolExecutor(4) as pool:
        strips = list(pool.map(fresh, lines))
    assert np.array_equal(
        np.concatenate([strip.patches for strip in strips]), fresh.replace().batch(lines).patches
    )


def test_memory_in_use_is_never_reused(renderer):
    kept = renderer.batch(["kept " * 200] * 8).patches[3:]
    expected = kept.copy()
    for _ in range(4):
        renderer.batch(["other " * 150] * 8)
    assert np.array_equal(kept, expected)


def test_the_command_writes_the_strip(cli, renderer, tmp_path):
    outcome = cli("render", "སྒྲོན་མེ", "--out", tmp_path / "a.png", "--json")
    assert np.array_equal(Image.open(tmp_path / "a.png"), renderer("སྒྲོན་མེ").pixels)
    assert renderer("སྒྲོན་མེ")._repr_png_() == (tmp_path / "a.png").read_bytes()
    assert outcome.json["signature"] == renderer.signature
    assert outcome.json["clipped_ink"] > 0.05
    assert "ink falls outside" in outcome.err
    assert cli("render", "plain", "--out", tmp_path / "a.png").err == ""


def test_the_command_reports_losses(cli, noto, tmp_path):
    options = ("--font", noto("Sans"), "--max-patches", 8, "--out", tmp_path / "a.png")
    outcome = cli("render", MIXED + " and so on" * 9, *options)
    assert outcome.code == 0
    assert all(code in outcome.err for code in ("U+BC14", "U+B2E4", "U+0F46", "U+0F74"))
    assert "did not fit in 8 patches" in outcome.err


def test_the_command_uses_a_saved_renderer(cli, small, tmp_path):
    small.save(tmp_path)
    outcome = cli(
        "render", "two words", "--words", "--model", tmp_path, "--out", tmp_path / "a.png", "--json"
    )
    assert outcome.json["word_starts"] == small(["two", "words"]).word_starts
    assert outcome.json["signature"] == small.signature


@pytest.mark.parametrize("arguments", [("a", "--out", "notes.txt"), ("a", "b", "c", "--out", "a.png")])
def test_the_command_refuses_mistakes(cli, tmp_path, monkeypatch, arguments):
    monkeypatch.chdir(tmp_path)
    assert cli("render", *arguments).code == 1
    assert not list(tmp_path.iterdir())
