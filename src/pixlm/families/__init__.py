"""The families of models: each is a `Family` in one folder, and one row of this table."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pixlm.families.base import Family

# Imported on first use.
FAMILIES = {
    "units": "pixlm.families.units.family:UnitsFamily",
    "pixel": "pixlm.families.pixel.family:PixelFamily",
    "dualgpt": "pixlm.families.dualgpt.family:DualGPTFamily",
    "glyph": "pixlm.families.glyph.family:GlyphFamily",
    "reader": "pixlm.families.reader.family:ReaderFamily",
    "hf_encoder": "pixlm.families.hf_encoder.family:TokenEncoderFamily",
}
DEFAULT_PRESET = "units"


def get_family(name: str) -> "Family":
    return resolve_name(FAMILIES[name])()


def preset_names() -> list[str]:
    return [name for family in map(get_family, FAMILIES) for name in family.presets]


def preset_family(name: object) -> "Family | None":
    """The family that has a preset of this name. A `Path` is always a folder, even one called `base`."""
    families = map(get_family, FAMILIES if isinstance(name, str) else ())
    return next((family for family in families if name in family.presets), None)


def is_preset(name: object) -> bool:
    return preset_family(name) is not None


def stored_family(settings: Mapping[str, Any]) -> "Family":
    """The family of the checkpoint whose `config.json` holds these settings. transformers gets the rest."""
    own = (each for each in map(get_family, FAMILIES) if settings.get("model_type") in each.model_types)
    return next(own, None) or get_family("hf_encoder")
