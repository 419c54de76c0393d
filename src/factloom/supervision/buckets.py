"""Out-of-core grouping of bags into buckets.

A bucket is a range of unordered pair hashes, so it holds both directions of each of its pairs,
with their rows from every partition. In partitions and buckets, the sentence table has an extra
column, `POSITION_COLUMN`, which increases through the corpus.
"""

from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from factloom.data.bags import Bags
from factloom.execution.spill import PartitionStore
from factloom.linking.display_names import DisplayNames
from factloom.utils.arrays import Array, compute_offsets, factorize_values

BUCKET_ROWS = 300_000  # the upper bound on the mean row count of a bucket
POSITION_COLUMN = "position"

HashRange = tuple[int, int]  # inclusive bounds


def compute_hash_ranges(row_count: int) -> list[HashRange]:
    """Return equal ranges that depend only on `row_count`, and not on the number of workers."""
    bucket_count = max(1, -(-row_count // BUCKET_ROWS))
    bounds = (index * 2**64 // bucket_count for index in range(bucket_count + 1))
    return [(start, stop - 1) for start, stop in pairwise(bounds)]


def find_bucket_slice(hashes: Array, bucket: HashRange) -> slice:
    """Return the slice of the sorted `hashes` that lies in `bucket`."""
    first, last = map(np.uint64, bucket)
    return slice(np.searchsorted(hashes, first), np.searchsorted(hashes, last, "right"))


def sort_by_pair_hash(bags: Bags, partition_index: int) -> Bags:
    """Sort a partition's `bags` and add the sentence positions, as `build_bucket` requires."""
    positions = (partition_index << 32) + np.arange(len(bags.sentences))
    positioned = replace(bags, sentences=bags.sentences.append_column(POSITION_COLUMN, [positions]))
    return _cache_pair_hashes(positioned.select_bags(np.argsort(bags.pair_hashes, kind="stable")))


def build_bucket(
    bucket: HashRange, partitions: PartitionStore[Bags], display_names: DisplayNames
) -> tuple[Bags, dict[str, int]]:
    """Return the bags of `bucket`, merged from all `partitions`, and their item counts."""
    bags = merge_bags(
        partition.select_bags(np.r_[find_bucket_slice(partition.pair_hashes, bucket)])
        for partition in partitions
    )
    bags = replace(bags, entities=display_names.apply_names(bags.entities))
    return _cache_pair_hashes(bags), bags.count_items()


def merge_bags(parts: Iterable[Bags]) -> Bags:
    """Merge one or more `parts` into one unlabeled bag for each pair, sorted by entity ids."""
    parts = list(parts)
    sentence_tables = [part.sentences for part in parts]
    entity_tables = [part.entities for part in parts]
    sentences, entities = pa.concat_tables(sentence_tables), pa.concat_tables(entity_tables)
    unique_sentences, sentence_indices = factorize_values(sentences[POSITION_COLUMN].to_numpy())
    id_ranks = pc.rank(entities["id"], tiebreaker="dense").to_numpy()
    unique_entities, entity_indices = factorize_values(id_ranks)

    row_pairs = [part.pairs.take(part.rows.row_ids, axis=0) for part in parts]
    pairs = entity_indices[_concatenate_indices(row_pairs, entity_tables)]
    row_sentences = [part.rows.values[:, 0] for part in parts]
    rows = np.concatenate([part.rows.values for part in parts])
    rows[:, 0] = sentence_indices[_concatenate_indices(row_sentences, sentence_tables)]
    bags, _ = Bags.from_rows(
        sentences.take(unique_sentences), entities.take(unique_entities), pairs, rows
    )
    return bags.select_bags(np.arange(len(bags)))


def collect_bags(parts: Iterable[Bags]) -> Bags:
    """Merge `parts` and drop the sentence positions, for use outside the buckets."""
    bags = merge_bags(parts)
    return replace(bags, sentences=bags.sentences.drop_columns(POSITION_COLUMN))


def _concatenate_indices(table_indices: list[Array], tables: list[pa.Table]) -> Array:
    """Convert row indices into each of `tables` to row indices into their concatenation."""
    offsets = compute_offsets(np.array(list(map(len, tables))))
    return np.concatenate(
        [indices + offset for indices, offset in zip(table_indices, offsets, strict=False)]
    )


def _cache_pair_hashes(bags: Bags) -> Bags:
    """Compute `bags.pair_hashes` so that it is spilled with `bags`. Every later pass reads it."""
    _ = bags.pair_hashes
    return bags
