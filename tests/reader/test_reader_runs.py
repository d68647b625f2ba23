"""A reader through the usual verbs."""

import shutil

import numpy as np
import pytest
from PIL import Image

import pixlm
from pixlm import PixlmError, Renderer
from pixlm.families.reader.running_text import _rules_for
from pixlm.text.aksara import open_script

LINES = ["aku mangan sega", "kowé tuku buku", "bapak lunga pasar", "ibu masak iwak", "adhiku turu awan"]
SCRIPT = open_script("javanese")
TINY = {"script": "javanese", "channels": 2, "width": 16, "layers": 1}


@pytest.fixture(scope="module", autouse=True)
def few_dev_lines():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("pixlm.families.reader.objectives._DEV_LINES", 8)
        yield


@pytest.fixture(scope="module")
def font():
    return next(font for font in Renderer().fonts if "Javanese" in font.name)


@pytest.fixture(scope="module")
def run(tmp_path_factory, font):
    folder = tmp_path_factory.mktemp("reader") / "run"
    options = {"model_settings": TINY, "fonts": [font], "steps": 2, "batch_size": 16, "dev_every": 9}
    return folder, pixlm.adapt(LINES * 4, folder, start="reader", **options)


@pytest.fixture(scope="module")
def scans(tmp_path_factory, font):
    folder = tmp_path_factory.mktemp("scans")
    (folder / "lines").mkdir()
    renderer = Renderer([font], font_size=14, patch_size=64, baseline=36)
    rows = []
    for number, word in enumerate(" ".join(LINES).split()):
        Image.fromarray(renderer(text := SCRIPT.to_script(word)).pixels[:, :-64]).save(
            folder / f"lines/{number}.png"
        )
        rows.append(f"lines/{number}.png\t{text}\n")
    (folder / "labels.tsv").write_text("".join(rows), "utf-8")
    return folder


def test_a_run_has_pictures_in_its_report_and_no_font_in_its_model(run, font):
    folder, results = run
    assert [each["name"] for each in results["typefaces"]] == [font.name]
    assert results["pretraining"]["best"].keys() >= {"cer", "loss"}
    assert (folder / "report.html").read_text("utf-8").count("Printed: ") >= 12
    assert not list(folder.rglob("*.ttf"))


def test_a_loaded_reader_restores_word_breaks_and_reads_each_line_by_itself(run, scans):
    model = pixlm.load(run[0]).network
    assert model.to_latin(SCRIPT.to_script("aku tuku sega", spaces=False)) == "aku tuku sega"
    lines = [np.asarray(Image.open(scans / f"lines/{number}.png")) for number in range(4)]
    odd = [
        np.full((30, 90), 240, np.uint8),
        np.zeros((1, 1), np.uint8),
        255 - 255 * np.eye(3, dtype=np.uint8),
    ]
    together = model.read([*odd, *lines])
    assert together[0] == together[1] == {"script": "", "text": "", "confidence": 0}
    for line, found in zip(lines, together[3:], strict=True):
        assert model.read([line]) == [found | {"confidence": pytest.approx(found["confidence"], abs=0.002)}]
        assert 0 <= found["confidence"] < 0.5


def test_scans_score_and_fine_tune_a_reader(run, scans, cli, tmp_path):
    table = scans / "labels.tsv"
    scores = cli("evaluate", run[0], "--task", table, "--json").json
    assert scores["items"] == 15 and scores["metric"] == "cer" and scores["cer"] > 50
    # Columns in another order, a header, and a character that the reader has not met.
    rows = [line.split("\t") for line in table.read_text("utf-8").splitlines()]
    (scans / "other.csv").write_text("text,image\n" + "".join(f"{b}§,{a}\n" for a, b in rows), "utf-8")
    results = pixlm.finetune(run[0], scans / "other.csv", tmp_path / "tuned", steps=4, folds=1, dev_every=9)
    assert results["task"]["kind"] == "ocr" and "the reader before fine-tuning" in results["baselines"]
    before, after = (pixlm.load(each).network.symbols for each in (run[0], tmp_path / "tuned"))
    assert after == [*before, "§"]
    assert "in the Javanese script" in (tmp_path / "tuned/task/README.md").read_text("utf-8")
    again = pixlm.evaluate(tmp_path / "tuned", scans / "other.csv")
    assert (again["cer"], again["items"]) == (results["cer"], results["task"]["sizes"]["test"])


def test_mistakes_are_named(run, scans, font, tmp_path):
    with pytest.raises(PixlmError, match="add --script javanese"):
        pixlm.adapt(LINES, tmp_path / "latin", start="reader", fonts=[font])
    for rows, message in {
        "lines/0.png\taku\nlines/1.png\tmangan\n": "not in the script that this reader learned",
        "lines/0.png\tꦲꦏꦸ\nlines/none.png\tꦱꦼꦒ\n": "line 2: .* no picture at",
        "aku\tꦲꦏꦸ\nsega\tꦱꦼꦒ\n": "needs the path of a picture",
    }.items():
        (scans / "wrong.tsv").write_text(rows, "utf-8")
        with pytest.raises(PixlmError, match=message):
            pixlm.evaluate(run[0], scans / "wrong.tsv")
    with pytest.raises(PixlmError, match="from text and fonts first"):
        pixlm.finetune("reader", scans / "labels.tsv", tmp_path / "fresh")
    with pytest.raises(PixlmError, match="has learned another script"):
        pixlm.adapt(LINES, tmp_path / "other", start=run[0], model_settings={"script": "balinese"})
    shutil.copytree(run[0] / "model", tmp_path / "cut")
    (tmp_path / "cut/ngrams.npz").write_bytes(b"PK")
    with pytest.raises(PixlmError, match=r"ngrams\.npz is missing or damaged"):
        pixlm.load(tmp_path / "cut")


def test_the_rules_are_those_of_most_lines():
    tibetan, javanese = ["བོད་ཡིག"] * 3, [SCRIPT.to_script("aku")]
    assert _rules_for(tibetan + javanese, SCRIPT) is None
    assert _rules_for(LINES + javanese, None) is _rules_for(LINES, SCRIPT) is SCRIPT


def test_a_held_out_line_is_left_out_however_it_is_spelled(font, tmp_path):
    held = "anake pak lurah mangan sega ing pawone bapak sekolahan"
    options = {"start": "reader", "fonts": [font], "model_settings": TINY, "dry_run": True}
    label = SCRIPT.to_script(held.replace("anake", "anakké"), spaces=False)
    results = pixlm.adapt([held, *LINES] * 20, tmp_path, hold_out=[label], held_out_blocks=0, **options)
    assert results["corpora"][0]["in_task"] == 20


def test_it_learns_to_read_and_leaves_out_held_out_text(toy, tmp_path):
    rng = np.random.default_rng(0)
    lines = ["".join(rng.choice(list("oxl"), 30)) for _ in range(40)]
    options = {"steps": 120, "batch_size": 8, "learning_rate": 0.02, "dev_every": 999, "hold_out": lines[:20]}
    sizes = {"channels": 6, "width": 32, "layers": 1}
    results = pixlm.adapt(lines, tmp_path, start="reader", fonts=[toy.font], model_settings=sizes, **options)
    first, *_, last = results["pretraining"]["dev_curve"]
    assert first["cer"] > 60 and last["cer"] < 25
    assert 16 <= results["corpora"][0]["in_task"] <= 20
