"""Reading and writing of result tables, in the format that the file's extension names."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from factloom.errors import InputError
from factloom.io.blocks import BLOCK_ROWS
from factloom.io.delimited import read_delimited_grids
from factloom.io.files import READ_ERRORS, build_read_error, get_extension, open_atomic, open_bytes
from factloom.io.serializers import FORMULA, serialize_csv_lines, serialize_json_lines
from factloom.io.tables import read_json_lines
from factloom.utils.threads import map_in_threads

TABLE_EXTENSIONS = (".jsonl", ".parquet", ".csv", ".tsv")
# File names in a run directory.
FACTS_FILE, CANDIDATES_FILE, METRICS_FILE = "facts.jsonl", "candidates.parquet", "metrics.json"
REPORT_FILE, VERDICTS_FILE = "report.html", "verdicts.sqlite"
PREDICTION_SCHEMA = pa.schema(
    dict.fromkeys(["head", "relation", "tail"], pa.large_string())
    | dict.fromkeys(["score", "probability"], pa.float64())
)


def write_results(
    table: pa.Table | pa.RecordBatchReader, path: Path, encoding: str = "utf-8"
) -> None:
    with open_atomic(path) as file:
        if get_extension(path) == ".parquet":
            with pq.ParquetWriter(file, table.schema) as parquet:
                for batch in pa.RecordBatchReader.from_stream(table):
                    parquet.write_batch(batch)
        elif get_extension(path) == ".jsonl":
            file.writelines(map_in_threads(serialize_json_lines, _iterate_batches(table)))
        else:
            separator = b"," if get_extension(path) == ".csv" else b"\t"
            encode = partial(serialize_csv_lines, separator=separator)
            header = pa.record_batch({name: [name] for name in table.schema.names})
            file.write(bytes(encode(header)).decode().encode(encoding))
            file.writelines(map_in_threads(encode, _iterate_batches(table)))


def read_results(path: Path) -> pa.Table:
    """Read the facts that `predict`, `extract` or `run` wrote, with all their columns."""
    if get_extension(path) not in (".parquet", ".jsonl"):
        raise InputError(
            path, "unsupported format. Give a run directory, or facts as .parquet or .jsonl."
        )
    try:
        if get_extension(path) == ".parquet":
            with open_bytes(path) as file:
                table = pq.read_table(file)
        else:  # Arrow's JSON reader would parse a name like 1984-01-02 as a timestamp
            records = (record for _, record in read_json_lines(path))
            parts = [PREDICTION_SCHEMA.empty_table()]
            while block := list(islice(records, BLOCK_ROWS)):
                parts.append(pa.Table.from_pylist(block))
            table = pa.concat_tables(parts, promote_options="permissive")
    except (pa.ArrowException, OverflowError, *READ_ERRORS) as error:
        raise build_read_error(path, error) from None
    for name in PREDICTION_SCHEMA.names:
        if name not in table.column_names or pc.any(table[name].is_null(nan_is_null=True)).as_py():
            raise InputError(path, f"a fact has no {name}. Give a file that factloom wrote.")
    return table


def has_escaped_formulas(path: Path) -> bool:
    """Return whether `path` is CSV or TSV with the header that `write_results` gives facts."""
    if get_extension(path) not in (".csv", ".tsv"):
        return False
    headers = (row for grid in read_delimited_grids(path) for _, row in grid.top_rows)
    return any(row[: len(PREDICTION_SCHEMA)] == PREDICTION_SCHEMA.names for row in headers)


def unescape_formulas(cells: pa.Array) -> pa.Array:
    """Remove the apostrophe that `serialize_csv_lines` puts before formula-like `cells`."""
    return pc.replace_substring_regex(cells, f"^'({FORMULA.pattern})", r"\1", max_replacements=1)


def iterate_records(table: pa.Table | pa.RecordBatchReader) -> Iterator[dict[str, Any]]:
    for batch in _iterate_batches(table):
        yield from batch.to_pylist()


def _iterate_batches(table: pa.Table | pa.RecordBatchReader) -> Iterator[pa.RecordBatch]:
    for batch in pa.RecordBatchReader.from_stream(table):
        yield from pa.table(batch).to_batches(BLOCK_ROWS)
