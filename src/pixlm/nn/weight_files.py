"""The two files of a checkpoint that hold a network: `config.json` and the weights."""

import pickle
from pathlib import Path
from typing import Any, TypeVar

import torch
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from pixlm.errors import PixlmError, explain
from pixlm.files import write_json
from pixlm.hub import WEIGHT_FILES
from pixlm.text.paths import some

CONFIG_FILE = "config.json"
Config = TypeVar("Config", bound=BaseModel)


def write_config_and_weights(
    folder: Path, settings: dict[str, Any], labels: list[str], weights: dict[str, Tensor]
) -> None:
    if labels:
        numbers = {label: number for number, label in enumerate(labels)}
        settings = settings | {"id2label": dict(enumerate(labels)), "label2id": numbers}
    write_json(folder / CONFIG_FILE, settings)
    tensors = {name: tensor.to("cpu", copy=True).contiguous() for name, tensor in weights.items()}
    # Python writes the file, so that a full disk is an OSError and the user's umask holds.
    (folder / WEIGHT_FILES[0]).write_bytes(save(tensors, metadata={"format": "pt"}))


def parse_config(config: type[Config], settings: dict[str, Any], folder: Path) -> Config:
    try:
        return config(**settings)
    except ValidationError as error:
        raise PixlmError(f"{folder / CONFIG_FILE} is not a model that pixlm runs: {explain(error)}") from None


def read_labels(settings: dict[str, Any]) -> list[str]:
    """transformers leaves the labels out when they are its default two."""
    names = settings.get("id2label") or {"0": "LABEL_0", "1": "LABEL_1"}
    return [str(names[number]) for number in sorted(names, key=int)]


def read_weights(folder: Path) -> dict[str, Tensor]:
    path = next((folder / name for name in WEIGHT_FILES if (folder / name).is_file()), None)
    if path is None:
        raise PixlmError(f"{folder} has no weights: it needs {' or '.join(WEIGHT_FILES)}.")
    try:
        if path.suffix == ".safetensors":
            return load_file(path)
        return torch.load(path, map_location="cpu", weights_only=True)
    except (SafetensorError, pickle.UnpicklingError, RuntimeError, EOFError):
        raise PixlmError(
            f"{path} is damaged, or holds more than weights. Copy or download it again."
        ) from None


def require_match(stored: dict[str, Tensor], expected: dict[str, Tensor], folder: Path) -> None:
    """Every tensor must match, so that none is left random or dropped unnoticed."""
    faults = [f"{name} is missing" for name in expected if name not in stored]
    faults += [f"{name} is unexpected" for name in stored if name not in expected]
    faults += [
        f"{name} is {list(stored[name].shape)} and should be {list(tensor.shape)}"
        for name, tensor in expected.items()
        if name in stored and stored[name].shape != tensor.shape
    ]
    if faults:
        raise PixlmError(
            f"The weights in {folder} do not match its {CONFIG_FILE}: {some(faults, 3)}. "
            "Use the two files of one checkpoint."
        )
