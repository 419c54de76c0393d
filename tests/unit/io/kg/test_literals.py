"""Dates and numbers in tables of triples, tables of entities and RDF."""

import datetime
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from factloom.errors import InputError
from factloom.io.kg.tables import read_graph
from tests.support.files import TURTLE_PREFIXES, write_file, write_workbook

XSD_PREFIX = "@prefix xsd: <http://www.w3.org/2001/XMLSchema#> ."


def read_literals(path, language="en"):
    return [tuple(row.values()) for row in read_graph([path], language).literals.to_pylist()]


def read_tails(directory, tails, language="en", other_rows=""):
    """Return the (value, type) of each of `tails` that is read as a literal."""
    rows = "".join(f"e{index}\tp\t{tail}\n" for index, tail in enumerate(tails))
    path = write_file(directory / "g.tsv", f"head\trelation\ttail\n{rows}{other_rows}")
    return [row[2:] for row in read_literals(path, language)]


@pytest.mark.parametrize(
    ("tails", "datatype", "expected"),
    [
        (["1867-11-07", "1867-11", "476", "n/a"], "date", ["1867-11-07", "1867-11", "0476"]),
        (["+1867-00-00T00:00:00Z", "7 Nov 1867"], "date", ["1867", "1867-11-07"]),
        (["1867", "1934", "2001"], "date", ["1867", "1934", "2001"]),
        (["01/02/2024", "13/02/2024"], "date", ["2024-02-01", "2024-02-13"]),
        (["1867", "25000", "-3"], "number", ["1867", "25000", "-3"]),
        (["1.234", "2.50", "1e-03"], "number", ["1.234", "2.5", "0.001"]),
        (["1.234", "2,5", "1 200"], "number", ["1234", "2.5", "1200"]),
        (["12 in", "45kg", "$3 billion"], "number", ["12 in", "45 kg", "3000000000 USD"]),
    ],
)
def test_read_graph_relation_of_values_gives_literals(tmp_path, tails, datatype, expected):
    assert read_tails(tmp_path, tails) == [(value, datatype) for value in expected]
    assert not len(read_graph([tmp_path]).triples)


@pytest.mark.parametrize(
    ("tails", "other_rows"),
    [
        (["1984"], ""),
        (["1984", "1917", "2012", "Dune"], ""),
        (["12 Monkeys", "3 Idiots", "50 Cent"], ""),
        (["02134", "02139", "10001"], ""),
        (["1984", "1917", "2012"], "1984\tby\tOrwell\n"),
        (["71", "72", "73"], "5\tq\te0\n"),
    ],
)
def test_read_graph_numeric_titles_and_ids_stay_entities(tmp_path, tails, other_rows):
    assert read_tails(tmp_path, tails, other_rows=other_rows) == []


def test_read_graph_ambiguous_dates_need_a_region(tmp_path, caplog):
    with pytest.raises(InputError, match=r"g\.tsv: '01/02/2024' in 'p' may be .* en-GB"):
        read_tails(tmp_path, ["01/02/2024"])
    assert read_tails(tmp_path, ["01/02/2024"], "en-GB") == [("2024-02-01", "date")]
    assert "It is read as 2024-02-01" in caplog.text


def test_read_graph_ambiguous_number_warns_or_raises(tmp_path, caplog):
    assert read_tails(tmp_path, ["1.234 km"]) == [("1.234 km", "number")]
    assert "may be 1.234 km or 1234 km" in caplog.text
    with pytest.raises(InputError, match="group separators"):
        read_tails(tmp_path, ["1.234 km"], "de")


@pytest.mark.parametrize(
    ("tails", "message"),
    [(["1867-11", "1867-12", "soon"], "skipped 1 values"), (["11/7/67"], "no century")],
)
def test_read_graph_unparsed_tail_warns(tmp_path, caplog, tails, message):
    read_tails(tmp_path, tails)
    assert message in caplog.text


def test_read_graph_invalid_declared_value_reports_its_line(tmp_path):
    path = write_file(tmp_path / "g.csv", "head,relation,tail,tail_kind\na,p,soon,value\n")
    with pytest.raises(InputError, match="line 2: the tail 'soon'"):
        read_graph([path])


@pytest.mark.parametrize("extension", ["csv", "jsonl", "parquet", "xlsx"])
def test_read_graph_entity_columns_give_literals(tmp_path, extension):
    header = ["id", "name", "born", "height", "parent", "wiki_id", "note"]
    rows = [
        [1, "Ada", None, 1.5, 2, 77, "a"],
        [2, "Bo", datetime.date(1967, 11, 7), 2.0, 1, 78, "b"],
    ]
    path = tmp_path / f"entities.{extension}"
    records = [dict(zip(header, row, strict=True)) for row in rows]
    if extension == "xlsx":
        write_workbook(path, entities=[header, *rows])
    elif extension == "parquet":
        pq.write_table(pa.Table.from_pylist([x | {"vector": [0.5]} for x in records]), path)
    elif extension == "jsonl":
        del records[0]["born"]
        write_file(path, "\n".join(json.dumps(record, default=str) for record in records))
    else:
        write_file(path, "\n".join(",".join(str(x or "") for x in row) for row in [header, *rows]))
    assert sorted(read_literals(path)) == [
        ("1", "height", "1.5", "number"),
        ("2", "born", "1967-11-07", "date"),
        ("2", "height", "2", "number"),
    ]


def test_read_graph_neo4j_node_properties_give_literals(tmp_path):
    path = write_file(tmp_path / "people.csv", ":ID,name,born:int,x:IGNORE\na,Ada,1815,3\n")
    assert read_literals(path) == [("a", "born", "1815", "date")]


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        (':p "1867-11-07+01:00"^^xsd:date', [("1867-11-07", "date")]),
        (
            ':p "1867-11"^^xsd:gYearMonth, "-0043"^^xsd:gYear',
            [("1867-11", "date"), ("-0043", "date")],
        ),
        (':p "1867-01-01T00:00:00Z"^^xsd:dateTime', [("1867-01-01", "date")]),
        ('direct:P569 "1867-01-01T00:00:00Z"^^xsd:dateTime', [("1867", "date")]),
        (':p 1867, "+2.50"^^xsd:decimal', [("1867", "number"), ("2.5", "number")]),
        (":p 1.5e3", [("1500", "number")]),
        (':p "1867", "NaN"^^xsd:double, "1867-02-30"^^xsd:date, true; wb:sitelinks 5', []),
    ],
)
def test_read_graph_typed_rdf_literals_give_values(tmp_path, statement, expected):
    path = write_file(tmp_path / "g.ttl", f"{TURTLE_PREFIXES} {XSD_PREFIX} :a {statement} .")
    assert [row[2:] for row in read_literals(path)] == expected


def test_read_graph_rdf_literal_follows_labels_and_same_as(tmp_path):
    turtle = ':a owl:sameAs :b; :in :c . :b :p 5 . :p rdfs:label "mass" .'
    tables = read_graph([write_file(tmp_path / "g.ttl", TURTLE_PREFIXES + turtle)])
    assert tables.literals["head"].to_pylist() == ["http://x.org/a"]
    assert (tables.relations["name"].to_pylist(), len(tables.entities)) == (["mass"], 0)
