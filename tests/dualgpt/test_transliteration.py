"""DualGPT through the commands, on a language of five words that it learns in seconds."""

import json
import shutil

import numpy as np
import pytest
import sacrebleu
import torch
from PIL import Image, ImageDraw, ImageFont, features
from safetensors.torch import load_file

import pixlm
from pixlm.text.aksara import open_script
from pixlm.text.labelled import read_task

WORDS = ["sega", "wong", "pasar", "tuku", "bali"]
SIZES = {"hidden_size": 48, "intermediate_size": 96, "num_hidden_layers": 2, "num_attention_heads": 2}
write = open_script("javanese").to_script


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("pairs"), np.random.default_rng(0)
    lines = list(dict.fromkeys(" ".join(rng.choice(WORDS, rng.integers(1, 5))) for _ in range(900)))
    (folder / "latin.txt").write_text("".join(f"{line}\n" for line in lines))
    (folder / "pairs.tsv").write_text("".join(f"{line}\t{write(line)}\n" for line in lines))
    return folder


@pytest.fixture(scope="module")
def font():
    return next(font for font in pixlm.Renderer().fonts if "Javanese" in font.name)


@pytest.fixture(scope="module")
def run(data, font):
    settings = {
        "model_settings": SIZES | {"picture_share": 0.3, "tokenizer": "grapheme"},
        "fonts": [font],
        "fit": False,
        "precision": "float32",
    }
    pixlm.finetune("dualgpt-tiny", data / "pairs.tsv", data / "run", steps=400, batch_size=12, **settings)
    return data / "run"


def read(path):
    return json.loads(path.read_text())


def test_it_learns_and_its_score_is_sacrebleus(run, data, cli):
    results, predictions = read(run / "results.json"), read(run / "predictions.json")
    reference = sacrebleu.corpus_chrf(predictions["predicted"], [predictions["gold"]], word_order=2)
    assert results["chrf"] == pytest.approx(reference.score)
    assert results["chrf"] > 90
    assert results["baselines"]["rules, from code points"]["chrf"] == 100
    assert cli("evaluate", run, "--task", data / "pairs.tsv", "--json").json == results["finetuned"]["test"]
    assert write(predictions["gold"][0]) in (run / "report.html").read_text()


def test_predict_keeps_lines_aligned_and_reads_long_text_whole(run, cli, tmp_path):
    long = " ".join(WORDS * 300)
    (tmp_path / "lines.txt").write_text(f"{write('tuku sega')}\n\n{write(long)}\n")
    first, blank, last = cli("predict", run, "--file", tmp_path / "lines.txt").out.splitlines()
    assert (first, blank) == ("tuku sega", "")
    assert sacrebleu.sentence_chrf(last, [long]).score > 90
    assert pixlm.load(run).embed([write("wong"), ""]).shape == (2, 48)


@pytest.mark.skipif(not features.check("raqm"), reason="Pillow cannot shape Javanese without Raqm")
def test_predict_reads_a_picture_that_another_program_drew(run, font, cli, tmp_path):
    lines = [f"{first} {second} sega" for first in WORDS for second in WORDS]
    from_files, arrays = [], []
    for line in lines:
        picture = Image.new("RGB", (900, 200), (235, 225, 200))
        ImageDraw.Draw(picture).text((40, 50), write(line), "navy", ImageFont.truetype(font, 50))
        picture.save(tmp_path / "line.jpg")
        from_files.append(cli("predict", run, tmp_path / "line.jpg", "--json").json)
        arrays.append(np.asarray(picture))
    # So small a model reads about 20 of the 25, and which ones depends on rounding. Guessing gets one.
    for readings in (from_files, [pixlm.load(run).predict(array)[0] for array in arrays]):
        assert sum(reading == {"text": line} for reading, line in zip(readings, lines, strict=True)) >= 13
    assert "cannot be read as an image" in cli("predict", run, "--image", tmp_path / "none.png").err


@pytest.mark.skipif(not features.check("raqm"), reason="Pillow cannot shape Javanese without Raqm")
@pytest.mark.parametrize("damage", ["specks", "page", "another script"])
def test_a_picture_unlike_the_training_lines_is_refused(run, font, cli, tmp_path, damage):
    text = "\n".join([write(" ".join(WORDS))] * (6 if damage == "page" else 1))
    picture = Image.new("L", (1000, 900), 255)
    pen = ImageDraw.Draw(picture)
    if damage == "another script":
        pen.text((40, 150), "sega wong pasar", 0, ImageFont.load_default(50))
    else:
        pen.text((40, 150), text, 0, ImageFont.truetype(font, 50))
    for left, top in (
        np.random.default_rng(0).integers(0, (900, 350), (20 * (damage == "specks"), 2)).tolist()
    ):
        pen.ellipse((left, top, left + 3, top + 3), 0)
    picture.save(tmp_path / "line.png")
    outcome = cli("predict", run, "--image", tmp_path / "line.png")
    assert (outcome.code, outcome.out) == (1, "")
    assert "line.png is unlike" in outcome.err and "pixlm adapt CORPUS --from reader" in outcome.err


