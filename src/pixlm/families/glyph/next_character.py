"""Using a glyph model: the next character, the likelihood of a continuation, and scores on running text."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pixlm.corpus.store import StoredText
from pixlm.errors import PixlmError
from pixlm.families.glyph.network import GlyphNetwork
from pixlm.families.glyph.scores import Outcomes
from pixlm.nn.devices import send
from pixlm.render.glyphs import LINE_BREAK
from pixlm.text.scripts import code_points
from pixlm.text.seen import pieces_of, without

log = logging.getLogger(__name__)

MOST_CONTINUED = 10_000
_LIKELIEST = 10
# A long line is looked up in the training text in parts of this many characters.
_PIECE = 200
_BATCH_POSITIONS = {"cpu": 1024}
_ACCELERATOR_BATCH_POSITIONS = 16_384


@torch.inference_mode()
def predict_next(model: GlyphNetwork, texts: Sequence[str], continue_by: int = 0) -> list[dict[str, Any]]:
    """For each text, the next character as `label`, and the likeliest with their probabilities as `scores`.

    The `continuation` takes the likeliest character `continue_by` times, or until that is a line break.
    """
    if not 0 <= continue_by <= MOST_CONTINUED:
        raise PixlmError(f"A text is continued by 0 to {MOST_CONTINUED:,} characters, not {continue_by:,}.")
    predictions: list[dict[str, Any]] = [
        {"label": "", "scores": scores} for scores in _likeliest(model, texts)
    ]
    for text, prediction in zip(texts, predictions, strict=True):
        prediction["label"] = next(iter(prediction["scores"]))
        if len(text) > model.max_length:
            prediction["truncated"] = len(text) - model.max_length
    _note_lost_starts(model, texts)
    _note_unreadable(model, code_points("".join(text[-model.max_length :] for text in texts)))
    if continue_by:
        added = [prediction["label"] for prediction in predictions]
        for _ in range(continue_by - 1):
            going = [number for number, text in enumerate(added) if text[-1] != LINE_BREAK]
            longer = [texts[number][-model.max_length :] + added[number] for number in going]
            for number, scores in zip(going, _likeliest(model, longer), strict=True):
                added[number] += next(iter(scores))
        for prediction, text in zip(predictions, added, strict=True):
            prediction["continuation"] = text.removesuffix(LINE_BREAK)
    return predictions


def _likeliest(model: GlyphNetwork, texts: Sequence[str]) -> list[dict[str, float]]:
    characters = model.classes.characters
    found: list[dict[str, float]] = [{} for _ in texts]
    for numbers, states in _states(model, [text[-model.max_length :] or LINE_BREAK for text in texts]):
        top = model.head(states[:, -1]).float().softmax(1)[:, 1:].topk(min(_LIKELIEST, len(characters)))
        for number, places, chances in zip(numbers, top.indices.tolist(), top.values.tolist(), strict=True):
            found[number] = {characters[place]: chance for place, chance in zip(places, chances, strict=True)}
    return found


@torch.inference_mode()
def log_probabilities(
    model: GlyphNetwork, contexts: Sequence[str], continuations: Sequence[str]
) -> list[NDArray[np.float64]]:
    """For each pair, the natural logarithm of each continuation character's probability.

    A long context loses its start. A long continuation is read in pieces of half the model's length.
    """
    length = model.max_length
    # For each distinct input window: the pairs that need it, and the offset and text of what follows.
    asked: defaultdict[str, list[tuple[int, int, str]]] = defaultdict(list)
    for number, (context, continuation) in enumerate(zip(contexts, continuations, strict=True)):
        whole = (context[-length:] or LINE_BREAK) + continuation
        offset = len(whole) - len(continuation)
        stride = length if len(whole) <= length + 1 else length // 2
        for start in range(0, len(continuation), stride):
            piece = continuation[start : start + stride]
            end = offset + start + len(piece) - 1
            asked[whole[max(0, end - length) : end]].append((number, start, piece))
    values = [np.empty(len(continuation)) for continuation in continuations]
    windows = list(asked)
    for numbers, states in _states(model, windows):
        questions = [(row, *each) for row, number in enumerate(numbers) for each in asked[windows[number]]]
        wanted = torch.cat([states[row, -len(piece) :] for row, _, _, piece in questions])
        classes = model.classes.classes[code_points("".join(piece for *_, piece in questions))]
        found = _class_log_probabilities(model, wanted, classes)[1].cpu().numpy() + model.classes.log_share(
            classes
        )
        for _, number, start, piece in questions:
            values[number][start : start + len(piece)], found = found[: len(piece)], found[len(piece) :]
    _note_lost_starts(model, [a + b[:-1] for a, b in zip(contexts, continuations, strict=True)])
    return values


def score_text(model: GlyphNetwork, lines: Sequence[str]) -> dict[str, Any]:
    """Score every character and line break, in sequences as in training.

    Text that the model trained on is skipped, and its characters are counted.
    """
    if not any(lines):
        raise PixlmError("There is no text to score. Name a file that holds some.")
    text = LINE_BREAK.join(lines) + LINE_BREAK
    if model.corpora and (before_test := model.corpora.get(StoredText.spool(lines).digest)):
        lines = text[before_test:].split(LINE_BREAK)[:-1]
    known = model.history.seen.pretrained_on([piece for line in lines for piece in pieces_of(line, _PIECE)])
    new = "".join(line + LINE_BREAK for line in without(lines, known, _PIECE) if line)
    if not new:
        raise PixlmError(
            "The model trained on all of this text. Score another, or hold some out in training."
        )
    if skipped := len(text) - len(new):
        log.info("The model trained on %s characters of this text, so the rest is scored.", f"{skipped:,}")
    codes = code_points(LINE_BREAK + new)
    length, count = model.max_length, len(codes) - 1
    padded = np.pad(codes, (0, -count % length), "edge")
    rows = np.lib.stride_tricks.sliding_window_view(padded, length + 1)[::length]
    _note_unreadable(model, codes)
    return score_sequences(model, rows, count) | {"skipped_as_seen": skipped}


@torch.inference_mode()
def score_sequences(
    model: GlyphNetwork, rows: NDArray[np.uint32], count: int | None = None
) -> dict[str, Any]:
    """Scores of the code points after each row's first, or of the first `count` of those."""
    model.eval()
    size = _rows_at_once(model, rows.shape[1] - 1)
    parts = []
    for part in np.split(rows, range(size, len(rows), size)):
        classes = model.classes.classes[part[:, 1:].ravel()]
        values, own = _class_log_probabilities(
            model, model.states(model.vectors(part[:, :-1])).flatten(0, 1), classes
        )
        # Negated, so that a model whose outputs are not numbers gets nothing right.
        ranks = (~(values[:, 1:] < own[:, None])).sum(1, dtype=torch.int32) - 1
        parts.append((classes, ranks.cpu().numpy(), own.cpu().numpy()))
    classes, places, chances = (np.concatenate(column)[:count] for column in zip(*parts, strict=True))
    scores = Outcomes.of(model.classes, classes, places, chances, rows.shape[1] - 1).scores()
    return scores | {"outside_vocabulary": int((classes == 0).sum())}


