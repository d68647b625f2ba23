"""Checking a task's labels as a whole: their spellings, stray tags, and readings that cannot be meant."""

import logging
import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import chain, groupby

from pixlm.errors import PixlmError
from pixlm.text.columns import FEW_ROWS, NEARLY_ALL
from pixlm.text.examples import Example, Shape, Tree
from pixlm.text.normalization import normalize
from pixlm.text.paths import some
from pixlm.text.records import Record
from pixlm.text.tag_schemes import OUTSIDE, has_type, is_span_tag

log = logging.getLogger(__name__)

WITH_LABELS = (Shape.LABELLED_TEXTS, Shape.LABEL_SETS, Shape.TAGGED_WORDS)
Found = list[tuple[Record, Example]]


def _labels_of(example: Example) -> list[str]:
    target = example.target
    return target.relations if isinstance(target, Tree) else [target] if isinstance(target, str) else target


def count_labels(examples: Iterable[Example]) -> Counter[str]:
    """How often each class, tag or relation occurs."""
    return Counter(chain.from_iterable(map(_labels_of, examples)))


def checked(found: Found, shape: Shape, name: str, told: bool) -> Found:
    """The examples with one spelling for each label. `told` says that the user gave the shape."""
    if shape is Shape.SCORED_TEXTS:
        _refuse_totals(found)
    if shape not in WITH_LABELS:
        return found
    counts = count_labels(example for _, example in found)
    if shape is Shape.TAGGED_WORDS:
        usual = _usual_tags(found, counts, name)
    else:
        usual = _usual_spellings(counts, name, merge=True)
        if not told and any(map(has_type, counts)) and OUTSIDE in counts and all(map(is_span_tag, counts)):
            raise PixlmError(
                f"{name} has tags for words ({some(list(counts), 3)}) where labels should be. Give each word "
                "a row with its tag, and put an empty row after each sentence."
            )
        distinct = len({str(example.input) for _, example in found})
        if not told and distinct > FEW_ROWS and len(counts) > distinct / 2:
            listed = some([repr(label[:30]) for label in counts], 3)
            raise PixlmError(
                f"{name} would give most rows a class of their own ({listed}). "
                "Choose the labels with --label-column, or say what the task is with --kind."
            )
    return [(record, _respelled(example, usual, shape)) for record, example in found] if usual else found


def _refuse_totals(found: Found) -> None:
    """A spreadsheet's last row may sum the scores above it."""
    for _, rows in groupby(found, lambda each: each[0].file):
        *above, (record, last) = rows
        scores = [example.target for _, example in above]
        if (
            len(scores) > FEW_ROWS
            and last.target > max(scores)
            and math.isclose(last.target, sum(scores), rel_tol=1e-3)
        ):
            raise PixlmError(f"{record.where} is the total of the scores above it. Delete the row.")


def _usual_spellings(counts: Counter[str], name: str, merge: bool, shortest: int = 2) -> dict[str, str]:
    """For each label that differs from a commoner one only in case, width or a full stop, that one."""
    spellings = defaultdict(list)
    for label, _ in counts.most_common():
        # One-letter labels, as in a task about letters, may differ in nothing but case.
        key = normalize("NFKC", label).casefold().rstrip(".")
        spellings[key if len(key) >= shortest else label].append(label)
    usual = {label: labels[0] for labels in spellings.values() for label in labels[1:]}
    if usual:
        fate = (
            "were merged into the first, commoner spelling" if merge else "look alike, but count as different"
        )
        listed = some([f"{label!r} and {other!r}" for other, label in usual.items()])
        log.warning("%s: these labels %s: %s.", name, fate, listed)
    return usual if merge else {}


def _usual_tags(found: Found, counts: Counter[str], name: str) -> dict[str, str]:
    """The right spelling of each mistyped span tag. Tags that cannot be mended are refused."""

    def where(tag: str) -> str:
        record, example = next(each for each in found if tag in each[1].target)
        return record.where_word(example.target.index(tag))

    if set(counts) == {"_"}:
        raise PixlmError(f"{name} has only _ for its tags. Choose another field with --label-column.")
    if all(map(str.isdecimal, counts)):
        log.warning("%s: the tags are numbers. For entity scores, name them with --label-names.", name)
        return {}
    like_spans = sum(count for tag, count in counts.items() if is_span_tag(tag.upper()) or tag == "0")
    has_prefixes = any(map(has_type, counts)) and like_spans >= NEARLY_ALL * counts.total()
    marks_spans = has_prefixes or counts[OUTSIDE] == max(counts.values())
    # Some part-of-speech tag sets tell tags apart by case, as the Prague one does Vp and VP.
    usual = _usual_spellings(counts, name, merge=marks_spans, shortest=1)
    for tag in {"0", "o"} & counts.keys() if marks_spans else ():
        log.warning("%s: read the tag %r as the letter O, %d times in all.", where(tag), tag, counts[tag])
        usual = {other: right for other, right in usual.items() if other != OUTSIDE} | {tag: OUTSIDE}
    strays = [tag for tag in counts if not is_span_tag(usual.get(tag, tag))]
    if has_prefixes and strays:
        example = next(filter(has_type, counts))
        raise PixlmError(
            f"{where(strays[0])}: the tag {strays[0][:40]!r} is neither O nor like {example!r}. Fix it."
        )
    return usual


def _respelled(example: Example, usual: dict[str, str], shape: Shape) -> Example:
    labels = [usual.get(label, label) for label in _labels_of(example)]
    if shape is Shape.LABEL_SETS:
        labels = sorted(set(labels))
    return Example(example.input, labels[0] if shape is Shape.LABELLED_TEXTS else labels)
