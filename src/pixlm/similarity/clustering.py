"""Do the distances recover known script groups? Ward clustering, its scores and significance tests."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.cluster.hierarchy import cut_tree, linkage
from scipy.spatial.distance import squareform

from pixlm.errors import PixlmError
from pixlm.similarity import METRICS
from pixlm.similarity.paper import standardised_distances

PERMUTATIONS = 10_000
_TESTED = ("purity", "ARI", "NMI")


def ward_tree(distances: NDArray[np.float64]) -> NDArray[np.float64]:
    """SciPy's linkage matrix, from a square matrix of Euclidean distances."""
    return linkage(squareform(distances, checks=False), "ward")


def ward_clusters(distances: NDArray[np.float64], count: int) -> NDArray[np.int64]:
    return cut_tree(ward_tree(distances), count)[:, 0]


def principal_components(distances: NDArray[np.float64]) -> tuple[NDArray[np.float64], list[float]]:
    """The first two principal components of the points at these distances, and their shares of variance."""
    squares = distances**2
    products = (squares.mean(0) + squares.mean(1)[:, None] - squares.mean() - squares) / 2
    variances, axes = np.linalg.eigh(products)
    variances = variances.clip(0)
    points = axes[:, [-1, -2]] * np.sqrt(variances[[-1, -2]])
    # An eigenvector's sign is arbitrary. Fixing it gives the same map on every machine.
    points *= np.where(points[0] > 0, -1, 1)
    return points, (variances[[-1, -2]] / (variances.sum() or 1)).tolist()


def agreement(groups: NDArray[np.int64], clusters: NDArray[np.int64]) -> dict[str, float]:
    """Purity, ARI, NMI and B-cubed of two labellings, each numbered from 0 with no gaps.

    This runs once for each permutation, where scikit-learn's scores would be too slow.
    """
    total = len(groups)
    group_sizes, cluster_sizes = np.bincount(groups), np.bincount(clusters)
    cells, shared = np.unique(clusters * len(group_sizes) + groups, return_counts=True)
    cluster, group = np.divmod(cells, len(group_sizes))
    majorities = np.zeros_like(cluster_sizes)
    np.maximum.at(majorities, cluster, shared)

    counts = (shared, group_sizes, cluster_sizes)
    in_both, in_group, in_cluster = (n @ (n - 1) / 2 for n in counts)  # pairs of languages
    chance = in_group * in_cluster / (total * (total - 1) / 2)
    joint, of_groups, of_clusters = (-n @ np.log(n / total) / total for n in counts)  # entropies
    precision = shared @ (shared / cluster_sizes[cluster]) / total
    recall = shared @ (shared / group_sizes[group]) / total
    return {
        "purity": float(majorities.sum() / total),
        "ARI": float((in_both - chance) / ((in_group + in_cluster) / 2 - chance)),
        "NMI": float(2 - 2 * joint / (of_groups + of_clusters)),
        "B3_precision": float(precision),
        "B3_recall": float(recall),
        "B3_F1": float(2 * precision * recall / (precision + recall)),
    }


def permutation_tests(groups: NDArray[np.int64], clusters: NDArray[np.int64], seed: int) -> dict[str, float]:
    """Each score's p-value: how often shuffled group labels score as well."""
    generator = np.random.default_rng(seed)
    observed = agreement(groups, clusters)
    shuffled = [agreement(generator.permutation(groups), clusters) for _ in range(PERMUTATIONS)]
    return {
        score: (1 + sum(other[score] >= observed[score] - 1e-12 for other in shuffled)) / (1 + PERMUTATIONS)
        for score in _TESTED
    }


def anova(values: NDArray[np.float64], groups: NDArray[np.int64]) -> dict[str, float | None]:
    """One-way F and p over the groups of two or more, as in the paper; None where they are undefined."""
    samples = [values[groups == group] for group in np.flatnonzero(np.bincount(groups) > 1)]
    if len(samples) < 2 or not any(np.ptp(sample) for sample in samples):
        return {"F": None, "p": None}
    from scipy.stats import f_oneway  # slow to import, and a report without --clusters does not need it

    test = f_oneway(*samples)
    return {"F": float(test.statistic), "p": float(test.pvalue)}


def cluster_statistics(
    values: ArrayLike, groups: Sequence[str], distances: NDArray[np.float64] | None = None, seed: int = 0
) -> dict[str, Any]:
    """Cut Ward's tree into as many clusters as there are groups, and score the clusters against the groups.

    `values` has a row of PD, GC, CP and CG for each language. The tree and the principal components come from
    `distances`, by default the paper's; the ANOVA and the ablation always use the four statistics.
    """
    table = np.asarray(values, dtype=np.float64)
    if table.shape != (len(groups), len(METRICS)):
        raise PixlmError(f"Give one row of {', '.join(METRICS)} for each of the {len(groups)} group labels.")
    names, numbers = np.unique(list(groups), return_inverse=True)
    if not 1 < len(names) < len(groups):
        raise PixlmError(
            f"{len(groups)} languages in {len(names)} group(s) leave nothing to test: clustering needs two "
            "groups, one of them with two languages. Add candidates, or choose other --groups."
        )
    if distances is None:
        distances = standardised_distances(table)
    clusters = ward_clusters(distances, len(names))
    points, variance = principal_components(distances)
    subsets = (list(subset) for size in range(1, 5) for subset in combinations(range(len(METRICS)), size))
    return {
        "k": len(names),
        "scores": agreement(numbers, clusters),
        "p": permutation_tests(numbers, clusters, seed),
        "permutations": PERMUTATIONS,
        "anova": {metric: anova(column, numbers) for metric, column in zip(METRICS, table.T, strict=True)},
        "ablation": {
            "+".join(list(METRICS)[index] for index in subset): agreement(
                numbers, ward_clusters(standardised_distances(table[:, subset]), len(names))
            )
            for subset in subsets
        },
        "groups": list(groups),
        "clusters": clusters.tolist(),
        "pca": points.tolist(),
        "pca_variance": variance,
    }
