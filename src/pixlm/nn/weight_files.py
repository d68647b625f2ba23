"""The two files of a checkpoint that hold a network: `config.json` and the weights."""

import json
import mmap
import pickle
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, BinaryIO, TypeVar

import numpy as np
import torch
from pydantic import BaseModel, Field, ValidationError
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from pixlm.errors import PixlmError, explain
from pixlm.files import atomic, write_json
from pixlm.hub import WEIGHT_FILES
from pixlm.nn.base import Rendering
from pixlm.render.renderer import Renderer
from pixlm.render.saved import settings_file
from pixlm.text.paths import some

CONFIG_FILE, VERSION_KEY = "config.json", "pixlm_format_version"
Probability = Annotated[float, Field(ge=0, lt=1)]
Config = TypeVar("Config", bound=BaseModel)
# In the metadata of the weights, which other libraries ignore, and drop when they save new ones.
_CHECKSUM_KEY = "pixlm_crc32"
# A safetensors file is the header's length in 8 bytes, the header in JSON, and then the tensors.
_LENGTH_BYTES = 8


def write_config_and_weights(
    folder: Path, settings: dict[str, Any], labels: Sequence[str], weights: dict[str, Tensor]
) -> None:
    if labels:
        numbers = {label: number for number, label in enumerate(labels)}
        settings = settings | {"id2label": dict(enumerate(labels)), "label2id": numbers}
    write_json(folder / CONFIG_FILE, settings)
    tensors = {name: tensor.to("cpu", copy=True).contiguous() for name, tensor in weights.items()}
    # Python writes the file, so that a full disk is an OSError and the user's umask holds.
    (folder / WEIGHT_FILES[0]).write_bytes(save(tensors, metadata={"format": "pt"}))


@dataclass(frozen=True)
class ModelFiles:
    """A checkpoint to load: the name that the user gave, its folder, and the content of its `config.json`."""

    name: str
    folder: Path
    settings: dict[str, Any]

    def config(self, config: type[Config], **changes: Any) -> Config:
        try:
            return config(**self.settings | changes)
        except ValidationError as error:
            path = self.folder / CONFIG_FILE
            raise PixlmError(f"{path} is not a model that pixlm runs: {explain(error)}") from None

    def labels(self) -> list[str]:
        """transformers leaves the labels out when they are its default two."""
        names = self.settings.get("id2label") or {"0": "LABEL_0", "1": "LABEL_1"}
        if not isinstance(names, dict) or not all(map(str.isdecimal, names)):
            raise PixlmError(f"{self.folder / CONFIG_FILE} has a damaged id2label. Restore the file.")
        return [str(names[number]) for number in sorted(names, key=int)]

    def renderer(self, rendering: Rendering, patch_size: int, optional: bool = False) -> Renderer:
        """The saved renderer, with the user's fonts and layout. A default stands in for an `optional` one."""
        if optional and not settings_file(self.folder):
            return rendering.renderer("continuous", patch_size=patch_size)
        renderer = Renderer.load(self.folder, fonts=rendering.fonts or None, layout=rendering.layout)
        if renderer.patch_size != patch_size:
            raise PixlmError(
                f"The model in {self.folder} reads patches of {patch_size} px, but "
                f"{settings_file(self.folder)} draws {renderer.patch_size}. Use the files of one checkpoint."
            )
        return renderer

    def file_or_name(self, name: str) -> Path | str:
        """A setting names a file of the checkpoint, such as a key map, or else something built in."""
        return self.folder / name if (self.folder / name).is_file() else name

    def weights(self) -> dict[str, Tensor]:
        path = next((self.folder / name for name in WEIGHT_FILES if (self.folder / name).is_file()), None)
        if path is None:
            raise PixlmError(f"{self.folder} has no weights: it needs {' or '.join(WEIGHT_FILES)}.")
        try:
            if path.suffix == ".safetensors":
                return load_file(path)
            return torch.load(path, map_location="cpu", weights_only=True)
        except (SafetensorError, pickle.UnpicklingError, RuntimeError, EOFError):
            raise PixlmError(
                f"{path} is damaged, or holds more than weights. Copy or download it again."
            ) from None

    def matched(self, stored: dict[str, Tensor], expected: dict[str, Tensor]) -> dict[str, Tensor]:
        """Return `stored` if every tensor matches, so that none is left random or dropped unnoticed."""
        faults = [f"{name} is missing" for name in expected if name not in stored]
        faults += [f"{name} is unexpected" for name in stored if name not in expected]
        faults += [
            f"{name} is {list(stored[name].shape)} and should be {list(tensor.shape)}"
            for name, tensor in expected.items()
            if name in stored and stored[name].shape != tensor.shape
        ]
        if faults:
            raise PixlmError(
                f"The weights in {self.folder} do not match its {CONFIG_FILE}: {some(faults, 3)}. "
                "Use the two files of one checkpoint."
            )
        return stored


