"""The linear path for a value: ridge regression over a text's features, or over what a pair has in common."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, hstack, vstack

from pixlm.families.units.cooccurrence import Vectors
from pixlm.families.units.counts import commonest
from pixlm.families.units.features import UNIT, WINDOW, bags_of
from pixlm.families.units.fingerprints import Units
from pixlm.families.units.linear_classifier import Calibration, LinearClassifier
from pixlm.families.units.pair_features import halves, similarities
from pixlm.families.units.tables import HostArrays, times
from pixlm.families.units.vectors import Lexicon

# Only the commonest hashes are kept, which bounds a checkpoint's size.
_MOST_HASHES = 1 << 19
# The length of a pair's row of units, and of its row of windows. That of its similarities is about 1.
_SPARSE_SCALE = 0.5
_PENALTIES, _FOLDS, _ROWS_FOR_ALL_FOLDS = (0.5, 2.0, 8.0), 5, 2_500


class PairRegressor(HostArrays):
    """Weighs the similarities of two texts, and each hash by whether both have it or only one does."""

    def __init__(self) -> None:
        super().__init__()
        self.keys = np.zeros(0, np.uint64)
        # The last idf is that of a hash that is not among the keys.
        self.idf, self.centre, self.scale, self.weight, self.bias = np.zeros((5, 0), np.float32)

    def __len__(self) -> int:
        return len(self.keys)

    def forward(self, units: Units, lexicon: Lexicon) -> Vectors:
        return times(self._matrix(*self._features(units, lexicon)), self.weight) + self.bias

    def _features(self, units: Units, lexicon: Lexicon) -> tuple[Vectors, csr_array]:
        """Each pair's similarities, and two columns for each key: if both texts have it, and if one does."""
        texts = halves(units)
        bags = bags_of(texts, 2)
        rows = self.find(bags.keys)
        idf = np.sqrt(self.idf[rows] * lexicon.rarity(bags.keys)) if len(lexicon.idf) else self.idf[rows]
        present = bags.counts.sign()
        found = (present[::2] + present[1::2]).tocoo()
        kinds, values = bags.kinds[found.col], idf[found.col]
        groups = found.row * (WINDOW + 1) + kinds
        values = values * _SPARSE_SCALE / np.sqrt(np.bincount(groups, values**2))[groups]
        kept = (rows[found.col] >= 0) & np.isin(kinds, (UNIT, WINDOW))
        cells = found.row[kept], (2 * rows[found.col] + (found.data == 1))[kept]
        sparse = csr_array((values[kept].astype(np.float32), cells), (len(units.counts), 2 * len(self)))
        return similarities(texts, bags, idf, lexicon), sparse

    def _matrix(self, dense: Vectors, sparse: csr_array) -> csr_array:
        return hstack([csr_array((dense - self.centre) * self.scale), sparse], format="csr")

    def fit(
        self, batches: Callable[[], Iterable[tuple[Any, Units]]], targets: Vectors, lexicon: Lexicon
    ) -> dict[str, float]:
        """Returns the penalty that it chose. `batches` gives the pairs, each batch after its row numbers."""
        from sklearn.linear_model import Ridge

        bags = (bags_of(halves(units), 2) for _, units in batches())
        found, counts = zip(*((each.keys, each.counts.sign().sum(0)) for each in bags), strict=True)
        keys, which = np.unique(np.concatenate(found), return_inverse=True)
        documents = np.bincount(which, np.concatenate(counts))
        kept = np.sort(commonest(documents, _MOST_HASHES))
        self.keys = keys[kept]
        self.idf = 1 + np.log((1 + 2 * len(targets)) / (1 + np.append(documents[kept], 0)), dtype=np.float32)

        order, dense, sparse = zip(
            *((rows, *self._features(units, lexicon)) for rows, units in batches()), strict=True
        )
        measures, values = np.concatenate(dense), targets[np.concatenate(order), 0]
        varies = measures.std(0) > 1e-3
        self.centre = measures.mean(0)
        self.scale = (varies / measures.std(0).clip(1e-3) / max(1, varies.sum()) ** 0.5).astype(np.float32)
        matrix = self._matrix(measures, vstack(sparse))

        def ridge(penalty: float, rows: Any) -> Any:
            return Ridge(penalty, solver="lsqr", tol=1e-3).fit(matrix[rows], values[rows])

        folds = np.random.default_rng(0).permutation(len(values)) % _FOLDS
        held_out = [
            folds == fold for fold in np.unique(folds)[: 1 if len(folds) > _ROWS_FOR_ALL_FOLDS else None]
        ]

        def error(penalty: float) -> float:
            return sum(
                np.square(ridge(penalty, ~own).predict(matrix[own]) - values[own]).sum() for own in held_out
            )

        penalty = min(_PENALTIES, key=error)
        fitted = ridge(penalty, slice(None))
        self.weight = fitted.coef_[:, None].astype(np.float32)
        self.bias = np.array([fitted.intercept_], np.float32)
        return {"penalty": penalty}


class LinearRegressor(LinearClassifier):
    """Its targets are a column of standardised values. For a task of pairs, only `pairs` is fitted."""

    hinge = False

    def __init__(self) -> None:
        super().__init__()
        self.pairs = PairRegressor()

    def __len__(self) -> int:
        return len(self.buckets) + len(self.pairs)

    def logits(self, units: Units, lexicon: Lexicon, longest_phrase: int) -> Vectors:
        if len(self.pairs):
            return self.pairs(units, lexicon)
        return super().logits(units, lexicon, longest_phrase)

    def goals(self, targets: NDArray[Any], labels: int, class_balance: float) -> tuple[Vectors, Any, Any]:
        # A goal of exactly 0 would leave its row out.
        return np.where(targets == 0, np.float32(1e-9), targets), 0, 0

    def calibrate(self, scores: Vectors, targets: NDArray[Any], log_prior: NDArray[Any]) -> Calibration:
        """Ridge regression shrinks its predictions, so they are stretched to fit the held-out values."""
        centred, goals = scores - scores.mean(), targets - targets.mean()
        scale = np.clip((np.sum(centred * goals) + 1) / (np.sum(centred**2) + 1), 0.1, 10)
        return np.square(scale * centred - goals).sum(), scale, targets.mean() - scale * scores.mean()
