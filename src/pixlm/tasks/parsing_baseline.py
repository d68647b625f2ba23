"""The baseline of parsing: the arc-factored parser of McDonald et al. (2005), on tags that it predicts.

Its tagger, its parser and its labeller are averaged perceptrons over hashed features of the characters.
"""

from collections import Counter
from collections.abc import Sequence
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from pixlm.nn.trees import best_tree, distance_class, own_head_at_root, zero_at_root
from pixlm.text.examples import Example, Tree

Keys = NDArray[np.uint64]
Indices = NDArray[np.int64]

_BITS, _EPOCHS, _FOLDS = 22, 5, 3
# Training stops taking sentences here, which keeps it to about a minute. Arcs are pairs of words.
_MOST_WORDS, _MOST_ARCS = 100_000, 3_000_000
_ARCS_AT_ONCE = 20_000

# A feature joins some of a word's traits: its form (w), tag (t), the tags to its left and right (l, r), its
# endings (s, z), and the forms to its left and right (a, b). Capitals are the head's.
_TRAITS = "wtlrszab"
_TEMPLATES = (
    "t T w W s S wt WT st ST tT wT tW wW sT tS sS zT tZ zZ wtT tWT stT tST ztT tZT wtWT stST "
    "ltT rtT tLT tRT ltLT ltRT rtLT rtRT atT btT tAT tBT lrtT"
)
_ARC_FEATURES = _TEMPLATES.split()
# Odd multipliers for hashing: four rows for general use, then one for each trait of each end of an arc.
_RANDOM = np.random.default_rng(0).integers(1 << 64, size=(2 * len(_TRAITS) + 4, 256), dtype=np.uint64) | 1
_OF_DEPENDENT, _OF_HEAD = (
    np.array([[trait in name for name in _ARC_FEATURES] for trait in traits]) * rows[:, : len(_ARC_FEATURES)]
    for traits, rows in zip((_TRAITS, _TRAITS.upper()), np.split(_RANDOM[4:], 2), strict=True)
)
# Of a treebank with more tags, only the commonest are looked for between a head and its dependent.
_TAGS_BETWEEN = 16


def _hashed(rows: list[list[str]]) -> Keys:
    return np.array([[crc32(text.encode(errors="replace")) for text in row] for row in rows], np.uint64)


def _buckets(keys: Keys) -> Indices:
    """Where the weights of features lie. The last axis counts through kinds of feature."""
    mixed = (keys + _RANDOM[0, : keys.shape[-1]]) * _RANDOM[1, : keys.shape[-1]]
    return (mixed >> np.uint64(64 - _BITS)).view(np.int64)


def _word_features(words: list[str]) -> Indices:
    low, rows = ["", "", *(word.lower() for word in words), "", ""], []
    for at, word in enumerate(words, 2):
        ends = [low[at][:size] for size in range(1, 5)] + [low[at][-size:] for size in range(1, 8)]
        pairs = [" ".join(low[start : start + 2]) for start in (at - 1, at)]
        shape = str((word.istitle(), word.isdigit(), " " in word))
        rows.append([*low[at - 2 : at + 3], *ends, *pairs, low[at - 1][-3:], low[at + 1][-3:], shape, ""])
    return _buckets(_hashed(rows))


