"""What a task is: how a model's answers are computed, scored and shown."""

import copy
import logging
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from pixlm.errors import PixlmError
from pixlm.files import PathLike
from pixlm.nn.legibility import count_unseen
from pixlm.sections import ReportSection
from pixlm.tasks.held_out import rows_digest, split_by_seen, trained_on, with_task, without_seen_rows
from pixlm.tasks.inputs import as_picture, as_strings, refuse_picture_table
from pixlm.tasks.reading import TaskOptions, is_path, source_name, text_of
from pixlm.tasks.stats import Counts, with_intervals
from pixlm.text.labelled import Example, Shape, TaskData, TaskSource
from pixlm.text.seen import Flags, Seen
from pixlm.train.settings import TrainingConfig

log = logging.getLogger(__name__)

Prediction = dict[str, Any]
# The right answer for an input, or a model's: a label, a list of tags, a number or a text.
Target = Any


@dataclass
class Predictions:
    """A model's predictions, with the counts of `Encoded` for each input."""

    items: list[Prediction]
    truncated: NDArray[np.int64]
    missing: NDArray[np.int64]


class Task(ABC):
    """Something that a model does with texts. A loaded model's `kind` is the name of its task."""

    # The score that results lead with, and the titles of all the task's scores in the order of their columns.
    metric: str
    metrics: ClassVar[dict[str, str]]
    # The metrics that training minimises. It maximises the others.
    lower_is_better: tuple[str, ...] = ()
    # The name of the task on the Hugging Face hub.
    pipeline_tag = "text-classification"
    # Names of the column that holds a table's inputs, tried before the usual ones.
    input_columns: Sequence[str] = ()
    # Whether an input may be a picture of one line, or a whole page to cut into lines.
    reads_pictures = reads_pages = False
    # Whether `predict` takes `continue_by`, the number of characters to generate.
    continues_text = False

    def __init__(self, name: str) -> None:
        self.name = name

    def led_by(self, metric: str) -> Self:
        """The same task with another of its metrics as the main one."""
        task = copy.copy(self)
        task.metric = metric
        return task

    @abstractmethod
    def predict(self, model: Any, inputs: list[Any], **options: Any) -> list[Prediction]:
        """Check a user's inputs, and return a prediction for each."""

    @abstractmethod
    def as_line(self, prediction: Prediction) -> str:
        """A prediction as the command line prints it."""

    @abstractmethod
    def evaluate(self, model: Any, source: TaskSource, options: TaskOptions) -> dict[str, Any]:
        """The model's scores on a task's files or rows, with the `gold` and `predicted` answers, if any."""

    @abstractmethod
    def resample(self, gold: Sequence[Target], predicted: Sequence[Target], ignored: Sequence[str]) -> Counts:
        """The main metric on a test set and then on each bootstrap sample, without the `ignored` labels."""


