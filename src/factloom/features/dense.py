"""The dense features of pairs, as ER-HG reads them: vectors, types, paths and context."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from factloom.config.schema import Config, FeatureKind
from factloom.data.bags import Bags
from factloom.features.entity_vectors import EntityEmbeddings, sum_rows
from factloom.features.text_paths import TextPathIndex
from factloom.kg.graph import Graph
from factloom.kg.paths import PathFinder
from factloom.utils.arrays import (
    Array,
    RaggedArray,
    find_indices,
    select_top_k_per_group,
)


@dataclass(frozen=True)
class DenseFeatures:
    """For n pairs. An axis of 2 is head and tail. What is missing is zero, or an empty row."""

    vectors: Array  # [n, 2, width]
    has_vector: Array  # [n, 2]
    types: RaggedArray  # 2n rows of indices into the extractor's `types`
    context: Array  # [n, 2, width]: the mean vector of each entity's context entities
    has_context: Array  # [n, 2]
    paths: RaggedArray  # n rows of (relation, middle entity, relation), as indices into `steps`
    text_paths: RaggedArray  # the same, with indices into `hops` in place of the relations
    steps: Array  # [*, width]
    hops: Bags

    @classmethod
    def extract(
        cls,
        entity_hashes: Array,
        kinds: Collection[FeatureKind],
        graph: Graph,
        embeddings: EntityEmbeddings,
        known_types: Array,
        context_entities: RaggedArray,
        text_path_index: TextPathIndex,
        config: Config,
    ) -> Self:
        """For a feature kind that is not in `kinds`, every entity counts as unknown."""
        pairs, limits = graph.find_entities(entity_hashes), config.background
        partners = pairs[:, ::-1].ravel()

        def get_pairs(kind: FeatureKind) -> Array:
            return pairs if kind in kinds else np.full_like(pairs, -1)

        vectors, has_vector = embeddings.compute_pair_vectors(graph, get_pairs("vectors"))
        if config.embedding.own_triples:  # as in the papers: the entity's trained embedding
            has_vector = np.append(graph.adjacency.degree, 0)[get_pairs("vectors")] > 0
            vectors[has_vector] = embeddings.entities[pairs[has_vector]]

        types = graph.entity_types[get_pairs("types").ravel()]
        type_indices = find_indices(known_types, types.values)
        is_usable = (types.values != partners[types.row_ids]) & (type_indices >= 0)
        types = RaggedArray(types.offsets, type_indices).filter_values(is_usable)

        neighbors = context_entities[get_pairs("context").ravel()]
        neighbors = neighbors.filter_values(neighbors.values != partners[neighbors.row_ids])
        neighbors = neighbors.truncate_rows(limits.max_context)
        context = sum_rows(neighbors, partial(embeddings.compute_entity_vectors, graph))
        context /= neighbors.sizes.clip(min=1)[:, None]

        paths = PathFinder(graph).find_top_paths(get_pairs("paths"), limits.max_paths)
        text_path_limit = limits.max_text_paths * ("text_paths" in kinds)
        text_paths = text_path_index.find_paths(entity_hashes, text_path_limit)
        middles = np.concatenate([paths.values[:, 1], graph.find_entities(text_paths.middles)])
        middles, middle_indices = np.unique(middles, return_inverse=True)
        step_indices = len(embeddings.relations) + middle_indices
        paths.values[:, 1], text_middles = np.split(step_indices, [len(paths.values)])
        text_steps = np.insert(text_paths.hops.values, 1, text_middles, axis=1)
        middle_vectors = embeddings.compute_entity_vectors(graph, middles)
        return cls(
            vectors,
            has_vector,
            types,
            context.reshape(vectors.shape),
            neighbors.sizes.reshape(pairs.shape) > 0,
            paths,
            RaggedArray(text_paths.hops.offsets, text_steps),
            np.concatenate([embeddings.relations, middle_vectors]),
            text_paths.bags,
        )


def find_context_entities(
    graph: Graph, pairs: Array, sentence_counts: Array, limit: int
) -> RaggedArray:
    """Return for each entity the `limit` non-isolated entities that it co-occurs with most."""
    is_usable = (pairs >= 0).all(1) & (pairs[:, 0] != pairs[:, 1])
    entities, neighbors = np.concatenate([pairs[is_usable], pairs[is_usable, ::-1]]).T
    codes, inverse = np.unique(entities * graph.entity_count + neighbors, return_inverse=True)
    counts = np.bincount(inverse, np.tile(sentence_counts[is_usable], 2))
    entities, neighbors = np.divmod(codes, max(1, graph.entity_count))
    is_connected = graph.adjacency.degree[neighbors] > 0
    entities, neighbors = entities[is_connected], neighbors[is_connected]
    best = select_top_k_per_group(entities, counts[is_connected], limit)
    return RaggedArray.from_row_ids(entities[best], neighbors[best], graph.entity_count)
