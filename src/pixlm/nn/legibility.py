"""Checks that a model can see its text: the font size, missing glyphs and truncated inputs."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pixlm.errors import PixlmError
from pixlm.nn.base import Rendering, StripModel, TextModel
from pixlm.render.audit.shaping import unshaped_scripts
from pixlm.render.fit import fit
from pixlm.render.installed import font_advice
from pixlm.text.scripts import character_counts, script_counts

log = logging.getLogger(__name__)

_FIT_SAMPLE_CHARACTERS = 1_000_000
_MOST_MISSING_SHARE = 0.25
_COLLISIONS_THAT_MATTER = 0.01
_MPIXEL_SCRIPTS = ("Arab", "Beng", "Cyrl", "Deva", "Grek", "Hang", "Hani", "Hebr", "Latn", "Thai")


def choose_geometry(
    model: StripModel, texts: list[str], fresh: bool, asked: Rendering
) -> dict[str, Any] | None:
    """Give the model the user's size and baseline, or else legible ones. Returns the fit, if any."""
    for script in unshaped_scripts("".join(sorted(set("".join(texts)))), model.renderer):
        log.warning("%s", script)
    if asked.geometry:
        model.renderer = model.renderer.replace(**asked.geometry)
    # A fitted baseline would undo the centring, which is that layout's own way to keep the ink.
    if asked.geometry or not asked.fit or (model.renderer.centres and not model.renderer.centres_by_font):
        return None
    found = fit(texts, model.renderer)
    if asked.layout:
        found = replace(found, layout=None)
    if found.needed and model.memorises_pixels and not fresh:
        if found.before.collisions < _COLLISIONS_THAT_MATTER:
            return None
        log.warning("This text needs another size, so the model has to learn its units anew.")
    if found.needed or found.layout:
        log.info("%s The model is saved with these; --no-fit keeps the starting ones.", found.describe())
        model.renderer = found.apply(model.renderer)
    if not found.legible:
        log.warning("Some of this text stays hard to tell apart at any size; `pixlm check` shows which.")
    return found.to_json()


def is_new_to_mpixel(model: StripModel, texts: list[str]) -> bool:
    """Whether MPIXEL, as published, meets a script that it never saw. A fit then has little to undo."""
    if not model.renderer.centres_by_font or model.history.probes:
        return False
    return any(script not in _MPIXEL_SCRIPTS for script, _ in script_counts("".join(texts)).most_common(1))


def warn_if_illegible(model: StripModel, texts: list[str]) -> None:
    """Warn if a checkpoint's font size makes words of the task look alike. Fine-tuning keeps that size."""
    if (collisions := fit(texts, model.renderer).before.collisions) >= _COLLISIONS_THAT_MATTER:
        log.warning(
            "At this model's size, %.1f%% of the task's units look like another. `pixlm adapt` would fit it.",
            100 * collisions,
        )


def require_glyphs(name: str, counts: NDArray[np.int64], drawable: NDArray[np.bool_]) -> int:
    """Count the characters with no glyph, and refuse a text that has many: identical boxes teach nothing."""
    lacking = np.flatnonzero((counts > 0) & ~drawable)
    missing = int(counts[lacking].sum())
    if missing > _MOST_MISSING_SHARE * counts.sum():
        raise PixlmError(
            f"The fonts have no glyph for {missing / counts.sum():.0%} of the characters of {name}; "
            f"`pixlm check` lists them. {font_advice(lacking.tolist())}"
        )
    return missing


def require_drawable(name: str, model: TextModel, texts: list[str]) -> None:
    if model.renderer is not None:
        require_glyphs(name, character_counts(texts), model.renderer.drawable)


def count_unseen(
    model: TextModel, name: str, truncated: NDArray[np.int64], missing: NDArray[np.int64]
) -> dict[str, int]:
    """Count, and warn of, inputs that were truncated or hold something that the model cannot represent."""
    cut, unknown = int(np.count_nonzero(truncated)), int(np.count_nonzero(missing))
    warn_of_unseen(model, name, cut, unknown, len(truncated))
    return {"truncated": cut, "with_unknowns": unknown}


def warn_of_unseen(model: TextModel, name: str, cut: int, unknown: int, total: int) -> None:
    if cut:
        limit = f"{model.max_length} {model.length_unit}"
        log.warning("%s were cut to the model's %s.", f"{cut:,} of {total:,} {name}", limit)
    if unknown:
        log.warning("%s hold %s.", f"{unknown:,} of {total:,} {name}", model.missing_name)


def sample_of(texts: list[str]) -> list[str]:
    """Evenly spaced texts, enough to fit a font size and baseline to."""
    return texts[:: 1 + sum(map(len, texts)) // _FIT_SAMPLE_CHARACTERS]
