"""The one exception for mistakes that a user can fix."""

import errno
import re
from collections.abc import Collection
from difflib import get_close_matches
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError

# Control codes other than tabs and line feeds.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_FULL = "Free some space, or choose an --out on another disk."
_FORBIDDEN = "Change the permissions, or name another place."
_REMEDIES = {
    errno.ENOSPC: _FULL,
    errno.EDQUOT: _FULL,
    errno.EACCES: _FORBIDDEN,
    errno.EPERM: _FORBIDDEN,
    errno.EROFS: "Choose an --out on another disk.",
}


def as_text(text: str) -> str:
    """Spell out the codes that a terminal would obey. The spelling is JSON's, so JSON keeps its meaning."""
    return _CONTROL.sub(lambda code: f"\\u{ord(code[0]):04x}", text)


class PixlmError(Exception):
    """Names the cause and the remedy. The command line prints it with no traceback."""

    def __str__(self) -> str:
        return as_text(super().__str__())

    def _render_traceback_(self) -> list[str]:
        """IPython calls this, so that a notebook shows no traceback either."""
        return [f"PixlmError: {self}"]


def explain_os_error(error: OSError) -> str:
    return f"{error.strerror or error}. {_REMEDIES.get(error.errno or 0, '')}".rstrip()


def explain(error: "ValidationError", known: Collection[str] = ()) -> str:
    """Pydantic's errors on one line. A misspelt setting gets the closest `known` name as a hint."""
    findings = []
    for finding in error.errors():
        place = ".".join(str(part) for part in finding["loc"])
        hint = "".join(f" (did you mean {near!r}?)" for near in get_close_matches(place, known, n=1))
        problem = f"no such setting{hint}" if finding["type"] == "extra_forbidden" else finding["msg"]
        findings.append(f"{place}: {problem}".removeprefix(": ").replace("Value error, ", ""))
    return "; ".join(findings) + "."
