"""What a family of models is. The defaults are those of an encoder, which can learn any `EncoderTask`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from pydantic import BaseModel

from pixlm.errors import PixlmError
from pixlm.families.pretraining import PretrainingData, Request
from pixlm.nn.base import PRETRAINING, Rendering, TextModel
from pixlm.nn.encoder import HeadSpec
from pixlm.nn.legibility import count_unseen
from pixlm.nn.weight_files import CONFIG_FILE, ModelFiles
from pixlm.tasks import get_task
from pixlm.tasks.base import LabelledTask, Task
from pixlm.tasks.reading import TaskOptions
from pixlm.tasks.supervised import EncoderTask, Supervised
from pixlm.text.labelled import Shape, TaskData
from pixlm.train.objective import Objective
from pixlm.train.settings import TrainingConfig, layered, stage_settings

# Runs the training loop on an objective and returns its summary. The text is added to the progress title.
Train = Callable[[Objective, str], dict[str, Any]]

_PAPER_BASE_RATE, _PAPER_BASE_BATCH = 1.5e-4, 256
_PAPER_FINETUNING = {"epochs": 15, "learning_rate": 3e-5, "weight_decay": 0.0, "warmup_steps": 100}
# For published encoders: Tables 5 and 6 of Zhang, de Lhoneux and Poelman, "Seeing the Unseen".
_PUBLISHED: dict[str, dict[str, Any]] = {
    PRETRAINING: {"epochs": 15, "batch_size": 32, "schedule": "cosine", "warmup_share": 0.05},
    "classification": {**_PAPER_FINETUNING, "batch_size": 32, "max_length": 256, "patience": 20},
    "entities": {**_PAPER_FINETUNING, "batch_size": 64, "max_length": 196, "patience": 5},
    "tagging": {**_PAPER_FINETUNING, "batch_size": 64, "max_length": 256, "patience": 5},
}
_FROM_SCRATCH: dict[str, dict[str, Any]] = {
    PRETRAINING: {"minutes": 10, "epochs": 30, "batch_size": 8, "held_out_blocks": 32},
    "classification": {"epochs": 8, "batch_size": 64, "class_balance": 0.5},
    "entities": {"epochs": 8, "batch_size": 16},
    "tagging": {"epochs": 8, "batch_size": 16},
}
_PUBLISHED_HEADS = {"ForSequenceClassification": "classification", "ForTokenClassification": "tagging"}

# Set in the outcome of fine-tuning if the model also learned from the dev set, once that had been scored.
TRAINED_ON_DEV = "trained_on_dev"


@dataclass(frozen=True)
class Finetuning:
    """A task with its data and settings, checked and ready to train on."""

    name: str
    task: LabelledTask
    data: TaskData
    options: TaskOptions
    settings: TrainingConfig


class Family(ABC):
    """How models of one design are made, loaded, pre-trained and fine-tuned."""

    # How messages name one of its models.
    title: str
    presets: ClassVar[Mapping[str, BaseModel]] = {}
    learning_rates: ClassVar[Mapping[str, float]] = {}
    # The values of `model_type` in its checkpoints' `config.json`.
    model_types: tuple[str, ...] = ()
    # The model settings that may still change once it is trained.
    changeable: frozenset[str] = frozenset()
    # The name of its task, if it is built for one alone.
    only_task: str | None = None
    adapts = finetunes = True
    # Whether it writes a corpus in another script or spelling, so that only it can find a task's texts there.
    respells_corpora = False

    @property
    def shape(self) -> Shape | None:
        """The shape that its labelled files must have, if it has only one task."""
        return getattr(get_task(self.only_task), "shape", None) if self.only_task else None

    def performs(self, task: Task) -> bool:
        return task.name == self.only_task if self.only_task else isinstance(task, EncoderTask)

    def layout(self, config: Any) -> str | None:
        """The layout that a new model with this configuration renders text in, unless the user names one."""
        return None

    def new(self, config: Any, rendering: Rendering) -> TextModel:
        """A model with random weights, from the configuration of one of the presets."""
        raise NotImplementedError

    @abstractmethod
    def load(self, files: ModelFiles, rendering: Rendering) -> TextModel: ...

    def reconfigure(self, model: Any, settings: Mapping[str, Any]) -> None:
        """Apply `changeable` settings to a trained model that is about to train further."""
        raise NotImplementedError

    def defaults(self, stage: str, preset: str | None, given: dict[str, Any]) -> dict[str, Any]:
        """The training settings of pre-training or of a task's `stage`, before those `given` by the user."""
        if rate := self.learning_rates.get(preset or ""):
            return {"warmup_share": 0.05, "adam_beta2": 0.98, "learning_rate": rate, **_FROM_SCRATCH[stage]}
        batch_size = given.get("batch_size", _PUBLISHED[stage]["batch_size"])
        return {"learning_rate": _PAPER_BASE_RATE * batch_size / _PAPER_BASE_BATCH, **_PUBLISHED[stage]}

    def training(
        self, stage: str, preset: str | None, overrides: Mapping[str, Any], task: LabelledTask | None = None
    ) -> TrainingConfig:
        """The defaults, with the task's own over them, and the user's settings over both."""
        given = stage_settings(stage == PRETRAINING, overrides)
        usual = self.defaults(stage, preset, given)
        return TrainingConfig(**layered(usual, task.training_defaults(usual) if task else {}, given))

    def pretraining_data(self, model: Any, request: Request) -> PretrainingData:
        """Read the corpora. This may also set the model's font size and vocabulary."""
        raise NotImplementedError

    def finetune(self, start: Any, job: Finetuning, train: Train) -> tuple[TextModel, dict[str, Any]]:
        """A fine-tuned copy of `start`, and its entry in the results."""
        task, data, settings = job.task, job.data, job.settings
        assert isinstance(task, EncoderTask)
        model = start.with_head(task.head_for(start, data), settings.max_length)
        objective = Supervised(
            task, model, data.train, data.dev, job.options.ignore_labels, settings.class_balance
        )
        unseen = count_unseen(model, "training items", objective.truncated, objective.missing)
        outcome = self.fit(objective, job, train)
        task.finish(model, data)
        return model, outcome | {"training": outcome["training"] | unseen}

    def fit(self, objective: Supervised, job: Finetuning, train: Train) -> dict[str, Any]:
        """Train an encoder that carries its head. A family may fit further parts of the model afterwards."""
        return {"training": train(objective, "")}


def stored_head(files: ModelFiles, kind: str | None = None) -> HeadSpec | None:
    """The head of a saved encoder. If pixlm did not record its task, `kind` or the architecture tells it."""
    architecture = (files.settings.get("architectures") or [""])[0]
    published = (name for ending, name in _PUBLISHED_HEADS.items() if architecture.endswith(ending))
    kind = files.settings.get("pixlm_task") or kind or next(published, None)
    if kind is None:
        return None
    if not isinstance(task := get_task(kind), EncoderTask):
        raise PixlmError(
            f"{files.name} is an encoder, but its {CONFIG_FILE} names the task {kind}. Restore it."
        )
    return HeadSpec(kind, task.head, files.labels(), files.settings.get("pixlm_head", {}))
