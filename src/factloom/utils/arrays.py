"""Vectorized operations on segments, ragged rows and sorted keys.

A segment is a contiguous range of array elements. Consecutive segments are described by their
sizes, by their offsets, or by the segment id of each element.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]


def compute_offsets(sizes: Array) -> Array:
    """Return the start offset of each segment in `sizes`, followed by the total size."""
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])


def get_segment_sizes(offsets: Array, segment_ids: Array) -> Array:
    """Return the size of each segment in `segment_ids`. Segment -1 is empty."""
    return np.where(segment_ids < 0, 0, offsets[segment_ids + 1] - offsets[segment_ids])


def compute_segment_ids(sizes: Array) -> Array:
    """Return the segment id of each element of consecutive segments with these `sizes`."""
    return np.repeat(np.arange(len(sizes)), sizes)


def concatenate_ranges(starts: Array, sizes: Array) -> Array:
    """Return the concatenation of `range(start, start + size)` for each start and size."""
    offsets = compute_offsets(sizes)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], sizes)


def mark_run_starts(*columns: Array) -> Array:
    """Return a mask of the rows that differ from the previous row in any of `columns`."""
    is_start = np.zeros(len(columns[0]), bool)
    is_start[:1] = True
    for column in columns:
        is_start[1:] |= column[1:] != column[:-1]
    return is_start


def compute_segment_positions(segment_ids: Array) -> Array:
    """Return each element's zero-based index within its contiguous segment."""
    indices = np.arange(len(segment_ids))
    return indices - np.maximum.accumulate(np.where(mark_run_starts(segment_ids), indices, 0))


def select_top_k_per_group(group_ids: Array, scores: Array, limit: int) -> Array:
    """Return the indices of each group's `limit` highest `scores`.

    The result is sorted by group, then by descending score. Ties keep their input order.
    """
    order = np.lexsort((-scores, group_ids))
    return order[compute_segment_positions(group_ids[order]) < limit]


def argmax_per_segment(segment_ids: Array, scores: Array) -> Array:
    """Return the index of each segment's first maximum. `segment_ids` must be ascending.

    This equals `select_top_k_per_group` with a limit of 1, and needs no sort.
    """
    is_start = mark_run_starts(segment_ids)
    maxima = np.maximum.reduceat(scores, np.flatnonzero(is_start))
    indices = np.flatnonzero(scores == maxima[np.cumsum(is_start) - 1])
    return indices[mark_run_starts(segment_ids[indices])]


def sort_unique(values: Array) -> Array:
    """Return the sorted unique `values`. On large integer arrays, `np.unique` is slower."""
    values = np.sort(values, axis=None)
    return values[mark_run_starts(values)]


def sort_unique_rows(rows: Array) -> Array:
    """Return the unique rows of an integer matrix in lexicographic order."""
    columns = sort_columns(*rows.T)
    is_first = mark_run_starts(*columns)
    return np.column_stack([column[is_first] for column in columns])


def argsort_columns(*columns: Array) -> Array:
    """Return the stable lexicographic order of integer `columns`, the first being primary."""
    order, remaining = np.arange(len(columns[0])), list(columns)
    # Each pass sorts by as many trailing columns as fit in an int64 together with the row index.
    while remaining:
        bit_counts = np.cumsum([_count_bits(column) for column in reversed(remaining)])
        column_count = np.count_nonzero(bit_counts + _count_bits(order) < 64)
        if not column_count:
            return order[np.lexsort([column[order] for column in reversed(remaining)])]
        trailing = [column[order] for column in remaining[-column_count:]]
        remaining = remaining[:-column_count]
        order = order[sort_columns(*trailing, np.arange(len(order)))[-1]]
    return order


def sort_columns(*columns: Array) -> list[Array]:
    """Return integer `columns` with their rows in lexicographic order."""
    bit_counts = list(map(_count_bits, columns))
    if sum(bit_counts) > 63:
        order = argsort_columns(*columns)
        return [column[order] for column in columns]
    packed = np.zeros(len(columns[0]), np.int64)  # `sort` is much faster than `argsort`
    for column, bit_count in zip(columns, bit_counts, strict=True):
        packed <<= bit_count
        packed |= column.astype(np.int64, copy=False)
    packed.sort()
    unpacked = []
    for column, bit_count in zip(columns[::-1], bit_counts[::-1], strict=True):
        unpacked.append((packed & (1 << bit_count) - 1).astype(column.dtype))
        packed >>= bit_count
    return unpacked[::-1]


def _count_bits(column: Array) -> int:
    return 64 if column.min(initial=0) < 0 else int(column.max(initial=0)).bit_length()


def factorize_values(values: Array) -> tuple[Array, Array]:
    """Return the first index of each unique value, by ascending value, and the inverse indices."""
    order = np.argsort(values)  # `np.unique` would sort stably, at several times the cost
    is_start, inverse = mark_run_starts(values[order]), np.empty_like(order)
    inverse[order] = np.cumsum(is_start) - 1
    return np.minimum.reduceat(order, np.flatnonzero(is_start)), inverse


def compact_indices(values: Array, bound: int) -> tuple[Array, Array]:
    """Return the sorted unique `values`, which lie in [0, `bound`), and the inverse indices."""
    is_present, new_indices = np.zeros(bound, bool), np.empty(bound, np.intp)
    is_present[values] = True
    unique = np.flatnonzero(is_present)
    new_indices[unique] = np.arange(len(unique))
    return unique, new_indices.take(values)


