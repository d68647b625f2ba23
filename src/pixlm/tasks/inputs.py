"""Checking a trained model's inputs: which are texts, and which are pictures or name one."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL.Image import Image

from pixlm.errors import PixlmError
from pixlm.files import PathLike
from pixlm.render.strips import Input
from pixlm.text.pictured import PICTURE_ENDINGS


def as_picture(text: Any, beside: PathLike = ".") -> Any:
    """The file that a text such as `line.png` names, relative to a table or a folder. Else the text."""
    if not isinstance(text, str) or not text.lower().endswith(PICTURE_ENDINGS):
        return text
    folder = Path(beside) if Path(beside).is_dir() else Path(beside).parent
    # os.path does not raise on a text that is too long for a name.
    found = [path for path in (folder / text, Path(text)) if os.path.isfile(path)]  # noqa: PTH113
    return found[0] if found else folder / text if text.isascii() else text


def refuse_pictures(texts: Sequence[Any], name: str) -> None:
    """Refuse names of pictures as training text, since the name would be rendered and not the picture."""
    if picture := next((text for text in texts if isinstance(as_picture(text), Path)), None):
        raise PixlmError(
            f"{name} names pictures, such as {picture!r}, and a model trains on text that it draws. "
            "Give the text of each line. `pixlm evaluate` and `pixlm predict` read pictures."
        )


def refuse_picture_table(inputs: Sequence[Any], name: object) -> None:
    """For a model that reads only text. A few such inputs may be real texts, which end in a link."""
    names = [item for item in inputs if isinstance(item, str) and item[-5:].lower().endswith(PICTURE_ENDINGS)]
    if 2 * len(names) > len(inputs):
        raise PixlmError(
            f"{name} names pictures, such as {names[0][:200]!r}, and this model would read the names as "
            "text. Give it the text that each picture shows."
        )


def is_picture(item: Any) -> bool:
    return isinstance(item, Path | Image) or (isinstance(item, np.ndarray) and item.ndim > 1)


def require_texts(inputs: list[Any]) -> list[Input]:
    for number, item in enumerate(inputs, 1):
        if not isinstance(item, str) and not (
            isinstance(item, tuple | list) and all(isinstance(part, str) for part in item)
        ):
            raise PixlmError(f"Text {number} is {repr(item)[:200]}, which is not text. Remove or replace it.")
    return inputs


def as_strings(texts: Any) -> list[str]:
    inputs: list[Any] = require_texts(texts)
    if not all(isinstance(item, str) for item in inputs):
        raise PixlmError("This model takes strings, and not pairs or lists of words.")
    return inputs
