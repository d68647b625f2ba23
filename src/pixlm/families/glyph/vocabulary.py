"""The output classes of a glyph model."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from pixlm.text.scripts import CODE_POINTS, code_points, from_code_points

UNKNOWN = "<unknown>"


class Vocabulary(BaseModel):
    """The characters that a model can predict."""

    # Commonest first. Class 0 is the unknown one, so these begin at 1.
    characters: str = ""
    # How many other characters the training text held.
    rare: int = 0

    @classmethod
    def of(cls, counts: NDArray[np.int64], size: int) -> "Vocabulary":
        """From the count of each code point."""
        seen = np.flatnonzero(counts)
        kept = seen[np.argsort(-counts[seen], kind="stable")][: size - 1]
        return cls(characters=from_code_points(kept), rare=len(seen) - len(kept))

    def __len__(self) -> int:
        return len(self.characters) + 1

    @cached_property
    def classes(self) -> NDArray[np.int64]:
        """The class of each code point."""
        table = np.zeros(CODE_POINTS, np.int64)
        table[code_points(self.characters)] = np.arange(1, len(self))
        return table

    def log_share(self, classes: NDArray[np.int64]) -> NDArray[np.float64]:
        """The log share of its class's probability that a character gets. Rare ones split one class."""
        return np.where(classes == 0, -np.log(self.rare + 1), 0.0)
