"""Extraction of literals from tables of triples, whose tails are text."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from factloom.data.values import DATATYPES, YEARS, Value, parse_value
from factloom.errors import format_truncated_list
from factloom.io.blocks import RowBlock
from factloom.io.kg.schema import (
    ENTITIES,
    LITERALS,
    TEXT,
    GraphTables,
    build_literals,
    merge_graph_tables,
)
from factloom.io.kg.value_columns import MISSING, parse_column
from factloom.utils.progress import log

# Every value matches this, and ids such as Q42 or MESH:D001241 do not.
VALUE_LIKE = r"^([^\pL\s]{0,2}|[\pL.]+ |\pL*\p{Sc} ?)\p{Nd}"
INTEGER_ID = r"^\d+$"
MAX_ENTITY_SHARE = 0.2  # of a value relation's distinct tails that are also the ids of entities
MIN_INTEGER_ID_SHARE = 0.1  # of a graph's ids, from which an integer tail is taken for an id


def split_declared_values(triples: pa.Table, block: RowBlock) -> GraphTables:
    """Return the `triples` of `block`, as literals where its column `tail_kind` is `value`.

    Tails of another kind are listed as entities, so that `infer_literals` leaves them.
    """
    if "tail_kind" not in block.headers:
        return GraphTables(triples)
    kinds, rows = block.get_names("tail_kind"), []
    is_value = pc.equal(kinds, "value").fill_null(False)
    declared = triples.append_column("type", block.get_names("tail_type")).filter(is_value)
    for row, record in zip(np.flatnonzero(is_value), declared.to_pylist(), strict=True):
        head, relation, tail, datatype = record.values()
        if not (value := parse_value(tail, datatype if datatype in DATATYPES else None)):
            problem = f"the tail {tail!r} is not a {datatype or 'value'}."
            raise block.build_error(int(row), f"{problem} Write it as 1867-11-07, 2.5 or 1200 km.")
        rows.append((head, relation, *value))
    ids = triples["tail"].filter(pc.is_in(kinds, pa.array(["known", "new"], TEXT))).unique()
    ids = ids.filter(pc.match_substring_regex(ids, VALUE_LIKE))
    entities = pa.Table.from_pylist([{"id": id_} for id_ in ids.to_pylist()], ENTITIES)
    return GraphTables(triples.filter(pc.invert(is_value)), entities, literals=build_literals(rows))


def infer_literals(parts: Sequence[tuple[Path, GraphTables]], language: str) -> None:
    """Move the triples of each relation whose tails are values to the literals of their part."""
    merged = merge_graph_tables(part for _, part in parts)
    relations = list_candidate_relations(merged.triples)
    if not relations:
        return
    ids = pc.unique(pa.chunked_array(merged.triples["head"].chunks + merged.entities["id"].chunks))
    is_integer = pc.match_substring_regex(ids, INTEGER_ID)
    has_integer_ids = pc.mean(is_integer).as_py() >= MIN_INTEGER_ID_SHARE
    value_like_ids = ids.filter(pc.match_substring_regex(ids, VALUE_LIKE))
    value_relations = []
    for relation, tails in relations.items():
        if pc.mean(pc.is_in(tails, value_like_ids)).as_py() > MAX_ENTITY_SHARE:
            continue
        cells = tails.to_pylist()
        if has_integer_ids and _are_integer_ids(cells):
            continue
        owners = [(path, x) for path, x in parts if pc.index(x.triples[1], relation).as_py() >= 0]
        if values := parse_column(cells, relation, owners[0][0], language, may_be_entities=True):
            value_relations.append(relation)
            for path, part in owners:
                is_moved = pc.equal(part.triples["relation"], relation)
                literals, unparsed = convert_rows(part.triples.filter(is_moved), tails, values)
                is_entity = pc.is_in(unparsed["tail"], ids if len(unparsed) else ids[:0])
                warn_unparsed(unparsed.filter(pc.invert(is_entity)), path)
                remaining = [part.triples.filter(pc.invert(is_moved)), unparsed.filter(is_entity)]
                part.triples = pa.concat_tables(remaining)
                part.literals = pa.concat_tables([part.literals, literals])
    if value_relations:
        log.info("Read as dates or numbers: %s", format_truncated_list(value_relations))


def list_candidate_relations(triples: pa.Table) -> dict[str, pa.Array]:
    """Return the distinct tails of each relation of which a third of the tails resemble values."""
    distinct = pc.unique(triples["tail"])
    value_like = distinct.filter(pc.match_substring_regex(distinct, VALUE_LIKE))
    is_value_like = pc.is_in(triples["tail"], value_like)
    names = pc.unique(triples["relation"].filter(is_value_like))
    rows = triples.append_column("like", is_value_like).filter(pc.is_in(triples["relation"], names))
    groups = rows.group_by("relation", use_threads=False).aggregate(
        [("like", "mean"), ("tail", "distinct")]
    )
    groups = groups.filter(pc.greater(groups["like_mean"], 1 / 3))
    tails = (scalar.values for scalar in groups["tail_distinct"])
    return dict(zip(groups["relation"].to_pylist(), tails, strict=True))


def _are_integer_ids(cells: list[str]) -> bool:
    """Return whether nearly all `cells` are unsigned integers, and not all of those are years."""
    integers = [cell for cell in cells if cell.isdecimal()]
    are_years = all(len(cell) == 4 and int(cell) in YEARS for cell in integers)
    return not are_years and len(integers) > 0.9 * len(cells)


def convert_rows(
    rows: pa.Table, cells: pa.Array, values: list[Value | None]
) -> tuple[pa.Table, pa.Table]:
    """Return the literals of the triples `rows`, and the rows whose tail has None in `values`."""
    indices = pc.index_in(rows["tail"], cells)
    ids, types = (pa.array([x and x[i] for x in values], TEXT).take(indices) for i in (0, 1))
    literals = pa.table([rows["head"], rows["relation"], ids, types], schema=LITERALS)
    return literals.filter(ids.is_valid()), rows.filter(ids.is_null())


def warn_unparsed(rows: pa.Table, path: Path) -> None:
    if cells := [cell for cell in rows["tail"].to_pylist() if not MISSING.fullmatch(cell)]:
        message = "%s: skipped %d values of %r that are not in the format of the others, such as %r"
        log.warning(message, path, len(cells), rows["relation"][0].as_py(), cells[0])
