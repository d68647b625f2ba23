import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from safetensors.torch import load_file, save_file

import pixlm
from pixlm.text.samples import sample_texts


@pytest.fixture(scope="module")
def run(toy, tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    pixlm.adapt(toy.corpus, out, start=toy.units, steps=30, task=toy.topics, finetuning={"steps": 30})
    return out


@pytest.fixture(scope="module", params=["units", "pixel"])
def tagger(request, toy, tmp_path_factory):
    out = tmp_path_factory.mktemp("tagger")
    pixlm.finetune(getattr(toy, request.param), toy.tags, out, steps=120, learning_rate=5e-3, max_length=24)
    return out


def test_a_run_learns_and_reports(run):
    assert {path.name for path in run.iterdir()} >= {"model", "task", "results.json", "report.html"}
    results = json.loads((run / "results.json").read_text())
    assert results["pretraining"]["best"]["loss"] < 0.8 * results["pretraining"]["dev_curve"][0]["loss"]
    assert results["macro_f1"] == results["baselines"]["tf-idf"]["macro_f1"] == 100
    assert results["baselines"]["majority class"]["macro_f1"] == pytest.approx(100 / 3)
    page = (run / "report.html").read_text()
    assert all(part in page for part in ("before adaptation", "tf-idf", "Masked reconstructions"))


def test_a_moved_model_predicts_in_a_new_process(run, tmp_path):
    moved = shutil.copytree(run / "task", tmp_path / "moved")
    command = [sys.executable, "-m", "pixlm", "predict", moved, "a quiet lake", "--file", "-", "--json"]
    printed = subprocess.run(command, input="old smoke\n\nrain\n", capture_output=True, text=True, check=True)
    predictions = [json.loads(line) for line in printed.stdout.splitlines()]
    assert [predictions[n]["label"] for n in (0, 1, 3)] == ["water", "fire", "water"]
    assert all(sum(each["scores"].values()) == pytest.approx(1) for each in predictions)


def test_evaluate_gives_the_runs_own_score(run, toy, cli):
    scores = cli("evaluate", run, "--task", toy.topics, "--json").json
    assert scores == json.loads((run / "results.json").read_text())["after"]["test"]
    assert cli("evaluate", run, "--task", toy.topics / "dev.tsv", "--json").json["items"] == 16
    assert "Macro-F1" in cli("evaluate", run, "--task", toy.topics).out


def test_evaluate_never_tests_on_the_training_rows_of_one_file(toy, tmp_path, cli):
    table, out = tmp_path / "all.tsv", tmp_path / "run"
    rows = [f"{'ab'[number % 2]}\tother\ttitle {number * 7919 % 1000}\n" for number in range(100)]
    table.write_text("label\ttext\ttitle\n" + "".join(rows))
    options = "--task", table, "--json"
    trained = cli(
        "finetune",
        toy.units,
        *options,
        "--text-column",
        "title",
        "--steps",
        1,
        "--seed",
        5,
        "--folds",
        1,
        "--out",
        out,
    )
    expected = trained.json["finetuned"]["test"]
    assert cli("evaluate", out, *options).json["by_label"] == expected["by_label"]
    table.write_text("label\ttext\ttitle\n" + "".join(sorted(rows)))
    assert cli("evaluate", out, *options, "--seed", 6).json["by_label"] == expected["by_label"]
    table.write_text(table.read_text() + "a\tother\ta new one\n")
    scores = cli("evaluate", out, *options).json
    assert (scores["items"], scores["also_in_train"]) == (expected["items"] + 1, 0)


def test_a_head_with_the_tasks_labels_is_kept_in_its_own_order(run, toy, tmp_path):
    start = shutil.copytree(run / "task", tmp_path / "start")
    config = json.loads((start / "config.json").read_text())
    (start / "config.json").write_text(json.dumps(config | {"id2label": {"0": "water", "1": "fire"}}))
    assert pixlm.finetune(start, toy.topics, tmp_path / "kept", steps=0)["macro_f1"] == 0
    assert pixlm.finetune(start, toy.topics, tmp_path / "relearned", steps=40)["macro_f1"] == 100


@pytest.mark.parametrize("name", ["units", "pixel"])
def test_a_vector_does_not_depend_on_its_batch(toy, tmp_path, cli, name):
    texts = ["river", "", "the old flame " * 30, "wave after wave"]
    (tmp_path / "in.txt").write_text("\n".join(texts))
    arguments = "embed", getattr(toy, name), "--file", tmp_path / "in.txt", "--out", tmp_path / "v.npy"
    assert cli(*arguments).code == 0
    model = pixlm.load(getattr(toy, name))
    alone = np.concatenate([model.embed(text) for text in texts])
    np.testing.assert_allclose(np.load(tmp_path / "v.npy"), alone, atol=1e-5)
    assert len({row.tobytes() for row in alone}) == 4 and model.embed([]).shape == (0, alone.shape[1])
    assert "--overwrite" in cli(*arguments).err


def test_every_word_of_a_long_sentence_gets_its_tag(tagger, cli):
    assert json.loads((tagger / "results.json").read_text())["finetuned"]["test"]["entity_micro_f1"] > 90
    long, empty = map(
        json.loads, cli("predict", tagger, "the lake near smoke " * 50, " ", "--json").out.splitlines()
    )
    assert len(long["tags"]) == 200 and "truncated" not in long
    assert np.mean(np.array(long["tags"]) == ["O", "B-water", "O", "B-fire"] * 50) > 0.7
    assert empty == {"words": [], "offsets": [], "tags": [], "entities": []}
    giant = pixlm.load(tagger).predict([["a", "x" * 5000, "", "b"]])[0]
    assert len(giant["tags"]) == 4 and giant["truncated"] > 0


def test_truncation_and_missing_glyphs_are_reported(run, cli):
    outcome = cli("predict", run, "lake " * 1000, "ཆུ", "--json")
    assert json.loads(outcome.out.splitlines()[0])["truncated"] > 0
    assert (
        "1 of 2 texts were cut" in outcome.err and "1 of 2 texts hold characters with no glyph" in outcome.err
    )


def test_pairs_of_texts(toy, tmp_path, cli):
    rows = [line.split("\t") for line in (toy.topics / "train.tsv").read_text().splitlines()]
    table = tmp_path / "pairs.csv"
    table.write_text(
        "premise,hypothesis,label\n" + "".join(f"the old,{text},{label}\n" for label, text in rows)
    )
    assert pixlm.finetune(toy.units, table, tmp_path / "run", steps=10)["macro_f1"] == 100
    assert cli("predict", tmp_path / "run", "--pair", "the old\tflame and smoke").out.startswith("fire\t")


def test_a_mix_has_budgets_and_a_held_out_loss_for_each_corpus(toy, tmp_path, cli):
    other = tmp_path / "other.jsonl"
    other.write_text("".join(json.dumps({"text": f"line {number}"}) + "\n" for number in range(900)))
    options = "--from", toy.pixel, "--blocks", 5, "--blocks", 2, "--epochs", 1, "--json"
    results = cli("adapt", toy.corpus, other, *options, "--out", tmp_path / "run").json
    assert [corpus["train_blocks"] for corpus in results["corpora"]] == [5, 2]
    assert results["pretraining"]["best"].keys() >= {"loss/corpus.txt", "loss/other.jsonl"}


def test_a_list_of_file_names_means_the_files(toy, tmp_path):
    results = pixlm.adapt([str(toy.corpus)], tmp_path, start=toy.units, fonts=toy.font, steps=0)
    assert results["corpora"][0]["lines"] == 800


def test_a_prepared_corpus_trains_like_its_text(toy, tmp_path):
    pixlm.prepare(toy.corpus, tmp_path / "prepared", fonts=[toy.font], layout="aligned")
    losses = [
        pixlm.adapt(source, tmp_path / name, start=toy.units, steps=2)["pretraining"]["best"]["loss"]
        for name, source in {"a": tmp_path / "prepared", "b": tmp_path / "prepared" / "text.txt"}.items()
    ]
    assert losses[0] == losses[1]


def test_only_pretraining_changes_the_geometry(toy, tmp_path, cli):
    font = next(font for font in pixlm.Renderer().fonts if "Tibetan" in font.name)
    options = {"start": toy.pixel, "fonts": [font, toy.font], "steps": 1}
    results = pixlm.adapt(
        sample_texts("bo_Tibt"), tmp_path / "fit", task=toy.topics, finetuning={"steps": 1}, **options
    )
    pixlm.adapt(sample_texts("bo_Tibt"), tmp_path / "plain", fit=False, **options)
    fitted, plain = (pixlm.load(tmp_path / name).network.renderer for name in ("fit", "plain"))
    assert fitted.font_size == results["fit"]["font_size"] < plain.font_size == 8
    assert "size:8|" in results["before"]["test"]["signature"]


def test_a_unit_model_notices_that_its_text_draws_otherwise(run, tmp_path):
    moved = shutil.copytree(run / "task", tmp_path / "moved")
    config = json.loads((moved / "config.json").read_text())
    config["probe_hashes"] = [value + 1 for value in config["probe_hashes"]]
    (moved / "config.json").write_text(json.dumps(config))
    with pytest.raises(pixlm.PixlmError, match="another version of uharfbuzz"):
        pixlm.load(moved)


def test_mistakes_get_one_message_and_leave_nothing(toy, run, tmp_path, cli, monkeypatch):
    import huggingface_hub

    def unreachable(*_, **__):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "snapshot_download", unreachable)
    (tmp_path / "empty.txt").write_text("\n")
    (tmp_path / "latin1.txt").write_bytes("café\n".encode("latin-1"))
    (tmp_path / "short.txt").write_text("hello")
    (tmp_path / "tibetan.txt").write_text("\n".join(sample_texts("bo_Tibt")))
    mismatched = shutil.copytree(toy.pixel, tmp_path / "mismatched")
    stored = load_file(mismatched / "model.safetensors")
    save_file({name: stored[name] for name in stored if "cls" not in name}, mismatched / "model.safetensors")
    damaged = shutil.copytree(toy.units, tmp_path / "damaged")
    (damaged / "model.safetensors").write_bytes(b"cut short")
    small = "--from", toy.units
    for message, arguments in {
        "absent.txt": (tmp_path / "absent.txt", *small),
        "empty.txt": (tmp_path / "empty.txt", *small),
        "UTF-8": (tmp_path / "latin1.txt", *small),
        "too few": (tmp_path / "short.txt", *small),
        "no glyph": (tmp_path / "tibetan.txt", *small),
        "font": (toy.corpus, "--font", toy.corpus),
        "could not be fetched": (toy.corpus, "--from", "nobody/nothing"),
        "cls_token is missing": (toy.corpus, "--from", mismatched),
        "damaged": (toy.corpus, "--from", damaged),
        "is fine-tuned": (toy.corpus, "--from", run / "task"),
        "no model at": (toy.corpus, "--from", "unit"),
        "wieght_decay: no such setting": (toy.corpus, *small, "--set", "wieght_decay=0"),
        "fine-tuning only": (toy.corpus, *small, "--set", "max_length=16"),
        "no task": (toy.corpus, *small, "--ignore-label", "O"),
        "no device": (toy.corpus, *small, "--device", "tpu"),
        "absent.tsv": (toy.corpus, *small, "--task", tmp_path / "absent.tsv"),
    }.items():
        outcome = cli("adapt", *arguments, "--out", tmp_path / "out")
        assert outcome.code == 1 and outcome.err.count("error: ") == 1, message
        assert message in outcome.err.split("error: ")[1]
        assert not (tmp_path / "out").exists()
    assert "no task head" in cli("predict", run / "model", "text").err
    assert "is a tagging task" in cli("evaluate", run, "--task", toy.tags).err


