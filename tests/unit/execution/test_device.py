"""Scoring on several cores gives the results of one core."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pyarrow as pa
import torch
from numpy.testing import assert_allclose

import factloom
from factloom.execution.device import CPU, map_over_cores
from factloom.inference import predictor
from tests.support.partitioning import use_small_partitions


@contextmanager
def use_core_count(core_count):
    arrow_count, torch_count = pa.cpu_count(), torch.get_num_threads()
    pa.set_cpu_count(core_count)
    torch.set_num_threads(core_count)
    try:
        yield
    finally:
        pa.set_cpu_count(arrow_count)
        torch.set_num_threads(torch_count)


def test_map_over_cores_divides_the_cores_and_restores_the_thread_count():
    with use_core_count(4), ThreadPoolExecutor() as pool:
        assert list(map_over_cores(lambda _: torch.get_num_threads(), "ab", CPU)) == [2, 2]
        assert torch.get_num_threads() == pool.submit(torch.get_num_threads).result() == 4


def test_extract_on_three_cores_matches_one_core(toy_dataset, trained_model, monkeypatch):
    monkeypatch.setattr(predictor, "ROW_CHUNK_SIZE", 100)

    def extract_facts(core_count):
        with use_core_count(core_count), use_small_partitions(bucket_rows=1000):
            table = factloom.extract(trained_model, toy_dataset.corpus, threshold=0)
        return table.sort_by([(name, "ascending") for name in ("head", "relation", "tail")])

    expected, actual = extract_facts(1), extract_facts(3)
    columns = ["head", "relation", "tail", "paths"]
    assert len(expected) > 100 and actual.select(columns) == expected.select(columns)
    assert_allclose(actual["probability"], expected["probability"], atol=1e-4)
