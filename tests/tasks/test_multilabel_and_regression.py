"""Multi-label classification and regression: their scores, and their way through every encoder."""

import json

import numpy as np
import pytest
from scipy.stats import pearsonr, spearmanr
from sklearn.metrics import f1_score
from sklearn.preprocessing import MultiLabelBinarizer

import pixlm
from pixlm.errors import PixlmError
from pixlm.tasks import get_task
from pixlm.tasks.stats import bootstrap_draws

from ..extension.test_extension import bert

__all__ = ["bert"]

WORDS = ["river", "flame", "stone", "cloud", "grass", "metal", "night", "bread", "horse", "glass", "wheel"]


def rows_of(kind, size=150):
    rng = np.random.default_rng(0)
    texts = [[str(word) for word in rng.choice(WORDS, 4, replace=False)] for _ in range(2 * size)]
    if kind == "multilabel":
        return [(" ".join(text), sorted({*text} & {*WORDS[:3]})) for text in texts[:size]]
    if kind == "text":
        return [(" ".join(text), 1000.5 + 10 * sum(map(WORDS.index, text))) for text in texts[:size]]
    pairs = zip(texts[::2], texts[1::2], strict=True)
    return [(" ".join(a), " ".join(b), 0.5 + len({*a} & {*b})) for a, b in pairs]


@pytest.mark.parametrize("ignored", [[], ["b"]])
def test_f1_equals_scikit_learns(ignored):
    rng, task = np.random.default_rng(0), get_task("multilabel")
    gold, predicted = (
        [[x for x in names if rng.random() < 0.3] for _ in range(60)] for names in ("abcd", "bcde")
    )
    binary = MultiLabelBinarizer(classes=list("abcde")).fit([])
    kept = [number for number, label in enumerate("abcde") if label not in ignored]
    scores = task.score(gold, predicted, ignored)
    for average in ("micro", "macro"):
        expected = f1_score(binary.transform(gold), binary.transform(predicted), labels=kept, average=average)
        assert scores[f"{average}_f1"] == pytest.approx(100 * expected)
    assert task.dev_score(gold, predicted, ignored) == task.resample(gold, predicted, ignored)[0]
    assert task.dev_score(gold, predicted, ignored) == scores["micro_f1"]


def test_correlations_and_their_intervals_equal_scipys_with_ties():
    rng, task = np.random.default_rng(0), get_task("regression")
    gold = rng.integers(5, size=40) + 1e6
    predicted = np.round(gold + rng.normal(size=40), 1)
    scores = task.score(gold, predicted, ())
    samples = [np.repeat(np.arange(40), row.astype(int)) for row in np.vstack([*bootstrap_draws(40)])]
    for name, reference in {"pearson": pearsonr, "spearman": spearmanr}.items():
        expected = [100 * reference(gold[rows], predicted[rows])[0] for rows in samples]
        assert scores[name] == pytest.approx(expected[0])
        assert scores["intervals"][name] == pytest.approx(np.percentile(expected[1:], [2.5, 97.5]))
    assert task.resample(gold, predicted, ()) == pytest.approx(expected)
    assert task.dev_score(gold, predicted, ()) == pytest.approx(expected[0])


def test_a_constant_prediction_and_an_empty_one_score_zero():
    scores = get_task("regression").score([1.0, 2.0, 3.0], [0.1] * 3, ())
    assert (scores["spearman"], scores["pearson"]) == (0, 0)
    assert get_task("multilabel").score([[], []], [[], []], ())["micro_f1"] == 0


