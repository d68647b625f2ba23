"""A checksum inside `model.safetensors`.

It is part of the file's metadata, which other libraries ignore, and drop when they save new weights.
"""

import json
import mmap
import zlib
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from pixlm.errors import PixlmError
from pixlm.files import atomic
from pixlm.hub import WEIGHT_FILES

_KEY = "pixlm_crc32"
# The file is the header's length in 8 bytes, the header in JSON, and then the tensors.
_LENGTH_BYTES = 8


def _read(file: BinaryIO) -> tuple[dict[str, Any], memoryview]:
    content = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    end = _LENGTH_BYTES + int.from_bytes(content[:_LENGTH_BYTES], "little")
    return json.loads(bytes(content[_LENGTH_BYTES:end])), content[end:]


def add_checksum(folder: Path) -> None:
    path = folder / WEIGHT_FILES[0]
    with atomic(path) as scratch, path.open("rb") as file, scratch.open("wb") as written:
        header, tensors = _read(file)
        header.setdefault("__metadata__", {})[_KEY] = str(zlib.crc32(tensors))
        text = json.dumps(header).encode()
        # Padding keeps the tensors aligned.
        text += b" " * (-len(text) % 8)
        written.writelines([len(text).to_bytes(_LENGTH_BYTES, "little"), text, tensors])
        tensors.release()


def require_intact(folder: Path) -> None:
    """Weights with no checksum are refused if they end in zeros, as an interrupted copy leaves them."""
    path = folder / WEIGHT_FILES[0]
    if not path.is_file():
        return
    with path.open("rb") as file:
        try:
            header, tensors = _read(file)
            stored = (header.get("__metadata__") or {}).get(_KEY)
            last_quarter = np.frombuffer(tensors[len(tensors) * 3 // 4 :], np.uint8)
            intact = stored == str(zlib.crc32(tensors)) if stored else last_quarter.any()
        except (ValueError, AttributeError):
            intact = False
    if not intact:
        raise PixlmError(f"{path} is damaged. Copy or download it again.")
