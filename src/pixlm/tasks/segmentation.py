"""Word segmentation: where the words of a text start, in scripts that do not show it."""

from bisect import bisect_left
from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import chain, pairwise
from typing import Any, ClassVar

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from pixlm.nn.crf import on_host
from pixlm.nn.encoder import Encoder, LinearHead
from pixlm.nn.splitter import Splitter
from pixlm.tasks.base import Prediction, Predictions, Target
from pixlm.tasks.crf_baseline import crf_baseline
from pixlm.tasks.inputs import as_strings
from pixlm.tasks.scoring import Tally, micro_f1
from pixlm.tasks.stats import Counts
from pixlm.tasks.supervised import EncoderTask, placed_words
from pixlm.text.examples import Example, Shape, Words
from pixlm.text.labelled import TaskData
from pixlm.text.pieces import Pieces

# The encoder's possible weights in the log odds of a cut, with the default first. The splitter has the rest.
_ENCODER_SHARES = (0.1, 0.0, 0.2, 0.35, 0.5, 0.7)
_MOST_CRF_UNITS = 600_000


class SegmenterHead(LinearHead):
    """Gives each piece of a text the log odds that it opens a word."""

    level = "word"
    # Its weight in the blend. It is 1 during training, so that the dev score shows what the encoder learns.
    share: Tensor

    def __init__(self, width: int, labels: list[str]) -> None:
        super().__init__(width, labels)
        self.register_buffer("share", torch.ones(1))

    def observe(self, answers: Sequence[Any], class_balance: float) -> None:
        self.share.fill_(1)

    def targets(self, answers: Sequence[Any]) -> NDArray[np.float32]:
        return np.fromiter(chain(*answers), np.float32)

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return F.binary_cross_entropy_with_logits(outputs[:, 0].float(), targets, reduction="sum")

    def decode(self, outputs: Tensor, inputs: Sequence[Any]) -> list[Prediction]:
        odds = on_host(outputs[:, 0]).tolist()
        return [{"odds": odds[start:end]} for start, end in pairwise(np.cumsum([0, *map(len, inputs)]))]


class Segmentation(EncoderTask):
    """The encoder's odds are blended with those of the model's `Splitter`, which knows the training words."""

    shape, answer, head = Shape.SEGMENTED_TEXTS, "words", SegmenterHead
    metric = "word_f1"
    metrics: ClassVar = {"word_f1": "Word F1"}
    pipeline_tag = "token-classification"

    def as_inputs(self, model: Encoder, inputs: list[Any]) -> list[Any]:
        return as_strings(inputs)

    def as_line(self, prediction: Prediction) -> str:
        words = prediction["words"]
        # Both forms can be read back as a task.
        return ("|" if any(" " in word for word in words) else " ").join(words)

    def training_examples(self, model: Encoder, examples: Sequence[Example]) -> list[Example]:
        assert model.splitter
        return super().training_examples(model, _as_tagged(model.splitter, examples))

    def finish(self, model: Encoder, data: TaskData) -> None:
        scores = self._scores(model, data.dev, _ENCODER_SHARES) if data.dev else [0.0]
        model.head.share.fill_(_ENCODER_SHARES[np.argmax(scores)])
        # A dev set that was drawn from the training file has now served, and its words are worth knowing.
        if data.dev and "dev" in data.carved:
            model.splitter = Splitter.learn([each.target for each in data.train + data.dev], model.renderer)

    def infer(self, model: Encoder, inputs: Sequence[Any]) -> Predictions:
        found, [cut] = self._cut(model, inputs, model.head.share.tolist())
        return replace(found, items=[*map(placed_words, cut)])

    def _scores(self, model: Encoder, examples: Sequence[Example], shares: Sequence[float]) -> list[float]:
        texts, gold = zip(*examples, strict=True)
        return [self.dev_score(gold, cut, ()) for cut in self._cut(model, texts, shares)[1]]

    def _cut(
        self, model: Encoder, inputs: Sequence[str], shares: Sequence[float]
    ) -> tuple[Predictions, list[list[Words]]]:
        """The encoder's predictions, and the words of the texts with each of its `shares`."""
        assert model.splitter
        pieces = model.splitter.pieces(inputs)
        found = super().infer(model, [list(each) for each in pieces.words()])
        odds = model.splitter.log_odds(pieces, model.renderer)
        own = np.fromiter(chain.from_iterable(item.get("odds", ()) for item in found.items), np.float32)
        change = np.where(np.isfinite(odds), own - odds, 0)
        return found, [pieces.words(odds + share * change >= 0) for share in shares]

    def resample(self, gold: Sequence[Target], predicted: Sequence[Target], ignored: Sequence[str]) -> Counts:
        return micro_f1(_tally(gold, predicted).resampled())

    def dev_score(self, gold: Sequence[Target], predicted: Sequence[Target], ignored: Sequence[str]) -> float:
        return float(micro_f1(_tally(gold, predicted).total()))

    def diagnose(
        self, model: Encoder, test: list[Example], predictions: list[Prediction], ignored: Sequence[str]
    ) -> dict[str, Any]:
        return {"encoder_alone": self._scores(model, test, [1.0])[0]}

    def baselines(self, model: Encoder, data: TaskData) -> dict[str, list[Target]]:
        splitter = Splitter.without_rules([example.target for example in data.train])
        pieces = splitter.pieces([example.target.text for example in data.test])
        train, test = (_as_tagged(splitter, split) for split in (data.train, data.test))
        tagged = [Example(each, ["B" if opens else "I" for opens in flags]) for each, flags in train]
        cuts = {"longest dictionary match": _longest_matches(pieces, data.train)}
        for name, tags in crf_baseline(tagged, test, _runs_around, _MOST_CRF_UNITS).items():
            cuts[name.replace("words", "units")] = [tag == "B" for tag in chain(*tags)]
        # As in the model, a space is a cut unless training words hold spaces.
        has_spaces = any(" " in word for example in data.train for word in example.target)
        fixed = pieces.opens_line | (pieces.is_spaced & (not has_spaces))
        return {name: [*pieces.words(fixed | np.array(cuts[name], bool))] for name in cuts}


