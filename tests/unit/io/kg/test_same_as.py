"""Merging of ids by `sameAs` links."""

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from factloom.io.kg.same_as import SAME_AS, find_canonical_ids
from factloom.io.kg.tables import read_graph
from tests.support.files import (
    TURTLE_PREFIXES,
    read_entities,
    read_named_triples,
    read_triples,
    write_file,
)

CITIES = """:paris rdfs:label "Paris"; {link} :unknown; :in :France .
:rome rdfs:label "Rome"; {link} :unknown; :in :Italy ."""


def test_read_graph_same_as_merges_under_the_id_that_facts_use(tmp_path):
    links = ':x owl:sameAs :y; rdfs:label "Ada"@en; a :Poet . :z owl:sameAs :y; rdfs:label "A"@fr .'
    write_file(tmp_path / "links.ttl", TURTLE_PREFIXES + links)
    write_file(tmp_path / "triples.tsv", "http://x.org/z\tlives in\tOslo\n")
    assert read_triples(tmp_path) == [("http://x.org/z", "lives in", "Oslo")]
    expected = {"Oslo": ["Oslo"], "http://x.org/Poet": [None], "http://x.org/z": ["Ada", "A"]}
    assert read_entities(tmp_path) == expected


@given(st.lists(st.tuples(*[st.sampled_from("abcdefg")] * 2), min_size=1, max_size=8))
def test_find_canonical_ids_any_links_give_connected_components(pairs):
    rows = [{"head": head, "relation": SAME_AS[0], "tail": tail} for head, tail in pairs]
    canonical = find_canonical_ids(pa.Table.from_pylist(rows))
    for identifier in canonical:
        component = {identifier}
        for _ in pairs:
            component |= {
                member for pair in pairs if component.intersection(pair) for member in pair
            }
        assert {
            member for member in canonical if canonical[member] == canonical[identifier]
        } == component


def test_read_graph_shared_schema_same_as_target_keeps_entities_distinct(tmp_path, caplog):
    turtle = TURTLE_PREFIXES + CITIES.format(link="<http://schema.org/sameAs>")
    path = write_file(tmp_path / "g.ttl", turtle)
    assert read_named_triples(path) == [("Paris", "in", "France"), ("Rome", "in", "Italy")]
    assert "1 ids that several entities share, such as http://x.org/unknown" in caplog.text


def test_read_graph_unshared_schema_same_as_targets_merge(tmp_path):
    turtle = ':a rdfs:label "Ada"; <https://schema.org/sameAs> :b, :c . :b :in :Oslo .'
    path = write_file(tmp_path / "g.ttl", TURTLE_PREFIXES + turtle)
    assert read_named_triples(path) == [("Ada", "in", "Oslo")]


def test_read_graph_merge_of_two_ids_with_facts_warns(tmp_path, caplog):
    read_graph([write_file(tmp_path / "g.ttl", TURTLE_PREFIXES + CITIES.format(link="owl:sameAs"))])
    [warning] = (record for record in caplog.records if record.levelname == "WARNING")
    assert "http://x.org/rome into http://x.org/paris" in warning.getMessage()
