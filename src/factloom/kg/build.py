"""Conversion of a graph's tables to a `Graph`: indexes the ids, and resolves names and types."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from factloom.io.kg.schema import TEXT, GraphTables
from factloom.kg.graph import LITERAL_SCHEMA, Graph
from factloom.utils.arrays import (
    Array,
    RaggedArray,
    compute_offsets,
    mark_run_starts,
    sort_unique_rows,
)
from factloom.utils.freebase import NONCANONICAL_PREFIX_PATTERN, canonicalize_id
from factloom.utils.hashing import hash_entity_ids

# Ids that are not usable as names, such as Q42, m.0h085 and _:b1.
OPAQUE_ID_PATTERN = r"^([A-Za-z]{0,3}[-_:]?\d+|/?[mg][./][0-9a-z_]+|_:.*)$"
ID_CHUNK_SIZE = 20_000


def build_graph(tables: GraphTables) -> Graph:
    triples, literals = tables.triples, tables.literals
    node_ids, node_indices = _dictionary_encode(triples["head"], triples["tail"], literals["head"])
    heads, tails, literal_heads = np.split(node_indices, [len(triples), 2 * len(triples)])
    relation_values, relation_indices = _dictionary_encode(
        triples["relation"], literals["relation"]
    )
    node_ids, entity_rows = _unify_freebase_ids(node_ids, tables.entities.combine_chunks())
    entities = _build_entity_table(_sort_unique_ids(node_ids, entity_rows["id"]), entity_rows)
    typed_ids, types = _explode_column(entity_rows, "types")
    types = _resolve_types(types, entities, node_ids, tails)
    # A type that is not yet an entity becomes one, without a name that text could match.
    ids = _sort_unique_ids(entities["id"], types)
    entities = entities.take(pc.index_in(ids, entities["id"])).set_column(0, "id", ids)
    relation_ids, node_entities = _sort_unique_ids(relation_values), _index_ids(node_ids, ids)
    relations, literal_relations = np.split(
        _index_ids(relation_values, relation_ids)[relation_indices], [len(triples)]
    )
    return Graph(
        entities.combine_chunks(),
        _build_relation_table(relation_ids, tables.relations),
        np.concatenate(list(map(hash_entity_ids, _iterate_chunks(ids)))),
        sort_unique_rows(np.column_stack([node_entities[heads], relations, node_entities[tails]])),
        sort_unique_rows(np.column_stack([_index_ids(typed_ids, ids), _index_ids(types, ids)])),
        _build_literal_table(node_entities[literal_heads], literal_relations, literals),
    )


def derive_name(identifier: str) -> str:
    """Return `Marie Curie` for the `identifier` `Marie_Curie`, or for an IRI that ends in it."""
    if bracketed := re.fullmatch("<([^<>]+)>", identifier):  # a relative IRI
        identifier = bracketed[1]
    if re.match(r"\w+://", identifier):
        identifier = unquote(re.split("[/#]", identifier.rstrip("/"))[-1])
    return identifier.replace("_", " ").strip() or identifier


def _concatenate_columns(*columns: pa.ChunkedArray) -> pa.ChunkedArray:
    return pa.chunked_array([chunk for column in columns for chunk in column.chunks], TEXT)


def _dictionary_encode(*columns: pa.ChunkedArray) -> tuple[pa.ChunkedArray, Array]:
    """Return the unique values of `columns`, and the index of each cell among them."""
    chunks = _concatenate_columns(*columns).dictionary_encode().chunks  # with one dictionary
    values = pa.chunked_array([chunk.dictionary for chunk in chunks[:1]], TEXT)
    return values, pa.chunked_array([chunk.indices for chunk in chunks], pa.int32()).to_numpy()


def _unify_freebase_ids(
    node_ids: pa.ChunkedArray, entity_rows: pa.Table
) -> tuple[pa.ChunkedArray, pa.Table]:
    """Replace all notations of each Freebase id by the one that occurs first."""
    columns = node_ids, entity_rows["id"], pc.list_flatten(entity_rows["types"])
    all_ids = _concatenate_columns(*columns)
    if not pc.any(pc.match_substring_regex(all_ids, NONCANONICAL_PREFIX_PATTERN)).as_py():
        return node_ids, entity_rows
    ids = pc.unique(all_ids)
    first_notations: dict[str, str] = {}
    unified = pa.array(
        [first_notations.setdefault(canonicalize_id(id_), id_) for id_ in ids.to_pylist()], TEXT
    )
    node_ids, row_ids, types = (unified.take(pc.index_in(column, ids)) for column in columns)
    sizes = pc.list_value_length(entity_rows["types"]).fill_null(0).to_numpy()
    types = pa.ListArray.from_arrays(compute_offsets(sizes), types.combine_chunks())
    return node_ids, entity_rows.set_column(0, "id", row_ids).set_column(3, "types", types)


def _sort_unique_ids(*columns: pa.ChunkedArray) -> pa.Array:
    return pc.unique(_concatenate_columns(*columns)).sort()


def _index_ids(values: pa.ChunkedArray, ids: pa.Array) -> Array:
    return pc.index_in(values, ids).to_numpy().astype(np.int32)


def _explode_column(table: pa.Table, column: str) -> tuple[pa.ChunkedArray, pa.ChunkedArray]:
    """Return the list column `column` of `table` as the two columns (id, item)."""
    return table["id"].take(pc.list_parent_indices(table[column])), pc.list_flatten(table[column])


def _derive_names(ids: pa.Array) -> pa.Array:
    may_differ = pc.match_substring_regex(ids, r"[^!-~]|_|://|^<")  # other ids equal their names
    names = (derive_name(id_) for chunk in _iterate_chunks(ids.filter(may_differ)) for id_ in chunk)
    return pc.replace_with_mask(ids, may_differ, pa.array(names, TEXT))


def _iterate_chunks(ids: pa.Array) -> Iterator[list[str]]:
    """Yield `ids` in at least one chunk, which may be empty."""
    starts = range(0, max(1, len(ids)), ID_CHUNK_SIZE)
    return (ids.slice(start, ID_CHUNK_SIZE).to_pylist() for start in starts)


def _resolve_types(
    types: pa.ChunkedArray, entities: pa.Table, node_ids: pa.ChunkedArray, tails: Array
) -> pa.ChunkedArray:
    """Replace each type that equals an entity's id, name or alias, ignoring case, by that entity.

    Otherwise the type `city` would leak the triple (Paris, instance of, City) when that pair is
    held out. Of several matching entities, the one that is the tail of most triples is chosen.
    `tails` are indices into `node_ids`.
    """
    ids = entities["id"].combine_chunks()
    unresolved = pc.unique(types.filter(pc.invert(pc.is_in(types, ids))))
    if not len(unresolved):
        return types
    alias_ids, aliases = _explode_column(entities, "aliases")
    candidate_ids = pa.chunked_array([ids, ids, *alias_ids.chunks])
    names = pa.chunked_array([_derive_names(ids), *entities["name"].chunks, *aliases.chunks])
    in_degrees = np.bincount(_index_ids(node_ids, ids)[tails], minlength=len(ids))
    order = np.argsort(-in_degrees[_index_ids(candidate_ids, ids)], kind="stable")
    queries = pc.utf8_lower(_derive_names(unresolved))
    matches = pc.index_in(queries, pc.utf8_lower(names.take(order)))
    resolved = candidate_ids.take(order).take(matches)
    return pc.coalesce(resolved.take(pc.index_in(types, unresolved)), types)


def _build_entity_table(ids: pa.Array, entity_rows: pa.Table) -> pa.Table:
    """Return the id, name, aliases and display label of each of `ids`.

    An entity's first name in `entity_rows` is its main name, and later ones become aliases. An
    unnamed entity is named after its id, unless the id is opaque and other opaque ids have names.
    """
    named_rows = entity_rows.filter(entity_rows["name"].is_valid())
    explicit = named_rows["name"].take(pc.index_in(ids, named_rows["id"])).combine_chunks()
    derived = _derive_names(ids)
    is_opaque = pc.or_(
        pc.match_substring_regex(ids, OPAQUE_ID_PATTERN),
        pc.match_substring_regex(derived, OPAQUE_ID_PATTERN),
    )
    if not pc.any(pc.and_(is_opaque, explicit.is_valid())).as_py():
        is_opaque = pc.starts_with(ids, "_:")  # an RDF blank node
    names = pc.coalesce(explicit, pc.if_else(is_opaque, None, derived))

    alias_ids, aliases = _explode_column(entity_rows, "aliases")
    alias_rows = pa.table({"id": alias_ids, "name": aliases})
    alias_rows = pa.concat_tables([alias_rows, named_rows.select([0, 1])])
    grouped, aliases = _group_aliases(alias_rows, ids, names)
    first_aliases = aliases.take(pa.array(grouped.offsets[:-1], mask=grouped.sizes == 0))
    return pa.table(
        {
            "id": ids,
            "name": names,
            "aliases": pa.LargeListArray.from_arrays(grouped.offsets, aliases),
            "label": pc.coalesce(names, first_aliases, derived),
        }
    )


def _group_aliases(rows: pa.Table, ids: pa.Array, names: pa.Array) -> tuple[RaggedArray, pa.Array]:
    """Return each entity's indices into `rows` (id, name), and the aliases at those indices.

    Duplicates and the entity's main name in `names` are dropped. The others keep their order.
    """
    entities, aliases = _index_ids(rows["id"], ids), rows["name"].combine_chunks()
    codes = aliases.dictionary_encode().indices.to_numpy()
    order = np.lexsort((codes, entities))
    kept = np.sort(order[mark_run_starts(entities[order], codes[order])])
    kept = kept[pc.not_equal(aliases, names.take(entities)).fill_null(True).to_numpy(False)[kept]]
    kept = kept[np.argsort(entities[kept], kind="stable")]
    return RaggedArray.from_row_ids(entities[kept], kept, len(ids)), aliases.take(kept)


def _build_relation_table(ids: pa.Array, relation_rows: pa.Table) -> pa.Table:
    named_rows = relation_rows.filter(relation_rows["name"].is_valid())
    names = named_rows["name"].take(pc.index_in(ids, named_rows["id"]))
    return pa.table({"id": ids, "name": pc.coalesce(names, _derive_names(ids))})


def _build_literal_table(heads: Array, relations: Array, rows: pa.Table) -> pa.Table:
    table = pa.table([heads, relations, rows["value"], rows["type"]], schema=LITERAL_SCHEMA)
    distinct = table.group_by(table.column_names, use_threads=False).aggregate([])
    return distinct.sort_by([(name, "ascending") for name in table.column_names]).combine_chunks()
