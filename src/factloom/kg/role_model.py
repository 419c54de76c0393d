"""Which roles an entity could have, judged by its types and by the relations that it has.

A role is one end of one relation: R relations have the roles [2, R], of head and of tail.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from factloom.kg.graph import Graph
from factloom.utils.arrays import Array, RaggedArray, find_indices, sort_unique

SMOOTHING = 5  # added to each feature's entity count
MIN_FEATURE_ENTITIES = 2
MEDIAN_SAMPLE_SIZE = 2000  # holders of a role
PLAUSIBLE_RATIO = 0.3  # of the median holder's rate, from which a role is fully plausible


@dataclass(frozen=True)
class RoleModel:
    feature_hashes: Array  # sorted: of types, and of relations in each direction
    rates: Array  # [features, 2 × R]: P(role | feature), relative to the role's median holder

    @classmethod
    def fit(cls, graph: Graph, has_role: sparse.csr_array) -> Self:
        """`has_role` [entities, 2 × R] is 1 where an entity has a role."""
        features = _list_features(graph, np.arange(graph.entity_count))
        hashes, counts = np.unique(features.values, return_counts=True)
        hashes, counts = (
            hashes[counts >= MIN_FEATURE_ENTITIES],
            counts[counts >= MIN_FEATURE_ENTITIES],
        )
        matrix = _build_feature_matrix(features, hashes)
        rates = (matrix.sign().T @ has_role).toarray() / (counts + SMOOTHING)[:, None]
        holders = has_role.tocsc()
        for role, (start, end) in enumerate(zip(holders.indptr, holders.indptr[1:], strict=False)):
            sample = holders.indices[start : end : 1 + (end - start) // MEDIAN_SAMPLE_SIZE]
            if len(sample):
                rates[:, role] /= max(1e-4, np.median(matrix[sample] @ rates[:, role]))
        return cls(hashes, rates.astype(np.float16))

    def compute_plausibility(self, graph: Graph, nodes: Array) -> tuple[Array, Array]:
        """Return values [nodes, 2, R] from 0 to 1, and a mask of the nodes with any feature."""
        features = _list_features(graph, nodes)
        used_hashes = sort_unique(features.values)
        indices = find_indices(self.feature_hashes, used_hashes)
        matrix = _build_feature_matrix(features, used_hashes[indices >= 0])
        ratios = matrix @ self.rates[indices[indices >= 0]].astype(np.float32)
        plausibility = (ratios / PLAUSIBLE_RATIO).clip(max=1)
        has_features = np.diff(matrix.indptr) > 0
        return plausibility.reshape(len(nodes), 2, self.rates.shape[1] // 2), has_features


def _list_features(graph: Graph, nodes: Array) -> RaggedArray:
    types, roles = graph.entity_types[nodes], graph.relation_counts[nodes]
    hashes = graph.entity_hashes[types.values], graph.arc_relation_hashes[roles.values[:, 0]]
    row_ids = np.append(types.row_ids, roles.row_ids)
    order = np.argsort(row_ids, kind="stable")
    return RaggedArray.from_row_ids(row_ids[order], np.concatenate(hashes)[order], len(nodes))


def _build_feature_matrix(features: RaggedArray, hashes: Array) -> sparse.csr_array:
    """Return a matrix [nodes, hashes] whose rows average the features that are among `hashes`."""
    columns = find_indices(hashes, features.values)
    rows = RaggedArray(features.offsets, columns).filter_values(columns >= 0)
    weights = (1 / rows.sizes[rows.row_ids]).astype(np.float32)
    return sparse.csr_array((weights, rows.values, rows.offsets), (len(rows), len(hashes)))
