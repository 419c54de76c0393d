"""Sampling of an in-memory dataset from a corpus's bags, independently of the bucket count."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from factloom.config.schema import AlignmentConfig
from factloom.data.bags import Bags
from factloom.io.datasets.splits import Dataset
from factloom.kg.graph import Graph
from factloom.supervision.buckets import collect_bags
from factloom.supervision.labels import label_bags
from factloom.supervision.pairs import PairDataset
from factloom.supervision.splits import TEST, TRAIN, VALID, assign_splits
from factloom.supervision.statistics import LabelStatistics, find_labelable_bags
from factloom.utils.arrays import (
    Array,
    RaggedArray,
    compute_segment_ids,
    concatenate_ranges,
    is_in_sorted,
    select_top_k_per_group,
    sort_unique,
    split_by_cost,
)
from factloom.utils.hashing import hash_to_uniform
from factloom.utils.progress import log

MIN_FACTS_PER_RELATION = 1000  # subsampling keeps about this many, at any sampling rate
ROW_CHUNK_SIZE = 1_000_000


def sample_dataset(
    pairs: PairDataset,
    statistics: LabelStatistics,
    graph: Graph,
    relations: tuple[str, ...],
    config: AlignmentConfig,
    seed: int,
) -> Dataset:
    """Sample the three splits from `pairs`, labeled with `relations`.

    The test split has complete bags. The other splits have all facts and a sample of the
    negatives. Above `config.max_rows` rows, or half of that for test, pairs are subsampled.
    """
    facts = statistics.facts[np.isin(statistics.facts["relation"], graph.find_relations(relations))]
    positive_hashes = sort_unique(facts["key"])  # unordered, so a fact's reverse is kept too
    negative_count = max(1, statistics.pair_count - 2 * len(positive_hashes))
    bucket_tables = pairs.executor.map(
        "Sampling pairs",
        _sample_bucket,
        pairs.buckets,
        positive_hashes=positive_hashes,
        negative_rate=config.na_ratio * len(sort_unique(facts["bag"])) / negative_count,
        test_rate=config.max_rows / 2 / max(1, statistics.test_row_count),
        config=config,
        seed=seed,
    )
    sample = pa.concat_tables(
        table.append_column("bucket", [np.full(len(table), index)])
        for index, table in enumerate(bucket_tables)
    ).sort_by([("head", "ascending"), ("tail", "ascending")])
    hashes, starts, sizes, buckets = (
        sample[column].to_numpy() for column in ("hash", "start", "size", "bucket")
    )
    splits, rng = assign_splits(hashes, config), np.random.default_rng(seed)
    is_test = splits == TEST
    is_kept = is_test | _subsample_pairs(hashes, sizes * ~is_test, facts, config, seed)

    def collect_split(split: int) -> Bags:
        indices = np.flatnonzero(is_kept & (splits == split))
        limit = statistics.test_row_count if split == TEST else config.max_sentences
        row_bags, rows = _sample_rows(starts[indices], sizes[indices], limit, rng)
        row_buckets = buckets[indices][row_bags]
        row_counts = np.bincount(row_buckets, minlength=len(pairs.buckets))
        bucket_rows = np.split(rows[np.lexsort((rows, row_buckets))], row_counts.cumsum()[:-1])
        parts = pairs.executor.map("Collecting bags", _select_rows, pairs.buckets, bucket_rows)
        return label_bags(collect_bags(parts), graph).reindex_labels(relations)

    return Dataset(collect_split(TRAIN), collect_split(VALID), collect_split(TEST))


def _sample_bucket(
    bags: Bags,
    positive_hashes: Array,
    negative_rate: float,
    test_rate: float,
    config: AlignmentConfig,
    seed: int,
) -> pa.Table:
    """Sample one bucket's `bags`, and return their ids, hashes and row ranges without the text."""
    hashes = bags.pair_hashes
    is_sampled_negative = hash_to_uniform(hashes, f"negatives {seed}") < negative_rate
    is_sampled = np.where(
        assign_splits(hashes, config) == TEST,
        hash_to_uniform(hashes, "test") < test_rate,
        is_in_sorted(positive_hashes, hashes) | is_sampled_negative,
    )
    indices = np.flatnonzero(is_sampled & find_labelable_bags(bags))
    heads, tails = (bags.entities["id"].take(entities) for entities in bags.pairs[indices].T)
    row_ranges = {"start": bags.rows.offsets[indices], "size": bags.rows.sizes[indices]}
    return pa.table({"head": heads, "tail": tails, "hash": hashes[indices], **row_ranges})


def _subsample_pairs(
    hashes: Array, sizes: Array, facts: Array, config: AlignmentConfig, seed: int
) -> Array:
    """Return a mask of bags with about `config.max_rows` rows, plus the facts of rare relations."""
    rate = config.max_rows / max(1, sizes.clip(max=config.max_sentences).sum())
    if rate < 1:
        message = "Sampled %.0f%% of the training pairs, for alignment.max_rows = %d"
        log.warning(message, 100 * rate, config.max_rows)
    salt = f"thinning {seed}"
    fact_rates = MIN_FACTS_PER_RELATION / np.bincount(facts["relation"])[facts["relation"]]
    retained_hashes = sort_unique(facts["key"][hash_to_uniform(facts["key"], salt) < fact_rates])
    return (hash_to_uniform(hashes, salt) < rate) | is_in_sorted(retained_hashes, hashes)


def _sample_rows(starts: Array, sizes: Array, limit: int, rng: np.random.Generator) -> Array:
    """Return [2, n], the bag index and the row index of up to `limit` random rows of each bag."""
    samples = [np.empty((2, 0), int)]
    for chunk in split_by_cost(sizes, ROW_CHUNK_SIZE):
        row_bags = chunk.start + compute_segment_ids(sizes[chunk])
        rows = concatenate_ranges(starts[chunk], sizes[chunk])
        selected = select_top_k_per_group(row_bags, rng.random(len(rows)), limit)
        samples.append(np.stack([row_bags, rows])[:, selected])
    return np.hstack(samples)


def _select_rows(bags: Bags, rows: Array) -> Bags:
    """Return `bags` with only the ascending `rows`, and without the bags that become empty."""
    selected = RaggedArray.from_row_ids(bags.rows.row_ids[rows], bags.rows.values[rows], len(bags))
    return replace(bags, rows=selected).select_bags(selected.sizes > 0)
