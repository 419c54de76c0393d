"""Two-hop paths between entities, weighted by path-constraint resource allocation (PCRA)."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from factloom.kg.graph import Graph
from factloom.utils.arrays import (
    Array,
    RaggedArray,
    compute_segment_ids,
    compute_segment_positions,
    concatenate_ranges,
    is_in_sorted,
    split_by_cost,
)

ARC_CHUNK_SIZE = 500_000


@dataclass(frozen=True)
class Paths:
    """Paths head —first→ middle —second→ tail, sorted by the pair index `pair`.

    `first` and `second` are arc relations, which include the inverses, and `middle` is an entity.
    """

    pair: Array
    first: Array
    middle: Array
    second: Array


@dataclass(frozen=True)
class PathFinder:
    graph: Graph

    def search_paths(self, pairs: Array) -> Iterator[tuple[slice, Paths]]:
        """Yield consecutive slices of `pairs` [n, 2], each with all the paths of its pairs.

        `Paths.pair` is relative to the slice. The search expands the endpoint with the lower
        degree, so a hub costs nothing unless it is paired with another hub.
        """
        adjacency, relation_count = self.graph.adjacency, len(self.graph.relations)
        is_valid = (pairs >= 0).all(1) & (pairs[:, 0] != pairs[:, 1])
        degrees = np.zeros(pairs.shape, np.int64)
        degrees[is_valid] = adjacency.degree[pairs[is_valid]]
        is_reversed, costs = degrees[:, 1] < degrees[:, 0], degrees.min(1)
        sources, targets = np.where(is_reversed[:, None], pairs[:, ::-1], pairs).T
        for chunk in split_by_cost(costs + 1, ARC_CHUNK_SIZE):
            pair = compute_segment_ids(costs[chunk])
            source_arcs = concatenate_ranges(adjacency.offsets[sources[chunk]], costs[chunk])
            # Searching from the target keeps the codes of one pair adjacent and sorted.
            matches, target_arcs = adjacency.find_arcs(
                targets[chunk][pair], adjacency.target[source_arcs]
            )
            pair, source_arcs = pair[matches], source_arcs[matches]
            head_arcs, tail_arcs = np.where(
                is_reversed[chunk][pair], (target_arcs, source_arcs), (source_arcs, target_arcs)
            )
            first, middle = adjacency.relation[head_arcs], adjacency.target[head_arcs]
            # The second step is the inverse of the arc from the tail.
            second = (adjacency.relation[tail_arcs] + relation_count) % (2 * relation_count)
            yield chunk, Paths(pair, first, middle, second)

    def compute_resource(self, pairs: Array, paths: Paths, direct_edges: bool = False) -> Array:
        """Return the fraction of a unit resource at the head that each of `paths` delivers.

        Unless `direct_edges` is true, the edges between a pair's two entities receive no resource.
        """
        graph = self.graph
        fanouts = graph.get_fanout(pairs[paths.pair, 0], paths.first)
        if not direct_edges:
            pair_indices, direct_arcs = graph.adjacency.find_arcs(*pairs.T)
            stride = len(graph.arc_relation_hashes)
            direct_codes = pair_indices * stride + graph.adjacency.relation[direct_arcs]
            fanouts -= is_in_sorted(direct_codes, paths.pair * stride + paths.first)
        return 1 / (fanouts * graph.get_fanout(paths.middle, paths.second))

    def count_paths(self, pairs: Array) -> Array:
        """Return the number of two-hop paths of each of `pairs` [n, 2]."""
        counts = np.zeros(len(pairs), np.int64)
        for chunk, paths in self.search_paths(pairs):
            counts[chunk] = np.bincount(paths.pair, minlength=chunk.stop - chunk.start)
        return counts

    def find_top_paths(self, pairs: Array, limit: int) -> RaggedArray:
        """Return each pair's `limit` most reliable paths, as rows of (first, middle, second)."""
        row_ids, values = [np.empty(0, int)], [np.empty((0, 3), np.int32)]
        for chunk, paths in self.search_paths(pairs):
            steps = np.column_stack([paths.first, paths.middle, paths.second])
            resource = self.compute_resource(pairs[chunk], paths)
            # The path itself breaks ties, because the search order depends on the degrees.
            order = np.lexsort((paths.second, paths.first, paths.middle, -resource, paths.pair))
            top = order[compute_segment_positions(paths.pair[order]) < limit]
            row_ids.append(paths.pair[top] + chunk.start)
            values.append(steps[top])
        return RaggedArray.from_row_ids(np.concatenate(row_ids), np.concatenate(values), len(pairs))
