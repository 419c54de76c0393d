"""A trained model: a graph, a linker's statistics, a bag classifier and a document model."""

from dataclasses import dataclass, field

import numpy as np
import torch

from factloom.config.schema import Config
from factloom.data.bags import NA, Bags
from factloom.features.extractor import GraphFeatureExtractor
from factloom.io.verdict_store import VerdictStore
from factloom.kg.graph import Graph
from factloom.linking.disambiguation import AliasStatistics
from factloom.linking.entity_model import EntityModel
from factloom.model.document_model import DocumentModel
from factloom.nn.architecture import Architecture
from factloom.nn.network import Network
from factloom.nn.relation_tree import Ancestors, build_node_chains
from factloom.nn.spec import NetworkSpec
from factloom.text.tokenizer import Tokenizer
from factloom.utils.arrays import Array, is_in_sorted
from factloom.utils.hashing import hash_to_uniform


@dataclass(frozen=True)
class RelationClassifier:
    """The trained networks, with all that they read besides the bags."""

    relations: tuple[str, ...]
    relation_tree: Ancestors
    tokenizer: Tokenizer
    networks: list[Network]  # one, or two if cross-fitted
    feature_extractor: GraphFeatureExtractor  # over the graph that the leak guard left
    held_out_pair_hashes: Array  # sorted
    trained_pair_hashes: Array  # sorted
    example_counts: list[int]  # the training facts of each relation, including implied ones

    @property
    def architecture(self) -> Architecture:
        return self.networks[0].architecture

    @property
    def device(self) -> torch.device:
        return self.networks[0].device

    def find_leaked_pairs(self, bags: Bags) -> Array:
        """Return a mask of the bags whose edges are in a graph that the networks learned from."""
        spec = self.architecture.features
        if not (spec.embeds_graph or spec.kinds - {"sentences"}):
            return np.zeros(len(bags), bool)
        linked_pair_hashes = self.feature_extractor.graph.compute_linked_pair_hashes()
        return is_in_sorted(linked_pair_hashes, bags.pair_hashes)


@dataclass(frozen=True)
class Model:
    """An artifact, which `Predictor` runs. Its parts refer to entities by the hashes of their ids,
    so `dataclasses.replace` can exchange any of them."""

    config: Config
    graph: Graph  # complete: it gives names, types and known facts
    alias_statistics: AliasStatistics
    classifier: RelationClassifier  # it scores bags
    document_model: DocumentModel | None = None  # if present, it extracts the facts from documents
    entity_model: EntityModel | None = None
    verdict_store: VerdictStore | None = field(default=None, compare=False)  # of its run; not saved

    @property
    def relations(self) -> tuple[str, ...]:
        return self.classifier.relations

    @property
    def fact_relations(self) -> tuple[str, ...]:
        """The relations of the facts that are extracted from documents."""
        return (self.document_model or self.classifier).relations

    def read_rejected(self) -> set[str]:
        """Return the codes of the facts that are currently rejected in the model's run."""
        return self.verdict_store.read_rejected() if self.verdict_store else set()


def assign_folds(pair_hashes: Array, fold_count: int) -> Array:
    """Return the index of the network that scores each pair, and never saw it as a negative."""
    return (hash_to_uniform(pair_hashes, "fold") * fold_count).astype(int)


def build_network_spec(
    tokenizer: Tokenizer,
    initial_words: torch.Tensor | str | None,
    feature_extractor: GraphFeatureExtractor,
    relations: tuple[str, ...],
    relation_tree: Ancestors,
) -> NetworkSpec:
    embeddings, graph = feature_extractor.embeddings, feature_extractor.graph
    return NetworkSpec(
        tokenizer,
        initial_words,
        len(feature_extractor.types),
        build_node_chains(relation_tree),
        embeddings.get_relation_vectors(graph, (NA, *relations)),
    )
