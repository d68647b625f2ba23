"""Where MPIXEL's folders differ from PIXEL's: some keys of `config.json`, and `preprocessor_config.json`."""

import logging
from pathlib import Path
from typing import Any

from pydantic import BaseModel, PositiveFloat, PositiveInt, ValidationError

from pixlm.errors import PixlmError, explain
from pixlm.families.pixel.config import MASK_RATIO, PixelConfig
from pixlm.files import read_object, write_json
from pixlm.nn.base import Rendering
from pixlm.nn.encoder import HeadSpec
from pixlm.nn.weight_files import ModelFiles
from pixlm.render import saved
from pixlm.render.renderer import Renderer

log = logging.getLogger(__name__)

PREPROCESSOR_FILE = "preprocessor_config.json"
_PUBLISHED_NAMES = {"max_patches": "max_num_patches", "pooling": "pooling_mode"}
# What MPIXEL's own class takes when `config.json` has no such key.
_DEFAULTS = {"max_num_patches": 529, "pooling_mode": "mean", "rope_theta": 10000.0}


class _Preprocessor(BaseModel):
    """How MPIXEL renders, with its own defaults. The font size is in pixels."""

    patch_size: PositiveInt = 16
    max_num_patches: PositiveInt = 512
    font_size: PositiveInt | PositiveFloat = 12


def read_config(files: ModelFiles, spec: HeadSpec | None) -> PixelConfig:
    settings = _DEFAULTS | files.settings
    found = {ours: settings[theirs] for ours, theirs in _PUBLISHED_NAMES.items()}
    if spec is None or spec.module.level != "text":
        found["pooling"] = "mean"
    elif found["pooling"] not in ("mean", "max", "cls"):
        raise PixlmError(
            f"{files.name} has the pooling_mode {found['pooling']!r}, and pixlm runs only mean, max and cls. "
            "Fine-tune the pre-trained model that it was made from."
        )
    return files.config(PixelConfig, rope_theta=settings["rope_theta"], **found)


def with_published_names(settings: dict[str, Any]) -> dict[str, Any]:
    """The content of `config.json`, from settings under our names."""
    renamed = {_PUBLISHED_NAMES.get(name, name): value for name, value in settings.items()}
    # Without a ratio, MPIXEL's own class would hide no patch in further pre-training.
    return {"pooler_add_layer_norm": True, "mask_ratio": MASK_RATIO} | renamed


def read_renderer(files: ModelFiles, rendering: Rendering, patch_size: int) -> Renderer:
    """A folder that pixlm saved has its renderer and fonts. A published one has only a few sizes."""
    if (files.folder / saved.CONFIG_NAME).exists():
        return files.renderer(rendering, patch_size)
    path = files.folder / PREPROCESSOR_FILE
    try:
        sizes = _Preprocessor(**read_object(path, "Fix or restore it.") if path.exists() else {})
    except ValidationError as error:
        raise PixlmError(f"{path} is not a renderer's settings: {explain(error)}") from None
    if sizes.patch_size != patch_size:
        raise PixlmError(
            f"The model in {files.folder} reads patches of {patch_size} px, but its {PREPROCESSOR_FILE} "
            f"draws {sizes.patch_size}. Use the files of one checkpoint."
        )
    log.warning(
        "%s names no font, so %s used. They may differ from those that it was trained on.",
        files.name,
        "the fonts that you gave are" if rendering.fonts else "the installed Noto fonts (see --font) are",
    )
    points = sizes.font_size * 72 / saved.DPI
    return rendering.renderer(
        "adaptive", font_size=points, patch_size=patch_size, max_patches=sizes.max_num_patches
    )


def write_preprocessor(folder: Path, renderer: Renderer) -> None:
    pixels = round(renderer.font_pixels, 6)
    sizes = _Preprocessor(
        patch_size=renderer.patch_size,
        max_num_patches=renderer.max_patches,
        font_size=int(pixels) if pixels % 1 == 0 else pixels,
    )
    write_json(folder / PREPROCESSOR_FILE, sizes.model_dump())
