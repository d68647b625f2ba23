"""Tasks that any encoder can learn with a head of the task's own, and the objective that trains them."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from pixlm.errors import PixlmError
from pixlm.files import PathLike
from pixlm.nn.base import Encoded
from pixlm.nn.devices import send
from pixlm.nn.encoder import Encoder, Head, HeadSpec
from pixlm.nn.splitter import Splitter
from pixlm.tasks.base import LabelledTask, Prediction, Predictions, Target
from pixlm.tasks.inference import encode, run_batches, survey, windows, without_cycle_collection
from pixlm.tasks.inputs import require_texts
from pixlm.tasks.long_texts import whole_vectors
from pixlm.text.examples import Words, locate
from pixlm.text.labelled import Example, TaskData
from pixlm.text.units import split_words
from pixlm.train.objective import Batch


class EncoderTask(LabelledTask):
    """A task whose `head` sits on an encoder. A head that reads words gets long sentences in windows."""

    head: type[Head]
    # The keyword arguments of a new head. A checkpoint stores its own, so these may change.
    head_settings: ClassVar[dict[str, Any]] = {}

    def labels(self, model: Encoder, data: TaskData) -> list[str]:
        """The names of the head's outputs."""
        return [self.answer]

    def new_head(self, labels: list[str]) -> HeadSpec:
        return HeadSpec(self.name, self.head, labels, self.head_settings)

    def head_for(self, model: Encoder, data: TaskData) -> HeadSpec:
        """The head with which this model learns this data."""
        return self.new_head(self.labels(model, data))

    def stage(self, data: TaskData) -> str:
        return "tagging" if self.head.level == "word" else "classification"

    def dev_score(self, gold: Sequence[Target], predicted: Sequence[Target], ignored: Sequence[str]) -> float:
        """The main metric alone, by which training picks its best weights."""
        return float(self.resample(gold, predicted, ignored)[0])

    def as_inputs(self, model: Encoder, inputs: list[Any]) -> list[Any]:
        forms = {type(item) for item in require_texts(inputs) if not isinstance(item, str)}
        if self.head.level == "word":
            if any(issubclass(form, tuple) for form in forms):
                raise PixlmError("A tagger takes strings or lists of words, and not pairs.")
            cut = iter(cut_into_words(model, [item for item in inputs if isinstance(item, str)]))
            return [next(cut) if isinstance(item, str) else list(item) for item in inputs]
        if any(issubclass(form, list) for form in forms):
            raise PixlmError("A classifier takes strings, or tuples of two strings, and not lists of words.")
        if model.history.input.pairs and any(isinstance(item, str) and item for item in inputs):
            raise PixlmError(
                "The model was trained on pairs of texts. Give it tuples of two strings, a table with both "
                "columns, or --pair and a tab between the two."
            )
        return inputs

    def require_comparable(self, model: Encoder, data: TaskData, path: PathLike) -> None:
        if model.history.input.pairs and not are_pairs(data.test):
            raise PixlmError(
                f"The model was trained on pairs of texts, and {path} has single ones. Name both columns, "
                "as in --text-column a,b."
            )

    def training_examples(self, model: Encoder, examples: Sequence[Example]) -> list[Example]:
        """The examples, with each sentence cut into windows that fit the model."""
        if self.head.level == "text":
            return list(examples)
        cuts = windows(model, [list(example.input) for example in examples])
        return [Example(examples[number].input[cut], examples[number].target[cut]) for number, cut in cuts]

    def finish(self, model: Encoder, data: TaskData) -> None:
        """Called after training, to choose settings of the head on the dev set, which may be empty."""

    @without_cycle_collection()
    def predict(self, model: Encoder, inputs: list[Any], **options: Any) -> list[Prediction]:
        return super().predict(model, inputs, **options)

    def infer(self, model: Encoder, inputs: Sequence[Any]) -> Predictions:
        def decode(encoded: Encoded, batch: list[Any]) -> list[Prediction]:
            return model.head.decode(model(encoded), batch)

        if self.head.level == "text":
            return Predictions(*run_batches(model, decode, inputs))
        cuts = list(windows(model, inputs))
        pieces, *counts = run_batches(model, decode, [inputs[number][words] for number, words in cuts])
        owners = np.array([number for number, _ in cuts], np.int64)
        items: list[Prediction] = [placed_words(words) | {self.answer: []} for words in inputs]
        for owner, piece in zip(owners.tolist(), pieces, strict=True):
            for key, values in piece.items():
                items[owner].setdefault(key, []).extend(values)
        return Predictions(
            items, *(np.bincount(owners, each, len(inputs)).astype(np.int64) for each in counts)
        )

    def infer_whole(self, model: Encoder, inputs: Sequence[Any]) -> Predictions:
        if self.head.level == "word":
            return self.infer(model, inputs)
        outputs, truncated, missing = whole_vectors(model, model, inputs, len(model.labels))
        return Predictions(model.head.decode(send(outputs, model.device), inputs), truncated, missing)


def are_pairs(examples: Sequence[Example]) -> bool:
    return all(isinstance(example.input, tuple) for example in examples)


def cut_into_words(model: Encoder, texts: Sequence[str]) -> list[Any]:
    """The `Words` of each text, cut as the model's training data was."""
    if model.splitter:
        return model.splitter.split(texts, model.renderer)
    return [locate(split_words(text), text) for text in texts]


def placed_words(words: list[str]) -> Prediction:
    """The `words` of a prediction, and their `offsets` if they were cut from raw text."""
    offsets = {"offsets": [*map(list, words.offsets)]} if isinstance(words, Words) else {}
    return {"words": list(words), **offsets}


class Supervised:
    """The objective of fine-tuning an encoder that carries the task's head."""

    def __init__(
        self,
        task: EncoderTask,
        model: Encoder,
        train: Sequence[Example],
        dev: Sequence[Example],
        ignored_labels: Sequence[str] = (),
        class_balance: float = 0.0,
    ) -> None:
        self.task, self.model, self.dev, self.ignored_labels = task, model, dev, ignored_labels
        self.metric, self.maximise = task.metric, task.metric not in task.lower_is_better
        model.splitter = None
        if model.level == "word":
            model.splitter = Splitter.learn([each.words or [*each.input] for each in train], model.renderer)
        self.examples = task.training_examples(model, train)
        lengths, self.truncated, self.missing = survey(model, [example.input for example in self.examples])
        self.typical_length = float(lengths.mean())
        model.head.observe([example.target for example in self.examples], class_balance)

    def __len__(self) -> int:
        return len(self.examples)

    def batch(self, indices: NDArray[np.int64], seed: tuple[int, ...]) -> Batch:
        inputs, answers = zip(*(self.examples[index] for index in indices), strict=True)
        targets = self.model.head.targets(answers)
        return Batch(encode(self.model, inputs), targets, len(targets))

    def loss(self, outputs: Any, batch: Batch) -> Tensor:
        return self.model.head.loss(outputs, send(batch.targets, self.model.device))

    def validate(self) -> dict[str, float]:
        if not self.dev:
            return {}
        inputs, gold = zip(*self.dev, strict=True)
        predicted = [each[self.task.answer] for each in self.task.infer(self.model, inputs).items]
        return {self.metric: self.task.dev_score(gold, predicted, self.ignored_labels)}
