"""A model gets the input that it was trained on, and refuses where it would answer nonsense."""

import json
import shutil

import numpy as np
import pyarrow as pa
import pytest
from PIL import Image

import pixlm
from pixlm.render.glyphs import Glyphs
from pixlm.render.pictures import side_by_side
from pixlm.text.aksara import open_script

RNG = np.random.default_rng(0)
WORDS = ["ποτάμι", "λίμνη", "βροχή", "κύμα", "φλόγα", "καπνός", "σπίθα"]
GREEK = [" ".join(RNG.choice(WORDS, 5)) for _ in range(40)]
# A stray Latin letter does not make Latin a script of the model's own.
GREEK[3] += " TV"
COLUMNS = {"title": [f"τίτλος {n}" for n in range(40)], "greek": GREEK, "label": ["a", "b"] * 20}
QUICK = {"steps": 1, "fit": False}
DUALGPT = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}


def write(path, columns):
    rows = [columns, *zip(*columns.values(), strict=True)]
    path.write_text("".join("\t".join(row) + "\n" for row in rows), encoding="utf-8")
    return path


def font(name):
    from pixlm.render.installed import default_fonts

    return next(path for path in default_fonts() if path.name.startswith(name))


@pytest.fixture(scope="module")
def runs(toy, tmp_path_factory):
    root = tmp_path_factory.mktemp("inputs")
    task = write(root / "table.tsv", COLUMNS)
    for name in ("units", "pixel"):
        pixlm.finetune(getattr(toy, name), task, root / name, text_column="greek", **QUICK)
    pixlm.adapt(task, root / "glyph", start="glyph-tiny", column="greek", fonts=[toy.font], steps=1)
    latin = [" ".join(RNG.choice(["tuku", "sega", "wong", "buku", "aku"], 3)) for _ in range(40)]
    pairs = write(
        root / "pairs.tsv", {"latin": latin, "script": [*map(open_script("javanese").to_script, latin)]}
    )
    options = {"model_settings": DUALGPT, "fonts": [font("NotoSansJavanese")]}
    pixlm.finetune("dualgpt-tiny", pairs, root / "dualgpt", **options, **QUICK)
    return root


def lines(outcome):
    return [json.loads(line) for line in outcome.out.splitlines()]


@pytest.mark.parametrize("name", ["units", "glyph"])
def test_a_table_is_read_by_the_column_that_the_model_trained_on(runs, name, cli, tmp_path):
    model, table = pixlm.load(runs / name), runs / "table.tsv"
    assert lines(cli("predict", runs / name, "--file", table, "--json")) == model.predict(GREEK)
    named = cli("predict", runs / name, "--file", table, "--column", "title", "--json")
    assert lines(named) == model.predict(COLUMNS["title"])
    cli("embed", runs / name, "--file", table, "--out", tmp_path / "vectors.npy")
    assert np.array_equal(np.load(tmp_path / "vectors.npy"), model.embed(GREEK))


def test_a_column_that_was_given_by_number_is_found_by_its_name(runs, toy, cli, tmp_path):
    number = str(1 + list(COLUMNS).index("greek"))
    pixlm.finetune(toy.units, runs / "table.tsv", tmp_path / "run", text_column=number, **QUICK)
    moved = write(tmp_path / "moved.tsv", {"id": COLUMNS["title"], "title": COLUMNS["title"], "greek": GREEK})
    predicted = lines(cli("predict", tmp_path / "run", "--file", moved, "--json"))
    assert number != "3" and predicted == pixlm.load(tmp_path / "run").predict(GREEK)


def test_other_files_are_read_as_they_are_or_asked_about(runs, cli, tmp_path, monkeypatch):
    run, expected = runs / "units", pixlm.load(runs / "units").predict(GREEK)
    (tmp_path / "plain.txt").write_text("\n".join(GREEK), encoding="utf-8")
    for file in (
        tmp_path / "plain.txt",
        write(tmp_path / "new.tsv", {"id": COLUMNS["title"], "text": GREEK}),
        runs / "table.tsv",
    ):
        assert lines(cli("predict", run, "--file", file, "--json")) == expected
        with file.open() as stream:
            monkeypatch.setattr("sys.stdin", stream)
            assert lines(cli("predict", run, "--file", "-", "--json")) == expected
    other = write(tmp_path / "other.tsv", {"title": GREEK, "ελληνικά": GREEK})
    assert "no column 'greek'" in cli("predict", run, "--file", other).err


