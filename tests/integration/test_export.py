"""Tests of which facts `export` selects, and of the round trip through each format."""

import csv
import tempfile
from pathlib import Path

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyoxigraph import Store

import factloom
from factloom.io.exports import PREFIXES
from factloom.io.kg.tables import read_graph
from factloom.io.verdict_store import VerdictStore
from tests.support.factories import read_jsonl, run_command, write_jsonl
from tests.support.server import (
    FACT_CODES,
    FACTS,
    SPECIAL_NAMES,
    get_fact_code,
    make_fact,
    write_run_directory,
)


def collect_triples(rows):
    return {(row["head"], row["relation"], row["tail"]) for row in rows}


@pytest.fixture
def judged_run(tmp_path):
    """A run directory in which every third of the first 60 facts is rejected, the rest accepted."""
    directory = write_run_directory(tmp_path / "run")
    store = VerdictStore(directory / "verdicts.sqlite")
    store.add_draws(FACT_CODES[:60])
    for index, fact in enumerate(FACTS[:60]):
        store.add_verdict(fact, index % 3 > 0)
    return directory


@pytest.mark.parametrize(
    "options", [{"threshold": 0.4}, {"accepted": True}, {"threshold": 0}, {"precision": 0.9}]
)
def test_export_any_cutoff_includes_accepted_and_excludes_rejected(judged_run, options):
    rows = factloom.export(judged_run, **options).to_pylist()
    accepted_rows = [row for row in rows if row["accepted"]]
    assert collect_triples(accepted_rows) == collect_triples(FACTS[:60]) - collect_triples(
        FACTS[:60:3]
    )
    assert not collect_triples(rows) & collect_triples(FACTS[:60:3])
    assert (len(rows) == 40) == ("accepted" in options)
    assert (len(rows) == 80) == (options == {"threshold": 0})


def test_export_without_verdicts_writes_default_facts_and_warns(tmp_path):
    result = run_command("export", write_run_directory(tmp_path), "--out", tmp_path / "new.jsonl")
    expected_codes = [get_fact_code(fact) for fact in FACTS if fact["probability"] >= 0.5]
    assert list(map(get_fact_code, read_jsonl(tmp_path / "new.jsonl"))) == expected_codes
    assert f"{len(expected_codes)} exported facts are unjudged" in result.stderr


@pytest.mark.parametrize("extension", ["parquet", "jsonl", "csv", "tsv", "ttl", "nt.gz", "neo4j"])
def test_export_each_format_round_trips_as_graph(tmp_path, extension):
    facts = [
        *FACTS,
        make_fact("-5", "@in", "'=1", 0.9),
        make_fact("'s-Hertogenbosch", "+", "''-", 0.9),
    ]
    factloom.export(
        write_run_directory(tmp_path, facts=facts),
        output_path := tmp_path / f"new.{extension}",
        threshold=0,
    )
    assert collect_triples(read_graph([output_path]).triples.to_pylist()) == collect_triples(facts)


def test_read_graph_apostrophe_in_user_file_is_kept(tmp_path):
    (path := tmp_path / "graph.csv").write_text("head,relation,tail\n'=1,p,b\n")
    assert collect_triples(read_graph([path]).triples.to_pylist()) == {("'=1", "p", "b")}


unicode_names = st.text(st.characters(codec="utf-8"), min_size=1, max_size=12)


@given(unicode_names, unicode_names, unicode_names, st.sampled_from(["ttl", "nt"]))
def test_export_rdf_any_text_round_trips(head, relation, name, extension):
    fact = make_fact(f"h{head}", f"r{relation}", "http://example.org/Tail", 0.9)
    fact["head_name"] = name
    with tempfile.TemporaryDirectory() as directory:
        factloom.export(
            pa.Table.from_pylist([fact]), output_path := Path(directory, f"new.{extension}")
        )
        graph = read_graph([output_path])
    assert collect_triples(graph.triples.to_pylist()) == collect_triples([fact])
    assert {row["id"]: row["name"] for row in graph.entities.to_pylist()}[fact["head"]] == name


def test_export_rdf_provenance_is_queryable(judged_run, tmp_path):
    factloom.export(judged_run, tmp_path / "new.ttl", accepted=True, base="https://example.org/id/")
    (store := Store()).load(path=tmp_path / "new.ttl")
    query = """SELECT * { ?head ?relation ?tail . ?head rdfs:label "=1+1" .
        [] rdf:subject ?head ; rdf:predicate ?relation ; rdf:object ?tail ; factloom:accepted true ;
           factloom:probability ?p ; prov:wasDerivedFrom/prov:value ?sentence }"""
    [solution] = store.query(query, prefixes=PREFIXES)
    assert solution["tail"].value == "https://example.org/id/Town01"
    assert solution["sentence"].value == FACTS[1]["evidence"][0]["sentence"]
    assert float(solution["p"].value) == 1


def test_export_formula_is_escaped_in_csv_but_not_in_neo4j(tmp_path):
    def read_csv(name):
        with (tmp_path / name).open(newline="", encoding="utf-8") as file:
            return list(csv.DictReader(file))

    for name in ("new.csv", "new.neo4j", "new.csv", "new.neo4j"):  # Each export is repeated.
        factloom.export(write_run_directory(tmp_path / "run"), tmp_path / name, threshold=0)
    assert read_csv("new.csv")[1]["head_name"] == "'=1+1"
    nodes, edges = read_csv("new.neo4j/nodes.csv"), read_csv("new.neo4j/relationships.csv")
    assert sorted(node[":ID"] for node in nodes) == sorted(
        {fact[role] for fact in FACTS for role in ("head", "tail")}
    )
    assert {
        (edge[":START_ID"], edge[":TYPE"], edge[":END_ID"]) for edge in edges
    } == collect_triples(FACTS)
    assert set(SPECIAL_NAMES) < {node["name"] for node in nodes}


def test_export_predictions_without_names_round_trip(tmp_path):
    row = {"head": "a", "relation": "p", "tail": "b", "score": 0.9, "probability": 0.9}
    factloom.export(
        write_jsonl(tmp_path / "scores.jsonl", [row]), output_path := tmp_path / "new.nt"
    )
    assert collect_triples(read_graph([output_path]).triples.to_pylist()) == {("a", "p", "b")}


@pytest.mark.parametrize(
    ("output_name", "options", "message"),
    [
        ("new.xml", {}, "ending in"),
        ("candidates.parquet", {}, "belongs to a run"),
        ("model/new.parquet", {}, "belongs to a run"),
        ("new.nt", {"base": "no iri"}, "is not an IRI"),
        ("new.csv", {"accepted": True, "threshold": 0.9}, "only one"),
        ("new.csv", {"precision": 90}, "precision is 90, but must be a fraction"),
    ],
)
def test_export_invalid_arguments_raise(judged_run, output_name, options, message):
    with pytest.raises(factloom.FactloomError, match=message):
        factloom.export(judged_run, judged_run / output_name, **options)


def test_export_corrupt_verdict_store_raises_and_keeps_file(tmp_path):
    path = write_run_directory(tmp_path) / "verdicts.sqlite"
    path.write_text("not a database" * 20)
    with pytest.raises(factloom.InputError, match=r"verdicts\.sqlite"):
        factloom.export(tmp_path)
    assert path.read_text() == "not a database" * 20


def test_export_accepted_without_verdicts_warns(tmp_path):
    result = run_command(
        "export", write_run_directory(tmp_path), "--accepted", "--out", tmp_path / "new.ttl"
    )
    assert "No fact is accepted" in result.stderr and "0 facts" in result.stdout + result.stderr
