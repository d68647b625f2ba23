"""Finding and naming the candidate languages in the files, folders and globs that a user gave."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from pixlm.files import PathLike, shareable
from pixlm.text import paths

_LANGUAGE_NAME = re.compile(r"[a-z]{2,3}[_-]([A-Z][a-z]{3})(?![A-Za-z])")
_PART_NAME = re.compile(r"(?i)(train|dev|devtest|val|valid|validation|test|part|shard)(?![a-z])")
_LANGUAGE_NAMED_SHARE = 0.9


def name_of(path: Path) -> str:
    return Path(os.path.abspath(path)).name if path.is_dir() else paths.stem(path)  # noqa: PTH100 (keeps links)


def declared_script(name: str) -> str | None:
    """`Tibt` for `bod_Tibt`."""
    match = _LANGUAGE_NAME.match(name)
    return match[1] if match else None


def _languages_in(path: Path, strays: list[Path]) -> list[Path]:
    """A file is one language. So is a folder that is named like one, or that holds only splits."""
    if not path.is_dir() or declared_script(name_of(path)):
        return [path]
    entries = list(dict.fromkeys(path / file.relative_to(path).parts[0] for file in paths.expand(path)))
    if all(_PART_NAME.match(entry.name) for entry in entries):
        return [path]
    # Data sets keep an index or a list of labels beside their languages.
    named = [entry for entry in entries if declared_script(entry.name)]
    if len(named) < _LANGUAGE_NAMED_SHARE * len(entries):
        return entries
    strays += [entry for entry in entries if not declared_script(entry.name)]
    return named


def _distinct_names(languages: list[Path]) -> list[str]:
    """Name each language by its file's stem, or by as much of its path as makes the name unique."""
    names = [name_of(path) for path in languages]
    parts = [path.absolute().parts for path in languages]
    depth = 0
    while len(counts := Counter(names)) < len(names):
        depth += 1
        names = [
            Path(*own[-depth:]).as_posix() if counts[name] > 1 else name
            for name, own in zip(names, parts, strict=True)
        ]
    return names


def find_languages(candidates: Iterable[PathLike]) -> tuple[dict[str, Path], dict[str, str]]:
    """Each language's file or folder, by name; and why each other entry of a folder was left out."""
    strays: list[Path] = []
    unique: dict[Path, Path] = {}
    for candidate in candidates:
        for match in paths.matches(candidate):
            for path in _languages_in(match, strays):
                unique.setdefault(path.absolute(), path)
    languages = list(unique.values())
    reason = "it is not named like the languages beside it; name it directly to rank it"
    left_out = {shareable(path): reason for path in strays if path.absolute() not in unique}
    return dict(zip(_distinct_names(languages), languages, strict=True)), left_out