def test_a_model_of_pairs_reads_both_columns_and_refuses_one_text(toy, cli, tmp_path):
    task = write(tmp_path / "t.tsv", {"text": GREEK, "text_pair": GREEK[::-1], "label": COLUMNS["label"]})
    pixlm.finetune(toy.units, task, tmp_path / "run", **QUICK)
    expected = pixlm.load(tmp_path / "run").predict(list(zip(GREEK, GREEK[::-1], strict=True)))
    assert lines(cli("predict", tmp_path / "run", "--file", task, "--json")) == expected
    assert "trained on pairs" in cli("predict", tmp_path / "run", GREEK[0]).err


class Dataset:
    """What a Hugging Face dataset shows: the names of its columns, and rows when it is iterated."""

    def __init__(self, columns):
        self.column_names, self._columns = list(columns), columns

    def __getitem__(self, key):
        return self._columns[key] if isinstance(key, str) else {k: v[key] for k, v in self._columns.items()}


@pytest.mark.parametrize("form", ["frame", "series", "dict", "dataset", "arrow", "records"])
def test_a_table_in_memory_gives_a_result_for_each_row(runs, toy, form):
    columns = COLUMNS | {"greek": [None, *GREEK[1:]]}
    if form in ("frame", "series"):
        frame = pytest.importorskip("pandas").DataFrame(columns, index=range(100, 140))
        table = frame if form == "frame" else frame["greek"]
    else:
        arrow = pa.table(columns)
        table = {"dict": columns, "dataset": Dataset(columns), "arrow": arrow, "records": arrow.to_pylist()}[
            form
        ]
    model, texts = pixlm.load(runs / "units"), ["", *GREEK[1:]]
    assert model.predict(table) == model.predict(texts)
    assert np.array_equal(model.embed(table), model.embed(texts))
    if form != "series":
        assert model.predict(table, column="title") == model.predict(COLUMNS["title"])
        with pytest.raises(pixlm.PixlmError, match="Cannot tell which column"):
            pixlm.load(toy.units).embed(table)


@pytest.mark.parametrize("name", ["units", "pixel", "glyph", "dualgpt"])
def test_another_font_or_layout_is_refused(runs, toy, name, cli):
    run, own = runs / name, font("NotoSansJavanese") if name == "dualgpt" else toy.font
    other = font("NotoSansTamil")
    refusal = cli("predict", run, GREEK[0], "--font", other)
    assert refusal.code and not refusal.out and "drawn otherwise than in training" in refusal.err
    assert "Leave out" in cli("predict", run, GREEK[0], "--layout", "centred").err
    assert cli("predict", run, GREEK[0], "--font", own, "--font", other).code == 0
    assert pixlm.load(run, fonts=[other], allow_redrawing=True).embed("a").shape[0] == 1


@pytest.mark.parametrize("name", ["pixel", "dualgpt"])
def test_a_renderer_that_has_changed_is_refused(runs, name, tmp_path):
    model = shutil.copytree(runs / name / "task", tmp_path / "model")
    settings = json.loads((model / "text_renderer_config.json").read_text())
    (model / "text_renderer_config.json").write_text(json.dumps(settings | {"font_size": 6.1}))
    with pytest.raises(pixlm.PixlmError, match="drawn otherwise"):
        pixlm.load(model)


def test_a_checkpoint_without_probes_is_compared_with_its_own_font(toy, tmp_path):
    assert pixlm.load(toy.pixel, fonts=[toy.font])
    with pytest.raises(pixlm.PixlmError, match="drawn otherwise"):
        pixlm.load(toy.pixel, fonts=[font("NotoSansTamil")])
    model = shutil.copytree(toy.pixel, tmp_path / "model")
    (model / toy.font.name).unlink()
    assert pixlm.load(model, fonts=[font("NotoSansTamil")])


@pytest.mark.parametrize("name", ["units", "glyph"])
def test_each_result_in_another_script_is_marked(runs, name, cli):
    texts = [*GREEK * 10, "hello world", "", "2024"]
    marked = [
        n for n, each in enumerate(pixlm.load(runs / name).predict(texts)) if each.get("unlike_training")
    ]
    assert marked == [400]
    first, second = cli("predict", runs / name, GREEK[0], "hello world").out.splitlines()
    assert "unlike" not in first and second.endswith("\tunlike the training text")


