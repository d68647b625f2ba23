"""Tagging: a tag for each word, such as its part of speech or its place in a named entity."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from pixlm.nn.crf import best_tags, crf_loss, on_host, tag_probabilities
from pixlm.nn.devices import send
from pixlm.nn.encoder import Encoder, HeadSpec
from pixlm.nn.spans import likely_spans
from pixlm.tasks.base import Prediction, Target
from pixlm.tasks.crf_baseline import crf_baseline
from pixlm.tasks.inference import without_cycle_collection
from pixlm.tasks.labels import LabelTask, SoftmaxHead, commonest_label
from pixlm.tasks.scoring import Tally, entity_tally, micro_f1, score
from pixlm.tasks.stats import Counts, with_intervals
from pixlm.tasks.supervised import cut_into_words
from pixlm.text.examples import Example, Words
from pixlm.text.labelled import Shape, TaskData
from pixlm.text.pieces import as_written
from pixlm.text.tag_schemes import OUTSIDE, Scheme, find_scheme

# Adam moves all weights alike, and transition scores have to grow larger than a layer's weights.
TRANSITION_GAIN = 4.0
# Finite, so that a training sentence which breaks the rules of its tag scheme still has a loss.
_FORBIDDEN = -30.0
# The key under which the head passes on the probability of each tag, for the scores of entities.
_CERTAINTY = "certainty"
_ENTITY_F1 = "entity_micro_f1"


class TaggerHead(SoftmaxHead):
    """Gives each word its likeliest tag. With `crf`, the likeliest sequence that the `scheme` allows.

    With `by_entity`, it gives every entity that is likely enough, where the scheme marks their first words.
    """

    level = "word"

    def __init__(
        self,
        width: int,
        labels: list[str],
        crf: bool = False,
        scheme: str | None = None,
        by_entity: bool = False,
    ) -> None:
        super().__init__(width, labels)
        self.crf, edged = crf, [*labels, None]
        # A head of another library or of 0.2.0 has only its labels to show whether they mark spans.
        self.scheme = (Scheme(scheme) if scheme else None) if crf else find_scheme([labels])
        self._openers = self.scheme.openers(labels) if self.scheme and by_entity and OUTSIDE in labels else []
        if crf:
            self.transitions = nn.Parameter(torch.zeros(len(edged), len(edged)))
            allowed = [[not scheme or Scheme(scheme).allows(a, b) for b in edged] for a in edged]
            self.penalties = np.where(allowed, 0, _FORBIDDEN).astype(np.float32)

    def transition_scores(self) -> Tensor:
        return self.transitions * TRANSITION_GAIN + send(self.penalties, self.transitions.device)

    def targets(self, answers: Sequence[Any]) -> NDArray[np.int64]:
        """Each word's tag, and the number of its sentence."""
        sentences = np.repeat(np.arange(len(answers)), [len(tags) for tags in answers])
        return np.stack([super().targets(answers), sentences], 1)

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        if not self.crf:
            return super().loss(outputs, targets[:, 0])
        tags, sentences = targets.cpu().numpy().T.copy()
        adjusted = outputs.float() + send(self.log_prior, outputs.device)
        return crf_loss(
            adjusted, self.transition_scores(), tags, np.append(0, np.bincount(sentences).cumsum())
        )

    def decode(self, outputs: Tensor, inputs: Sequence[Any]) -> list[Prediction]:
        scores, bounds = on_host(outputs), np.cumsum([0, *map(len, inputs)])
        size = len(self.labels) + 1
        # With no transition scores, the best path and its probabilities are those of a softmax.
        transitions = on_host(self.transition_scores()) if self.crf else np.zeros((size, size), np.float32)
        if self._openers:
            outside = self.labels.index(OUTSIDE)
            best, certainty = likely_spans(scores, transitions, bounds, np.array(self._openers), outside)
        else:
            best = best_tags(scores, transitions, bounds)
            certainty = tag_probabilities(scores, transitions, best, bounds) if self.scheme else None
        columns = {"tags": [self.labels[number] for number in best.tolist()]}
        if certainty is not None:
            columns[_CERTAINTY] = certainty.clip(0, 1).tolist()
        return [{key: columns[key][start:end] for key in columns} for start, end in pairwise(bounds.tolist())]


