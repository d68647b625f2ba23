"""The best dependency tree for a table of arc scores."""

import numpy as np
from numpy.typing import NDArray

from pixlm.text.compiled import compiled


@compiled()
def best_tree(scores: NDArray[np.float64]) -> NDArray[np.int64]:
    """Each word's head in the best tree with one root, by the Chu-Liu/Edmonds algorithm in quadratic time.

    `scores[d, h]` scores word h as the head of word d. The root is its own head, there and in the result.
    """
    size = len(scores)
    # A node is a word or a contracted cycle. For each node and each source of an arc (a word, or `size` for
    # the root): the best arc's score, and the word that it points to.
    weights, targets = np.empty((2 * size, size + 1)), np.empty((2 * size, size + 1), np.int64)
    cycle_of, chosen, node_of = np.full(2 * size, -1), np.full(2 * size, size), np.full(size, -1)
    for word in range(size):
        node_of[word] = word
        for source in range(size + 1):
            weights[word, source], targets[word, source] = (
                scores[word, source if source < size else word],
                word,
            )
    node, nodes = 0, size
    while node < nodes:
        # Only the last node, which holds every word, takes an arc from the root. So the tree has one.
        for source in range(size):
            is_better = chosen[node] == size or weights[node, source] > weights[node, chosen[node]]
            if node_of[source] != node and is_better:
                chosen[node] = source
        if chosen[node] == size:
            break
        member = node_of[chosen[node]]
        while member < node:
            member = node_of[chosen[member]]
        if member == node:
            while cycle_of[member] < 0:
                for source in range(size + 1):
                    gain = weights[member, source] - weights[member, chosen[member]]
                    if member == node or gain > weights[nodes, source]:
                        weights[nodes, source], targets[nodes, source] = gain, targets[member, source]
                cycle_of[member] = nodes
                member = node_of[chosen[member]]
            for word in range(size):
                if cycle_of[node_of[word]] == nodes:
                    node_of[word] = nodes
            nodes += 1
        node += 1
    # From the outside in: the arc into a cycle replaces those of the nodes that it enters.
    heads = np.full(size, -1)
    for outer in range(nodes - 1, -1, -1):
        if chosen[outer] >= 0:
            inner = targets[outer, chosen[outer]]
            heads[inner] = chosen[outer] if chosen[outer] < size else inner
            while inner != outer:
                chosen[inner] = -1
                inner = cycle_of[inner]
    return heads


def own_head_at_root(heads: list[int]) -> NDArray[np.int64]:
    """CoNLL-U's heads in the form of `best_tree`."""
    return np.array([head - 1 if head else word for word, head in enumerate(heads)], np.int64)


def zero_at_root(heads: NDArray[np.int64]) -> list[int]:
    """The heads of `best_tree` in the form of CoNLL-U."""
    return np.where(heads == np.arange(len(heads)), 0, heads + 1).tolist()


_DISTANCE_EDGES = np.array([-15, -10, -7, -5, -4, -3, -2, -1, 0, 1, 2, 3, 4, 5, 6, 8, 11, 16])
DISTANCE_CLASSES = len(_DISTANCE_EDGES) + 1


def distance_class(offsets: NDArray[np.int64]) -> NDArray[np.int64]:
    """How far a head lies from its dependent, and on which side: exact up to five words, then in ranges."""
    return np.digitize(offsets, _DISTANCE_EDGES)
