"""Making sure, before training and after reading, that the model saw the text."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pixlm.errors import PixlmError
from pixlm.families.units.model import UnitModel
from pixlm.nn.base import TextModel
from pixlm.nn.rendered import StripModel
from pixlm.render.fit import fit
from pixlm.tasks.scoring import text_of
from pixlm.text.labelled import Example
from pixlm.text.scripts import code_points

log = logging.getLogger(__name__)

_FIT_SAMPLE_CHARACTERS = 1_000_000
_MOST_MISSING_SHARE = 0.25
_COLLISIONS_THAT_MATTER = 0.01


@dataclass(frozen=True)
class Geometry:
    """What the user asked for. A size or a baseline takes the place of the fit."""

    fit: bool = True
    font_size: float | None = None
    baseline: float | None = None

    @property
    def given(self) -> dict[str, float]:
        values = {"font_size": self.font_size, "baseline": self.baseline}
        return {name: value for name, value in values.items() if value is not None}


def sample_of(examples: list[Example]) -> list[str]:
    """Evenly spaced texts, enough to fit a geometry to."""
    texts = [text_of(example) for example in examples]
    return texts[:: 1 + sum(map(len, texts)) // _FIT_SAMPLE_CHARACTERS]


def choose_geometry(
    model: StripModel, texts: list[str], fresh: bool, asked: Geometry
) -> dict[str, Any] | None:
    """Give the model the user's size and baseline, or else legible ones. Returns the fit, if any."""
    if asked.given:
        model.renderer = model.renderer.replace(**asked.given)
    # A fitted baseline would undo the centring, which is that layout's own way to keep the ink.
    if asked.given or not asked.fit or model.renderer.centres:
        return None
    found = fit(texts, model.renderer)
    if found.needed and isinstance(model, UnitModel) and not fresh:
        # This model knows units by their exact pixels, so a new size costs it all that it has learned.
        if found.before.collisions < _COLLISIONS_THAT_MATTER:
            return None
        log.warning("This text needs another size, so the model has to learn its units anew.")
    if found.needed:
        log.info("%s The model is saved with these; --no-fit keeps the starting ones.", found.describe())
        model.renderer = found.apply(model.renderer)
    if not found.legible:
        log.warning("Some of this text stays hard to tell apart at any size; `pixlm check` shows which.")
    return found.to_json()


def warn_if_illegible(model: StripModel, texts: list[str]) -> None:
    """Fine-tuning keeps a checkpoint's geometry, whatever it does to the text."""
    if (collisions := fit(texts, model.renderer).before.collisions) >= _COLLISIONS_THAT_MATTER:
        log.warning(
            "At this model's size, %.1f%% of the task's units look like another. `pixlm adapt` would fit it.",
            100 * collisions,
        )


def require_glyphs(name: str, missing: int, characters: int) -> None:
    """Training on rows of identical boxes would give a model that looks finished and knows nothing."""
    if missing > _MOST_MISSING_SHARE * characters:
        raise PixlmError(
            f"The fonts have no glyph for {missing / characters:.0%} of the characters of {name}. Add a font "
            "that covers it with --font; `pixlm check` lists the characters."
        )


def require_drawable(name: str, model: TextModel, texts: list[str]) -> None:
    if isinstance(model, StripModel):
        points = code_points("".join(texts))
        require_glyphs(name, int((~model.renderer.drawable[points]).sum()), len(points))


def count_unseen(
    model: TextModel, name: str, truncated: NDArray[np.int64], missing: NDArray[np.int64]
) -> dict[str, int]:
    """Count, and warn of, inputs that were cut short or hold something that the model cannot see."""
    counts = {"truncated": int(np.count_nonzero(truncated)), "with_unknowns": int(np.count_nonzero(missing))}
    pixels = isinstance(model, StripModel)
    of_all = f"of {len(truncated):,} {name}"
    if counts["truncated"]:
        unit = "patches" if pixels else "last characters" if model.kind == "language" else "tokens"
        log.warning(
            "%s %s were cut to the model's %d %s.", f"{counts['truncated']:,}", of_all, model.max_length, unit
        )
    if counts["with_unknowns"]:
        what = (
            "characters with no glyph (`pixlm check` lists them)"
            if pixels or model.kind == "language"
            else "unknown tokens"
        )
        log.warning("%s %s hold %s.", f"{counts['with_unknowns']:,}", of_all, what)
    return counts


def count_unfinished(unfinished: NDArray[np.int64]) -> int:
    if count := int(np.count_nonzero(unfinished)):
        log.warning(
            "The model came to no end on %s of %s lines, and was stopped.",
            f"{count:,}",
            f"{len(unfinished):,}",
        )
    return count
