"""scikit-learn estimators over pixlm's models: `pixlm.Classifier` and `pixlm.Embedder`."""

import copy
import os
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, column_or_1d

from pixlm.checkpoint import open_model
from pixlm.errors import PixlmError
from pixlm.families import DEFAULT_PRESET
from pixlm.files import PathLike
from pixlm.nn.base import Fonts, Rendering, TextModel
from pixlm.tasks import get_task
from pixlm.tasks.base import LabelledTask
from pixlm.tasks.input_columns import column_cells
from pixlm.tasks.reading import TaskOptions, task_name
from pixlm.tasks.sampling import Sampling
from pixlm.text.labelled import Example, TaskData
from pixlm.train.loop import Trainer
from pixlm.train.objective import Objective
from pixlm.workflows.finetuning_plan import FinetuningPlan
from pixlm.workflows.model import Model, Vectors, as_loaded


class SampleError(PixlmError, ValueError):
    """Bad `X` or `y`. scikit-learn expects a ValueError."""


class _TextEstimator(BaseEstimator):
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags


class Classifier(ClassifierMixin, _TextEstimator):
    """Fine-tunes a preset, a checkpoint or a loaded model on all the texts and labels that `fit` is given.

    The arguments are those of `pixlm.finetune`, and `training` holds its further training settings. After
    `fit`, `model_` is the trained model, whose labels are the `classes_` as strings.
    """

    def __init__(
        self,
        model: PathLike | Model = DEFAULT_PRESET,
        *,
        steps: int | None = None,
        epochs: float | None = None,
        minutes: float | None = None,
        batch_size: int | None = None,
        learning_rate: float | None = None,
        training: Mapping[str, Any] | None = None,
        model_settings: Mapping[str, Any] | None = None,
        fonts: Fonts = None,
        seed: int = 0,
        device: str | None = None,
    ) -> None:
        self.model, self.model_settings, self.fonts = model, model_settings, fonts
        self.steps, self.epochs, self.minutes = steps, epochs, minutes
        self.batch_size, self.learning_rate, self.training = batch_size, learning_rate, training
        self.seed, self.device = seed, device

    def fit(self, X: Any, y: Any) -> Self:
        texts, (classes, numbers) = _texts(X), _classes(y)
        if len(texts) != len(numbers):
            raise SampleError(
                f"There are {len(texts):,} texts and {len(numbers):,} labels. Give one for each."
            )
        names = [str(label) for label in classes]
        if len(set(names)) < len(names):
            names = [f"{number}: {name}" for number, name in enumerate(names)]
        examples = [Example(text, names[number]) for text, number in zip(texts, numbers, strict=True)]
        # Training seeds torch, and the caller's own random numbers must not depend on that.
        with torch.random.fork_rng(devices=[]):
            self.model_ = Model(self._finetune(examples))
        self.classes_, self._names = classes, names
        return self

    def _finetune(self, examples: list[Example]) -> TextModel:
        rendering, seed = Rendering(self.fonts), int(self.seed)
        if isinstance(self.model, Model):
            if self.model_settings:
                raise PixlmError("A loaded model keeps its settings. Leave out model_settings.")
            # A shallow copy, since fitting the font size replaces the renderer.
            start = copy.copy(as_loaded(self.model, fonts=self.fonts).network)
        else:
            start = open_model(self.model, rendering, seed, self.model_settings)
        named = ("steps", "epochs", "minutes", "batch_size", "learning_rate")
        given = {name: value for name in named if (value := getattr(self, name)) is not None}
        task = get_task("classification")
        assert isinstance(task, LabelledTask)
        data = TaskData(task.shape.value, examples, [], [], {})
        settings, sampling = {**(self.training or {}), **given}, Sampling(folds=1)
        plan = FinetuningPlan(task_name(examples), (task, data), TaskOptions(), start, settings, sampling)
        plan.check_geometry(self.model, rendering)

        def loop(objective: Objective, remark: str) -> dict[str, Any]:
            # The trainer saves its state as it goes, which nothing here would resume from.
            with tempfile.TemporaryDirectory(prefix="pixlm-") as folder:
                files = Path(folder, "state.pt"), Path(folder)
                return Trainer(objective, plan.job.settings, seed, self.device, *files).run(
                    "Fitting" + remark
                )

        model, _ = plan.fit(start, data, seed, loop)
        plan.describe_for_card(model, data, {})
        return model

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """A row for each text, with a column for each of `classes_`."""
        check_is_fitted(self)
        rows = [[each["scores"][name] for name in self._names] for each in self.model_.predict(_texts(X))]
        return np.array(rows, np.float64).reshape(len(rows), len(self._names))

    def predict(self, X: Any) -> NDArray[Any]:
        best = self.predict_proba(X).argmax(1)
        return self.classes_[best]


