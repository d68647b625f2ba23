"""Making sure, before training and after reading, that the model saw the text."""

import logging
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pixlm.errors import PixlmError
from pixlm.models.base import TextModel
from pixlm.models.rendered import RenderedModel
from pixlm.render.fit import fit

log = logging.getLogger(__name__)

_MOST_MISSING_SHARE = 0.25


def fit_geometry(model: RenderedModel, texts: Iterable[str]) -> dict[str, Any]:
    """Give the model a size and baseline at which the texts are legible, if its own are not."""
    found = fit(texts, model.renderer)
    if found.needed:
        log.info("%s The model is saved with these; --no-fit keeps the starting ones.", found.describe())
        model.renderer = found.apply(model.renderer)
    if not found.legible:
        log.warning("Some of this text stays hard to tell apart at any size; `pixlm check` shows which.")
    return found.to_json()


def require_glyphs(name: str, missing: int, characters: int) -> None:
    """Training on rows of identical boxes would give a model that looks finished and knows nothing."""
    if missing > _MOST_MISSING_SHARE * characters:
        raise PixlmError(
            f"The fonts have no glyph for {missing / characters:.0%} of the characters of {name}. Add one that "
            "covers it with --font; `pixlm check` lists the characters."
        )


def count_unseen(
    model: TextModel, name: str, truncated: NDArray[np.int64], missing: NDArray[np.int64]
) -> dict[str, int]:
    """Count, and warn of, the inputs that were cut short or hold something that the model has no input for."""
    counts = {"truncated": int(np.count_nonzero(truncated)), "with_unknowns": int(np.count_nonzero(missing))}
    pixels = isinstance(model, RenderedModel)
    of_all = f"of {len(truncated):,} {name}"
    if counts["truncated"]:
        unit = "patches" if pixels else "tokens"
        log.warning(
            "%s %s were cut to the model's %d %s.", f"{counts['truncated']:,}", of_all, model.max_length, unit
        )
    if counts["with_unknowns"]:
        what = "characters with no glyph (`pixlm check` lists them)" if pixels else "unknown tokens"
        log.warning("%s %s hold %s.", f"{counts['with_unknowns']:,}", of_all, what)
    return counts
