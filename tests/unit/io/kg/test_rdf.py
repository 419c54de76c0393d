"""RDF graphs."""

import pytest

from factloom.io.kg.tables import read_graph
from factloom.kg.build import build_graph
from tests.support.files import TURTLE_PREFIXES, read_entities, read_named_triples, write_file

TRIPLES = [("Ada", "lives in", "Oslo"), ("Oslo", "lies in", "Norway")]


def test_read_graph_turtle_gives_labels_aliases_and_types(tmp_path, caplog):
    turtle = """\ufeff@prefix : <http://x.org/> .
        @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
        @prefix skos: <http://www.w3.org/2004/02/skos/core#> .
        :w a :City ; rdfs:label "Varsovie"@fr, "Warsaw"@en ; skos:altLabel "Warszawa" ; :motto "x" .
        :Marie_Curie :p :w .  :p rdfs:label "born in" ."""
    graph = build_graph(read_graph([write_file(tmp_path / "g.ttl.gz", turtle)]))
    assert graph.entities["name"].to_pylist() == [None, "Marie Curie", "Warsaw"]
    assert graph.entities["aliases"][2].as_py() == ["Varsovie", "Warszawa"]
    assert (graph.triples.tolist(), graph.types.tolist()) == ([[1, 0, 2]], [[2, 0]])
    assert graph.relations["name"].to_pylist() == ["born in"]
    assert "skipped 1 triples" in caplog.text


@pytest.mark.parametrize(
    "predicate",
    ["http://schema.org/name", "https://schema.org/name", "http://xmlns.com/foaf/0.1/name"],
)
def test_read_graph_schema_and_foaf_predicates_give_names(tmp_path, predicate):
    turtle = f""":1 <{predicate}> "Ada"; <http://schema.org/alternateName> "A."; :in :2 .
        :2 <{predicate}> "Christiania"; rdfs:label "Oslo" ."""
    entities = read_entities(write_file(tmp_path / "g.ttl", TURTLE_PREFIXES + turtle))
    assert list(entities.values()) == [["Ada", "A."], ["Oslo", "Christiania"]]


@pytest.mark.parametrize(
    ("relation", "description"),
    [
        (":p", ':p rdfs:label "lives in" . :unused a owl:ObjectProperty; rdfs:label "died in" .'),
        ("direct:P7", 'e:P7 rdfs:label "lives in"@en, "habite"@fr .'),
        (":p", 'e:P7 a wb:Property; rdfs:label "lives in"; wb:directClaim :p; wb:claim :q .'),
    ],
)
def test_read_graph_property_labels_in_any_file_name_relations(tmp_path, relation, description):
    write_file(tmp_path / "facts.ttl", f"{TURTLE_PREFIXES} :Ada {relation} :Oslo .")
    write_file(tmp_path / "labels.ttl", TURTLE_PREFIXES + description)
    assert read_named_triples(tmp_path) == TRIPLES[:1]
    assert len(read_entities(tmp_path)) == 2


@pytest.mark.parametrize(
    ("language", "tags"),  # best first
    [
        ("pt-BR", ["pt-BR", "pt", "pt-PT", "mul", "en", "cy"]),
        ("EN-us", ["en-US", "en", "en-GB", "mul", "de"]),
        ("de", ["de", "de-CH", "", "en-GB", "abcdefg"]),
        ("zh-TW", ["zh-Hant", "zh-Hans", "ja"]),
    ],
)
def test_read_graph_closest_language_gives_the_main_name(tmp_path, language, tags):
    for index, tag in enumerate(reversed(tags)):
        label = f'"name {index}"' + f"@{tag}" * bool(tag)
        write_file(tmp_path / f"{index}.ttl", f"{TURTLE_PREFIXES} :a rdfs:label {label} .")
        assert read_entities(tmp_path, language=language)["http://x.org/a"][0] == f"name {index}"
