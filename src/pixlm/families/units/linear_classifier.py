"""A classifier's linear path: an SVM over tf-idf of pixel hashes and over the text's topic vector.

The hashes remember the rare units of the training texts, and the topic vector extends that to units which
only the corpus had. Held-out texts set the share of each, and turn the SVM's scores into logits.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, hstack, vstack

from pixlm.families.units.cooccurrence import Vectors
from pixlm.families.units.counts import commonest
from pixlm.families.units.feature_counts import row_lengths, tally, weighted
from pixlm.families.units.features import KIND_WEIGHTS, WINDOW, bags_of, phrases_of, topics_of
from pixlm.families.units.fingerprints import Hashes, Units
from pixlm.families.units.svm import fit_svms
from pixlm.families.units.tables import HostArrays, sum_short_rows, times, unit_length
from pixlm.families.units.vectors import Lexicon
from pixlm.tasks.tfidf import MOST_LINEAR_WEIGHTS

# Units and phrases fall in the lower half of the buckets, and windows in the upper.
_BUCKETS = 1 << 24
# Stored idfs of windows are multiplied by this.
_WINDOW_SCALE = 0.5
# A text's length is also given smoothly, by its nearness to each of these natural logarithms of units.
_LOG_LENGTHS, _LENGTH_SPREAD = np.arange(0.5, 9, 0.5), 0.5
_TOPIC_SHARES, _PENALTIES = (0.02, 0.2, 0.45), (0.7, 2.0)
# With few labels the best setting is partly luck. So the SVMs of all the settings are averaged, each by its
# held-out loss: one that is worse by this many nats has 1/e of the say. The least likely are not fitted.
_LOSS_THAT_IS_NOISE, _LEAST_ODDS = 5.0, 0.1
# Tasks up to this size get ten folds. Larger ones get fewer, down to one fifth that is held out once.
_ROWS_FOR_TEN_FOLDS = 2_500
# Self-training: a label's likeliest passages of the corpus, and how far they may pull its weights.
_PASSAGES_FOR_A_LABEL, _PULL = 20, 1.0
_LENGTH_SHARE = 0.07
# A label with many more examples than this is well learned, and gains nothing by being balanced.
_AMPLE_EXAMPLES = 300
# The held-out loss, and the scale and shift for each label that turn its scores into logits.
Calibration = tuple[float, Any, Any]


@dataclass
class TextFeatures:
    """A row for each text."""

    # Counts by bucket, and beside each the weight of its kind of feature.
    counts: csr_array
    weights: csr_array
    topics: Vectors
    log_lengths: NDArray[np.float64]


def text_features(units: Units, lexicon: Lexicon, longest_phrase: int) -> TextFeatures:
    bags, texts = bags_of(units, longest_phrase), len(units.counts)
    is_window, counts = bags.kinds == WINDOW, bags.counts.tocoo()
    buckets = _buckets(bags.keys).astype(np.int64) + _BUCKETS * is_window
    weights = KIND_WEIGHTS[bags.kinds] / np.where(is_window, _WINDOW_SCALE, 1)
    lengths = _length_buckets(units).astype(np.int64)
    cells = np.append(counts.row, np.arange(texts)), np.append(buckets[counts.col], lengths)
    by_bucket, weights_by_bucket = (
        csr_array((np.append(values, np.ones(texts)).astype(np.float32), cells), (texts, 2 * _BUCKETS))
        for values in (counts.data, weights[counts.col])
    )
    return TextFeatures(by_bucket, weights_by_bucket, topics_of(units, lexicon), np.log(units.counts))


def _buckets(keys: Hashes) -> Hashes:
    return keys & np.uint64(_BUCKETS - 1)


def _length_buckets(units: Units) -> Hashes:
    """Each text has one more feature, for its rough length."""
    return (2 * np.log2(units.counts)).astype(np.uint64)


def stacked(batches: Iterable[TextFeatures]) -> TextFeatures:
    counts, weights, topics, lengths = zip(*(vars(batch).values() for batch in batches), strict=True)
    return TextFeatures(vstack(counts), vstack(weights), np.concatenate(topics), np.concatenate(lengths))


class LinearClassifier(HostArrays):
    """Only the buckets that the training texts filled are stored. It is empty until it has been fitted."""

    hinge = True

    def __init__(self) -> None:
        super().__init__()
        self.buckets = np.zeros(0, np.uint64)
        self.idf, self.weight, self.bias, self.dense_weight, self.centre = np.zeros((5, 0), np.float32)

    def __len__(self) -> int:
        return len(self.buckets)

    def forward(self, features: TextFeatures) -> Vectors:
        return self._with_dense(
            times(self.tfidf(features), self.weight), features.topics, features.log_lengths
        )

    def logits(self, units: Units, lexicon: Lexicon, longest_phrase: int) -> Vectors:
        """What `forward` gives for the batch's `text_features`, by counting only the stored buckets."""
        by_place = np.full((longest_phrase + 1, len(units.which)), -1, np.int32)
        by_place[0] = self.find(_buckets(units.hashes))[units.which]
        for row, (phrases, whole) in enumerate(phrases_of(units, longest_phrase), 1):
            by_place[row] = np.where(whole, self.find(_buckets(phrases)), -1)
        by_place[-1, np.cumsum(units.counts) - 1] = self.find(_length_buckets(units))
        found = tally(units, len(self), by_place, self.find(_buckets(units.windows) + np.uint64(_BUCKETS)))
        idf = self.idf.copy()
        idf[np.searchsorted(self.buckets, np.uint64(_BUCKETS)) :] *= _WINDOW_SCALE
        values = weighted(found.counts, found.columns, idf)
        sums = sum_short_rows(self.weight, found.columns, values, found.bounds)
        sums /= row_lengths(values, found.bounds).clip(1e-6)[:, None]
        return self._with_dense(sums, topics_of(units, lexicon), np.log(units.counts))

    def _with_dense(self, sparse: Vectors, topics: Vectors, log_lengths: NDArray[np.float64]) -> Vectors:
        logits = sparse + self.bias
        if self.dense_weight.size:
            logits += np.hstack(self._dense(topics, log_lengths)) @ self.dense_weight
        return logits

    def tfidf(self, features: TextFeatures) -> csr_array:
        """Rows of length 1, with a column for each stored bucket."""
        counts = features.counts
        columns = self.find(counts.indices.astype(np.uint64))
        scales = np.where(counts.indices >= _BUCKETS, _WINDOW_SCALE, 1) * (columns >= 0)
        values = (1 + np.log(counts.data)) * self.idf[columns] * scales
        lengths = np.sqrt(np.add.reduceat(values**2, counts.indptr[:-1])).clip(1e-6)
        values = (values / np.repeat(lengths, np.diff(counts.indptr))).astype(np.float32)
        return csr_array((values, columns.clip(0), counts.indptr.astype(np.int32)), (len(lengths), len(self)))

    def _dense(self, topics: Vectors, log_lengths: NDArray[np.float64]) -> tuple[Vectors, Vectors]:
        nearness = np.exp(-(((log_lengths[:, None] - _LOG_LENGTHS) / _LENGTH_SPREAD) ** 2))
        return unit_length(topics - self.centre), unit_length(nearness)

    def _matrix(self, features: TextFeatures) -> csr_array:
        blocks = [
            self.tfidf(features),
            *self._dense(features.topics, features.log_lengths),
            np.ones((len(features.topics), 1), np.float32),
        ]
        return hstack([csr_array(block) for block in blocks], format="csr")

    def fit(
        self,
        train: TextFeatures,
        targets: NDArray[np.int64],
        labels: int,
        class_balance: float,
        passages: NDArray[np.int8],
        dev: tuple[TextFeatures, NDArray[np.int64]] | None = None,
    ) -> dict[str, float]:
        """Returns the mean of its settings, which are weighed on `dev` or else by cross-validation.

        `passages` are the topic vectors of unlabelled texts.
        """
        self._learn_scaling(train, MOST_LINEAR_WEIGHTS // labels)
        topics = self._dense(train.topics, train.log_lengths)[0]
        svms = _Svms(self._matrix(train), topics, passages, self.hinge)
        signs, log_prior, balance = self.goals(targets, labels, class_balance)
        if dev:
            held_out, answers, folds, fold_signs = self._matrix(dev[0]), dev[1], np.zeros(1, int), signs
        else:
            rows, folds, fold_signs = _folds(signs, svms.matrix)
            held_out, answers = svms.matrix[rows], targets[rows]
        trials: dict[tuple[_Setting, float], Calibration] = {}
        # The SVMs that a dev set scores have seen the whole training set, so the likely ones are kept.
        fitted: dict[_Setting, Vectors] = {}
        for setting in _settings(bool(topics.any()), bool(dev)):
            weights = svms.fit(fold_signs, setting)
            for pull in svms.pulls(setting):
                scores = times(held_out, svms.pulled(weights, pull)).reshape(len(answers), -1, labels)
                own_fold = scores[np.arange(len(answers)), folds]
                trials[setting, pull] = self.calibrate(own_fold, answers, log_prior)
            says = _says(trials)
            if dev:
                fitted = {each: fitted.get(each, weights) for each, _ in says}
        mean = np.zeros((svms.matrix.shape[1], labels), np.float32)
        for (setting, pull), say in says.items():
            if setting not in fitted:
                fitted = {setting: svms.fit(signs, setting)}
            _, scale, shift = trials[setting, pull]
            mean += (say * scale).astype(np.float32) * svms.pulled(fitted[setting], pull)
            mean[-1] += say * shift
        self.weight, self.dense_weight = mean[: len(self)], mean[len(self) : -1]
        self.bias = (mean[-1] - balance).astype(np.float32)
        chosen = np.average([(*setting, pull) for setting, pull in says], 0, list(says.values())).tolist()
        return dict(zip((*_Setting._fields, "self_training"), chosen, strict=True))

    def _learn_scaling(self, train: TextFeatures, most_buckets: int) -> None:
        """Choose the buckets to store, and learn their idfs and the centre of the topic vectors."""
        buckets, first, documents = np.unique(train.counts.indices, return_index=True, return_counts=True)
        kept = np.sort(commonest(documents, most_buckets))
        idf = 1 + np.log((1 + len(train.topics)) / (1 + documents[kept]))
        self.buckets, self.centre = buckets[kept].astype(np.uint64), train.topics.mean(0)
        self.idf = (idf * train.weights.data[first[kept]]).astype(np.float32)

    def goals(self, targets: NDArray[Any], labels: int, class_balance: float) -> tuple[Vectors, Any, Any]:
        """What each SVM should give for each row, each label's log prior, and what to take off its logit."""
        signs = np.where(targets[:, None] == np.arange(labels), 1, -1).astype(np.float32)
        counts = np.bincount(targets, minlength=labels) + 0.5
        effective = counts / (counts + _AMPLE_EXAMPLES)
        return signs, np.log(counts / len(targets)), class_balance * np.log(effective / effective.sum())

    def calibrate(self, scores: Vectors, targets: NDArray[Any], log_prior: NDArray[Any]) -> Calibration:
        """Weighs the standardised scores and the labels' prior, so that the held-out loss is least."""
        from scipy.optimize import minimize

        standard, mean, deviation = standardised(scores)

        def loss(factors: NDArray[np.float64]) -> float:
            logits = factors[0] * standard + factors[1] * log_prior
            losses = np.logaddexp.reduce(logits, axis=1) - logits[np.arange(len(targets)), targets]
            # The penalty decides when there are only a handful of examples.
            return losses.sum() + np.square(factors - 1).sum()

        found = minimize(loss, np.ones(2), bounds=[(0.3, 20), (0, 20)])
        scale = found.x[0] / deviation
        return found.fun, scale, found.x[1] * log_prior - scale * mean


class _Setting(NamedTuple):
    """The shares of the topic vector and of the length in a row's squared norm, and the SVM's penalty."""

    topic_share: float
    penalty: float
    length_share: float


def _settings(has_topics: bool, has_dev: bool) -> list[_Setting]:
    # Length can be an accident of how the training set was collected, which only a dev set can show.
    lengths = [_LENGTH_SHARE, 0.0] if has_dev else [_LENGTH_SHARE]
    return [_Setting(*each) for each in product(_TOPIC_SHARES if has_topics else [0.0], _PENALTIES, lengths)]


def _says(trials: dict[tuple[_Setting, float], Calibration]) -> dict[tuple[_Setting, float], float]:
    """The weight in the final average of each trial that is likely enough to have one."""
    losses = np.array([loss for loss, _, _ in trials.values()])
    odds = np.exp((losses.min() - losses) / _LOSS_THAT_IS_NOISE)
    odds[odds < _LEAST_ODDS] = 0
    return {trial: say for trial, say in zip(trials, odds / odds.sum(), strict=True) if say}


class _Svms:
    """Fits weights for the columns of a training set's matrix: buckets, topics, lengths and the bias."""

    def __init__(self, matrix: csr_array, topics: Vectors, passages: NDArray[np.int8], hinge: bool) -> None:
        self.matrix, self.topics, self.hinge = matrix, topics, hinge
        self.unlabelled = unit_length(passages - passages.sum(0) / max(1, len(passages)))
        dense_widths = [topics.shape[1], len(_LOG_LENGTHS), 1]
        self.widths = [matrix.shape[1] - sum(dense_widths), *dense_widths]

    def fit(self, signs: Vectors, setting: _Setting) -> Vectors:
        shares = [1 - setting.topic_share, setting.topic_share, setting.length_share, 1]
        matrix, scales = self.matrix, np.sqrt(shares, dtype=np.float32).repeat(self.widths)
        values = matrix.data * scales[matrix.indices]
        scaled = csr_array((values, matrix.indices, matrix.indptr), matrix.shape)
        return fit_svms(scaled, signs, setting.penalty, self.hinge) * scales[:, None]

    def pulls(self, setting: _Setting) -> list[float]:
        """The strengths of self-training that are worth trying."""
        is_possible = setting.topic_share and len(self.unlabelled) > 10 * _PASSAGES_FOR_A_LABEL
        return [0.0, _PULL] if is_possible else [0.0]

    def pulled(self, weights: Vectors, pull: float) -> Vectors:
        """Each column's topic weights, moved towards the mean of the passages that they score highest."""
        if not pull:
            return weights
        weights = weights.copy()
        own = weights[self.widths[0] : self.widths[0] + self.widths[1]]
        ranked = np.argpartition(-(own.T @ self.unlabelled.T), _PASSAGES_FOR_A_LABEL)
        means = self.unlabelled[ranked[:, :_PASSAGES_FOR_A_LABEL]].mean(1).T
        own += pull * means * (self.topics @ own).std(0) / (self.topics @ means).std(0).clip(1e-6)
        return weights


def _folds(signs: Vectors, features: csr_array) -> tuple[NDArray[np.int64], NDArray[np.int64], Vectors]:
    """The rows that some fold holds out, the fold of each, and the signs that each fold trains on."""
    size, labels = signs.shape
    parts = 10 if size <= _ROWS_FOR_TEN_FOLDS else 5
    affordable = min(
        10 * _ROWS_FOR_TEN_FOLDS // size, 2 * MOST_LINEAR_WEIGHTS // (features.shape[1] * labels)
    )
    used = np.arange(np.clip(affordable, 1, parts))
    # Dealing the rows out in order of label gives each fold its share of each.
    folds = np.empty(size, np.int64)
    folds[np.lexsort([np.random.default_rng(0).random(size), signs.argmax(1)])] = np.arange(size) % parts
    # Copies of a text share a fold, or learning it by heart would look like a gain.
    fingerprints = features @ np.random.default_rng(0).random(features.shape[1])
    _, first, copies = np.unique(fingerprints, return_index=True, return_inverse=True)
    folds = folds[first[copies]]
    folds -= folds.min()
    rows = np.flatnonzero(folds < len(used))
    return rows, folds[rows], (signs[:, None] * (folds[:, None] != used)[:, :, None]).reshape(size, -1)


def standardised(scores: Vectors) -> tuple[Vectors, Vectors, Vectors]:
    """The scores with each label's mean and deviation, since an SVM gives a rare label low and even ones."""
    mean, deviation = scores.mean(0), scores.std(0) + 0.05 * scores.std(0).mean() + 1e-6
    return (scores - mean) / deviation, mean, deviation