class LabelledTask(Task):
    """A task that is learned from examples of inputs and right answers."""

    # The rows that it takes from labelled files, and the key of a prediction that holds the answer.
    shape: Shape
    answer: str
    # What `finetune` starts from if the user names no model.
    default_preset = "units"
    # A test set with fewer items says little, so pixlm cross-validates rather than draw one.
    least_test_items = 30

    @abstractmethod
    def infer(self, model: Any, inputs: Sequence[Any]) -> Predictions:
        """Run the model on inputs of the task's own form."""

    def infer_whole(self, model: Any, inputs: Sequence[Any]) -> Predictions:
        """`infer` for documents. A task whose `infer` truncates long texts reads them in pieces here."""
        return self.infer(model, inputs)

    def stage(self, data: TaskData) -> str:
        """The key of the training defaults that suit this data."""
        return self.name

    def training_defaults(self, usual: dict[str, Any]) -> dict[str, Any]:
        """Training settings that replace the `usual` ones, which the model has for the task's `stage`."""
        return {}

    def convert(self, data: TaskData) -> TaskData:
        """Turn the rows that were read into the task's examples, for instance labels into numbers."""
        return data

    def text_of(self, example: Example) -> str:
        """The text that a model reads in an example."""
        return text_of(example)

    def for_data(self, data: TaskData) -> Self:
        """The task with the main metric that suits this data."""
        return self

    def as_inputs(self, model: Any, inputs: list[Any]) -> list[Any]:
        """Check a user's inputs, and bring them into the task's own form."""
        return as_strings(inputs)

    def check(self, name: str, data: TaskData, options: TaskOptions, settings: TrainingConfig) -> None:
        """Refuse data or settings that cannot be trained on, before any training starts."""

    def require_labels(self, data: TaskData, ignored: Sequence[str]) -> None:
        """Refuse labels to ignore that the data does not have."""
        if ignored:
            raise PixlmError(f"A {self.name} task has no labels to ignore. Leave out --ignore-label.")

    def describe(self, model: Any, data: TaskData) -> dict[str, Any]:
        """The task's entry in `results.json`."""
        sizes = {"train": len(data.train), "dev": len(data.dev), "test": len(data.test)}
        return {"kind": self.name, "sizes": sizes, "skipped": data.skipped}

    def baselines(self, model: Any, data: TaskData) -> dict[str, list[Target]]:
        """The test answers of simpler systems that the model should beat, by name."""
        return {}

    def sections(
        self, data: TaskData, outcome: dict[str, Any], predicted: list[Target]
    ) -> list[ReportSection]:
        """What the task adds to a run's report."""
        return []

    def score(
        self, gold: Sequence[Target], predicted: Sequence[Target], ignored: Sequence[str]
    ) -> dict[str, Any]:
        """All the task's metrics, with 95% intervals."""
        return with_intervals({self.metric: self.resample(gold, predicted, ignored)}, len(gold))

    def predict(self, model: Any, inputs: list[Any], **options: Any) -> list[Prediction]:
        infer = self.infer_whole if options.get("whole") else self.infer
        found = infer(model, self.as_inputs(model, inputs))
        count_unseen(model, "texts", found.truncated, found.missing)
        for number in np.flatnonzero(found.truncated):
            found.items[number]["truncated"] = int(found.truncated[number])
        return found.items

    def as_line(self, prediction: Prediction) -> str:
        return " ".join(str(prediction[self.answer]).splitlines())

    def score_flagged(
        self,
        test: Sequence[Example],
        predicted: Sequence[Target],
        trained: Flags | None,
        ignored: Sequence[str],
    ) -> dict[str, Any]:
        """`score`, with the number of test items that were `trained` on and the scores without them."""
        gold = [example.target for example in test]
        return self.score(gold, predicted, ignored) | split_by_seen(
            trained,
            lambda rest: self.score([gold[i] for i in rest], [predicted[i] for i in rest], ignored),
        )

    def test(
        self, model: Any, test: list[Example], seen: Seen, ignored: Sequence[str], beside: PathLike = "."
    ) -> tuple[dict[str, Any], list[Target]]:
        """A model's scores on a test set, and its answers. Pictures are found from the path `beside`."""
        inputs = [as_picture(each.input, beside) if self.reads_pictures else each.input for each in test]
        found = self.infer(model, inputs)
        predicted = [prediction[self.answer] for prediction in found.items]
        trained = trained_on(seen, test, self.shape)
        scores = {"metric": self.metric} | self.score_flagged(test, predicted, trained, ignored)
        scores |= count_unseen(model, "test items", found.truncated, found.missing)
        scores |= self.diagnose(model, test, found.items, ignored)
        return scores | {"signature": model.describe().get("renderer")}, predicted

    def diagnose(
        self, model: Any, test: list[Example], predictions: list[Prediction], ignored: Sequence[str]
    ) -> dict[str, Any]:
        """Further entries for a model's test scores, which baselines do not have."""
        return {}

    def take(self, data: TaskData, name: object) -> TaskData:
        """The task's examples from the rows of the files called `name`, which must have its shape."""
        if data.shape is not self.shape:
            raise PixlmError(
                f"{name} is a {data.kind} task, and not a {self.name} task. Name other files, or fine-tune "
                "a model on these."
            )
        if not self.reads_pictures:
            refuse_picture_table([example.input for example in (*data.train, *data.test)], name)
        return self.convert(data)

    def evaluate(self, model: Any, source: TaskSource, options: TaskOptions) -> dict[str, Any]:
        path = source_name(source)
        data = self.take(options.read(source, False, self.shape), path)
        stored = model.history.task.reading.get("ignore_labels", ()) if model.history.task else ()
        self.require_labels(data, [label for label in options.ignore_labels if label not in stored])
        self.require_comparable(model, data, path)
        pooled = model.history.task and model.history.task.cross_validation.get(rows_digest(data))
        asked = model.describe().get("renderer"), options.ignore_labels
        if pooled and asked == (pooled["signature"], pooled.get("ignored_labels", [])):
            log.info("The model has trained on %s, so these scores are from its cross-validation.", path)
            return dict(pooled)
        # If the model keeps no record, its likeliest training text is the task's own.
        seen, test = model.history.seen or (with_task(Seen(), data) if data.train else Seen()), data.test
        if (not data.train or "test" in data.carved) and model.history.seen:
            test = without_seen_rows(model.history, data, path)
        beside = source if is_path(source) else "."
        scores, predicted = self.for_data(data).test(model, test, seen, options.ignore_labels, beside)
        return scores | {"gold": [example.target for example in test], "predicted": predicted}

    def require_comparable(self, model: Any, data: TaskData, path: PathLike) -> None:
        """Refuse to score a model on data that it cannot get right."""
