"""Reader for the CSV files of Neo4j's importer, whose headers mark nodes and relationships."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from factloom.data.values import parse_value
from factloom.errors import FactloomError, InputError
from factloom.io.blocks import RowBlock
from factloom.io.delimited import read_delimited_grids
from factloom.io.files import get_base_name, get_extension
from factloom.io.headers import TableLayout
from factloom.io.kg.entity_columns import read_entity_table
from factloom.io.kg.schema import ENTITIES, TRIPLES, GraphTables, build_literals
from factloom.io.kg.triple_headers import RELATION_HEADERS
from factloom.io.normalization import normalize_header_name
from factloom.io.tables import read_table

# property:KEYWORD(id space){options}
HEADER_FIELD = re.compile(
    r"(?i)(.*):(ID|START_ID|END_ID|TYPE|LABEL|IGNORE)(?:\((.*?)\))?(?:\{.*\})?"
)
EXPORT_LABEL = "Entity"  # every node of an export has it, so it is not read as a type
VALUE_ID_PREFIX = "urn:factloom:value:"  # in an export, `date:1867` or `number:45 kg` follows


class Neo4jLayout(TableLayout):
    def normalize_header(self, name: str) -> str:
        """Return the keyword, such as `:ID`, or else the property without its data type."""
        field = HEADER_FIELD.fullmatch(name.strip())
        return f":{field[2].upper()}" if field else normalize_header_name(name.split(":")[0])


NODE_LAYOUT = Neo4jLayout(
    {
        "id": [":ID"],
        "name": ("name", "title", "label"),
        "aliases": ("aliases", "alias", "synonyms"),
        "types": (":LABEL", "types", "type"),
    },
    required=["id"],
)
RELATIONSHIP_LAYOUT = Neo4jLayout(
    {"head": [":START_ID"], "relation": (":TYPE", *RELATION_HEADERS, "type"), "tail": [":END_ID"]},
    required=("head", "relation", "tail"),
)


def detect_neo4j_layout(path: Path) -> TableLayout | None:
    if get_extension(path) not in (".csv", ".tsv", ".txt"):
        return None
    for grid in read_delimited_grids(path):
        for _, row in grid.top_rows[:1]:
            keys = set(map(NODE_LAYOUT.normalize_header, row))
            # In a file of bare triples, `schema:id` is a value.
            is_node_file = ":ID" in keys and any(re.search(r":ID|^\s*:|\(", cell) for cell in row)
            if is_node_file or ":START_ID" in keys:
                if len(grid.top_rows) == 1 and "header" in get_base_name(path):
                    problem = "a Neo4j header with no rows. Put it at the top of its data files."
                    raise InputError(path, problem, 1)
                return NODE_LAYOUT if is_node_file else RELATIONSHIP_LAYOUT
    return None


def read_neo4j(paths: Iterable[Path], language: str) -> dict[Path, Iterable[GraphTables]]:
    """Return the tables, by block, for those of `paths` in Neo4j's layout.

    An id that occurs in several id spaces becomes `Space:id`.
    """
    layouts = {path: layout for path in paths if (layout := detect_neo4j_layout(path))}
    blocks = {path: list(read_table(path, layout)) for path, layout in layouts.items()}
    spaces: defaultdict[str, set[str]] = defaultdict(set)
    for block in (block for file_blocks in blocks.values() for block in file_blocks):
        for _, space, ids in _read_ids(block):
            spaces[space].update(ids.unique().to_pylist())
    counts = Counter(identifier for ids in spaces.values() for identifier in ids)
    shared_ids = pa.array(
        [identifier for identifier, count in counts.items() if count > 1], pa.large_string()
    )

    def parse_block(block: RowBlock) -> GraphTables:
        columns = _read_columns(block, shared_ids)
        if "id" in columns:
            return GraphTables(entities=pa.table(columns, ENTITIES))
        return GraphTables(pa.table(columns, TRIPLES))

    return {
        path: map(
            _convert_value_nodes,
            read_entity_table(partial(read_table, path), layout, parse_block, language)
            if layout is NODE_LAYOUT
            else map(parse_block, blocks[path]),
        )
        for path, layout in layouts.items()
    }


def _convert_value_nodes(tables: GraphTables) -> GraphTables:
    """Return `tables` with the relationships to an export's value nodes as literals."""

    def drop_value_nodes(table: pa.Table, column: str) -> pa.Table:
        return table.filter(pc.invert(pc.starts_with(table[column], VALUE_ID_PREFIX)))

    rows = []
    is_value = pc.starts_with(tables.triples["tail"], VALUE_ID_PREFIX)
    for row in tables.triples.filter(is_value).to_pylist():
        datatype, _, text = row["tail"].removeprefix(VALUE_ID_PREFIX).partition(":")
        if not (value := parse_value(text, datatype)):
            raise FactloomError(f"The node id {row['tail']!r} has no valid value. Correct it.")
        rows.append((row["head"], row["relation"], *value))
    return GraphTables(
        drop_value_nodes(tables.triples, "tail"),
        drop_value_nodes(tables.entities, "id"),
        literals=pa.concat_tables(
            [drop_value_nodes(tables.literals, "head"), build_literals(rows)]
        ),
    )


def _read_ids(block: RowBlock) -> Iterator[tuple[str, str, pa.Array]]:
    """Yield each id column's name, id space and values."""
    for column in ("id", "head", "tail"):
        if field := HEADER_FIELD.fullmatch(block.headers.get(column, "").strip()):
            yield column, field[3] or "", block.get_names(column, required=True)


def _read_columns(block: RowBlock, shared_ids: pa.Array) -> dict[str, pa.Array]:
    columns = {}
    for column, space, ids in _read_ids(block):
        qualified = pc.utf8_replace_slice(ids, 0, 0, f"{space}:") if space else ids
        columns[column] = pc.if_else(pc.is_in(ids, shared_ids), qualified, ids)
    if "id" not in columns:
        return columns | {"relation": block.get_names("relation", required=True)}
    id_is_name = (
        normalize_header_name(block.headers["id"].split(":")[0]) in NODE_LAYOUT.headers["name"]
    )
    types = [
        [label for label in labels if label != EXPORT_LABEL]
        for labels in block.get_lists("types").to_pylist()
    ]
    return columns | {
        "name": block.get_names("id" if id_is_name and "name" not in block.headers else "name"),
        "aliases": block.get_lists("aliases"),
        "types": pa.array(types, pa.list_(pa.large_string())),
    }
