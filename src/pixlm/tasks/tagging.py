"""Tagging: a tag for each word, such as its part of speech or its place in a named entity."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import islice
from typing import Any, ClassVar

from torch import Tensor

from pixlm.nn.encoder import Encoder
from pixlm.tasks.base import Prediction, Target
from pixlm.tasks.labels import LabelTask, SoftmaxHead, commonest_label
from pixlm.text.labelled import Shape, TaskData
from pixlm.text.tag_schemes import find_scheme


class TaggerHead(SoftmaxHead):
    """Gives each word its likeliest tag."""

    level = "word"

    def decode(self, outputs: Tensor, inputs: Sequence[Any]) -> list[Prediction]:
        tags = (self.labels[number] for number in outputs.argmax(1).tolist())
        return [{"tags": list(islice(tags, len(words)))} for words in inputs]


class Tagging(LabelTask):
    """Entities are scored too if the tags mark spans. The baselines count the tags of the training set."""

    shape, answer, head = Shape.TAGGED_WORDS, "tags", TaggerHead
    metrics: ClassVar = LabelTask.metrics | {"entity_micro_f1": "Entity micro-F1"}
    pipeline_tag = "token-classification"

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
