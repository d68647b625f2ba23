"""A new task and a new family are each one file and one table row, and work with every command."""

from pathlib import Path

import numpy as np
import pytest
import torch

import pixlm
from pixlm.checkpoint import load_checkpoint
from pixlm.families import FAMILIES
from pixlm.tasks import TASKS, get_task
from pixlm.train.loop import Trainer

WATER, FIRE = "river near the quiet lake", "smoke under a old flame"


@pytest.fixture(autouse=True)
def rows(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent)
    monkeypatch.setitem(TASKS, "rating", "toy_task:Rating")
    monkeypatch.setitem(FAMILIES, "ink", "toy_family:InkFamily")


@pytest.fixture(scope="module")
def ratings(toy, tmp_path_factory):
    """Texts about water are rated 1, and those about fire 5."""
    folder = tmp_path_factory.mktemp("ratings")
    for path in toy.topics.iterdir():
        rated = path.read_text().replace("water\t", "1\t").replace("fire\t", "5\t")
        (folder / path.name).write_text("label\ttext\n" + rated)
    return folder


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    from transformers import BertConfig, BertModel, BertTokenizer

    folder = tmp_path_factory.mktemp("bert")
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WATER.split(), *FIRE.split()]
    BertTokenizer(vocab={word: number for number, word in enumerate(words)}).save_pretrained(folder)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    BertModel(BertConfig(vocab_size=len(words), **sizes)).save_pretrained(folder)
    return folder


def test_the_new_family_adapts_learns_the_new_task_and_is_used(toy, ratings, tmp_path, cli):
    given = {"task": ratings, "kind": "rating", "finetuning": {"steps": 60}, "fonts": [toy.font]}
    results = pixlm.adapt(toy.corpus, tmp_path, start="ink-tiny", steps=5, **given)
    assert (results["task"]["kind"], results["metric"]) == ("rating", "mae")
    assert results["mae"] < 1 < results["baselines"]["mean"]["mae"]
    assert "Mean absolute error" in (tmp_path / "report.html").read_text()
    assert pixlm.evaluate(tmp_path, ratings)["mae"] == pytest.approx(results["mae"], abs=1e-4)
    assert "Mean absolute error" in cli("evaluate", tmp_path, "--task", ratings).out
    model = pixlm.load(tmp_path)
    water, fire = (prediction["value"] for prediction in model.predict([WATER, FIRE]))
    assert model.kind == "rating" and water < 3 < fire
    assert float(cli("predict", tmp_path, FIRE).out) == pytest.approx(fire, abs=1e-4)
    assert model.embed([WATER]).shape == (1, 32)


def test_the_new_family_learns_an_old_task(toy, tmp_path):
    assert pixlm.finetune("ink-tiny", toy.tags, tmp_path, fonts=[toy.font])["macro_f1"] > 90


@pytest.mark.parametrize("start", ["units", "pixel", "bert"])
def test_the_new_task_runs_on_every_old_encoder(toy, bert, ratings, tmp_path, start, monkeypatch):
    folder = bert if start == "bert" else getattr(toy, start)
    results = pixlm.finetune(folder, ratings, tmp_path, kind="rating", steps=2)
    # The head is rebuilt with its stored settings, whatever the task's are by now.
    monkeypatch.setattr("toy_task.Rating.head_settings", {"scale": 100.0})
    assert pixlm.evaluate(tmp_path, ratings)["mae"] == pytest.approx(results["mae"], abs=1e-4)
    assert pixlm.load(tmp_path).network.head.mean.item() == 3


def test_a_study_compares_the_new_family_with_an_old_one_on_the_new_task(toy, ratings, tmp_path):
    (tmp_path / "recipe.toml").write_text(f"""
        seeds = [0, 1]
        fonts = ["{toy.font}"]
        pretraining = {{ steps = 2 }}
        finetuning = {{ steps = 2 }}
        corpora.text = "{toy.corpus}"
        tasks.ratings = {{ path = "{ratings}", kind = "rating" }}
        conditions.units = {{ start = "{toy.units}" }}
        conditions.ink = {{ start = "ink-tiny", corpora = {{ text = "all" }} }}
    """)
    results = pixlm.study(tmp_path / "recipe.toml", tmp_path / "study")
    cell = results["conditions"]["ink"]["ratings"]
    assert not results["failures"] and (cell["metric"], len(cell["runs"])) == ("mae", 2)
    assert cell["paired"]["over"] == "items" and results["baselines"]["mean"]["ratings"]["mean"] == 2


def test_a_stage_before_the_loop_changes_the_model_and_is_not_repeated_on_resuming(
    toy, tmp_path, monkeypatch
):
    def adapt():
        return pixlm.adapt(toy.corpus, tmp_path, start="ink-tiny", fonts=[toy.font], steps=1)

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "run", interrupt)
        adapt()
    monkeypatch.setattr("toy_family.Lines.centre", lambda *_: pytest.fail("The stage ran again."))
    results, model = adapt(), load_checkpoint(tmp_path)
    ink = model.encode(toy.corpus.read_text().splitlines()).ink
    assert results["pretraining"]["stages"] == {"centring": {"patches": len(ink)}}
    torch.testing.assert_close(model.mean_patch, ink.mean(0))


@pytest.mark.parametrize("start", ["units", "pixel", "bert"])
def test_a_new_head_keeps_every_encoder_weight(toy, bert, start):
    model = load_checkpoint(bert if start == "bert" else getattr(toy, start)).eval()
    expected = model.embed(model.encode([WATER, FIRE]))

    def encoder_weights(model):
        weights = (model.network.base_model if start == "bert" else model).state_dict()
        heads = ("head.", "decoder.", "classifier.", "pooler", "linear.", "blend")
        return {name: tensor for name, tensor in weights.items() if not name.startswith(heads)}

    before = encoder_weights(model)
    for kind in ("classification", "tagging", "rating"):
        model = model.with_head(get_task(kind).new_head(["a", "b"])).eval()
        torch.testing.assert_close(encoder_weights(model), before, atol=0, rtol=0)
        torch.testing.assert_close(model.embed(model.encode([WATER, FIRE])), expected)


@pytest.mark.parametrize(("balance", "expected"), [(0, 0.1), (0.5, 0.25), (1, 0.5)])
def test_class_balance_moves_a_head_with_no_evidence_from_the_label_frequencies_to_even_odds(
    balance, expected
):
    head, answers = (
        get_task("classification").new_head(["common", "rare"]).build(1),
        ["common"] * 900 + ["rare"] * 100,
    )
    head.observe(answers, balance)
    optimizer = torch.optim.SGD(head.parameters(), lr=4 / len(answers))
    for _ in range(50):
        optimizer.zero_grad()
        head.loss(head(torch.zeros(len(answers), 1)), torch.from_numpy(head.targets(answers))).backward()
        optimizer.step()
    np.testing.assert_allclose(
        head.decode(head(torch.zeros(1, 1)), [""])[0]["scores"]["rare"], expected, atol=0.01
    )
