"""The reader: it finds the letters of a line, straightens it, and reads it."""

import copy
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from pixlm.errors import PixlmError
from pixlm.families.reader import straightening
from pixlm.families.reader.config import FRAME_COLUMNS, MODEL_TYPE, ROWS, Geometry, Learned, ReaderConfig
from pixlm.families.reader.network import LineNetwork, locator, recogniser
from pixlm.families.reader.ngrams import NO_NGRAMS, Ngrams, beam_search
from pixlm.families.reader.noise import Pixels
from pixlm.families.reader.straightening import THUMBNAIL_STEP, Placement, ink_by_step
from pixlm.families.reader.symbols import from_symbols, to_symbols
from pixlm.nn.base import Encoded
from pixlm.nn.devices import send
from pixlm.nn.weight_files import ModelFiles, write_config_and_weights
from pixlm.tasks.ocr import LineReader
from pixlm.text.aksara import Script, open_script
from pixlm.text.word_breaks import WordBreaker

_NGRAMS_FILE = "ngrams.npz"
_LINES_AT_ONCE = 256
# Pictures are padded to a multiple of this, and those of one width share a batch.
_WIDTH_STEP, _BATCH_COLUMNS = 64, 4096
_LOOKS = 2
# A line whose confidence is between these two is also read at this share of its width.
_HOPELESS, _SURE, _NARROWER = 0.03, 0.55, 0.8
# What a symbol earns in the search, which offsets its usual cost in the language model.
_SYMBOL_BONUS = 4.0
# The confidence has a symbol's mean probability to this power. The network is too sure of real print.
_STRICTNESS = 3


@dataclass
class LinePictures(Encoded):
    """A training batch: lines for the recogniser and thumbnails for the locator, with ink as 255."""

    lines: NDArray[np.uint8]
    thumbnails: NDArray[np.uint8]


