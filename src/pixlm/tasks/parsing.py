"""Dependency parsing: each word's head and its relation to it, scored as in the CoNLL 2018 shared task."""

import logging
from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from pixlm.errors import PixlmError
from pixlm.nn.crf import on_host
from pixlm.nn.devices import send
from pixlm.nn.dropout import dropout
from pixlm.nn.encoder import Encoder, Head, HeadSpec
from pixlm.nn.packing import Packing
from pixlm.nn.trees import DISTANCE_CLASSES, best_tree, distance_class, own_head_at_root, zero_at_root
from pixlm.sections import ReportSection, label_table
from pixlm.tasks.base import Prediction, Predictions, Target
from pixlm.tasks.inference import windows
from pixlm.tasks.parsing_baseline import perceptron_trees
from pixlm.tasks.scoring import Tally
from pixlm.tasks.stats import Counts, resampled_sums, with_intervals
from pixlm.tasks.supervised import EncoderTask
from pixlm.text.examples import Example, Shape, Tree
from pixlm.text.labelled import TaskData

log = logging.getLogger(__name__)

# Time and memory grow with the square of a sentence's length.
MOST_WORDS = 1000
_FORBIDDEN = -1e4
# Adam moves all weights alike, and scores that are weights themselves have to grow larger than a layer's.
_DISTANCE_GAIN = 4.0
# A new LSTM would hardly learn at the rate that a large encoder needs.
_LEAST_HEAD_RATE = 2e-3


class Scored(NamedTuple):
    """What the parser computes, with a row for each word."""

    arcs: Tensor  # a score for each place in its sentence as its head; its own place stands for the root
    tags: Tensor
    as_dependent: Tensor  # for each relation, a vector to multiply with the head's `as_head`
    as_head: Tensor
    by_distance: Tensor  # not by word: a score for each class of distance and each relation

    def relations(self, head_rows: Tensor, distances: Tensor) -> Tensor:
        """The score of each relation, for each word with the given head."""
        products = self.as_dependent.float() * self.as_head.float().index_select(0, head_rows)[:, None]
        return products.sum(2) + self.by_distance.index_select(0, distances)


class BiLSTM(nn.Module):
    """Each direction has its padding at the end, where it changes nothing. Packed LSTMs are slow on a CPU."""

    def __init__(self, width: int, size: int) -> None:
        super().__init__()
        self.directions = nn.ModuleList(nn.LSTM(width, size) for _ in range(2))

    def forward(self, rows: Tensor, packing: Packing) -> Tensor:
        longest, count, found = int(packing.lengths.max()), len(packing.lengths), []
        from_end = packing.lengths[packing.owners] - 1 - packing.positions
        for lstm, steps in zip(self.directions, (packing.positions, from_end), strict=True):
            places = send(steps * count + packing.owners, rows.device)
            padded = rows.new_zeros(longest * count, rows.shape[1]).index_copy(0, places, rows)
            # In float32: bfloat16 is no faster here, and not every device has an LSTM for it.
            with torch.autocast(rows.device.type, enabled=False):
                states = lstm(padded.float().view(longest, count, -1))[0]
            found.append(states.flatten(0, 1).index_select(0, places))
        return torch.cat(found, 1)


