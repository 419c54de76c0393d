"""Merging of ids that a graph's `sameAs` links declare to be one entity."""

from collections import Counter
from collections.abc import Iterable, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from factloom.io.kg.schema import ENTITIES, GraphTables
from factloom.utils.progress import log

IDENTITY_RELATIONS = (
    "http://www.w3.org/2002/07/owl#sameAs",
    "http://www.w3.org/2004/02/skos/core#exactMatch",
    "owl:sameAs",
    "skos:exactMatch",
)
# These point to a web page about an entity, which distinct entities may share.
REFERENCE_RELATIONS = ("http://schema.org/sameAs", "https://schema.org/sameAs")
SAME_AS = (*IDENTITY_RELATIONS, *REFERENCE_RELATIONS)


def find_canonical_ids(triples: pa.Table) -> dict[str, str]:
    """Map each id of a `SAME_AS` triple to the equivalent id that most other triples use.

    A tie goes to the id that the links name first. A `REFERENCE_RELATIONS` link is skipped if
    several entities share its target.
    """
    is_link = _match_links(triples)
    if not pc.any(is_link).as_py():
        return {}
    links = list(
        zip(*(column.to_pylist() for column in triples.filter(is_link).columns), strict=True)
    )
    parents = {identifier: identifier for head, _, tail in links for identifier in (head, tail)}
    fact_counts = _count_facts(triples.filter(pc.invert(is_link)), parents)
    ranks = {
        identifier: (-fact_counts[identifier], index) for index, identifier in enumerate(parents)
    }

    def find_root(identifier: str) -> str:
        while parents[identifier] != identifier:
            parents[identifier] = parents[parents[identifier]]
            identifier = parents[identifier]
        return identifier

    def merge_ids(*identifiers: str) -> None:
        root, other = sorted(map(find_root, identifiers), key=ranks.__getitem__)
        parents[other] = root

    for head, relation, tail in links:
        if relation in IDENTITY_RELATIONS:
            merge_ids(head, tail)
    referrers: dict[str, set[str]] = {}  # by target
    for head, relation, tail in links:
        if relation in REFERENCE_RELATIONS and find_root(head) != find_root(tail):
            referrers.setdefault(find_root(tail), set()).add(find_root(head))
    for target, heads in referrers.items():
        if len(heads) == 1:
            merge_ids(target, *heads)
    if shared_targets := [target for target, heads in referrers.items() if len(heads) > 1]:
        log.warning(
            "Skipped schema:sameAs links to %d ids that several entities share, such as %s. "
            "Use owl:sameAs to merge those entities",
            len(shared_targets),
            shared_targets[0],
        )
    canonical_ids = {identifier: find_root(identifier) for identifier in parents}
    _log_merges(canonical_ids, fact_counts)
    return canonical_ids


def _count_facts(facts: pa.Table, identifiers: Iterable[str]) -> Counter[str]:
    """Count how often each of `identifiers` is the head or the tail of `facts`."""
    value_set, counts = pa.array(identifiers, pa.large_string()), Counter[str]()
    for column in (facts["head"], facts["tail"]):
        counts.update(column.filter(pc.is_in(column, value_set)).to_pylist())
    return counts


def _log_merges(canonical_ids: Mapping[str, str], fact_counts: Counter[str]) -> None:
    """Log the number of merged ids, and warn of those that had facts under both ids."""
    merged_ids = [identifier for identifier, root in canonical_ids.items() if identifier != root]
    if merged_ids:
        log.info("Merged %d ids into entities that the graph declares the same", len(merged_ids))
    if ids_with_facts := [identifier for identifier in merged_ids if fact_counts[identifier]]:
        log.warning(
            "sameAs links merged %d ids that have facts into other ids with facts, such as %s "
            "into %s. Delete the link if they are distinct entities",
            len(ids_with_facts),
            ids_with_facts[0],
            canonical_ids[ids_with_facts[0]],
        )


def canonicalize_tables(tables: GraphTables, canonical_ids: Mapping[str, str]) -> GraphTables:
    """Return `tables` with `canonical_ids` applied and the `SAME_AS` links removed."""

    def replace_columns(table: pa.Table, *names: str) -> pa.Table:
        columns = {name: _replace_ids(table[name], canonical_ids) for name in names}
        return pa.table([columns.get(x, table[x]) for x in table.column_names], schema=table.schema)

    types = [
        [canonical_ids.get(type_id, type_id) for type_id in type_ids or ()]
        for type_ids in tables.entities["types"].to_pylist()
    ]
    types_field = ENTITIES.field("types")
    entities = tables.entities.set_column(3, types_field, pa.array(types, types_field.type))
    facts = tables.triples.filter(pc.invert(_match_links(tables.triples)))
    return GraphTables(
        replace_columns(facts, "head", "tail"),
        replace_columns(entities, "id"),
        tables.relations,
        replace_columns(tables.literals, "head"),
    )


def _match_links(triples: pa.Table) -> pa.ChunkedArray:
    return pc.is_in(triples["relation"], pa.array(SAME_AS, pa.large_string()))


def _replace_ids(ids: pa.ChunkedArray, canonical_ids: Mapping[str, str]) -> pa.ChunkedArray:
    old, new = (
        pa.array(values, ids.type) for values in (canonical_ids.keys(), canonical_ids.values())
    )
    return pc.coalesce(new.take(pc.index_in(ids, old)), ids)
