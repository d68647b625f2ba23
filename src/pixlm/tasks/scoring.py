"""Scores from 0 to 100, with bootstrap intervals and paired tests.

Counts are gathered for each item and summed afterwards, so a resample is one sparse product.
"""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from pixlm.tasks.held_out import split_by_seen
from pixlm.text.labelled import Example
from pixlm.text.overlap import spaced_key
from pixlm.text.seen import Flags

Target = str | list[str]
Counts = NDArray[np.float64]
RESAMPLES = 1000
_RESAMPLE_CELLS_AT_ONCE = 4_000_000
_ENTITY_PREFIXES = ("B-", "I-", "E-", "S-")


@dataclass
class Tally:
    """For each item and label: how many were right, predicted and in the gold, in that order."""

    labels: list[str]
    counts: csr_array

    @classmethod
    def of(cls, items: Iterable[tuple[set[tuple[str, Hashable]], set[tuple[str, Hashable]]]]) -> "Tally":
        """From each item's gold and predicted sets of (label, place)."""
        cells = []
        size = 0
        for size, (gold, predicted) in enumerate(items, 1):
            for column, found in enumerate((gold & predicted, predicted, gold)):
                cells += [(size - 1, column, label) for label, _ in found]
        labels = sorted({label for _, _, label in cells})
        numbers = {label: number for number, label in enumerate(labels)}
        rows = [row for row, _, _ in cells]
        columns = [column * len(labels) + numbers[label] for _, column, label in cells]
        return cls(labels, csr_array((np.ones(len(cells)), (rows, columns)), shape=(size, 3 * len(labels))))

    def total(self) -> Counts:
        """Shape (3, labels)."""
        return self.counts.sum(0).reshape(3, len(self.labels))

    def resampled(self) -> Counts:
        """The total, then those of bootstrap samples."""
        return resampled_sums(self.counts).reshape(1 + RESAMPLES, 3, len(self.labels))

    def macro_f1(self, total: Counts, ignored: Sequence[str] = ()) -> Counts:
        """The mean over labels that are in the gold or predicted, as in scikit-learn."""
        right, predicted, gold = np.moveaxis(total, -2, 0)
        counted = (predicted + gold > 0) & ~np.isin(self.labels, ignored)
        return _share((_share(2 * right, predicted + gold) * counted).sum(-1), counted.sum(-1)) / 100

    def table(self) -> dict[str, dict[str, float]]:
        right, predicted, gold = self.total()
        columns = _share(right, predicted), _share(right, gold), _share(2 * right, predicted + gold)
        return {
            label: {
                "precision": float(precision),
                "recall": float(recall),
                "f1": float(f1),
                "support": int(support),
            }
            for label, precision, recall, f1, support in zip(self.labels, *columns, gold, strict=True)
        }


