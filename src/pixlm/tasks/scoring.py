"""Precision, recall and F1 of labels and of entities, from 0 to 100."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pixlm.tasks.stats import RESAMPLES, Counts, resampled_sums, with_intervals
from pixlm.text.tag_schemes import OUTSIDE, Scheme, find_scheme, has_type

Labels = str | list[str]


@dataclass
class Tally:
    """For each item and label: how many were right, predicted and in the gold, in that order."""

    labels: list[str]
    # A sparse matrix. scipy is imported late, since prediction needs none of it.
    counts: Any

    @classmethod
    def of(cls, items: Iterable[tuple[set[tuple[str, Hashable]], set[tuple[str, Hashable]]]]) -> "Tally":
        """From each item's gold and predicted sets of (label, place)."""
        from scipy.sparse import csr_array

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


def _share(part: Counts, whole: Counts) -> Counts:
    return 100 * part / np.maximum(whole, 1)


def micro_f1(total: Counts) -> Counts:
    right, predicted, gold = np.moveaxis(total.sum(-1), -1, 0)
    return _share(2 * right, predicted + gold)


def as_list(target: Labels) -> list[str]:
    return [target] if isinstance(target, str) else target


def label_tally(gold: Sequence[Labels], predicted: Sequence[Labels]) -> Tally:
    def placed(target: Labels) -> set[tuple[str, Hashable]]:
        return {(label, place) for place, label in enumerate(as_list(target))}

    return Tally.of((placed(truth), placed(guess)) for truth, guess in zip(gold, predicted, strict=True))


def entity_tally(
    gold: Sequence[Labels], predicted: Sequence[Labels], has_spans: bool = False
) -> Tally | None:
    """The counts of whole spans, or None unless the task `has_spans` or the gold shows that it has."""
    if not isinstance(gold[0], list):
        return None
    # A test set with no entity does not show the scheme, so then the predictions do.
    scheme = find_scheme(gold if any(set(tags) - {OUTSIDE} for tags in gold) else [*gold, *predicted])
    if scheme is None and has_spans:
        scheme = Scheme.BIO if any(has_type(tag) for tags in gold for tag in tags) else Scheme.BARE
    if scheme is None:
        return None

    def placed(tags: Labels) -> set[tuple[str, Hashable]]:
        return {(span.type, (span.start, span.end)) for span in scheme.spans(tags)}

    return Tally.of((placed(truth), placed(guess)) for truth, guess in zip(gold, predicted, strict=True))


def score(
    gold: Sequence[Labels],
    predicted: Sequence[Labels],
    ignored_labels: Sequence[str] = (),
    has_spans: bool = False,
) -> dict[str, Any]:
    """Macro-F1 and accuracy over texts or words, entity scores for span tags, and 95% intervals."""
    tally = label_tally(gold, predicted)
    totals = tally.resampled()
    values = {"macro_f1": tally.macro_f1(totals, ignored_labels), "accuracy": micro_f1(totals)}
    tables = {"by_label": tally.table()}
    if spans := entity_tally(gold, predicted, has_spans):
        totals = spans.resampled()
        values |= {"entity_micro_f1": micro_f1(totals), "entity_macro_f1": spans.macro_f1(totals)}
        tables["by_entity"] = spans.table()
    return with_intervals(values, len(gold)) | tables
