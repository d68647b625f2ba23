"""Opening a preset, a folder or a hub id as a model, and saving one as a folder."""

import hashlib
import logging
import re
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from pixlm import __version__
from pixlm.errors import PixlmError
from pixlm.families.dualgpt import config as dualgpt
from pixlm.families.glyph import config as glyph
from pixlm.families.pixel import pixel_format
from pixlm.families.pixel.model import PixelModel
from pixlm.families.presets import PRESETS, UnitConfig, is_preset, preset_config
from pixlm.families.units import model as unit
from pixlm.files import PathLike, atomic, read_json, write_json, write_text
from pixlm.hub import download, is_hub_id
from pixlm.nn.base import TextModel
from pixlm.nn.checksum import add_checksum, require_intact
from pixlm.nn.history import read_history
from pixlm.nn.probes import changed_share, probe_hashes, stand_in_probes
from pixlm.nn.rendered import StripModel
from pixlm.nn.weight_files import CONFIG_FILE, parse_config, read_labels, read_weights, require_match
from pixlm.render import saved
from pixlm.render.glyphs import Glyphs
from pixlm.render.renderer import Renderer
from pixlm.render.saved import CONFIG_NAME as RENDERER_FILE
from pixlm.run_folder import ADAPTED_FOLDER, TASK_FOLDER

log = logging.getLogger(__name__)

FORMAT_VERSION = 2
_VERSION_KEY = "pixlm_format_version"
# The default model has no position table, so this only bounds memory. It is about 6,000 words.
_UNIT_MAX_PATCHES = 1 << 14
_MOST_CHANGED_PROBES = 0.05
_COMMON_GLYPHS = 100
_FINETUNED_FIRST = (TASK_FOLDER, ADAPTED_FOLDER)
Fonts = Sequence[PathLike] | None


def open_model(
    name: PathLike,
    fonts: Fonts = None,
    layout: str | None = None,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
) -> TextModel:
    """A model to train: a preset with its `settings` and weights drawn by `seed`, or a checkpoint."""
    if not is_preset(name):
        model = load_checkpoint(name, fonts, layout, _FINETUNED_FIRST[::-1], allow_redrawing=True)
        # For what is added to it, such as the rows of a larger tokenizer.
        torch.manual_seed(seed)
        if model.kind == "transliteration":
            _dualgpt().reopen(model, settings or {})
        elif settings:
            raise PixlmError(f"{name} keeps the settings that it was trained with. Leave out --model-set.")
        return model
    torch.manual_seed(seed)
    config = preset_config(str(name), settings)
    if isinstance(config, glyph.GlyphConfig):
        return _glyph_model(layout).fresh(config, fonts)
    if isinstance(config, dualgpt.DualGPTConfig):
        return _dualgpt().fresh(config, fonts, layout)
    if isinstance(config, UnitConfig):
        return unit.UnitModel(
            config, Renderer(fonts or None, layout or "aligned", max_patches=_UNIT_MAX_PATCHES)
        )
    return PixelModel(
        config,
        Renderer(
            fonts or None,
            layout or "continuous",
            patch_size=config.patch_size,
            max_patches=config.max_patches,
        ),
    )


def load_checkpoint(
    name: PathLike,
    fonts: Fonts = None,
    layout: str | None = None,
    within_run: tuple[str, ...] = _FINETUNED_FIRST,
    allow_redrawing: bool = False,
) -> TextModel:
    """A checkpoint's folder, a run's folder (the first of `within_run` that it has), or a hub id.

    Fonts or a layout that draw its text otherwise are refused, unless `allow_redrawing` is set.
    """
    folder = _locate(name, within_run)
    settings = read_json(folder / CONFIG_FILE)
    if not isinstance(settings, dict) or "model_type" not in settings:
        raise PixlmError(f"{folder / CONFIG_FILE} names no model_type, so it is not a model's configuration.")
    if settings.get(_VERSION_KEY, FORMAT_VERSION) > FORMAT_VERSION:
        raise PixlmError(f"{name} was saved by a newer pixlm. Upgrade pixlm to open it.")
    require_intact(folder)
    history = read_history(folder, settings)
    model = _load_network(name, folder, settings, fonts, layout)
    model.history = history
    given = bool(fonts or layout)
    if (change := _redrawn(model, folder, settings, fonts, layout)) and not (given and allow_redrawing):
        raise PixlmError(
            f"{name} {change}, so its answers would be nonsense. Leave out --font and --layout, or train it "
            "with them, by `pixlm adapt` or `pixlm finetune`."
            if given
            else f"{name} {change}, because of another version of uharfbuzz or freetype-py. Install those "
            f"that its {RENDERER_FILE} names."
        )
    if change:
        log.warning("%s %s. What it has learned may not carry over.", name, change)
    return model


