"""Distances from a target, with bootstrap intervals and the stability of each rank."""

from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pixlm.similarity import METRICS, ink, paper
from pixlm.similarity.profile import LanguageProfile

RESAMPLES = 1000
_TAILS = (2.5, 97.5)
# Below this, the paper's distance depends much on which other languages are present.
_ENOUGH_LANGUAGES = 10


@dataclass
class Comparison:
    """Distances between languages, and their bootstrap resamples. The target is the first profile."""

    profiles: list[LanguageProfile]
    distances: NDArray[np.float64]  # between all pairs
    resampled: NDArray[np.float64]  # [resample, profile], from the target
    has_interval: NDArray[np.bool_]
    order: NDArray[np.intp]  # of the profiles, nearest first
    warnings: list[str]


def compare_ink(profiles: list[LanguageProfile], seed: int) -> Comparison:
    texts = [ink.jackknife(profile.windows) for profile in profiles]
    resampled = ink.resampled_ink_distances(texts, RESAMPLES, np.random.default_rng(seed))
    resampled = np.pad(resampled, ((0, 0), (1, 0)))
    distances = ink.ink_distances(texts)
    order = 1 + np.lexsort((ink.uncorrected_distances(texts)[1:], distances[0, 1:]))
    return Comparison(profiles, distances, resampled, np.ones(len(profiles), bool), np.r_[0, order], [])


def _paper_scale(values: NDArray[np.float64]) -> tuple[NDArray[np.float64], list[str]]:
    if len(values) < 3:
        return paper.PUBLISHED_SPREAD, [
            "Standardising over two languages gives the same distance for any pair, so the standard "
            "deviations of the paper's 41 languages were used instead."
        ]
    scale, warnings = paper.spread(values), []
    if len(values) < _ENOUGH_LANGUAGES:
        warnings.append(
            f"The paper's distance is standardised over only these {len(values)} languages: another "
            "candidate would change every distance, and perhaps the order."
        )
    if narrow := [*compress(METRICS, scale < paper.PUBLISHED_SPREAD / 10)]:
        warnings.append(
            f"These languages hardly differ in {' and '.join(narrow)}, and standardising magnifies what "
            "little difference there is. Add a language in another script, or use --metric ink."
        )
    return scale, warnings


def compare_paper(profiles: list[LanguageProfile], seed: int) -> Comparison:
    values = np.array([profile.numbers for profile in profiles])
    scale, warnings = _paper_scale(values)
    generator = np.random.default_rng(seed)
    means = [generator.choice(p.blocks, (RESAMPLES, len(p.blocks))).mean(1) for p in profiles]
    points = paper.four_numbers(np.stack(means, axis=1)) / scale
    resampled = np.linalg.norm(points - points[:, :1], axis=-1)
    several_blocks = np.array([len(profile.blocks) > 1 for profile in profiles])
    if short := [profile.name for profile in profiles if not profile.counts["full_blocks"]]:
        warnings.append(
            f"{len(short)} text(s), such as {short[0]}, do not fill one block, so their PD, GC and CP say "
            "more about their length than their look. Give more text, or use --metric ink."
        )
    distances = paper.standardised_distances(values, scale)
    order = distances[0].argsort(kind="stable")
    return Comparison(profiles, distances, resampled, several_blocks & several_blocks[0], order, warnings)


def describe(profile: LanguageProfile) -> dict[str, Any]:
    return {
        "name": profile.name,
        **dict(zip(METRICS, profile.numbers.tolist(), strict=True)),
        "script": profile.script,
        "language": profile.language or None,
        "counts": profile.counts,
    }


def ranked(comparison: Comparison, with_target: bool = False) -> list[dict[str, Any]]:
    """A row for each candidate, nearest first; the target, if it was named among them, has rank 0."""
    resampled = comparison.resampled[:, comparison.order]
    low, high = np.percentile(resampled, _TAILS, axis=0)
    ranks = resampled.argsort(axis=1, kind="stable").argsort(axis=1)
    best, worst = np.percentile(ranks, _TAILS, axis=0, method="nearest")
    rows = []
    for rank, index in enumerate(comparison.order):
        distance = float(comparison.distances[0, index])
        errors = {
            "interval": [min(float(low[rank]), distance), max(float(high[rank]), distance)],
            "rank_interval": [min(int(best[rank]), rank), max(int(worst[rank]), rank)],
            "rank_stability": float((ranks[:, rank] == rank).mean()),
        }
        row = describe(comparison.profiles[index]) | {"distance": distance, "rank": rank}
        rows.append(row | (errors if comparison.has_interval[index] else dict.fromkeys(errors)))
    return rows if with_target else rows[1:]
