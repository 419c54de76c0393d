"""Sampling of positive and corrupted triples and paths, for training graph embeddings."""

from collections.abc import Callable

import numpy as np

from factloom.kg.graph import Graph
from factloom.kg.pcra import compute_path_reliabilities
from factloom.utils.arrays import Array, is_in_sorted

CANDIDATE_POOLS_PER_BATCH = 16


class NegativeSampler:
    """Draws random triples and paths, each with a corrupted copy that is not in the graph."""

    def __init__(self, graph: Graph, with_paths: bool, rng: np.random.Generator):
        adjacency, self._rng = graph.adjacency, rng
        self._column_bounds = np.array(
            [graph.entity_count, len(graph.arc_relation_hashes), graph.entity_count]
        )
        self._triples = np.column_stack([adjacency.source, adjacency.relation, adjacency.target])
        self._positive_codes = self._encode_triples(self._triples)
        self._paths = compute_path_reliabilities(graph) if with_paths else None
        if self._paths:
            self._cumulative_weights = np.cumsum(self._paths.weight)
            return
        # Wang et al. 2014: corrupt the head more often where a head has many tails.
        self._triples = self._triples[adjacency.relation < len(graph.relations)]
        head_counts, tail_counts = (
            np.bincount(np.unique(self._triples[:, [1, column]], axis=0)[:, 0]) for column in (0, 2)
        )
        self._head_probabilities = tail_counts / np.maximum(head_counts + tail_counts, 1)

    def sample_triples(
        self, size: int, find_nearest: Callable[[Array, Array, Array], Array], candidate_count: int
    ) -> tuple[Array, Array]:
        """Return up to `size` positive triples [n, 3] and their negatives [n, 3].

        `find_nearest(triples, columns, pool)` chooses each replacement entity from a pool of
        `candidate_count` random entities. Several triples share one pool.
        """
        positives = self._triples[np.sort(self._rng.integers(len(self._triples), size=size))]
        if self._paths:
            columns = self._rng.choice([0, 1, 1, 2], size)
        else:
            corrupts_head = self._rng.random(size) < self._head_probabilities[positives[:, 1]]
            columns = np.where(corrupts_head, 0, 2)
        replacements = self._rng.integers(self._column_bounds[columns])
        if candidate_count > 1:
            entity_rows = self._rng.permutation(np.flatnonzero(columns != 1))
            for rows in np.array_split(entity_rows, CANDIDATE_POOLS_PER_BATCH):
                pool = self._rng.integers(self._column_bounds[0], size=candidate_count)
                replacements[rows] = find_nearest(positives[rows], columns[rows], pool)
        negatives, is_valid = self._corrupt_triples(positives, columns, replacements)
        return positives[is_valid], negatives[is_valid]

    def sample_paths(self, triple_count: int) -> tuple[Array, Array]:
        """Return rows [n, 4] of (relation, negative relation, first step, second step), and a
        float mask [n] that is 0 where there is no second step.

        Paths are drawn by weight. Their expected number is the total path weight of
        `triple_count` average triples.
        """
        if not self._paths or not len(self._cumulative_weights):
            return np.empty((0, 4), int), np.empty(0, np.float32)
        total = self._cumulative_weights[-1]
        draws = self._rng.random(self._rng.poisson(triple_count * total / len(self._triples)))
        indices = np.searchsorted(self._cumulative_weights, np.sort(draws) * total)
        positives, steps = self._triples[self._paths.arc[indices]], self._paths.steps[indices]
        columns = np.ones(len(positives), int)
        replacements = self._rng.integers(self._column_bounds[columns])
        negatives, is_valid = self._corrupt_triples(positives, columns, replacements)
        rows = np.column_stack([positives[:, 1], negatives[:, 1], steps.clip(min=0)])
        return rows[is_valid], (steps[is_valid, 1] >= 0).astype(np.float32)

    def _corrupt_triples(
        self, positives: Array, columns: Array, replacements: Array
    ) -> tuple[Array, Array]:
        """Return `positives` with one column replaced, and a mask of the true negatives."""
        negatives = positives.copy()
        negatives[np.arange(len(positives)), columns] = replacements
        return negatives, ~is_in_sorted(self._positive_codes, self._encode_triples(negatives))

    def _encode_triples(self, triples: Array) -> Array:
        entity_count, relation_count, _ = self._column_bounds
        return (triples[:, 0] * entity_count + triples[:, 2]) * relation_count + triples[:, 1]