def test_a_folder_is_replaced_only_when_asked_and_only_pixlms_part(toy, run, tmp_path, cli):
    out = shutil.copytree(run, tmp_path / "run")
    (out / "notes.txt").write_text("mine")
    again = "adapt", toy.corpus, "--steps", 1, "--out"
    assert "finished run" in cli(*again, out).err
    assert "would delete the input" in cli(*again, out, "--from", out / "model", "--overwrite").err
    assert "other than a pixlm run" in cli(*again, tmp_path, "--overwrite").err
    (tmp_path / "run.json").write_text('{"mine": 1}')
    assert "other than a pixlm run" in cli(*again, tmp_path, "--overwrite").err
    (out / "results.json").unlink()
    assert "finished run" in cli(*again, out).err
    assert (out / "task").exists()
    assert cli(*again, out, "--from", toy.units, "--overwrite").code == 0
    assert (out / "notes.txt").read_text() == "mine" and not (out / "task").exists()


def test_labels_stay_text_in_the_report(toy, tmp_path):
    table = tmp_path / "table.tsv"
    table.write_text((toy.topics / "train.tsv").read_text().replace("water\t", "<script>\t"))
    pixlm.finetune(toy.units, table, tmp_path / "run", steps=1)
    page = (tmp_path / "run" / "report.html").read_text()
    assert "&lt;script&gt;" in page and "<script>" not in page


def test_the_demo_does_every_step(tmp_path):
    results = pixlm.demo(tmp_path, steps=5, finetuning={"epochs": 2})
    assert results["evaluation"]["macro_f1"] == results["macro_f1"] > 60
    assert "toy-sized" in (tmp_path / "report.html").read_text()
    tested = {line.split("\t")[1] for line in (tmp_path / "data/names/test.tsv").read_text().splitlines()}
    trained = {line.split("\t")[1] for line in (tmp_path / "data/names/train.tsv").read_text().splitlines()}
    assert not (tested - trained) & set((tmp_path / "data/corpus.txt").read_text().splitlines())
