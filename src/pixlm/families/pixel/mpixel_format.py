"""Where the `config.json` of MPIXEL differs from PIXEL's."""

from typing import Any

from pixlm.errors import PixlmError
from pixlm.families.pixel.config import MASK_RATIO, PixelConfig
from pixlm.nn.encoder import HeadSpec
from pixlm.nn.weight_files import ModelFiles

_PUBLISHED_NAMES = {"max_patches": "max_num_patches", "pooling": "pooling_mode"}
# What MPIXEL's own class takes when `config.json` has no such key.
_DEFAULTS = {"max_num_patches": 529, "pooling_mode": "mean", "rope_theta": 10000.0}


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
