"""The ids of new entities, which decide whether two documents name the same one.

Each new entity has a sense in its document: a class, `UNTYPED`, or `LOCAL` for a name such as a
bare surname. Its id depends only on its name, its sense and the senses' counts over the corpus.
"""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from factloom.data.documents import ENTITY_SCHEMA, TEXT, DocumentBatch, EntityKind
from factloom.linking.counts import SparseCounter
from factloom.utils.arrays import (
    Array,
    argmax_per_segment,
    compute_segment_ids,
    concatenate_ranges,
    factorize_values,
)
from factloom.utils.hashing import hash_strings

NEW_ENTITY_PREFIX = "new:"
LOCAL, UNTYPED = -2, -1
SENSE_BITS = np.uint64(8)  # a key is the name's hash, with the sense in these low bits
MIN_SENSE_FRACTION = 0.25  # of a name's typed documents; a rarer class is taken for an error


def compute_sense_keys(names: pa.Array, senses: Array) -> Array:
    hashes = hash_strings(names.to_pylist()) >> SENSE_BITS << SENSE_BITS
    return hashes + (senses - LOCAL).astype(np.uint64)


def assign_new_entity_ids(
    batch: DocumentBatch,
    sense_keys: Array,
    sense_counts: SparseCounter,
    type_names: pa.Array,
    independent: bool,
) -> tuple[DocumentBatch, int]:
    """Return `batch` with the final ids and types of its new entities, and its mention count.

    `sense_keys` belong to the last rows of `batch.entities`, which are new and each have one
    document. `sense_counts` sums them over the corpus, and is ignored if `independent` is true.
    """
    old_count = len(batch.entities) - len(sense_keys)
    documents = np.zeros(len(batch.entities), np.int32)
    documents[batch.mentions["entity"]] = batch.mentions["document"]
    document_ids = batch.documents["id"].combine_chunks()
    senses, is_qualified = _decode_senses(sense_keys), np.zeros(len(sense_keys), bool)
    if not independent:
        senses, is_qualified = _reconcile_senses(sense_keys, sense_counts)

    names = batch.entities["name"][old_count:].combine_chunks()
    types = type_names.take(pa.array(senses, mask=senses < 0))
    qualifiers = pc.if_else(senses == LOCAL, document_ids.take(documents[old_count:]), types)
    ids = _join_strings(NEW_ENTITY_PREFIX, names)
    ids = pc.if_else(is_qualified, _join_strings(ids, " (", qualifiers, ")"), ids)
    rows = pa.table([ids, names, np.full(len(ids), EntityKind.NEW), types], schema=ENTITY_SCHEMA)
    batch = replace(batch, entities=pa.concat_tables([batch.entities[:old_count], rows]))
    return _merge_entity_rows(batch, document_ids.dictionary_encode(), independent), len(
        batch.mentions
    )


def _decode_senses(sense_keys: Array) -> Array:
    return (sense_keys % (np.uint64(1) << SENSE_BITS)).astype(int) + LOCAL


def _reconcile_senses(sense_keys: Array, sense_counts: SparseCounter) -> tuple[Array, Array]:
    """Return each key's final sense, and whether its id must state that sense.

    A name that has one frequent class has it in every document, except where it is `LOCAL`.
    """
    senses, name_keys = _decode_senses(sense_keys), sense_keys >> SENSE_BITS << SENSE_BITS
    starts = np.searchsorted(sense_counts.keys, name_keys)
    stops = np.searchsorted(
        sense_counts.keys, name_keys | (np.uint64(1) << SENSE_BITS) - 1, "right"
    )
    rows, indices = compute_segment_ids(stops - starts), concatenate_ranges(starts, stops - starts)
    other_senses, counts = _decode_senses(sense_counts.keys[indices]), sense_counts.counts[indices]
    typed_counts = counts * (other_senses >= 0)
    is_frequent = typed_counts > MIN_SENSE_FRACTION * np.bincount(rows, typed_counts)[rows]
    class_counts = np.bincount(rows, is_frequent)
    keeps_class = np.bincount(rows, is_frequent & (other_senses == senses[rows])) > 0
    majority = other_senses[argmax_per_segment(rows, typed_counts)]

    is_local = senses == LOCAL
    conditions = [is_local | keeps_class, class_counts == 1]
    is_qualified = np.where(
        is_local, np.bincount(rows, counts) > 1, keeps_class & (class_counts > 1)
    )
    return np.select(conditions, [senses, majority], UNTYPED), is_qualified


def _join_strings(*parts: pa.Array | str) -> pa.Array:
    scalars = (pa.scalar(part, TEXT) if isinstance(part, str) else part for part in (*parts, ""))
    return pc.binary_join_element_wise(*scalars)


def _merge_entity_rows(
    batch: DocumentBatch, document_ids: pa.DictionaryArray, independent: bool
) -> DocumentBatch:
    """Keep the first row of each id, or with `independent` of each id in each document.

    The rows of values stay distinct, and rows without a mention are dropped.
    """
    mentions, entities = batch.mentions.copy(), batch.entities.combine_chunks()
    codes = pc.index_in(entities["id"], entities["id"]).to_numpy()
    is_value = entities["kind"].to_numpy() == EntityKind.VALUE
    codes = np.where(is_value, len(codes) + np.arange(len(codes)), codes)[mentions["entity"]]
    scopes = document_ids.indices.to_numpy()[mentions["document"]] * independent
    first_indices, inverse = factorize_values(scopes.astype(np.int64) << 32 | codes)
    rows = np.full(len(first_indices), len(entities))
    np.minimum.at(rows, inverse, mentions["entity"])
    mentions["entity"] = inverse
    return replace(batch, mentions=mentions, entities=entities.take(rows))
