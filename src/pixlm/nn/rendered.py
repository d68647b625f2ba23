"""What the models that read pixels share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from pixlm.nn.base import Encoder, TextModel
from pixlm.render.renderer import Renderer


class StripModel(TextModel):
    """A model that reads strips of patches."""

    config: BaseModel
    renderer: Renderer

    @property
    def max_length(self) -> int:
        return self.renderer.max_patches

    def describe(self) -> dict[str, Any]:
        return {**self.config.model_dump(), "renderer": self.renderer.signature}


class StripEncoder(StripModel, Encoder):
    @property
    def word_capacity(self) -> int:
        return self.max_length - 1

    def word_lengths(self, words: list[str]) -> NDArray[np.int64]:
        return self.renderer.word_patches(words)
