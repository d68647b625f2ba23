"""The paper's statistics, against its published tables and against scikit-learn and SciPy."""

import csv
from itertools import permutations

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.stats import f_oneway
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

from pixlm import PixlmError
from pixlm.similarity import METRICS, clustering, paper
from pixlm.similarity.groups import group_labels
from pixlm.similarity.profile import LanguageProfile


@pytest.fixture(scope="module")
def table9(shared):
    with (shared / "golden" / "table9.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    return rows, np.array([[float(row[metric]) for metric in METRICS] for row in rows])


def test_distances_of_table_9(table9):
    rows, values = table9
    published = [float(row["distance_to_bod"]) for row in rows]
    assert paper.standardised_distances(values)[0] == pytest.approx(published, abs=0.02)
    assert values.std(axis=0) == pytest.approx(paper.PUBLISHED_SPREAD, rel=0.002)


def test_table_3_and_appendix_e(table9):
    rows, values = table9
    found = clustering.cluster_statistics(values, [row["group"] for row in rows])
    table3 = {
        "PD": [0.585, 0.182, 0.351],
        "GC+CP+CG": [0.659, 0.267, 0.472],
        "PD+CG": [0.683, 0.319, 0.506],
        "PD+GC+CP+CG": [0.683, 0.325, 0.548],
    }
    for subset, published in table3.items():
        assert [round(found["ablation"][subset][score], 3) for score in ("purity", "ARI", "NMI")] == published
    assert [round(score, 3) for score in found["scores"].values()] == [
        0.683,
        0.325,
        0.548,
        0.605,
        0.559,
        0.581,
    ]
    assert max(found["p"].values()) < 0.0001
    tests = found["anova"].values()
    # Table 9 is rounded, which moves the last digit.
    assert [test["F"] for test in tests] == pytest.approx([0.57, 35.12, 0.07, 39.83], abs=0.01)
    assert [test["p"] for test in tests] == pytest.approx([0.637, 0, 0.977, 0], abs=0.002)


def test_families_are_the_papers_groups(table9):
    rows, _ = table9
    profiles = [
        LanguageProfile("", row["script"].replace("Hans", "Hani"), {}, None, None, None) for row in rows
    ]
    assert group_labels(profiles, "family") == [row["group"] for row in rows]


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 4)), min_size=5, max_size=30))
def test_scores_match_references(pairs):
    groups, clusters = (np.unique(labels, return_inverse=True)[1] for labels in zip(*pairs, strict=True))
    assume(groups.max() > 0)
    found = clustering.agreement(groups, clusters)
    same_group, same_cluster = groups[:, None] == groups, clusters[:, None] == clusters
    both = (same_group & same_cluster).sum(1)
    assert found["ARI"] == pytest.approx(adjusted_rand_score(groups, clusters))
    assert found["NMI"] == pytest.approx(normalized_mutual_info_score(groups, clusters), abs=1e-9)
    assert found["B3_precision"] == pytest.approx((both / same_cluster.sum(1)).mean())
    assert found["B3_recall"] == pytest.approx((both / same_group.sum(1)).mean())
    majorities = sum(np.bincount(groups[clusters == cluster]).max() for cluster in set(clusters))
    assert found["purity"] == majorities / len(pairs)


def test_permutation_test_matches_enumeration():
    groups = np.array([0, 0, 0, 1, 1, 1])
    exact = np.mean([len(set(order[:3])) == 1 for order in permutations(groups)])
    assert clustering.permutation_tests(groups, groups, seed=0)["ARI"] == pytest.approx(exact, abs=0.01)


def test_anova_leaves_out_lone_groups():
    values = np.random.default_rng(0).normal(size=10)
    groups = np.array([0, 0, 0, 1, 1, 2, 2, 2, 2, 3])
    expected = f_oneway(values[:3], values[3:5], values[5:9])
    assert clustering.anova(values, groups) == pytest.approx({"F": expected.statistic, "p": expected.pvalue})
    assert clustering.anova(np.ones(10), groups) == {"F": None, "p": None}


def test_components_match_pca():
    values = np.random.default_rng(0).normal(size=(20, 4))
    points, variance = clustering.principal_components(paper.standardised_distances(values))
    reference = PCA(2)
    assert abs(points) == pytest.approx(abs(reference.fit_transform(values / values.std(0))))
    assert variance == pytest.approx(reference.explained_variance_ratio_)


@pytest.mark.parametrize("groups", ["aaa", "abc"])
def test_groups_that_test_nothing_are_refused(groups):
    with pytest.raises(PixlmError, match="two groups"):
        clustering.cluster_statistics(np.eye(3, 4), list(groups))
