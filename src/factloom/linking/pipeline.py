"""The linking of a corpus, from documents to a `DocumentBatch` for each partition."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from factloom.config.schema import AlignmentConfig
from factloom.data.documents import DocumentBatch
from factloom.data.segmentation import MAX_SENTENCE_LENGTH
from factloom.execution.executor import IN_MEMORY, Executor
from factloom.execution.spill import PartitionStore
from factloom.io.corpus import Document
from factloom.kg.graph import Graph
from factloom.linking.counts import SparseCounter
from factloom.linking.disambiguation import AliasStatistics
from factloom.linking.display_names import DisplayNames
from factloom.linking.entity_model import EntityModel
from factloom.linking.linker import EntityLinker
from factloom.linking.mentions import link_mentions
from factloom.linking.new_entities import add_new_entities
from factloom.linking.new_entity_ids import assign_new_entity_ids
from factloom.utils.arrays import Array
from factloom.utils.progress import log


@dataclass(frozen=True)
class LinkedCorpus:
    batches: PartitionStore[DocumentBatch]
    display_names: DisplayNames
    alias_statistics: AliasStatistics
    entity_model: EntityModel | None  # None if the settings turn new entities off
    summary: dict[str, Any]


def link_corpus(
    documents: Iterable[Document],
    graph: Graph,
    config: AlignmentConfig,
    target_relations: tuple[str, ...] = (),
    prior: AliasStatistics | None = None,
    executor: Executor = IN_MEMORY,
    independent: bool = False,
    entity_model: EntityModel | None = None,
) -> LinkedCorpus:
    """Find the sentences, mentions and entities of `documents`. See `EntityLinker.fit`.

    Without an `entity_model` from an earlier corpus, one is fitted on the first partition.
    """
    linker = EntityLinker.fit(
        documents, graph, config, target_relations, prior, executor, independent
    )
    statistics, aliases = linker.candidate_statistics, linker.aliases
    batches, searched_masks, counts, partition_names, partition_links = executor.map_to_stores(
        "Linking mentions",
        link_mentions,
        linker.detections,
        linker.occurrences,
        linker.coherence,
        statistics=statistics,
        capitalization=linker.capitalization,
        aliases=aliases,
        demonyms=linker.demonyms,
        graph=graph,
        config=config,
    )
    totals = sum_counts(counts)
    if config.new_entities or config.ner:
        if entity_model is None:
            sample = next(iter(batches))
            entity_model = EntityModel.fit(
                _clear_batch(sample) if independent else sample, graph, config
            )
        batches, totals["mentions"] = _link_new_entities(
            batches, searched_masks, entity_model, graph, config, executor, independent
        )
    link_counts = SparseCounter.sum_counters(partition_links)
    summary = {
        "documents": linker.document_count,
        **totals,
        "ignored_names": statistics.list_ignored_names(link_counts, aliases),
        "doubtful_names": statistics.list_doubtful_names(link_counts, aliases, graph),
    }
    display_names = DisplayNames.merge_parts(partition_names)
    return LinkedCorpus(batches, display_names, linker.alias_statistics, entity_model, summary)


def _clear_batch(batch: DocumentBatch) -> DocumentBatch:
    return DocumentBatch(
        batch.documents[:0], batch.sentences[:0], batch.mentions[:0], batch.entities[:0]
    )


def _link_new_entities(
    batches: PartitionStore[DocumentBatch],
    searched_masks: PartitionStore[Array],
    model: EntityModel,
    graph: Graph,
    config: AlignmentConfig,
    executor: Executor,
    independent: bool,
) -> tuple[PartitionStore[DocumentBatch], int]:
    """Return `batches` with new entities and verified links, and their count of mentions."""
    batches, sense_keys, sense_counts = executor.map_to_stores(
        "Finding new entities",
        add_new_entities,
        batches,
        searched_masks,
        threads=not config.ner,
        model=model,
        graph=graph,
        config=config,
    )
    batches, mention_counts = executor.map_to_stores(
        "Merging new entities",
        assign_new_entity_ids,
        batches,
        sense_keys,
        sense_counts=SparseCounter.sum_counters(sense_counts),
        type_names=model.types.classes.names,
        independent=independent,
    )
    return batches, sum(mention_counts)


def log_summary(summary: dict[str, Any]) -> None:
    if split_count := summary["cuts_in_long_sentences"]:
        message = "Made %d forced splits in sentences longer than %d characters"
        log.warning(message, split_count, MAX_SENTENCE_LENGTH)
    if ignored_names := summary["ignored_names"]:
        message = "Ignored %d names that the corpus uses with other meanings, such as: %s"
        log.info(message, len(ignored_names), ", ".join(ignored_names[:8]))


def sum_counts(parts: Iterable[dict[str, int]]) -> Counter[str]:
    total: Counter[str] = Counter()
    for part in parts:
        total.update(part)
    return total
