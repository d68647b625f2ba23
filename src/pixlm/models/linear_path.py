"""A classifier's linear path: tf-idf over the pixel hashes of units, runs of units and windows.

With thousands of examples a network alone forgets rare units that a linear model keeps. The two err
differently, so their sum beats either. The problem is convex, so a solver fits it, not the training loop.
"""

import warnings

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from scipy.sparse import csr_array
from torch import Tensor, nn

from pixlm.models.devices import send
from pixlm.models.fingerprints import Units, combine

_BUCKETS = 1 << 24
_LONGEST_RUN = 2
# Long words have many windows and syllables few, so one weight suits both kinds of script.
_WINDOW_WEIGHT = 0.5
_MOST_WEIGHTS = 1 << 25


def count_features(units: Units) -> csr_array:
    """A row for each input. Runs of units fall in the lower buckets, and windows in the upper ones."""
    inputs, owners = len(units.counts), np.repeat(np.arange(len(units.counts)), units.counts)
    hashes = keys = units.hashes[units.which]
    rows, columns = [], []
    for extra in range(_LONGEST_RUN):
        if extra:
            keys = combine(keys[:-1] + np.uint64(extra), hashes[extra:])
        # A run stays within its input, and short of the black patch that closes it.
        inside = owners[: max(0, len(keys) - 1)] == owners[extra + 1 :]
        rows.append(owners[: len(inside)][inside])
        columns.append(_bucket(keys[: len(inside)][inside]))
    places = np.concatenate(rows), np.concatenate(columns)
    # Sparse products take memory by the column, so they run over the windows that are present.
    present, windows = np.unique(_bucket(units.windows) + _BUCKETS, return_inverse=True)
    of_unit = csr_array(
        (np.ones(len(windows)), windows, units.window_bounds), (len(units.hashes), len(present))
    )
    drawn = np.ones(len(owners))
    drawn[np.cumsum(units.counts) - 1] = 0
    found = (csr_array((drawn, (owners, units.which)), (inputs, len(units.hashes))) @ of_unit).tocoo()
    values = np.concatenate([np.ones(len(places[0])), found.data]).astype(np.float32)
    places = np.concatenate([places[0], found.row]), np.concatenate([places[1], present[found.col]])
    return csr_array((values, places), (inputs, 2 * _BUCKETS))


def _bucket(hashes: NDArray[np.uint64]) -> NDArray[np.int64]:
    return (hashes % np.uint64(_BUCKETS)).astype(np.int64)


class LinearPath(nn.Module):
    """Only the buckets that training filled are stored."""

    buckets: Tensor
    idf: Tensor
    weight: Tensor
    bias: Tensor

    def __init__(self, filled: int, labels: int) -> None:
        super().__init__()
        self.register_buffer("buckets", torch.zeros(filled, dtype=torch.int64))
        self.register_buffer("idf", torch.zeros(filled))
        self.register_buffer("weight", torch.zeros(filled, labels))
        self.register_buffer("bias", torch.zeros(labels))

    @classmethod
    def fit(cls, counts: csr_array, targets: NDArray[np.int64], labels: int) -> "LinearPath":
        from sklearn.svm import LinearSVC

        buckets, documents = np.unique(counts.indices, return_counts=True)
        kept = np.sort(np.argsort(-documents, kind="stable")[: _MOST_WEIGHTS // labels])
        path = cls(len(kept), labels)
        if not len(kept):
            return path
        path.buckets[:] = torch.from_numpy(buckets[kept])
        path.idf[:] = torch.from_numpy(1 + np.log((1 + len(targets)) / (1 + documents[kept])))
        places, values = path._weigh(counts)
        features = csr_array((values.numpy(), places.int().numpy(), counts.indptr.astype(np.int32)))
        features.resize((len(targets), len(kept)))
        with warnings.catch_warnings(action="ignore"):
            solved = LinearSVC(C=0.7, class_weight="balanced", dual=True, tol=0.01, random_state=0).fit(
                features, targets
            )
        # With two labels the solver gives only the second one's score.
        signs = np.array([[-1.0], [1.0]]) if labels == 2 else np.ones((labels, 1))
        path.weight[:] = torch.from_numpy((signs * solved.coef_).T)
        path.bias[:] = torch.from_numpy(signs[:, 0] * solved.intercept_)
        return path

    def forward(self, counts: csr_array) -> Tensor:
        places, values = self._weigh(counts)
        starts = send(counts.indptr[:-1].astype(np.int64), self.bias.device)
        return F.embedding_bag(places, self.weight, starts, mode="sum", per_sample_weights=values) + self.bias

    def _weigh(self, counts: csr_array) -> tuple[Tensor, Tensor]:
        """For each count, its row of `weight` and its normalised tf-idf, which is 0 for an unfilled bucket."""
        device = self.bias.device
        buckets = send(counts.indices.astype(np.int64), device)
        places = torch.searchsorted(self.buckets, buckets).clamp_(max=len(self.buckets) - 1)
        values = (1 + send(counts.data, device).log()) * self.idf[places] * (self.buckets[places] == buckets)
        values = values * torch.where(buckets >= _BUCKETS, _WINDOW_WEIGHT, 1.0)
        owners = send(np.repeat(np.arange(counts.shape[0]), np.diff(counts.indptr)), device)
        norms = torch.zeros(counts.shape[0], device=device).index_add_(0, owners, values.square()).sqrt_()
        return places, values / norms[owners].clamp_(min=1e-6)
