"""Sparse counts that are computed for each partition and summed over the corpus."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from factloom.execution.executor import merge_incrementally
from factloom.utils.arrays import Array, lookup_values, mark_run_starts


@dataclass(frozen=True)
class SparseCounter:
    keys: Array  # sorted and unique
    counts: Array  # one count, or one row of counts, for each key

    @classmethod
    def from_counts(cls, keys: Array, counts: Array) -> "SparseCounter":
        """Sum the `counts` of equal `keys`, which may be in any order."""
        order = np.argsort(keys)
        starts, counts = np.flatnonzero(mark_run_starts(keys[order])), counts.take(order, axis=0)
        return cls(keys[order[starts]], np.add.reduceat(counts, starts, dtype=np.int64))

    @classmethod
    def sum_counters(cls, counters: Iterable["SparseCounter"]) -> "SparseCounter":
        def sum_batch(batch: list[SparseCounter]) -> SparseCounter:
            keys = np.concatenate([counter.keys for counter in batch])
            return cls.from_counts(keys, np.concatenate([counter.counts for counter in batch]))

        return merge_incrementally(counters, sum_batch)

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, keys: Array) -> Array:
        return lookup_values(self.keys, self.counts, keys, 0)
