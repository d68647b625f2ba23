"""The part of the audit that needs no rendering: characters, scripts, file names and Zawgyi."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pixlm.render.audit.tally import Chunk, Location
from pixlm.text.scripts import CODE_POINTS, NEUTRAL_SCRIPTS, SCRIPTS, by_script, code_points
from pixlm.text.sources import Line
from pixlm.text.zawgyi import is_zawgyi

MAX_EXAMPLES = 20
EXCERPT_CHARACTERS = 90
_LANGUAGE_AND_SCRIPT = re.compile(r"(?<![A-Za-z])[a-z]{2,3}[_-]([A-Z][a-z]{3})(?![A-Za-z])")
# Codes for writing systems and styles that Unicode files under other scripts.
_WRITTEN_IN = {
    "Hans": {"Hani"},
    "Hant": {"Hani"},
    "Jpan": {"Hani", "Hira", "Kana"},
    "Kore": {"Hani", "Hang"},
    "Aran": {"Arab"},
}


@dataclass(frozen=True)
class Misnamed:
    """A file whose name claims one script, and whose text is mostly in another."""

    file: str
    claimed: str
    found: str


class TextTally:
    """Counts of a corpus's lines, characters and Zawgyi lines, and of the scripts in each file."""

    def __init__(self) -> None:
        self.characters = np.zeros(CODE_POINTS, dtype=np.int64)
        self.sample = ""
        self.lines = self.zawgyi_lines = 0
        self.zawgyi_examples: list[Line] = []
        self._files: dict[str, Counter[str]] = {}  # scripts of the files whose names claim one
        self.locations: dict[int, Location] = {}  # where each code point first occurs, in that order

    def add(self, chunk: Chunk) -> None:
        codes = code_points(chunk.text)
        counts = np.bincount(codes, minlength=ord("\n") + 1)
        counts[ord("\n")] -= len(chunk.lines) - 1
        self._locate_new_characters(chunk, codes, counts)
        self.characters[: len(counts)] += counts
        self.lines += len(chunk.lines) - chunk.continued
        self.sample = self.sample or max((line.text[:EXCERPT_CHARACTERS] for line in chunk.lines), key=len)
        scripts = by_script(counts)
        if claimed_script(chunk.file):
            self._files.setdefault(chunk.file, Counter()).update(scripts)
        if "Mymr" in scripts:
            flagged = [line for line in chunk.lines if is_zawgyi(line.text)]
            self.zawgyi_lines += len({line.number for line in flagged})
            self.zawgyi_examples += flagged[: MAX_EXAMPLES - len(self.zawgyi_examples)]

    def _locate_new_characters(
        self, chunk: Chunk, codes: NDArray[np.uint32], counts: NDArray[np.intp]
    ) -> None:
        unseen = (counts > 0) & (self.characters[: len(counts)] == 0)
        if unseen.any():
            offsets = np.flatnonzero(unseen.take(codes))
            first = np.full(len(counts), len(codes))
            np.minimum.at(first, codes[offsets], offsets)
            first = np.sort(first[unseen])
            self.locations.update(zip(codes[first].tolist(), chunk.locations(first), strict=True))

    def misnamed_files(self) -> list[Misnamed]:
        """Files named for one script, such as `sat_Beng.txt`, that mostly hold another."""
        misnamed = []
        for file, scripts in self._files.items():
            claimed = claimed_script(file)
            own = _WRITTEN_IN.get(claimed, {claimed})
            for found, count in scripts.most_common(1):
                if count > sum(scripts[script] for script in own):
                    misnamed.append(Misnamed(file, claimed, found))
        return misnamed


def claimed_script(file: str) -> str:
    """The script code in a name like `bod_Tibt`, the file's or else its folder's; empty if there is none."""
    for name in (Path(file).name, Path(file).parent.name):
        for code in _LANGUAGE_AND_SCRIPT.findall(name):
            if code in _WRITTEN_IN or (code in SCRIPTS and code not in NEUTRAL_SCRIPTS):
                return code
    return ""
