"""The tables that a knowledge graph's files are read into."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import pyarrow as pa

TEXT = pa.large_string()
TRIPLES = pa.schema({"head": TEXT, "relation": TEXT, "tail": TEXT})
ENTITIES = pa.schema({"id": TEXT, "name": TEXT, "aliases": pa.list_(TEXT), "types": pa.list_(TEXT)})
RELATIONS = pa.schema({"id": TEXT, "name": TEXT})
# `value` and `type` are the fields of a `Value`.
LITERALS = pa.schema({"head": TEXT, "relation": TEXT, "value": TEXT, "type": TEXT})


@dataclass
class GraphTables:
    """A graph's rows as its files give them. An entity or a relation may have several rows."""

    triples: pa.Table = field(default_factory=TRIPLES.empty_table)
    entities: pa.Table = field(default_factory=ENTITIES.empty_table)
    relations: pa.Table = field(default_factory=RELATIONS.empty_table)
    literals: pa.Table = field(default_factory=LITERALS.empty_table)


def merge_graph_tables(parts: Iterable[GraphTables]) -> GraphTables:
    columns = zip(*(vars(part).values() for part in [GraphTables(), *parts]), strict=True)
    return GraphTables(*map(pa.concat_tables, columns))


def build_literals(rows: Iterable[tuple[str, ...]]) -> pa.Table:
    """Return a `LITERALS` table of `rows`."""
    return pa.Table.from_struct_array(pa.array(rows, pa.struct(LITERALS)))