class Tagging(LabelTask):
    """If the tags mark spans, the main metric is that of whole entities. Its best baseline is a CRF."""

    shape, answer, head = Shape.TAGGED_WORDS, "tags", TaggerHead
    metrics: ClassVar = LabelTask.metrics | {_ENTITY_F1: "Entity micro-F1"}
    pipeline_tag = "token-classification"

    def head_for(self, model: Encoder, data: TaskData) -> HeadSpec:
        spec = super().head_for(model, data)
        if model.has_published_heads or spec == model.spec:
            return spec
        scheme = find_scheme(example.target for example in data.train)
        spec = replace(spec, settings={"crf": True, "scheme": scheme and scheme.value})
        # A tagger from before 0.5.0 keeps its settings, since other ones would mean a new, untrained head.
        return spec if spec == model.spec else replace(spec, settings=spec.settings | {"by_entity": True})

    def stage(self, data: TaskData) -> str:
        return "entities" if find_scheme(each.target for each in data.train) else "tagging"

    def for_data(self, data: TaskData) -> Self:
        has_spans = find_scheme(each.target for each in data.train or data.test)
        return self.led_by(_ENTITY_F1 if has_spans else LabelTask.metric)

    def score(
        self, gold: Sequence[Target], predicted: Sequence[Target], ignored: Sequence[str]
    ) -> dict[str, Any]:
        return score(gold, predicted, ignored, has_spans=self.metric == _ENTITY_F1)

    def resample(self, gold: Sequence[Target], predicted: Sequence[Target], ignored: Sequence[str]) -> Counts:
        if self.metric == _ENTITY_F1 and (spans := entity_tally(gold, predicted, has_spans=True)):
            return micro_f1(spans.resampled())
        return super().resample(gold, predicted, ignored)

    def dev_score(self, gold: Sequence[Target], predicted: Sequence[Target], ignored: Sequence[str]) -> float:
        if self.metric == _ENTITY_F1 and (spans := entity_tally(gold, predicted, has_spans=True)):
            return float(micro_f1(spans.total()))
        return super().dev_score(gold, predicted, ignored)

    @without_cycle_collection()
    def predict(self, model: Encoder, inputs: list[Any], **options: Any) -> list[Prediction]:
        predictions, scheme = super().predict(model, inputs, **options), model.head.scheme
        for text, each in zip(inputs, predictions, strict=True):
            certainty = each.pop(_CERTAINTY, [])
            if scheme and isinstance(text, str):
                each["entities"] = []
                for first, last, label in scheme.spans(each["tags"]):
                    start, end = each["offsets"][first][0], each["offsets"][last - 1][1]
                    entity = {"start": start, "end": end, "label": label, "text": text[start:end]}
                    each["entities"].append(entity | {"score": min(certainty[first:last])})
        return predictions

    def diagnose(
        self, model: Encoder, test: list[Example], predictions: list[Prediction], ignored: Sequence[str]
    ) -> dict[str, Any]:
        """Adds the scores of the model when it cuts the text. Answers are matched by their offsets."""
        gold = as_written([example.words or [*example.input] for example in test])
        cut = cut_into_words(model, [words.text for words in gold])
        tags = [item["tags"] for item in self.infer(model, cut).items]
        scheme = model.head.scheme

        def placed(words: Words, tags: list[str]) -> set[tuple[str, Hashable]]:
            spans = scheme.spans(tags) if scheme else [(at, at + 1, tag) for at, tag in enumerate(tags)]
            return {(label, (words.offsets[a][0], words.offsets[b - 1][1])) for a, b, label in spans}

        rows = list(zip(gold, (example.target for example in test), cut, tags, strict=True))
        labelled = Tally.of((placed(*row[:2]), placed(*row[2:])) for row in rows)
        places = ([{("word", place) for place in words.offsets} for words in side] for side in (gold, cut))
        words = Tally.of(zip(*places, strict=True))
        tallies = {_ENTITY_F1 if scheme else "tagged_word_f1": labelled, "word_f1": words}
        scores = with_intervals({name: micro_f1(tallies[name].resampled()) for name in tallies}, len(test))
        return super().diagnose(model, test, predictions, ignored) | {"from_raw_text": scores}

    def as_line(self, prediction: Prediction) -> str:
        return " ".join(map("{}/{}".format, prediction["words"], prediction["tags"]))

    def baselines(self, model: Encoder, data: TaskData) -> dict[str, list[Target]]:
        counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for example in data.train:
            for word, tag in zip(example.input, example.target, strict=True):
                counts[word][tag] += 1
        usual = {word: tags.most_common(1)[0][0] for word, tags in counts.items()}
        majority = commonest_label(data.train)
        return {
            "majority class": [[majority] * len(example.input) for example in data.test],
            "word's commonest tag": [
                [usual.get(word, majority) for word in each.input] for each in data.test
            ],
            **crf_baseline(data.train, data.test),
        }
