"""Statistics of a graph's relations that make a candidate fact more or less plausible."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow.compute as pc

from factloom.kg.graph import Graph
from factloom.utils.arrays import Array, find_indices, get_segment_sizes

MAX_LOG_DEGREE_RATIO = 3
MAX_COMMON_NOUN_FRACTION = 0.05  # of the heads or tails of a relation that takes proper names


@dataclass(frozen=True)
class RelationPriors:
    """`pairs` [n, 2] and `relations` are indices into `graph`, or -1 for what it lacks."""

    graph: Graph

    def has_existing_value(self, pairs: Array, relations: Array) -> Array:
        """Return a mask [n, relations] of the heads that already have a tail of that relation.

        For a relation such as "contains", whose tails have few heads, the tail is checked instead.
        """
        graph, relation_count = self.graph, len(self.graph.relations)
        roles = np.where(self._is_keyed_by_tail[relations], relations + relation_count, relations)
        roles[relations < 0] = -1
        has_value, order = np.zeros((len(pairs), len(relations)), bool), np.argsort(roles)
        for argument in (0, 1):
            counts = graph.relation_counts[pairs[:, argument]]
            entity_roles = counts.values[:, 0]
            index = find_indices(roles[order], entity_roles)
            matches = (index >= 0) & ((entity_roles >= relation_count) == argument)
            has_value[counts.row_ids[matches], order[index[matches]]] = True
        has_type = graph.entity_types[pairs[:, 0]].sizes > 0
        return has_value | has_type[:, None] & np.isin(relations, graph.type_relations)

    def has_unexpected_common_noun(self, pairs: Array, relations: Array) -> Array:
        """Return a mask [n, relations] of a common noun where the relation takes proper names."""
        return self._is_common_noun[pairs] @ self._takes_proper_names[relations].T

    def compute_log_degree_ratios(self, pairs: Array) -> Array:
        """Return log(tail degree / head degree) [n], not counting each pair's own edges."""
        adjacency = self.graph.adjacency
        pair_edge_counts = np.bincount(adjacency.find_arcs(*pairs.T)[0], minlength=len(pairs))
        degrees = get_segment_sizes(adjacency.offsets, pairs.ravel()).reshape(-1, 2)
        return _compute_log_ratio(*(degrees.T - pair_edge_counts))

    @cached_property
    def mean_log_degree_ratios(self) -> Array:
        """The mean over each relation's triples: positive for "located in", negative for its
        inverse. The last entry is 0, for relation -1."""
        (head, relation, tail), size = self.graph.triples.T, len(self.graph.relations) + 1
        degree = self.graph.adjacency.degree
        totals = np.bincount(relation, _compute_log_ratio(degree[head], degree[tail]), size)
        return totals / np.bincount(relation, None, size).clip(min=1)

    @cached_property
    def chance_rates(self) -> Array:
        """The fraction of each relation's triples that it would keep if it were rewired at random,
        with each entity's degree unchanged (Chung and Lu 2002). The last entry is for -1."""
        graph, size = self.graph, len(self.graph.relations) + 1
        head, relation, tail = graph.triples[graph.triples[:, 0] != graph.triples[:, 2]].T
        totals = np.bincount(relation, None, size).clip(min=1)
        products = graph.get_fanout(head, relation) * graph.get_fanout(tail, relation + size - 1)
        return np.bincount(relation, -np.expm1(-products / totals[relation]), size) / totals

    @cached_property
    def _is_keyed_by_tail(self) -> Array:
        roles, role_count = self.graph.relation_counts.values[:, 0], 2 * len(self.graph.relations)
        head_counts, tail_counts = np.bincount(roles, minlength=role_count).reshape(2, -1)
        return np.append(tail_counts > head_counts, False)

    @cached_property
    def _is_common_noun(self) -> Array:
        return np.append(pc.utf8_is_lower(self.graph.entities["label"]).fill_null(False), False)

    @cached_property
    def _takes_proper_names(self) -> Array:
        """A mask [relations + 1, 2] over head and tail. It is false if there are few triples."""
        triples, size = self.graph.triples, len(self.graph.relations) + 1
        is_common = self._is_common_noun[triples[:, ::2]]
        common_counts = [np.bincount(triples[:, 1], column, size) for column in is_common.T]
        totals = np.bincount(triples[:, 1], None, size)
        return np.transpose(common_counts) + 1 < MAX_COMMON_NOUN_FRACTION * totals[:, None]


def _compute_log_ratio(head_degrees: Array, tail_degrees: Array) -> Array:
    log_ratios = np.log((1 + tail_degrees) / (1 + head_degrees))
    return log_ratios.clip(-MAX_LOG_DEGREE_RATIO, MAX_LOG_DEGREE_RATIO)
