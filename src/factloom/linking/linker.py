"""The entity linker: runs the passes over a corpus that precede the linking of any mention."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain, count

from factloom.config.schema import AlignmentConfig
from factloom.execution.executor import IN_MEMORY, Executor
from factloom.execution.spill import PartitionStore
from factloom.io.corpus import Document
from factloom.kg.graph import Graph
from factloom.linking.alias_table import AliasTable
from factloom.linking.capitalization import CapitalizationCounts
from factloom.linking.coherence import CoherenceFeatures
from factloom.linking.counts import SparseCounter
from factloom.linking.demonyms import DemonymTable
from factloom.linking.detection import DetectedMentions, detect_mentions, partition_documents
from factloom.linking.disambiguation import (
    AliasStatistics,
    CandidateStatistics,
    compute_coherence,
    disambiguate_mentions,
)
from factloom.linking.occurrences import PartitionOccurrences, find_occurrences
from factloom.text.spacy_pipelines import load_ner_pipeline


@dataclass(frozen=True)
class EntityLinker:
    """The arguments of `link_mentions`: per-partition results, then corpus-wide statistics."""

    document_count: int
    detections: PartitionStore[DetectedMentions]
    occurrences: PartitionStore[PartitionOccurrences]
    coherence: PartitionStore[CoherenceFeatures]
    candidate_statistics: CandidateStatistics
    capitalization: CapitalizationCounts
    aliases: AliasTable
    demonyms: DemonymTable

    @classmethod
    def fit(
        cls,
        documents: Iterable[Document],
        graph: Graph,
        config: AlignmentConfig,
        target_relations: tuple[str, ...] = (),
        prior: AliasStatistics | None = None,
        executor: Executor = IN_MEMORY,
        independent: bool = False,
    ) -> "EntityLinker":
        """Detect the names of `graph` in `documents`, and compute their statistics.

        `target_relations` are the relations to learn, or empty if they are not yet selected.
        `prior` holds the statistics of an earlier corpus. If `independent` is true, the documents
        do not affect each other's links, and form a single partition.
        """
        if config.ner:
            load_ner_pipeline(config.ner)  # fail early if the pipeline is missing
        document_counter = count()
        partitions = partition_documents(
            document for document, _ in zip(documents, document_counter, strict=False)
        )
        first_partition = [*chain(*partitions)] if independent else next(partitions)
        aliases = _load_alias_table(
            graph, config, prior, None if independent else first_partition[0]
        )
        detections, case_balances = executor.map_to_stores(
            "Detecting mentions",
            detect_mentions,
            chain([first_partition], partitions),
            aliases=aliases,
            config=config,
            independent=independent,
        )
        capitalization = CapitalizationCounts(
            SparseCounter.sum_counters(case_balances),
            SparseCounter(prior.word_hashes, prior.case_balance) if prior else None,
        )
        occurrences, occurrence_counts = executor.map_to_stores(
            "Counting names",
            find_occurrences,
            detections,
            aliases=aliases,
            capitalization=capitalization,
        )
        statistics = CandidateStatistics.from_counts(
            SparseCounter.sum_counters(occurrence_counts), aliases, capitalization, prior
        )
        coherence, coherence_counts = executor.map_to_stores(
            "Computing coherence",
            compute_coherence,
            occurrences,
            statistics=statistics,
            aliases=aliases,
            graph=graph,
            target_relations=target_relations,
        )
        statistics = statistics.add_coherence_counts(SparseCounter.sum_counters(coherence_counts))
        if prior:
            demonyms = prior.demonyms
        else:  # the first partition is a sufficient sample
            sample = next(iter(detections))
            mentions, _, _ = disambiguate_mentions(
                next(iter(occurrences)), next(iter(coherence)), statistics, aliases, graph
            )
            demonyms = DemonymTable.fit(sample.modifiers, mentions, sample.sentences["text"], graph)
        return cls(
            document_count=next(document_counter),
            detections=detections,
            occurrences=occurrences,
            coherence=coherence,
            candidate_statistics=statistics,
            capitalization=capitalization,
            aliases=aliases,
            demonyms=demonyms,
        )

    @property
    def alias_statistics(self) -> AliasStatistics:
        return self.candidate_statistics.to_alias_statistics(
            self.aliases, self.capitalization, self.demonyms
        )


def compute_alias_statistics(
    texts: Iterable[str], graph: Graph, config: AlignmentConfig, target_relations: tuple[str, ...]
) -> AliasStatistics:
    """Return the statistics of the names of `graph` in `texts`."""
    config = config.model_copy(update={"ner": None})
    documents = (Document("", text) for text in texts)
    return EntityLinker.fit(documents, graph, config, target_relations).alias_statistics


def _load_alias_table(
    graph: Graph,
    config: AlignmentConfig,
    prior: AliasStatistics | None,
    sample: list[Document] | None,
) -> AliasTable:
    """Return the alias table. Case sensitivity comes from `config`, else `prior`, else `sample`."""
    ignore_case, language = config.any_case, config.primary_language
    if ignore_case is None and prior and prior.ignores_case.size:
        ignore_case = prior.ignores_case.item()
    if ignore_case is None and sample is not None:
        return AliasTable.build(graph, None, [document.text for document in sample], language)
    return AliasTable.load(graph, bool(ignore_case), language)
