"""A trained model, ready to use: `pixlm.load`."""

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image

from pixlm.checkpoint import Fonts, load_checkpoint
from pixlm.errors import PixlmError
from pixlm.files import PathLike
from pixlm.nn.base import Encoder, TextModel
from pixlm.nn.devices import Precision, autocast, pick_device
from pixlm.nn.legibility import count_unfinished, count_unseen
from pixlm.nn.rendered import StripModel
from pixlm.render.renderer import Renderer
from pixlm.render.strips import Input
from pixlm.tasks.inference import embeddings, logits
from pixlm.tasks.inputs import given_inputs, unlike_training
from pixlm.tasks.supervised import best_labels
from pixlm.text.formats.table import Column
from pixlm.text.paths import some
from pixlm.text.scripts import script_name

log = logging.getLogger(__name__)


class Model:
    def __init__(self, network: TextModel, precision: Precision = "float32") -> None:
        self.network, self.precision = network, precision
        self.kind = network.kind
        self.labels = network.labels if isinstance(network, Encoder) else []

    @property
    def renderer(self) -> Renderer | None:
        """What draws the model's strips, if it reads any."""
        return self.network.renderer if isinstance(self.network, StripModel) else None

    def __repr__(self) -> str:
        labels = f" with {len(self.labels)} labels" if self.labels else ""
        return f"<pixlm {self.kind} model{labels} on {self.network.device}>"

    def predict(
        self, texts: str | Iterable[Any], *, column: Column | None = None, continue_by: int = 0
    ) -> list[dict[str, Any]]:
        """A dict for each text, with `truncated` if some of it was cut off.

        A text in a script that the model did not train on has `unlike_training`. Of a table, such as a data
        frame, the `column` is read: by default the one that the model was trained on.

        A classifier takes strings or pairs of strings, and gives `label` and `scores`. A tagger takes lists
        of words, or splits strings at white space, and gives `words` and `tags`. A glyph model gives the next
        character as `label`, the likeliest as `scores`, and a `continuation` of `continue_by` characters.
        DualGPT takes strings, and pictures of a line as `Path`s, Pillow images or arrays, and gives `text`.
        """
        network: Any = self.network
        if continue_by and self.kind != "language":
            raise PixlmError(f"Only a glyph model continues a text, and this is a {self.kind} model.")
        if self.kind == "pretraining":
            raise PixlmError("This model has no task head. Run `pixlm finetune` on it, or use `pixlm embed`.")
        inputs = self._inputs(texts, column)
        with autocast(network.device, self.precision):
            if isinstance(network, Encoder):
                predictions = self._label(network, _as_inputs(inputs))
            elif self.kind == "transliteration":
                predictions = _transliterate(network, inputs)
            else:
                from pixlm.families.glyph.next_character import predict_next

                predictions = predict_next(network, _as_strings(inputs), continue_by)
        for number in self._unlike_training(inputs):
            predictions[number]["unlike_training"] = True
        return predictions

    def _inputs(self, texts: Any, column: Column | None) -> list[Any]:
        if isinstance(texts, str) or _is_picture(texts):
            return [texts]
        return given_inputs(texts, column, self.network.history.input, self.kind)

    def _unlike_training(self, inputs: list[Any]) -> NDArray[np.intp]:
        trained = self.network.history.input
        unlike = np.flatnonzero(unlike_training(inputs, trained))
        if len(unlike):
            log.warning(
                "%s of %s texts are unlike the model's training text, which was in %s.",
                *(f"{len(unlike):,}", f"{len(inputs):,}", some([*map(script_name, trained.scripts)])),
            )
        return unlike

    def _label(self, network: Encoder, inputs: list[Any]) -> list[dict[str, Any]]:
        if self.kind == "tagging":
            if any(isinstance(item, tuple) for item in inputs):
                raise PixlmError("A tagger takes strings or lists of words, and not pairs.")
            inputs = [item.split() if isinstance(item, str) else list(item) for item in inputs]
        elif any(isinstance(item, list) for item in inputs):
            raise PixlmError("A classifier takes strings, or tuples of two strings, and not lists of words.")
        elif network.history.input.pairs and any(isinstance(item, str) and item for item in inputs):
            raise PixlmError(
                "The model was trained on pairs of texts. Give it tuples of two strings, a table with both "
                "columns, or --pair and a tab between the two."
            )
        outputs = logits(network, inputs)
        count_unseen(network, "texts", outputs.truncated, outputs.missing)
        best = best_labels(network, inputs, outputs)
        predictions: list[dict[str, Any]]
        if self.kind == "tagging":
            predictions = [{"words": words, "tags": tags} for words, tags in zip(inputs, best, strict=True)]
        else:
            odds = np.exp(outputs.values - outputs.values.max(1, keepdims=True), dtype=np.float64)
            predictions = [
                {"label": label, "scores": dict(zip(self.labels, row, strict=True))}
                for label, row in zip(best, (odds / odds.sum(1, keepdims=True)).tolist(), strict=True)
            ]
        for number in np.flatnonzero(outputs.truncated):
            predictions[number]["truncated"] = int(outputs.truncated[number])
        return predictions

    def embed(self, texts: str | Iterable[Any], *, column: Column | None = None) -> NDArray[np.float32]:
        """A row for each text: the mean of the encoder's last states. Tables are read as in `predict`."""
        inputs = _as_inputs(self._inputs(texts, column))
        self._unlike_training(inputs)
        with autocast(self.network.device, self.precision):
            outputs = embeddings(self.network, inputs)
        count_unseen(self.network, "texts", outputs.truncated, outputs.missing)
        return outputs.values


def _transliterate(network: Any, inputs: list[Any]) -> list[dict[str, Any]]:
    from pixlm.families.dualgpt.reading import transliterate

    _as_strings(["" if _is_picture(item) else item for item in inputs])
    readings = transliterate(network, inputs)
    count_unseen(network, "texts", np.zeros_like(readings.missing), readings.missing)
    count_unfinished(readings.unfinished)
    return [
        {"text": text} | ({"unfinished": True} if unfinished else {})
        for text, unfinished in zip(readings.texts, readings.unfinished, strict=True)
    ]


def _is_picture(item: Any) -> bool:
    return isinstance(item, Path | Image) or (isinstance(item, np.ndarray) and item.ndim > 1)


def _as_inputs(inputs: list[Any]) -> list[Input]:
    for number, item in enumerate(inputs, 1):
        if not all(isinstance(part, str) for part in (item if isinstance(item, tuple | list) else [item])):
            raise PixlmError(f"Text {number} is {item!r}, which is not text. Remove or replace it.")
    return inputs


def _as_strings(texts: Any) -> list[str]:
    inputs: list[Any] = _as_inputs(texts)
    if not all(isinstance(item, str) for item in inputs):
        raise PixlmError("This model takes strings, and not pairs or lists of words.")
    return inputs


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
    return Model(load_checkpoint(model, fonts, layout, allow_redrawing=allow_redrawing).to(target), precision)
