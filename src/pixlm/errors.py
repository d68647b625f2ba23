"""The one exception for mistakes that a user can mend."""

import errno
from collections.abc import Collection
from difflib import get_close_matches
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError

_FULL = "Free some space, or choose an --out on another disk."
_FORBIDDEN = "Change the permissions, or name another place."
_REMEDIES = {
    errno.ENOSPC: _FULL,
    errno.EDQUOT: _FULL,
    errno.EACCES: _FORBIDDEN,
    errno.EPERM: _FORBIDDEN,
    errno.EROFS: "Choose an --out on another disk.",
}


class PixlmError(Exception):
    """Names the cause and the remedy. The command line prints it with no traceback."""

    def _render_traceback_(self) -> list[str]:
        """So does a notebook."""
        return [f"PixlmError: {self}"]


def explain_os_error(error: OSError) -> str:
    return f"{error.strerror or error}. {_REMEDIES.get(error.errno or 0, '')}".rstrip()


def explain(error: "ValidationError", known: Collection[str] = ()) -> str:
    """A settings check's findings on one line, each with its setting's name, and any `known` one near it."""
    findings = []
    for finding in error.errors():
        place = ".".join(str(part) for part in finding["loc"])
        hint = "".join(f" (did you mean {near!r}?)" for near in get_close_matches(place, known, n=1))
        problem = f"no such setting{hint}" if finding["type"] == "extra_forbidden" else finding["msg"]
        findings.append(f"{place}: {problem}".removeprefix(": ").replace("Value error, ", ""))
    return "; ".join(findings) + "."
