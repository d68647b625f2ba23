"""chrF++, BLEU, WER and CER of generated text against one raw reference each, with bootstrap intervals.

Each metric is a function of counts that add up over segments, so a resample costs a sum and no new
alignment. sacrebleu has no public call for those counts; these are the two that its own paired tests use.
"""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import numpy as np

from pixlm.tasks.stats import Counts, resampled_sums, with_intervals

METRICS = ("chrf", "bleu", "wer", "cer")


class _Overlap:
    """One of sacrebleu's metrics."""

    def __init__(self, metric: Any) -> None:
        self.metric = metric

    def counts(self, gold: Sequence[str], predicted: Sequence[str]) -> list[list[int]]:
        # References go as a list of whole sets. Transposed, they would score the first prediction alone.
        return self.metric._extract_corpus_statistics(list(predicted), [list(gold)])

    def score(self, total: list[int]) -> float:
        return self.metric._compute_score_from_stats(total).score

    def signature(self) -> str:
        return str(self.metric.get_signature())


class _ErrorRate:
    """jiwer's edits for each word or character of the reference. It can pass 100."""

    def __init__(self, unit: str) -> None:
        self.unit = unit

    def counts(self, gold: Sequence[str], predicted: Sequence[str]) -> list[list[int]]:
        import jiwer

        align: Any = jiwer.process_words if self.unit == "word" else jiwer.process_characters
        return [
            [
                found.substitutions + found.deletions + found.insertions,
                found.substitutions + found.deletions + found.hits,
            ]
            for found in map(align, gold, predicted)
        ]

    def score(self, total: list[int]) -> float:
        edits, length = total
        return 100 * edits / max(length, 1)

    def signature(self) -> str:
        return f"unit:{self.unit}|case:mixed|jiwer:{version('jiwer')}"


def _scorer(metric: str) -> _Overlap | _ErrorRate:
    if metric not in METRICS:
        raise ValueError(f"There is no text metric {metric!r}.")
    if metric in ("wer", "cer"):
        return _ErrorRate("word" if metric == "wer" else "character")
    # Imported late, like jiwer, since prediction scores nothing.
    from sacrebleu.metrics import BLEU, CHRF

    # `force` only silences advice to detokenize, which is for translations.
    return _Overlap(BLEU(force=True) if metric == "bleu" else CHRF(word_order=2))


def _counts(scorer: _Overlap | _ErrorRate, gold: Sequence[str], predicted: Sequence[str]) -> Counts:
    if not gold or len(gold) != len(predicted):
        raise ValueError(f"Cannot score {len(predicted)} predictions against {len(gold)} references.")
    return np.array(scorer.counts(gold, predicted), np.float64)


def _resampled(scorer: _Overlap | _ErrorRate, gold: Sequence[str], predicted: Sequence[str]) -> Counts:
    totals = resampled_sums(_counts(scorer, gold, predicted))
    return np.array([scorer.score(total) for total in totals.astype(int).tolist()], np.float64)


def score_texts(gold: Sequence[str], predicted: Sequence[str]) -> dict[str, Any]:
    """The four corpus-level scores in percent, their 95% intervals, and the settings behind each."""
    scorers = {metric: _scorer(metric) for metric in METRICS}
    values = {metric: _resampled(scorer, gold, predicted) for metric, scorer in scorers.items()}
    signatures = {metric: scorer.signature() for metric, scorer in scorers.items()}
    return with_intervals(values, len(gold)) | {"signatures": signatures}


def chrf(gold: Sequence[str], predicted: Sequence[str]) -> float:
    return corpus_score("chrf", gold, predicted)


def corpus_score(metric: str, gold: Sequence[str], predicted: Sequence[str]) -> float:
    """One metric alone, with no interval."""
    scorer = _scorer(metric)
    return scorer.score(_counts(scorer, gold, predicted).sum(0).astype(int).tolist())


def resampled(metric: str, gold: Sequence[str], predicted: Sequence[str]) -> Counts:
    """One metric on the test set, and then on each bootstrap sample of it."""
    return _resampled(_scorer(metric), gold, predicted)
