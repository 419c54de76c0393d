"""Column-wise serialization of tables to JSON lines and CSV, without per-row Python objects."""

import re
from collections.abc import Callable

import orjson
import pyarrow as pa
import pyarrow.compute as pc

BYTES = pa.large_binary()
# A spreadsheet would evaluate such a cell, so it is escaped with an apostrophe. A cell that looks
# escaped already is escaped again, which makes the escaping reversible.
FORMULA = re.compile(r"'*[=+\-@\t\r]")


def serialize_json_lines(batch: pa.RecordBatch) -> pa.Buffer:
    parts: list[pa.Array | bytes] = []
    for name, column in zip(batch.schema.names, batch.columns, strict=True):
        parts += _encode_column(
            (b"," if parts else b"{") + orjson.dumps(name) + b":", column, _encode_json
        )
    return _get_data_buffer(_join_elementwise(*parts, b"}\n"))


def serialize_csv_lines(batch: pa.RecordBatch, separator: bytes) -> pa.Buffer:
    """Serialize `batch` in Excel's CSV dialect, with lists as JSON."""

    def encode_cells(values: pa.Array) -> pa.Array:
        values = pa.array(map(_format_csv_cell, values.to_pylist()), BYTES, size=len(values))
        quoted = _join_elementwise(b'"', pc.replace_substring(values, b'"', b'""'), b'"')
        needs_quotes = pc.match_substring_regex(values, b'["\r\n%s]' % separator)
        return pc.if_else(needs_quotes, quoted, values).fill_null(b"")

    parts: list[pa.Array | bytes] = []
    for column in batch.columns:
        parts += _encode_column(separator if parts else b"", column, encode_cells)
    return _get_data_buffer(_join_elementwise(*parts, b"\r\n"))


def _encode_column(
    prefix: bytes, column: pa.Array, encode_cells: Callable[[pa.Array], pa.Array]
) -> list[pa.Array | bytes]:
    """Return the parts whose element-wise join is `prefix` followed by each cell of `column`.

    Finite floats are serialized in one call, and each distinct string is encoded once.
    """
    if pa.types.is_float64(column.type) and pc.all(pc.is_finite(column), skip_nulls=False).as_py():
        numbers = orjson.dumps(column.to_numpy(), option=orjson.OPT_SERIALIZE_NUMPY)
        return [prefix, pc.split_pattern(pa.array([numbers[1:-1]], BYTES), b",").flatten()]
    if pa.types.is_large_string(column.type):
        encoded = column.dictionary_encode("encode")
        return [_join_elementwise(prefix, encode_cells(encoded.dictionary)).take(encoded.indices)]
    return [prefix, encode_cells(column)]


def _format_csv_cell(cell: object) -> str | bytes | None:
    if isinstance(cell, str):
        return f"'{cell}" if FORMULA.match(cell) else cell
    if isinstance(cell, list):
        return orjson.dumps(cell)
    return None if cell is None else str(cell)


def _encode_json(values: pa.Array) -> pa.Array:
    return pa.array(map(orjson.dumps, values.to_pylist()), BYTES, size=len(values))


def _join_elementwise(*parts: pa.Array | bytes) -> pa.Array:
    arguments = (
        pa.scalar(part, BYTES) if isinstance(part, bytes) else part for part in (*parts, b"")
    )
    return pc.binary_join_element_wise(*arguments)


def _get_data_buffer(lines: pa.Array) -> pa.Buffer:
    return lines.buffers()[2][: pc.sum(pc.binary_length(lines), min_count=0).as_py()]
