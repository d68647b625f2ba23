"""A classifier's linear path: tf-idf over the pixel hashes of units, pairs of units and windows.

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

from pixlm.families.units.fingerprints import Units, combine
from pixlm.nn.devices import send
from pixlm.tasks.classification import MOST_LINEAR_WEIGHTS

_BUCKETS = 1 << 24
# Long words have many windows and syllables few, so one weight suits both kinds of script.
_WINDOW_WEIGHT = 0.5


def count_features(units: Units) -> csr_array:
    """A row for each input. Windows fall in the upper buckets, and units, pairs and length below."""
    inputs = np.arange(len(units.counts))
    owners = np.repeat(inputs, units.counts)
    hashes = units.hashes[units.which]
    # The black patch stands before each input as well as after it, so pairs also show how it starts and ends.
    pairs = combine(combine(np.roll(hashes, 1), np.uint64(1)), hashes)
    lengths = (2 * np.log2(units.counts)).astype(np.uint64)
    # A sparse product takes memory by the column, so it runs over the windows that are present.
    present, columns = np.unique(_bucket(units.windows) + _BUCKETS, return_inverse=True)
    shape = len(units.hashes), len(present)
    of_unit = csr_array((np.ones(len(columns)), columns, units.window_bounds), shape)
    windows = (csr_array((np.ones(len(owners)), (owners, units.which))) @ of_unit).tocoo()
    rows = np.concatenate([owners, owners, inputs, windows.row])
    buckets = np.concatenate([_bucket(hashes), _bucket(pairs), _bucket(lengths), present[windows.col]])
    values = np.concatenate([np.ones(len(rows) - windows.nnz), windows.data]).astype(np.float32)
    return csr_array((values, (rows, buckets)), (len(inputs), 2 * _BUCKETS))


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
        kept = np.sort(np.argsort(-documents, kind="stable")[: MOST_LINEAR_WEIGHTS // labels])
        path = cls(len(kept), labels)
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
        """For each count, its row of `weight` and its normalised tf-idf, or 0 for an unfilled bucket."""
        device = self.bias.device
        buckets = send(counts.indices.astype(np.int64), device)
        places = torch.searchsorted(self.buckets, buckets).clamp_(max=len(self.buckets) - 1)
        values = (1 + send(counts.data, device).log()) * self.idf[places] * (self.buckets[places] == buckets)
        values = values * torch.where(buckets >= _BUCKETS, _WINDOW_WEIGHT, 1.0)
        owners = send(np.repeat(np.arange(counts.shape[0]), np.diff(counts.indptr)), device)
        norms = torch.zeros(counts.shape[0], device=device).index_add_(0, owners, values.square()).sqrt_()
        return places, values / norms[owners].clamp_(min=1e-6)
