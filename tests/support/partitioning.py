"""Small partitions, buckets and blocks, and the comparison of facts across partitionings."""

from contextlib import contextmanager

import numpy as np
import pytest

from factloom.inference import ranking
from factloom.linking import detection
from factloom.supervision import buckets


@contextmanager
def use_small_partitions(batch_characters=2000, bucket_rows=300):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(detection, "BATCH_CHARACTERS", batch_characters)
        patch.setattr(detection, "PARTITION_BATCHES", 2)
        patch.setattr(buckets, "BUCKET_ROWS", bucket_rows)
        patch.setattr(ranking, "FACT_CHUNK_SIZE", 60)
        patch.setattr(ranking, "SAMPLE_STRIDE", 4)
        yield


def assert_same_facts(actual_table, expected_table):
    """Compare numbers approximately, since a batch's other rows affect their last digits."""
    assert len(actual_table) == len(expected_table) > 100
    assert (np.diff(actual_table["probability"]) <= 0).all()
    actual, expected = _index_by_triple(actual_table), _index_by_triple(expected_table)
    assert actual.keys() == expected.keys()
    for triple, fact in actual.items():
        numbers = {name: pytest.approx(fact[name], abs=0.02) for name in ("score", "probability")}
        assert fact | numbers == expected[triple]


def _index_by_triple(table):
    facts = table.to_pylist()
    for fact in facts:
        fact["evidence"] = sorted((row["document"], row["head_span"]) for row in fact["evidence"])
    return {(fact["head"], fact["relation"], fact["tail"]): fact for fact in facts}
