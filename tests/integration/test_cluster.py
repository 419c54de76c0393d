"""Commands on real Dask workers, over loopback."""

import logging
import os
import signal
from collections import Counter

import pytest

import factloom
from factloom.api import alignment
from factloom.config.schema import merge_settings
from factloom.execution import dask_executor
from factloom.execution.source_digests import compute_source_digests
from factloom.io.datasets.splits import read_dataset
from factloom.training import finetuning
from tests.support.factories import TINY_CONFIG
from tests.support.partitioning import assert_same_facts, use_small_partitions
from tests.support.processes import start_fork_server

dask = pytest.importorskip("dask")
distributed = pytest.importorskip("distributed")
psutil = pytest.importorskip("psutil")


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """A client of a cluster that factloom did not start, whose workers fork with warm imports."""
    start_fork_server()
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "memory_limit": 0}
    options |= {"scheduler_kwargs": {"dashboard": False}, "silence_logs": logging.CRITICAL}
    options |= {"local_directory": str(tmp_path_factory.mktemp("dask"))}
    with dask.config.set({"distributed.worker.multiprocessing-method": "forkserver"}):
        cluster = distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options)
    with cluster, distributed.Client(cluster, set_as_default=False) as client:
        yield client


def test_run_on_a_cluster_matches_one_process(
    client, toy_dataset, transformer, tmp_path, monkeypatch
):
    monkeypatch.setattr(finetuning, "MIN_BATCHES", 20)
    config = merge_settings(TINY_CONFIG, {"encoder": {"transformer": transformer}})
    options = {"model": "default", "epochs": 1, "threshold": 0, "config": config}
    inputs, address = (toy_dataset.corpus, toy_dataset.kg), client.scheduler.address
    with use_small_partitions(batch_characters=5000, bucket_rows=1000):
        expected = factloom.run(*inputs, tmp_path / "local", **options)
        actual = factloom.run(*inputs, tmp_path / "cluster", scheduler=address, **options)
    assert actual.metrics["alignment"] == expected.metrics["alignment"]
    assert_same_facts(actual.facts, expected.facts)


@pytest.mark.parametrize("joins_late", [False, True])
def test_worker_with_other_source_code_is_refused(
    client, toy_dataset, tmp_path, monkeypatch, joins_late
):
    if joins_late:
        monkeypatch.setattr(dask_executor, "_check_workers", lambda *arguments: None)
    client.run(lambda: compute_source_digests().append("another file"))
    with pytest.raises(factloom.FactloomError, match=r"another version: tcp://127\.0\.0\.1"):
        factloom.align(
            toy_dataset.corpus, toy_dataset.kg, tmp_path / "out", scheduler=client.scheduler.address
        )
    client.run(lambda: compute_source_digests.cache_clear())


def test_extract_with_a_killed_worker_loses_and_duplicates_no_fact(
    client, toy_dataset, trained_model, tmp_path
):
    loads_path, killed_path = tmp_path / "loads", tmp_path / "killed"

    def instrument_worker():
        from factloom.inference import corpus

        load_model, extract_new_facts, results = corpus.load_model, corpus.extract_new_facts, []

        def record_load(*arguments):
            with loads_path.open("a") as file:
                print(os.getpid(), file=file)
            return load_model(*arguments)

        def kill_at_second_call(*arguments):
            results.append(extract_new_facts(*arguments))
            if len(results) == 2 and not killed_path.exists():
                killed_path.touch()
                signal.raise_signal(signal.SIGKILL)
            return results[-1]

        corpus.load_model, corpus.extract_new_facts = record_load, kill_at_second_call

    client.run(instrument_worker)
    inputs, address = (trained_model, toy_dataset.corpus), client.scheduler.address
    with use_small_partitions(bucket_rows=150):
        expected = factloom.extract(*inputs, threshold=0)
        actual = factloom.extract(*inputs, tmp_path / "facts.csv", threshold=0, scheduler=address)
    assert killed_path.exists()
    assert_same_facts(actual, expected)
    assert set(Counter(loads_path.read_text().split()).values()) == {1}


def list_exposed_addresses():
    """Return the addresses that this process tree listens on, or uses outside loopback."""
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return {
        address
        for process in processes
        if process.status() != psutil.STATUS_ZOMBIE
        for connection in process.net_connections()
        for address in (connection.laddr, connection.raddr)
        if address and (connection.status == "LISTEN" or address.ip != "127.0.0.1")
    }


def test_local_cluster_stays_on_loopback_and_stops_with_the_job(toy_dataset, tmp_path, monkeypatch):
    initial_addresses, job_addresses = list_exposed_addresses(), set()
    initial_environment, sample_dataset = dict(os.environ), alignment.sample_dataset

    def record_addresses(*arguments):
        job_addresses.update(list_exposed_addresses())
        return sample_dataset(*arguments)

    inputs = toy_dataset.corpus, toy_dataset.kg
    expected = factloom.align(*inputs, tmp_path / "local")
    monkeypatch.setattr(alignment, "sample_dataset", record_addresses)
    with use_small_partitions():
        assert factloom.align(*inputs, tmp_path / "out", workers=1) == expected
    assert len(read_dataset(tmp_path / "out").test) == expected["splits"]["test"]["pairs"]
    assert {address.ip for address in job_addresses - initial_addresses} == {"127.0.0.1"}
    assert list_exposed_addresses() <= initial_addresses and os.environ == initial_environment


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"workers": 0}, "--workers is 0"),
        ({"workers": 2, "scheduler": "any"}, "either --workers"),
        ({"scheduler": "nonsense://127.0.0.1"}, "No scheduler at nonsense"),
    ],
)
def test_invalid_cluster_option_is_named_and_leaves_no_output(
    toy_dataset, tmp_path, options, message
):
    with pytest.raises(factloom.FactloomError, match=message):
        factloom.align(toy_dataset.corpus, toy_dataset.kg, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()