def _redrawn(model: Any, folder: Path, settings: dict[str, Any], fonts: Fonts, layout: str | None) -> str:
    """How the model's text is drawn otherwise than in training. Empty if it is not, or nothing shows it."""
    if not (folder / RENDERER_FILE).exists():
        return ""
    if layout and (own_layout := saved.recorded_layout(folder)) not in (None, layout):
        return f"was trained in the layout {own_layout}, not {layout}"
    probes, then = model.history.probes, settings.get("probe_hashes")
    if isinstance(model, StripModel) and then:
        now = probe_hashes(model.renderer, probes)
    elif not fonts or not saved.carries_fonts(folder):
        return ""
    elif isinstance(model, StripModel):
        own = Renderer.load(folder, layout=model.renderer.layout)
        probes = stand_in_probes(own, model.history.input.scripts)
        now, then = probe_hashes(model.renderer, probes), probe_hashes(own, probes)
    elif model.config.input == "glyphs":
        # With its own fonts, a glyph model reads stored vectors, which no other FreeType changes.
        stored = Glyphs(tuple(saved.read(folder, True)["fonts"]), model.config.resolution, model.config.crop)
        common = "".join(model.classes.characters.split())[:_COMMON_GLYPHS]
        now, then = ([zlib.crc32(image) for image in each(common)] for each in (model.glyphs, stored))
    else:
        return ""
    changed = changed_share(now, then)
    if changed <= _MOST_CHANGED_PROBES:
        return ""
    return f"sees {changed:.0%} of its text drawn otherwise than in training"


def _load_network(
    name: PathLike, folder: Path, settings: dict[str, Any], fonts: Fonts, layout: str | None
) -> TextModel:
    if settings["model_type"] == unit.MODEL_TYPE:
        return _load_units(folder, settings, fonts or None, layout)
    if settings["model_type"] == glyph.MODEL_TYPE:
        return _glyph_model(layout).open(folder, settings, fonts)
    if settings["model_type"] in dualgpt.MODEL_TYPES:
        return _dualgpt().open(folder, settings, fonts or None, layout)
    if settings["model_type"] in pixel_format.MODEL_TYPES:
        published_name = f"{Path(name).resolve().name} {settings.get('_name_or_path', '')}"
        if layout is None and _VERSION_KEY not in settings and re.search("(?i)m4|bigram", published_name):
            log.info(
                "Going by its name, %s was trained on bigrams, so that layout is used (see --layout).", name
            )
            layout = "bigram"
        return _load_pixel(folder, settings, fonts or None, layout)
    # transformers takes seconds to import, and pixel models do without it.
    from pixlm.families.hf_encoder.model import TokenEncoder

    if fonts or layout:
        raise PixlmError(f"{name} reads tokens, not pixels. Leave out --font and --layout.")
    return TokenEncoder.open(folder, settings)


def _dualgpt() -> Any:
    """The class, imported late because it needs transformers."""
    from pixlm.families.dualgpt.model import DualGPT

    return DualGPT


def _glyph_model(layout: str | None) -> Any:
    """The class, imported late because it needs transformers."""
    if layout:
        raise PixlmError("A glyph model draws each character alone. Leave out --layout.")
    from pixlm.families.glyph.model import GlyphModel

    return GlyphModel


def _load_units(folder: Path, settings: dict[str, Any], fonts: Fonts, layout: str | None) -> unit.UnitModel:
    renderer = Renderer.load(folder, fonts=fonts, layout=layout)
    config, stored = parse_config(UnitConfig, settings, folder), read_weights(folder)
    _require_patch_size(folder, config.patch_size, renderer)
    kinds = {architecture: kind for kind, architecture in unit.ARCHITECTURES.items()}
    kind = kinds.get((settings.get("architectures") or [""])[0], "pretraining")
    model = unit.UnitModel(config, renderer, kind, [] if kind == "pretraining" else read_labels(settings))
    require_match(stored, model.state_dict(), folder)
    model.load_state_dict(stored)
    return model


