"""Facts that earlier versions stored."""

import pyarrow as pa
import pytest

from factloom.io.fact_schema import FACT_SCHEMA, fill_missing_columns
from factloom.io.results import read_results, write_results

EVIDENCE = {"document": "d", "sentence": "A b", "head_span": [0, 1], "tail_span": [2, 3]}
LEGACY_FACT = {"head": "new:A", "relation": "p", "tail": "b", "score": 1.0, "probability": 1.0}
LEGACY_FACT |= {"evidence": [EVIDENCE | {"support": 1.0}]}


@pytest.mark.parametrize("schema", [None, FACT_SCHEMA])  # a file, and a verdict's record
@pytest.mark.parametrize("extension", ["jsonl", "parquet"])
def test_fill_missing_columns_legacy_fact_gets_kinds_and_nulls(tmp_path, schema, extension):
    write_results(pa.Table.from_pylist([LEGACY_FACT], schema), path := tmp_path / f"f.{extension}")
    [fact] = fill_missing_columns(read_results(path)).to_pylist()
    assert [fact[name] for name in FACT_SCHEMA.names[-4:]] == ["new", "known", None, None]
    nulls = {"offset": None, "sentence_offsets": None}
    assert fact["evidence"] == [LEGACY_FACT["evidence"][0] | nulls]
