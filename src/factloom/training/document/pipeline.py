"""The stages that lead from linked documents and a graph to a document model."""

from dataclasses import dataclass
from itertools import compress, islice
from typing import Self

import numpy as np
import pyarrow as pa
import torch

from factloom.config.schema import Config
from factloom.data.bags import Bags
from factloom.data.documents import DocumentBatch
from factloom.execution.device import fork_random_state, use_deterministic_algorithms
from factloom.execution.runtime import Runtime
from factloom.execution.spill import PartitionStore
from factloom.kg.graph import Graph
from factloom.linking.counts import SparseCounter
from factloom.model.document_model import DocumentModel
from factloom.nn.document.network import DocumentNetwork
from factloom.nn.document.windows import Windows
from factloom.supervision.alignment import Alignment
from factloom.supervision.labels import log_scarce_relations, select_relations
from factloom.supervision.splits import TEST, assign_splits
from factloom.text.vocabulary import Vocabulary
from factloom.training.document.knowledge import GraphKnowledge
from factloom.training.document.labels import FactTable, TrainingVerdicts
from factloom.training.document.objective import Objective
from factloom.training.document.sampling import WindowStore
from factloom.training.document.synthetic import build_synthetic_windows
from factloom.training.document.trainer import train_network
from factloom.utils.arrays import Array
from factloom.utils.hashing import hash_unordered_pairs

MAX_VECTOR_BYTES = 100_000_000  # of the text from which word vectors are built
EPOCHS = 4
MIN_TOKENS, MAX_EPOCHS = 300_000, 15  # a small corpus is read more often
SENTENCE_FRACTION = 0.15  # of the tokens, which are read as single sentences
SYNTHETIC_WINDOWS_PER_TOKEN, MAX_SYNTHETIC_WINDOWS = 0.004, 4000


@dataclass(frozen=True)
class DocumentDataset:
    graph: Graph  # without the pairs of the test split
    vocabulary: Vocabulary
    word_vectors: torch.Tensor
    documents: WindowStore
    sentences: WindowStore
    verdicts: TrainingVerdicts
    fact_counts: dict[str, int]  # of the relations to learn
    excluded_relations: dict[str, str]  # with the reason for each

    @classmethod
    def from_alignment(
        cls, alignment: Alignment, verdicts: TrainingVerdicts, config: Config
    ) -> Self:
        pairs, linked_hashes = alignment.pairs, alignment.graph.compute_linked_pair_hashes()
        is_test = assign_splits(linked_hashes, config.alignment) == TEST
        graph = alignment.graph.remove_pairs(linked_hashes[is_test])
        vocabulary, word_vectors = _fit_vocabulary(pairs.corpus.batches, config)
        judged = FactTable.from_facts(verdicts.facts)
        documents, sentences = WindowStore.build_stores(
            pairs.corpus.batches, vocabulary, graph, judged, config, pairs.executor
        )
        counts = documents.count_relation_facts(len(graph.relations)).tolist()
        fact_counts = dict(zip(graph.relation_ids, counts, strict=True))
        relations, excluded = select_relations(
            fact_counts,
            pairs.summary["pairs"],
            alignment.target_relations,
            config.alignment.min_examples,
            "document",
        )
        fact_counts = {relation: fact_counts[relation] for relation in relations}
        log_scarce_relations(fact_counts, excluded)
        stores = documents, sentences
        return cls(graph, vocabulary, word_vectors, *stores, verdicts, fact_counts, excluded)

    def list_learned_codes(self) -> list[str]:
        """Return the codes of the verdicts on facts of a learned relation that a window names."""
        facts, relations = self.verdicts.facts, self.graph.find_relations(tuple(self.fact_counts))
        is_learned = self.documents.has_facts(facts) & np.isin(facts["relation"], relations)
        return list(compress(self.verdicts.codes, is_learned))


