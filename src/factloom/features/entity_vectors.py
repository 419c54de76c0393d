"""Entity vectors from which the edges to one neighbor can be subtracted.

An entity's vector is the mean of x − r over its arcs (e, r, x). The embedding is trained without
the dataset's pairs, but their edges still count in this mean, for every other pair. So the vectors
are informative even if the graph has only those pairs.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from factloom.config.schema import EmbeddingConfig
from factloom.execution.checkpoints import CheckpointStore
from factloom.kg.embedding import train_embedding
from factloom.kg.graph import Graph
from factloom.utils.arrays import Array, RaggedArray, compute_offsets, split_by_cost
from factloom.utils.hashing import hash_strings, mix_hashes

ARC_CHUNK_SIZE = 200_000


@dataclass(frozen=True)
class EntityEmbeddings:
    """The embedding of every entity and arc relation of a graph.

    The values are float16, so their float64 sums are exact, and a subtracted edge leaves no trace.
    """

    entities: Array  # [entities, size]
    relations: Array  # [2 × relations, size]

    @classmethod
    def fit(
        cls,
        graph: Graph,
        excluded_pair_hashes: Array,
        size: int,
        config: EmbeddingConfig,
        seed: int,
        checkpoints: CheckpointStore,
    ) -> Self:
        """Train on `graph` without the edges of `excluded_pair_hashes`.

        An entity or relation that has no other edge gets a vector derived from its id.
        """
        subgraph = graph.remove_pairs(excluded_pair_hashes).drop_isolated_entities()

        def train_vectors() -> tuple[Array, Array]:
            embedding = train_embedding(subgraph, config.method, size, config, seed)
            return embedding.entities, embedding.relations

        checkpoint = checkpoints.open_checkpoint("embedding", (subgraph, size, config, seed))
        trained_entities, trained_relations = checkpoint.compute_once(train_vectors)
        entities = _hash_to_unit_vectors(graph.entity_hashes, size)
        entities[graph.find_entities(subgraph.entity_hashes)] = trained_entities
        relations = _hash_to_unit_vectors(graph.arc_relation_hashes, size)
        relations[len(graph.relations) :] = -relations[: len(graph.relations)]
        indices = graph.find_relations(tuple(subgraph.relation_ids))
        relations[np.append(indices, indices + len(graph.relations))] = trained_relations
        return cls(entities, relations)

    def get_relation_vectors(self, graph: Graph, ids: tuple[str, ...]) -> Array:
        vectors = _hash_to_unit_vectors(hash_strings(ids), self.relations.shape[1])
        if len(self.relations):
            indices = graph.find_relations(ids)
            vectors[indices >= 0] = self.relations[indices[indices >= 0]]
        return vectors

    def compute_entity_vectors(self, graph: Graph, entities: Array) -> Array:
        """Return vectors [n, size] from all arcs of `entities`; zero for an isolated entity."""
        sums, counts = self._sum_entity_arcs(graph, entities)
        return (sums / counts.clip(min=1)[:, None]).astype(np.float32)

    def compute_pair_vectors(self, graph: Graph, pairs: Array) -> tuple[Array, Array]:
        """Return vectors [n, 2, size] from the arcs that do not join the two entities of `pairs`,
        and a mask [n, 2] of the entities that have such an arc."""
        entities, inverse = np.unique(pairs.ravel(), return_inverse=True)
        sums, counts = (total[inverse] for total in self._sum_entity_arcs(graph, entities))
        query_ids, pair_arcs = graph.adjacency.find_arcs(pairs.ravel(), pairs[:, ::-1].ravel())
        linked, arc_counts = np.unique(query_ids, return_counts=True)
        sums[linked] -= self._sum_arcs(graph, RaggedArray(compute_offsets(arc_counts), pair_arcs))
        counts[linked] -= arc_counts
        sums /= counts.clip(min=1)[:, None]
        shape = (len(pairs), 2, self.entities.shape[1])
        return sums.astype(np.float32).reshape(shape), (counts > 0).reshape(pairs.shape)

    def _sum_entity_arcs(self, graph: Graph, entities: Array) -> tuple[Array, Array]:
        """Return `_sum_arcs` over all arcs of each of `entities`, and the number of those arcs."""
        arcs = RaggedArray.gather_indices(graph.adjacency.offsets, entities)
        sums = np.empty((len(entities), self.entities.shape[1]))
        for chunk in split_by_cost(arcs.sizes, ARC_CHUNK_SIZE):
            sums[chunk] = self._sum_arcs(graph, arcs[np.arange(chunk.start, chunk.stop)])
        return sums, arcs.sizes

    def _sum_arcs(self, graph: Graph, arcs: RaggedArray) -> Array:
        """Return the sum of target − relation over each row of `arcs`."""

        def sum_vectors(table: Array, arc_column: Array) -> Array:
            indices = RaggedArray(arcs.offsets, arc_column[arcs.values])
            return sum_rows(indices, lambda rows: table[rows].astype(np.float64))

        target_sums = sum_vectors(self.entities, graph.adjacency.target)
        return target_sums - sum_vectors(self.relations, graph.adjacency.relation)


def sum_rows(indices: RaggedArray, get_vectors: Callable[[Array], Array]) -> Array:
    """Return the vector sum of each row of `indices`. `get_vectors` receives each index once."""
    unique_indices, columns = np.unique(indices.values, return_inverse=True)
    vectors = get_vectors(unique_indices)
    ones, shape = np.ones(len(columns), vectors.dtype), (len(indices), len(unique_indices))
    return sparse.csr_array((ones, columns, indices.offsets), shape) @ vectors


def _hash_to_unit_vectors(hashes: Array, size: int) -> Array:
    """Return a pseudorandom unit vector [n, size] that depends only on each of `hashes`."""
    words = mix_hashes(mix_hashes(hashes)[:, None] + np.arange(-(-size // 64), dtype=np.uint64))
    bits = np.unpackbits(words.astype("<u8").view(np.uint8), axis=1, count=size)
    return np.array([-(size**-0.5), size**-0.5], np.float16)[bits]
