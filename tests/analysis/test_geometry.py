from itertools import combinations

import numpy as np
import pytest
from scipy import stats
from scipy.spatial import distance

from pixlm.families.glyph.analysis import geometry
from pixlm.families.glyph.analysis.geometry import nearest_rows, within_groups, within_pairs

CHARACTERS = [chr(0x4E00 + number) for number in range(120)]


def plain_contrast(vectors, side_of, measure):
    """Means over listed pairs, recomputed with each character left out."""
    vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    between = {"cosine": lambda a, b: 1 - distance.cosine(a, b), "euclidean": distance.euclidean}[measure]
    values = {pair: between(*vectors[list(pair)]) for pair in combinations(range(len(vectors)), 2)}

    def means(without):
        related, unrelated = (
            np.mean(
                [value for pair, value in values.items() if side_of(*pair) == side and without not in pair]
            )
            for side in (True, False)
        )
        return related, unrelated, related - unrelated

    size = len(vectors)
    left_out = np.array([means(place) for place in range(size)])
    errors = np.sqrt((size - 1) / size * ((left_out - left_out.mean(0)) ** 2).sum(0))
    characters = len({place for pair in values if side_of(*pair) for place in pair})
    reaches = stats.t.ppf(0.975, characters - 1) * errors
    return [[mean, mean - reach, mean + reach] for mean, reach in zip(means(None), reaches, strict=True)]


def assert_matches(found, vectors, side_of):
    for measure in geometry.MEASURES:
        figures = [[each["value"], *each["interval"]] for each in found[measure].values()]
        np.testing.assert_allclose(figures, plain_contrast(vectors, side_of, measure), atol=1e-6)


def test_sums_by_character_equal_listing_every_pair(monkeypatch):
    monkeypatch.setattr(geometry, "_ROWS_AT_ONCE", 4)
    groups = "abacbaacbbadc"
    vectors = np.random.default_rng(0).normal(size=(len(groups) + 1, 5))
    found = within_groups(CHARACTERS[: len(vectors)], vectors, dict(zip(CHARACTERS, groups, strict=False)))
    assert_matches(found, vectors[:-1], lambda i, j: groups[i] == groups[j])
    assert list(found["groups"]) == ["a", "b", "c"]
    for name, group in found["groups"].items():
        sides = {2: True, 1: False, 0: None}
        assert_matches(group, vectors[:-1], lambda i, j: sides[(groups[i] + groups[j]).count(name)])  # noqa: B023

    partners = nearest_rows(vectors)
    assert list(partners) == list(distance.cdist(vectors, vectors, "cosine").argsort()[:, 1])
    found = within_pairs(vectors, partners)
    assert_matches(found, vectors, lambda i, j: partners[i] == j or partners[j] == i)
    assert found["nearest_is_related"] == 100


def test_intervals_cover_the_truth_although_pairs_share_characters():
    rng = np.random.default_rng(0)
    grouping = {each: str(place % 3) for place, each in enumerate(CHARACTERS)}

    def draw(size):
        return rng.normal(size=(size, 8)) + 0.5

    first, second = (geometry.unit(draw(200_000)) for _ in range(2))
    truth = (first * second).sum(1).mean()
    found = [within_groups(CHARACTERS, draw(len(CHARACTERS)), grouping)["cosine"] for _ in range(150)]
    for side, value in (("related", truth), ("difference", 0)):
        assert np.mean([low < value < high for low, high in (each[side]["interval"] for each in found)]) > 0.9
    low, high = np.mean([each["related"]["interval"] for each in found], axis=0)
    assert (high - low) / 2 == pytest.approx(
        2 * np.std([each["related"]["value"] for each in found]), rel=0.2
    )


def test_the_control_tells_a_shared_direction_from_structure():
    rng = np.random.default_rng(0)
    codes = np.arange(len(CHARACTERS)) % 4
    grouping = dict(zip(CHARACTERS, map(str, codes), strict=True))
    noise = rng.normal(size=(len(codes), 64))
    shifted = within_groups(CHARACTERS, noise + 0.6, grouping)
    clustered = within_groups(CHARACTERS, noise + 0.6 * rng.normal(size=(4, 64))[codes], grouping)
    assert min(each["cosine"]["related"]["value"] for each in (shifted, clustered)) > 0.2
    assert abs(shifted["cosine"]["difference"]["value"]) < 0.01
    assert clustered["cosine"]["difference"]["interval"][0] > 0.2
    assert clustered["nearest_is_related"] > 90 > 40 > shifted["nearest_is_related"]
