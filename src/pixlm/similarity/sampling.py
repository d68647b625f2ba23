"""An even sample of a text of any size, in one pass and bounded memory."""

import heapq
from collections.abc import Iterable, Iterator

import regex

from pixlm.text.scripts import TSHEGS

# Multiples of the golden ratio spread evenly modulo 1, and do not align with any period in a file.
_GOLDEN = (5**0.5 - 1) / 2
MAX_CHARACTERS = 2_000_000
LONGEST_SENTENCE = 511
# About a sentence, ended at a space or tsheg if there is one, or else between clusters.
_PIECE = regex.compile(r"(?s).{60,180}?[\s" + TSHEGS[0] + r"]|.{1,180}\p{M}{0,30}")


def _sentences(lines: Iterable[str]) -> Iterator[str]:
    for line in lines:
        if len(line) <= LONGEST_SENTENCE:
            yield line
        else:
            yield from (piece[0] for piece in _PIECE.finditer(line))


def _size(sentence: str) -> int:
    """Spaces are free, so that adding them does not change which sentences are sampled."""
    return len(sentence) - sentence.count(" ") or 1


def even_sample(lines: Iterable[str], max_characters: int, seed: int = 0) -> tuple[list[str], int]:
    """Sentences from all through `lines`, in order, up to about `max_characters`; and the characters read.

    A line longer than `LONGEST_SENTENCE` is cut into pieces, so that a file with an article on each line is
    sampled as evenly as one with a sentence on each.
    """
    kept: list[tuple[float, int, str]] = []
    size = read = 0
    lowest = 0.0
    shift = seed % 2**32 * 2**0.5
    for index, sentence in enumerate(_sentences(lines)):
        read += len(sentence)
        priority = (index * _GOLDEN + shift) % 1
        if priority >= lowest:
            heapq.heappush(kept, (priority, index, sentence))
            size += _size(sentence)
            while size - _size(kept[0][2]) >= max_characters:
                lowest, _, dropped = heapq.heappop(kept)
                size -= _size(dropped)
    return [sentence for _, _, sentence in sorted(kept, key=lambda item: item[1])], read
