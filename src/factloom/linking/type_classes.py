"""Coarse classes of entities, which cluster a graph's types by the relations of their instances.

A label is a type or, in a graph without types, a role such as "head of born in". A graph has many
near-synonymous labels ("city", "big city", "town"), which no context could tell apart.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from factloom.data.documents import TEXT
from factloom.kg.build import OPAQUE_ID_PATTERN
from factloom.kg.graph import Graph
from factloom.utils.arrays import (
    Array,
    compute_segment_ids,
    concatenate_ranges,
    get_segment_sizes,
    is_in_sorted,
    lookup_values,
    sort_unique,
)

MAX_CLASSES = 32
MIN_CLASS_SIZE = 10  # entities with the class's most frequent label
MIN_SIMILARITY = 0.45  # cosine, between the relation profiles of two labels in one class
MAX_CODE_LENGTH = 2  # characters; so short a label is not readable
MAX_ROLE_EDGES = 64  # per entity


@dataclass(frozen=True)
class TypeClasses:
    label_hashes: Array  # sorted
    label_classes: Array
    names: pa.Array  # of the classes

    @classmethod
    def fit(cls, entities: Array, graph: Graph) -> Self:
        """Cluster the labels of the distinct `entities`, which are indices into `graph`."""
        type_rows, _, type_hashes = _list_types(entities, graph)
        role_rows, _, role_hashes = _list_roles(entities, graph)
        role_hashes, roles = _build_indicator(role_hashes, role_rows, len(entities))
        has_types = 2 * len(sort_unique(type_rows)) > len(entities)
        hashes, instances = role_hashes, roles
        if has_types:
            hashes, instances = _build_indicator(type_hashes, type_rows, len(entities))
        profiles, sizes = (instances @ roles.T).toarray(), instances.sum(1)
        profiles /= np.linalg.norm(profiles, axis=1, keepdims=True).clip(min=1)
        leaders = _select_leaders(profiles, sizes)
        thresholds = np.full(len(profiles), MIN_SIMILARITY)
        classes = np.column_stack([thresholds, profiles @ profiles[leaders].T]).argmax(1) - 1

        names = []
        for index, leader in enumerate(leaders):
            labels = np.flatnonzero((classes == index) & (sizes >= MIN_CLASS_SIZE) & has_types)
            # The role that is both frequent in the class and rare outside it.
            role_scores = profiles[leader] ** 2 / roles.sum(1)
            names.append(
                _name_types(hashes[labels], sizes[labels], graph)
                or _name_role(role_hashes, role_scores, graph)
            )
        return cls(hashes[classes >= 0], classes[classes >= 0], pa.array(names, TEXT))

    def __len__(self) -> int:
        return len(self.names)

    def compute_membership(
        self, entities: Array, graph: Graph, documents: Array | None = None
    ) -> Array:
        """Return the fraction [entities, classes] of each entity's labels in each class.

        The row of an entity without a class is zero. If `documents` gives each entity's document,
        a type or an edge is ignored if it leads to another entity of that document.
        """
        parts = zip(_list_types(entities, graph), _list_roles(entities, graph), strict=True)
        rows, partners, hashes = map(np.concatenate, parts)
        classes = lookup_values(self.label_hashes, self.label_classes, hashes, -1)
        is_used = classes >= 0
        if documents is not None:
            offsets = documents.astype(np.int64) * graph.entity_count
            is_used &= ~is_in_sorted(np.sort(offsets + entities), offsets[rows] + partners)
        counts = np.zeros((len(entities), len(self)), np.float32)
        np.add.at(counts, (rows[is_used], classes[is_used]), 1)
        return counts / counts.sum(1, keepdims=True).clip(min=1)


def _list_types(entities: Array, graph: Graph) -> tuple[Array, Array, Array]:
    """Return (index into `entities`, type, label hash) for each type of `entities`."""
    types = graph.entity_types[entities]
    return types.row_ids, types.values, graph.entity_hashes[types.values]


def _list_roles(entities: Array, graph: Graph) -> tuple[Array, Array, Array]:
    """Return (index into `entities`, neighbor, label hash) for the first edges of `entities`."""
    adjacency = graph.adjacency
    sizes = get_segment_sizes(adjacency.offsets, entities).clip(max=MAX_ROLE_EDGES)
    arcs = concatenate_ranges(adjacency.offsets[entities], sizes)
    hashes = graph.arc_relation_hashes[adjacency.relation[arcs]]
    return compute_segment_ids(sizes), adjacency.target[arcs], hashes


def _build_indicator(
    hashes: Array, rows: Array, entity_count: int
) -> tuple[Array, sparse.csr_array]:
    """Return the sorted unique label `hashes`, and their binary matrix [labels, entities]."""
    hashes, labels = np.unique(hashes, return_inverse=True)
    entries = np.ones(len(rows), np.float32), (labels, rows)
    return hashes, sparse.csr_array(entries, (len(hashes), entity_count)).sign()


def _select_leaders(profiles: Array, sizes: Array) -> list[int]:
    """Return the most frequent labels whose unit `profiles` are dissimilar to each other."""
    leaders: list[int] = []
    for label in np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes >= MIN_CLASS_SIZE)]:
        is_distinct = (profiles[leaders] @ profiles[label] < MIN_SIMILARITY).all()
        if is_distinct and profiles[label].any() and len(leaders) < MAX_CLASSES:
            leaders.append(label)
    return leaders


def _name_types(hashes: Array, sizes: Array, graph: Graph) -> str | None:
    """Return a name of the types with these `hashes`: a frequent one, and short, hence general."""
    types = graph.entities.take(graph.find_entities(hashes))
    # A type that is in no triple has no label. Its id is then a word, a path or an IRI.
    labels = pc.coalesce(types["label"], pc.replace_substring_regex(types["id"], "^.*[/#:]", ""))
    is_opaque = pc.match_substring_regex(labels, OPAQUE_ID_PATTERN).to_pylist()
    scored_names = [
        (size / (1 + label.count(" ")) ** 2, label)
        for label, size, is_code in zip(labels.to_pylist(), sizes, is_opaque, strict=True)
        if len(label) > MAX_CODE_LENGTH and not is_code
    ]
    return max(scored_names)[1] if scored_names else None


def _name_role(role_hashes: Array, scores: Array, graph: Graph) -> str:
    arc_relation = (graph.arc_relation_hashes == role_hashes[scores.argmax()]).argmax()
    is_tail, relation = divmod(arc_relation, len(graph.relations))
    [name] = graph.get_relation_names((graph.relation_ids[relation],)).to_pylist()
    return f"{'tail' if is_tail else 'head'} of {name}"
