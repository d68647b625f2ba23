"""The page for `pixlm similar`. Its figures are SVG, so the browser renders their labels in any script."""

from collections import Counter
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import leaves_list

from pixlm.files import PathLike
from pixlm.report.page import write_page
from pixlm.results import SimilarityResults
from pixlm.similarity import METRICS
from pixlm.similarity.clustering import principal_components, ward_tree
from pixlm.similarity.ranking import Comparison
from pixlm.text.paths import some
from pixlm.text.scripts import script_name

NEAREST = 50
# The map is small in its own units, so that its labels can still be read when it fits a phone.
_MAP_SIDE, _MARGIN, _LETTER, _LINE = 500, 20, 6.5, 13
_ALWAYS_LABELLED = 10
_ROW = 17
_LONGEST_LABEL = 44
# Okabe and Ito's colours, which stay apart for colour-blind readers.
_COLOURS = ("#d55e00", "#0072b2", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_OTHER = "#a5adb7"


class _Mark(NamedTuple):
    """How one language appears in the figures."""

    label: str
    title: str
    colour: str
    is_target: bool


class _Label(NamedTuple):
    """A label's place on the map: its left end, vertical middle and length, and the dot that it names."""

    left: float
    middle: float
    length: float
    text: str
    rank: int
    dot: tuple[float, float]

    def overlaps(self, other: "_Label") -> bool:
        return (
            abs(self.middle - other.middle) < _LINE and -self.length < self.left - other.left < other.length
        )

    def covers(self, points: NDArray[np.float64]) -> bool:
        centre, reach = (self.left + self.length / 2, self.middle), (self.length / 2 + 3, _LINE / 2 + 2)
        return bool((abs(points - centre) < reach).all(axis=1).any())


def _labels(points: NDArray[np.float64], marks: list[_Mark]) -> list[_Label]:
    """Label the nearest languages wherever there is room, and the rest only if they fit beside their dot."""
    labels: list[_Label] = []
    for rank, ((x, y), mark) in enumerate(zip(points.tolist(), marks, strict=True)):
        is_near = rank <= _ALWAYS_LABELLED
        text = f"{rank}. {mark.label}" if rank and is_near else mark.label
        length = _LETTER * len(text)
        lines = sorted(range(-_ALWAYS_LABELLED, _ALWAYS_LABELLED + 1), key=abs) if is_near else [0]
        avoided = points[: _ALWAYS_LABELLED + 1] if is_near else points
        for line, left in product(lines, (x + 8, x - 8 - length)):
            label = _Label(round(left), round(y) + line * _LINE, length, text, rank, (x, y))
            inside = 0 < left < _MAP_SIDE - length and _LINE / 2 < label.middle < _MAP_SIDE - _LINE / 2
            if inside and not label.covers(avoided) and not any(map(label.overlaps, labels)):
                labels.append(label)
                break
    return labels


def _map(distances: NDArray[np.float64], marks: list[_Mark]) -> dict[str, Any]:
    """Lay the languages out by their first two principal components. `marks` is sorted nearest first."""
    points, variance = principal_components(distances)
    points -= (points.min(0) + points.max(0)) / 2
    # One scale for both axes, so that distances on the page are true to each other.
    scale = (_MAP_SIDE - 2 * _MARGIN) / (np.ptp(points, axis=0).max() or 1)
    points = (points * scale + _MAP_SIDE / 2).round(1)
    return {
        "side": _MAP_SIDE,
        "dots": list(zip(points.tolist(), marks, strict=True))[::-1],
        "labels": _labels(points, marks),
        "nearest": _ALWAYS_LABELLED,
        "variance": sum(variance),
    }


def _dendrogram(distances: NDArray[np.float64], marks: list[_Mark]) -> dict[str, Any]:
    """Lay out the Ward tree as an SVG path 100 units wide, which the page stretches."""
    tree = ward_tree(distances)
    order = leaves_list(tree)
    nodes = [(100.0, (row + 1.0) * _ROW) for row in order.argsort()]
    leaves = [(nodes[index][1], marks[index]) for index in order]
    path = []
    for first, second, height, _ in tree:
        (x1, y1), (x2, y2) = nodes[int(first)], nodes[int(second)]
        x = 100 - 99 * height / (tree[-1, 2] or 1)
        path.append(f"M{x1:.1f} {y1:.1f}H{x:.1f}V{y2:.1f}H{x2:.1f}")
        nodes.append((x, (y1 + y2) / 2))
    return {"height": (len(marks) + 1) * _ROW, "path": "".join(path), "leaves": leaves}


def write_similarity_page(path: PathLike, result: SimilarityResults, comparison: Comparison) -> None:
    order = comparison.order
    profiles = [comparison.profiles[index] for index in order]
    distances = comparison.distances[np.ix_(order, order)]
    commonest = [script for script, count in Counter(p.script for p in profiles).most_common() if count > 1]
    colours = dict(zip(dict.fromkeys([profiles[0].script, *commonest]), _COLOURS, strict=False))
    marks = [
        _Mark(
            p.name if len(p.name) <= _LONGEST_LABEL else "…" + p.name[-_LONGEST_LABEL:],
            p.language or script_name(p.script),
            colours.get(p.script, _OTHER),
            p is profiles[0],
        )
        for p in profiles
    ]
    rows = [result["target"], *(row for row in result["languages"] if row["rank"])]
    near = NEAREST + 1
    write_page(
        path,
        "similarity.html",
        result=result,
        metrics=METRICS,
        rows=list(zip(rows, (p.picture for p in profiles), marks, strict=True)),
        near=near,
        sampled=some(result["sampled"], 3),
        legend={script_name(script): colour for script, colour in colours.items()}
        | {"other scripts": _OTHER},
        map=_map(distances, marks) if len(marks) > 2 else None,
        near_tree=_dendrogram(distances[:near, :near], marks[:near]) if len(marks) > 2 else None,
        whole_tree=_dendrogram(distances, marks) if len(marks) > near else None,
    )
