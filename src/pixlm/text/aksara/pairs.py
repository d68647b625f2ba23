"""Making transliteration examples from ordinary Latin text."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from pixlm.text.aksara.script import Script
from pixlm.text.aksara.table import any_of
from pixlm.text.aksara.writing import UNWRITABLE
from pixlm.text.normalization import normalize

log = logging.getLogger(__name__)

_SENTENCE_END = re.compile(r""" (?:(?<=[.!?] )|(?<=[.!?]["'”’)] ))""")


def sentences(lines: Iterable[str]) -> Iterator[str]:
    """The sentences of the lines, with single spaces, and in lower case because the scripts have no case."""
    for line in lines:
        if tidy := " ".join(normalize("NFC", line.lower()).split()):
            yield from _SENTENCE_END.split(tidy)


def make_pairs(lines: Iterable[str], script: Script, spaces: bool = True) -> Iterator[tuple[str, str]]:
    """Each sentence in the script and in Latin. Those left out are counted in a warning at the end."""
    letter = re.compile(any_of([*script.table.consonants, *script.table.vowels]))
    left_out: Counter[str] = Counter()
    kept = 0
    for latin in sentences(lines):
        written = script.to_script(latin, spaces)
        if not letter.search(latin):
            left_out["with no Latin letter"] += 1
        elif UNWRITABLE in written or not script.has_letters_for(latin):
            left_out["with a character that cannot be written"] += 1
        else:
            kept += 1
            yield written, latin
    if left_out:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in left_out.items())
        log.warning("Left out %d of %d sentences: %s.", left_out.total(), left_out.total() + kept, reasons)
