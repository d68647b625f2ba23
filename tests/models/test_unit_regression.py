"""The default model's linear path for regression, against plain references."""

import numpy as np
import pytest
from scipy.sparse import random_array
from sklearn.linear_model import Ridge

from pixlm import Renderer
from pixlm.families.units.features import bags_of
from pixlm.families.units.fingerprints import read_units
from pixlm.families.units.pair_features import halves, similarities
from pixlm.families.units.svm import fit_svms
from pixlm.families.units.vectors import Lexicon

PAIRS = [
    ("a red fox", "the red fox ran"),
    ("", "alone"),
    ("ཀ་ཁ་ག", "ཁ་ག"),
    ("same words", "same words"),
    ("x", ""),
]


def read(inputs):
    return read_units(Renderer(layout="aligned"), inputs, "strokes")


def test_without_the_hinge_the_solver_is_ridge_regression_on_the_rows_that_are_kept():
    rng = np.random.default_rng(0)
    matrix = (random_array((80, 200), density=0.1, rng=rng, dtype=np.float32) / 3).tocsr()
    values = rng.normal(size=(80, 1)).astype(np.float32)
    values[60:] = 0
    expected = Ridge(0.5, fit_intercept=False).fit(matrix[:60].toarray(), values[:60, 0]).coef_
    assert fit_svms(matrix, values, 0.5, hinge=False)[:, 0] == pytest.approx(expected, abs=0.01)


def test_the_halves_of_pairs_are_their_texts_read_alone():
    found, alone = halves(read(PAIRS)), read([text for pair in PAIRS for text in pair])
    assert found.counts.tolist() == alone.counts.tolist()
    assert found.hashes[found.which].tolist() == alone.hashes[alone.which].tolist()


def test_a_pairs_similarities_do_not_depend_on_its_batch():
    def measured(pairs):
        texts = halves(read(pairs))
        bags = bags_of(texts, 2)
        return similarities(texts, bags, np.ones(len(bags.keys), np.float32), Lexicon(4, 4))

    together = measured(PAIRS)
    assert together == pytest.approx(np.vstack([measured([pair]) for pair in PAIRS]), abs=1e-5)
    # The cosine of their units, with the black patch that closes each text as one of them.
    assert together[[0, 3], 3] == pytest.approx([3 / 20**0.5, 1])