def train_document_model(
    dataset: DocumentDataset, train_bags: Bags, config: Config, runtime: Runtime
) -> DocumentModel:
    """Train on samples of `dataset`, and on synthetic sentences derived from `train_bags`."""
    graph, relation_ids = dataset.graph, tuple(dataset.fact_counts)
    relations, rng = graph.find_relations(relation_ids), np.random.default_rng(config.seed)
    budget = _compute_token_budget(dataset.documents.count_tokens(), config)
    samples = [
        dataset.documents.draw_sample(relations, (1 - SENTENCE_FRACTION) * budget, rng),
        dataset.sentences.draw_sample(relations, SENTENCE_FRACTION * budget, rng),
    ]
    parts, counts, facts = map(list, zip(*samples, strict=True))
    if config.training.decoys:
        count = np.clip(SYNTHETIC_WINDOWS_PER_TOKEN * budget, 10, MAX_SYNTHETIC_WINDOWS)
        parts.append(
            build_synthetic_windows(train_bags, count, dataset.vocabulary, graph, config.seed)
        )
        counts.append(np.ones(len(parts[-1]), int))
    windows, draw_counts = Windows.concatenate(parts), np.concatenate(counts)

    knowledge = GraphKnowledge.from_graph(graph, relations)
    listed = _reindex_relations(np.concatenate(facts), relations, graph)
    rejected = dataset.verdicts.facts[~dataset.verdicts.is_accepted]
    objective = Objective(
        graph,
        knowledge,
        FactTable.from_facts(np.append(listed, knowledge.facts)),
        FactTable.from_facts(_reindex_relations(rejected, relations, graph)),
        _count_pair_draws(windows, draw_counts),
        config.alignment,
    )
    with fork_random_state(runtime.device), use_deterministic_algorithms(runtime.device):
        torch.manual_seed(config.seed)
        network = DocumentNetwork(dataset.word_vectors, len(relations), config.documents)
        network.to(runtime.device)
        train_network(network, windows, draw_counts, objective, config.seed, runtime)
    stores, size = (dataset.documents, dataset.sentences), len(graph.relations)
    fact_counts = np.array([store.count_relation_facts(size)[relations].sum() for store in stores])
    return DocumentModel(relation_ids, dataset.vocabulary, network, knowledge.profiles, fact_counts)


def _fit_vocabulary(
    batches: PartitionStore[DocumentBatch], config: Config
) -> tuple[Vocabulary, torch.Tensor]:
    stride = 1 + sum(batch.sentences["text"].nbytes for batch in batches) // MAX_VECTOR_BYTES
    sample = pa.concat_tables(batch.sentences for batch in islice(batches, 0, None, stride))
    words = config.words.model_copy(update={"width": config.documents.width})
    vocabulary, vectors = Vocabulary.fit(sample["text"], config.model_copy(update={"words": words}))
    return vocabulary, vectors.half()


def _compute_token_budget(token_count: int, config: Config) -> float:
    """Return how many tokens to read of labeled documents that have `token_count`."""
    budget = max(EPOCHS * token_count, min(MIN_TOKENS, MAX_EPOCHS * token_count))
    epoch_limit = (config.training.epochs or MAX_EPOCHS) * token_count
    return min(budget, epoch_limit, config.documents.max_tokens)


def _reindex_relations(facts: Array, relations: Array, graph: Graph) -> Array:
    """Return a copy of `facts` whose relations index `relations`, or are -1."""
    indices, facts = np.full(len(graph.relations), -1), facts.copy()
    indices[relations] = np.arange(len(relations))
    facts["relation"] = indices[facts["relation"]]
    return facts


def _count_pair_draws(windows: Windows, draw_counts: Array) -> SparseCounter:
    entities = windows.entities.values
    pairs = windows.list_entity_pairs(entities["node"] >= 0, entities["node"] >= 0)
    pairs = pairs[pairs[:, 0] < pairs[:, 1]]
    counts = draw_counts[windows.entities.row_ids[pairs[:, 0]]]
    return SparseCounter.from_counts(hash_unordered_pairs(entities["hash"][pairs]), counts)
