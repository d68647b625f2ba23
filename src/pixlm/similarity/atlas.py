"""Profiles of every language that has sample text in gflanguages, kept in the user's cache folder."""

import hashlib
import json
import logging
import math
import zipfile
import zlib
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from pixlm import __version__
from pixlm.files import atomic
from pixlm.render.renderer import Renderer
from pixlm.similarity import ink, paper, profile
from pixlm.similarity.profile import LanguageProfile, Unmeasurable, measure
from pixlm.similarity.sampling import MAX_CHARACTERS
from pixlm.text.samples import LanguageSample, all_samples, samples_version

log = logging.getLogger(__name__)

# The profiles, and for each language that was left out, the reason.
Atlas = tuple[list[LanguageProfile], dict[str, str]]
# Raise it with any change to what `measure` gives that no setting in the key shows.
_FORMAT = 2


def cache_file(renderer: Renderer) -> Path:
    settings = (ink.DARK_BELOW, ink.PARTS, paper.BLOCK_COUNT, paper.INK_BELOW, profile.MAX_UNDRAWABLE)
    key = repr(
        (_FORMAT, __version__, renderer.signature, samples_version(), paper.unicode_versions(), settings)
    )
    return user_cache_path("pixlm") / f"atlas-{hashlib.sha256(key.encode()).hexdigest()[:16]}.npz"


def _measure_sample(sample: LanguageSample, renderer: Renderer) -> LanguageProfile:
    found = measure(sample.id, sample.texts, renderer, MAX_CHARACTERS)
    found.language = sample.name
    if not found.counts["full_blocks"]:
        # Else its four numbers would only say that the sample is short.
        repeats = 1 + math.ceil(4 * paper.BLOCK_COUNT / found.blocks[0, 2])
        found.blocks = measure(sample.id, sample.texts * repeats, renderer, MAX_CHARACTERS).blocks[:1]
        found.counts["full_blocks"] = 1
    return found


def _build(renderer: Renderer) -> Atlas:
    profiles, left_out = [], {}
    for sample in all_samples():
        try:
            profiles.append(_measure_sample(sample, renderer))
        except Unmeasurable as reason:
            left_out[sample.id] = str(reason)
    return profiles, left_out


def _save(path: Path, profiles: list[LanguageProfile], left_out: dict[str, str]) -> None:
    rows = [(p.name, p.language, p.script, p.counts, len(p.blocks), p.picture.shape[1]) for p in profiles]
    with atomic(path) as scratch:
        np.savez(
            scratch,
            index=np.frombuffer(json.dumps([rows, left_out]).encode(), np.uint8),
            blocks=np.concatenate([p.blocks for p in profiles]),
            # A part of a sample this short counts no window 65,536 times.
            windows=np.array([p.windows for p in profiles], np.uint16),
            pictures=np.hstack([p.picture for p in profiles]),
        )


def _load(path: Path) -> Atlas:
    with path.open("rb") as file, np.load(file) as saved:
        rows, left_out = json.loads(saved["index"].tobytes())
        names, languages, scripts, counts, lengths, widths = zip(*rows, strict=True)
        blocks = np.split(saved["blocks"], np.cumsum(lengths)[:-1])
        pictures = np.hsplit(saved["pictures"], np.cumsum(widths)[:-1])
        windows = saved["windows"].astype(np.uint32)
    return list(map(LanguageProfile, names, scripts, counts, blocks, windows, pictures, languages)), left_out


def load_atlas(renderer: Renderer) -> Atlas:
    """Read the atlas for these fonts, or draw it if the cached one is missing or damaged."""
    path = cache_file(renderer)
    try:
        return _load(path)
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        log.info("Drawing the atlas, once for these fonts.")
    except (OSError, ValueError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error):
        log.info("%s is damaged; drawing the atlas again.", path)
    profiles, left_out = _build(renderer)
    if profiles:
        try:
            _save(path, profiles, left_out)
        except OSError as error:
            log.warning("The atlas could not be cached, so the next run will draw it again: %s", error)
    return profiles, left_out
