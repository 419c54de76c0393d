"""Result tables."""

import csv

import pyarrow as pa
import pyarrow.parquet as pq

from factloom.io.results import write_results


def test_write_results_formula_is_escaped_in_csv_only(tmp_path):
    table = pa.table({"name": ["=1+1", 'a,"b"'], "spans": [[1, 2], []]})
    write_results(table, tmp_path / "t.csv")
    with (tmp_path / "t.csv").open(newline="") as file:
        assert list(csv.reader(file)) == [["name", "spans"], ["'=1+1", "[1,2]"], ['a,"b"', "[]"]]
    write_results(table, tmp_path / "t.parquet")
    assert pq.read_table(tmp_path / "t.parquet").to_pylist() == table.to_pylist()
