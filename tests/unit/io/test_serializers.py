"""Column-wise JSON and CSV serialization."""

import csv
import io

import orjson
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from factloom.io.serializers import serialize_csv_lines, serialize_json_lines

SCHEMA = pa.schema({'a "name"': pa.large_string(), "x": pa.float64(), "y": pa.list_(pa.int8())})
CELLS = st.text(max_size=4), st.floats(), st.lists(st.integers(0, 9), max_size=2)


@given(
    st.lists(st.tuples(*(st.none() | cell for cell in CELLS)), max_size=6),
    st.integers(0, 2),
)
def test_serialize_json_lines_any_batch_matches_row_wise_encoding(rows, offset):
    records = [dict(zip(SCHEMA.names, row, strict=True)) for row in rows]
    batch = pa.RecordBatch.from_pylist(records, SCHEMA)[offset:]
    assert bytes(serialize_json_lines(batch)) == b"".join(
        orjson.dumps(record) + b"\n" for record in records[offset:]
    )


@given(
    st.lists(
        st.tuples(st.text("a'=,\t\r\n\"é", max_size=4), st.floats(0, 1), CELLS[2]), max_size=6
    ),
    st.sampled_from(",\t"),
)
def test_serialize_csv_lines_any_batch_round_trips_with_formulas_escaped(rows, separator):
    records = [dict(zip(SCHEMA.names, row, strict=True)) for row in [*rows, [None] * 3]]
    text = bytes(
        serialize_csv_lines(pa.RecordBatch.from_pylist(records, SCHEMA), separator.encode())
    )
    *actual_rows, null_row = csv.reader(io.StringIO(text.decode(), newline=""), delimiter=separator)
    assert null_row == [""] * 3
    for (name, number, values), cells in zip(rows, actual_rows, strict=True):
        escape = "'" * name.lstrip("'").startswith(("=", "\t", "\r"))
        assert (cells[0], float(cells[1]), orjson.loads(cells[2])) == (
            escape + name,
            number,
            values,
        )


def test_serialize_csv_lines_formula_in_any_string_type_is_escaped():
    text = pa.array(["=1+1"])
    columns = [text, text.dictionary_encode(), text.cast(pa.string_view()), pa.array([-1])]
    batch = pa.record_batch(columns, list("abcd"))
    assert bytes(serialize_csv_lines(batch, b",")) == b"'=1+1,'=1+1,'=1+1,-1\r\n"
