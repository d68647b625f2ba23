"""Training a reader: on lines that it prints itself, or on the user's scans."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from pixlm.errors import PixlmError
from pixlm.families.reader.config import FRAME_COLUMNS, ROWS
from pixlm.families.reader.damage import rescanned
from pixlm.families.reader.foreign import FOREIGN_SHARE
from pixlm.families.reader.model import LinePictures, ReaderModel
from pixlm.families.reader.noise import Pixels, spread
from pixlm.families.reader.printing import OVERSAMPLING
from pixlm.families.reader.straightening import THUMBNAIL_ROWS, THUMBNAIL_STEP, Placement, ink_by_step, ink_in
from pixlm.families.reader.symbols import to_symbols
from pixlm.families.reader.synthetic import COLUMNS, THUMBNAIL_COLUMNS, Press, TrainingLine, foreign_line
from pixlm.nn.devices import send
from pixlm.render.pictures import read_grey
from pixlm.tasks.ocr import error_rate
from pixlm.text.labelled import Example, TaskData
from pixlm.text.paths import some
from pixlm.train.objective import Batch

log = logging.getLogger(__name__)

# Every line is new, so this only says how many lines make an epoch.
_EPOCH_LINES, _DEV_LINES = 50_000, 128
# The weights, beside a line's CTC loss, of telling the script from other things and of finding its letters.
_FOREIGN_WEIGHT, _LOCATOR_WEIGHT = 2.0, 10.0
_WIDTH_STEP = 32


@dataclass
class LineBatch(Batch):
    """`targets` are the symbols of all lines, end to end, and `inputs.lengths` the number in each."""

    foreign: NDArray[np.bool_]
    # For each thumbnail, what the locator should say. Then the ink at each step of the two kinds of picture.
    errors: Pixels
    line_ink: Pixels
    thumbnail_ink: Pixels


class LineObjective(ABC):
    """CTC on a line's symbols, with the losses that give the confidence and train the locator."""

    metric, maximise, typical_length = "cer", False, COLUMNS / FRAME_COLUMNS
    model: ReaderModel

    @abstractmethod
    def line(self, index: int, rng: np.random.Generator) -> TrainingLine: ...

    def batch(self, indices: NDArray[np.int64], seed: tuple[int, ...]) -> LineBatch:
        lines = [self.line(index, np.random.default_rng([*seed, index])) for index in indices.tolist()]
        return self.collate(lines)

    def collate(self, lines: list[TrainingLine]) -> LineBatch:
        targets = self.model.numbered(" ".join((line.text or "").split()) for line in lines)
        width = -(-max(line.picture.shape[1] for line in lines) // _WIDTH_STEP) * _WIDTH_STEP
        pictures = np.zeros((len(lines), ROWS, width), np.float32)
        for padded, line in zip(pictures, lines, strict=True):
            padded[:, : line.picture.shape[1]] = line.picture
        guesses = [line.guess for line in lines if line.guess]
        thumbnails = np.array([each for each, _ in guesses]).reshape(-1, THUMBNAIL_ROWS, THUMBNAIL_COLUMNS)
        lengths, none = np.array(list(map(len, targets))), np.zeros(len(lines), np.int64)
        return LineBatch(
            LinePictures(lengths, none, none, _as_bytes(pictures), _as_bytes(thumbnails)),
            np.array([number for each in targets for number in each], np.int64),
            len(lines),
            np.array([line.text is None for line in lines]),
            np.array([errors for _, errors in guesses], np.float32),
            np.array([ink_by_step(picture, FRAME_COLUMNS) for picture in pictures], np.float32),
            np.array([ink_by_step(picture, THUMBNAIL_STEP) for picture in thumbnails], np.float32),
        )

    def loss(self, outputs: tuple[Tensor, Tensor | None], batch: Batch) -> Tensor:
        assert isinstance(batch, LineBatch)
        frames, seen = outputs
        device, lengths = frames.device, torch.from_numpy(batch.inputs.lengths)
        foreign = send(batch.foreign, device).float()
        chances, steps = (
            frames[..., 1:].log_softmax(-1).transpose(0, 1),
            torch.full_like(lengths, frames.shape[1]),
        )
        symbols = functional.ctc_loss(
            chances, send(batch.targets, device), steps, lengths, reduction="none", zero_infinity=True
        )
        # Nothing is asked of a foreign line's text, or the reader would learn to skip unfamiliar letters.
        loss = (symbols * (1 - foreign)).sum()
        wrong = functional.binary_cross_entropy_with_logits(
            frames[..., 0], foreign[:, None].expand(frames.shape[:2]), reduction="none"
        )
        loss = loss + _FOREIGN_WEIGHT * _over_ink(wrong, send(batch.line_ink, device))
        if seen is not None:
            misses = (seen - send(batch.errors, device)[:, None]).abs().sum(-1)
            loss = loss + _LOCATOR_WEIGHT * _over_ink(misses, send(batch.thumbnail_ink, device))
        return loss


def _as_bytes(pictures: Pixels) -> NDArray[np.uint8]:
    return (pictures * 255 + 0.5).astype(np.uint8)


def _over_ink(losses: Tensor, ink: Tensor) -> Tensor:
    """The sum over pictures of their mean loss where they have ink."""
    return ((losses * ink).sum(1) / ink.sum(1).clamp(min=1)).sum()


class SyntheticLines(LineObjective):
    """Damaged lines of the training text. The dev score is on lines of held-out text."""

    # The error rate of so few lines is too noisy to choose the best weights by.
    metric = "loss"

    def __init__(self, model: ReaderModel, press: Press, train: str, dev: str) -> None:
        self.model, self._press, self._train, self._dev = model, press, train, dev

    def __len__(self) -> int:
        return _EPOCH_LINES

    def line(self, index: int, rng: np.random.Generator) -> TrainingLine:
        return self._press.training_line(rng, self._train)

    @cached_property
    def _dev_lines(self) -> list[TrainingLine]:
        return self._press.plain_lines(self._dev, _DEV_LINES) if self._dev else []

    def validate(self) -> dict[str, float]:
        if not (lines := self._dev_lines):
            return {}
        batch = self.collate(lines)
        scores = _score(self.model, [line.picture for line in lines], [line.text or "" for line in lines])
        return scores | {"loss": self.loss(self.model(batch.inputs), batch).item() / len(lines)}


class ScannedLines(LineObjective):
    """The user's own lines, each time at a slightly different size, slant and weight."""

    def __init__(self, model: ReaderModel, data: TaskData) -> None:
        train, dev = _with_ink(data.train), _with_ink(data.dev)
        self.model, self._train, self._dev = model, train, dev
        model.add_symbols(symbol for _, text in train for symbol in to_symbols(text))
        self._placements, dev_placements = (model.locate([ink for ink, _ in part]) for part in (train, dev))
        self._dev_pictures = list(map(model.straightened, (ink for ink, _ in dev), dev_placements))
        # CTC needs a frame for each symbol, and learns nothing from a line that has fewer.
        self.too_long = [
            str(example.input)
            for example, (ink, text), placement in zip(data.train, train, self._placements, strict=True)
            if len(to_symbols(text)) * FRAME_COLUMNS > model.straightened(ink, placement).shape[1]
        ]
        if self.too_long:
            log.warning("The text is too long for one line of %s, which teach nothing.", some(self.too_long))

    def __len__(self) -> int:
        return len(self._train)

    def line(self, index: int, rng: np.random.Generator) -> TrainingLine:
        (ink, text), found = self._train[index], self._placements[index]
        height = found.letter_height * spread(rng, 0.06)
        placement = Placement(
            height, found.slant + rng.normal(0, 0.06), found.middles + height * rng.normal(0, 0.06)
        )
        picture = self.model.straightened(ink, placement)
        # Without these, it would learn to be confident of anything.
        if rng.random() < FOREIGN_SHARE:
            larger = np.repeat(picture, OVERSAMPLING, 0).repeat(OVERSAMPLING, 1)
            return foreign_line(rng, self.model.symbols, self.model.geometry, lambda: larger)
        return TrainingLine(rescanned(rng, picture), text)

    def validate(self) -> dict[str, float]:
        return _score(self.model, self._dev_pictures, [text for _, text in self._dev])


def _with_ink(examples: Sequence[Example]) -> list[tuple[Pixels, str]]:
    lines = []
    for path, text in examples:
        if (ink := ink_in(read_grey(path))) is None:
            raise PixlmError(f"{path} is blank, but its row has a text. Fix or remove the row.")
        lines.append((ink, " ".join(text.split())))
    return lines


def _score(model: ReaderModel, pictures: list[Pixels], texts: list[str]) -> dict[str, float]:
    return {"cer": error_rate(texts, [text for text, _ in model.read_straight(pictures)])} if texts else {}
