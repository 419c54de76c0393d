"""Sparse graph features of pairs, each identified by a 64-bit hash.

An entity's features are its types, its relations, its bucketed edge counts (per relation and in
total), and its edges to hubs. A pair's features are the relations of its two-hop paths, the degrees
of their middle entities, and the fraction of each entity's edges that start a path. None of them
uses the edges between the two entities.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

from factloom.config.schema import FeatureKind
from factloom.kg.paths import PathFinder
from factloom.utils.arrays import (
    Array,
    RaggedArray,
    factorize_values,
    find_indices,
    get_segment_sizes,
)
from factloom.utils.hashing import hash_strings, mix_hashes

FEATURE_SLOTS = 3  # head, tail, pair
PAIR_SLOT = 2
MIN_HUB_DEGREE = 100  # edges
COUNT_THRESHOLDS = 1, 2, 4, 16, 256

# Each block has the index of an entity or pair, and the hash, of each of its features.
FeatureBlocks = Iterator[tuple[Array, Array]]


@dataclass(frozen=True)
class HashedFeatures:
    path_finder: PathFinder
    max_edges: int = 0  # edges to hubs are features of entities up to this degree

    def extract_features(self, pairs: Array, kinds: Collection[FeatureKind]) -> RaggedArray:
        """Return FEATURE_SLOTS rows of sorted hashes for each of `pairs` [n, 2]."""
        entities, partners = pairs.ravel(), pairs[:, ::-1].ravel()
        adjacency, row_count = self.path_finder.graph.adjacency, FEATURE_SLOTS * len(pairs)
        linked, _ = adjacency.find_arcs(entities, partners)
        degrees = get_segment_sizes(adjacency.offsets, entities)
        degrees = degrees - np.bincount(linked, minlength=len(entities))
        generators = {
            "types": self._generate_type_features(entities, partners),
            "relations": self._generate_relation_features(entities, partners, degrees),
            "paths": self._generate_path_features(pairs, degrees.reshape(-1, 2)),
        }
        row_blocks, hash_blocks = [np.empty(0, int)], [np.empty(0, np.uint64)]
        for kind, generator in generators.items():
            for indices, hashes in generator if kind in kinds else ():
                if kind == "paths":
                    pair_ids, slots = indices, np.full_like(indices, PAIR_SLOT)
                else:
                    pair_ids, slots = divmod(indices, 2)
                salts = mix_hashes(slots + hash_strings([kind]).view(np.int64))
                row_blocks.append(FEATURE_SLOTS * pair_ids + slots)
                hash_blocks.append(mix_hashes(hashes ^ salts))
        rows, hashes = np.concatenate(row_blocks), np.concatenate(hash_blocks)
        # The sort key has the row in its high bits, followed by the high bits of the hash.
        row_bits = row_count.bit_length()
        order = np.argsort(
            rows.astype(np.uint64) << np.uint64(64 - row_bits) | hashes >> np.uint64(row_bits)
        )
        return RaggedArray.from_row_ids(rows[order], hashes[order].view(np.int64), row_count)

    def _generate_type_features(self, entities: Array, partners: Array) -> FeatureBlocks:
        graph = self.path_finder.graph
        types = graph.entity_types[entities]
        types = types.filter_values(types.values != partners[types.row_ids])
        yield types.row_ids, graph.entity_hashes[types.values]

    def _generate_relation_features(
        self, entities: Array, partners: Array, degrees: Array
    ) -> FeatureBlocks:
        graph = self.path_finder.graph
        adjacency, relation_hashes = graph.adjacency, graph.arc_relation_hashes
        relation_counts = graph.relation_counts[entities]
        indices, (relations, counts) = relation_counts.row_ids, relation_counts.values.T
        linked, pair_arcs = adjacency.find_arcs(entities, partners)
        pair_codes = linked * len(relation_hashes) + adjacency.relation[pair_arcs]
        counts[find_indices(indices * len(relation_hashes) + relations, pair_codes)] -= 1
        yield from _generate_count_features(indices, relation_hashes[relations], counts)
        yield np.flatnonzero(degrees), _compute_log_buckets(degrees[degrees > 0], 2)

        low_degree_entities = np.where(degrees <= self.max_edges, entities, -1)
        arcs = RaggedArray.gather_indices(adjacency.offsets, low_degree_entities)
        indices, targets = arcs.row_ids, adjacency.target[arcs.values]
        is_hub = (targets != partners[indices]) & (adjacency.degree[targets] >= MIN_HUB_DEGREE)
        hub_relation_hashes = relation_hashes[adjacency.relation[arcs.values[is_hub]]]
        hub_hashes = graph.entity_hashes[targets[is_hub]]
        yield indices[is_hub], mix_hashes(hub_relation_hashes) + hub_hashes

    def _generate_path_features(self, pairs: Array, degrees: Array) -> FeatureBlocks:
        graph = self.path_finder.graph
        relation_hashes, relation_count = graph.arc_relation_hashes, len(graph.arc_relation_hashes)
        for chunk, paths in self.path_finder.search_paths(pairs):
            pair_ids = paths.pair + chunk.start
            codes = (paths.pair * relation_count + paths.first) * relation_count + paths.second
            hashes = mix_hashes(relation_hashes[paths.first]) + relation_hashes[paths.second]
            unique, inverse = factorize_values(codes)
            counts = np.bincount(inverse)
            yield from _generate_count_features(pair_ids[unique], hashes[unique], counts)

            degree_buckets = _compute_log_buckets(graph.adjacency.degree[paths.middle], 0.5)
            unique, _ = factorize_values(mix_hashes(codes) + degree_buckets)
            yield pair_ids[unique], hashes[unique] + mix_hashes(degree_buckets[unique])

            pair_ids, path_counts = np.unique(pair_ids, return_counts=True)
            for argument in (0, 1):
                buckets = _compute_log_buckets(path_counts / degrees[pair_ids, argument], 2)
                yield pair_ids, mix_hashes(buckets) + np.uint64(argument)


def select_pair_features(features: RaggedArray, pair_indices: Array) -> RaggedArray:
    """Return the rows of `pair_indices` from the result of `HashedFeatures.extract_features`."""
    return features[(FEATURE_SLOTS * pair_indices[:, None] + np.arange(FEATURE_SLOTS)).ravel()]


def _compute_log_buckets(values: Array, buckets_per_doubling: float) -> Array:
    return np.floor(buckets_per_doubling * np.log2(values)).astype(np.int64).view(np.uint64)


def _generate_count_features(indices: Array, hashes: Array, counts: Array) -> FeatureBlocks:
    """Yield one feature for each of COUNT_THRESHOLDS that a count reaches."""
    for threshold in COUNT_THRESHOLDS:
        is_reached = counts >= threshold
        yield indices[is_reached], mix_hashes(hashes[is_reached] + np.uint64(threshold))
