"""Numeric ids in table cells."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from factloom.errors import InputError
from factloom.io.kg.tables import read_graph
from tests.support.files import read_triples, write_file, write_workbook


def test_read_graph_parquet_integers_become_text(tmp_path):
    pq.write_table(pa.table({"head": [1], "relation": ["p"], "tail": [2]}), tmp_path / "g.parquet")
    assert read_triples(tmp_path / "g.parquet") == [("1", "p", "2")]


@given(st.integers(0, 10**40))
def test_read_graph_json_integer_ids_stay_exact(tmp_path_factory, number):
    line = f'{{"h": {number}, "r": "p", "t": {number + 1}}}'
    path = write_file(tmp_path_factory.getbasetemp() / "numbers.jsonl", line)
    assert read_triples(path) == [(str(number), "p", str(number + 1))]


def test_read_graph_rounded_float_ids_are_refused(tmp_path):
    pq.write_table(pa.table({"h": [2.0**60], "r": ["p"], "t": [1.0]}), tmp_path / "g.parquet")
    write_workbook(tmp_path / "g.xlsx", Sheet1=[[10**20 + 1, "p", 1]])
    for name in ("g.parquet", "g.xlsx"):
        with pytest.raises(InputError, match=r"row 1: the head is .* too long"):
            read_graph([tmp_path / name])


def test_read_graph_exact_float_ids_become_integers(tmp_path):
    pq.write_table(pa.table({"h": [12345678901.0], "r": ["p"], "t": [1.5]}), tmp_path / "g.parquet")
    assert read_triples(tmp_path / "g.parquet") == [("12345678901", "p", "1.5")]
