"""The four statistics of the paper "Seeing the Unseen", and the standardised distance between them.

The paper gives neither its packing nor its Unicode version. These rules reproduce its Table 9.
"""

from collections.abc import Iterable
from importlib.metadata import metadata

import numpy as np
import regex
from numpy.typing import NDArray

from pixlm.text.units import clusters

BLOCK_COUNT = 511
BLOCK_PATCHES = 529
INK_BELOW = 250
# The standard deviation of each statistic over the paper's 41 languages.
PUBLISHED_SPREAD = np.array([0.0382, 127.2, 60.4, 0.257])

_MAY_JOIN = regex.compile(r"[^\p{GCB=Other}\p{GCB=LV}\p{GCB=LVT}]")
# Unicode 15.1 lets six viramas join consonants; later versions add Khmer, Burmese and others.
_LATER_LINKER = regex.compile(r"(?V1)[\p{InCB=Linker}--[\u094d\u09cd\u0acd\u0b4d\u0c4d\u0d4d]]")
_PLAIN_MARK = "\u0300"


def unicode_versions() -> dict[str, str | None]:
    """GC and CG depend on these. The regex package states its version of Unicode only in its description."""
    stated = regex.search(r"supports Unicode (\d[\d.]*\d)", str(metadata("regex")))
    return {"clusters": stated[1] if stated else None, "conjuncts": "15.1", "regex": regex.__version__}


def count_clusters(text: str) -> int:
    """Extended grapheme clusters, with the conjuncts of Unicode 15.1."""
    if not _MAY_JOIN.search(text):
        return len(text)
    return len(clusters(_LATER_LINKER.sub(_PLAIN_MARK, text)))


def pack(sentences: Iterable[str]) -> list[str]:
    """Join sentences into blocks of length up to 511, where a space or a pair of code points counts as 1."""
    blocks: list[list[str]] = []
    room = -1
    for sentence in sentences:
        words = sentence.split(" ")
        count = sum((len(word) + 1) // 2 for word in words) + len(words) - 1
        if count > room:
            blocks.append([])
            room = BLOCK_COUNT
        blocks[-1].append(sentence)
        room -= count + 1
    return [" ".join(block) for block in blocks]


def block_row(block: str, text_patches: NDArray[np.uint8]) -> tuple[float, int, int]:
    """Pixel density, clusters and code points of one block. Density is over 529 patches, padding included."""
    patch = text_patches[0].size
    ink = np.count_nonzero(text_patches[: BLOCK_PATCHES - 1] < INK_BELOW) + patch
    return ink / (BLOCK_PATCHES * patch), count_clusters(block), len(block)


def four_numbers(means: NDArray[np.float64]) -> NDArray[np.float64]:
    """PD, GC, CP and CG along the last axis, from means of `block_row`."""
    return np.concatenate([means, means[..., 2:] / means[..., 1:2]], axis=-1)


def spread(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each column's population standard deviation; infinite, so that it adds nothing, if all are equal."""
    return np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), np.inf)


def standardised_distances(
    values: NDArray[np.float64], scale: NDArray[np.float64] | None = None
) -> NDArray[np.float64]:
    """Euclidean distances between all rows, each column divided by `scale` (by default its `spread`)."""
    points = values / (spread(values) if scale is None else scale)
    return np.linalg.norm(points[:, None] - points, axis=-1)
