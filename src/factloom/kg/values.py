"""Matching of dates and numbers against a graph's literals."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from factloom.data.values import DATATYPES, DATE, DECIMAL, split_date, split_number
from factloom.kg.graph import Graph
from factloom.utils.arrays import Array, find_all_matches, sort_unique_rows

# From here on, "3000000" is taken for "3 million". Below, "100" has two significant digits.
MIN_SCALED_DIGITS = 7
# Two values match if their centers differ by at most the larger radius. An invalid center is NaN.
INTERVAL = np.dtype([("center", "f8"), ("radius", "f8"), ("unit", "i4")])

Strings: TypeAlias = pa.Array | pa.ChunkedArray | Sequence[str]


def find_value_facts(
    graph: Graph, head_indices: Array, value_ids: Strings, value_types: Strings | None = None
) -> tuple[Array, Array]:
    """Return the sorted (i, relation) of each literal of `head_indices[i]` like `value_ids[i]`.

    Dates match at the coarser precision. Numbers match within the rounding of the less precise, if
    their units are equal or one is missing. Head -1 has no literals. Without `value_types`, the id
    `1867` is compared both as a year and as a number.
    """
    queries, rows = _find_literals(graph, head_indices)
    literals, ids = graph.literals.take(rows), _to_arrow(value_ids).take(queries)
    is_match = np.zeros(len(rows), bool)
    for datatype in DATATYPES:
        is_selected = pc.equal(literals["type"], datatype)
        if value_types is not None:
            has_type = pc.equal(_to_arrow(value_types).take(queries), datatype)
            is_selected = pc.and_(is_selected, has_type.fill_null(False))
        indices = np.flatnonzero(is_selected.to_numpy())
        chunks = [*literals["value"].take(indices).chunks, *ids.take(indices).chunks]
        left, right = _parse_intervals(pa.chunked_array(chunks, ids.type), datatype).reshape(2, -1)
        radius = np.maximum(left["radius"], right["radius"]) * (1 + 1e-6)  # for binary fractions
        is_close = np.abs(left["center"] - right["center"]) <= radius
        lacks_unit = (left["unit"] == 0) | (right["unit"] == 0)
        is_match[indices] = is_close & (lacks_unit | (left["unit"] == right["unit"]))
    facts = np.column_stack([queries, literals["relation"].to_numpy()])[is_match]
    query_indices, relations = sort_unique_rows(facts).T
    return query_indices, relations


def mark_value_relations(graph: Graph, head_indices: Array, relations: Array) -> Array:
    """Return a mask [heads, relations] of whether each head has any literal of each relation.

    Both arguments index `graph`, and -1 has no literals.
    """
    queries, rows = _find_literals(graph, head_indices)
    literal_relations = graph.literals["relation"].to_numpy()[rows]
    order = np.argsort(relations)
    matches, columns = find_all_matches(relations[order], literal_relations)
    mask = np.zeros((len(head_indices), len(relations)), bool)
    mask[queries[matches], order[columns]] = True
    return mask


def _find_literals(graph: Graph, head_indices: Array) -> tuple[Array, Array]:
    """Return (i, row of `graph.literals`) of every literal of `head_indices[i]`."""
    return find_all_matches(graph.literals["head"].to_numpy(), np.asarray(head_indices, np.int32))


def _to_arrow(strings: Strings) -> pa.ChunkedArray:
    chunks = strings.chunks if isinstance(strings, pa.ChunkedArray) else [strings]
    text_type = pa.large_string()
    return pa.chunked_array([pa.array(chunk, text_type) for chunk in chunks], text_type)


def _parse_intervals(ids: pa.ChunkedArray, datatype: str) -> Array:
    """Return an `INTERVAL` record for each of `ids`. Each distinct id is parsed once."""
    distinct, unit_codes = pc.unique(ids), {"": 0}

    def parse_interval(value_id: str) -> tuple[float, float, int]:
        if datatype == DATE:
            return *_get_date_interval(value_id), 0
        amount, unit = split_number(value_id)
        return *_get_number_interval(amount), unit_codes.setdefault(unit, len(unit_codes))

    intervals = np.fromiter(map(parse_interval, distinct.to_pylist()), INTERVAL)
    return intervals[pc.index_in(ids, distinct).to_numpy()]


def _get_date_interval(value_id: str) -> tuple[float, float]:
    """Return the center and radius on the scale YYYYMMDD, where periods are nested or far apart."""
    match split_date(value_id):
        case year, month, day:
            return year * 10_000 + month * 100 + day, 0
        case year, month:
            return year * 10_000 + month * 100 + 16, 15
        case (year,):
            return year * 10_000 + 700, 600
    return np.nan, 0


def _get_number_interval(amount: str) -> tuple[float, float]:
    """Return `amount`, and half a unit of its last significant digit."""
    if not DECIMAL.fullmatch(amount):
        return np.nan, 0
    integer, _, fraction = amount.lstrip("-").partition(".")
    min_digits = 1 if len(integer) >= MIN_SCALED_DIGITS else min(2, len(integer))
    zero_count = len(integer) - max(min_digits, len(integer.rstrip("0")))
    return float(amount), float(f"0.5e{-len(fraction) or zero_count}")
