"""Bags: the sentences in which each ordered entity pair occurs, with the pair's labels."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa

from factloom.utils.arrays import (
    Array,
    RaggedArray,
    argsort_columns,
    compact_indices,
    factorize_values,
    sort_unique_rows,
)
from factloom.utils.hashing import hash_entity_ids, hash_unordered_pairs, mix_hashes

NA = "NA"


@dataclass(frozen=True)
class Bags:
    """Columnar bags. Each sentence and entity is stored once, and a bag's rows index them."""

    sentences: pa.Table  # text, document
    entities: pa.Table  # id, name
    pairs: Array  # [bags, 2]: head and tail, as indices into `entities`
    # Per bag, [rows, 5]: sentence index, then head start, end and tail start, end in characters.
    rows: RaggedArray
    labels: RaggedArray  # per bag, indices into `relations`; an empty list means NA
    relations: tuple[str, ...] = ()

    @classmethod
    def from_rows(
        cls,
        sentences: pa.Table,
        entities: pa.Table,
        pairs: Array,
        rows: Array,
        group_keys: Array | None = None,
    ) -> tuple[Self, Array]:
        """Group `rows` [rows, 5] into unlabeled bags, and return them with each row's bag index.

        Rows are grouped by their entity indices `pairs` [rows, 2], or by `group_keys` [rows] if
        given. A bag orders its rows by sentence, and keeps only the first copy of a duplicate row,
        even if the copies come from different documents.
        """
        if group_keys is None:
            group_keys = pairs[:, 0].astype(np.int64) * len(entities) + pairs[:, 1]
        unique_keys, bag_indices = np.unique(group_keys, return_inverse=True)
        order = argsort_columns(bag_indices, rows[:, 0], rows[:, 1], rows[:, 3])
        kept = order[
            _mark_unique_rows(bag_indices[order], rows.take(order, axis=0), sentences["text"])
        ]
        bag_count = len(unique_keys)
        bag_rows = RaggedArray.from_row_ids(bag_indices[kept], rows.take(kept, axis=0), bag_count)
        no_labels = RaggedArray.from_row_ids(np.empty(0, int), np.empty(0, int), bag_count)
        bag_pairs = pairs[kept[bag_rows.offsets[:-1]]]
        return cls(sentences, entities, bag_pairs, bag_rows, no_labels), bag_indices

    @classmethod
    def create_empty(cls) -> Self:
        empty = pa.array([], pa.large_string())
        tables = (
            pa.table({"text": empty, "document": empty}),
            pa.table({"id": empty, "name": empty}),
        )
        return cls.from_rows(*tables, np.empty((0, 2), int), np.empty((0, 5), int))[0]

    def __len__(self) -> int:
        return len(self.pairs)

    @cached_property
    def entity_hashes(self) -> Array:
        return hash_entity_ids(self.entities["id"].to_pylist())

    @cached_property
    def pair_entity_hashes(self) -> Array:
        """The head and tail hashes [bags, 2], which identify entities across files and graphs."""
        return self.entity_hashes[self.pairs]

    @cached_property
    def pair_hashes(self) -> Array:
        """The hash [bags] of each bag's unordered pair."""
        return hash_unordered_pairs(self.pair_entity_hashes)

    def select_bags(self, selection: Array) -> Self:
        """Return the bags of `selection` (indices or a mask), without unreferenced table rows."""
        indices = np.flatnonzero(selection) if selection.dtype == bool else selection
        rows, pairs = self.rows[indices], self.pairs.take(indices, axis=0)
        sentences, rows.values[:, 0] = compact_indices(rows.values[:, 0], len(self.sentences))
        entities, pairs = compact_indices(pairs, len(self.entities))
        return replace(
            self,
            sentences=self.sentences.take(sentences),
            entities=self.entities.take(entities),
            pairs=pairs,
            rows=rows,
            labels=self.labels[indices],
        )

    def concatenate(self, other: Self) -> Self:
        """Return these bags followed by `other`, which must have the same `relations`."""
        rows = other.rows.values + np.array([len(self.sentences), 0, 0, 0, 0])
        return replace(
            self,
            sentences=pa.concat_tables([self.sentences, other.sentences]),
            entities=pa.concat_tables([self.entities, other.entities]),
            pairs=np.concatenate([self.pairs, other.pairs + len(self.entities)]),
            rows=self.rows.concatenate(RaggedArray(other.rows.offsets, rows)),
            labels=self.labels.concatenate(other.labels),
        )

    def swap_arguments(self, mask: Array) -> Self:
        """Return a copy with head and tail exchanged in the bags of `mask` [bags]."""
        rows = self.rows.values
        rows = np.where(mask[self.rows.row_ids, None], rows[:, [0, 3, 4, 1, 2]], rows)
        pairs = np.where(mask[:, None], self.pairs[:, ::-1], self.pairs)
        return replace(self, pairs=pairs, rows=RaggedArray(self.rows.offsets, rows))

    def set_labels(self, bag_indices: Array, labels: Array, relations: tuple[str, ...]) -> Self:
        """Return a copy whose only facts are (`bag_indices[i]`, `relations[labels[i]]`)."""
        facts = sort_unique_rows(np.column_stack([bag_indices, labels]))
        grouped = RaggedArray.from_row_ids(facts[:, 0], facts[:, 1], len(self))
        return replace(self, labels=grouped, relations=relations)

    def set_multi_hot(self, multi_hot: Array) -> Self:
        """Return a copy whose labels are the mask `multi_hot` [bags, relations]."""
        bag_indices, labels = np.nonzero(multi_hot)
        return self.set_labels(bag_indices, labels, self.relations)

    def reindex_labels(self, relations: tuple[str, ...]) -> Self:
        """Return a copy whose labels index `relations`. Labels absent from it are dropped."""
        index_by_relation = {relation: index for index, relation in enumerate(relations)}
        labels = np.array(
            [index_by_relation.get(relation, -1) for relation in self.relations], int
        )[self.labels.values]
        return self.set_labels(self.labels.row_ids[labels >= 0], labels[labels >= 0], relations)

    def to_multi_hot(self) -> Array:
        """Return the labels as a mask [bags, relations]."""
        mask = np.zeros((len(self), len(self.relations)), bool)
        mask[self.labels.row_ids, self.labels.values] = True
        return mask

    def count_items(self) -> dict[str, int]:
        return {
            "pairs": len(self),
            "rows": len(self.rows.values),
            "facts": len(self.labels.values),
        }


def _mark_unique_rows(bag_indices: Array, rows: Array, texts: pa.ChunkedArray) -> Array:
    """Return a mask [rows] of the first copy of each row within its bag.

    Texts are compared only between rows of one bag whose mentions start at the same offsets.
    """
    starts = (rows[:, 1].astype(np.int64) << 32 | rows[:, 3]).view(np.uint64)
    _, group_ids = factorize_values(mix_hashes(mix_hashes(bag_indices) + starts))
    is_first = np.bincount(group_ids)[group_ids] == 1
    colliding = np.flatnonzero(~is_first)
    sentences, sentence_indices = compact_indices(rows[colliding, 0], len(texts))
    text_ids = texts.take(sentences).combine_chunks().dictionary_encode().indices.to_numpy()
    first_indices, _ = factorize_values(group_ids[colliding] << 32 | text_ids[sentence_indices])
    is_first[colliding[first_indices]] = True
    return is_first
