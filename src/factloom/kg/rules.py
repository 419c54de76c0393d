"""Mining of implication and transitivity rules from triples, and inference with those rules."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from factloom.utils.arrays import (
    Array,
    RaggedArray,
    find_all_matches,
    is_in_sorted,
    sort_columns,
    sort_unique,
)

MIN_SUPPORT = 15  # pairs for which a rule's premise and conclusion both hold
MIN_CONFIDENCE = 0.6
MIN_SUPPORT_FRACTION = 0.1  # of the triples
MIN_HIERARCHY_SUPPORT_FRACTION = 0.03  # lower, because a hierarchy's chains are often incomplete
TYPICAL_TAIL_FRACTION = 0.8  # of a relation's triples, which its most frequent tails cover
MIN_ONE_TO_ONE_RATIO = 0.8  # of unique heads to unique tails, and the reverse
MAX_DEPTH = 5
MAX_CHAINS_PER_TRIPLE = 20  # a relation with more two-step chains is not a hierarchy

# An adjacency matrix [entities, entities], with 1 from each head to each of its tails.
RelationMatrix: TypeAlias = sparse.csr_array


class Rule(NamedTuple):
    premise: int
    is_inverse: bool
    confidence: float


@dataclass(frozen=True)
class RuleMiner:
    triples: Array  # [n, 3], unique
    entity_count: int

    def build_matrix(self, relation: int) -> RelationMatrix:
        """Return the adjacency matrix of `relation`, without self-loops."""
        start, stop = self._relation_pairs.offsets.take([relation, relation + 1], mode="clip")
        heads, tails = self._relation_pairs.values[start:stop].T
        is_edge = heads != tails
        entries = np.ones(is_edge.sum(), np.float32), (heads[is_edge], tails[is_edge])
        return sparse.csr_array(entries, (self.entity_count, self.entity_count))

    def infer_relation(self, pairs: Array, relation: int) -> Array:
        """Return the confidence in [0, 1] that `relation` holds for each of `pairs` [n, 2]."""
        closure = compute_closure(self.build_matrix(relation))
        confidence = _has_edge(closure, pairs).astype(np.float32)
        for rule in self.mine_rules(relation):
            premise_pairs = pairs[:, ::-1] if rule.is_inverse else pairs
            has_premise = _has_edge(self.build_matrix(rule.premise), premise_pairs)
            confidence = np.maximum(confidence, has_premise * rule.confidence)
        return confidence

    def mine_rules(self, relation: int) -> Iterator[Rule]:
        """Yield the rules by which a relation, or its inverse, implies `relation`.

        Any relation may be a special case of a hierarchy. Otherwise the support must be a large
        fraction of both relations, as it is for inverses: a chairman may be the owner by accident.
        """
        matrix = self.build_matrix(relation)
        closure, triple_counts = compute_closure(matrix), self._relation_pairs.sizes
        if is_hierarchical(matrix):
            min_support = MIN_HIERARCHY_SUPPORT_FRACTION * triple_counts
        else:
            min_support = MIN_SUPPORT_FRACTION * triple_counts.clip(min=matrix.nnz)
        min_support = min_support.clip(min=MIN_SUPPORT)
        pair_codes, relations = self._pair_relations
        pairs = np.column_stack(closure.nonzero())
        for is_inverse in (False, True):
            queries = _encode_pairs(pairs[:, ::-1] if is_inverse else pairs)
            _, matches = find_all_matches(pair_codes, queries)
            support = np.bincount(relations[matches], minlength=len(triple_counts))
            for premise in np.flatnonzero(support >= min_support).tolist():
                premises = self.build_matrix(premise)
                confidence = _compute_confidence(premises.T if is_inverse else premises, closure)
                if confidence >= MIN_CONFIDENCE and (is_inverse or premise != relation):
                    yield Rule(premise, is_inverse, confidence)

    @cached_property
    def _pair_relations(self) -> tuple[Array, Array]:
        """The sorted (head, tail) code of each triple, and its relation."""
        heads, tails, relations = sort_columns(*(self.triples[:, i] for i in (0, 2, 1)))
        return _encode_pairs(np.column_stack([heads, tails])), relations

    @cached_property
    def _relation_pairs(self) -> RaggedArray:
        """For each relation, its rows of (head, tail)."""
        relations, heads, tails = sort_columns(*(self.triples[:, i] for i in (1, 0, 2)))
        return RaggedArray.from_row_ids(relations, np.column_stack([heads, tails]), 0)


def is_hierarchical(matrix: RelationMatrix) -> bool:
    """Return whether `matrix` is a hierarchy, like "located in".

    A hierarchy is antisymmetric, forms chains, and contains some of its transitive edges.
    """
    out_degrees, in_degrees, edge_count = matrix.sum(1), matrix.sum(0), matrix.nnz
    chain_count = out_degrees @ in_degrees
    if not 0 < chain_count <= MAX_CHAINS_PER_TRIPLE * edge_count:
        return False
    if (matrix * matrix.T).nnz > 0.005 * edge_count:
        return False
    if (out_degrees > 0)[in_degrees > 0].mean() < 0.05 or chain_count < 0.08 * edge_count:
        return False
    transitive_edge_count = ((matrix @ matrix) * matrix).nnz
    return bool(transitive_edge_count >= max(5, 0.015 * chain_count))


def compute_closure(matrix: RelationMatrix) -> RelationMatrix:
    """Return a hierarchy's transitive closure to `MAX_DEPTH`, and any other `matrix` unchanged."""
    closure = matrix
    for _ in range(MAX_DEPTH - 1 if is_hierarchical(matrix) else 0):
        closure = (closure + closure @ matrix).sign()
    return closure


def _compute_confidence(premises: RelationMatrix, conclusions: RelationMatrix) -> float:
    """Return a rule's confidence, measured from the more functional argument of `conclusions`.

    That is the head of "located in" and the tail of "contains". In a one-to-one relation the other
    argument must agree, or every city would be inferred to be its country's capital.
    """
    head_count, tail_count = ((conclusions.sum(axis) > 0).sum() for axis in (1, 0))
    if head_count < tail_count:
        premises, conclusions = premises.T, conclusions.T
    smaller, larger = sorted([head_count, tail_count])
    is_one_to_one = smaller >= MIN_ONE_TO_ONE_RATIO * larger
    if is_one_to_one and _compute_head_confidence(premises.T, conclusions.T) < MIN_CONFIDENCE:
        return 0
    return _compute_head_confidence(premises, conclusions)


def _compute_head_confidence(premises: RelationMatrix, conclusions: RelationMatrix) -> float:
    """Return a rule's confidence under the partial completeness assumption.

    A missing triple is a counterexample only if its head has another tail in `conclusions` that
    is a typical tail of `premises`.
    """
    tail_counts = premises.sum(0)
    descending = np.sort(tail_counts)[::-1]
    cutoff = np.searchsorted(descending.cumsum(), TYPICAL_TAIL_FRACTION * premises.nnz)
    is_typical = tail_counts >= descending[cutoff]
    testable_counts = (premises @ is_typical) * (conclusions @ is_typical > 0)
    return float(((premises * conclusions) @ is_typical).sum() / (1 + testable_counts.sum()))


def _has_edge(matrix: RelationMatrix, pairs: Array) -> Array:
    edge_codes = sort_unique(_encode_pairs(np.column_stack(matrix.nonzero())))
    return is_in_sorted(edge_codes, _encode_pairs(pairs))


def _encode_pairs(pairs: Array) -> Array:
    return pairs[:, 0].astype(np.int64) << 32 | pairs[:, 1]
