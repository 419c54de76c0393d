"""Training paths for PTransE: the weighted relation sequences between each triple's entities."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from factloom.kg.graph import Graph
from factloom.kg.paths import PathFinder
from factloom.utils.arrays import Array, find_all_matches, mark_run_starts

MIN_RELIABILITY = 0.01


@dataclass(frozen=True)
class PathReliabilities:
    """Sequences of one or two relations that lead from an arc's source to its target."""

    arc: Array
    steps: Array  # [n, 2] arc relations; the second is -1 in a sequence of one
    weight: Array  # reliability R(p | h, t) × (0.99 × confidence c(r | p) + 0.01)


def compute_path_reliabilities(graph: Graph) -> PathReliabilities:
    """Weight the relation sequences of each arc (h, r, t) in `graph`, as in Lin et al. 2015.

    R is a sequence's fraction of the resource that reaches t from h in one or two steps. c is the
    fraction of the sequence's instances in the graph whose endpoints r also connects.
    """
    adjacency, finder = graph.adjacency, PathFinder(graph)
    # A sequence's code is first × base + second + 1, so the last digit of a single step is 0.
    base = len(graph.arc_relation_hashes) + 1
    is_pair_start = mark_run_starts(adjacency.codes)
    arc_pairs = np.cumsum(is_pair_start) - 1
    pairs = np.column_stack([adjacency.source[is_pair_start], adjacency.target[is_pair_start]])

    results = []
    joint_counts = sparse.csr_array((base, base * base), dtype=np.float64)  # [relation, sequence]
    for chunk, paths in finder.search_paths(pairs):
        direct_arcs = np.arange(*np.searchsorted(arc_pairs, [chunk.start, chunk.stop]))
        direct_pairs = arc_pairs[direct_arcs] - chunk.start
        direct_relations = adjacency.relation[direct_arcs]
        first = np.concatenate([direct_relations, paths.first]).astype(np.int64)
        sequences = first * base + np.concatenate([np.zeros_like(direct_arcs), paths.second + 1])
        pair = np.concatenate([direct_pairs, paths.pair])
        direct_resource = 1 / graph.get_fanout(pairs[chunk][direct_pairs, 0], direct_relations)
        path_resource = finder.compute_resource(pairs[chunk], paths, direct_edges=True)
        resource = np.concatenate([direct_resource, path_resource])
        codes, inverse, instance_counts = np.unique(
            pair * base**2 + sequences, return_inverse=True, return_counts=True
        )
        reliability = np.bincount(inverse, resource / np.bincount(pair, resource)[pair])

        rows, matches = find_all_matches(codes // base**2, direct_pairs)
        arcs, relations = direct_arcs[rows], direct_relations[rows]
        sequences, reliability = codes[matches] % base**2, reliability[matches]
        joint_counts += sparse.coo_array(
            (instance_counts[matches], (relations, sequences)), joint_counts.shape
        )
        is_useful = (reliability > MIN_RELIABILITY) & (sequences != relations * base)
        results.append((arcs[is_useful], sequences[is_useful], reliability[is_useful]))

    arcs, sequences, reliability = map(np.concatenate, zip(*results, strict=True))
    steps = np.column_stack([sequences // base, sequences % base - 1])
    if not len(arcs):
        return PathReliabilities(arcs, steps, reliability)
    walk_counts = _count_walks(graph, arc_pairs, steps)
    confidence = joint_counts[adjacency.relation[arcs], sequences] / walk_counts
    return PathReliabilities(arcs, steps, reliability * (0.99 * confidence + 0.01))


def _count_walks(graph: Graph, arc_pairs: Array, steps: Array) -> Array:
    """Count the walks that follow each sequence in `steps` without returning to their start."""
    adjacency, relation_count = graph.adjacency, len(graph.arc_relation_hashes)

    def count_cooccurrences(arc_groups: Array) -> sparse.csr_array:
        incidence = sparse.csr_array(
            (np.ones(len(arc_groups)), (arc_groups, adjacency.relation)),
            (arc_groups.max() + 1, relation_count),
        )
        return (incidence.T @ incidence).tocsr()

    # A walk is two arcs that leave its middle entity for different targets, one of them reversed.
    walks = count_cooccurrences(adjacency.source) - count_cooccurrences(arc_pairs)
    first, second = steps.T
    two_step_counts = walks[(first + relation_count // 2) % relation_count, second.clip(min=0)]
    return np.where(second < 0, np.bincount(adjacency.relation)[first], two_step_counts)