def _load_pixel(folder: Path, settings: dict[str, Any], fonts: Fonts, layout: str | None) -> PixelModel:
    config, kind, labels, stored = pixel_format.read_pixel_files(folder, settings)
    if settings["model_type"] == "vit_mae" and not (folder / RENDERER_FILE).exists():
        renderer = Renderer(fonts, layout or "continuous", patch_size=config.patch_size)
    else:
        renderer = Renderer.load(folder, fonts=fonts, layout=layout)
    _require_patch_size(folder, config.patch_size, renderer)
    renderer = renderer.replace(max_patches=min(renderer.max_patches, config.max_patches))
    model = PixelModel(config, renderer, kind, labels)
    model.load_state_dict(pixel_format.from_stored(stored, model.state_dict(), config, folder))
    return model


def _require_patch_size(folder: Path, size: int, renderer: Renderer) -> None:
    if renderer.patch_size != size:
        raise PixlmError(
            f"The model in {folder} reads patches of {size} px, but its {RENDERER_FILE} draws "
            f"{renderer.patch_size}. Use the files of one checkpoint."
        )


def save_checkpoint(model: TextModel, folder: PathLike) -> None:
    with atomic(folder) as scratch:
        scratch.mkdir()
        model.write_files(scratch)
        add_checksum(scratch)
        settings = read_json(scratch / CONFIG_FILE) | model.history.write(scratch)
        if isinstance(model, StripModel):
            settings["probe_hashes"] = probe_hashes(model.renderer, model.history.probes)
        write_json(scratch / CONFIG_FILE, {**settings, _VERSION_KEY: FORMAT_VERSION})
        write_text(scratch / "README.md", _model_card(model))


def model_identity(model: TextModel) -> dict[str, Any]:
    """Equal for two models only if they give the same outputs."""
    digest = hashlib.sha256()
    for tensor in model.state_dict().values():
        digest.update(tensor.cpu().contiguous().numpy().data)
    return {**model.describe(), "weights": digest.hexdigest()}


def _locate(name: PathLike, within_run: tuple[str, ...]) -> Path:
    return download(str(name)) if is_hub_id(name) else local_folder(name, within_run)


def local_folder(name: PathLike, within_run: tuple[str, ...] = _FINETUNED_FIRST[::-1]) -> Path:
    path = Path(name)
    for folder in (path, *(path / part for part in within_run)):
        if (folder / CONFIG_FILE).is_file():
            return folder
    if path.exists():
        raise PixlmError(f"{name} is not a model's folder: it has no {CONFIG_FILE}.")
    if is_preset(name):
        raise PixlmError(
            f"The preset {name} has no trained weights. Run `pixlm adapt` or `pixlm finetune` first."
        )
    raise PixlmError(
        f"There is no model at {name}. Name a folder, a hub id such as Team-PIXEL/pixel-base, or a preset "
        f"({', '.join(PRESETS)})."
    )


def _model_card(model: TextModel) -> str:
    pipeline, call = {
        "pretraining": ("feature-extraction", "embed"),
        "classification": ("text-classification", "predict"),
        "tagging": ("token-classification", "predict"),
        "transliteration": ("image-to-text", "predict"),
        "language": ("text-generation", "predict"),
    }[model.kind]
    parameters = sum(parameter.numel() for parameter in model.parameters())
    fonts = ""
    if model.kind == "language":
        fonts = "\nThe fonts in this folder keep their own licences.\n"
    elif isinstance(model, StripModel):
        fonts = (
            f"\nIt reads text as pixels, drawn with the fonts in this folder (signature "
            f"`{model.renderer.signature}`). The fonts keep their own licences.\n"
        )
    return (
        f"---\nlibrary_name: pixlm\npipeline_tag: {pipeline}\n---\n\n# A {model.kind} model\n\n"
        f"{parameters:,} parameters, saved by pixlm {__version__}.\n{fonts}\n"
        f'```python\nimport pixlm\n\npixlm.load("FOLDER_OR_HUB_ID").{call}(["some text"])\n```\n'
    )
