"""Sampling of labeled pairs from the graph, which has far more facts than the corpus states."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from factloom.kg.graph import Graph
from factloom.utils.arrays import Array, RaggedArray, is_in_sorted
from factloom.utils.hashing import hash_unordered_pairs


@dataclass(frozen=True)
class TripleSampler:
    graph: Graph
    relations: tuple[str, ...]
    facts: RaggedArray  # for each of `relations`, its (head, tail) rows that are not excluded
    excluded_pair_hashes: Array  # sorted

    @classmethod
    def from_graph(
        cls, graph: Graph, relations: tuple[str, ...], excluded_pair_hashes: Array
    ) -> Self:
        # The extra last entry receives the relations that the graph lacks, whose index is -1.
        relation_labels = np.full(len(graph.relations) + 1, -1)
        relation_labels[graph.find_relations(relations)] = np.arange(len(relations))
        triples = graph.triples[relation_labels[graph.triples[:, 1]] >= 0]
        triples = triples[_is_allowed(triples[:, ::2], graph, excluded_pair_hashes)]
        labels = relation_labels[triples[:, 1]]
        order = np.argsort(labels, kind="stable")
        facts = RaggedArray.from_row_ids(labels[order], triples[order, ::2], len(relations))
        return cls(graph, relations, facts, excluded_pair_hashes)

    def filter_pairs(self, pairs: Array) -> Array:
        """Return `pairs` [n, 2] without self-loops and excluded pairs."""
        return pairs[_is_allowed(pairs, self.graph, self.excluded_pair_hashes)]

    def sample_pairs(
        self, fact_count: int, extra_pairs: Array, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """Return shuffled pairs [n, 2] and their multi-hot labels [n, relations].

        The pairs are `extra_pairs`, `fact_count` facts, and three corrupted pairs for each fact. A
        corrupted pair has another fact's tail, is reversed, or has an entity moved along an edge.
        """
        sizes, adjacency = self.facts.sizes, self.graph.adjacency
        weights = np.minimum(sizes, sizes.mean())  # so that frequent relations do not dominate
        labels = rng.choice(len(sizes), fact_count, p=weights / weights.sum())
        rows = self.facts.offsets[labels] + rng.integers(sizes[labels], size=(2, fact_count))
        (heads, tails), (_, other_tails) = self.facts.values[rows].transpose(0, 2, 1)

        def sample_neighbors(entities: Array) -> Array:
            arcs = adjacency.offsets[entities] + rng.integers(adjacency.degree[entities])
            return adjacency.target[arcs]

        corruptions = [
            (tails, heads),
            (heads, sample_neighbors(sample_neighbors(heads))),
            (heads, sample_neighbors(tails)),
            (sample_neighbors(heads), tails),
        ]
        corrupted = rng.permutation(np.hstack(corruptions).T)[: 2 * fact_count]
        facts, resampled = np.transpose([heads, tails]), np.transpose([heads, other_tails])
        pairs = np.vstack([facts, resampled, corrupted, extra_pairs])
        pairs = rng.permutation(self.filter_pairs(pairs))
        multi_hot = np.zeros((len(pairs), len(self.graph.relations) + 1), bool)
        multi_hot[self.graph.find_facts(pairs)] = True
        return pairs, multi_hot[:, self.graph.find_relations(self.relations)]


def _is_allowed(pairs: Array, graph: Graph, excluded_pair_hashes: Array) -> Array:
    hashes = hash_unordered_pairs(graph.entity_hashes[pairs])
    return (pairs[:, 0] != pairs[:, 1]) & ~is_in_sorted(excluded_pair_hashes, hashes)