def _as_tagged(splitter: Splitter, examples: Sequence[Example]) -> list[Example]:
    """The pieces of each text, and for each whether it opens a word."""
    pieces = splitter.pieces([example.target.text for example in examples])
    flags = iter(pieces.openers([example.target for example in examples]).tolist())
    return [Example(list(each), [next(flags) for _ in each]) for each in pieces.words()]


def _runs_around(units: Sequence[str]) -> list[list[str]]:
    """The baseline CRF's features: the runs of one to three units near each unit's start."""
    padded = ["", "", "", *(unit.encode(errors="replace").decode() for unit in units), "", ""]
    runs = [(first, first + size) for size in (1, 2, 3) for first in range(7 - size)]
    return [[f"{a}={' '.join(padded[at + a : at + b])}" for a, b in runs] for at in range(len(units))]


def _longest_matches(pieces: Pieces, train: Sequence[Example]) -> list[bool]:
    """Whether each piece opens a word, if the longest training word is taken from left to right."""
    known = sorted({word for example in train for word in example.target})
    starts, ends = pieces.starts.tolist(), pieces.ends.tolist()
    opens: list[bool] = []
    while (first := len(opens)) < len(starts):
        longest = last = first
        while last < len(ends):
            run = pieces.text[starts[first] : ends[last]]
            place = bisect_left(known, run)
            if place == len(known) or not known[place].startswith(run):
                break
            if known[place] == run:
                longest = last
            last += 1
        opens += [True] + [False] * (longest - first)
    return opens


def _tally(gold: Sequence[Words], predicted: Sequence[Words]) -> Tally:
    """A word is right if both its ends are. Stored answers have no offsets, so its letters place it."""

    def placed(words: list[str], text: str) -> set[tuple[str, Hashable]]:
        spans: set[tuple[str, Hashable]] = set()
        end = 0
        for word in ("".join(word.split()) for word in words):
            start = max(end, text.find(word, end))
            spans.add(("word", (start, end := start + len(word))))
        return spans

    texts = ("".join("".join(words).split()) for words in gold)
    rows = zip(gold, predicted, texts, strict=True)
    return Tally.of((placed(truth, text), placed(guess, text)) for truth, guess, text in rows)
