"""What a graph says about the relations to learn: implied facts, roles and profiles."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from factloom.data.values import DATATYPES
from factloom.kg.completion import complete_relations
from factloom.kg.graph import Graph
from factloom.kg.role_model import RoleModel
from factloom.model.document_model import RelationProfiles
from factloom.training.document.labels import build_facts
from factloom.utils.arrays import Array, compute_segment_ids


@dataclass(frozen=True)
class GraphKnowledge:
    """Its relation indices count the R relations to learn."""

    facts: Array  # FACT records of the listed and the implied triples
    has_role: sparse.csr_array  # [entities, 2 × R]: 1 where a listed fact gives an entity the role
    is_keyed_by_tail: Array  # [R]: it has more distinct tails than heads, as "contains" does
    profiles: RelationProfiles

    @classmethod
    def from_graph(cls, graph: Graph, relations: Array) -> Self:
        """`relations` [R] index `graph`."""
        count, indices = len(relations), np.full(len(graph.relations), -1)
        indices[relations] = np.arange(count)
        matrices, is_chained = complete_relations(graph, relations.tolist())
        pairs = np.concatenate([np.column_stack(matrix.nonzero()) for matrix in matrices])
        pair_relations = compute_segment_ids(np.array([m.count_nonzero() for m in matrices]))
        implied = np.column_stack([pairs[:, 0], pair_relations, pairs[:, 1]])

        literals = [graph.literals[name].to_numpy() for name in ("head", "relation")]
        listed = np.concatenate([graph.triples, np.column_stack([*literals, 0 * literals[0] - 1])])
        listed[:, 1] = indices[listed[:, 1]]
        listed = listed[listed[:, 1] >= 0]
        has_role = _build_role_matrix(listed, graph.entity_count, count)
        holder_counts = has_role.sum(0).reshape(2, count)

        takes_type = np.zeros((1 + len(DATATYPES), count), bool)
        takes_type[0, listed[listed[:, 2] >= 0, 1]] = True
        for datatype, value_relations in graph.value_relations.items():
            takes_type[1 + DATATYPES.index(datatype)] = np.isin(relations, value_relations)
        all_roles = (has_role + _build_role_matrix(implied, graph.entity_count, count)).sign()
        profiles = RelationProfiles(
            RoleModel.fit(graph, all_roles),
            holder_counts.max(0) / np.bincount(listed[:, 1], minlength=count).clip(min=1),
            np.array(is_chained),
            takes_type,
        )
        facts = build_facts(graph.entity_hashes[pairs], pair_relations)
        return cls(facts, has_role, holder_counts[1] > holder_counts[0], profiles)


def _build_role_matrix(triples: Array, entity_count: int, relation_count: int) -> sparse.csr_array:
    """The tail of a literal in `triples` is -1, and has no role."""
    entities = np.append(triples[:, 0], triples[:, 2])
    roles = np.append(triples[:, 1], triples[:, 1] + relation_count)[entities >= 0]
    entries = np.ones(len(roles), np.float32), (entities[entities >= 0], roles)
    return sparse.csr_array(entries, (entity_count, 2 * relation_count)).sign()
