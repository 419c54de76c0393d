"""A knowledge graph as integer arrays.

A model directory stores the cached properties of these classes: see model/schemas.py.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from factloom.utils.arrays import (
    Array,
    RaggedArray,
    build_bloom_filter,
    find_all_matches,
    find_indices,
    is_in_sorted,
    lookup_values,
    mark_run_starts,
    query_bloom_filter,
    sort_columns,
    sort_unique,
)
from factloom.utils.hashing import hash_strings, hash_unordered_pairs

T = TypeVar("T")

TYPE_RELATION_THRESHOLD = 0.9  # the fraction of a relation's triples that are also type assertions
EDGE_CHUNK_SIZE = 500_000
# `value` and `type` are the fields of a `Value`.
LITERAL_SCHEMA = pa.schema(
    {
        "head": pa.int32(),
        "relation": pa.int32(),
        "value": pa.large_string(),
        "type": pa.large_string(),
    }
)


@dataclass(frozen=True)
class Adjacency:
    """Every triple as an arc in each direction, sorted by source, then target, then relation.

    With R relations, the inverse of relation r has the index r + R.
    """

    offsets: Array  # the index of each source's first arc, followed by the arc count
    target: Array
    relation: Array
    codes: Array  # source × entity count + target

    @cached_property
    def degree(self) -> Array:
        return np.diff(self.offsets)

    @property
    def source(self) -> Array:
        return np.repeat(np.arange(len(self.degree), dtype=self.target.dtype), self.degree)

    def find_arcs(self, sources: Array, targets: Array) -> tuple[Array, Array]:
        """Return (i, arc index) of every arc from `sources[i]` to `targets[i]`.

        Entity -1 has no arcs.
        """
        codes = _encode_pairs(sources, targets, len(self.offsets) - 1)
        candidates = query_bloom_filter(self._bloom_filter, codes)
        queries = np.where(targets[candidates] < 0, -1, codes[candidates])
        matches, arcs = find_all_matches(self.codes, queries)
        return candidates[matches], arcs

    @cached_property
    def _bloom_filter(self) -> Array:
        return build_bloom_filter(self.codes)


@dataclass(frozen=True)
class Graph:
    """Entities and relations are indexed in the order of their ids. Each type is an entity.

    The dates and numbers in `literals` are not entities, so they have no arcs or names.
    """

    entities: pa.Table  # id, name (null if it has only aliases), aliases, label (for display)
    relations: pa.Table  # id, name
    entity_hashes: Array  # of the entity ids
    triples: Array  # [n, 3]: head, relation, tail; sorted and unique
    types: Array  # [m, 2]: entity, type; sorted and unique
    literals: pa.Table = field(default_factory=LITERAL_SCHEMA.empty_table)  # sorted and unique
    indexes: dict[Hashable, Any] = field(
        default_factory=dict, init=False, compare=False, repr=False
    )

    @property
    def entity_count(self) -> int:
        return len(self.entity_hashes)

    def get_cached_index(self, build: Callable[..., T], *settings: Hashable) -> T:
        """Return `build(graph, *settings)`, which is computed once and cached in this graph."""
        if (key := (build, settings)) not in self.indexes:
            self.indexes[key] = build(self, *settings)
        return self.indexes[key]

    @cached_property
    def relation_ids(self) -> list[str]:
        return self.relations["id"].to_pylist()

    @cached_property
    def value_relations(self) -> dict[str, Array]:
        """For each datatype in `literals`, the sorted indices of the relations that take it."""
        relations, types = self.literals["relation"], self.literals["type"]
        return {
            datatype: sort_unique(relations.filter(pc.equal(types, datatype)).to_numpy())
            for datatype in sorted(types.unique().to_pylist())
        }

    @cached_property
    def arc_relation_hashes(self) -> Array:
        """The hash of each relation, followed by the hash of each inverse relation."""
        hashes = hash_strings(self.relation_ids)
        return np.concatenate([hashes, ~hashes])

    @cached_property
    def _hash_order(self) -> Array:
        return np.argsort(self.entity_hashes)

    @cached_property
    def _sorted_hashes(self) -> Array:
        return np.sort(self.entity_hashes)

    def find_entities(self, hashes: Array) -> Array:
        """Return the index of the entity with each of `hashes`, or -1 if there is none."""
        return lookup_values(self._sorted_hashes, self._hash_order, hashes, -1)

    def find_relations(self, ids: tuple[str, ...]) -> Array:
        """Return the index of the relation with each of `ids`, or -1 if there is none."""
        indices = {relation: index for index, relation in enumerate(self.relation_ids)}
        return np.array([indices.get(relation, -1) for relation in ids], int)

    def get_relation_names(self, ids: tuple[str, ...]) -> pa.Array:
        """Return the name of each relation in `ids`, or its id if it is not in the graph."""
        indices = self.find_relations(ids)
        names = self.relations["name"].take(pa.array(indices, mask=indices < 0))
        return pc.coalesce(names, pa.array(ids, pa.large_string()))

    @cached_property
    def adjacency(self) -> Adjacency:
        head, relation, tail = self.triples[self.triples[:, 0] != self.triples[:, 2]].T
        columns = (head, tail), (tail, head), (relation, relation + len(self.relations))
        source, target, relation = sort_columns(*map(np.concatenate, columns))
        offsets = RaggedArray.from_row_ids(source, target, self.entity_count).offsets
        codes = _encode_pairs(source, target, self.entity_count)
        return Adjacency(offsets, target, relation, codes)

    @cached_property
    def entity_types(self) -> RaggedArray:
        return RaggedArray.from_row_ids(self.types[:, 0], self.types[:, 1], self.entity_count)

    @cached_property
    def relation_counts(self) -> RaggedArray:
        """For each entity, rows of (arc relation, count of its outgoing arcs)."""
        source, relation = sort_columns(self.adjacency.source, self.adjacency.relation)
        starts = np.flatnonzero(mark_run_starts(source, relation))
        counts = np.diff(starts, append=len(source)).astype(np.int32)
        return RaggedArray.from_row_ids(
            source[starts], np.column_stack([relation[starts], counts]), self.entity_count
        )

    @cached_property
    def _relation_count_codes(self) -> Array:
        counts = self.relation_counts
        return _encode_pairs(counts.row_ids, counts.values[:, 0], len(self.arc_relation_hashes))

    def get_fanout(self, sources: Array, relations: Array) -> Array:
        """Return the count of arcs of `relations[i]` from `sources[i]`, which must be positive."""
        codes = _encode_pairs(sources, relations, len(self.arc_relation_hashes))
        indices = find_indices(self._relation_count_codes, codes)
        return self.relation_counts.values[indices, 1].astype(np.int64)

    def find_facts(self, pairs: Array) -> tuple[Array, Array]:
        """Return (i, relation) of every fact from `pairs[i, 0]` to `pairs[i, 1]`.

        A type assertion counts as a fact of each of the `type_relations`.
        """
        pair_indices, arcs = self.adjacency.find_arcs(*pairs.T)
        is_forward = self.adjacency.relation[arcs] < len(self.relations)
        relations = self.adjacency.relation[arcs[is_forward]]
        type_pairs, type_relations = np.flatnonzero(self._has_type(pairs)), self.type_relations
        return (
            np.concatenate([pair_indices[is_forward], np.repeat(type_pairs, len(type_relations))]),
            np.concatenate([relations, np.tile(type_relations, len(type_pairs))]),
        )

    def _has_type(self, pairs: Array) -> Array:
        """Return a mask of the `pairs` [n, 2] whose second entity is a type of the first."""
        codes = _encode_pairs(pairs[:, 0], pairs[:, 1], self.entity_count)
        return is_in_sorted(self._type_codes, codes) & (pairs >= 0).all(1)

    @cached_property
    def _type_codes(self) -> Array:
        return _encode_pairs(self.types[:, 0], self.types[:, 1], self.entity_count)

    @cached_property
    def type_relations(self) -> Array:
        """The indices of the relations that duplicate `types`, such as "instance of"."""
        relations = self.triples[:, 1]
        type_counts = np.bincount(relations, self._has_type(self.triples[:, ::2]))
        return np.flatnonzero(type_counts > TYPE_RELATION_THRESHOLD * np.bincount(relations))

    def compute_linked_pair_hashes(self) -> Array:
        """Return the sorted hashes of the unordered pairs that a triple or a type connects."""
        pairs = np.concatenate([self.triples[:, ::2], self.types])
        return sort_unique(hash_unordered_pairs(self.entity_hashes[pairs]))

    def remove_pairs(self, pair_hashes: Array) -> Self:
        """Return the graph without the triples and types between the sorted `pair_hashes`."""

        def mark_retained(pairs: Array) -> Array:
            chunks = np.split(pairs, range(EDGE_CHUNK_SIZE, len(pairs), EDGE_CHUNK_SIZE))
            hashes = (hash_unordered_pairs(self.entity_hashes[chunk]) for chunk in chunks)
            return ~np.concatenate([is_in_sorted(pair_hashes, chunk) for chunk in hashes])

        triples = self.triples[mark_retained(self.triples[:, ::2])]
        return replace(self, triples=triples, types=self.types[mark_retained(self.types)])

    def remove_isolated_names(self) -> Self:
        """Return the graph without the names of the entities that have no edge or type.

        Such an entity may be in the graph only because of a removed edge.
        """
        is_connected = np.zeros(self.entity_count, bool)
        is_connected[self.triples[:, ::2]] = is_connected[self.types] = True
        entities = self.entities.take(pa.array(np.arange(self.entity_count), mask=~is_connected))
        return replace(self, entities=entities.set_column(0, "id", self.entities["id"]))

    def drop_isolated_entities(self) -> "Graph":
        """Return a reindexed graph of only the triples and their entities and relations."""
        entities, relations = sort_unique(self.triples[:, ::2]), sort_unique(self.triples[:, 1])
        triples = np.searchsorted(entities, self.triples)
        triples[:, 1] = np.searchsorted(relations, self.triples[:, 1])
        return Graph(
            self.entities.take(entities),
            self.relations.take(relations),
            self.entity_hashes[entities],
            triples,
            self.types[:0],
        )


def _encode_pairs(first: Array, second: Array, bound: int) -> Array:
    """Return an order-preserving int64 code for each pair. `second` must be less than `bound`."""
    codes = np.multiply(first, bound, dtype=np.int64)
    codes += second
    return codes