class _ZerosForRandom(TorchFunctionMode):
    _FILLS = (nn.init.uniform_, nn.init.normal_, nn.init.kaiming_uniform_, Tensor.uniform_, Tensor.normal_)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func not in self._FILLS:
            return func(*args, **(kwargs or {}))
        tensor = args[0] if args else kwargs["tensor"]
        tensor.detach().zero_()
        return tensor


def without_random_weights() -> TorchFunctionMode:
    """In this context new layers start at zero, for a network whose every weight is about to be loaded.

    Drawing random weights takes several times as long as reading stored ones.
    """
    return _ZerosForRandom()


def with_settings(config: Config, settings: Mapping[str, Any], owner: object) -> Config:
    """A checked copy of a configuration with the user's changes."""
    known = [name for name in type(config).model_fields if name != "preset"]
    if unknown := sorted(settings.keys() - known):
        raise PixlmError(f"{owner} has no setting {unknown[0]!r}. It has: {', '.join(known)}.")
    given = {name: str(value) if isinstance(value, Path) else value for name, value in settings.items()}
    try:
        return type(config)(**config.model_dump() | given)
    except ValidationError as error:
        raise PixlmError(f"Bad setting of {owner}. {explain(error)}") from None


def _header_and_tensors(file: BinaryIO) -> tuple[dict[str, Any], memoryview]:
    content = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    end = _LENGTH_BYTES + int.from_bytes(content[:_LENGTH_BYTES], "little")
    return json.loads(bytes(content[_LENGTH_BYTES:end])), content[end:]


def add_checksum(folder: Path) -> int:
    """Store a checksum of the weights in their file, and return it."""
    path = folder / WEIGHT_FILES[0]
    with atomic(path) as scratch, path.open("rb") as file, scratch.open("wb") as written:
        header, tensors = _header_and_tensors(file)
        checksum = zlib.crc32(tensors)
        header.setdefault("__metadata__", {})[_CHECKSUM_KEY] = str(checksum)
        text = json.dumps(header).encode()
        # Padding keeps the tensors aligned.
        text += b" " * (-len(text) % 8)
        written.writelines([len(text).to_bytes(_LENGTH_BYTES, "little"), text, tensors])
        tensors.release()
    return checksum


def require_intact(folder: Path) -> None:
    """Weights with no checksum are refused if they end in zeros, as an interrupted copy leaves them."""
    path = folder / WEIGHT_FILES[0]
    if not path.is_file():
        return
    with path.open("rb") as file:
        try:
            header, tensors = _header_and_tensors(file)
            stored = (header.get("__metadata__") or {}).get(_CHECKSUM_KEY)
            last_quarter = np.frombuffer(tensors[len(tensors) * 3 // 4 :], np.uint8)
            intact = stored == str(zlib.crc32(tensors)) if stored else last_quarter.any()
        except (ValueError, AttributeError):
            intact = False
    if not intact:
        raise PixlmError(f"{path} is damaged. Copy or download it again.")
