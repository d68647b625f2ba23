"""The page for `pixlm similar`. Its figures are SVG, so the browser sets the labels, in any script."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import leaves_list

from pixlm.files import PathLike
from pixlm.report.page import write_page
from pixlm.similarity import METRICS
from pixlm.similarity.clustering import principal_components, ward_tree
from pixlm.similarity.ranking import Comparison
from pixlm.text.scripts import script_name

NEAREST = 50
_WIDTH, _MAP_HEIGHT, _MARGIN = 940, 600, 30
_TREE_WIDTH, _ROW, _LETTER = 560, 17, 7
_LONGEST_LABEL = 44
# Okabe and Ito's colours, which stay apart for colour-blind readers.
_COLOURS = ("#d55e00", "#0072b2", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_OTHER = "#a5adb7"


class _Mark(NamedTuple):
    label: str
    title: str
    colour: str
    is_target: bool


def _map(distances: NDArray[np.float64], marks: list[_Mark]) -> dict[str, Any]:
    """Marks come nearest first, and each gets a label if there is still room for one."""
    points, variance = principal_components(distances)
    points -= (points.min(0) + points.max(0)) / 2
    size = np.array([_WIDTH, _MAP_HEIGHT])
    # One scale for both axes, so that distances on the page are true to each other.
    points = points / ((np.ptp(points, axis=0) / (size - 2 * _MARGIN)).max() or 1) + size / 2
    labels: list[tuple[float, float, _Mark]] = []
    for (x, y), mark in zip(points, marks, strict=True):
        length = _LETTER * len(mark.label)
        for left in (x + 8, x - 8 - length):
            free = all(
                abs(y - top) > 13 or left > start + _LETTER * len(other.label) or start > left + length
                for start, top, other in labels
            )
            covered = (
                (abs(points[:, 1] - y) < 9) & (abs(points[:, 0] - left - length / 2) < length / 2 + 3)
            ).any()
            if free and 0 < left < _WIDTH - length and (mark.is_target or not covered):
                labels.append((round(left), round(y), mark))
                break
    dots = list(zip(points.round(1).tolist(), marks, strict=True))[::-1]
    return {"width": _WIDTH, "height": _MAP_HEIGHT, "dots": dots, "labels": labels, "variance": sum(variance)}


def _dendrogram(distances: NDArray[np.float64], marks: list[_Mark]) -> dict[str, Any]:
    tree = ward_tree(distances)
    order = leaves_list(tree)
    nodes = [(float(_TREE_WIDTH), (row + 1.0) * _ROW) for row in order.argsort()]
    leaves = [(nodes[index], marks[index]) for index in order]
    path = []
    for first, second, height, _ in tree:
        (x1, y1), (x2, y2) = nodes[int(first)], nodes[int(second)]
        x = _TREE_WIDTH - (_TREE_WIDTH - 2) * height / (tree[-1, 2] or 1)
        path.append(f"M{x1:.1f} {y1:.1f}H{x:.1f}V{y2:.1f}H{x2:.1f}")
        nodes.append((x, (y1 + y2) / 2))
    return {"width": _WIDTH, "height": (len(marks) + 1) * _ROW, "path": "".join(path), "leaves": leaves}


def write_similarity_page(path: PathLike, result: dict[str, Any], comparison: Comparison) -> None:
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
        legend={script_name(script): colour for script, colour in colours.items()}
        | {"other scripts": _OTHER},
        map=_map(distances, marks) if len(marks) > 2 else None,
        near_tree=_dendrogram(distances[:near, :near], marks[:near]) if len(marks) > 2 else None,
        whole_tree=_dendrogram(distances, marks) if len(marks) > near else None,
    )
