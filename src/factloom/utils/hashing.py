"""64-bit hashes of strings and pairs that are identical on every machine.

Saved models store these hashes and splits derive from them, so changing a hash function changes
the model format.
"""

from collections.abc import Sequence

import numpy as np

from factloom.utils.arrays import Array, compute_offsets, concatenate_ranges
from factloom.utils.freebase import canonicalize_id


def mix_hashes(values: Array) -> Array:
    """Apply the SplitMix64 step, a bijection on 64-bit integers, to `values`."""
    hashes = values.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    hashes ^= hashes >> np.uint64(30)
    hashes *= np.uint64(0xBF58476D1CE4E5B9)
    hashes ^= hashes >> np.uint64(27)
    hashes *= np.uint64(0x94D049BB133111EB)
    hashes ^= hashes >> np.uint64(31)
    return hashes


def to_code_points(text: str) -> Array:
    return np.frombuffer(text.encode("utf-32-le"), np.uint32)


def hash_segments(code_points: Array, sizes: Array) -> Array:
    """Return one hash for each consecutive segment of `code_points` with these `sizes`."""
    terms = concatenate_ranges(np.zeros_like(sizes), sizes) << 21 | code_points
    cumulative = np.zeros(len(code_points) + 1, np.uint64)
    np.cumsum(mix_hashes(terms), out=cumulative[1:])
    return np.diff(cumulative[compute_offsets(sizes)])


def hash_strings(strings: Sequence[str]) -> Array:
    sizes = np.fromiter(map(len, strings), np.int64, len(strings))
    return hash_segments(to_code_points("".join(strings)), sizes)


def hash_entity_ids(ids: Sequence[str]) -> Array:
    """Hash `ids` so that all notations of one Freebase id have the same hash."""
    return hash_strings(list(map(canonicalize_id, ids)))


def hash_unordered_pairs(entity_hashes: Array) -> Array:
    """Hash each row of `entity_hashes` [n, 2], independently of the order within the row."""
    return mix_hashes(mix_hashes(entity_hashes[:, 0]) + mix_hashes(entity_hashes[:, 1]))


def hash_ordered_pairs(entity_hashes: Array) -> Array:
    """Hash each row of `entity_hashes` [n, 2], so that a pair and its reverse differ."""
    return mix_hashes(entity_hashes[:, 0]) + entity_hashes[:, 1]


def hash_to_uniform(hashes: Array, salt: str) -> Array:
    """Map `hashes` to uniform floats in [0, 1) that are independent for each `salt`."""
    return (mix_hashes(hashes ^ hash_strings([salt])) >> np.uint64(11)) / 2**53
