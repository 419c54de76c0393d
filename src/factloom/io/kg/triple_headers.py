"""Selection of the head, relation and tail columns of a table of triples."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

from factloom.errors import InputError
from factloom.io.blocks import RowBlock
from factloom.io.grids import Grid
from factloom.io.headers import TableLayout
from factloom.io.normalization import normalize_header_name

ARGUMENT_HEADER_PAIRS = (  # of head and tail, by priority
    *(("head", "tail"), ("subject", "object"), ("head_id", "tail_id"), ("subject_id", "object_id")),
    *(("head_entity", "tail_entity"), ("subj", "obj"), ("start_id", "end_id"), ("e1", "e2")),
    *(("entity1", "entity2"), ("entity_1", "entity_2"), ("node1", "node2"), ("h", "t")),
    *(("s", "o"), ("source", "target"), ("source_id", "target_id"), ("src", "dst")),
    *(("head_name", "tail_name"), ("subject_name", "object_name"), ("from", "to")),
)
RELATION_HEADERS = (
    *("relation", "predicate", "property", "relationship", "relation_id", "predicate_id"),
    *("property_id", "relation_type", "relationship_type", "rel_type", "edge_type", "pred", "rel"),
)
# These also head provenance and time columns, so they are trusted only if no column competes.
AMBIGUOUS_HEAD_HEADERS = ("source", "from")
ARGUMENT_HEADER = re.compile(r"(head|tail|subj(ect)?|obj(ect)?|entity)(_?\d)?(_(name|label|id))?")
METADATA_HEADER = re.compile(r"(source|from)_.*|(.*_)?(id|index|key)|unnamed_\d+|")
# These are also names of relations, so they mark a header only between two generic column names.
AMBIGUOUS_RELATION_HEADERS = ("property", "relationship")
GENERIC_HEADER = re.compile(r"(entity|item|node|value|start|end|person|place)(_?\d|_\w+)?")
# Whole headers whose single names are too common to select a column. The last is R's default.
POSITIONAL_HEADERS = {
    ("start", "type", "end"),
    ("entity", "attribute", "value"),
    ("v1", "v2", "v3"),
}
PANDAS_HEADER = ("0", "1", "2")
CYPHER_TYPE = re.compile(r"(?i)\s*(type\(\w+\)|r\w*\.type)\s*")
CYPHER_PROPERTY = re.compile(r"(?i)\s*[a-z]\w*\.\w*(name|title|label|id|uri)\s*")
IDENTIFIER = re.compile(r"://|^\s*[A-Z]{0,3}\d+\s*$")
EDGE_DIRECTIONS = {"directed", "undirected", "mixed"}


class TripleLayout(TableLayout):
    def match_columns(self, names: Iterable[str]) -> dict[str, str]:
        """Match columns, preferring a pair of head and tail headers to the priority of either."""
        names = list(names)
        names_by_header = {normalize_header_name(name): name for name in names}
        matches = super().match_columns(names)
        type_names = [name for name in names if CYPHER_TYPE.fullmatch(name)]
        for head, tail in ARGUMENT_HEADER_PAIRS:
            if head in names_by_header and tail in names_by_header:
                matches |= {"head": names_by_header[head], "tail": names_by_header[tail]}
                if (letter := {"h": "r", "s": "p"}.get(head, "-")) in names_by_header:
                    matches["relation"] = names_by_header[letter]
                if fallback := type_names[0] if type_names else matches.get("label"):
                    matches.setdefault("relation", fallback)
                return matches
        arguments = [name for name in names if name.strip() and name not in type_names]
        if len(arguments) > 2:  # the Cypher query returns other properties too
            arguments = list(filter(CYPHER_PROPERTY.fullmatch, arguments))
        if (len(type_names), len(arguments)) == (1, 2) and not matches.keys() & {"head", "tail"}:
            return {"head": arguments[0], "relation": type_names[0], "tail": arguments[1]}
        return matches

    def require_columns(
        self, names: Iterable[str], path: Path, line: int | None, unit: str = "line"
    ) -> dict[str, str]:
        names = list(names)
        matches = super().require_columns(names, path, line, unit)
        if (competitor := _find_competing_column(names, matches)) is not None:
            problem = (
                f"ambiguous header: {competitor!r} may hold an entity of the triple, and "
                f"{matches['head']!r} its provenance. Name the entity columns 'head' and 'tail'."
            )
            raise InputError(path, problem, line, unit)
        return matches

    def resembles_header(self, row: list[str]) -> bool:
        """Also recognize headers whose columns are not head, relation and tail in that order.

        `personId,name,born` and `item,itemLabel,place` describe nodes, and `a.name,b.name,r.kind`
        has the tail second.
        """
        first, second, *_ = [*map(str.strip, row), ""]
        has_id = re.search(r"(?i:[\W_]id)$|[a-z]I[dD]$", first) is not None
        has_name = any(
            normalize_header_name(cell) in ("name", "label", "title") for cell in row[1:]
        )
        is_cypher = all(map(CYPHER_PROPERTY.fullmatch, (first, second))) and second[0] not in "rR"
        is_node_list = (has_id and has_name) or second == f"{first}Label"
        return is_node_list or is_cypher or super().resembles_header(row)

    def is_positional_header(self, grid: Grid) -> bool:
        """Return whether the first row names the head, relation and tail columns, in that order.

        Examples are `person,relation,place`, Cypher's `a.name,r.kind,b.name`, and three plain words
        over rows of IRIs or codes. Raise if the row is as likely a triple.
        """
        first_row, *other_rows = (row for _, row in grid.top_rows)
        if len(first_row) < 3 or "".join(first_row[3:]).strip():
            return False
        if tuple(map(normalize_header_name, first_row[:3])) in POSITIONAL_HEADERS:
            return True
        if tuple(map(str.strip, first_row[:3])) == PANDAS_HEADER:
            if not other_rows or any(
                cell.strip().isdecimal() for row in other_rows for cell in row[1:2]
            ):
                raise _build_first_row_error(grid)
            return True
        if any(row[1:2] == first_row[1:2] for row in other_rows):
            return False
        is_cypher = CYPHER_PROPERTY.fullmatch(first_row[0]) and CYPHER_PROPERTY.fullmatch(
            first_row[2]
        )
        is_plain = all(re.fullmatch(r"\s*\??[a-z][A-Za-z_]*\s*", cell) for cell in first_row[:3])
        has_codes = len(other_rows) > 1 and all(
            IDENTIFIER.search(cell) for row in other_rows for cell in row[:3:2]
        )
        if is_cypher or (is_plain and has_codes):
            return True
        head, relation, tail = map(normalize_header_name, first_row[:3])
        is_generic = GENERIC_HEADER.fullmatch(head) and GENERIC_HEADER.fullmatch(tail)
        if relation in AMBIGUOUS_RELATION_HEADERS and not is_generic:
            raise _build_first_row_error(grid)
        return relation in RELATION_HEADERS


def _find_competing_column(names: list[str], columns: dict[str, str]) -> str | None:
    """Return a header of `names` that is as likely an argument as those selected in `columns`."""
    head_header = normalize_header_name(columns["head"])
    if head_header not in AMBIGUOUS_HEAD_HEADERS:
        return None
    unused = [name for name in names if name not in columns.values()]
    if head_header == "source":  # beside `from` and `to`, `subject` is that of an email
        for name in unused:
            if ARGUMENT_HEADER.fullmatch(normalize_header_name(name)):
                return name
    # Otherwise by position: `source,person,relation,target` or `person,relation,place,from,to`.
    index = names.index(columns["relation"])
    if not 0 < index < len(names) - 1:
        return None
    previous, following = names[index - 1], names[index + 1]
    if previous not in unused or METADATA_HEADER.fullmatch(normalize_header_name(previous)):
        return None
    is_triple_order = following == columns["tail"] or (index == 1 and following in unused)
    return previous if is_triple_order else None


def _build_first_row_error(grid: Grid) -> InputError:
    number, row = grid.top_rows[0]
    problem = (
        f"ambiguous first row: {', '.join(row[:3])!r} may be a header or a triple. Add the header "
        "head, relation, tail above a triple, or replace a header with it."
    )
    return grid.build_error(number, problem)


TRIPLE_LAYOUT = TripleLayout(
    {
        "head": [head for head, _ in ARGUMENT_HEADER_PAIRS],
        "relation": (*RELATION_HEADERS, "type", "r", "p"),
        "tail": [tail for _, tail in ARGUMENT_HEADER_PAIRS],
        "label": ("label", "kind"),
        "tail_kind": ("tail_kind",),
        "tail_type": ("tail_type",),
    },
    required=("head", "relation", "tail"),
    positional=True,
)


def select_relation_column(blocks: Iterator[RowBlock]) -> Iterator[RowBlock]:
    """Use `Label` as the relation of a Gephi edge table, whose `Type` is the edge's direction."""
    if (first_block := next(blocks, None)) is None:
        return blocks
    blocks = chain([first_block], blocks)
    if normalize_header_name(first_block.headers.get("relation", "")) != "type":
        return blocks
    types = set(first_block.get_names("relation").drop_null().unique().to_pylist())
    if not types or not set(map(str.lower, types)) <= EDGE_DIRECTIONS:
        return blocks
    labels = first_block.get_names("label").drop_null().unique().to_pylist()
    if any(map(str.isalpha, "".join(labels))):
        return (
            replace(block, columns={**block.columns, "relation": block.columns["label"]})
            for block in blocks
        )
    if types <= {"directed", "DIRECTED"}:  # not Gephi's spelling: someone directed a film
        return blocks
    problem = (
        f"the type {min(types)!r} is the edge's direction. Put the relation in a column named "
        "'Label' or 'relation'."
    )
    raise first_block.build_error(0, problem)
