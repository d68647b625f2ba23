"""Paper 2's kind of study: one fine-tuning is scored on several tasks, beside a VLM."""

import json
import random

import pytest
import sacrebleu

import pixlm
from pixlm.studies.plan import plan_study
from pixlm.studies.recipe import read_recipe
from pixlm.text.aksara import open_script
from pixlm.text.tokenizer import make_tokenizer
from pixlm.workflows.study_jobs import resolve_arguments

RECIPE = """
start = "dualgpt-tiny"
seeds = [1]
model = { hidden_size = 16, intermediate_size = 16, num_hidden_layers = 1, max_tokens = 32 }
pretraining.steps = 1
finetuning.steps = 1
corpora.jav = "javanese"
tasks.Javanese.path = "javanese"
tasks.Balinese.path = "balinese.tsv"

[conditions.mono]
corpora.jav = "all"
finetune_on = "Javanese"
score_on = ["Javanese", "Balinese"]
versus.tokenizer = "characters"
grid.model.tokenizer = ["characters", "grapheme"]

[conditions]
joint = { finetune_on = ["Javanese", "Balinese"], model.tokenizer = "characters" }
VLM = { vlm = { model = "stand-in", shots = 2, retries = 0 }, score_on = "Javanese" }

[tables.transfer]
title = "Transfer"
scores = ["chrf", "wer", "against_decoded_ids.chrf"]
across = []
"""


def pairs(script, seeds):
    syllables = ["na", "ca", "ra", "ki", "du", "tang"]
    lines = [" ".join("".join(rng.sample(syllables, 2)) for _ in "abc") for rng in map(random.Random, seeds)]
    return "latin\tscript\n" + "".join(f"{line}\t{open_script(script).to_script(line)}\n" for line in lines)


@pytest.fixture
def recipe(tmp_path):
    (tmp_path / "javanese").mkdir()
    for split, seeds in {"train": range(40), "dev": range(40, 44), "test": range(44, 50)}.items():
        (tmp_path / "javanese" / f"{split}.tsv").write_text(pairs("javanese", seeds), encoding="utf-8")
    (tmp_path / "balinese.tsv").write_text(pairs("balinese", range(100, 130)), encoding="utf-8")
    (tmp_path / "recipe.toml").write_text(RECIPE)
    return tmp_path / "recipe.toml"


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def jobs(recipe):
    return plan_study(read_recipe(recipe), recipe.parent, recipe.with_name("out"), resolve_arguments)[0]


def test_monolingual_zero_shot_and_joint_cells(recipe, tmp_path):
    out = tmp_path / "out"
    results = pixlm.study(recipe, out, only=["mono", "joint"])
    assert not results["failures"]
    assert [len(list((out / name).iterdir())) for name in ("adapt", "finetune", "evaluate")] == [2, 3, 4]
    cells = results["conditions"]
    for cell in (cell for row in cells.values() for cell in row.values()):
        answers = json.loads((out / cell["runs"][0]["folder"] / "predictions.json").read_text("utf-8"))
        chrf = sacrebleu.corpus_chrf(answers["predicted"], [answers["gold"]], word_order=2)
        assert (cell["metric"], cell["mean"]) == ("chrf", pytest.approx(chrf.score))

    grapheme, characters = (cells[f"mono, tokenizer {name}"] for name in ("grapheme", "characters"))
    difference = grapheme["Balinese"]["mean"] - characters["Balinese"]["mean"]
    assert grapheme["Balinese"]["paired"]["difference"] == pytest.approx(difference)
    # A lone file is scored whole by a model that never saw it, and else on its test rows alone.
    assert [row["Balinese"]["scores"]["items"]["mean"] for row in (grapheme, cells["joint"])] == [30, 3]
    assert "paired" not in cells["joint"]["Balinese"]
    pretraining = json.loads(
        (out / results["pretrainings"]["mono, tokenizer grapheme"]["folder"] / "results.json").read_text(
            "utf-8"
        )
    )
    assert pretraining["corpora"][0]["lines"] == 40

    header, _, *rows = (out / "tables" / "transfer.md").read_text("utf-8").splitlines()
    assert header == "| Condition | Task | chrF++ | WER | chrF++ against decoded ids |"
    assert f"| joint | Balinese | {cells['joint']['Balinese']['mean']:.2f} | " in rows[5]
    assert rows[6] == "| VLM | Javanese | – | – | – |"


