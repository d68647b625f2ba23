"""A trained model, ready to use: `pixlm.load`."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, get_args

import numpy as np
import torch
from numpy.typing import NDArray

from pixlm.checkpoint import checkpoint_bytes, from_checkpoint_bytes, load_checkpoint, write_checkpoint
from pixlm.errors import PixlmError
from pixlm.files import PathLike, expand_home
from pixlm.nn.base import Fonts, Rendering, TextModel
from pixlm.nn.devices import Precision, autocast, pick_device
from pixlm.nn.encoder import Encoder
from pixlm.nn.history import Trained
from pixlm.nn.legibility import warn_of_unseen
from pixlm.run_folder import claim_folder, refuse_occupied
from pixlm.tasks import TASKS, get_task
from pixlm.tasks.base import Task
from pixlm.tasks.inference import vectors
from pixlm.tasks.input_columns import file_inputs, given_inputs
from pixlm.tasks.input_scripts import unlike_training
from pixlm.tasks.inputs import is_picture, refuse_picture_table, require_texts
from pixlm.tasks.long_texts import whole_vectors
from pixlm.text.formats.table import Column
from pixlm.text.paths import some
from pixlm.text.scripts import script_name
from pixlm.text.sources import Line, Source, file_of, in_chunks, read_documents

log = logging.getLogger(__name__)

Vectors = NDArray[np.float32]
_ENCODED_AT_ONCE = 4096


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

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the whole checkpoint, fonts included, so it needs no folder."""
        return _unpickled, (checkpoint_bytes(self.network), self.precision, str(self.network.device))

    def __sklearn_clone__(self) -> Self:
        """Estimators train a copy of their model, so their clones can share it."""
        return self

    def predict(
        self,
        texts: Source,
        *,
        column: Column | None = None,
        continue_by: int = 0,
        documents: bool = False,
        out: PathLike | None = None,
        overwrite: bool = False,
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

        With `documents`, `texts` is a corpus. Each file is one text, read whole, and its dict has `file`.

        A reader takes images, PDFs and folders, and gives a dict for each line that it finds, with `file`,
        `page`, `box`, `script`, `text` and `confidence`. `out` is an HTML page to show them on.
        """
        if out is not None or (self.task and self.task.reads_pages and not continue_by):
            return [line for page in self.predict_pages(texts, column, out, overwrite) for line in page]
        if documents:
            return [prediction for _, prediction in self.predict_documents(texts, column, continue_by)]
        return self._predict(self._inputs(texts, column), continue_by, whole=False)

    def predict_pages(
        self,
        sources: Source,
        column: Column | None = None,
        out: PathLike | None = None,
        overwrite: bool = False,
    ) -> Iterator[list[dict[str, Any]]]:
        """Stream the lines of each page, as a reader reads them."""
        task: Any = self.require_task()
        if not task.reads_pages:
            raise PixlmError(
                f"Only a reader's lines go on a page, and this is a {self.kind} model. Leave out --out."
            )
        # OpenCV would slow the start of every other model.
        from pixlm.workflows.pages import page_readings

        def read(pictures: list[Any]) -> list[dict[str, Any]]:
            with autocast(self.network.device, self.precision):
                return task.infer(self.network, pictures).items

        return page_readings(read, self._inputs(sources, column), out, overwrite)

    def predict_documents(
        self, corpus: Source, column: Column | None = None, continue_by: int = 0
    ) -> Iterator[tuple[Line, dict[str, Any]]]:
        """Stream each document of a corpus with its prediction."""
        for chunk in in_chunks(read_documents(corpus, column)):
            predictions = self._predict([line.text for line in chunk], continue_by, whole=True)
            for line, prediction in zip(chunk, predictions, strict=True):
                yield line, {"file": file_of(line), **prediction}

    def _predict(self, inputs: list[Any], continue_by: int, whole: bool) -> list[dict[str, Any]]:
        if continue_by and not (self.task and self.task.continues_text):
            raise PixlmError(f"Only a glyph model continues a text, and this is a {self.kind} model.")
        task = self.require_task()
        if not task.reads_pictures:
            refuse_picture_table(inputs, "The input")
        with autocast(self.network.device, self.precision):
            predictions = task.predict(self.network, inputs, continue_by=continue_by, whole=whole)
        unlike = np.flatnonzero(unlike_training(inputs, self.network.history.input))
        self._warn_of_unlike("texts", len(unlike), len(inputs))
        for number in unlike:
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

    def _warn_of_unlike(self, name: str, unlike: int, total: int) -> None:
        if unlike:
            scripts = some([*map(script_name, self.network.history.input.scripts)])
            share = f"{unlike:,} of {total:,} {name}"
            log.warning("%s are unlike the model's training text, which was in %s.", share, scripts)

    @contextmanager
    def embedding(self, name: str, whole: bool = False) -> Iterator[Callable[[Sequence[Any]], Vectors]]:
        """Give a function that embeds a list of inputs, and warn at the end about all that it was given."""
        network, counts = self.network, np.zeros(4, np.int64)

        def embed(inputs: Sequence[Any]) -> Vectors:
            with autocast(network.device, self.precision):
                values, truncated, missing = (whole_vectors if whole else vectors)(
                    network, network.embed, inputs, network.embedding_width
                )
            flags = truncated, missing, unlike_training(inputs, network.history.input)
            counts[:] += np.array([*map(np.count_nonzero, flags), len(inputs)])
            return values

        yield embed
        cut, unknown, unlike, total = counts.tolist()
        self._warn_of_unlike(name, unlike, total)
        warn_of_unseen(network, name, cut, unknown, total)

    def embed(self, texts: Source, *, column: Column | None = None, documents: bool = False) -> Vectors:
        """A vector for each text, to compare by cosine. Tables and `documents` are read as in `predict`."""
        if documents:
            return self.embed_documents(texts, column)[0]
        with self.embedding("texts") as embed:
            return embed(self._texts(texts, column))

    def embed_documents(
        self, corpus: Source, column: Column | None = None
    ) -> tuple[Vectors, list[str | None]]:
        """A vector for each document of a corpus, and the file of each."""
        files: list[str | None] = []
        with self.embedding("documents", whole=True) as embed:
            rows = [embed([])]
            for chunk in in_chunks(read_documents(corpus, column)):
                rows.append(embed([line.text for line in chunk]))
                files += map(file_of, chunk)
        return np.concatenate(rows), files

    def _texts(self, texts: Any, column: Column | None = None) -> list[Any]:
        inputs = require_texts(self._inputs(texts, column))
        refuse_picture_table(inputs, "The input")
        return inputs

    def encode(
        self,
        sentences: str | Iterable[Any],
        *,
        batch_size: int | None = None,
        show_progress_bar: bool | None = None,
        convert_to_numpy: bool = True,
        convert_to_tensor: bool = False,
        normalize_embeddings: bool = False,
    ) -> Any:
        """`embed` as sentence-transformers spells it: a string gives one vector, and a list a row for each.

        `batch_size` is the most texts to embed at once. The default, thousands, is the fastest.
        """
        # Rich is slow to import, and a command that predicts shows no bar.
        from pixlm.console import tracked

        if batch_size is not None and batch_size < 1:
            raise PixlmError(f"batch_size must be 1 or more, and not {batch_size!r}.")
        inputs, size = self._texts(sentences), batch_size or _ENCODED_AT_ONCE
        values = np.empty((len(inputs), self.network.embedding_width), np.float32)
        with self.embedding("texts") as embed:
            for start in tracked(range(0, len(inputs), size), "Encoding", bool(show_progress_bar)):
                rows = embed(inputs[start : start + size])
                values[start : start + size] = normalised(rows) if normalize_embeddings else rows
        result: Any = values
        if convert_to_tensor or not convert_to_numpy:
            result = torch.from_numpy(values).to(self.network.device)
            result = result if convert_to_tensor else list(result)
        return result[0] if isinstance(sentences, str) else result

    def similarity(self, embeddings1: Any, embeddings2: Any) -> torch.Tensor:
        """The cosine of each of the first vectors with each of the second. Either may be a single vector."""
        first, second = map(_unit_rows, (embeddings1, embeddings2))
        return first @ second.to(first.device).T

    def get_sentence_embedding_dimension(self) -> int:
        return self.network.embedding_width

    def with_labels(self, labels: Iterable[Any]) -> "Model":
        """A copy that classifies texts with a new, untrained head, for a training loop of your own."""
        names, network = [str(label) for label in labels], self.network
        if not isinstance(network, Encoder):
            raise PixlmError(f"A {self.kind} model cannot take a classifier's head. Load an encoder.")
        if len(names) < 2 or len(set(names)) < len(names):
            raise PixlmError(
                f"A classifier needs two or more different labels, and these are: {some(names)}."
            )
        task: Any = get_task("classification")
        spec = task.new_head(names)
        # A head of the same labels would be kept, so it is first swapped for another.
        start = network.with_head(task.new_head(names[::-1])) if spec == network.spec else network
        classifier = start.with_head(spec)
        trained = Trained(scripts=network.history.input.scripts)
        provenance = network.history.provenance.model_copy(update={"task": None})
        classifier.history = replace(network.history, input=trained, task=None, provenance=provenance)
        return Model(classifier.to(network.device), self.precision)

    def save(self, out: PathLike, *, overwrite: bool = False) -> None:
        """Write a checkpoint that `pixlm.load` opens. `overwrite` replaces one that `save` wrote earlier."""
        out = expand_home(out)
        refuse_occupied(out, "save", overwrite)
        with claim_folder(out, "save", overwrite) as output:
            write_checkpoint(self.network, output.new)


def normalised(rows: Vectors) -> Vectors:
    """Each row scaled to length 1. A row of zeros stays as it is."""
    return _unit_rows(rows).numpy()


def _unit_rows(given: Any) -> torch.Tensor:
    if isinstance(given, list | tuple):
        given = torch.stack([torch.as_tensor(item) for item in given])
    return torch.nn.functional.normalize(torch.atleast_2d(torch.as_tensor(given)).float(), dim=1)


def _unpickled(files: dict[str, bytes], precision: Precision, device: str) -> Model:
    """On a machine that lacks the model's device, it runs on the CPU."""
    try:
        target = pick_device(device)
    except PixlmError:
        target = pick_device("cpu")
    return Model(from_checkpoint_bytes(files).to(target), precision)


def as_loaded(model: PathLike | Model, **options: Any) -> Model:
    """A model that is already loaded, or else the one that `load` opens with these options."""
    if not isinstance(model, Model):
        return load(model, **options)
    if any(options.get(name) for name in ("fonts", "layout", "device")):
        raise PixlmError("A loaded model has its fonts, layout and device. Give them to `pixlm.load`.")
    return model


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
