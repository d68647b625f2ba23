"""Paper 3's kind of study: pre-training is the experiment."""

import json
import shutil

import numpy as np
import pytest
from scipy.stats import ttest_rel

import pixlm

RECIPE = """
start = "glyph-tiny"
seeds = [1, 2]
model = { hidden_size = 16, num_hidden_layers = 1, encoder_width = 8, adapter_size = 8, sequence_length = 8 }
# Rounding in bfloat16 can make the two seeds gain exactly alike, which leaves no t-test.
pretraining = { steps = 6, batch_size = 8, held_out_blocks = 16, dev_samples = [16], precision = "float32" }
corpora.text = "corpus.txt"
tasks.exam.path = "exam.csv"
tasks.geometry.analyze = { text = "corpus.txt", cases = 8 }

[conditions]
index = { corpora.text = "all", model.input = "index", score_on = "exam" }
"འབྲུག" = { corpora.text = "all", score_on = "exam" }
analysed = { corpora.text = "all", score_on = "geometry", seeds = 1 }

[conditions.size]
corpora.text = "all"
seeds = [1]
score_on = []
grid.model = { crop = [1, 0.5], resolution = [4, 6] }

[tables]
pivot = { title = "Pivot", conditions = ["size", "index"], tasks = "pretraining", across = "resolution" }
early.title = "Early"
early.conditions = "index"
early.scores = { Size = "cost.parameters", Early = "perplexity@16" }
geometry = { title = "Geometry", conditions = "analysed", tasks = "geometry" }

[figures]
curves = { title = "Curves", conditions = ["index", "འབྲུག"], x = "samples", score = "perplexity" }
"""
QUESTIONS = "question,A,B,answer\n" + "".join(f"the old {n},river,smoke,{'AB'[n % 2]}\n" for n in range(9))


@pytest.fixture(scope="module")
def out(toy, tmp_path_factory):
    folder = tmp_path_factory.mktemp("hot_start")
    shutil.copy(toy.corpus, folder)
    (folder / "exam.csv").write_text(QUESTIONS)
    (folder / "recipe.toml").write_text(f"fonts = {json.dumps(str(toy.font))}{RECIPE}", encoding="utf-8")
    assert not pixlm.study(folder / "recipe.toml", folder / "out")["failures"]
    return folder / "out"


def read(folder):
    return json.loads((folder / "results.json").read_text(encoding="utf-8"))


def runs(out, condition, task="pretraining"):
    return [read(out / run["folder"]) for run in read(out)["conditions"][condition][task]["runs"]]


def table(out, name):
    header, _, *rows = (
        line[2:-2].split(" | ") for line in (out / "tables" / f"{name}.md").read_text().splitlines()
    )
    return {row[0]: dict(zip(header[1:], row[1:], strict=True)) for row in rows}


def spread(values):
    return f"{np.mean(values):.2f} ± {np.std(values, ddof=1):.2f}"


def test_each_seed_pretrains_and_equal_pretrainings_are_shared(out):
    assert [run["seed"] for run in runs(out, "index")] == [1, 2]
    assert runs(out, "analysed") == runs(out, "འབྲུག")[:1]
    assert len(list((out / "adapt").iterdir())) == 2 + 2 + 4


def test_a_grid_pivots(out):
    pivot = table(out, "pivot")
    assert list(pivot) == ["size, crop 1", "size, crop 0.5", "index", "unigram", "bigram"]
    (run,) = runs(out, "size, crop 0.5, resolution 6")
    assert (run["model"]["crop"], run["model"]["resolution"], run["model"]["hidden_size"]) == (0.5, 6, 16)
    assert pivot["size, crop 0.5"]["resolution 6, Accuracy"] == f"{run['test']['accuracy']:.2f}"
    assert set(pivot["index"].values()) == {spread([run["test"]["accuracy"] for run in runs(out, "index")])}


def test_columns_reach_the_cost_the_curve_and_the_analysis(out):
    index = runs(out, "index")
    early = [next(p for p in run["pretraining"]["dev_curve"] if p["samples"] == 16) for run in index]
    assert table(out, "early")["index"] == {
        "Size": f"{index[0]['cost']['parameters']:,}",
        "Early": spread([point["perplexity"] for point in early]),
    }
    (analysis,) = runs(out, "analysed", "geometry")
    assert len(table(out, "geometry")["analysed"]) == len(analysis["summary"]) > 0


def test_curves_are_means_over_seeds(out):
    curves = [
        [point["perplexity"] for point in run["pretraining"]["dev_curve"]] for run in runs(out, "index")
    ]
    curve = read(out)["conditions"]["index"]["pretraining"]["curve"]
    assert curve["perplexity"]["mean"] == pytest.approx(np.mean(curves, axis=0))
    assert curve["perplexity"]["deviation"] == pytest.approx(np.std(curves, axis=0, ddof=1))


def test_paired_tests_are_over_seeds_or_questions(out):
    cells = read(out)["conditions"]["འབྲུག"]
    expected = ttest_rel(*([run["test"]["accuracy"] for run in runs(out, name)] for name in ("འབྲུག", "index")))
    assert cells["pretraining"]["paired"]["p_value"] == pytest.approx(expected.pvalue)
    assert cells["pretraining"]["paired"]["interval"] == pytest.approx(expected.confidence_interval())
    visual, index = (
        np.mean([run["accuracy"] for run in runs(out, name, "exam")]) for name in ("འབྲུག", "index")
    )
    assert cells["exam"]["paired"]["difference"] == pytest.approx(visual - index)
    assert read(out)["baselines"]["chance"]["exam"]["mean"] == 50
