"""Opening a preset, a folder or a hub id as a model, and saving one as a folder."""

import hashlib
import logging
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from pixlm.errors import PixlmError
from pixlm.families import get_family, is_preset, preset_family, preset_names, stored_family
from pixlm.files import PathLike, atomic, expand_home, read_json, write_json, write_text
from pixlm.hub import download, is_hub_id
from pixlm.nn.base import DEFAULT_RENDERING, Rendering, TextModel
from pixlm.nn.history import read_history
from pixlm.nn.splitter import SPLITTER_KEY, Splitter
from pixlm.nn.weight_files import (
    CONFIG_FILE,
    VERSION_KEY,
    ModelFiles,
    add_checksum,
    require_intact,
    with_settings,
)
from pixlm.render import saved
from pixlm.render.saved import CONFIG_NAME as RENDERER_FILE
from pixlm.report.model_card import model_card
from pixlm.run_folder import ADAPTED_FOLDER, TASK_FOLDER

log = logging.getLogger(__name__)

FORMAT_VERSION = 4
# A model still works if this share of its text is rendered differently than in training.
_MOST_RENDERING_CHANGE = 0.05
# Which model to take from a run that has two.
_FINETUNED_FIRST, _PRETRAINED_FIRST = (TASK_FOLDER, ADAPTED_FOLDER), (ADAPTED_FOLDER, TASK_FOLDER)


def open_model(
    name: PathLike,
    rendering: Rendering = DEFAULT_RENDERING,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
) -> TextModel:
    """A model to train, with the user's `settings`: a checkpoint, or a preset initialised from `seed`."""
    if family := preset_family(name):
        torch.manual_seed(seed)
        return family.new(with_settings(family.presets[str(name)], settings or {}, name), rendering)
    model = load_checkpoint(name, rendering, _PRETRAINED_FIRST, allow_redrawing=True)
    if is_hub_id(name):
        model.history = model.history.noting(
            model.history.provenance.model_copy(update={"base_model": str(name)})
        )
    # For weights that are added to it, such as the rows of a larger tokenizer.
    torch.manual_seed(seed)
    if settings:
        family = get_family(model.family)
        if fixed := settings.keys() - family.changeable:
            changeable = ", ".join(sorted(family.changeable))
            raise PixlmError(
                f"A trained model keeps its {min(fixed)}. These may change: {changeable}."
                if changeable
                else f"{name} keeps the settings that it was trained with. Leave out --model-set."
            )
        family.reconfigure(model, settings)
    return model


def load_checkpoint(
    name: PathLike,
    rendering: Rendering = DEFAULT_RENDERING,
    within_run: tuple[str, ...] = _FINETUNED_FIRST,
    allow_redrawing: bool = False,
) -> TextModel:
    """Load a checkpoint's folder, a run's folder (the first of `within_run` that it has), or a hub id.

    Fonts or a layout that change how its text looks are refused, unless `allow_redrawing` is set.
    """
    if not isinstance(name, str | os.PathLike):
        raise PixlmError(
            f"A {type(name).__name__} is not the name of a model. Give a folder or a hub id; `model.save` "
            "writes a loaded model to a folder."
        )
    folder = download(str(name)) if is_hub_id(name) else local_folder(name, within_run)
    settings = read_json(folder / CONFIG_FILE)
    if not isinstance(settings, dict) or "model_type" not in settings:
        raise PixlmError(f"{folder / CONFIG_FILE} names no model_type, so it is not a model's configuration.")
    if settings.get(VERSION_KEY, FORMAT_VERSION) > FORMAT_VERSION:
        raise PixlmError(f"{name} was saved by a newer pixlm. Upgrade pixlm to open it.")
    require_intact(folder)
    history, files = read_history(folder, settings), ModelFiles(str(name), folder, settings)
    model = stored_family(settings).load(files, rendering)
    model.history = history
    model.splitter = Splitter.read(folder) if settings.get(SPLITTER_KEY) else None
    given = bool(rendering.fonts or rendering.layout)
    if (change := _rendering_change(model, files, rendering)) and not (given and allow_redrawing):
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


def _rendering_change(model: TextModel, files: ModelFiles, rendering: Rendering) -> str:
    """How the model's text is rendered differently than in training. Empty if nothing shows that it is."""
    if not saved.settings_file(files.folder):
        return ""
    if rendering.layout and (own := saved.recorded_layout(files.folder)) not in (None, rendering.layout):
        return f"was trained in the layout {own}, not {rendering.layout}"
    other_fonts = bool(rendering.fonts) and saved.carries_fonts(files.folder)
    share = model.rendering_change(files.folder, files.settings, other_fonts)
    if share <= _MOST_RENDERING_CHANGE:
        return ""
    return f"sees {share:.0%} of its text drawn otherwise than in training"


def save_checkpoint(model: TextModel, folder: PathLike) -> None:
    with atomic(folder) as scratch:
        scratch.mkdir()
        write_checkpoint(model, scratch)


def write_checkpoint(model: TextModel, folder: Path) -> None:
    """Write the files of a checkpoint into a folder that no one else sees yet."""
    model.write_files(folder)
    provenance = model.history.provenance.for_weights(add_checksum(folder))
    settings = (
        read_json(folder / CONFIG_FILE)
        | model.history.noting(provenance).write(folder)
        | model.saved_settings()
    )
    settings.pop(SPLITTER_KEY, None)
    settings |= model.splitter.write(folder) if model.splitter else {}
    write_json(folder / CONFIG_FILE, settings | {VERSION_KEY: FORMAT_VERSION})
    write_text(folder / "README.md", model_card(model, provenance, (folder / RENDERER_FILE).exists()))


def checkpoint_bytes(model: TextModel) -> dict[str, bytes]:
    """The content of each file of the model's checkpoint, by name. This is how a model is pickled."""
    with tempfile.TemporaryDirectory(prefix="pixlm-") as folder:
        write_checkpoint(model, Path(folder))
        files = sorted(filter(Path.is_file, Path(folder).rglob("*")))
        return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def from_checkpoint_bytes(files: Mapping[str, bytes]) -> TextModel:
    # Windows cannot delete a font that is mapped into memory.
    with tempfile.TemporaryDirectory(prefix="pixlm-", ignore_cleanup_errors=True) as folder:
        for name, content in files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(content)
        return load_checkpoint(Path(folder))


def model_identity(model: TextModel) -> dict[str, Any]:
    """Equal for two models only if they give the same outputs."""
    digest = hashlib.sha256()
    for tensor in model.state_dict().values():
        digest.update(tensor.cpu().contiguous().numpy().data)
    return {**model.describe(), "weights": digest.hexdigest()}


def local_folder(name: PathLike, within_run: tuple[str, ...] = _PRETRAINED_FIRST) -> Path:
    path = Path(expand_home(name))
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
        f"({', '.join(preset_names())})."
    )
