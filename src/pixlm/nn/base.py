"""What every model offers to the tasks and the training loop, whether it reads pixels or tokens."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import BaseModel
from torch import Tensor, nn

from pixlm.files import PathLike
from pixlm.nn.history import History, changed_share, probe_hashes, stand_in_probes
from pixlm.nn.splitter import Splitter
from pixlm.render.renderer import Renderer
from pixlm.render.strips import Input

Fonts = Sequence[PathLike] | None
# The `kind` of a model that has no task yet, and the name of that stage of training.
PRETRAINING = "pretraining"


@dataclass(frozen=True)
class Rendering:
    """How the user asked for text to be rendered. What is None is left to the model."""

    fonts: Fonts = None
    layout: str | None = None
    # Whether to fit the font size and baseline to the training text. Giving either one turns that off.
    fit: bool = True
    font_size: float | None = None
    baseline: float | None = None

    @property
    def geometry(self) -> dict[str, float]:
        """The font size and baseline, as far as they were given."""
        values = {"font_size": self.font_size, "baseline": self.baseline}
        return {name: value for name, value in values.items() if value is not None}

    def renderer(self, default_layout: str, **settings: Any) -> Renderer:
        return Renderer(self.fonts or None, self.layout or default_layout, **settings)


DEFAULT_RENDERING = Rendering()


@dataclass
class Encoded:
    """A batch of inputs, ready for a model. Each array has a value for each input."""

    lengths: NDArray[np.int64]
    # The positions that were cut off, and the characters or tokens that the model cannot represent.
    truncated: NDArray[np.int64]
    missing: NDArray[np.int64]
    # Set when the inputs are lists of words.
    word_counts: NDArray[np.int64] | None = field(default=None, kw_only=True)


class TextModel(nn.Module, ABC):
    """A network together with the renderer or tokenizer that turns text into its input."""

    # Its row in `FAMILIES`, and the row in `TASKS` of the task that it performs.
    family: ClassVar[str]
    kind: str = PRETRAINING
    labels: Sequence[str] = ()
    width: int
    # The preset that the weights began as, which selects the training defaults. Published models have none.
    preset: str | None = None
    history = History()
    renderer: Renderer | None = None
    # How it cuts raw text, if it reads words. Taggers of 0.2.0 and of other libraries cut at white space.
    splitter: Splitter | None = None
    # For warnings: the unit of `max_length`, and what `Encoded.missing` counts.
    length_unit = "patches"
    missing_name = "characters with no glyph (`pixlm check` lists them)"
    # If every weight gets a gradient in every step, distributed training need not search for unused ones.
    uses_every_weight = False
    # The text in one batch of prediction on a CPU, small enough for its cache.
    cpu_batch_characters = 6_000

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    @abstractmethod
    def max_length(self) -> int: ...

    @abstractmethod
    def encode(self, inputs: Sequence[Input]) -> Encoded: ...

    @property
    def embedding_width(self) -> int:
        return self.width

    @abstractmethod
    def embed(self, encoded: Any) -> Tensor:
        """A vector of `embedding_width` numbers for each input."""

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """Every setting that affects the outputs. A run resumes only if these are unchanged."""

    @abstractmethod
    def write_files(self, folder: Path) -> None:
        """Write the configuration, the weights, and the renderer or tokenizer."""

    def rendering_change(self, folder: Path, settings: dict[str, Any], other_fonts: bool) -> float:
        """The share of text that is now rendered differently than when the model was saved in `folder`."""
        return 0.0

    def saved_settings(self) -> dict[str, Any]:
        """What pixlm adds to the family's own `config.json`."""
        return {}


class StripModel(TextModel):
    """A model that reads text rendered as a strip of square patches."""

    config: BaseModel
    renderer: Renderer
    # Whether it recognises text by its exact pixels, so that a new font size undoes its training.
    memorises_pixels = False

    @property
    def max_length(self) -> int:
        return self.renderer.max_patches

    def describe(self) -> dict[str, Any]:
        return {**self.config.model_dump(), "renderer": self.renderer.signature}

    def saved_settings(self) -> dict[str, Any]:
        return super().saved_settings() | {"probe_hashes": probe_hashes(self.renderer, self.history.probes)}

    def rendering_change(self, folder: Path, settings: dict[str, Any], other_fonts: bool) -> float:
        if stored := settings.get("probe_hashes"):
            return changed_share(probe_hashes(self.renderer, self.history.probes), stored)
        if not other_fonts:
            return 0.0
        own = Renderer.load(folder, layout=self.renderer.layout)
        probes = stand_in_probes(own, self.history.input.scripts)
        return changed_share(probe_hashes(self.renderer, probes), probe_hashes(own, probes))
