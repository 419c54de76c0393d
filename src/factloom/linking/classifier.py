"""Multinomial logistic regression on hashed categorical features."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse, special

from factloom.utils.arrays import Array, compact_indices, compute_offsets, find_indices
from factloom.utils.hashing import mix_hashes

ABSENT = np.uint64(0)  # the value of a feature that an example lacks
MIN_FEATURE_COUNT = 3
BATCH_SIZE = 512
EPOCHS = 3
LEARNING_RATE = 0.2
INITIAL_ACCUMULATOR = 1.0  # of Adagrad; it shrinks the weights of rare features


def combine_features(*columns: Array) -> Array:
    """Return the hash of the conjunction of the integer `columns`, which depends on their order."""
    hashes = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        hashes = mix_hashes(hashes + column.astype(np.uint64))
    return hashes


def stack_features(columns: Sequence[Array]) -> Array:
    """Return features [examples, slots], in which equal values of different `columns` differ.

    A two-dimensional column is a bag: its slots share their weights.
    """
    salts = mix_hashes(np.arange(len(columns))) | np.uint64(1)
    return np.column_stack([column * salt for column, salt in zip(columns, salts, strict=True)])


@dataclass(frozen=True)
class SparseClassifier:
    feature_hashes: Array  # sorted
    weights: Array  # [features, classes]

    @classmethod
    def fit(cls, features: Array, targets: Array, prior_logits: Array) -> Self:
        """Learn the logits to add to `prior_logits`, by Adagrad on the cross-entropy.

        `features` is [examples, slots]. `targets` is [examples, classes], and each row sums to 1.
        """
        hashes, counts = np.unique(features, return_counts=True)
        hashes = hashes[(counts >= MIN_FEATURE_COUNT) & (hashes != ABSENT)]
        weights = np.zeros((len(hashes), targets.shape[1]), np.float32)
        accumulators = np.full_like(weights, INITIAL_ACCUMULATOR)
        prior_logits = np.broadcast_to(prior_logits, targets.shape)
        matrix, order = _encode_features(hashes, features), mix_hashes(np.arange(len(features)))
        batches = np.array_split(np.argsort(order), 1 + len(features) // BATCH_SIZE)
        for rows in batches * EPOCHS:
            batch = matrix[rows]
            used, columns = compact_indices(batch.indices, len(hashes))
            batch = sparse.csr_array((batch.data, columns, batch.indptr), (len(rows), len(used)))
            errors = special.softmax(batch @ weights[used] + prior_logits[rows], 1) - targets[rows]
            gradients = batch.T @ errors.astype(np.float32)
            accumulators[used] = squares = accumulators[used] + gradients**2
            weights[used] -= LEARNING_RATE * gradients / np.sqrt(squares)
        return cls(hashes, weights)

    def compute_logits(self, features: Array) -> Array:
        """Return the logits [examples, classes] of `features`, without the prior."""
        return _encode_features(self.feature_hashes, features) @ self.weights


def _encode_features(feature_hashes: Array, features: Array) -> sparse.csr_array:
    """Return the count of each of `feature_hashes` in each row of `features`."""
    if features.size < len(feature_hashes):
        indices = find_indices(feature_hashes, features)
    else:  # a hash table is faster once the queries repay its construction
        matches = pc.index_in(features.ravel(), pa.array(feature_hashes))
        indices = matches.fill_null(-1).to_numpy().reshape(features.shape)
    is_known = indices >= 0
    columns, offsets = indices[is_known], compute_offsets(is_known.sum(1))
    shape = len(features), len(feature_hashes)
    return sparse.csr_array((np.ones(len(columns), np.float32), columns, offsets), shape)
