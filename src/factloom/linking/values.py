"""Detection of dates and quantities in linked documents."""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from factloom.config.schema import AlignmentConfig
from factloom.data.documents import ENTITY_SCHEMA, TEXT, DocumentBatch, EntityKind
from factloom.data.spans import MENTION, argsort_spans, compute_global_offsets, find_overlaps
from factloom.data.value_parser import ValueParser, get_parser
from factloom.data.values import DATE, NUMBER, Value
from factloom.utils.arrays import (
    Array,
    RaggedArray,
    compact_indices,
    compute_offsets,
    concatenate_ranges,
    factorize_values,
)

SEPARATOR = "\0"  # between sentences; no value contains it
READING_SCHEMA = pa.schema(
    {"start": pa.int32(), "end": pa.int32(), "id": TEXT, "name": TEXT, "type": TEXT}
)


def add_value_mentions(
    batch: DocumentBatch, config: AlignmentConfig, datatypes: Collection[str]
) -> DocumentBatch:
    """Return `batch` with the mentions of values of `datatypes`, and their entities.

    Each document has its own row for a value, named by its first spelling there.
    """
    if not datatypes:
        return batch
    values, readings = _find_values(batch.sentences, get_parser(config.language), datatypes)
    values, mentions = _resolve_overlaps(values, batch.mentions)

    keys = pc.binary_join_element_wise(readings["id"], readings["type"], pa.scalar(" ", TEXT))
    codes = pc.index_in(keys, pc.unique(keys)).to_numpy()[values["entity"]]
    first_indices, inverse = factorize_values(values["document"].astype(np.int64) << 32 | codes)
    rows = readings.take(values["entity"][first_indices])
    kinds = np.full(len(rows), EntityKind.VALUE)
    value_entities = pa.table([rows["id"], rows["name"], kinds, rows["type"]], schema=ENTITY_SCHEMA)

    used_entities, mentions["entity"] = compact_indices(mentions["entity"], len(batch.entities))
    values["entity"] = len(used_entities) + inverse
    entities = pa.concat_tables([batch.entities.take(used_entities), value_entities])
    mentions = np.concatenate([mentions, values])
    return replace(
        batch, mentions=mentions.take(argsort_spans(mentions)), entities=entities.combine_chunks()
    )


def _find_values(
    sentences: pa.Table, parser: ValueParser, datatypes: Collection[str]
) -> tuple[Array, pa.Table]:
    """Return `MENTION` records in reading order, whose entities index a `READING_SCHEMA` table."""
    searched = np.flatnonzero(pc.match_substring_regex(sentences["text"], r"\p{Nd}").to_numpy())
    texts = sentences["text"].take(searched)
    offsets = compute_offsets(pc.utf8_length(texts).to_numpy() + len(SEPARATOR))
    spellings: dict[str, int] = {}
    matches = np.fromiter(
        (
            (match.start(), spellings.setdefault(match[0], len(spellings)))
            for match in parser.pattern.finditer(SEPARATOR.join(texts.to_pylist()))
        ),
        np.dtype((np.int64, 2)),
    )
    reading_offsets, readings = _parse_spellings(spellings, parser, datatypes)
    found = RaggedArray.gather_indices(reading_offsets, matches[:, 1])
    match_starts = matches[found.row_ids, 0]
    indices = np.searchsorted(offsets, match_starts, "right") - 1

    values = np.zeros(len(indices), MENTION)
    values["sentence"], values["entity"], values["confidence"] = searched[indices], found.values, 1
    values["document"] = sentences["document_index"].to_numpy()[values["sentence"]]
    for field in ("start", "end"):
        values[field] = match_starts - offsets[indices] + readings[field].to_numpy()[found.values]
    return values, readings


def _parse_spellings(
    spellings: Collection[str], parser: ValueParser, datatypes: Collection[str]
) -> tuple[Array, pa.Table]:
    """Return the offset of each spelling's rows in a `READING_SCHEMA` table, and that table."""
    rows, offsets = [], [0]
    for spelling in spellings:
        for start, end, value in parser.parse_spelling(spelling):
            if DATE not in datatypes and value.type == DATE and spelling.isdecimal():
                value = Value(value.id, NUMBER)  # "1500 employees"
            if value.type in datatypes:
                name = re.sub(r"\s+", " ", spelling[start:end])
                rows.append((start, end, value.id, name, value.type))
        offsets.append(len(rows))
    return np.array(offsets), pa.Table.from_struct_array(pa.array(rows, pa.struct(READING_SCHEMA)))


def _resolve_overlaps(values: Array, mentions: Array) -> tuple[Array, Array]:
    """Return the `values` and the `mentions` that remain.

    A value replaces a mention that is a proper part of it, such as "March", and yields to others.
    """
    lasts = find_overlaps(mentions, values)
    overlapping = np.flatnonzero(lasts >= 0)
    spans, lasts = mentions[overlapping], lasts[overlapping]
    enclosing = values[lasts]
    is_replaceable = (enclosing["start"] <= spans["start"]) & (spans["end"] <= enclosing["end"])
    is_replaceable &= spans["end"] - spans["start"] < enclosing["end"] - enclosing["start"]
    firsts = np.searchsorted(
        compute_global_offsets(values, "end"), compute_global_offsets(spans, "start"), "right"
    )
    is_kept = np.ones(len(values), bool)
    is_kept[concatenate_ranges(firsts, np.where(is_replaceable, 0, lasts + 1 - firsts))] = False
    return values[is_kept], np.delete(mentions, overlapping[is_replaceable & is_kept[lasts]])