def find_indices(keys: Array, queries: Array) -> Array:
    """Return the index of each of `queries` in the sorted `keys`, or -1 if it is absent."""
    if not len(keys):
        return np.full(queries.shape, -1)
    flat = queries.ravel()
    if len(keys) > 10_000 and np.count_nonzero(flat[1:] < flat[:-1]) > 0.3 * len(flat):
        order = np.argsort(flat)  # sorted queries save more in cache misses than the sort costs
        indices = np.empty_like(order)
        indices[order] = find_indices(keys, flat[order])
        return indices.reshape(queries.shape)
    indices = np.minimum(np.searchsorted(keys, queries), len(keys) - 1)
    return np.where(keys[indices] == queries, indices, -1)


def is_in_sorted(keys: Array, queries: Array) -> Array:
    """Return a mask of the `queries` that are in the sorted `keys`."""
    return find_indices(keys, queries) >= 0


def lookup_values(keys: Array, values: Array, queries: Array, default: int) -> Array:
    """Map each of `queries` from the sorted `keys` to `values`, or to `default` if it is absent."""
    indices = find_indices(keys, queries)
    result = np.full(queries.shape + values.shape[1:], default, values.dtype)
    result[indices >= 0] = values[indices[indices >= 0]]
    return result


def find_all_matches(keys: Array, queries: Array) -> tuple[Array, Array]:
    """Return (query indices, key indices) of the inner join of `queries` and the sorted `keys`."""
    starts = find_indices(keys, queries)
    matched = np.flatnonzero(starts >= 0)
    sizes = np.searchsorted(keys, queries[matched], "right") - starts[matched]
    return np.repeat(matched, sizes), concatenate_ranges(starts[matched], sizes)


def build_bloom_filter(keys: Array) -> Array:
    """Return a Bloom filter of 64-bit `keys`, which avoids most searches for absent values."""
    bloom_filter = np.zeros(2 << len(keys).bit_length(), np.uint8)
    np.bitwise_or.at(bloom_filter, *_locate_bits(bloom_filter, keys))
    return bloom_filter


def query_bloom_filter(bloom_filter: Array, queries: Array) -> Array:
    """Return the indices of the `queries` in `bloom_filter`, including a few false positives."""
    byte_indices, bit_masks = _locate_bits(bloom_filter, queries)
    return np.flatnonzero(bloom_filter[byte_indices] & bit_masks != 0)


def _locate_bits(bloom_filter: Array, keys: Array) -> tuple[Array, Array]:
    """Return the byte index and the bit mask of each of `keys` in `bloom_filter`."""
    hashes = keys.view(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    hashes >>= np.uint64(62 - len(bloom_filter).bit_length())
    return hashes.view(np.int64) >> 3, 1 << (hashes.astype(np.uint8) & 7)


def split_by_cost(costs: Array, budget: int) -> Iterator[slice]:
    """Yield consecutive slices of `costs` that sum to at most `budget`, or hold one element."""
    cumulative, start = compute_offsets(costs), 0
    while start < len(costs):
        stop = int(np.searchsorted(cumulative, cumulative[start] + budget, "right")) - 1
        stop = max(start + 1, stop)
        yield slice(start, stop)
        start = stop


@dataclass(frozen=True)
class RaggedArray:
    """Rows of different lengths: row i is `values[offsets[i]:offsets[i + 1]]`."""

    offsets: Array
    values: Array

    @classmethod
    def from_row_ids(cls, row_ids: Array, values: Array, row_count: int) -> Self:
        """Group `values` by their ascending `row_ids` into at least `row_count` rows."""
        values = np.ascontiguousarray(values)  # otherwise each `take` would copy all of them
        return cls(compute_offsets(np.bincount(row_ids, minlength=row_count)), values)

    @property
    def sizes(self) -> Array:
        return np.diff(self.offsets)

    @property
    def row_ids(self) -> Array:
        """The row index of each value."""
        return compute_segment_ids(self.sizes)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @classmethod
    def gather_indices(cls, offsets: Array, rows: Array) -> Self:
        """Return the value indices of `rows` in an array with these `offsets`. Row -1 is empty."""
        sizes = get_segment_sizes(offsets, rows)
        return cls(compute_offsets(sizes), concatenate_ranges(offsets[rows], sizes))

    def __getitem__(self, rows: Array) -> Self:
        """Return the rows at the indices `rows`, in that order. Row -1 is empty."""
        indices = self.gather_indices(self.offsets, rows)
        return type(self)(indices.offsets, self.values.take(indices.values, axis=0))

    def concatenate(self, other: Self) -> Self:
        """Return these rows followed by the rows of `other`."""
        offsets = np.append(self.offsets, self.offsets[-1] + other.offsets[1:])
        return type(self)(offsets, np.concatenate([self.values, other.values]))

    def filter_values(self, mask: Array) -> Self:
        """Return the same rows with only the values where `mask` is true."""
        return type(self)(compute_offsets(mask)[self.offsets], self.values[mask])

    def truncate_rows(self, limit: int) -> Self:
        """Return the first `limit` values of each row."""
        return self.filter_values(compute_segment_positions(self.row_ids) < limit)
