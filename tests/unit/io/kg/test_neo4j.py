"""Neo4j import files."""

import pytest

from factloom.errors import InputError
from factloom.io.kg.tables import read_graph
from tests.support.files import read_named_triples, write_file


def test_read_neo4j_id_spaces_keep_entities_distinct(tmp_path):
    paths = [
        write_file(
            tmp_path / "a.csv", "key:ID(Person),name:string,:LABEL\n1,Ada,Person;Poet\n2,Bo,\n"
        ),
        write_file(tmp_path / "b.csv", ":ID(Town){id-type:int}|title|size:int\n1|Oslo|7\n"),
        write_file(
            tmp_path / "c.csv", ":START_ID(Person),year:int,:END_ID(Town),:TYPE\n2,1990,1,IN\n"
        ),
    ]
    assert read_named_triples(*paths) == [("Bo", "IN", "Oslo")]
    types = {entity["id"]: entity["types"] for entity in read_graph(paths).entities.to_pylist()}
    assert types == {"Person:1": ["Person", "Poet"], "2": [], "Town:1": []}
    with pytest.raises(InputError, match="line 1: a Neo4j header with no rows"):
        read_graph([write_file(tmp_path / "people_header.csv", ":ID,name,:LABEL\n")])
