"""Writing results so that a crash leaves the old version or the new one, never half of either."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from pixlm.errors import PixlmError

PathLike = str | os.PathLike[str]
PARTIAL = ".partial"
_Given = TypeVar("_Given")


def expand_home(name: _Given) -> _Given | str:
    """Replace a leading `~` in a path, as a shell does. Anything else, such as None, stays as it is."""
    given: Any = name
    if isinstance(given, str | os.PathLike) and os.fspath(given).startswith("~"):
        return os.path.expanduser(given)  # noqa: PTH111 (Path's own raises on an unknown user)
    return name


def shareable(name: PathLike) -> str:
    """How a report or a checkpoint names a path. An absolute one would show its owner's folders."""
    path = Path(name)
    return path.name if path.is_absolute() else os.fspath(name)


def without_folders(message: str, folders: Iterable[Path]) -> str:
    """A message for a report, with the paths below these absolute folders made relative to them."""
    for folder in sorted({each for each in folders if each.is_absolute() and each.name}, reverse=True):
        message = message.replace(f"{folder}{os.sep}", "")
    return message


def short_names(paths: Sequence[Path]) -> list[str]:
    """The last part of each path, or the last few if that is what it takes to tell the paths apart."""
    parts = [path.parts[path.is_absolute() :] or (".",) for path in paths]
    for depth in range(1, max(map(len, parts)) + 1):
        names = ["/".join(own[-depth:]) for own in parts]
        if len(set(names)) == len(set(parts)):
            break
    return names


def remove(path: Path) -> None:
    """Delete a file or a folder, if it is there."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path at which to make a file or folder; it takes the place of `path` on success."""
    target = Path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    # The suffix is kept because libraries choose a format by it.
    scratch = target.with_name(f"{PARTIAL}-{os.getpid()}-{target.name}")
    remove(scratch)
    try:
        yield scratch
        if scratch.is_dir() and target.is_dir():
            replaced = target.rename(scratch.with_name(f"{scratch.name}.old"))
            scratch.rename(target)
            remove(replaced)
        else:
            scratch.replace(target)
    finally:
        remove(scratch)


def is_partial(path: Path) -> bool:
    """Whether this is what a killed `atomic` left behind."""
    return path.name.startswith(PARTIAL)


def write_text(path: PathLike, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")


def write_json(path: PathLike, value: Any) -> None:
    write_text(path, json.dumps(value, ensure_ascii=False, indent=2) + "\n")


def read_json(path: PathLike, remedy: str = "Fix or restore it.") -> Any:
    try:
        return json.loads(Path(path).read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        raise PixlmError(f"{path} is missing. Restore it, or name another folder.") from None
    except ValueError as error:
        raise PixlmError(f"{path} is not valid JSON ({error}). {remedy}") from None


def read_object(path: PathLike, remedy: str) -> dict[str, Any]:
    """A JSON file in which pixlm stored named values."""
    value = read_json(path, remedy)
    if not isinstance(value, dict):
        raise PixlmError(f"{path} is damaged. {remedy}")
    return value


def flush_to_disk(path: Path) -> None:
    """Make a file survive the loss of the machine, and not only of the process."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())