class BiaffineHead(Head):
    """The parser of Dozat and Manning (2017), with scores for distances and a tagger inside."""

    level = "word"
    # Added to the scores of the relations, below the root and at it: each must occur there in training.
    penalties: Tensor

    def __init__(
        self,
        width: int,
        labels: list[str],
        tags: list[str],
        layers: int,
        lstm_size: int,
        arc_size: int,
        relation_size: int,
        dropout: float,
    ) -> None:
        super().__init__()
        self.labels, self.tags, self.probability = labels, tags, dropout
        self.sizes, states = [arc_size, arc_size, relation_size, relation_size], 2 * lstm_size
        self.layers = nn.ModuleList(BiLSTM(states if n else width, lstm_size) for n in range(layers))
        self.to_tags, self.from_tags = nn.Linear(width + states, len(tags)), nn.Linear(len(tags), states)
        self.roles = nn.Linear(states, sum(self.sizes))
        self.arcs = nn.Linear(arc_size, arc_size)
        self.distances = nn.Linear(2 * arc_size, 2 * DISTANCE_CLASSES)
        self.relations = nn.Linear(relation_size, len(labels) * (relation_size + 1))
        self.by_distance = nn.Parameter(torch.zeros(DISTANCE_CLASSES, len(labels)))
        for layer in (self.arcs, self.distances, self.relations):
            nn.init.zeros_(layer.weight)
        self.register_buffer("penalties", torch.zeros(2, len(labels)))

    def forward(self, features: Tensor, word_counts: NDArray[np.int64]) -> Scored:
        packing = Packing(word_counts, features.device)
        owners = send(packing.owners, features.device)

        def dropped(rows: Tensor) -> Tensor:
            """Dropout with one mask for all the words of a sentence."""
            mask = dropout(rows.new_ones(len(word_counts), rows.shape[1]), self.probability * self.training)
            return rows * mask.index_select(0, owners)

        states = self.layers[0](features, packing)
        tags = self.to_tags(torch.cat([features, dropped(states)], 1))
        states = states + self.from_tags(tags.softmax(1))
        for layer in list(self.layers)[1:]:
            states = states + layer(dropped(states), packing)
        roles = dropped(F.leaky_relu(self.roles(dropped(states)), 0.1))
        dependent, head, relation_dependent, relation_head = roles.split(self.sizes, 1)
        return Scored(
            self._arc_scores(dependent, head, packing),
            tags.float(),
            self.relations(relation_dependent).unflatten(1, (len(self.labels), -1)),
            F.pad(relation_head, (0, 1), value=1.0),
            self.by_distance * _DISTANCE_GAIN,
        )

    def _arc_scores(self, dependent: Tensor, head: Tensor, packing: Packing) -> Tensor:
        """The biaffine score of each pair of words, plus what each of them gives their distance."""
        places, device = np.arange(packing.lengths.max()), packing.device
        rows = send(np.minimum(packing.offsets[:-1, None] + places, packing.rows - 1), device)
        classes = send(distance_class(places - places[:, None]), device).expand(len(rows), -1, -1)

        def padded(values: Tensor) -> Tensor:
            return values.index_select(0, rows.flatten()).unflatten(0, rows.shape)

        to_head, to_dependent = padded(self.distances(torch.cat([dependent, head], 1)).float()).chunk(2, 2)
        arcs = (padded(self.arcs(dependent)) @ padded(head).mT).float()
        arcs = arcs + to_head.gather(2, classes) + to_dependent.gather(2, classes).mT
        words = send(packing.owners * len(places) + packing.positions, device)
        past_the_end = send(places >= packing.lengths[packing.owners, None], device)
        return arcs.flatten(0, 1).index_select(0, words).masked_fill(past_the_end, _FORBIDDEN)

    def observe(self, answers: Sequence[Tree], class_balance: float) -> None:
        seen = {(not head, name) for tree in answers for head, name in zip(*tree[:2], strict=True)}
        unseen = [[(at_root, name) not in seen for name in self.labels] for at_root in (False, True)]
        self.penalties.copy_(torch.tensor(unseen) * _FORBIDDEN)

    def targets(self, answers: Sequence[Tree]) -> NDArray[np.int64]:
        """For each word: its head's place in the sentence, its `_arcs`, its relation and its tag."""
        heads = [own_head_at_root(tree.heads) for tree in answers]
        relations = [self.labels.index(name) for tree in answers for name in tree.relations]
        tags = [self.tags.index(name) for tree in answers for name in tree.upos]
        return np.stack([np.concatenate(heads), *_arcs(heads), relations, tags], 1)

    def loss(self, outputs: Scored, targets: Tensor) -> Tensor:
        heads, head_rows, distances, relations, tags = targets.T.contiguous()
        return (
            F.cross_entropy(outputs.arcs, heads, reduction="sum")
            + F.cross_entropy(outputs.relations(head_rows, distances), relations, reduction="sum")
            + F.cross_entropy(outputs.tags, tags, reduction="sum")
        )

    def decode(self, outputs: Scored, inputs: Sequence[Any]) -> list[Prediction]:
        arcs = on_host(outputs.arcs)
        spans = list(pairwise(np.cumsum([0, *map(len, inputs)]).tolist()))
        heads = [best_tree(arcs[start:end, : end - start].astype(np.float64)) for start, end in spans]
        head_rows, distances = _arcs(heads)
        scores = outputs.relations(send(head_rows, outputs.arcs.device), send(distances, outputs.arcs.device))
        at_root = (head_rows == np.arange(len(head_rows))).astype(np.int64)
        relations = [self.labels[n] for n in (on_host(scores) + on_host(self.penalties)[at_root]).argmax(1)]
        tags = [self.tags[n] for n in on_host(outputs.tags).argmax(1)]
        return [
            {"tree": [Tree(zero_at_root(each), relations[start:end], tags[start:end])]}
            for each, (start, end) in zip(heads, spans, strict=True)
        ]