def _class_log_probabilities(
    model: GlyphNetwork, states: Tensor, classes: NDArray[np.int64]
) -> tuple[Tensor, Tensor]:
    """The log-probabilities of all classes after each state, and of the given one."""
    values = model.head(states).float().log_softmax(1)
    return values, values.gather(1, send(classes, model.device)[:, None])[:, 0]


def _states(model: GlyphNetwork, texts: Sequence[str]) -> Iterator[tuple[list[int], Tensor]]:
    """The decoder's states for batches of texts of one length, with the indices of those texts."""
    model.eval()
    for numbers in batches_by_length(texts, lambda length: _rows_at_once(model, length)):
        codes = code_points("".join(texts[number] for number in numbers)).reshape(len(numbers), -1)
        yield numbers, model.states(model.vectors(codes))


def batches_by_length(texts: Sequence[str], size: Callable[[int], int]) -> Iterator[list[int]]:
    """The indices of texts of equal length, at most `size(length)` at a time."""
    by_length = defaultdict(list)
    for number, text in enumerate(texts):
        by_length[len(text)].append(number)
    for length, numbers in by_length.items():
        yield from (numbers[at : at + size(length)] for at in range(0, len(numbers), size(length)))


def _rows_at_once(model: GlyphNetwork, length: int) -> int:
    return max(1, _BATCH_POSITIONS.get(model.device.type, _ACCELERATOR_BATCH_POSITIONS) // length)


def _note_lost_starts(model: GlyphNetwork, texts: Sequence[str]) -> None:
    if lost := sum(len(text) > model.max_length for text in texts):
        counts = f"{lost:,} of {len(texts):,}"
        log.warning("%s texts lost their start: the model reads %d characters.", counts, model.max_length)


def _note_unreadable(model: GlyphNetwork, codes: NDArray[np.uint32]) -> None:
    if count := int(model.unreadable(codes).sum()):
        what = "no glyph in the model's fonts" if model.config.input == "glyphs" else "no row in its table"
        log.warning("%s of %s characters have %s.", f"{count:,}", f"{len(codes):,}", what)
