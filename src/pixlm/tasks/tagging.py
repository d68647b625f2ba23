"""Tagging: a tag for each word, such as its part of speech or its place in a named entity."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from pixlm.nn.crf import best_tags, crf_loss, on_host
from pixlm.nn.devices import send
from pixlm.nn.encoder import Encoder, HeadSpec
from pixlm.tasks.base import Prediction, Target
from pixlm.tasks.labels import LabelTask, SoftmaxHead, commonest_label
from pixlm.text.labelled import Shape, TaskData
from pixlm.text.tag_schemes import Scheme, find_scheme

# Adam moves all weights alike, and transition scores have to grow larger than a layer's weights.
TRANSITION_GAIN = 4.0
# Finite, so that a training sentence which breaks the rules of its tag scheme still has a loss.
_FORBIDDEN = -30.0


class TaggerHead(SoftmaxHead):
    """Gives each word its likeliest tag. With `crf`, the likeliest sequence that the `scheme` allows."""

    level = "word"

    def __init__(self, width: int, labels: list[str], crf: bool = False, scheme: str | None = None) -> None:
        super().__init__(width, labels)
        self.crf, edged = crf, [*labels, None]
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
        best = best_tags(scores, on_host(self.transition_scores()), bounds) if self.crf else scores.argmax(1)
        tags = [self.labels[number] for number in best.tolist()]
        return [{"tags": tags[start:end]} for start, end in pairwise(bounds.tolist())]


class Tagging(LabelTask):
    """Entities are scored too if the tags mark spans. The baselines count the tags of the training set."""

    shape, answer, head = Shape.TAGGED_WORDS, "tags", TaggerHead
    metrics: ClassVar = LabelTask.metrics | {"entity_micro_f1": "Entity micro-F1"}
    pipeline_tag = "token-classification"

    def head_for(self, model: Encoder, data: TaskData) -> HeadSpec:
        spec = super().head_for(model, data)
        if model.has_published_heads or spec == model.spec:
            return spec
        scheme = find_scheme(example.target for example in data.train)
        return replace(spec, settings={"crf": True, "scheme": scheme and scheme.value})

    def stage(self, data: TaskData) -> str:
        return "entities" if find_scheme(each.target for each in data.train) else "tagging"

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
        }
