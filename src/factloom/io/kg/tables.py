"""Reader for a knowledge graph's files: triples, and optionally entities and relations."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyoxigraph import Literal

from factloom.errors import InputError
from factloom.io.blocks import RowBlock, SizedRow, build_blocks
from factloom.io.datasets.annotated import ANNOTATED_READERS, AnnotatedDocument
from factloom.io.datasets.named_pairs import get_nyt_h_id
from factloom.io.delimited import read_delimited_grids
from factloom.io.detection import detect_layout
from factloom.io.files import get_base_name, get_extension, list_files, read_json_object, read_lines
from factloom.io.grids import Grid
from factloom.io.headers import TableLayout
from factloom.io.kg.entity_columns import read_entity_table
from factloom.io.kg.literals import infer_literals, split_declared_values
from factloom.io.kg.neo4j import read_neo4j
from factloom.io.kg.openke import OPENKE_AUXILIARY_FILES, OPENKE_TRIPLE_FILES, read_openke
from factloom.io.kg.rdf import RDF_FORMATS, RdfReader, read_statements
from factloom.io.kg.same_as import canonicalize_tables, find_canonical_ids
from factloom.io.kg.schema import (
    ENTITIES,
    RELATIONS,
    TEXT,
    TRIPLES,
    GraphTables,
    merge_graph_tables,
)
from factloom.io.kg.sparql import is_sparql_result, read_solutions, read_sparql_table
from factloom.io.kg.triple_headers import TRIPLE_LAYOUT, select_relation_column
from factloom.io.normalization import normalize_name
from factloom.io.results import has_escaped_formulas, unescape_formulas
from factloom.io.tables import INPUT_TABLE_EXTENSIONS, read_json_lines, read_sheets, read_table
from factloom.io.workbooks import WORKBOOK_EXTENSION, read_workbook_grids

EXTENSIONS = {*INPUT_TABLE_EXTENSIONS, *RDF_FORMATS, ".txt", ".pubtator"}
ENTITY_ROLES = ("entities", "nodes")
LIST_ROLES = (*ENTITY_ROLES, "relations")
ENTITY_LAYOUT = TableLayout(
    {
        "id": ("id", "entity", "entity_id"),
        "name": ("name", "label"),
        "aliases": ("aliases", "alias", "synonyms"),
        "types": ("types", "type"),
    },
    required=["id"],
)
RELATION_LAYOUT = TableLayout(
    {"id": ("id", "relation", "relation_id"), "name": ("name", "label")},
    required=RELATIONS.names,
    positional=True,
)
LIST_LAYOUT = TableLayout(
    {"relation": ("id", "relation", "relations", "relation_id", "predicate")}, required=["relation"]
)
TREE_LAYOUT = TableLayout(
    {"child": ("child", "relation", "node", "id"), "parent": ("parent", "group", "category")},
    required=["child", "parent"],
    positional=True,
)


def read_graph(paths: Iterable[Path], language: str = "en") -> GraphTables:
    """Merge graph files and directories. RDF labels in `language` become the main names."""
    return merge_graph_tables(part for _, part in read_graph_files(paths, language))


def read_graph_files(paths: Iterable[Path], language: str) -> list[tuple[Path, GraphTables]]:
    """Return each file's tables. Id spaces, RDF labels and `sameAs` links apply across files."""
    files = [file for path in paths for file in _list_graph_files(path)]
    neo4j, rdf = read_neo4j([file for file, _ in files], language), RdfReader(language)
    parts = []
    for file, has_triples in files:
        tables = neo4j[file] if file in neo4j else _read_graph_file(file, rdf, has_triples)
        parts.append((file, merge_graph_tables(tables)))

    merged = merge_graph_tables(part for _, part in parts)
    canonical_ids = find_canonical_ids(merged.triples)
    if rdf.paths:  # the descriptions go with the first RDF file
        first_rdf_part = next(part for file, part in parts if file == rdf.paths[0])
        columns = merged.triples["relation"].chunks + merged.literals["relation"].chunks
        relation_ids = pa.chunked_array(columns, TEXT).unique().to_pylist()
        entities, relations = rdf.describe_nodes(relation_ids, canonical_ids)
        first_rdf_part.entities = pa.Table.from_pylist(entities, ENTITIES)
        first_rdf_part.relations = pa.Table.from_pylist(relations, RELATIONS)
    if canonical_ids:
        parts = [(file, canonicalize_tables(part, canonical_ids)) for file, part in parts]
    infer_literals(parts, language)
    return parts


