"""Graph directories, type files and relation lists."""

import json

import pytest

from factloom.errors import InputError
from factloom.io.kg.tables import read_graph
from factloom.kg.build import build_graph
from factloom.supervision.labels import read_target_relations
from tests.support.factories import make_graph, write_jsonl
from tests.support.files import (
    decompose_accents,
    read_named_triples,
    read_triples,
    write_file,
    write_workbook,
)


@pytest.mark.parametrize("names", [("nodes", "edges"), ("entities", "relations")])
def test_read_graph_alternative_file_names_have_the_same_roles(tmp_path, names):
    write_file(tmp_path / f"{names[0]}.csv", "id,name,type\n1,Ann,person\n")
    write_file(tmp_path / f"{names[1]}.csv", "source,target,type\n1,2,knows\n")
    write_file(tmp_path / "out/.factloom", "run")
    write_file(tmp_path / "out/metrics.json", "{}")
    assert read_triples(tmp_path) == [("1", "knows", "2")]


def test_read_graph_several_directories_merge_names_aliases_and_types(tmp_path):
    write_file(tmp_path / "a/triples.tsv", "Q1\tP1\tQ2\nQ1\tP1\tQ3\n")
    write_file(
        tmp_path / "a/entities.csv", "ID,Name,Aliases,Types\nQ1,Boston,The Hub|Beantown,city\n"
    )
    write_file(tmp_path / "a/relations.tsv", "id\tname\nP1\tlies in\n")
    write_jsonl(tmp_path / "b/entities.jsonl", [{"id": "Q1", "name": "Bostonia", "types": ["Q2"]}])
    graph = build_graph(read_graph([tmp_path / "a", tmp_path / "b"]))
    entities = graph.entities.to_pylist()
    assert [entity["id"] for entity in entities] == ["Q1", "Q2", "Q3", "city"]
    assert [entity["name"] for entity in entities] == ["Boston", None, None, None]
    assert entities[0]["aliases"] == ["The Hub", "Beantown", "Bostonia"]
    assert graph.types.tolist() == [[0, 1], [0, 3]]
    assert graph.relations.to_pylist() == [{"id": "P1", "name": "lies in"}]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("g.tsv", "a\tp\tb\n\nc\tp\n", r"g.tsv, line 3: 2 columns where 3 .* Separate"),
        ("g.csv", "head,relation,tail\na,p,b,c\n", r"line 2: 4 columns"),
        ("g.csv", "head,relation,tail\na,p,b\nc,,d\n", r"line 3: the relation is empty. Fill"),
        ("g.csv", "head,relation,thing\na,p,b\n", r"line 1: no tail .* Name it 'tail'"),
        ("g.csv", "person,place,relation\na,b,p\n", r"line 1: no head"),
        ("g.csv", "id,name,kind\n1,Ann,person\n", r"line 1: no head"),
        ("g.csv", 'a,p,b\n"c,p,d\ne,p,f\n', r"line 2: broken quoting"),
        ("g.csv", b"a,p,b\nZ\xfcrich,p,b\n", r"line 2: this is not UTF-8. Save"),
        ("g.jsonl", '{"h": "a", "r": "p", "t": "b"}\n{"h":\n', r"line 2: not valid JSON"),
        ("g.nt", "<a:a> <a:p> <a:b> .\n<a:a> p .\n", r"g.nt, line 2: .* Correct"),
        ("g.parquet", "text", r"g.parquet: cannot be read"),
        ("g.docx", "text", r"unknown format. Give the file one of: .*\.ttl"),
    ],
)
def test_read_graph_invalid_file_reports_file_line_and_fix(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        read_graph([write_file(tmp_path / name, content)])


def test_read_graph_relative_iris_are_named_without_brackets(tmp_path):
    path = write_file(tmp_path / "g.tsv", "<Ada_Lee>\t<livesIn>\t<Oslo>\n")
    assert read_named_triples(path) == [("Ada Lee", "livesIn", "Oslo")]


@pytest.mark.parametrize("indent", [None, 2])
def test_read_graph_reside_types_give_entities_without_triples(tmp_path, indent):
    types = {"m.01": ["/person", "/person/artist"], "m.02": []}
    graph = read_graph([write_file(tmp_path / "types.json", json.dumps(types, indent=indent))])
    assert {entity["id"]: entity["types"] for entity in graph.entities.to_pylist()} == types


@pytest.mark.parametrize(
    "content",
    [
        decompose_accents("\ufeff né à \r\n\r\nP17\t# a remark\r\n"),
        "Wanted;\n\nName;Relation\nx;né à\n;\ny;P17\n",
        '"né à",,\nP17,P17\n',
        "né à, P17",
        [["né à"], [], ["P17", "a remark"]],
        [["Wanted"], ["Note", "ID"], ["", "né à"], ["", "P17"]],
    ],
)
def test_read_relation_list_any_format_gives_the_same_relations(tmp_path, content):
    graph = make_graph([("a", relation, "b") for relation in ("né à", "P17", "P18")])
    if isinstance(content, str):
        path = write_file(tmp_path / "r.csv", content)
    else:
        path = write_workbook(tmp_path / "r.xlsx", Sheet1=content)
    assert read_target_relations(path, graph) == ("P17", "né à")
