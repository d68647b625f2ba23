"""Running text repeats its words and syllables, so each is worked out once."""

from collections.abc import Callable
from typing import TypeVar

Value = TypeVar("Value")
MAX_ENTRIES = 1 << 17
_MAX_KEY_CHARACTERS = 64


class Memo(dict[str, Value]):
    """A function's results, forgotten all at once when full. A hit costs one dict lookup and no more."""

    def __init__(self, function: Callable[[str], Value]) -> None:
        self.function = function

    def __missing__(self, key: str) -> Value:
        value = self.function(key)
        if len(key) <= _MAX_KEY_CHARACTERS:
            if len(self) >= MAX_ENTRIES:
                self.clear()
            self[key] = value
        return value