def _list_graph_files(path: Path) -> list[tuple[Path, bool]]:
    """Return each file under `path`, with whether any file other than `relations` holds triples."""
    files = list_files(path, EXTENSIONS)
    # OpenKE keeps other numbered lists beside its triples.
    openke_directories = {
        file.parent for file in files if get_base_name(file) in OPENKE_TRIPLE_FILES
    }
    files = [
        file
        for file in files
        if file.parent not in openke_directories
        or get_base_name(file) not in OPENKE_AUXILIARY_FILES
    ]
    has_triples = _has_triple_role(map(get_base_name, files))
    return [(file, has_triples) for file in files]


def _has_triple_role(roles: Iterable[str]) -> bool:
    """Return whether a file or sheet of `roles` holds triples. If not, `relations` must."""
    return any(role not in LIST_ROLES for role in roles)


def _read_graph_file(file: Path, rdf: RdfReader, has_triples: bool) -> Iterator[GraphTables]:
    read_role = partial(_read_role_tables, language=rdf.language)
    if get_extension(file) in RDF_FORMATS:
        yield rdf.read_tables(file, read_statements(file))
    elif is_sparql_result(file):
        yield from _read_sparql_result(file, rdf, has_triples)
    elif get_base_name(file) in OPENKE_TRIPLE_FILES:
        yield GraphTables(pa.table(read_openke(file), schema=TRIPLES))
    elif (layout := detect_layout(file)) in ANNOTATED_READERS:
        yield _collect_annotations(ANNOTATED_READERS[layout](file))
    elif layout in ("reside", "nyt-h"):
        blocks = build_blocks(file, _read_entity_types(file, layout), {"id": 0, "types": 1})
        yield from map(_parse_entities, blocks)
    elif get_extension(file) == WORKBOOK_EXTENSION:  # read like a directory of sheets
        roles: dict[str, dict[str, Grid]] = {}
        for name, sheet in read_workbook_grids(file).items():
            role = name.strip().lower()
            roles.setdefault(role if role in LIST_ROLES else get_base_name(file), {})[name] = sheet
        has_triples = _has_triple_role(roles) if len(roles) > 1 else has_triples
        for name, sheets in roles.items():
            yield from read_role(name, partial(read_sheets, sheets), has_triples)
    elif has_escaped_formulas(file):
        for block in read_table(file, TRIPLE_LAYOUT):
            columns = list(map(unescape_formulas, _parse_triples(block)))
            yield split_declared_values(pa.table(columns, schema=TRIPLES), block)
    else:
        yield from read_role(get_base_name(file), partial(read_table, file), has_triples)


def _read_sparql_result(file: Path, rdf: RdfReader, has_triples: bool) -> Iterable[GraphTables]:
    """Read rows of statements as RDF, and a list or rows of labels as an ordinary table."""
    if get_base_name(file) not in (LIST_ROLES if has_triples else ENTITY_ROLES):
        solutions = read_solutions(file, TRIPLE_LAYOUT)
        rows = [(terms["head"], terms["relation"], terms["tail"]) for _, terms in solutions]
        if not any(isinstance(term, Literal) for row in rows for term in row[:2]):
            return [rdf.read_tables(file, rows)]
    read_blocks = partial(read_sparql_table, file)
    return _read_role_tables(get_base_name(file), read_blocks, has_triples, rdf.language)


def _read_role_tables(
    role: str,
    read_blocks: Callable[[TableLayout], Iterator[RowBlock]],
    has_triples: bool,
    language: str,
) -> Iterator[GraphTables]:
    if role in ENTITY_ROLES:
        yield from read_entity_table(read_blocks, ENTITY_LAYOUT, _parse_entities, language)
    elif role == "relations" and has_triples:
        for block in read_blocks(RELATION_LAYOUT):
            names = [block.get_names("id", required=True), block.get_names("name")]
            yield GraphTables(relations=pa.table(names, schema=RELATIONS))
    else:
        for block in select_relation_column(read_blocks(TRIPLE_LAYOUT)):
            yield split_declared_values(pa.table(_parse_triples(block), schema=TRIPLES), block)


def _parse_entities(block: RowBlock) -> GraphTables:
    names = [block.get_names("id", required=True), block.get_names("name")]
    lists = [block.get_lists("aliases"), block.get_lists("types")]
    return GraphTables(entities=pa.table(names + lists, schema=ENTITIES))


