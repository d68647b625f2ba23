"""Fetching a checkpoint, a tokenizer or a data set's files from the Hugging Face hub."""

import errno
import logging
import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from pixlm.errors import PixlmError
from pixlm.files import PathLike

log = logging.getLogger(__name__)

WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")
# Other frameworks' copies of the weights, and training state.
_NOT_NEEDED = ["*.h5", "*.msgpack", "*.onnx", "*.ot", "*.tflite", "*.pt", "*.pth", "*.py", "onnx/*", "runs/*"]
# `Path` turns the two slashes of `hf://` into one.
_HUB_PATH = re.compile(r"hf:[/\\]")
_DATASET_PATH = re.compile(
    r"hf:/+datasets/(?P<id>[\w.-]+/[\w.-]+)"
    r"(?:@(?P<revision>refs/convert/[\w.-]+|refs/pr/\d+|[^/]+))?(?:/(?P<inside>.*))?"
)
_CACHED_FILE = re.compile(r".*/datasets--([^/]+?)--([^/]+)/snapshots/([0-9a-f]{40})(/.*)?")


def is_hub_id(name: PathLike) -> bool:
    """`owner/name`, unless `owner` is a folder here: a mistyped path stays off the network."""
    return bool(re.fullmatch(r"[\w-][\w.-]*/[\w.-]+", str(name), re.ASCII)) and not Path(name).parent.exists()


def download(hub_id: str) -> Path:
    safe, pickled = WEIGHT_FILES
    folder = fetch(hub_id, ignore_patterns=[*_NOT_NEEDED, "*.bin"])
    if not (folder / safe).exists():
        fetch(hub_id, allow_patterns=[pickled])
    return folder


def is_hub_path(name: object) -> bool:
    return isinstance(name, str | os.PathLike) and bool(_HUB_PATH.match(os.fspath(name)))


def _dataset_path(name: object) -> re.Match[str] | None:
    return _DATASET_PATH.fullmatch(str(name).replace("\\", "/")) if is_hub_path(name) else None


def dataset_id(name: object) -> str | None:
    """`owner/name`, if this is a path in a data set on the hub."""
    return found["id"] if (found := _dataset_path(name)) else None


def download_dataset(name: PathLike) -> Path:
    """Fetch the files that an `hf://datasets/` path names. Returns that path or glob in the cache."""
    found, shown = _dataset_path(name), re.sub(r"^hf:/+", "hf://", str(name))
    if not found or ".." in (parts := Path((found["inside"] or "").strip("/")).parts):
        raise PixlmError(
            f"{shown} is not a data set's path. Write hf://datasets/OWNER/NAME[@REVISION][/PATH]."
        )
    # In the hub's patterns a `*` also matches slashes, and `**` has no meaning of its own.
    pattern = re.sub(r"\*\*/?", "*", "/".join(parts)) or "*"
    revision = found["revision"] and unquote(found["revision"])
    literal = "/".join(parts).replace("[", "[[]")
    patterns = [each + ending for each in dict.fromkeys([pattern, literal]) for ending in ("", "/*")]
    folder = fetch(found["id"], shown, repo_type="dataset", revision=revision, allow_patterns=patterns)
    return folder.joinpath(*parts)


def as_hub_path(path: Path) -> str | None:
    """The `hf://` path, with its commit, of a data set's file in the hub's cache."""
    found = _CACHED_FILE.fullmatch(path.as_posix())
    return found.expand(r"hf://datasets/\1/\2@\3\4") if found else None


def fetch(hub_id: str, shown: str | None = None, **options: Any) -> Path:
    """The folder in the hub's cache, with the files that the options of `snapshot_download` choose.

    Messages call it `shown`, if that is given.
    """
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import GatedRepoError

    try:
        return Path(snapshot_download(hub_id, **options))
    except GatedRepoError:
        raise PixlmError(
            f"{hub_id} is gated. Accept its terms on its hub page, and run `hf auth login`."
        ) from None
    # The client raises its own errors and those of whichever HTTP library it is built on.
    except Exception as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise PixlmError(
                f"There is no room to download {shown or hub_id}. Free some space, or set HF_HOME to a "
                "folder on another disk."
            ) from None
        log.debug("The hub said: %s", error)
        subject = shown or f"{hub_id} is not a folder here, and"
        raise PixlmError(
            f"{subject} could not be fetched from the Hugging Face hub ({type(error).__name__}). Check the "
            "name and the connection, or name a downloaded folder."
        ) from None