def resampled_sums(counts: Counts | csr_array) -> Counts:
    """The sum of the items' rows, then that of each bootstrap sample. As many items draw the same samples."""
    size = counts.shape[0]
    rng = np.random.default_rng(0)
    parts = np.array_split(
        np.arange(RESAMPLES), min(RESAMPLES, 1 + size * RESAMPLES // _RESAMPLE_CELLS_AT_ONCE)
    )
    draws = ([np.bincount(rng.integers(size, size=size), minlength=size) for _ in part] for part in parts)
    return np.concatenate([[counts.sum(0)], *(np.array(each, np.float64) @ counts for each in draws)])


def _share(part: Counts, whole: Counts) -> Counts:
    return 100 * part / np.maximum(whole, 1)


def _micro_f1(total: Counts) -> Counts:
    right, predicted, gold = np.moveaxis(total.sum(-1), -1, 0)
    return _share(2 * right, predicted + gold)


def text_of(example: Example) -> str:
    return example.input if isinstance(example.input, str) else " ".join(example.input)


def as_list(target: Target) -> list[str]:
    return [target] if isinstance(target, str) else target


def label_tally(gold: Sequence[Target], predicted: Sequence[Target]) -> Tally:
    def placed(target: Target) -> set[tuple[str, Hashable]]:
        return {(label, place) for place, label in enumerate(as_list(target))}

    return Tally.of((placed(truth), placed(guess)) for truth, guess in zip(gold, predicted, strict=True))


def entities(tags: Sequence[str]) -> Iterator[tuple[str, Hashable]]:
    """(type, (start, end)) by the CoNLL script's lenient rule: a stray I- tag opens an entity."""
    open_type, start = None, 0
    for place, tag in enumerate([*tags, "O"]):
        prefix, kind = (tag[0], tag[2:]) if tag.startswith(_ENTITY_PREFIXES) else ("O", None)
        if open_type is not None and (prefix in "BSO" or kind != open_type):
            yield open_type, (start, place)
            open_type = None
        if kind is not None and open_type is None:
            open_type, start = kind, place
        if prefix in "ES" and kind is not None:
            yield kind, (start, place + 1)
            open_type = None


def marks_entities(labels: Iterable[str]) -> bool:
    found = set(labels) - {"O"}
    return bool(found) and all(label.startswith(_ENTITY_PREFIXES) for label in found)


def score(
    gold: Sequence[Target], predicted: Sequence[Target], ignored_labels: Sequence[str] = ()
) -> dict[str, Any]:
    """Macro-F1 and accuracy over texts or words, entity scores for BIO tags, and 95% intervals."""
    tally = label_tally(gold, predicted)
    totals = tally.resampled()
    values = {"macro_f1": tally.macro_f1(totals, ignored_labels), "accuracy": _micro_f1(totals)}
    tables = {"by_label": tally.table()}
    if isinstance(gold[0], list) and marks_entities(tally.labels):
        spans = Tally.of((set(entities(a)), set(entities(b))) for a, b in zip(gold, predicted, strict=True))
        totals = spans.resampled()
        values |= {"entity_micro_f1": _micro_f1(totals), "entity_macro_f1": spans.macro_f1(totals)}
        tables["by_entity"] = spans.table()
    return {
        **{name: float(value[0]) for name, value in values.items()},
        "intervals": {name: interval(value) for name, value in values.items()},
        "items": len(gold),
        **tables,
    }


def score_test_set(
    test: Sequence[Example],
    predicted: Sequence[Target],
    trained_on: Flags | None,
    ignored_labels: Sequence[str],
) -> dict[str, Any]:
    """`score`, with the number of test items that the model was `trained_on`, and the score without them."""
    gold = [example.target for example in test]
    return score(gold, predicted, ignored_labels) | split_by_seen(
        trained_on, lambda rest: score([gold[i] for i in rest], [predicted[i] for i in rest], ignored_labels)
    )


def resampled_macro_f1(
    gold: Sequence[Target], runs: Sequence[Sequence[Target]], ignored_labels: Sequence[str] = ()
) -> Counts:
    """The mean macro-F1 of a system's runs: on the test set, and then on each bootstrap sample of it."""
    tallies = [label_tally(gold, predicted) for predicted in runs]
    return np.mean([tally.macro_f1(tally.resampled(), ignored_labels) for tally in tallies], axis=0)


def paired_test(first: Counts, second: Counts) -> dict[str, Any]:
    """The second system's score less the first's, from their scores on the same samples."""
    difference = second - first
    observed, resampled = difference[0], difference[1:]
    as_extreme = np.count_nonzero(np.abs(resampled - observed) >= abs(observed))
    return {
        "difference": float(observed),
        "interval": interval(difference),
        "p_value": float((as_extreme + 1) / (RESAMPLES + 1)),
    }


def interval(scores: Counts) -> list[float]:
    """The central 95% of the bootstrap samples, which follow the test set's own score."""
    return np.percentile(scores[1:], [2.5, 97.5]).tolist()


def text_key(example: Example) -> str:
    return spaced_key(text_of(example))


def text_keys(examples: Iterable[Example]) -> set[str]:
    return set(map(text_key, examples))
