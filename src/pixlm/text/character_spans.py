"""Turning a text with spans of characters, as annotation tools export them, into tagged words."""

from bisect import bisect_left, bisect_right
from collections import Counter
from contextlib import suppress
from itertools import pairwise
from typing import Any

from pixlm.text.columns import clean_label
from pixlm.text.examples import Example, Words
from pixlm.text.normalization import normalize
from pixlm.text.tag_schemes import OUTSIDE, Span


def are_spans(target: Any) -> bool:
    return isinstance(target, list) and any(isinstance(item, list | tuple | dict) for item in target)


def _words(text: str) -> list[str]:
    # Label Studio writes a line break as \n in its copy of the span's text.
    return normalize("NFC", text).replace("\\n", "\n").split()


def _span(item: Any, text: str) -> Span:
    match item:
        case (
            [start, end, label]
            | {"start": start, "end": end, "label": label}
            | {"start": start, "end": end, "labels": [label]}
            | {"start": start, "end": end, "type": label}
            | {"start_offset": start, "end_offset": end, "label": label}
        ) if isinstance(start, int) and isinstance(end, int) and clean_label(label):
            if not 0 <= start < end <= len(text):
                raise ValueError(
                    f"the span from {start} to {end} is not within the text's {len(text)} characters"
                )
            quoted = str(item.get("text") or "") if isinstance(item, dict) else ""
            if quoted and _words(quoted) != _words(text[start:end]):
                raise ValueError(
                    f"the span {quoted[:40]!r} is not at characters {start} to {end} of the text"
                )
            return Span(start, end, clean_label(label))
    raise ValueError(f"{str(item)[:60]!r} is not a span with a start, an end and one label")


def count_composed_characters(rows: list[tuple[str, list[Any]]]) -> bool:
    """Whether the spans were counted before their texts' accents were decomposed, as some exports do.

    The spans then miss the edges of words, and meet them again once the texts are in the form NFC.
    """
    as_given = as_composed = 0
    for text, items in rows:
        if (composed := normalize("NFC", text)) != text:
            as_given += _misses(text, items)
            as_composed += _misses(composed, items)
    return 2 * as_composed < as_given


def _misses(text: str, items: list[Any]) -> int:
    """How many of the spans do not run from the start of a unit to the end of one."""
    starts, ends = map(set, _unit_edges(text))
    met = 0
    for item in items:
        with suppress(ValueError):
            span = _span(item, text)
            met += span.start in starts and span.end in ends
    return len(items) - met


def _unit_edges(text: str) -> list[list[int]]:
    # These load numba, which commands that only read plain text should not wait for.
    from pixlm.text.scripts import code_points
    from pixlm.text.units import unit_spans

    return [edges.tolist() for edges in unit_spans(code_points(text))]


def tag_units(text: str, items: list[Any], skipped: Counter[str]) -> Example:
    """The text's units with BIO tags. A unit is split where a span starts or ends inside it.

    Of spans that overlap, the longest is kept. Raises ValueError for a span that does not fit the text.
    """
    spans = sorted({_span(item, text) for item in items}, key=lambda span: (span.start - span.end, span))
    kept, covered = [], bytearray(len(text))
    for span in spans:
        if any(covered[span.start : span.end]):
            skipped["overlapping_spans"] += 1
        else:
            covered[span.start : span.end] = b"\1" * (span.end - span.start)
            kept.append(span)
    cuts = sorted({edge for span in kept for edge in span[:2]})
    offsets: list[tuple[int, int]] = []
    for start, end in zip(*_unit_edges(text), strict=True):
        offsets += pairwise([start, *cuts[bisect_right(cuts, start) : bisect_left(cuts, end)], end])
    tags = [OUTSIDE] * len(offsets)
    for span in kept:
        first, last = bisect_left(offsets, (span.start,)), bisect_left(offsets, (span.end,))
        skipped["blank_spans"] += first == last
        tags[first:last] = [f"{'I' if index else 'B'}-{span.type}" for index in range(last - first)]
    return Example(Words((text[start:end] for start, end in offsets), text, offsets), tags)
