"""MPIXEL's `preprocessor_config.json`, which has three sizes for its renderer and names no font."""

from pathlib import Path
from typing import Any

from pixlm.files import PathLike, read_object, write_json

FILE_NAME = "preprocessor_config.json"
_REMEDY = "Fix or restore it."
# The font size is in pixels, which are points at this resolution.
_DPI = 72


def is_mpixel(folder: PathLike) -> bool:
    """Whether a folder holds an MPIXEL model. Other models have a file of this name too, with other keys."""
    config = Path(folder, "config.json")
    return config.is_file() and read_object(config, _REMEDY).get("model_type") == "mpixel"


def read(folder: PathLike) -> dict[str, Any]:
    """The settings under the keys of PIXEL's file. MPIXEL's defaults stand in for those that are left out."""
    path = Path(folder, FILE_NAME)
    sizes = read_object(path, _REMEDY) if path.exists() else {}
    return {
        "layout": "adaptive",
        "dpi": _DPI,
        "font_size": sizes.get("font_size", 12),
        "pixels_per_patch": sizes.get("patch_size", 16),
        "max_seq_length": sizes.get("max_num_patches", 512),
    }


def write(folder: PathLike, patch_size: int, max_patches: int, font_pixels: float) -> None:
    pixels = round(font_pixels, 6)
    sizes = {"patch_size": patch_size, "max_num_patches": max_patches}
    write_json(Path(folder, FILE_NAME), sizes | {"font_size": pixels if pixels % 1 else int(pixels)})
