"""What release 0.2.0 stored still opens whole, and gives the answers that it gave then."""

import json
import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import pixlm
from pixlm.corpus.store import open_corpus
from pixlm.families.units.storage import read_weights
from pixlm.nn.weight_files import ModelFiles

TASK_MODELS = ["units-run", "units-tagger", "tiny-classifier", "dualgpt", "glyph"]
CHECKPOINTS = ["units-run/model", "units-run/task", *TASK_MODELS[1:]]


@pytest.fixture(scope="module")
def released(shared):
    return shared / "released" / "0.2.0"


@pytest.fixture(scope="module")
def expected(released):
    return json.loads((released / "expected.json").read_text("utf-8"))


def test_everything_stored_is_tested_here(released, expected):
    assert {path.name for path in released.iterdir()} == {*TASK_MODELS, "corpus", "expected.json"}
    assert expected.keys() == {*TASK_MODELS, "units-run/model"}


@pytest.mark.parametrize("name", TASK_MODELS)
def test_predictions_are_the_same(released, expected, name):
    predictions = pixlm.load(released / name, device="cpu").predict(expected[name]["inputs"])
    for now, then in zip(predictions, expected[name]["predictions"], strict=True):
        # A later release may add keys.
        for key, value in then.items():
            assert now[key] == (pytest.approx(value, abs=1e-4) if key == "scores" else value)


def test_embeddings_are_the_same(released, expected):
    then = expected["units-run/model"]
    now = pixlm.load(released / "units-run/model", device="cpu").embed(then["inputs"])
    np.testing.assert_allclose(now, then["embeddings"], atol=1e-4)


@pytest.mark.parametrize("name", CHECKPOINTS)
def test_every_weight_is_loaded(released, tmp_path, name):
    pixlm.load(released / name, device="cpu").network.write_files(tmp_path)
    now = read_weights(ModelFiles(name, tmp_path, {}))
    then = load_file(released / name / "model.safetensors")
    torch.testing.assert_close(now, then, atol=0, rtol=0)


def test_the_corpus_trains_the_stored_model_further(released, tmp_path):
    results = pixlm.adapt(released / "corpus", tmp_path, start=released / "units-run/model", steps=1)
    assert (results["corpora"][0]["lines"], results["corpora"][0]["characters"]) == (81, 5382)


def test_the_corpus_opens_with_its_stored_blocks(released):
    corpus = open_corpus(released / "corpus")
    stored = json.loads((released / "corpus/corpus.json").read_text("utf-8"))
    assert corpus.summary.items() <= stored.items() and len(corpus) == 6
    text = (released / "corpus/text.txt").read_text("utf-8")
    assert "".join("".join(corpus[number] for number in range(6)).split()) == "".join(text.split())


def test_the_run_is_known_as_finished(released, tmp_path):
    run = shutil.copytree(released / "units-run", tmp_path / "run")
    with pytest.raises(pixlm.PixlmError, match="finished run"):
        pixlm.adapt(released / "corpus", run, steps=1)
