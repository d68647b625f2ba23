"""The atlas: a profile of every language that has sample text in gflanguages, cached on disk."""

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
LanguageAtlas = tuple[list[LanguageProfile], dict[str, str]]
# Raise this when `measure` changes in a way that the settings in the cache key do not reflect.
_FORMAT = 3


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
        # Repeat a short sample until it fills a block, or the paper's statistics would measure its length.
        repeats = 1 + math.ceil(4 * paper.BLOCK_COUNT / found.blocks[0, 2])
        found.blocks = measure(sample.id, sample.texts * repeats, renderer, MAX_CHARACTERS).blocks[:1]
        found.counts["full_blocks"] = 1
    return found


def _build(renderer: Renderer) -> LanguageAtlas:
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
            # The samples are short, so every count fits in 16 bits.
            windows=np.array([p.windows for p in profiles], np.uint16),
            pictures=np.hstack([p.picture for p in profiles]),
        )


def _load(path: Path) -> LanguageAtlas:
    with path.open("rb") as file, np.load(file) as saved:
        rows, left_out = json.loads(saved["index"].tobytes())
        names, languages, scripts, counts, lengths, widths = zip(*rows, strict=True)
        blocks = np.split(saved["blocks"], np.cumsum(lengths)[:-1])
        pictures = np.hsplit(saved["pictures"], np.cumsum(widths)[:-1])
        windows = saved["windows"].astype(np.uint32)
    return list(map(LanguageProfile, names, scripts, counts, blocks, windows, pictures, languages)), left_out


def load_atlas(renderer: Renderer) -> LanguageAtlas:
    """Read the atlas for these fonts, or build it if the cached one is missing or damaged."""
    path = cache_file(renderer)
    try:
        return _load(path)
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        log.info("Rendering the atlas of languages. This happens once for these fonts.")
    except (OSError, ValueError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error):
        log.info("%s is damaged; rendering the atlas again.", path)
    profiles, left_out = _build(renderer)
    if profiles:
        try:
            _save(path, profiles, left_out)
        except OSError as error:
            log.warning("The atlas could not be cached, so the next run will render it again: %s", error)
    return profiles, left_out
