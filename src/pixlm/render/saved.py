"""A renderer on disk: `text_renderer_config.json` and its fonts, as the published checkpoints have them."""

import logging
from pathlib import Path, PureWindowsPath
from typing import Any

import freetype
import uharfbuzz

from pixlm.errors import PixlmError
from pixlm.files import PathLike, atomic, read_json, write_json
from pixlm.render.fonts import Font, open_font

log = logging.getLogger(__name__)

CONFIG_NAME = "text_renderer_config.json"
DPI = 120
# What a glyph model records in place of a layout.
GLYPH_LAYOUT = "glyphs"
# Part of every signature, so raising it makes stored corpora repack and unfinished runs refuse to resume.
FORMAT_VERSION = 1
ENGINES = f"harfbuzz {uharfbuzz.version_string()}, freetype {'.'.join(map(str, freetype.version()))}"
_CENTRED_TYPE = "AksaraPyGameTextRenderer"
# The published name of each setting.
_KEYS = {
    "layout": "layout",
    "font_size": "font_size",
    "baseline": "baseline",
    "patch_size": "pixels_per_patch",
    "max_patches": "max_seq_length",
}


def write(folder: PathLike, fonts: tuple[Font, ...], settings: dict[str, Any]) -> None:
    names = [font.path.name for font in fonts]
    if len(fonts) > 1:
        distinct = len({name.lower() for name in names}) == len(names)
        names = [
            f"fonts/{name}" if distinct else f"fonts/{number}-{name}" for number, name in enumerate(names)
        ]
    for font, name in zip(fonts, names, strict=True):
        target = Path(folder, name)
        if target.is_symlink():  # writing through it would replace the font that it points to
            target.unlink()
        with atomic(target) as scratch:
            scratch.write_bytes(font.data)
    config = {
        "text_renderer_type": _CENTRED_TYPE if settings["layout"] == "centred" else "PangoCairoTextRenderer",
        "background_color": "white",
        "font_color": "black",
        "dpi": DPI,
        "pad_size": 3,
        "font_file": names[0],
        **{key: settings[name] for name, key in _KEYS.items()},
        "format_version": FORMAT_VERSION,
        "engines": ENGINES,
        "fonts": [{"file": name, "sha256": font.sha256} for font, name in zip(fonts, names, strict=True)],
    }
    write_json(Path(folder, CONFIG_NAME), config)


def recorded_layout(folder: PathLike) -> str | None:
    """The layout that a saved renderer names. PIXEL's and PIXEL-M4's name none."""
    return _read_config(folder).get("layout")


def read(folder: PathLike, with_fonts: bool) -> dict[str, Any]:
    """The arguments that rebuild a saved renderer. A published one has no `baseline` among them."""
    config, path = _read_config(folder), Path(folder, CONFIG_NAME)
    try:
        if config.get("format_version", 0) > FORMAT_VERSION:
            raise PixlmError(f"{path} was written by a newer pixlm. Upgrade pixlm to read it.")
        if (config.get("background_color", "white"), config.get("font_color", "black")) != ("white", "black"):
            raise PixlmError(
                f"{path} asks for colours, and pixlm draws black on white. Use another checkpoint."
            )
        arguments = {name: config[key] for name, key in _KEYS.items() if key in config}
        if config.get("dpi", DPI) != DPI:
            arguments["font_size"] = config["font_size"] * config["dpi"] / DPI
        if with_fonts:
            entries = config["fonts"] if "format_version" in config else [{"file": config["font_file"]}]
            if not entries:
                raise LookupError("no fonts")
            arguments["fonts"] = [_open_beside(path, entry["file"], entry.get("sha256")) for entry in entries]
    except (LookupError, TypeError, AttributeError) as error:
        raise PixlmError(f"{path} is not a renderer's settings ({error!r}). Mend or restore it.") from None
    if config.get("engines", ENGINES) != ENGINES:
        log.warning(
            "%s was saved with %s, and this is %s. Pixels may differ.", path, config["engines"], ENGINES
        )
    return arguments


def _read_config(folder: PathLike) -> dict[str, Any]:
    config = read_json(Path(folder, CONFIG_NAME))
    if not isinstance(config, dict):
        raise PixlmError(f"{Path(folder, CONFIG_NAME)} does not hold a JSON object. Mend or restore it.")
    return {"layout": "centred"} | config if config.get("text_renderer_type") == _CENTRED_TYPE else config


def _open_beside(config: Path, name: str, sha256: str | None) -> Font:
    # Judged by the name, since the hub's cache keeps every file as a link to elsewhere.
    relative = PureWindowsPath(name)
    if relative.anchor or ".." in relative.parts:
        raise PixlmError(f"{config} names the font {name!r} outside its folder. Pass the font with --font.")
    path = config.parent.joinpath(*relative.parts)
    if not path.exists():
        raise PixlmError(
            f"The font {path}, named in {config.name}, is missing. Put it there, or pass --font."
        )
    return open_font(path, sha256)
