"""OpenNRE's layout."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from factloom.errors import InputError
from factloom.io.datasets.instances import Instance, build_bags
from factloom.io.datasets.opennre import to_opennre_records
from factloom.io.datasets.splits import read_bags, read_instances
from tests.support.factories import make_instance, write_jsonl
from tests.support.files import NAMES, decompose_accents, write_file


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"h": {"id": "a", "pos": [5, 50]}}, "pos"),
        ({"t": "Rome"}, "'t' is missing"),
        ({"relation": None}, "no relation"),
        ({"text": None}, "no sentence"),
    ],
)
def test_read_opennre_invalid_row_reports_its_line(tmp_path, change, message):
    valid = make_instance("Ann", "born", "Rome", "{h} of {t}")
    with pytest.raises(InputError, match=f"b.jsonl, line 2: .*{message}"):
        read_bags(write_jsonl(tmp_path / "b.jsonl", [valid, valid | change]))


def test_read_opennre_key_synonyms_and_decomposed_accents_are_normalized(tmp_path):
    clean = make_instance("Émile", "né à", "Zürich", "{h} of {t}.")
    keys = {"text": "Sentence", "h": "Head", "t": "TAIL", "relation": "Relation"}
    saved = json.dumps({keys[key]: value for key, value in clean.items()}, ensure_ascii=False)
    [actual] = read_instances(
        write_file(tmp_path / "b.txt", f"\ufeff\r\n{decompose_accents(saved)}\r\n")
    )
    [expected] = read_instances(write_jsonl(tmp_path / "clean.jsonl", [clean]))
    assert (actual.text, actual.labels) == (expected.text, expected.labels)
    assert [(argument[0], *argument[2:]) for argument in actual[1:3]] == [
        ("Émile", 0, 5),
        ("Zürich", 9, 15),
    ]


@pytest.mark.parametrize("pos", [[1, 4], [0, 2], [7, 11]])
def test_read_opennre_span_that_differs_from_its_name_reports_its_line(tmp_path, pos):
    valid = make_instance("Ann", "born", "Rome", "{h} of {t}") | {
        "h": {"name": "ann", "pos": [0, 3]}
    }
    path = write_jsonl(tmp_path / "b.jsonl", [valid, valid | {"h": {"name": "Ann", "pos": pos}}])
    with pytest.raises(InputError, match="line 2: 'h' is named 'Ann', but its pos covers"):
        read_bags(path, labeled=False)


@given(st.lists(st.tuples(st.text(max_size=4), NAMES, st.text(max_size=4), NAMES), max_size=5))
def test_to_opennre_records_any_text_round_trips(tmp_path_factory, parts):
    rows = [
        Instance(
            text := before + head + between + tail,
            (head, head, len(before), len(before + head)),
            (tail, tail, len(text) - len(tail), len(text)),
            ["p"],
        )
        for before, head, between, tail in parts
    ]
    records = list(to_opennre_records(build_bags(rows)))
    path = write_jsonl(tmp_path_factory.getbasetemp() / "round.jsonl", records)
    actual = list(to_opennre_records(read_bags(path)))
    assert sorted(map(json.dumps, actual)) == sorted(map(json.dumps, records))
    assert {record["text"] for record in actual} == {row.text for row in rows}