@pytest.mark.skipif(not features.check("raqm"), reason="Pillow cannot shape Javanese without Raqm")
@pytest.mark.parametrize("degrees", [0.3, -0.6, 3])
def test_a_tilted_line_is_read_like_a_level_one(run, font, degrees):
    line = " ".join(np.random.default_rng(0).choice(WORDS, 15))
    picture = Image.new("L", (3000, 400), 255)
    ImageDraw.Draw(picture).text((40, 150), write(line), 0, ImageFont.truetype(font, 50))
    readings = pixlm.load(run).predict([picture, picture.rotate(degrees, Image.BICUBIC, fillcolor=255)])
    level, tilted = (sacrebleu.sentence_chrf(each["text"], [line]).score for each in readings)
    assert tilted > level - 15


def test_real_print_is_refused(run, shared):
    model = pixlm.load(run)
    for name in ("mitra_01", "mitra_11", "school_00"):
        with pytest.raises(pixlm.PixlmError, match="--from reader"):
            model.predict(shared / "data" / "scans" / "jav_print_lines" / f"{name}.png")


def test_it_reads_text_as_people_space_it(run):
    line = " ".join(np.random.default_rng(0).choice(WORDS, 40))
    model = pixlm.load(run)
    spaced, marked, unspaced = model.predict(
        [write(line), write(line).replace(" ", "\u200b"), write(line, False)]
    )
    assert marked == spaced
    assert sacrebleu.sentence_chrf(unspaced["text"], [line], word_order=2).score > 70


def test_raw_scoring_counts_what_the_tokenizer_cannot_spell(run, tmp_path):
    (tmp_path / "new.tsv").write_text(f"latin\tscript\ntuku segajo\t{write('tuku sega')}\n")
    scores = pixlm.evaluate(run, tmp_path / "new.tsv")
    assert scores["against_decoded_ids"]["chrf"] == 100
    assert scores["cer"] == pytest.approx(100 * 2 / 11)


def test_adapt_writes_latin_text_in_the_script_and_keeps_the_test_set_out(data, font, cli, tmp_path):
    sizes = [part for name, value in SIZES.items() for part in ("--model-set", f"{name}={value}")]
    common = ("adapt", data / "latin.txt", "--from", "dualgpt-tiny", "--font", font, "--no-fit", *sizes)
    assert "--script javanese" in cli(*common, "--out", tmp_path / "refused").err
    task = ("--task", data / "pairs.tsv", "--task-set", "steps=2", "--tokenizer", "characters")
    results = cli(
        *common, *task, "--script", "javanese", "--steps", 20, "--out", tmp_path / "run", "--json"
    ).json
    sizes, curve = results["task"]["sizes"], results["pretraining"]["dev_curve"]
    assert results["corpora"][0]["in_task"] == sizes["dev"] + sizes["test"]
    assert all(curve[-1][name] < curve[0][name] for name in ("token_loss", "pixel_loss"))
    adapted, tuned = (load_file(tmp_path / "run" / name / "model.safetensors") for name in ("model", "task"))
    changed = {name for name in adapted if not torch.equal(adapted[name], tuned[name])}
    assert adapted.keys() - changed == {"lm_pixel_head.weight"}


def test_pairs_that_do_not_fit_are_left_out_and_counted(data, font, tmp_path):
    settings = {"model_settings": SIZES | {"max_patches": 7}, "fonts": [font], "fit": False}
    results = pixlm.finetune("dualgpt-tiny", data / "pairs.tsv", tmp_path / "run", steps=1, **settings)
    training = results["finetuned"]["training"]
    assert training["too_long"] > 0
    assert training["too_long"] + training["examples"] == results["task"]["sizes"]["train"]