@pytest.mark.parametrize("encoder", ["units", "pixel", "bert"])
@pytest.mark.parametrize("kind", ["multilabel", "text", "pair"])
def test_every_encoder_trains_saves_and_predicts(kind, encoder, toy, request, tmp_path):
    start = request.getfixturevalue("bert") if encoder == "bert" else getattr(toy, encoder)
    rows = rows_of(kind)
    # So few different values would be read as classes.
    told = "regression" if kind == "pair" else None
    results = pixlm.finetune(start, rows, tmp_path, kind=told, steps=2, fit=False)
    metric = "micro_f1" if kind == "multilabel" else "spearman"
    assert results["task"]["kind"] == ("multilabel" if kind == "multilabel" else "regression")
    assert max(scores[metric] for scores in results["baselines"].values()) > 85
    # After two steps, only the linear path of the default model has learned.
    assert encoder != "units" or results[metric] > 85

    model = pixlm.load(tmp_path)
    assert pixlm.evaluate(model, rows)[metric] == pytest.approx(results[metric])
    inputs = [row[:2] if kind == "pair" else row[0] for row in rows[:20]]
    found, alone = model.predict([*inputs, ""])[:-1], model.predict(inputs[-1:])[0]
    if kind == "multilabel":
        assert all(each["labels"] == [x for x, p in each["scores"].items() if p > 0.5] for each in found)
        assert found[-1]["scores"] == pytest.approx(alone["scores"], abs=1e-4)
    else:
        gold, values = [row[-1] for row in rows], [each["value"] for each in found]
        assert abs(np.mean(values) - np.mean(gold)) < 2 * np.std(gold)
        assert values[-1] == pytest.approx(alone["value"], rel=1e-4)
    assert "The final model by" in (tmp_path / "report.html").read_text()
    (card,) = tmp_path.glob("*/README.md")
    assert f"A {model.kind} model" in card.read_text()
    exec(card.read_text().split("```")[1].removeprefix("python").replace("FOLDER_OR_HUB_ID", str(tmp_path)))
    assert (
        json.loads(card.with_name("config.json").read_text())["problem_type"]
        == model.network.head.problem_type
    )


def test_a_text_gets_a_label_if_every_training_text_had_one():
    import torch

    head = get_task("multilabel").new_head(["a", "b"]).build(2)
    for answers, expected in [([["a"], ["a", "b"]], ["b"]), ([["a"], []], [])]:
        head.observe(answers, 0.5)
        assert head.decode(torch.tensor([[-3.0, -1.0]]), [""])[0]["labels"] == expected


def test_adapt_predict_and_study_take_both_tasks(toy, cli, tmp_path):
    for kind, names in {"multilabel": ["text", "labels"], "pair": ["text1", "text2", "score"]}.items():
        lines = [json.dumps(dict(zip(names, row, strict=True))) for row in rows_of(kind, 60)]
        (tmp_path / f"{kind}.jsonl").write_text("\n".join(lines))
    task, run = tmp_path / "pair.jsonl", tmp_path / "run"
    results = pixlm.adapt(
        toy.corpus, run, start=toy.units, task=task, steps=1, finetuning={"steps": 1}, fit=False
    )
    assert results["gain"]["difference"] == pytest.approx(
        results["spearman"] - results["before"]["test"]["spearman"]
    )
    lines = cli("predict", run, "--pair", "river flame\triver flame", "river flame\tstone cloud").out
    same, different = map(float, lines.split())
    assert same > different
    with pytest.raises(PixlmError, match="trained on pairs of texts"):
        pixlm.evaluate(run, rows_of("text"))
    (tmp_path / "recipe.toml").write_text(f"""
        seeds = [0]
        finetuning = {{ steps = 1 }}
        tasks = {{ sets.path = "multilabel.jsonl", pairs.path = "pair.jsonl" }}
        conditions.units.start = "{toy.units}"
    """)
    cells = pixlm.study(tmp_path / "recipe.toml", tmp_path / "study")["conditions"]["units"]
    assert {name: cell["metric"] for name, cell in cells.items()} == {"sets": "micro_f1", "pairs": "spearman"}
    assert all(cell["interval"][0] <= cell["mean"] <= cell["interval"][1] for cell in cells.values())


def test_one_value_is_refused(toy, tmp_path):
    with pytest.raises(PixlmError, match="have one value"):
        pixlm.finetune(toy.units, [(text, 1.5) for text, _ in rows_of("text")], tmp_path, kind="regression")
