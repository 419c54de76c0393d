"""Statement nodes: nodes that restate a fact as a two-hop path, as in RDF reification.

They are recognized by structure alone. A role is a relation as seen from one of its ends, and a
pattern is two roles of one node. Statement nodes form a group that has no real entities, and in
which a pattern often leads to two linked neighbors. A group is the nodes with one role or, where
a statement repeats its fact's relation on both hops, the nodes with the same set of roles.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from factloom.kg.graph import Graph
from factloom.utils.arrays import Array, RaggedArray, is_in_sorted, sort_unique, split_by_cost
from factloom.utils.hashing import hash_unordered_pairs

MAX_ENTITY_FRACTION = 0.02  # of a group; a statement's id may match a word by accident
MIN_LINKED_FRACTION = 0.7  # of a pattern's paths; a deprecated statement has no direct edge
MIN_RIGID_LINKED_FRACTION = 0.05  # the same, where two roles always occur together, once each
RIGID_TOLERANCE = 0.02
MAX_DEGREE = 32  # the neighbors of a larger node are linked by chance
PATH_CHUNK_SIZE = 1_000_000


def find_statement_nodes(graph: Graph, is_entity: Array, linked_pair_hashes: Array) -> Array:
    """Return a mask [nodes] of the statement nodes of `graph`.

    `is_entity` [nodes] marks known real entities. `linked_pair_hashes` are the sorted hashes of
    the pairs that a statement node may restate.
    """
    nodes, roles = graph.relation_counts.row_ids, graph.relation_counts.values[:, 0]
    relation_count = len(graph.relations)
    role_set_hashes = np.zeros(graph.entity_count, np.uint64)
    np.add.at(role_set_hashes, nodes, graph.arc_relation_hashes[roles] | np.uint64(1))
    codes = np.sort(nodes * relation_count + roles % max(1, relation_count))
    chain_nodes = sort_unique(codes[1:][codes[1:] == codes[:-1]] // max(1, relation_count))
    role_sets = np.unique(role_set_hashes[chain_nodes], return_inverse=True)[1]
    by_role_set = _find_restating_groups(
        graph,
        chain_nodes,
        role_sets,
        _find_auxiliary_groups(chain_nodes, role_sets, is_entity),
        lambda first, second: first == second + relation_count,
        linked_pair_hashes,
    )
    graph = remove_edges(graph, by_role_set & ~is_entity)
    nodes, roles = graph.relation_counts.row_ids, graph.relation_counts.values[:, 0]
    is_auxiliary_role = _find_auxiliary_groups(nodes, roles, is_entity)
    by_role = _find_restating_groups(
        graph,
        nodes,
        roles,
        is_auxiliary_role,
        lambda first, second: is_auxiliary_role[first],
        linked_pair_hashes,
    )

    return (by_role | by_role_set) & ~is_entity


def remove_edges(graph: Graph, node_mask: Array) -> Graph:
    """Return `graph` without the triples and types that touch a node of `node_mask`."""
    if not node_mask.any():
        return graph
    triples = graph.triples[~node_mask[graph.triples[:, ::2]].any(1)]
    return replace(graph, triples=triples, types=graph.types[~node_mask[graph.types].any(1)])


def _find_auxiliary_groups(nodes: Array, groups: Array, is_entity: Array) -> Array:
    """Return a mask of the groups without real entities. `nodes[i]` belongs to `groups[i]`."""
    return np.bincount(groups, is_entity[nodes]) <= MAX_ENTITY_FRACTION * np.bincount(groups)


def _find_restating_groups(
    graph: Graph,
    nodes: Array,
    groups: Array,
    is_auxiliary: Array,
    is_pattern: Callable[[Array, Array], Array],
    linked_pair_hashes: Array,
) -> Array:
    """Return a mask [nodes] of the members of the auxiliary groups that restate facts."""
    is_candidate = is_auxiliary[groups] & (graph.adjacency.degree[nodes] <= MAX_DEGREE)
    path_nodes, patterns, is_linked = _list_paths(
        graph, sort_unique(nodes[is_candidate]), is_pattern, linked_pair_hashes
    )
    patterns, pattern_ids, path_counts = np.unique(
        patterns, return_inverse=True, return_counts=True
    )
    role_count = 2 * len(graph.relations)
    role_node_counts = np.bincount(graph.relation_counts.values[:, 0], minlength=role_count)
    pattern_node_counts = role_node_counts[np.array(np.divmod(patterns, max(1, role_count)))]
    is_rigid = (abs(pattern_node_counts - path_counts) <= RIGID_TOLERANCE * path_counts).all(0)
    min_fractions = np.where(is_rigid, MIN_RIGID_LINKED_FRACTION, MIN_LINKED_FRACTION)
    is_reliable = np.bincount(pattern_ids, is_linked) >= min_fractions * path_counts
    restates_fact = np.zeros(graph.entity_count, bool)
    restates_fact[path_nodes[is_reliable[pattern_ids]]] = True
    restating_counts = np.bincount(groups, restates_fact[nodes])
    is_statement = is_auxiliary & (restating_counts >= MIN_LINKED_FRACTION * np.bincount(groups))
    return np.bincount(nodes, is_statement[groups], graph.entity_count) > 0


def _list_paths(
    graph: Graph,
    nodes: Array,
    is_pattern: Callable[[Array, Array], Array],
    linked_pair_hashes: Array,
) -> Array:
    """Return [3, paths]: the middle node and the pattern of each path through `nodes` whose roles
    pass `is_pattern`, and whether its two ends are linked."""
    adjacency, role_count = graph.adjacency, 2 * len(graph.relations)
    blocks = [np.empty((3, 0), np.int64)]
    for chunk in split_by_cost(adjacency.degree[nodes] ** 2, PATH_CHUNK_SIZE):
        first_arcs = RaggedArray.gather_indices(adjacency.offsets, nodes[chunk])
        second_arcs = first_arcs[first_arcs.row_ids]
        arcs = np.column_stack([first_arcs.values[second_arcs.row_ids], second_arcs.values])
        neighbors, roles = adjacency.target[arcs], adjacency.relation[arcs].astype(np.int64)
        kept = np.flatnonzero(is_pattern(*roles.T) & (neighbors[:, 0] != neighbors[:, 1]))
        pair_hashes = hash_unordered_pairs(graph.entity_hashes[neighbors[kept]])
        columns = (
            nodes[chunk][first_arcs.row_ids[second_arcs.row_ids[kept]]],
            roles[kept, 0] * role_count + roles[kept, 1],
            is_in_sorted(linked_pair_hashes, pair_hashes),
        )
        blocks.append(np.stack(columns))
    return np.hstack(blocks)
