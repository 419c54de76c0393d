"""The graph features of pairs, and the leak guard through which they pass."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa

from factloom.config.schema import Config, EmbeddingConfig, FeatureKind
from factloom.data.bags import Bags
from factloom.execution.checkpoints import NO_CHECKPOINTS, CheckpointStore
from factloom.features.dense import DenseFeatures, find_context_entities
from factloom.features.entity_vectors import EntityEmbeddings
from factloom.features.hashed import HashedFeatures
from factloom.features.text_paths import TextPathIndex
from factloom.kg.graph import Graph
from factloom.kg.paths import PathFinder
from factloom.kg.statements import find_statement_nodes, remove_edges
from factloom.utils.arrays import Array, RaggedArray, sort_unique
from factloom.utils.progress import log

MIN_TYPE_ENTITIES = 2  # a type of one training entity would only identify that entity

EmbeddingCache = dict[tuple[EmbeddingConfig, int, int], EntityEmbeddings]  # settings, width, seed


@dataclass(frozen=True)
class FeatureSpec:
    """The inputs that a network reads."""

    kinds: frozenset[FeatureKind]  # those that the settings leave enabled
    has_dense: bool
    has_hashed: bool
    embeds_graph: bool


@dataclass(frozen=True)
class GraphFeatures:
    """For n pairs. A group is None unless the `FeatureSpec` has it."""

    entities: Array  # [n, 2]: indices into the extractor's graph, or -1
    dense: DenseFeatures | None
    hashed: RaggedArray | None  # see `HashedFeatures.extract_features`


@dataclass(frozen=True)
class GraphFeatureExtractor:
    graph: Graph  # without held-out pairs and statement nodes
    embeddings: EntityEmbeddings  # empty unless `spec.embeds_graph`
    types: Array  # sorted: the types that a network has a vector for
    context_entities: RaggedArray
    text_path_index: TextPathIndex
    config: Config
    spec: FeatureSpec

    @classmethod
    def fit(
        cls,
        graph: Graph,
        train: Bags,
        held_out: Array,
        scored: Array,
        config: Config,
        spec: FeatureSpec,
        checkpoints: CheckpointStore = NO_CHECKPOINTS,
        embedding_cache: EmbeddingCache | None = None,
    ) -> Self:
        """Fit on the pairs and sentences of `train`, never on its labels.

        `held_out` and `scored` are sorted pair hashes. The edges of the first are removed, and
        those of the second stay out of the embedding. `embedding_cache` shares the embedding
        between calls that differ only in `config`.
        """
        unseen = sort_unique(np.concatenate([train.pair_hashes, scored]))
        graph = _remove_statement_nodes(graph.remove_pairs(held_out), train, held_out, unseen)
        if "context" in spec.kinds and graph.entity_count:
            graph = _add_missing_entities(graph, train)
        width = config.network.width
        embeddings = EntityEmbeddings(*np.empty((2, 0, width), np.float16))
        if spec.embeds_graph:
            cache = {} if embedding_cache is None else embedding_cache
            if (key := (config.embedding, width, config.seed)) not in cache:
                excluded = unseen[:0] if config.embedding.own_triples else unseen
                cache[key] = EntityEmbeddings.fit(
                    graph, excluded, width, config.embedding, config.seed, checkpoints
                )
            embeddings = cache[key]
        pairs = graph.find_entities(train.pair_entity_hashes)
        type_graph = replace(graph, triples=graph.triples[:0]).remove_pairs(unseen)
        type_counts = np.bincount(type_graph.entity_types[sort_unique(pairs)].values)
        context_limit = config.background.max_context + 1  # a pair's partner is removed later
        return cls(
            graph,
            embeddings,
            np.flatnonzero(type_counts >= MIN_TYPE_ENTITIES),
            find_context_entities(graph, pairs, train.rows.sizes, context_limit),
            TextPathIndex.from_bags(train if "text_paths" in spec.kinds else Bags.create_empty()),
            config,
            spec,
        )

    @cached_property
    def hashed_features(self) -> HashedFeatures:
        return HashedFeatures(PathFinder(self.graph), self.config.background.max_edges)

    def extract_features(
        self, entity_hashes: Array, kinds: Collection[FeatureKind] | None = None
    ) -> GraphFeatures:
        """Return the features of the pairs `entity_hashes` [n, 2], by default of `spec.kinds`."""
        kinds = self.spec.kinds if kinds is None else kinds
        pairs, dense, hashed = self.graph.find_entities(entity_hashes), None, None
        if self.spec.has_dense:
            tables = self.embeddings, self.types, self.context_entities, self.text_path_index
            dense = DenseFeatures.extract(entity_hashes, kinds, self.graph, *tables, self.config)
        if self.spec.has_hashed:
            hashed = self.hashed_features.extract_features(pairs, kinds)
        return GraphFeatures(pairs, dense, hashed)


def _remove_statement_nodes(graph: Graph, train: Bags, held_out: Array, unseen: Array) -> Graph:
    """All pairs of the data count as linked, so that their edges do not decide what is removed."""
    is_mentioned = np.isin(graph.entity_hashes, train.entity_hashes)
    linked = sort_unique(np.concatenate([graph.compute_linked_pair_hashes(), held_out, unseen]))
    is_statement = find_statement_nodes(graph.remove_pairs(unseen), is_mentioned, linked)
    if is_statement.any():
        log.info("Hid %d graph nodes from the model, since they restate facts", is_statement.sum())
    return remove_edges(graph, is_statement)


def _add_missing_entities(graph: Graph, train: Bags) -> Graph:
    """Add the training entities that `graph` lacks, without edges.

    Otherwise having a context would reveal an entity that is listed only for its pair's edge.
    """
    hashes, indices = np.unique(train.entity_hashes, return_index=True)
    is_missing = graph.find_entities(hashes) < 0
    ids = train.entities.select(["id"]).take(indices[is_missing])
    entities = pa.concat_tables([graph.entities, ids], promote_options="permissive")
    entity_hashes = np.concatenate([graph.entity_hashes, hashes[is_missing]])
    return replace(graph, entities=entities, entity_hashes=entity_hashes) if len(ids) else graph
