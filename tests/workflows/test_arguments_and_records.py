"""What a run records of its arguments, and which text its pre-training leaves out."""

import errno
import json
import logging
import os
from pathlib import Path

import pytest
import transformers

import pixlm
from pixlm import PixlmError
from pixlm.studies.plan import plan_study
from pixlm.studies.recipe import read_recipe
from pixlm.text.aksara import open_script
from pixlm.text.tokenizer import make_tokenizer
from pixlm.train.loop import Trainer
from pixlm.workflows.study_jobs import resolve_arguments

DUALGPT = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "max_tokens": 16}
GLYPH = {"encoder_width": 8, "adapter_size": 16, "sequence_length": 8}
WORDS = ["sega", "wong", "pasar", "tuku", "bali"]
write = open_script("javanese").to_script


@pytest.fixture(scope="module")
def javanese():
    return next(font for font in pixlm.Renderer().fonts if "Javanese" in font.name)


@pytest.fixture
def pairs(tmp_path):
    lines = [f"{first} {second}" for first in WORDS for second in WORDS]
    (tmp_path / "pairs.tsv").write_text("".join(f"{line}\t{write(line)}\n" for line in lines), "utf-8")
    return tmp_path / "pairs.tsv"


def interrupted(monkeypatch, command, *arguments, **options):
    """Leave an unfinished run that has made some progress."""

    def stop(trainer, title):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "run", stop)
        command(*arguments, **options)
    (arguments[-1] / "unfinished" / "progress").touch()


def holding(run, folder):
    """The files of a run that name a folder."""
    return [
        path.name for path in run.rglob("*") if path.is_file() and folder.name.encode() in path.read_bytes()
    ]


def test_a_run_does_not_name_the_folder_of_its_decoder(toy, tmp_path):
    sizes = {"n_embd": 16, "n_layer": 1, "n_head": 2, "vocab_size": 9}
    transformers.GPT2LMHeadModel(transformers.GPT2Config(**sizes)).save_pretrained(tmp_path / "decoder")
    settings = {"model_settings": GLYPH | {"decoder": tmp_path / "decoder"}, "fonts": toy.font, "steps": 1}
    pixlm.adapt(toy.corpus, tmp_path / "run", start="glyph-tiny", **settings)
    assert json.loads((tmp_path / "run" / "run.json").read_text())["model"]["decoder"] == "decoder"
    assert holding(tmp_path / "run", tmp_path) == []


def test_a_run_resumes_only_with_its_own_tokenizer(pairs, javanese, tmp_path, monkeypatch):
    (tmp_path / "tokens").mkdir()
    make_tokenizer("characters", WORDS).save(tmp_path / "tokens")
    arguments = "dualgpt-tiny", pairs, tmp_path / "run"
    options = {"fonts": str(javanese), "fit": False, "steps": 1, "folds": 1}
    named = DUALGPT | {"tokenizer": tmp_path / "tokens"}
    interrupted(monkeypatch, pixlm.finetune, *arguments, model_settings=named, **options)
    with pytest.raises(PixlmError, match="differs from this one in: model"):
        pixlm.finetune(*arguments, model_settings=DUALGPT, **options)
    pixlm.finetune(*arguments, model_settings=named, **options)
    assert holding(tmp_path / "run", tmp_path) == []


def test_a_run_resumes_only_with_its_own_held_out_text(toy, tmp_path, monkeypatch):
    options = {"start": toy.pixel, "fit": False, "steps": 1}
    interrupted(monkeypatch, pixlm.adapt, toy.corpus, tmp_path, split_seed=5, **options)
    with pytest.raises(PixlmError, match="differs from this one in: split seed"):
        pixlm.adapt(toy.corpus, tmp_path, **options)


def test_a_glyph_model_leaves_out_what_is_held_out(toy, tmp_path):
    held = "nobody may train on this line"
    lines = [*toy.corpus.read_text().splitlines(), held]
    options = {"start": "glyph-tiny", "model_settings": GLYPH, "fonts": [toy.font], "dry_run": True}
    (corpus,) = pixlm.adapt(lines, tmp_path, hold_out=held, **options)["corpora"]
    assert (corpus["in_task"], corpus["lines"]) == (1, len(lines) - 1)


