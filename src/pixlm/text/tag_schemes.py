"""The ways in which tags on words mark spans, such as named entities. Tags keep the user's spelling."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from enum import Enum
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

OUTSIDE = "O"
_PREFIXED = re.compile(r"([BIMELSUW])(?:[-_](\S.*))?")
# Each prefix begins a span, is inside one, ends one, or is a span of a single word.
_ROLES = {"B": "B", "I": "I", "M": "I", "E": "E", "L": "E", "S": "S", "U": "S", "W": "S"}


class Span(NamedTuple):
    """The words from `start` up to, and not including, `end`."""

    start: int
    end: int
    type: str


@lru_cache(1 << 12)
def _parts(tag: str) -> tuple[str, str]:
    """The tag's role and type. A tag without a prefix is outside any span."""
    found = _PREFIXED.fullmatch(tag)
    return (_ROLES[found[1]], found[2] or "") if found else (OUTSIDE, "")


def is_span_tag(tag: str) -> bool:
    """Whether the tag is O, or has a prefix, as B-PER, U_LOC and a lone E do."""
    return tag == OUTSIDE or _parts(tag)[0] != OUTSIDE


def has_type(tag: str) -> bool:
    """Whether the tag has both a prefix and a type, as B-PER does."""
    return bool(_parts(tag)[1])


class Scheme(Enum):
    """A family of tag sets. Store its value with a model, and get it back with `Scheme(value)`."""

    BARE = "bare"  # PERSON and O: a span is a run of one tag
    IOB1 = "IOB1"  # a span may open with I; B only parts two spans of one type. Also IO and IOE
    BIO = "BIO"  # a span opens with B, and may close with E
    BIOES = "BIOES"  # a span is S, or runs from B to E. Also BILOU and BMES

    def _parts(self, tag: str | None) -> tuple[str, str]:
        if tag is None or tag == OUTSIDE:
            return OUTSIDE, ""
        return ("I", tag) if self is Scheme.BARE else _parts(tag)

    def spans(self, tags: Sequence[str]) -> list[Span]:
        """The spans that the tags mark. As in conlleval, a tag that cannot continue a span opens one."""
        spans: list[Span] = []
        open_type = None
        for index in [index for index, tag in enumerate(tags) if tag != OUTSIDE]:
            role, kind = self._parts(tags[index])
            if role in "IE" and kind == open_type and spans[-1].end == index:
                spans[-1] = Span(spans[-1].start, index + 1, kind)
            elif role != OUTSIDE:
                spans.append(Span(index, index + 1, kind))
            open_type = kind if role in "BI" else None
        return spans

    def allows(self, before: str | None, after: str | None) -> bool:
        """Whether one tag may follow another. None stands for the start or the end of the sentence."""
        (first, first_type), (second, second_type) = self._parts(before), self._parts(after)
        is_open = first in "BI"
        follows_own_type = is_open and first_type == second_type
        if self in (Scheme.BARE, Scheme.IOB1):
            return second != "B" or follows_own_type
        if second in "IE":
            return follows_own_type
        return not (is_open and self is Scheme.BIOES)

    def openers(self, labels: Sequence[str]) -> list[tuple[int, int, int]]:
        """The position in `labels` of each tag that opens a span, with those of its inside and closing tags.

        A missing one is -1. The list is empty if the scheme does not mark the first word of every span.
        """
        parts = [self._parts(label) for label in labels] if self in (Scheme.BIO, Scheme.BIOES) else []
        places = {part: place for place, part in enumerate(parts)}
        return [
            (place, places.get(("I", kind), -1), places.get(("E", kind), -1))
            if role == "B"
            else (place, -1, -1)
            for place, (role, kind) in enumerate(parts)
            if role in "BS"
        ]


def find_scheme(sentences: Iterable[Sequence[str]]) -> Scheme | None:
    """The scheme of these tag sequences, or None if they mark no spans, as parts of speech do not."""
    sentences = list(sentences)
    counts = Counter(chain.from_iterable(sentences))
    roles = {_parts(tag)[0] for tag in counts}
    # Lone letters such as S and M may be parts of speech, unless they include B.
    if not all(map(is_span_tag, counts)) or not ("B" in counts or any(map(has_type, counts))):
        return Scheme.BARE if len(counts) > 1 and counts[OUTSIDE] == max(counts.values()) else None
    if {"B", "E", "S"} <= roles:
        return Scheme.BIOES
    openers = Counter(_parts(tags[span.start])[0] for tags in sentences for span in Scheme.BIO.spans(tags))
    return Scheme.IOB1 if openers["I"] + openers["E"] > openers.total() / 2 else Scheme.BIO
