"""Construction of a bag for every pair of entities that co-occur in a sentence of a corpus."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from factloom.config.schema import AlignmentConfig
from factloom.data.bags import Bags
from factloom.data.documents import DocumentBatch, EntityKind
from factloom.data.spans import find_nearest_mention_pairs
from factloom.execution.executor import IN_MEMORY, Executor
from factloom.execution.spill import PartitionStore
from factloom.io.corpus import Document
from factloom.kg.graph import Graph
from factloom.linking.disambiguation import AliasStatistics
from factloom.linking.pipeline import LinkedCorpus, link_corpus, log_summary, sum_counts
from factloom.supervision.buckets import (
    HashRange,
    build_bucket,
    collect_bags,
    compute_hash_ranges,
    sort_by_pair_hash,
)
from factloom.utils.arrays import Array, is_in_sorted, sort_unique_rows
from factloom.utils.hashing import hash_entity_ids


@dataclass(frozen=True)
class PairDataset:
    """The unlabeled bags of a corpus, with each pair in both directions."""

    executor: Executor
    corpus: LinkedCorpus
    partitions: PartitionStore[Bags]  # each sentence is in one partition, with all its pairs
    buckets: PartitionStore[Bags]  # each pair is in one bucket, with all its sentences
    hash_ranges: list[HashRange]  # of the buckets
    summary: dict[str, Any]

    @property
    def alias_statistics(self) -> AliasStatistics:
        return self.corpus.alias_statistics

    def lookup_bags(self, pair_hashes: Array) -> Bags:
        """Return the bags of the pairs with the sorted `pair_hashes`."""
        parts = self.executor.map(
            "Looking up pairs", _select_pairs, self.buckets, pair_hashes=pair_hashes
        )
        return collect_bags(parts)


def build_pair_dataset(
    documents: Iterable[Document],
    graph: Graph,
    config: AlignmentConfig,
    target_relations: tuple[str, ...] = (),
    prior: AliasStatistics | None = None,
    executor: Executor = IN_MEMORY,
) -> PairDataset:
    """Link `documents` and group their pairs. See `EntityLinker.fit`."""
    corpus = link_corpus(documents, graph, config, target_relations, prior, executor)
    return group_pairs(corpus, config, executor)


def group_pairs(
    corpus: LinkedCorpus,
    config: AlignmentConfig,
    executor: Executor,
    with_new_entities: bool = True,
) -> PairDataset:
    """Group the mention pairs of each sentence of `corpus` into bags."""
    log_summary(corpus.summary)
    partitions, partition_counts = executor.map_to_stores(
        "Pairing mentions",
        _build_partition_bags,
        range(len(corpus.batches)),
        corpus.batches,
        config=config,
        with_new_entities=with_new_entities,
    )
    counts = sum_counts(partition_counts)
    hash_ranges = compute_hash_ranges(counts["rows"])
    buckets, bucket_counts = executor.map_to_stores(
        "Grouping pairs",
        build_bucket,
        hash_ranges,
        partitions=partitions,
        display_names=corpus.display_names,
    )
    merged_counts = sum_counts(bucket_counts)
    summary = {**corpus.summary, **counts, **{key: merged_counts[key] for key in ("pairs", "rows")}}
    return PairDataset(executor, corpus, partitions, buckets, hash_ranges, summary)


def find_cooccurring_entities(texts: Iterable[str], graph: Graph, config: AlignmentConfig) -> Array:
    """Return the entity pairs [n, 2] that co-occur in a sentence of `texts`, in both directions."""
    config, pairs = config.model_copy(update={"ner": None, "new_entities": False}), []
    for linked in link_corpus((Document("", text) for text in texts), graph, config).batches:
        entities = graph.find_entities(hash_entity_ids(linked.entities["id"].to_pylist()))
        pairs.append(sort_unique_rows(entities[pair_mentions(linked.mentions, config)[0]]))
    return sort_unique_rows(np.concatenate(pairs))


def pair_mentions(mentions: Array, config: AlignmentConfig) -> tuple[Array, Array]:
    """Pair the `mentions` of each sentence in both directions.

    Return the entity pairs [n, 2] and the rows [n, 5] that `Bags.from_rows` takes.
    """
    left, right = find_nearest_mention_pairs(mentions, config.max_mention_gap)
    head, tail = mentions.take(np.append(left, right)), mentions.take(np.append(right, left))
    rows = [head["sentence"], head["start"], head["end"], tail["start"], tail["end"]]
    return np.column_stack([head["entity"], tail["entity"]]), np.column_stack(rows)


def build_sentence_bags(
    batch: DocumentBatch, config: AlignmentConfig, with_new_entities: bool = True
) -> Bags:
    """Return a bag for each ordered pair of entity rows that share a sentence. Values get none."""
    kinds = batch.entities["kind"].to_numpy()[batch.mentions["entity"]]
    is_paired = (kinds == EntityKind.KNOWN) | (kinds == EntityKind.NEW) & with_new_entities
    pairs, rows = pair_mentions(batch.mentions[is_paired], config)
    entities = batch.entities.select(["id", "name"])
    return Bags.from_rows(batch.bag_sentences, entities, pairs, rows)[0]


def _build_partition_bags(
    partition_index: int, batch: DocumentBatch, config: AlignmentConfig, with_new_entities: bool
) -> tuple[Bags, dict[str, int]]:
    bags = build_sentence_bags(batch, config, with_new_entities)
    excess = (np.bincount(batch.mentions["sentence"]) - 1 - config.max_mention_gap).clip(min=0)
    counts = {
        "mention_pairs_too_far_apart": int((excess * (excess + 1) // 2).sum()),
        "pairs": len(bags),
        "rows": len(bags.rows.values),
    }
    return sort_by_pair_hash(bags, partition_index), counts


def _select_pairs(bags: Bags, pair_hashes: Array) -> Bags:
    return bags.select_bags(is_in_sorted(pair_hashes, bags.pair_hashes))