class Embedder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _TextEstimator):
    """Turns each text into the vector of a trained model. It learns nothing, so `fit` only loads it."""

    def __init__(
        self, model: PathLike | Model, *, normalize: bool = False, device: str | None = None
    ) -> None:
        self.model, self.normalize, self.device = model, normalize, device

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        assert tags.transformer_tags
        tags.transformer_tags.preserves_dtype = []
        return tags

    def fit(self, X: Any = None, y: Any = None) -> Self:
        self._load()
        return self

    def _load(self) -> None:
        self.model_, self._loaded_from = as_loaded(self.model, device=self.device), self._source()

    def transform(self, X: Any) -> Vectors:
        return self._model().encode(_texts(X), normalize_embeddings=self.normalize)

    @property
    def _n_features_out(self) -> int:
        return self._model().network.embedding_width

    def _source(self) -> tuple[Any, ...]:
        return self.model if isinstance(self.model, Model) else os.fspath(self.model), self.device

    def _model(self) -> Model:
        """The model is loaded on first use, and again if `set_params` has named another."""
        if getattr(self, "_loaded_from", None) != self._source():
            self._load()
        return self.model_


def _texts(X: Any) -> list[Any]:
    """A text or a pair of texts for each sample. A missing cell is an empty text."""
    if isinstance(X, str | bytes | Mapping) or not isinstance(X, Iterable) or hasattr(X, "tocsr"):
        raise SampleError(
            f"X is a {type(X).__name__}. Give a list, an array or a Series with a text for each sample."
        )
    if hasattr(X, "columns") and hasattr(X, "iloc"):
        rows = [*zip(*(column_cells(X.iloc[:, place]) for place in range(len(X.columns))), strict=True)]
    else:
        rows = column_cells(X if hasattr(X, "__len__") else list(X))
    texts = []
    for number, row in enumerate(rows, 1):
        parts = column_cells(row) if isinstance(row, list | tuple) else [row]
        if len(parts) not in (1, 2) or not all(isinstance(part, str) for part in parts):
            raise SampleError(
                f"Sample {number} is {repr(row)[:60]}, which is neither a text nor a pair of texts. Of a "
                "table, give the column of texts alone."
            )
        texts.append(str(parts[0]) if len(parts) == 1 else tuple(map(str, parts)))
    return texts


def _classes(y: Any) -> tuple[NDArray[Any], list[int]]:
    """The distinct labels in their own type, sorted if they can be, and the number of each sample's label."""
    if y is None:
        raise SampleError("Classifier requires y to be passed, but the target y is None.")
    # numpy would turn a mix of 1 and "a" into strings, and tuples into rows.
    is_mixed = isinstance(y, list | tuple) and (
        len(set(map(type, y))) > 1 or any(type(v) is tuple for v in y)
    )
    column = np.fromiter(y, object) if is_mixed else np.asarray(y)
    if column.ndim != 1 and column.shape[1:] != (1,):
        raise SampleError(
            f"y should be a 1d array, and has the shape {column.shape}. Give one label for each text; "
            "`pixlm.finetune` learns several."
        )
    column = column_or_1d(column, warn=True) if column.ndim > 1 else column
    for number, label in enumerate(column, 1):
        # pandas' own missing value cannot be compared.
        if label is None or type(label).__name__ == "NAType" or label != label:
            raise SampleError(f"Input y contains NaN: sample {number} has no label. Label it or remove it.")
        if isinstance(label, float | np.floating) and not float(label).is_integer():
            raise SampleError(
                f"Unknown label type: continuous. Sample {number} has the label {label}. `pixlm.finetune` "
                "learns to predict numbers."
            )
    try:
        distinct = list(dict.fromkeys(column))
    except TypeError:
        raise SampleError(
            "y holds lists or sets. Give one label for each text; `pixlm.finetune` learns several."
        ) from None
    if len(distinct) < 2:
        raise SampleError(f"y has {len(distinct)} class(es), and a classifier needs more than one class.")
    try:
        distinct.sort()
    except TypeError:
        distinct.sort(key=repr)
    numbers = {label: number for number, label in enumerate(distinct)}
    return np.fromiter(distinct, column.dtype), [numbers[label] for label in column]