@pytest.mark.parametrize(("others", "in_task", "one_split"), [(0, 6, True), (5, 6, True), (100, 60, False)])
def test_folds_give_way_to_a_corpus_that_is_the_tasks_text(toy, tmp_path, caplog, others, in_task, one_split):
    caplog.set_level(logging.INFO, "pixlm")
    texts = list(dict.fromkeys(toy.corpus.read_text().splitlines()))
    rows = [{"label": "ab"[number % 2], "text": text} for number, text in enumerate(texts[:60])]
    options = {"start": toy.pixel, "fit": False, "dry_run": True}
    (corpus,) = pixlm.adapt(texts[: 60 + others], tmp_path, task=rows, **options)["corpora"]
    assert ("one split is drawn" in caplog.text) == one_split
    assert in_task <= corpus["in_task"] <= 3 * in_task


@pytest.mark.skipif(not Path("/dev/fd").is_dir(), reason="needs pipes with names")
def test_a_corpus_from_a_pipe_is_read_once_and_keeps_the_folds(toy, tmp_path):
    texts = list(dict.fromkeys(toy.corpus.read_text().splitlines()))
    rows = [{"label": "ab"[number % 2], "text": text} for number, text in enumerate(texts[:60])]
    reading, writing = os.pipe()
    os.write(writing, "\n".join(texts[:110]).encode())
    os.close(writing)
    with os.fdopen(reading):
        results = pixlm.adapt(
            f"/dev/fd/{reading}", tmp_path, task=rows, start=toy.pixel, fit=False, dry_run=True
        )
    assert results["corpora"][0]["in_task"] >= 60


def test_corpora_whose_paths_differ_only_at_the_root_are_both_read(toy, tmp_path, monkeypatch):
    relative = toy.corpus.relative_to(toy.corpus.anchor)
    (tmp_path / relative).parent.mkdir(parents=True)
    (tmp_path / relative).write_text(toy.corpus.read_text().upper())
    monkeypatch.chdir(tmp_path)
    results = pixlm.adapt([toy.corpus, relative], "run", start=toy.pixel, fit=False, dry_run=True)
    assert len(results["corpora"]) == 2


def test_an_evaluation_records_the_seed_of_its_split(toy, tmp_path):
    pixlm.finetune(toy.pixel, toy.topics, tmp_path / "run", steps=0, seed=3, fit=False, ignore_labels="fire")
    pixlm.evaluate(tmp_path / "run", toy.topics, tmp_path / "scores")
    results = json.loads((tmp_path / "scores" / "results.json").read_text())
    assert (results["seed"], results["ignored_labels"]) == (3, ["fire"])


def test_a_loaded_model_is_refused_where_a_name_is_needed(toy, tmp_path):
    with pytest.raises(PixlmError, match=r"model\.save"):
        pixlm.finetune(pixlm.load(toy.pixel), toy.topics, tmp_path)


def test_a_study_keeps_a_readers_test_lines_out_of_its_latin_corpus(javanese, tmp_path):
    lines = [f"{first} pak lurah mangan {second} ing pawone bapak" for first in WORDS for second in WORDS]
    (tmp_path / "latin.txt").write_text("".join(f"{line}\n" for line in lines))
    (tmp_path / "scans").mkdir()
    for split, part in {"train": lines[:3], "dev": lines[3:4], "test": lines[4:6]}.items():
        rows = [(f"{split}{number}.png", write(line)) for number, line in enumerate(part)]
        for name, text in rows:
            (tmp_path / "scans" / name).write_bytes(pixlm.Renderer([javanese])(text).png())
        (tmp_path / "scans" / f"{split}.tsv").write_text("".join(f"{a}\t{b}\n" for a, b in rows), "utf-8")
    (tmp_path / "recipe.toml").write_text(
        f"start = 'reader'\nmodel.script = 'javanese'\nfonts = '{javanese}'\n"
        "pretraining.held_out_blocks = 0\n"
        "corpora.latin = 'latin.txt'\ntasks.scans.path = 'scans'\nconditions.one.corpora.latin = 'all'\n"
    )
    (job, *_), _ = plan_study(read_recipe(tmp_path / "recipe.toml"), tmp_path, tmp_path, resolve_arguments)
    assert sorted(job.arguments["hold_out"]) == sorted(map(write, lines[3:6]))
    assert pixlm.adapt(out=job.folder, dry_run=True, **job.arguments)["corpora"][0]["in_task"] >= 3


def test_a_download_onto_a_full_disk_is_not_blamed_on_the_connection(monkeypatch):
    def full(*arguments, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("huggingface_hub.snapshot_download", full)
    with pytest.raises(PixlmError, match="no room to download someone/model"):
        pixlm.load("someone/model")
