"""Ranking: a merge of the sorted facts of all buckets, in blocks of bounded size."""

import mmap
import tempfile
from bisect import bisect
from collections.abc import Iterator
from operator import neg

import numpy as np
import pyarrow as pa

from factloom.execution.spill import PartitionStore
from factloom.io.fact_schema import FACT_SCHEMA

FACT_CHUNK_SIZE = 100_000
SAMPLE_STRIDE = (
    50  # one in this many probabilities is sampled to choose the boundaries of the blocks
)
SORT_ORDER = [
    ("probability", "descending"),
    *((column, "ascending") for column in ("head", "tail", "relation")),
]


def rank_facts(buckets: PartitionStore[pa.Table], threshold: float) -> pa.RecordBatchReader:
    """Return the facts with a probability of at least `threshold`, in SORT_ORDER.

    Each of `buckets` must be sorted by descending probability.
    """

    def generate_batches() -> Iterator[pa.RecordBatch]:
        sample = np.concatenate(
            [facts["probability"].to_numpy()[::SAMPLE_STRIDE].copy() for facts in buckets]
        )
        step, cursors = FACT_CHUNK_SIZE // SAMPLE_STRIDE, [0] * len(buckets)
        for lower_bound in [*np.sort(sample[sample >= threshold])[::-1][step::step], threshold]:
            block = []
            for index, facts in enumerate(buckets):
                end = bisect(facts["probability"].to_numpy(), -lower_bound, key=neg)
                block.append(facts[cursors[index] : end])
                cursors[index] = end
            yield from pa.concat_tables(block).sort_by(SORT_ORDER).to_batches()

    return pa.RecordBatchReader.from_batches(FACT_SCHEMA, generate_batches())


def spill_table(facts: pa.RecordBatchReader) -> pa.Table:
    """Return `facts` as a table mapped from an unnamed file, which is freed with the table."""
    with tempfile.TemporaryFile() as file:
        with pa.ipc.new_stream(file, facts.schema) as writer:
            for batch in facts:
                writer.write_batch(batch)
        file.flush()
        content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return pa.ipc.open_stream(pa.py_buffer(content)).read_all()