class ReaderModel(LineReader):
    """A reader of printed lines in one script. It needs no font once it is trained."""

    family = "reader"
    length_unit, missing_name = "columns", "characters that the reader does not know"

    def __init__(self, config: ReaderConfig, learned: Learned) -> None:
        super().__init__()
        self.config, self.preset, self.width = config, config.preset, config.width
        self.geometry: Geometry = learned.geometry or Geometry()
        # The space comes first, so that it has the number that the search expects.
        self.symbols = [" ", *(symbol for symbol in learned.symbols if symbol != " ")]
        self.locator, self.recogniser = locator(), recogniser(config, len(self.symbols))
        self.ngrams = NO_NGRAMS
        self.script: Script | None = None
        self.word_breaker: WordBreaker | None = None

    @property
    def is_trained(self) -> bool:
        return len(self.symbols) > 1

    def copy(self) -> "ReaderModel":
        return copy.deepcopy(self, {id(part): part for part in (self.script, self.word_breaker, self.ngrams)})

    def add_symbols(self, symbols: Iterable[str]) -> None:
        """Give the recogniser an output for each of these that it lacks."""
        if new := sorted(set(symbols).difference(self.symbols)):
            old, self.symbols = self.recogniser.head, [*self.symbols, *new]
            self.recogniser.head = head = nn.Linear(old.in_features, old.out_features + len(new))
            with torch.no_grad():
                # A new symbol starts out unlikely, so that it disturbs no reading.
                head.bias.fill_(-4)
                head.weight[: old.out_features], head.bias[: old.out_features] = old.weight, old.bias

    def numbered(self, texts: Iterable[str]) -> list[list[int]]:
        """The targets of CTC for each text."""
        numbers = {symbol: number for number, symbol in enumerate(self.symbols, 1)}
        return [[numbers[each] for each in to_symbols(text) if each in numbers] for text in texts]

    def forward(self, batch: LinePictures) -> tuple[Tensor, Tensor | None]:
        frames = self.recogniser(send(batch.lines, self.device) / 255)
        if not len(batch.thumbnails):
            return frames, None
        return frames, self.locator(send(batch.thumbnails, self.device) / 255)

    def read(self, images: Sequence[NDArray[np.uint8]]) -> list[dict[str, Any]]:
        readings = []
        for start in range(0, len(images), _LINES_AT_ONCE):
            inks = [straightening.ink_in(image) for image in images[start : start + _LINES_AT_ONCE]]
            found = iter(self._read_inks([ink for ink in inks if ink is not None]))
            for ink in inks:
                written, confidence = ("", 0.0) if ink is None else next(found)
                readings.append({"script": written, "text": self.to_latin(written), "confidence": confidence})
        return readings

    def _read_inks(self, inks: list[Pixels]) -> list[tuple[str, float]]:
        """A typeface may be wider than any in training, so a doubtful line gets a second try."""
        placements = self.locate(inks)
        best = self.read_straight(list(map(self.straightened, inks, placements)))
        again = [number for number, (_, confidence) in enumerate(best) if _HOPELESS < confidence < _SURE]
        lines = [self.straightened(inks[number], placements[number], _NARROWER) for number in again]
        for number, reading in zip(again, self.read_straight(lines), strict=True):
            best[number] = max(best[number], reading, key=lambda each: each[1])
        return best

    def to_latin(self, written: str) -> str:
        if self.script is None:
            return written
        latin = self.script.to_latin(written)
        return self.word_breaker.restore(latin) if self.word_breaker else latin

    def locate(self, inks: list[Pixels]) -> list[Placement]:
        """Where the letters are in each picture. The second look is from nearly the right place."""
        placements = list(map(straightening.first_guess, inks))
        for _ in range(_LOOKS):
            thumbnails = list(map(straightening.thumbnail, inks, placements))
            seen = zip(placements, self._run(self.locator, thumbnails, THUMBNAIL_STEP), strict=True)
            placements = [straightening.corrected(placement, *outputs) for placement, outputs in seen]
        return placements

    def straightened(self, ink: Pixels, placement: Placement, width: float = 1) -> Pixels:
        geometry = self.geometry
        return straightening.resampled(
            ink, placement, ROWS, geometry.letter_height, geometry.middle, geometry.stretch * width
        )

    def read_straight(self, lines: list[Pixels]) -> list[tuple[str, float]]:
        """The text of each line that is in the reader's geometry, and the confidence in it."""
        return [self._decode(*seen) for seen in self._run(self.recogniser, lines, FRAME_COLUMNS)]

    def _decode(self, outputs: Pixels, ink: Pixels) -> tuple[str, float]:
        scores = torch.from_numpy(outputs)
        frames, foreign = scores[:, 1:].log_softmax(1).numpy(), scores[:, 0].sigmoid().numpy()
        numbers, likelihood = beam_search(frames, self.ngrams, self.config.language_weight, _SYMBOL_BONUS)
        written = from_symbols(self.symbols[number - 1] for number in numbers)
        # A speck or a rule looks just like punctuation.
        if not any(map(str.isalnum, written)):
            return written, 0.0
        in_script = 1 - np.average(foreign, weights=ink + 1e-6)
        sureness = np.exp(_STRICTNESS * min(likelihood, 0) / len(numbers))
        return written, round(float(in_script * sureness), 3)

    @torch.inference_mode()
    def _run(self, network: LineNetwork, pictures: list[Pixels], step: int) -> list[tuple[Pixels, Pixels]]:
        """For each picture, the outputs and the amount of ink at each step. Others do not affect them."""
        by_width = defaultdict(list)
        for number, picture in enumerate(pictures):
            by_width[-(-picture.shape[1] // _WIDTH_STEP) * _WIDTH_STEP].append(number)
        found = {}
        for width, numbers in by_width.items():
            for part in np.array_split(
                numbers, min(len(numbers), -(-len(numbers) * width // _BATCH_COLUMNS))
            ):
                batch = np.zeros((len(part), len(pictures[0]), width), np.float32)
                for padded, number in zip(batch, part, strict=True):
                    padded[:, : pictures[number].shape[1]] = pictures[number]
                outputs = network(send(batch, self.device)).cpu().numpy()
                for padded, number, each in zip(batch, part, outputs, strict=True):
                    steps = -(-pictures[number].shape[1] // step)
                    found[number] = each[:steps], ink_by_step(padded, step)[:steps]
        return [found[number] for number in range(len(pictures))]

    @property
    def max_length(self) -> int:
        return straightening.MOST_COLUMNS

    def encode(self, inputs: Sequence[Any]) -> NoReturn:
        raise PixlmError("A reader takes pictures of print, and no text. Use `pixlm predict --image`.")

    def embed(self, encoded: Any) -> NoReturn:
        self.encode(())

    def describe(self) -> dict[str, Any]:
        learned = Learned(geometry=self.geometry, symbols=self.symbols)
        return self.config.model_dump() | learned.model_dump()

    def write_files(self, folder: Path) -> None:
        settings = {
            "model_type": MODEL_TYPE,
            **self.describe(),
            "script": self.script and self.script.save(folder),
        }
        write_config_and_weights(folder, settings, (), self.state_dict())
        np.savez(folder / _NGRAMS_FILE, allow_pickle=False, **self.ngrams._asdict())
        if self.word_breaker:
            self.word_breaker.save(folder)

    @classmethod
    def load(cls, files: ModelFiles) -> "ReaderModel":
        config, folder = files.config(ReaderConfig), files.folder
        # From here on, a script in the configuration is one that the user has asked for.
        model = cls(config.model_copy(update={"script": None}), files.config(Learned))
        model.load_state_dict(files.matched(files.weights(), model.state_dict()))
        if config.script:
            model.script = open_script(files.file_or_name(config.script))
        model.ngrams, model.word_breaker = _read_ngrams(folder / _NGRAMS_FILE), WordBreaker.load(folder)
        return model


def _read_ngrams(path: Path) -> Ngrams:
    try:
        with path.open("rb") as file:
            ngrams = Ngrams(**np.lib.npyio.NpzFile(file))
        # The search checks no bounds.
        found = [(each.dtype, each.shape) for each in map(np.asarray, ngrams)]
        if found == [(kind, (ngrams.hashes.size,)) for kind in (np.uint64, np.float32, np.float32)]:
            return ngrams
    except (OSError, ValueError, TypeError, EOFError, zipfile.BadZipFile):
        pass
    raise PixlmError(f"{path} is missing or damaged. Restore it from a copy of the model.")
