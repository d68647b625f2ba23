"""The one exception for mistakes that a user can mend."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class PixlmError(Exception):
    """Names the cause and the remedy. The command line prints it with no traceback."""


def explain(error: "ValidationError") -> str:
    """A settings check's findings on one line, each with the name of its setting."""
    findings = []
    for finding in error.errors():
        place = ".".join(str(part) for part in finding["loc"])
        problem = "no such setting" if finding["type"] == "extra_forbidden" else finding["msg"]
        findings.append(f"{place}: {problem}".removeprefix(": ").replace("Value error, ", ""))
    return "; ".join(findings) + "."
