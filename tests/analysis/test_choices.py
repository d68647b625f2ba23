from collections import Counter

import numpy as np
import pytest
import torch

from pixlm.checkpoint import save_checkpoint
from pixlm.families.glyph.multiple_choice import accuracy, choose, score_choices
from pixlm.text.questions import Question


def write_exam(folder, words, shuffle_answers=False):
    rng = np.random.default_rng(0)
    (folder / "val").mkdir()
    for subject in ("short", "long"):
        rows = []
        for word in words * 5:
            others = rng.choice([other[1] for other in words if other != word], 3, replace=False)
            options = list(rng.permutation([word[1], *others]))
            opening = "".join(rng.choice(words, 9 if subject == "long" else 1))
            answer = rng.integers(4) if shuffle_answers else options.index(word[1])
            rows.append(f"{opening}{word[0]}____。,{','.join(options)},{'ABCD'[answer]}\r\n")
        (folder / "val" / f"{subject}_val.csv").write_text("question,A,B,C,D,answer\r\n" + "".join(rows))
    return folder


@pytest.mark.parametrize("arm", ["glyphs", "index"])
def test_a_model_that_knows_the_answers_scores_100(trained, words, tmp_path, cli, arm):
    save_checkpoint(trained[arm], tmp_path / "model")
    (tmp_path / "exam").mkdir()
    scores = cli(
        "evaluate", tmp_path / "model", "--task", write_exam(tmp_path / "exam", words), "--json"
    ).json
    assert (scores["accuracy"], scores["chance"], scores["items"], scores["split"]) == (100, 25, 60, "val")
    assert {name: row["accuracy"] for name, row in scores["by_subject"].items()} == {
        "long": 100,
        "short": 100,
    }
    assert (scores["truncated"], scores["tied"], scores["options_with_unknown"]) == (30, 0, 0)


def test_shuffled_answers_and_an_untrained_model_are_at_chance(trained, words, tmp_path):
    for name, model in {"shuffled": trained["glyphs"], "true": trained["glyphs"].untrained()}.items():
        (tmp_path / name).mkdir()
        low, high = score_choices(model, write_exam(tmp_path / name, words, name == "shuffled"))["intervals"][
            "accuracy"
        ]
        assert low < 25 < high < 55


def test_scores_are_mean_log_probabilities(trained):
    model, options = trained["glyphs"], {"A": "未", "B": "末拉土", "C": "未湖"}
    expected = []
    for option in options.values():
        values = model(model.encode(["河士打" + option]))[0].log_softmax(1)[2:-1]
        expected.append(
            np.mean([row[model.vocabulary.index(c)].item() for row, c in zip(values, option, strict=True)])
        )
    assert choose(model, [Question("", "河士打", options, "A")]).scores[0] == pytest.approx(
        expected, abs=1e-4
    )


def test_the_unknown_class_cannot_make_an_option_win(build):
    model = build("打未\n")
    with torch.no_grad():
        model.head.bias[0] = 30
    choices = choose(model, [Question("", "打", {"A": "龘", "B": "未", "C": "未龘龘"}, "B")])
    assert (choices.predicted, choices.counts["options_with_unknown"]) == (["B"], 2)


def test_ties_favour_no_letter(trained):
    choices = choose(
        trained["index"], [Question("", "打", dict(zip("ABCD", "甲乙丙丁", strict=True)), "A")] * 400
    )
    assert choices.counts["tied"] == 400
    assert all(70 < Counter(choices.predicted)[letter] < 130 for letter in "ABCD")


def test_an_interval_has_width_when_none_is_right():
    scores = accuracy([Question("", "", {"A": "a", "B": "b"}, "A")] * 10, ["B"] * 10)
    assert scores["interval"] == pytest.approx([0, 100 * 1.96**2 / (10 + 1.96**2)], abs=0.01)
