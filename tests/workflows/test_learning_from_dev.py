"""A dev set that pixlm drew from the training file is given back to the default model's classifier."""

import pytest

import pixlm
from pixlm.families.units.linear_classifier import LinearClassifier
from pixlm.tasks.classification import Classification

WORDS = [f"{first}{vowel}{last}" for first in "bdkmprst" for vowel in "aeiou" for last in "ln"]


@pytest.mark.parametrize(
    ("own_dev", "examples", "learned"), [(False, None, 60), (True, None, 60), (False, 30, 30)]
)
def test_the_model_and_its_baselines_learn_from_the_rows_given_for_training(
    own_dev, examples, learned, toy, tmp_path, monkeypatch
):
    fitted, fit, compared = [], LinearClassifier.fit, []
    monkeypatch.setattr(
        LinearClassifier, "fit", lambda self, *given: fitted.append(len(given[1])) or fit(self, *given)
    )
    monkeypatch.setattr(
        Classification,
        "baselines",
        lambda self, model, data: compared.append(len(data.train)) or {"one": ["a"] * len(data.test)},
    )
    rows = [f"{word} {word}s\t{'ab'[number % 2]}\n" for number, word in enumerate(WORDS)]
    (task := tmp_path / "task").mkdir()
    # The test file repeats the whole training file.
    for split, own in {"train": rows[:60], "test": rows[:70], "dev": rows[70:] * own_dev}.items():
        if own:
            (task / f"{split}.tsv").write_text("text\tlabel\n" + "".join(own))
    results = pixlm.finetune(toy.units, task, tmp_path / "run", examples=examples, steps=1)

    outcome, drawn = results["finetuned"], not (own_dev or examples)
    assert fitted == ([54, 60] if drawn else [learned]) and compared == [learned]
    assert outcome.get("trained_on_dev", False) == drawn
    assert outcome["test"]["also_in_train"] == results["baselines"]["one"]["also_in_train"] == learned
    assert pixlm.evaluate(tmp_path / "run", task)["also_in_train"] == learned