def test_a_vlm_is_finished_once_all_its_calls_are(recipe, tmp_path, server):
    out = tmp_path / "out"
    with pytest.raises(pixlm.PixlmError, match="--endpoint"):
        pixlm.study(recipe, out)
    assert not out.exists()

    edit(recipe, "seeds = [1]", f'seeds = [1]\nendpoint = "{server.url}?key=secret-0123456789"')
    server.behave = lambda image, *_: server.error(500) if image == next(iter(server.tries)) else "naca raki"
    first = pixlm.study(recipe, out, only="VLM")
    assert "1 of its calls failed" in first["failures"][0]["reason"] and not first["conditions"]["VLM"]
    assert not any(b"secret-" in path.read_bytes() for path in out.rglob("*") if path.is_file())

    server.behave = lambda *_: "naca raki"
    cell = pixlm.study(recipe, out, only="VLM", endpoint=server.url)["conditions"]["VLM"]["Javanese"]
    gold = [line.split("\t")[0] for line in pairs("javanese", range(44, 50)).splitlines()[1:]]
    assert cell["mean"] == pytest.approx(sacrebleu.corpus_chrf(["naca raki"] * 6, [gold], word_order=2).score)
    assert len(server.bodies) == 6 + 1


def test_scoring_another_task_trains_nothing_again(recipe):
    with_both = {job.folder for job in jobs(recipe) if job.command != "evaluate"}
    edit(recipe, 'score_on = ["Javanese", "Balinese"]', "")
    assert {job.folder for job in jobs(recipe) if job.command != "evaluate"} == with_both


def test_a_tokenizer_folder_is_found_under_the_data_and_known_by_content(recipe, tmp_path):
    edit(recipe, 'model.tokenizer = "characters"', 'model.tokenizer = "mine/v1"')
    folders = []
    for text in ("na ca", "ra ki"):
        (tmp_path / "mine" / "v1").mkdir(parents=True, exist_ok=True)
        make_tokenizer("characters", [text]).save(tmp_path / "mine" / "v1")
        (job,) = (job for job in jobs(recipe) if job.title == "joint, Javanese + Balinese, seed 1")
        assert job.arguments["model_settings"]["tokenizer"] == str(tmp_path / "mine" / "v1")
        folders.append(job.folder)
    assert folders[0] != folders[1]


def test_test_items_in_a_corpus_stay_out_of_pretraining(recipe):
    assert not any("hold_out" in job.arguments for job in jobs(recipe))
    edit(recipe, 'corpora.jav = "javanese"', 'corpora.jav = ["javanese/train.tsv", "javanese/test.tsv"]')
    job = next(job for job in jobs(recipe) if job.command == "adapt")
    (corpus,) = pixlm.adapt(out=job.folder, dry_run=True, **job.arguments)["corpora"]
    assert corpus["in_task"] == 6


def test_test_items_of_a_classification_task_stay_out_of_pretraining(toy, tmp_path):
    tested = [line.split("\t")[1] for line in (toy.topics / "test.tsv").read_text().splitlines()]
    other = [f"Line {number} is about nothing at all." for number in range(400)]
    (tmp_path / "corpus.txt").write_text("\n".join(other + tested[:3]))
    (tmp_path / "recipe.toml").write_text(
        f"start = '{toy.units}'\nfit = false\ncorpora.mine = 'corpus.txt'\n"
        f"tasks.topics.path = '{toy.topics}'\n"
        "conditions.adapted.corpora.mine = 'all'\n"
    )
    job = jobs(tmp_path / "recipe.toml")[0]
    (corpus,) = pixlm.adapt(out=job.folder, dry_run=True, **job.arguments)["corpora"]
    assert (corpus["in_task"], corpus["lines"]) == (3, 400)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"grapheme"]', '"graphemes"]', "no tokenizer 'graphemes'"),
        ('"grapheme"]', '"characters"]', "a value twice"),
        ("grid.model.tokenizer", "grid.tokenizer", r"Write grid\.model\.tokenizer"),
        (
            'versus.tokenizer = "characters"',
            'versus.tokenizer = "bpe"',
            "'mono, tokenizer bpe' is not defined",
        ),
        ("hidden_size = 16,", 'script = "lampung.toml",', "neither a built-in script nor a file"),
        ("across = []", 'across = "tokeniser"', "did you mean 'tokenizer'"),
        ("retries = 0", "retrys = 0", "unexpected keyword argument 'retrys'"),
        ("retries = 0", "retries = -1", "retries"),
    ],
)
def test_a_mistake_is_named_before_any_work(recipe, tmp_path, old, new, message):
    edit(recipe, old, new)
    with pytest.raises(pixlm.PixlmError, match=message):
        pixlm.study(recipe, tmp_path / "out", dry_run=True)