def test_a_published_checkpoint_takes_a_new_tokenizer_by_row(shared, data, font, cli, tmp_path):
    folder = shutil.copytree(shared / "golden" / "models" / "dualgpt", tmp_path / "published")
    assert "no tokenizer.json" in cli("predict", folder, write("sega")).err
    settings = {"model_settings": {"tokenizer": "grapheme", "pad_patches": False}, "fonts": [font]}
    pixlm.finetune(folder, data / "pairs.tsv", tmp_path / "run", steps=0, fit=False, **settings)
    old, new = (load_file(each / "model.safetensors") for each in (folder, tmp_path / "run" / "task"))
    assert all(torch.equal(old[name][: len(new[name])], new[name]) for name in old)


def test_the_wrong_family_is_refused_with_the_remedy(run, data, toy, cli, tmp_path):
    assert (
        "dualgpt-tiny"
        in cli("finetune", toy.units, "--task", data / "pairs.tsv", "--out", tmp_path / "a").err
    )
    resized = cli(
        "finetune",
        run,
        "--task",
        data / "pairs.tsv",
        "--model-set",
        "hidden_size=64",
        "--out",
        tmp_path / "b",
    )
    assert "keeps its hidden_size" in resized.err
    assert "Leave out --pair" in cli("predict", run, "--image", tmp_path / "line.png", "--pair").err
    assert "Only a glyph model" in cli("predict", run, write("sega"), "--continue", 3).err
    assert "training text, which was in Javanese" in cli("predict", run, "sega").err


@pytest.fixture(scope="module")
def adapted(data, font):
    settings = {"model_settings": SIZES | {"script": "javanese"}, "fonts": [font], "fit": False}
    pixlm.adapt(data / "latin.txt", data / "adapted", start="dualgpt-tiny", steps=1, **settings)
    return data / "adapted"


def test_a_later_task_is_not_tested_on_what_the_model_pretrained_on(adapted, data, tmp_path):
    lines = (data / "latin.txt").read_text().splitlines()
    # As people write them: with a capital and a stop, and no spaces in the script.
    rows = "".join(f"{line.capitalize()}.\t{write(line, spaces=False)}\n" for line in lines)
    (tmp_path / "own.tsv").write_text(rows)
    held_out = read(adapted / "results.json")["corpora"][0]["held_out_lines"]
    assert pixlm.evaluate(adapted, tmp_path / "own.tsv")["items"] == held_out
    results = pixlm.finetune(adapted, tmp_path / "own.tsv", tmp_path / "run", steps=1, fit=False)
    sizes = results["task"]["sizes"]
    assert sizes["dev"] + sizes["test"] == held_out and sum(sizes.values()) == len(lines)
    assert results["finetuned"]["test"]["also_in_train"] == 0
    assert results["finetuned"]["training"]["with_unknown_tokens"] == 0
    again = pixlm.evaluate(tmp_path / "run", tmp_path / "own.tsv")
    assert (again["items"], again["chrf"]) == (sizes["test"], results["chrf"])


def test_the_texts_own_script_and_the_seed_decide_a_new_tokenizer(adapted, data, tmp_path):
    sundanese = open_script("sundanese").to_script
    (tmp_path / "sun.txt").write_text("".join(f"{sundanese(f'sunda bandung {n}')}\n" for n in range(30)))
    fonts = [font for font in pixlm.Renderer().fonts if "Sundanese" in font.name]
    options = {"start": adapted, "model_settings": {"tokenizer": "grapheme"}, "fonts": fonts, "fit": False}
    for name in "ab":
        pixlm.adapt(tmp_path / "sun.txt", tmp_path / name, steps=0, **options)
    assert read(tmp_path / "a" / "run.json") == read(tmp_path / "b" / "run.json")
    vocabulary = pixlm.load(tmp_path / "a").network.tokenizer.vocabulary
    assert "da" in vocabulary and "nda" not in vocabulary


def test_evaluating_into_an_unfinished_run_leaves_it_alone(run, data, cli, tmp_path):
    state = tmp_path / "unfinished" / "finetuning.pt"
    state.parent.mkdir()
    state.write_bytes(b"weights")
    shutil.copy(run / "run.json", tmp_path)
    assert "does not replace" in cli("evaluate", run, "--task", data / "pairs.tsv", "--out", tmp_path).err
    assert state.exists()


def test_a_second_finetuning_is_not_tested_on_the_rows_of_the_first(run, data, tmp_path):
    first = read_task(data / "pairs.tsv")
    pixlm.finetune(run, data / "pairs.tsv", tmp_path / "run", steps=0, seed=1, fit=False)
    tested = read(tmp_path / "run" / "predictions.json")["gold"]
    assert tested and not {example.target for example in first.train} & set(tested)
