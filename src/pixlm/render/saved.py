"""Saving and loading a renderer: `text_renderer_config.json` and its fonts, in PIXEL's published format."""

import logging
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path, PureWindowsPath
from typing import Any

import freetype
import uharfbuzz

from pixlm.errors import PixlmError
from pixlm.files import PathLike, atomic, read_object, write_json
from pixlm.render import preprocessor
from pixlm.render.fonts import Font, open_font
from pixlm.render.left_out import LeftOut, RestoredFonts

log = logging.getLogger(__name__)

CONFIG_NAME = "text_renderer_config.json"
DPI = 120
# What a glyph model records in place of a layout.
GLYPH_LAYOUT = "glyphs"
# Part of every signature, so raising it makes stored corpora repack and unfinished runs refuse to resume.
FORMAT_VERSION = 1
ENGINES = f"harfbuzz {uharfbuzz.version_string()}, freetype {'.'.join(map(str, freetype.version()))}"
_CENTRED_TYPE = "AksaraPyGameTextRenderer"
# The key of each of `Renderer`'s arguments in the file.
_KEYS = {
    "layout": "layout",
    "font_size": "font_size",
    "baseline": "baseline",
    "patch_size": "pixels_per_patch",
    "max_patches": "max_seq_length",
}


def write(
    folder: PathLike, fonts: Sequence[Font], left_out: Sequence[LeftOut], settings: dict[str, Any]
) -> None:
    """Copy the fonts into a folder, and write the settings with the fonts' hashes."""
    names = [font.path.name for font in fonts]
    if len(fonts) > 1:
        distinct = len({name.lower() for name in names}) == len(names)
        names = [f"fonts/{name}" if distinct else f"fonts/{i}-{name}" for i, name in enumerate(names)]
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
    if left_out:
        config["left_out_fonts"] = [asdict(entry) for entry in left_out]
    write_json(Path(folder, CONFIG_NAME), config)


def settings_file(folder: PathLike) -> Path | None:
    """The file that tells how a folder's model renders, if it has a renderer."""
    if (path := Path(folder, CONFIG_NAME)).exists():
        return path
    return Path(folder, preprocessor.FILE_NAME) if preprocessor.is_mpixel(folder) else None


def recorded_layout(folder: PathLike) -> str | None:
    """The layout that a saved renderer names. PIXEL's and PIXEL-M4's name none."""
    return _read_config(folder).get("layout")


def carries_fonts(folder: PathLike) -> bool:
    """Whether the fonts that a saved renderer names are in its folder."""
    config = _read_config(folder)
    names = [entry.get("file") for entry in config.get("fonts") or [{"file": config.get("font_file")}]]
    return all(name and Path(folder, name).exists() for name in names)


def read(folder: PathLike, with_fonts: bool) -> dict[str, Any]:
    """The arguments that rebuild a saved renderer. A published one has no `baseline` among them."""
    config, path = _read_config(folder), _path(folder)
    try:
        if config.get("format_version", 0) > FORMAT_VERSION:
            raise PixlmError(f"{path} was written by a newer pixlm. Upgrade pixlm to read it.")
        if (config.get("background_color", "white"), config.get("font_color", "black")) != ("white", "black"):
            raise PixlmError(
                f"{path} asks for colours, and pixlm renders black on white. Use another checkpoint."
            )
        arguments = {name: config[key] for name, key in _KEYS.items() if key in config}
        if config.get("dpi", DPI) != DPI:
            arguments["font_size"] = config["font_size"] * config["dpi"] / DPI
        if path.name == preprocessor.FILE_NAME:
            used = "the installed Noto fonts are used (see --font)" if with_fonts else "yours are used"
            log.warning(
                "%s names no fonts, so %s. They may differ from those that it trained on.", folder, used
            )
        elif with_fonts:
            entries = config["fonts"] if "format_version" in config else [{"file": config["font_file"]}]
            if not entries:
                raise LookupError("no fonts")
            arguments["fonts"] = [_open_beside(path, entry["file"], entry.get("sha256")) for entry in entries]
            if left_out := [LeftOut(**entry) for entry in config.get("left_out_fonts", ())]:
                arguments["fonts"] = RestoredFonts(arguments["fonts"], left_out)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise PixlmError(f"{path} is not a renderer's settings ({error!r}). Fix or restore it.") from None
    if config.get("engines", ENGINES) != ENGINES:
        log.warning(
            "%s was saved with %s, and this is %s. Pixels may differ.", path, config["engines"], ENGINES
        )
    return arguments


def _path(folder: PathLike) -> Path:
    return settings_file(folder) or Path(folder, CONFIG_NAME)


def _read_config(folder: PathLike) -> dict[str, Any]:
    if _path(folder).name == preprocessor.FILE_NAME:
        return preprocessor.read(folder)
    config = read_object(Path(folder, CONFIG_NAME), "Fix or restore it.")
    return {"layout": "centred"} | config if config.get("text_renderer_type") == _CENTRED_TYPE else config


def _open_beside(config: Path, name: str, sha256: str | None) -> Font:
    # Check the name and not the resolved path, since every file in the hub's cache is a symbolic link.
    relative = PureWindowsPath(name)
    if relative.anchor or ".." in relative.parts:
        raise PixlmError(f"{config} names the font {name!r} outside its folder. Pass the font with --font.")
    path = config.parent.joinpath(*relative.parts)
    if not path.exists():
        raise PixlmError(f"The font {path} in {config.name} is missing. Restore it, or pass --font.")
    return open_font(path, sha256)
