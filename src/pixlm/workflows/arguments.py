"""Reading the arguments of the public functions."""

import os
from collections.abc import Iterable
from typing import Any


def listed(given: Iterable[Any] | os.PathLike[str] | None) -> list[Any]:
    """An argument that takes several texts or paths. A lone string is one item, and not its characters."""
    if isinstance(given, str | os.PathLike):
        return [given]
    return [] if given is None else list(given)
