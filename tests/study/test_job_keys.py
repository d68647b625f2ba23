"""Which changes give a job a new folder, and which do not."""

import json
from pathlib import Path

import pytest

import pixlm
from pixlm.families import base
from pixlm.families.units import family as units

RECIPE = """
seeds = [1]
corpora.text = "corpus.txt"
tasks.task.path = "task"
tasks.pairs.path = "pairs.tsv"
tasks.geometry.analyze = {{ {analyze} }}
[conditions.only]
{condition}
"""
UNITS = 'corpora.text = "all"\nscore_on = "task"\n'
GLYPH = 'corpora.text = "all"\nscore_on = "geometry"\nstart = "glyph-tiny"\n'
VLM = 'score_on = "pairs"\nvlm.model = "a"\n'


@pytest.fixture
def data(tmp_path):
    (tmp_path / "corpus.txt").write_text("some text\n")
    (tmp_path / "pairs.tsv").write_text("latin\tscript\nhana\tꦲꦤ\n", "utf-8")
    (tmp_path / "task").mkdir()
    for split in ("train", "dev", "test"):
        (tmp_path / "task" / f"{split}.tsv").write_text("text\tlabel\nriver\twater\nflame\tfire\n")
    return tmp_path


def folders(data, recipe):
    (data / "recipe.toml").write_text(recipe)
    return [
        Path(job["folder"]) for job in pixlm.study(data / "recipe.toml", data / "out", dry_run=True)["jobs"]
    ]


def planned(data, condition, analyze=""):
    return folders(data, RECIPE.format(condition=condition, analyze=analyze))


@pytest.mark.parametrize(
    ("condition", "setting", "default", "other"),
    [
        (UNITS, "pretraining.learning_rate", "4e-3", "1e-3"),
        (UNITS, "pretraining.optimizer", '"adamw"', '"muon"'),
        (UNITS, "finetuning.batch_size", "32", "8"),
        (UNITS, "model.num_hidden_layers", None, "7"),
        (UNITS, "layout", '"aligned"', '"continuous"'),
        (VLM, "vlm.temperature", "0.4", "0"),
    ],
)
def test_a_default_that_is_spelled_out_is_the_same_job(data, condition, setting, default, other):
    default = default or pixlm.families.preset_family("units").presets["units"].num_hidden_layers
    plain = planned(data, condition)
    assert planned(data, f"{condition}{setting} = {default}") == plain
    assert planned(data, f"{condition}{setting} = {other}")[-1] != plain[-1]


def test_an_analysis_has_defaults_too(data):
    assert planned(data, GLYPH) == planned(data, GLYPH, "cases = 1000") != planned(data, GLYPH, "cases = 8")


def test_a_changed_default_repeats_only_the_jobs_that_it_reaches(data, monkeypatch):
    adapt, finetune = planned(data, UNITS)
    monkeypatch.setitem(units._TRAINING["classification"], "batch_size", 7)
    now = planned(data, UNITS)
    assert now[0] == adapt and now[1] != finetune


def test_the_jobs_of_0_2_0_are_found_unless_their_defaults_have_changed(data, monkeypatch):
    """These are the folders that 0.2.0 gave. A hub model is known by name, so they depend on no font."""
    recipe = (
        'start = "owner/model"\nseeds = [1]\npretraining.epochs = 2\ncorpora.text = "corpus.txt"\n'
        'tasks.task.path = "task"\n[conditions]\nplain = {}\nadapted.corpora.text = 10\n'
    )
    old = [
        data / "out" / name
        for name in ("finetune/2cb386028742", "adapt/0e8ef480dd60", "finetune/a66f848fb3dc")
    ]
    assert not set(folders(data, recipe)) & set(old)
    pretraining = {"epochs": 2.0, "learning_rate": 1.875e-5, "schedule": "cosine", "warmup_share": 0.05}
    finetuning = {"epochs": 15.0, "learning_rate": 3e-5, "warmup_steps": 100, "weight_decay": 0.0}
    finetuning |= {"max_length": 256, "patience": 20}
    records = {
        "adapt": {"pre-training settings": pretraining},
        "finetune": {"fine-tuning settings": finetuning},
    }
    for folder in old:
        folder.mkdir(parents=True)
        record = {"pixlm_run_format": 1, **records[folder.parent.name]}
        (folder / "run.json").write_text(json.dumps(record))
    (data / "out/study.json").write_text("{}")
    assert folders(data, recipe) == old

    monkeypatch.setitem(base._PUBLISHED["pretraining"], "optimizer", "muon")
    assert [folder in old for folder in folders(data, recipe)] == [True, False, False]