def _parse_triples(block: RowBlock) -> list[pa.Array]:
    return [block.get_names(column, required=True) for column in TRIPLES.names]


def _collect_annotations(documents: Iterable[AnnotatedDocument]) -> GraphTables:
    """Collect the facts and entities of `documents`.

    An entity's most frequent mention comes first, and so becomes its main name.
    """
    facts: list[dict[str, str]] = []
    names: Counter[tuple[str, str, str | None]] = Counter()
    for document in documents:
        facts += [dict(zip(TRIPLES.names, fact, strict=True)) for fact in document.facts]
        names.update(document.names)
    entities = [
        {"id": entity, "name": name, "types": [f"type:{entity_type}"] if entity_type else []}
        for (entity, name, entity_type), _ in names.most_common()
    ]
    return GraphTables(
        pa.Table.from_pylist(facts, TRIPLES), pa.Table.from_pylist(entities, ENTITIES)
    )


def _read_entity_types(file: Path, layout: str) -> Iterator[SizedRow]:
    """Yield the entities' types from RESIDE's file, or from NYT-H's rows without their labels."""
    types_by_entity: Iterable[tuple[str, Any]]
    if layout == "reside":
        types_by_entity = read_json_object(file)
    else:
        arguments = (
            record.get(role) for _, record in read_json_lines(file) for role in ("head", "tail")
        )
        types_by_entity = {
            get_nyt_h_id(argument): str(argument.get("type") or "").split(",")
            for argument in arguments
            if isinstance(argument, dict)
        }.items()
    for number, (entity, types) in enumerate(types_by_entity, 1):
        if not normalize_name(entity):
            raise InputError(file, "an entity has an empty id. Fill it in, or delete its types.")
        if not isinstance(types, list) or not all(isinstance(name, str) for name in types):
            raise InputError(
                file, f"the types of {entity!r} are not a list of names. Correct them."
            )
        yield len(entity), number, entity, types


def read_relation_list(path: Path) -> dict[str, int]:
    """Map the relations that a file lists, one per line or under a header, to line numbers."""
    is_workbook = get_extension(path) == WORKBOOK_EXTENSION
    grids = (
        list(read_workbook_grids(path).values())[:1] if is_workbook else read_delimited_grids(path)
    )
    top_rows = (row for grid in grids for _, row in grid.top_rows[:3] if not row[0].startswith("#"))
    cells: list[tuple[int, str | None]] = []
    if any(map(LIST_LAYOUT.is_header, top_rows)):
        for block in read_table(path, LIST_LAYOUT):
            cells += zip(block.line_numbers, block.get_names("relation").to_pylist(), strict=True)
    elif is_workbook:
        cells += (
            (line_number, row[0])
            for grid in grids
            for line_number, row, _ in grid.read_rows_after(0)
        )
    else:
        cells += enumerate((line.strip().split("\t")[0] for line in read_lines(path)), 1)
    line_by_relation: dict[str, int] = {}
    for line_number, cell in cells:
        if (name := normalize_name(cell or "").strip(' ,;"')) and not name.startswith("#"):
            line_by_relation.setdefault(name, line_number)
    if not line_by_relation:
        raise InputError(path, "lists no relation. Write one relation id or name on each line.")
    return line_by_relation


def read_tree(path: Path) -> dict[str, tuple[str, ...]]:
    """Map each child to its ancestors, root first, from a table of child and parent."""
    parents: dict[str, tuple[str, InputError]] = {}
    for block in read_table(path, TREE_LAYOUT):
        columns = (
            block.get_names(name, required=True).to_pylist() for name in TREE_LAYOUT.required
        )
        for row, (child, parent) in enumerate(zip(*columns, strict=True)):
            cycle_error = block.build_error(
                row, f"{child!r} is its own ancestor. Correct its parent."
            )
            if parents.setdefault(child, (parent, cycle_error))[0] != parent:
                raise block.build_error(row, f"{child!r} has two parents. Keep one.")

    def find_ancestors(node: str) -> tuple[str, ...]:
        lineage = [node]
        while lineage[-1] in parents:
            parent, cycle_error = parents[lineage[-1]]
            if parent in lineage:
                raise cycle_error
            lineage.append(parent)
        return tuple(lineage[:0:-1])

    return {child: find_ancestors(child) for child in parents}
