"""RDF and Neo4j exports."""

import pyarrow as pa
import pytest
from pyoxigraph import parse

import factloom
from factloom.io.exports import write_neo4j, write_rdf
from factloom.io.fact_schema import fill_missing_columns
from factloom.io.kg.tables import read_graph
from tests.support.files import read_entities, read_triples


def make_facts(head, **fields):
    triple = {"head": head, "relation": "p", "tail": "b"}
    names = {f"{column}_name": "name" for column in triple}
    numbers = {"score": 1.0, "probability": 1.0}
    facts = fill_missing_columns(pa.Table.from_pylist([triple | names | numbers | fields]))
    return facts.append_column("accepted", [[True]])


@pytest.mark.parametrize(
    ("identifier", "expected"),
    [
        *(
            (iri, iri)
            for iri in ["doi:10.5555/7", "geo:-1.5,2", "URN:ISBN:0000", "tel:+1-555-0100"]
        ),
        ("MESH:D000001", "https://x.org/MESH%3AD000001"),
        ("wd:Q1", "https://x.org/wd%3AQ1"),
        ("geo:GSE1", "https://x.org/geo%3AGSE1"),
        ("doi:a b", "https://x.org/doi%3Aa%20b"),
    ],
)
def test_write_rdf_iri_is_kept_and_other_ids_are_prefixed(tmp_path, identifier, expected):
    write_rdf(make_facts(identifier), path := tmp_path / "g.nt", "https://x.org/")
    assert path.read_text().startswith(f"<{expected}> ")
    write_rdf(make_facts(identifier), path)
    assert read_triples(path) == [(identifier, "p", "b")]


def test_write_neo4j_round_trip_adds_no_type(tmp_path):
    write_neo4j(make_facts("a"), tmp_path)
    assert read_entities(tmp_path) == {"a": ["name"], "b": ["name"]}


VALUES = [
    *[(text, "date") for text in ("1867-11-07", "1867-11", "1867", "-0043")],
    *[(text, "number") for text in ("1867", "-2.5", "1.234", "1200 km", "45 kg", "45 lb", "45")],
]


@pytest.mark.parametrize("extension", ["parquet", "jsonl", "csv", "tsv", "ttl", "nt", "neo4j"])
def test_export_values_round_trip_as_literals(tmp_path, extension):
    fact = {"head": "7", "score": 1.0, "probability": 1.0}
    facts = [
        fact | {"relation": datatype, "tail": text, "tail_kind": "value", "tail_type": datatype}
        for text, datatype in VALUES
    ]
    titles = ["1867", "1984", "2012"]
    facts += [fact | {"relation": "wrote", "tail": title} for title in titles]
    factloom.export(pa.Table.from_pylist(facts), path := tmp_path / f"new.{extension}")
    tables = read_graph([path])
    literals = {tuple(row.values()) for row in tables.literals.to_pylist()}
    assert literals == {("7", datatype, text, datatype) for text, datatype in VALUES}
    assert tables.triples["tail"].to_pylist() == titles
    assert set(tables.entities["id"].to_pylist()) <= {"7", *titles}


@pytest.mark.parametrize(
    ("tail", "datatype", "literal", "properties"),
    [
        ("1867-11-07", "date", "1867-11-07 date", "1867-11-07,,"),
        ("1867-11", "date", "1867-11 gYearMonth", "1867-11-01,,"),
        ("1867", "date", "1867 gYear", "1867-01-01,,"),
        ("1867", "number", "1867 integer", ",1867,"),
        ("2.5 km", "number", "2.5 decimal", ",2.5,km"),
    ],
)
def test_export_value_is_typed_in_rdf_and_neo4j(tmp_path, tail, datatype, literal, properties):
    facts = make_facts("a", tail=tail, tail_kind="value", tail_type=datatype)
    write_rdf(facts, path := tmp_path / "g.nt")
    term = next(parse(path=path)).object
    assert f"{term.value} {term.datatype.value.split('#')[1]}" == literal
    write_neo4j(facts, tmp_path)
    assert (tmp_path / "nodes.csv").read_text().splitlines()[-1].endswith(f",Value,{properties}")