class _Sentence:
    """A tagged sentence, which gives the features of its arcs."""

    def __init__(self, words: list[str], tags: Indices) -> None:
        low, near = ["", *(word.lower() for word in words), ""], ["", *map(str, tags), ""]
        traits = _hashed(
            [
                [word, near[n], near[n - 1], near[n + 1], word[-2:], word[-4:], low[n - 1], low[n + 1]]
                for n, word in enumerate(low[1:-1], 1)
            ]
        )
        self.words, self.tags = np.arange(len(words)), tags
        self.as_dependent, self.as_head = traits @ _OF_DEPENDENT, traits @ _OF_HEAD
        self.tags_so_far = (tags[:, None] == np.arange(_TAGS_BETWEEN)).cumsum(0)

    def features(self, heads: Indices, words: Indices | None = None) -> Indices:
        words = self.words if words is None else words
        offsets = (heads - words)[..., None]
        sides, distances = np.sign(offsets) + 1, distance_class(offsets) + 3
        joined = self.as_dependent[words] + self.as_head[heads]
        last = np.maximum(np.maximum(heads, words) - 1, 0)
        between = (self.tags_so_far[last] - self.tags_so_far[np.minimum(heads, words)]).clip(0, 2)
        between = between + 3 * sides + ((self.tags[words] << 8) + (self.tags[heads] << 32))[..., None]
        placed = [joined + each.astype(np.uint64) * _RANDOM[2, 0] for each in (sides, distances)]
        return _buckets(np.concatenate([*placed, between.astype(np.uint64)], -1))

    def solve(self, weights: NDArray[np.float32], gold: Indices | None = None) -> Indices:
        blocks = np.array_split(self.words, 1 + len(self.words) ** 2 // _ARCS_AT_ONCE)
        scores = np.vstack([weights[self.features(self.words, each[:, None])].sum(2) for each in blocks])
        return best_tree(_with_margin(scores, gold, 2 * len(_ARC_FEATURES)).astype(np.float64))


class _Labelling:
    """Words to be given one of `size` labels each. A feature's weights for the labels lie side by side."""

    def __init__(self, buckets: Indices, size: int) -> None:
        self.buckets, self.size = buckets % ((1 << _BITS) - size), size

    def features(self, labels: Indices) -> Indices:
        return self.buckets + labels[:, None]

    def solve(self, weights: NDArray[np.float32], gold: Indices | None = None) -> Indices:
        scores = np.lib.stride_tricks.sliding_window_view(weights, self.size)[self.buckets].sum(1)
        return _with_margin(scores, gold, self.buckets.shape[1]).argmax(1)


def _with_margin(scores: NDArray[np.float32], gold: Indices | None, features: int) -> NDArray[np.float32]:
    """In training, the right answer must win by about what one update adds, which generalises better."""
    if gold is not None:
        scores[np.arange(len(gold)), gold] -= 2 * features
    return scores


def _train(problems: Sequence[tuple[_Sentence | _Labelling, Indices]]) -> NDArray[np.float32]:
    """The mean of a perceptron's weights over its training."""
    weights, mean = np.zeros((2, 1 << _BITS), np.float32)
    order = np.random.default_rng(0).permuted(np.tile(np.arange(len(problems)), (_EPOCHS, 1)), axis=1).ravel()
    for step, number in enumerate(order):
        problem, gold = problems[number]
        guess = problem.solve(weights, gold)
        for answer, sign in ((gold, 1), (guess, -1)):
            buckets = problem.features(answer)[guess != gold].ravel()
            np.add.at(weights, buckets, np.float32(sign))
            np.add.at(mean, buckets, np.float32(sign * (1 - step / len(order))))
    return mean


def _numbered(sequences: list[list[str]]) -> tuple[list[str], list[Indices]]:
    """The labels from the commonest down, and the sequences as their numbers."""
    names = [name for name, _ in Counter(name for each in sequences for name in each).most_common()]
    return names, [np.array([names.index(name) for name in each]) for each in sequences]


def perceptron_trees(train: Sequence[Example], sentences: Sequence[list[str]]) -> list[Tree]:
    """Train on the examples, or on a sample of a large treebank, and parse the sentences."""
    train = [train[number] for number in np.random.default_rng(0).permutation(len(train))]
    sizes = np.array([len(example.input) for example in train])
    train = train[: max(1, ((sizes.cumsum() <= _MOST_WORDS) & ((sizes**2).cumsum() <= _MOST_ARCS)).sum())]
    words, trees = [list(example.input) for example in train], [example.target for example in train]
    tag_names, tags = _numbered([tree.upos for tree in trees])
    relation_names, relations = _numbered([tree.relations for tree in trees])
    heads = [own_head_at_root(tree.heads) for tree in trees]

    to_tag = [(_Labelling(_word_features(w), len(tag_names)), t) for w, t in zip(words, tags, strict=True)]
    # The parser learns from tags with as many mistakes as it will meet: no tagger tags its training text.
    taggers = [_train([e for n, e in enumerate(to_tag) if n % _FOLDS != fold]) for fold in range(_FOLDS)]
    tagged = [_Sentence(w, to_tag[n][0].solve(taggers[n % _FOLDS])) for n, w in enumerate(words)]
    tagger, parser = _train(to_tag), _train(list(zip(tagged, heads, strict=True)))
    to_label = (_Labelling(s.features(h), len(relation_names)) for s, h in zip(tagged, heads, strict=True))
    labeller = _train(list(zip(to_label, relations, strict=True)))

    def parse(words: list[str]) -> Tree:
        sentence = _Sentence(words, _Labelling(_word_features(words), len(tag_names)).solve(tagger))
        heads = sentence.solve(parser)
        relations = _Labelling(sentence.features(heads), len(relation_names)).solve(labeller)
        return Tree(
            zero_at_root(heads), [relation_names[n] for n in relations], [tag_names[n] for n in sentence.tags]
        )

    return [parse(words) for words in sentences]
