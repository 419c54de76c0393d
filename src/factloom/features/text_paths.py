"""Paths through the training text: h shares a sentence with m, and m shares another with t.

The hops do not depend on labels, and never contain held-out text.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from factloom.data.bags import Bags
from factloom.kg.graph import Graph
from factloom.kg.paths import PathFinder
from factloom.utils.arrays import (
    Array,
    RaggedArray,
    find_indices,
    mark_run_starts,
    sort_unique_rows,
)
from factloom.utils.hashing import hash_unordered_pairs

MAX_HOP_ROWS = 2


class TextPaths(NamedTuple):
    hops: RaggedArray  # for each pair, its paths' first and second hops, as indices into `bags`
    middles: Array  # the hash of each path's middle entity
    bags: Bags


@dataclass(frozen=True)
class TextPathIndex:
    bags: Bags  # one for each unordered pair, sorted by pair hash

    @classmethod
    def from_bags(cls, train: Bags) -> Self:
        order = np.lexsort((train.pair_entity_hashes[:, 0], train.pair_hashes))
        bags = replace(train, rows=train.rows.truncate_rows(MAX_HOP_ROWS)).reindex_labels(())
        return cls(bags.select_bags(order[mark_run_starts(train.pair_hashes[order])]))

    @cached_property
    def _path_finder(self) -> PathFinder:
        triples = sort_unique_rows(np.insert(self.bags.pairs, 1, 0, axis=1))
        relations = pa.table({"id": ["shares a sentence with"]})
        graph = Graph(
            self.bags.entities, relations, self.bags.entity_hashes, triples, triples[:0, :2]
        )
        return PathFinder(graph)

    def find_paths(self, entity_hashes: Array, limit: int) -> TextPaths:
        """Return the `limit` most reliable paths of each of the pairs `entity_hashes` [n, 2]."""
        graph = self._path_finder.graph
        paths = self._path_finder.find_top_paths(graph.find_entities(entity_hashes), limit)
        heads, tails = entity_hashes[paths.row_ids].T
        middles = graph.entity_hashes[paths.values[:, 1]]
        hop_pairs = np.column_stack([heads, middles, middles, tails]).reshape(-1, 2)
        bag_indices = find_indices(self.bags.pair_hashes, hash_unordered_pairs(hop_pairs))
        is_reversed = self.bags.pair_entity_hashes[bag_indices, 0] != hop_pairs[:, 0]
        codes, hops = np.unique(2 * bag_indices + is_reversed, return_inverse=True)
        bags = self.bags.select_bags(codes // 2).swap_arguments(codes % 2 == 1)
        return TextPaths(RaggedArray(paths.offsets, hops.reshape(-1, 2)), middles, bags)
