"""Extraction of literals from the date and number columns of a table of entities."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from factloom.data.values import DATE
from factloom.errors import InputError
from factloom.io.blocks import RowBlock
from factloom.io.headers import TableLayout
from factloom.io.kg.literals import convert_rows, list_candidate_relations, warn_unparsed
from factloom.io.kg.schema import (
    TEXT,
    TRIPLES,
    GraphTables,
)
from factloom.io.kg.value_columns import parse_column
from factloom.utils.progress import log

# Headers of row numbers, ids and codes.
KEY_HEADER = re.compile(
    r"(?i:(.*[\W_])?(ids?|identifier|index|key|code|zip|postcode|isbn|phone|row|unnamed.*)?)"
    r"|.*[a-z](Id|ID|Code)|.*:IGNORE"
)
MAX_CELL_LENGTH = 100  # longer than any value; it bounds the memory for a column of descriptions


@dataclass(frozen=True)
class EntityLayout(TableLayout):
    """A `base` layout that records the headers that it does not use, and also reads `extras`."""

    base: TableLayout = field(kw_only=True)
    extras: Sequence[str] = field(default=(), kw_only=True)
    unused_names: dict[str, None] = field(default_factory=dict, kw_only=True)

    def match_columns(self, names: Iterable[str]) -> dict[str, str]:
        return self.base.match_columns(names)

    def require_columns(
        self, names: Iterable[str], path: Path, line: int | None, unit: str = "line"
    ) -> dict[str, str]:
        names = list(names)
        matches = self.base.require_columns(names, path, line, unit)
        self.unused_names.update((name, None) for name in names if name not in matches.values())
        return matches | {f"extra:{name}": name for name in self.extras if name in names}


def read_entity_table(
    read_blocks: Callable[[TableLayout], Iterator[RowBlock]],
    base: TableLayout,
    parse_block: Callable[[RowBlock], GraphTables],
    language: str,
) -> Iterator[GraphTables]:
    """Yield `parse_block` of each block, then the literals in the columns that `base` lacks.

    A record of JSON lines may add a column at any line, so those are read in a second pass.
    """
    layout = EntityLayout(base.headers, base.required, base=base)
    yield from map(parse_block, read_blocks(layout))
    if extras := [name for name in layout.unused_names if not KEY_HEADER.fullmatch(name.strip())]:
        headers = {**base.headers, **{f"extra:{name}": () for name in extras}}
        blocks = read_blocks(replace(layout, headers=headers, extras=extras))
        yield from _read_value_columns(blocks, extras, parse_block, language)


def _read_value_columns(
    blocks: Iterator[RowBlock],
    names: list[str],
    parse_block: Callable[[RowBlock], GraphTables],
    language: str,
) -> Iterator[GraphTables]:
    tables: dict[str, list[pa.Table]] = {name: [] for name in names}
    id_chunks = []
    for block in blocks:
        path, ids = block.path, parse_block(block).entities["id"].combine_chunks()
        id_chunks.append(ids)
        for name in list(tables):
            try:
                cells = block.get_names(f"extra:{name}")
            except InputError:  # a column of lists or objects
                del tables[name]
                continue
            cells = pc.utf8_slice_codeunits(cells, 0, MAX_CELL_LENGTH)
            relation = pa.repeat(pa.scalar(_get_relation_id(name), TEXT), len(ids))
            tables[name].append(pa.table([ids, relation, cells], schema=TRIPLES).drop_null())
    for name_tables in filter(None, tables.values()):
        rows = pa.concat_tables(name_tables)
        for relation, cells in list_candidate_relations(rows).items():
            try:
                values = parse_column(cells.to_pylist(), relation, path, language)
            except InputError as error:  # an optional column does not stop the job
                log.warning("%s The column is skipped", error)
                continue
            is_foreign_key = pc.all(pc.is_in(cells, pa.chunked_array(id_chunks))).as_py()
            if values and (not is_foreign_key or any(x and x.type == DATE for x in values)):
                literals, unparsed = convert_rows(rows, cells, values)
                warn_unparsed(unparsed, path)
                yield GraphTables(literals=literals)


def _get_relation_id(header: str) -> str:
    """Return `header` without the data type that Neo4j appends, as in `born:int`."""
    return re.sub(
        r"(?i):(int|long|short|float|double|string|(local)?date(time)?)$", "", header.strip()
    )
