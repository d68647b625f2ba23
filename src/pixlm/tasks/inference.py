"""Running a model over many inputs of any length."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pixlm.nn.base import Encoder, TextModel
from pixlm.nn.packing import batches_by_size
from pixlm.render.strips import Input

# Small enough for a CPU's cache, and large enough to fill a GPU.
_BATCH_CHARACTERS = {"cpu": 6_000}
_ACCELERATOR_BATCH_CHARACTERS = 60_000


@dataclass
class Outputs:
    # A row for each input or, when tagging, for each word of each input in turn.
    values: NDArray[np.float32]
    truncated: NDArray[np.int64]
    missing: NDArray[np.int64]


def windows(model: Encoder, sentences: Sequence[list[str]]) -> Iterator[tuple[int, slice]]:
    """Cut sentences into runs of words that fit the model, of even length so that no word is left alone."""
    words = [word for sentence in sentences for word in sentence]
    ends = np.concatenate([[0], np.cumsum(model.word_lengths(words))]) if words else np.zeros(1)
    first = 0
    for number, sentence in enumerate(sentences):
        start, last = first, first + len(sentence)
        while start < last:
            length = ends[last] - ends[start]
            even_share = length / np.ceil(length / model.word_capacity)
            fitting = np.searchsorted(ends, ends[start] + model.word_capacity, side="right") - 1
            stop = int(max(start + 1, min(np.searchsorted(ends, ends[start] + even_share), fitting, last)))
            yield number, slice(start - first, stop - first)
            start = stop
        first = last


def logits(model: Encoder, inputs: Sequence[Any]) -> Outputs:
    """For tagging, every word gets a row: a long sentence is read in windows."""
    if model.kind != "tagging":
        return run_batches(model, model, inputs, [1] * len(inputs), len(model.labels))
    cuts = list(windows(model, inputs))
    pieces = [inputs[number][words] for number, words in cuts]
    outputs = run_batches(model, model, pieces, [len(piece) for piece in pieces], len(model.labels))
    owners = np.array([number for number, _ in cuts], np.int64)
    truncated, missing = (
        np.bincount(owners, counts, len(inputs)).astype(np.int64)
        for counts in (outputs.truncated, outputs.missing)
    )
    return Outputs(outputs.values, truncated, missing)


def embeddings(model: TextModel, inputs: Sequence[Input]) -> Outputs:
    return run_batches(model, model.embed, inputs, [1] * len(inputs), model.width)


def survey(model: TextModel, inputs: Sequence[Input]) -> NDArray[np.int64]:
    """Three rows: the length, the part cut off and the characters unseen of each input."""
    counts = np.zeros((3, len(inputs)), np.int64)
    for indices, encoded in encode_all(model, inputs):
        counts[:, indices] = encoded.lengths, encoded.truncated, encoded.missing
    return counts


@torch.inference_mode()
def run_batches(
    model: TextModel, call: Callable[[Any], Tensor], inputs: Sequence[Input], rows: list[int], width: int
) -> Outputs:
    model.eval()
    starts = np.concatenate([[0], np.cumsum(rows, dtype=np.int64)])
    counts = np.zeros((2, len(inputs)), np.int64)
    outputs = Outputs(np.empty((starts[-1], width), np.float32), counts[0], counts[1])
    for indices, encoded in encode_all(model, inputs):
        places = np.concatenate([np.arange(starts[index], starts[index + 1]) for index in indices])
        outputs.values[places] = call(encoded).float().cpu().numpy()
        outputs.truncated[indices], outputs.missing[indices] = encoded.truncated, encoded.missing
    return outputs


def encode_all(model: TextModel, inputs: Sequence[Input]) -> Iterator[tuple[NDArray[np.int64], Any]]:
    """Batches with the indices of their inputs."""
    characters = _BATCH_CHARACTERS.get(model.device.type, _ACCELERATOR_BATCH_CHARACTERS)
    # Even an empty text takes a few positions.
    sizes = np.array([8 + (len(item) if isinstance(item, str) else sum(map(len, item))) for item in inputs])
    for indices in batches_by_size(sizes, characters):
        yield indices, model.encode([inputs[index] for index in indices])
