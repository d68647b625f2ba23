"""A trained model, ready to use: `pixlm.load`."""

import logging
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from pixlm.checkpoint import load_checkpoint
from pixlm.errors import PixlmError
from pixlm.files import PathLike
from pixlm.nn.base import Fonts, Rendering, TextModel
from pixlm.nn.devices import Precision, autocast, pick_device
from pixlm.nn.history import Trained
from pixlm.nn.legibility import count_unseen
from pixlm.tasks import TASKS, get_task
from pixlm.tasks.base import Task
from pixlm.tasks.inference import vectors
from pixlm.tasks.inputs import (
    file_inputs,
    given_inputs,
    is_picture,
    refuse_picture_table,
    require_texts,
    unlike_training,
)
from pixlm.text.formats.table import Column
from pixlm.text.paths import some
from pixlm.text.scripts import script_name

log = logging.getLogger(__name__)


class Model:
    """What `pixlm.load` returns. `kind` is the name of its task, or `pretraining` if it has none."""

    def __init__(self, network: TextModel, precision: Precision = "float32") -> None:
        self.network, self.precision = network, precision
        self.kind, self.labels, self.renderer = network.kind, list(network.labels), network.renderer
        self.task = get_task(self.kind) if self.kind in TASKS else None
        self._columns = self.task.input_columns if self.task else ()

    def __repr__(self) -> str:
        labels = f" with {len(self.labels)} labels" if self.labels else ""
        return f"<pixlm {self.kind} model{labels} on {self.network.device}>"

    def predict(
        self, texts: str | Iterable[Any], *, column: Column | None = None, continue_by: int = 0
    ) -> list[dict[str, Any]]:
        """A dict for each text, with `truncated` if some of it was cut off.

        A text in a script that the model did not train on has `unlike_training`. Of a table, such as a data
        frame, the `column` is read: by default the one that the model was trained on.

        A classifier takes strings or pairs of strings, and gives `label` and `scores`. A multi-label one
        gives `labels` and `scores`, and a regression `value`. A tagger takes lists of words, or cuts strings
        as its training data was cut. It gives `words` and `tags`, and for a string also `offsets` and any
        `entities`. A segmenter gives `words` and `offsets`. A glyph model gives the next character as
        `label`, the likeliest as `scores`, and a `continuation` of `continue_by` characters.
        DualGPT takes strings, and pictures of a line as `Path`s, Pillow images or arrays, and gives `text`.
        """
        if continue_by and not (self.task and self.task.continues_text):
            raise PixlmError(f"Only a glyph model continues a text, and this is a {self.kind} model.")
        task, inputs = self.require_task(), self._inputs(texts, column)
        if not task.reads_pictures:
            refuse_picture_table(inputs, "The input")
        with autocast(self.network.device, self.precision):
            predictions = task.predict(self.network, inputs, continue_by=continue_by)
        for number in self._unlike_training(inputs):
            predictions[number]["unlike_training"] = True
        return predictions

    def require_task(self) -> Task:
        if self.task is None:
            raise PixlmError("This model has no task head. Run `pixlm finetune` on it, or use `pixlm embed`.")
        return self.task

    def read_file(self, file: Path, column: Column | None = None, tabbed: bool = False) -> Iterator[Any]:
        """The inputs in a file. With `tabbed`, both texts of a pair stand in one line or cell."""
        return file_inputs(file, column, Trained() if tabbed else self.network.history.input, self._columns)

    def _inputs(self, texts: Any, column: Column | None) -> list[Any]:
        if isinstance(texts, str) or is_picture(texts):
            return [texts]
        return given_inputs(texts, column, self.network.history.input, self._columns)

    def _unlike_training(self, inputs: list[Any]) -> NDArray[np.intp]:
        trained = self.network.history.input
        unlike = np.flatnonzero(unlike_training(inputs, trained))
        if len(unlike):
            log.warning(
                "%s of %s texts are unlike the model's training text, which was in %s.",
                *(f"{len(unlike):,}", f"{len(inputs):,}", some([*map(script_name, trained.scripts)])),
            )
        return unlike

    def embed(self, texts: str | Iterable[Any], *, column: Column | None = None) -> NDArray[np.float32]:
        """A vector for each text, to compare by cosine. Tables are read as in `predict`."""
        inputs = require_texts(self._inputs(texts, column))
        refuse_picture_table(inputs, "The input")
        self._unlike_training(inputs)
        with autocast(self.network.device, self.precision):
            values, truncated, missing = vectors(
                self.network, self.network.embed, inputs, self.network.embedding_width
            )
        count_unseen(self.network, "texts", truncated, missing)
        return values


def load(
    model: PathLike,
    *,
    fonts: Fonts = None,
    layout: str | None = None,
    device: str | None = None,
    precision: Precision = "float32",
    allow_redrawing: bool = False,
) -> Model:
    """Open a checkpoint's folder, a run's folder or a hub id. Fonts and layout default to the model's own.

    Others that draw its text otherwise are refused, unless `allow_redrawing` is set, as for an experiment.
    """
    if precision not in get_args(Precision):
        raise PixlmError(f"There is no precision {precision!r}. Choose from: {some(get_args(Precision))}.")
    target = pick_device(device)
    return Model(
        load_checkpoint(model, Rendering(fonts, layout), allow_redrawing=allow_redrawing).to(target),
        precision,
    )
