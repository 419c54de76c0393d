"""A graph's literals, and the matching of values against them."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from factloom.data.values import parse_value
from factloom.io.kg.schema import TRIPLES, GraphTables, build_literals
from factloom.kg.build import build_graph
from factloom.kg.values import find_value_facts, mark_value_relations


def make_value_graph(*literals):
    rows = [(head, relation, *parse_value(text)) for head, relation, text in literals]
    triples = pa.table([["a"], ["knows"], ["b"]], schema=TRIPLES)
    return build_graph(GraphTables(triples, literals=build_literals(rows)))


def is_match(stored, query):
    graph = make_value_graph(("a", "p", stored))
    return len(find_value_facts(graph, np.array([0]), [query])[0]) == 1


GRAPH = make_value_graph(
    *[("c", "born", "1867-11-07"), ("c", "born", "1867"), ("c", "born", "1867")],
    *[("a", "born", "1900"), ("a", "mass", "1900 kg")],
)


def test_build_graph_literals_add_relations_and_heads_but_no_arcs():
    assert GRAPH.entities["id"].to_pylist() == ["a", "b", "c"]
    assert GRAPH.relation_ids == ["born", "knows", "mass"]
    assert GRAPH.adjacency.degree.tolist() == [1, 1, 0]
    assert GRAPH.literals["head"].to_pylist() == [0, 0, 2, 2]
    relations = {name: indices.tolist() for name, indices in GRAPH.value_relations.items()}
    assert relations == {"date": [0], "number": [2]}


def test_remove_pairs_keeps_literals():
    graph = GRAPH.remove_pairs(GRAPH.compute_linked_pair_hashes())
    assert (len(graph.triples), graph.literals) == (0, GRAPH.literals)
    assert GRAPH.drop_isolated_entities().value_relations == {}


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("1867-11-07", "1867-11-08", False),
        ("1867-12-31", "1868", False),
        ("1867-11-30", "1867-12", False),
        ("-0043-03-15", "-0043", True),
        ("2500000", "2534120", True),
        ("2500000", "2560000", False),
        ("3000000000 USD", "3200000000", True),
        ("45 kg", "45.4 kg", True),
        ("45 kg", "46 kg", False),
        ("45 kg", "45 lb", False),
        ("1.8 m", "1.75 m", True),
        ("10", "14", False),
        ("100", "140", False),
        ("-5", "5", False),
    ],
)
def test_find_value_facts_compares_at_the_coarser_precision(first, second, expected):
    assert is_match(first, second) == is_match(second, first) == expected


DATE_IDS = st.builds(
    lambda date, length: date.replace(year=2000 + date.year % 2 * 4).isoformat()[:length],
    st.dates(),
    st.sampled_from([4, 7, 10]),
)


@given(DATE_IDS, DATE_IDS)
def test_find_value_facts_dates_match_if_one_is_a_prefix(first, second):
    assert is_match(first, second) == (first.startswith(second) or second.startswith(first))


def test_find_value_facts_returns_each_fact_once_and_respects_types():
    heads, ids = np.array([-1, 2, 1, 0]), pa.array(["1867", "1867", "1867", "1900"])
    assert np.array(find_value_facts(GRAPH, heads, ids)).tolist() == [[1, 3, 3], [0, 0, 2]]
    facts = find_value_facts(GRAPH, heads, ids, ["date"] * 4)
    assert np.array(facts).tolist() == [[1, 3], [0, 0]]
    assert not np.size(find_value_facts(GRAPH, heads[:0], []))
    assert not np.size(find_value_facts(make_value_graph(), heads, ids))


def test_mark_value_relations_follows_the_order_of_its_arguments():
    mask = mark_value_relations(GRAPH, np.array([2, -1, 0]), np.array([2, -1, 0]))
    assert mask.astype(int).tolist() == [[0, 0, 1], [0, 0, 0], [1, 0, 1]]
