"""`Classifier` and `Embedder` in scikit-learn's tools, and under its checks."""

import enum
import shutil
import subprocess
import sys
import tempfile

import joblib
import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator
from sklearn.utils.validation import validate_data

import pixlm
from pixlm import Classifier, Embedder


@pytest.fixture(scope="module")
def fitted(units, rows):
    return Classifier(units, steps=1).fit(*rows["train"])


def test_a_classifier_learns_and_agrees_with_its_model(fitted, rows, tmp_path):
    texts, labels = rows["test"]
    assert fitted.score(texts, labels) == 1
    fitted.model_.save(tmp_path / "model")
    predictions = pixlm.load(tmp_path / "model").predict(texts)
    expected = [[each["scores"][label] for label in fitted.classes_] for each in predictions]
    assert fitted.predict_proba(texts) == pytest.approx(np.array(expected))
    for given in (
        np.array(texts),
        np.array(texts)[:, None],
        pd.Series(texts),
        pd.DataFrame(texts),
        iter(texts),
    ):
        assert fitted.predict(given).tolist() == labels
    assert fitted.predict_proba([]).shape == (0, 2)
    assert np.array_equal(*fitted.predict_proba(pd.Series([None, ""])))


def test_fitting_from_the_preset_leaves_no_file_and_no_changed_seed(toy, rows, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    state = torch.get_rng_state()
    classifier = Classifier(steps=1, fonts=[toy.font], model_settings={"table_rows": 64}).fit(*rows["train"])
    assert classifier.score(*rows["test"]) == 1
    assert list(tmp_path.iterdir()) == [] and torch.equal(state, torch.get_rng_state())


Element = enum.Enum("Element", "FIRE WATER")


@pytest.mark.parametrize(
    ("pair", "column"),
    [
        ((10, 9), np.array),
        ((True, False), pd.Series),
        (("Yes", "yes "), lambda labels: pd.Series(labels, dtype="category", index=range(8, 0, -1))),
        (("N/A", ""), list),
        ((1, "1"), list),
        (((0, 1), (1, 0)), list),
        (tuple(Element), list),
    ],
)
def test_labels_come_back_as_they_were_given(units, pair, column):
    texts, labels = ["old river", "old flame"] * 4, list(pair) * 4
    predicted = Classifier(units, steps=1).fit(texts, column(labels)).predict(texts).tolist()
    assert predicted == labels and list(map(type, predicted)) == list(map(type, labels))


def test_pairs_of_texts_are_two_columns(units):
    frame = pd.DataFrame({"first": ["old"] * 8, "second": ["river", "flame"] * 4})
    classifier = Classifier(units, steps=1).fit(frame, [0, 1] * 4)
    assert classifier.predict([("old", "flame"), ["old", "river"]]).tolist() == [1, 0]


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ("one text", [0, 1], "Give a list"),
        (np.ones((2, 3)), [0, 1], "neither a text nor a pair"),
        (["a", "b"], [0, 1, 1], "2 texts and 3 labels"),
        (["a", "b"], pd.Series(["x", None], dtype="string"), "sample 2 has no label"),
        (["a", "b"], [{"x"}, {"y"}], "one label for each"),
        (["a", "b"], [[0, 1], [1, 1]], "one label for each"),
    ],
)
def test_bad_samples_are_named(units, X, y, message):
    with pytest.raises(pixlm.PixlmError, match=message) as raised:
        Classifier(units).fit(X, y)
    assert isinstance(raised.value, ValueError)


def test_model_selection(toy, units, rows):
    texts, labels = map(pd.Series, rows["train"])
    pipeline = make_pipeline(Embedder(toy.units), LogisticRegression(C=100))
    assert cross_val_score(pipeline, texts, labels, cv=2).tolist() == [1, 1]
    grid = GridSearchCV(Classifier(units, steps=1), {"steps": np.array([0, 1])}, cv=2, error_score="raise")
    assert grid.fit(texts, labels).best_params_ == {"steps": 1}
    assert grid.best_estimator_.model is units
    assert not hasattr(clone(grid.best_estimator_), "classes_")


def test_an_embedder_needs_no_fit_and_follows_its_parameters(toy, units, short):
    embedder = Embedder(toy.units)
    assert np.array_equal(embedder.transform(["river"]), units.embed(["river"]))
    frame = (
        embedder.set_params(model=short, normalize=True).set_output(transform="pandas").transform(["river"])
    )
    assert frame.shape == (1, 64) and np.linalg.norm(frame) == pytest.approx(1)


def test_another_process_opens_them_once_their_folders_are_gone(toy, rows, tmp_path):
    folder, texts = shutil.copytree(toy.units, tmp_path / "model"), rows["test"][0]
    both = Classifier(folder, steps=1).fit(*rows["train"]), Embedder(folder).fit(texts)
    joblib.dump((*both, texts), tmp_path / "given")
    shutil.rmtree(folder)
    code = (
        "import joblib; classifier, embedder, texts = joblib.load('given');"
        "joblib.dump((classifier.predict_proba(texts), embedder.transform(texts)), 'found')"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    probabilities, vectors = joblib.load(tmp_path / "found")
    assert probabilities == pytest.approx(both[0].predict_proba(texts), abs=1e-5)
    assert vectors == pytest.approx(both[1].transform(texts), abs=1e-5)


class ReadsNumbers:
    """scikit-learn skips most checks for an estimator of text, whose data are numbers. So spell those."""

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = False, True
        return tags

    def spelled(self, X, reset):
        """A text for each row, in which near numbers share a word."""
        rows = validate_data(self, X, reset=reset).astype(float)
        return [" ".join(f"{chr(97 + at)}{round(2 * x)}" for at, x in enumerate(row)) for row in rows]

    def fit(self, X, y=None):
        return super().fit(self.spelled(X, reset=True), y)


class NumberClassifier(ReadsNumbers, Classifier):
    def predict_proba(self, X):
        return super().predict_proba(self.spelled(X, reset=False))


class NumberEmbedder(ReadsNumbers, Embedder):
    def transform(self, X):
        return super().transform(self.spelled(X, reset=False))


@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks_pass(units):
    check_estimator(Classifier())
    check_estimator(Embedder(units))
    for estimator in (NumberClassifier(units, steps=1), NumberEmbedder(units)):
        assert sum(each["status"] == "passed" for each in check_estimator(estimator)) > 40