def _arcs(heads: list[NDArray[np.int64]]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """For each word of these sentences: its head's row in the batch, and the class of their distance."""
    offsets = np.concatenate([each - np.arange(len(each)) for each in heads])
    return np.arange(len(offsets)) + offsets, distance_class(offsets)


def _joined(pieces: list[Tree]) -> Tree:
    """One tree from those of a sentence's pieces. Later roots hang from the first, by UD's `dep`."""
    whole = Tree([], [], [])
    for heads, relations, tags in pieces:
        before = len(whole.heads)
        root = whole.heads.index(0) + 1 if before else 0
        whole.heads.extend(head + before if head else root for head in heads)
        whole.relations.extend("dep" if root and not h else r for h, r in zip(heads, relations, strict=True))
        whole.upos.extend(tags)
    return whole


def _require_short(sentences: Sequence[Any]) -> None:
    if (longest := max(sentences, key=len, default=())) and len(longest) > MOST_WORDS:
        raise PixlmError(
            f"The sentence that starts {' '.join(longest[:5])!r} has {len(longest):,} words, and a parser "
            f"takes up to {MOST_WORDS:,}. Split the text into sentences."
        )


def _universal(relation: str) -> str:
    return relation.partition(":")[0]


def _tally(gold: Sequence[Target], predicted: Sequence[Target]) -> Counts:
    """For each sentence: its words, those with the right head, and those with the right relation too."""
    counts = np.zeros((len(gold), 3))
    for row, (heads, relations, _), (guessed_heads, guessed, _) in zip(counts, gold, predicted, strict=True):
        attached = np.equal(heads, guessed_heads)
        named = [_universal(a) == _universal(b) for a, b in zip(relations, guessed, strict=True)]
        row[:] = len(heads), attached.sum(), np.logical_and(attached, named).sum()
    return counts


class Parsing(EncoderTask):
    """Punctuation counts, and the subtypes of relations are learned but not scored."""

    shape, answer, head = Shape.PARSED_WORDS, "tree", BiaffineHead
    head_settings: ClassVar = {
        "layers": 2,
        "lstm_size": 128,
        "arc_size": 128,
        "relation_size": 48,
        "dropout": 0.4,
    }
    metric = "las"
    metrics: ClassVar = {"las": "LAS", "uas": "UAS"}
    pipeline_tag = "token-classification"

    def training_defaults(self, usual: dict[str, Any]) -> dict[str, Any]:
        # 5e-3 for the default model, and 5e-5 for a published encoder.
        rate = usual["learning_rate"] * 5 / 3
        budget = {"epochs": 30, "least_steps": 1200, "batch_size": 16, "patience": None}
        head_rate = _LEAST_HEAD_RATE if rate < _LEAST_HEAD_RATE else None
        # A window holds no whole tree, so the model reads as much as it can.
        return budget | {"learning_rate": rate, "head_learning_rate": head_rate, "max_length": None}

    def convert(self, data: TaskData) -> TaskData:
        _require_short([example.input for example in (*data.train, *data.dev, *data.test)])
        return data

    def labels(self, model: Encoder, data: TaskData) -> list[str]:
        return sorted({name for example in data.train for name in example.target.relations})

    def head_for(self, model: Encoder, data: TaskData) -> HeadSpec:
        tags = sorted({tag for example in data.train for tag in example.target.upos})
        spec = super().head_for(model, data)
        # A parser that already has all these relations and tags keeps its trained head.
        has_tags = model.kind == self.name and set(tags) <= set(model.head.tags)
        if model.spec and has_tags and set(spec.labels) <= set(model.labels):
            return model.spec
        return replace(spec, settings=spec.settings | {"tags": tags})

    def training_examples(self, model: Encoder, examples: Sequence[Example]) -> list[Example]:
        """Those that fit the model. A piece of a sentence has no tree to learn from."""
        pieces = np.bincount([number for number, _ in windows(model, [[*each.input] for each in examples])])
        whole = [example for example, count in zip(examples, pieces, strict=True) if count == 1]
        if not whole:
            raise PixlmError("Every training sentence is longer than the model reads. Raise --max-length.")
        if left_out := len(examples) - len(whole):
            log.warning("Left out %d training sentences that are longer than the model reads.", left_out)
        return whole

    def infer(self, model: Encoder, inputs: Sequence[Any]) -> Predictions:
        _require_short(inputs)
        found = super().infer(model, inputs)
        for item in found.items:
            if len(item["tree"]) > 1:
                item["pieces"] = len(item["tree"])
            item["tree"] = _joined(item["tree"])
        return found

    def predict(self, model: Encoder, inputs: list[Any], **options: Any) -> list[Prediction]:
        predictions = super().predict(model, inputs, **options)
        for item in predictions:
            item["heads"], item["relations"], item["tags"] = item.pop("tree")
        _count_pieces(predictions)
        return predictions

    def as_line(self, prediction: Prediction) -> str:
        return " ".join(map("{}/{}/{}".format, *(prediction[key] for key in ("words", "heads", "relations"))))

    def score(
        self, gold: Sequence[Target], predicted: Sequence[Target], ignored: Sequence[str]
    ) -> dict[str, Any]:
        words, attached, labelled = resampled_sums(_tally(gold, predicted)).T
        return with_intervals({"las": 100 * labelled / words, "uas": 100 * attached / words}, len(gold))

    def resample(self, gold: Sequence[Target], predicted: Sequence[Target], ignored: Sequence[str]) -> Counts:
        words, _, labelled = resampled_sums(_tally(gold, predicted)).T
        return 100 * labelled / words

    def baselines(self, model: Encoder, data: TaskData) -> dict[str, list[Target]]:
        return {"perceptron": perceptron_trees(data.train, [list(each.input) for each in data.test])}

    def sections(
        self, data: TaskData, outcome: dict[str, Any], predicted: list[Target]
    ) -> list[ReportSection]:
        def arcs(tree: Target) -> set[tuple[str, Hashable]]:
            return {(_universal(name), arc) for name, arc in zip(tree[1], enumerate(tree[0]), strict=True)}

        tally = Tally.of(
            (arcs(each.target), arcs(tree)) for each, tree in zip(data.test, predicted, strict=True)
        )
        text = "An arc is right if both its head and its relation are."
        return [ReportSection("The final model by relation", text, label_table({"by_label": tally.table()}))]

    def diagnose(
        self, model: Encoder, test: list[Example], predictions: list[Prediction], ignored: Sequence[str]
    ) -> dict[str, Any]:
        return {"parsed_in_pieces": _count_pieces(predictions)}


def _count_pieces(predictions: list[Prediction]) -> int:
    if count := sum("pieces" in item for item in predictions):
        log.warning("%d sentences are longer than the model reads, so they were parsed in pieces.", count)
    return count
