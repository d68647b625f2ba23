"""Running a model over many inputs of any length."""

import gc
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pixlm.nn.base import Encoded, TextModel
from pixlm.nn.encoder import Encoder
from pixlm.nn.packing import batches_by_size
from pixlm.render.strips import Input

# Large enough to fill a GPU.
_ACCELERATOR_BATCH_CHARACTERS = 60_000


@contextmanager
def without_cycle_collection() -> Iterator[None]:
    """Many new dicts and lists make Python search all its objects for cycles, which can double the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def windows(model: Encoder, sentences: Sequence[list[str]]) -> Iterator[tuple[int, slice]]:
    """Cut sentences into runs of words that fit the model, of even length so that no word is left alone."""
    words = list(chain.from_iterable(sentences))
    distinct = list(set(words))
    lengths = dict(zip(distinct, model.word_lengths(distinct).tolist() if words else (), strict=True))
    ends = np.append(0, np.cumsum(np.fromiter(map(lengths.get, words), np.int64)))
    bounds = np.cumsum([0, *map(len, sentences)])
    fits = (np.diff(ends[bounds]) <= model.word_capacity).tolist()
    for number, (first, last) in enumerate(pairwise(bounds.tolist())):
        start = first
        if fits[number] and first < last:
            yield number, slice(0, last - first)
            continue
        while start < last:
            length = ends[last] - ends[start]
            even_share = length / np.ceil(length / model.word_capacity)
            fitting = np.searchsorted(ends, ends[start] + model.word_capacity, side="right") - 1
            stop = int(max(start + 1, min(np.searchsorted(ends, ends[start] + even_share), fitting, last)))
            yield number, slice(start - first, stop - first)
            start = stop


def survey(model: TextModel, inputs: Sequence[Input]) -> NDArray[np.int64]:
    """Three rows: the length, the part cut off and the characters unseen of each input."""
    counts = np.zeros((3, len(inputs)), np.int64)
    for indices, encoded in encode_all(model, inputs):
        counts[:, indices] = encoded.lengths, encoded.truncated, encoded.missing
    return counts


def encode_all(model: TextModel, inputs: Sequence[Input]) -> Iterator[tuple[NDArray[np.int64], Any]]:
    """Batches with the indices of their inputs."""
    characters = model.cpu_batch_characters if model.device.type == "cpu" else _ACCELERATOR_BATCH_CHARACTERS
    # Even an empty text takes a few positions.
    sizes = np.array([8 + (len(item) if isinstance(item, str) else sum(map(len, item))) for item in inputs])
    for indices in batches_by_size(sizes, characters):
        yield indices, encode(model, [inputs[index] for index in indices])


@torch.inference_mode()
def run_batches(
    model: TextModel, call: Callable[[Any, list[Any]], Iterable[Any]], inputs: Sequence[Any]
) -> tuple[list[Any], NDArray[np.int64], NDArray[np.int64]]:
    """The result of `call` for each input, and its `truncated` and `missing` counts.

    `call` gets an encoded batch and its inputs, and returns a result for each.
    """
    _stop_training(model)
    results: list[Any] = [None] * len(inputs)
    truncated, missing = np.zeros((2, len(inputs)), np.int64)
    for indices, encoded in encode_all(model, inputs):
        numbers = indices.tolist()
        for number, result in zip(numbers, call(encoded, [inputs[n] for n in numbers]), strict=True):
            results[number] = result
        truncated[indices], missing[indices] = encoded.truncated, encoded.missing
    return results, truncated, missing


@torch.inference_mode()
def vectors(
    model: TextModel, call: Callable[[Any], Tensor], inputs: Sequence[Input], width: int
) -> tuple[NDArray[np.float32], NDArray[np.int64], NDArray[np.int64]]:
    """Like `run_batches`, for a `call` that gives `width` numbers for each input of an encoded batch."""
    _stop_training(model)
    values, counts = np.empty((len(inputs), width), np.float32), np.zeros((2, len(inputs)), np.int64)
    for indices, encoded in encode_all(model, inputs):
        values[indices] = call(encoded).float().cpu().numpy()
        counts[:, indices] = encoded.truncated, encoded.missing
    return values, counts[0], counts[1]


def _stop_training(model: TextModel) -> None:
    # Looking costs a fraction of what `eval` does, which counts when texts come one at a time.
    if any(module.training for module in model.modules()):
        model.eval()


def encode(model: TextModel, inputs: Sequence[Input]) -> Encoded:
    encoded = model.encode(inputs)
    if all(isinstance(item, list) for item in inputs):
        encoded.word_counts = np.array([len(words) for words in inputs], np.int64)
    return encoded