def test_a_table_of_pictures_is_read_in_evaluate_and_refused_in_training(runs, tmp_path, monkeypatch):
    model, latin = pixlm.load(runs / "dualgpt"), ["wong tuku", "sega aku", "buku", "aku wong", "tuku"]
    names = [f"line{number}.png" for number in range(len(latin))]
    for name, text in zip(names, latin, strict=True):
        strip = model.renderer(open_script("javanese").to_script(text))
        Image.fromarray(side_by_side(strip.patches)).save(tmp_path / name)
    task = write(tmp_path / "lines.tsv", {"latin": latin, "script": names})
    opened, real = [], Image.open
    monkeypatch.setattr(Image, "open", lambda path: opened.append(path.name) or real(path))
    pixlm.evaluate(runs / "dualgpt", task, tmp_path / "out")
    assert opened == names
    predicted = json.loads((tmp_path / "out" / "predictions.json").read_text("utf-8"))["predicted"]
    assert predicted == [each["text"] for each in model.predict([tmp_path / name for name in names])]
    with pytest.raises(pixlm.PixlmError, match="names pictures"):
        pixlm.finetune(runs / "dualgpt", task, tmp_path / "run", **QUICK)


def test_an_encoder_refuses_a_table_of_pictures(runs, toy, cli, tmp_path):
    names = [f"scans/{number}.PNG" for number in range(40)]
    task = write(tmp_path / "t.tsv", {"greek": names, "label": COLUMNS["label"]})
    for command in (
        ("finetune", toy.units, "--task", task, "--out", tmp_path / "run", "--text-column", "greek"),
        ("evaluate", runs / "units", "--task", task),
        ("predict", runs / "pixel", "--file", task),
        ("embed", runs / "units", "--file", task, "--out", tmp_path / "vectors.npy"),
    ):
        outcome = cli(*command)
        assert outcome.code and "names pictures, such as 'scans/" in outcome.err
    assert len(pixlm.load(runs / "units").predict([*GREEK[:2], f"{GREEK[2]} example.org/a.jpg"])) == 3


def test_a_glyph_model_notices_another_rendering_of_its_own_font(runs, monkeypatch):
    draw = Glyphs._canvas
    monkeypatch.setattr(Glyphs, "_canvas", lambda self, character: (draw(self, character) - 1).clip(0))
    assert pixlm.load(runs / "glyph")
    monkeypatch.setattr(Glyphs, "_canvas", lambda self, character: np.roll(draw(self, character), 20, 0))
    with pytest.raises(pixlm.PixlmError, match="another version of uharfbuzz or freetype-py"):
        pixlm.load(runs / "glyph")


@pytest.mark.parametrize("damage", [{"probes": 3}, {"id2label": ["a", "b"]}, {"id2label": {"a": 0}}])
def test_a_damaged_configuration_gets_a_message(runs, damage, tmp_path):
    config = shutil.copytree(runs / "units/task", tmp_path / "model") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | damage))
    with pytest.raises(pixlm.PixlmError, match=r"config.json .*damaged"):
        pixlm.load(config.parent)


def test_running_text_that_is_held_in_memory_has_a_limit(runs, cli, tmp_path, monkeypatch):
    monkeypatch.setattr("pixlm.text.formats.reading.MAX_HELD_LINES", 100)
    text = tmp_path / "text.txt"
    text.write_text("aku tuku buku\n" * 101)
    for command in (
        ("adapt", text, "--from", runs / "dualgpt", "--out", tmp_path / "run"),
        ("tokenizer", "train", text, "--kind", "bpe", "--out", tmp_path / "tokenizer"),
        ("evaluate", runs / "glyph", "--task", text),
        ("embed", runs / "units", "--file", text, "--out", tmp_path / "vectors.npy"),
    ):
        assert "too large to hold in memory" in cli(*command).err


def test_a_hub_id_is_located_once(runs, monkeypatch):
    asked = []
    monkeypatch.setattr("pixlm.checkpoint.download", lambda name: asked.append(name) or runs / "units/task")
    pixlm.evaluate("someone/model", runs / "table.tsv")
    assert asked == ["someone/model"]
