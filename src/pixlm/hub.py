"""Fetching a checkpoint or a tokenizer from the Hugging Face hub."""

import logging
import re
from pathlib import Path
from typing import Any

from pixlm.errors import PixlmError
from pixlm.files import PathLike

log = logging.getLogger(__name__)

WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")
# Other frameworks' copies of the weights, and training state.
_NOT_NEEDED = ["*.h5", "*.msgpack", "*.onnx", "*.ot", "*.tflite", "*.pt", "*.pth", "*.py", "onnx/*", "runs/*"]


def is_hub_id(name: PathLike) -> bool:
    """`owner/name`, unless `owner` is a folder here: a mistyped path stays off the network."""
    return bool(re.fullmatch(r"[\w-][\w.-]*/[\w.-]+", str(name), re.ASCII)) and not Path(name).parent.exists()


def download(hub_id: str) -> Path:
    safe, pickled = WEIGHT_FILES
    folder = fetch(hub_id, ignore_patterns=[*_NOT_NEEDED, "*.bin"])
    if not (folder / safe).exists():
        fetch(hub_id, allow_patterns=[pickled])
    return folder


def fetch(hub_id: str, **patterns: Any) -> Path:
    """The folder in the hub's cache, with the files that `allow_patterns` or `ignore_patterns` choose."""
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import GatedRepoError

    try:
        return Path(snapshot_download(hub_id, **patterns))
    except GatedRepoError:
        raise PixlmError(
            f"{hub_id} is gated. Accept its terms on its hub page, and run `hf auth login`."
        ) from None
    # The client raises its own errors and those of whichever HTTP library it is built on.
    except Exception as error:
        log.debug("The hub said: %s", error)
        raise PixlmError(
            f"{hub_id} is not a folder here, and could not be fetched from the Hugging Face hub "
            f"({type(error).__name__}). Check the name and the connection, or name a downloaded folder."
        ) from None
