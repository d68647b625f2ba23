"""Are related characters closer than unrelated ones? Means over pairs, with a jackknife over characters.

Pairs that share a character are not independent, so the jackknife leaves out one character at a time. It
needs only each character's sum over the pairs that it is in, which takes one pass and linear memory.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from pixlm.text.hanzi import Grouping

Floats = NDArray[np.floating[Any]]
Places = NDArray[np.intp]
MEASURES = ("cosine", "euclidean")
LISTED_GROUPS = 10
# With fewer, leaving one character out leaves no pair.
_SMALLEST_GROUP = 3
_ROWS_AT_ONCE = 512


def unit(vectors: Floats) -> Floats:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)


def _distance(cosine: Floats) -> Floats:
    """The Euclidean distance between unit vectors with this cosine."""
    return np.sqrt((2 - 2 * cosine).clip(0))


def _blocks(vectors: Floats) -> Iterator[tuple[Places, Floats, Places]]:
    """In blocks: the indices of some rows, their cosines with all rows, and their nearest neighbours."""
    for start in range(0, len(vectors), _ROWS_AT_ONCE):
        rows = np.arange(start, min(start + _ROWS_AT_ONCE, len(vectors)))
        cosine = vectors[rows] @ vectors.T
        cosine[rows - start, rows] = -np.inf
        nearest = cosine.argmax(1)
        cosine[rows - start, rows] = 1
        yield rows, cosine, nearest


def nearest_rows(vectors: Floats) -> Places:
    """For each row, the other row with the highest cosine."""
    return np.concatenate([nearest for _, _, nearest in _blocks(unit(vectors))])


def _sums_over_partners(vectors: Floats, members: Floats) -> tuple[Floats, Places]:
    """Each character's summed cosine and distance to each set of `members`, and its nearest neighbour."""
    sums, nearest = [], []
    for rows, cosine, closest in _blocks(vectors):
        sums.append(np.stack([cosine @ members - members[rows], _distance(cosine) @ members], axis=-1))
        nearest.append(closest)
    return np.concatenate(sums, dtype=np.float64), np.concatenate(nearest)


def _left_out_means(sums: Floats, pairs: NDArray[Any]) -> Floats:
    """The mean over all pairs in the first row, followed by the mean with each character left out."""
    total, count = sums.sum(0) / 2, pairs.sum() / 2
    return np.vstack([total / count, (total - sums) / (count - pairs)[:, None].clip(1)])


def _estimate(means: Floats, characters: int) -> dict[str, Any]:
    error = np.sqrt((len(means) - 2) * means[1:].var())
    margin = stdtrit(characters - 1, 0.975) * error
    return {"value": float(means[0]), "interval": [float(means[0] - margin), float(means[0] + margin)]}


def _contrast(related: tuple[Floats, Any], unrelated: tuple[Floats, Any]) -> dict[str, Any]:
    """Compare related and unrelated pairs. Each is given as every character's sums and number of pairs."""
    within, control = _left_out_means(*related), _left_out_means(*unrelated)
    sides = {"related": within, "unrelated": control, "difference": within - control}
    characters = int(np.count_nonzero(related[1]))
    return {
        "characters": characters,
        "pairs": int(related[1].sum() // 2),
        **{
            measure: {name: _estimate(means[:, place], characters) for name, means in sides.items()}
            for place, measure in enumerate(MEASURES)
        },
    }


def largest_groups(characters: Sequence[str], grouping: Grouping) -> list[str]:
    """The groups that can be measured, largest first. There are none unless two groups can be compared."""
    sizes = Counter(grouping[each] for each in characters if each in grouping)
    names = [name for name, size in sizes.most_common() if size >= _SMALLEST_GROUP]
    return names if len(names) > 1 else []


def within_groups(characters: Sequence[str], vectors: Floats, grouping: Grouping) -> dict[str, Any]:
    """Compare pairs within a group with pairs across groups, overall and for each of the largest groups."""
    placed = [place for place, each in enumerate(characters) if each in grouping]
    vectors = unit(vectors[placed])
    names, codes, sizes = np.unique(
        [grouping[characters[place]] for place in placed], return_inverse=True, return_counts=True
    )
    listed = {name: names[codes] == name for name in largest_groups(characters, grouping)[:LISTED_GROUPS]}
    everyone = np.ones((len(codes), 1), vectors.dtype)
    sums, nearest = _sums_over_partners(vectors, np.column_stack([everyone, *listed.values()]))
    own = np.zeros_like(sums[:, 0])
    for rows in np.split(np.argsort(codes), sizes.cumsum()[:-1]):
        own[rows] = _sums_over_partners(vectors[rows], everyone[rows])[0][:, 0]
    others, related_count, unrelated_count = sums[:, 0] - own, sizes[codes] - 1, len(codes) - sizes[codes]

    def one_group(inside: NDArray[np.bool_], to_group: Floats) -> dict[str, Any]:
        across = np.where(inside[:, None], others, to_group), np.where(inside, unrelated_count, inside.sum())
        return _contrast((own * inside[:, None], related_count * inside), across)

    return {
        **_contrast((own, related_count), (others, unrelated_count)),
        # Unlike a difference of cosines, this does not shrink when all vectors share a direction.
        "nearest_is_related": float(100 * np.mean(codes[nearest] == codes)),
        "nearest_by_chance": float(100 * related_count.mean() / (len(codes) - 1)),
        "groups": {
            name: one_group(inside, sums[:, place]) for place, (name, inside) in enumerate(listed.items(), 1)
        },
    }


def within_pairs(vectors: Floats, partners: Places) -> dict[str, Any]:
    """Compare the pairs of a character and its partner with all other pairs."""
    vectors, size = unit(vectors), len(vectors)
    pairs = np.unique(np.sort(np.column_stack([np.arange(size), partners])), axis=0)
    cosine = (vectors[pairs[:, 0]] * vectors[pairs[:, 1]]).sum(1)
    own, related_count = np.zeros((size, len(MEASURES))), np.bincount(pairs.ravel(), minlength=size)
    np.add.at(own, pairs, np.column_stack([cosine, _distance(cosine)])[:, None])
    sums, nearest = _sums_over_partners(vectors, np.ones((size, 1), vectors.dtype))
    return {
        **_contrast((own, related_count), (sums[:, 0] - own, size - 1 - related_count)),
        "nearest_is_related": float(100 * np.mean(nearest == partners)),
        "nearest_by_chance": 100 / (size - 1),
        "groups": {},
    }
