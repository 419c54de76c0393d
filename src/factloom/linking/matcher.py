"""Dictionary matching of hashed term sequences."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from factloom.utils.arrays import (
    Array,
    RaggedArray,
    build_bloom_filter,
    compact_indices,
    find_indices,
    query_bloom_filter,
    sort_unique,
)
from factloom.utils.hashing import mix_hashes


@dataclass(frozen=True)
class PhraseMatcher:
    """A table of hashed term prefixes. A name's id is the rank of its hash among all names."""

    prefix_hashes: Array  # sorted hashes of each name's first term, first two terms, and so on
    prefix_name_ids: Array  # the id of the name that each prefix completes, or -1

    @classmethod
    def build(cls, names: RaggedArray) -> tuple["PhraseMatcher", Array]:
        """Return a matcher for `names`, which are rows of term keys, and each name's hash."""
        hashes = compute_prefix_hashes(names)
        prefix_hashes, name_hashes = sort_unique(hashes), hashes[names.offsets[1:] - 1]
        complete = find_indices(prefix_hashes, sort_unique(name_hashes))
        prefix_name_ids = np.full(len(prefix_hashes), -1)
        prefix_name_ids[complete] = np.arange(len(complete))
        return cls(prefix_hashes, prefix_name_ids), name_hashes

    @cached_property
    def _bloom_filter(self) -> Array:
        return build_bloom_filter(self.prefix_hashes)

    def find_matches(
        self, vocabulary: Array, term_ids: Array, starts: Array, is_barrier: Array
    ) -> Array:
        """Return every name that begins at one of the indices `starts`, nested ones too.

        The text is the keys `vocabulary[term_ids]`. No match continues into an index that
        `is_barrier`, which has an additional true entry.
        The result is [3, n]: first index, last index + 1 and name id.
        """
        rows, inverse = compact_indices(term_ids[starts], len(vocabulary))
        prefixes = self._find_prefixes(vocabulary[rows])[inverse]
        matches, length = [np.empty((3, 0), int)], 1
        while len(active := np.flatnonzero(prefixes >= 0)):
            starts, prefixes = starts[active], prefixes[active]
            stops, name_ids = starts + length, self.prefix_name_ids[prefixes]
            complete = np.flatnonzero(name_ids >= 0)
            matches.append(np.stack([starts[complete], stops[complete], name_ids[complete]]))
            hashes = extend_prefix_hash(
                self.prefix_hashes[prefixes], vocabulary[term_ids.take(stops, mode="clip")]
            )
            prefixes = np.where(is_barrier[stops], -1, self._find_prefixes(hashes))
            length += 1
        return np.concatenate(matches, axis=1)

    def _find_prefixes(self, hashes: Array) -> Array:
        """Return the index of each of `hashes` in `prefix_hashes`, or -1."""
        indices = np.full(len(hashes), -1)
        candidates = query_bloom_filter(self._bloom_filter, hashes)
        indices[candidates] = find_indices(self.prefix_hashes, hashes[candidates])
        return indices


def compute_prefix_hashes(names: RaggedArray) -> Array:
    """Return the hash of the prefix that ends at each value of `names`."""
    hashes, sizes = names.values.copy(), names.sizes
    active = np.arange(len(names))
    for position in range(1, sizes.max(initial=0)):
        active = active[sizes[active] > position]
        indices = names.offsets[active] + position
        hashes[indices] = extend_prefix_hash(hashes[indices - 1], hashes[indices])
    return hashes


def extend_prefix_hash(prefix_hashes: Array, token_hashes: Array) -> Array:
    return mix_hashes(prefix_hashes) + token_hashes
