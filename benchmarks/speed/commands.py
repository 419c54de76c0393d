"""The time of each command, and of its Python call, from ten sentences to ten shards."""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.measurement import Row, print_table, start_server
from benchmarks.subsets import link_shards
from factloom.io.datasets.opennre import to_opennre_records
from factloom.io.datasets.splits import read_bags
from factloom.io.kg.tables import read_graph
from factloom.io.results import write_results

Size = Literal["1-shard", "10-sentences", "10-shards", "bc5cdr"]
SIZES: tuple[Size, ...] = "1-shard", "10-sentences", "10-shards", "bc5cdr"
TRIPLE_STRIDES = {"10-sentences": 10_000, "1-shard": 10}  # `embed` gets every nth triple
# Runs a command, and prints its seconds without the time to import its function.
TIMING_SCRIPT = """
import atexit, sys, time, factloom, factloom.cli
getattr(factloom, sys.argv[1])
atexit.register(lambda start=time.perf_counter(): print(time.perf_counter() - start))
factloom.cli.main()
"""


@dataclass(frozen=True)
class Workload:
    directory: Path  # receives the outputs
    corpus: Path
    kg: Path
    relation_options: tuple[object, ...]
    test: Path  # bags for `evaluate`, `predict` and `explain`
    model: Path  # for those and `extract`


def measure_commands(
    data: Path, /, *, sizes: tuple[Size, ...] = SIZES, model: str = "fast"
) -> None:
    """Time every command and, in parentheses, its Python call. Training lasts one epoch.

    Parameters
    ----------
    data
        The directory with wiki/ and bc5cdr/.
    sizes
        10-sentences implies 1-shard, which provides its sentences and its model.
    model
        The model of `run` and `train`.
    """
    selected_sizes = {*sizes, "1-shard"} if "10-sentences" in sizes else set(sizes)
    rows: dict[str, Row] = {}
    with tempfile.TemporaryDirectory() as root:
        for size in sorted(selected_sizes, key=SIZES.index):
            workload = _create_workload(size, data, Path(root))
            times = _time_training(workload, model, TRIPLE_STRIDES.get(size))
            for command, seconds in (times | _time_inference(workload)).items():
                rows.setdefault(command, {"command": command})[size] = seconds
    print_table(list(rows.values()))


def _create_workload(size: Size, data: Path, root: Path) -> Workload:
    (directory := root / size).mkdir()
    test, model = directory / "bags/test.jsonl.gz", directory / "model"
    if size == "bc5cdr":
        return Workload(directory, data / size, data / size, (), test, model)
    if size == "10-sentences":  # test rows, which serve as bags and as a corpus
        rows = _read_positive_rows(root / "1-shard/bags/test.jsonl.gz")[:10]
        corpus = test = directory / "rows.jsonl"
        corpus.write_text("".join(json.dumps(row) + "\n" for row in rows))
        model = root / "1-shard/model"
    else:
        corpus = link_shards(data, int(size.partition("-")[0]), directory / "corpus")
    relation_options = "--relations", data / "wiki/targets.txt"
    return Workload(directory, corpus, data / "wiki/kg", relation_options, test, model)


def _read_positive_rows(bags: Path) -> list[Row]:
    """Return one row for each sentence that has a fact."""
    rows = to_opennre_records(read_bags(bags))
    return list({row["text"]: row for row in rows if row["relation"] != "NA"}.values())


def _time_training(workload: Workload, model: str, triple_stride: int | None) -> dict[str, str]:
    out, embedded_kg = workload.directory, workload.kg
    if triple_stride:
        triples, embedded_kg = read_graph([workload.kg]).triples, out / "kg.tsv"
        write_results(triples.take(np.arange(0, len(triples), triple_stride)), embedded_kg)
    sources = "--corpus", workload.corpus, "--kg", workload.kg, *workload.relation_options
    bags, one_epoch = ("--data", out / "bags"), ("--epochs", 1)
    return _time_commands(
        ["run", *sources, "--model", model, *one_epoch, "--out", out / "run"],
        ["check", *sources],
        ["align", *sources, "--out", out / "bags"],
        ["train", *bags, "--kg", workload.kg, "--model", model, *one_epoch, "--out", out / "model"],
        ["compare", *bags, "--models", "cnn,pcnn-att", *one_epoch, "--out", out / "comparison"],
        ["embed", "--kg", embedded_kg, *one_epoch, "--out", out / "vectors"],
    )


def _time_inference(workload: Workload) -> dict[str, str]:
    out, model, test = workload.directory, workload.model, workload.test
    facts, sheet, row = out / "facts.parquet", out / "sheet.parquet", _read_positive_rows(test)[0]
    times = _time_commands(
        ["evaluate", model, test],
        ["predict", model, test, "--out", out / "scores.parquet"],
        ["explain", model, test, "--head", row["h"]["id"], "--tail", row["t"]["id"]],
        ["extract", model, "--corpus", workload.corpus, "--threshold", 0.05, "--out", facts],
        ["ask", facts, "--out", sheet],
    )
    _fill_sheet(sheet)
    times |= _time_commands(
        ["refit", facts, "--verdicts", sheet, "--out", out / "refitted.parquet"],
        ["export", facts, "--out", out / "facts.ttl"],
    )
    return times | {"serve": f"{_time_first_page(out / 'run'):.1f}"}


def _time_commands(*commands: list[object]) -> dict[str, str]:
    """Return each command's seconds and, in parentheses, those of its Python call."""
    times = {}
    for name, *arguments in commands:
        start = time.perf_counter()
        command = [sys.executable, "-c", TIMING_SCRIPT, name, *map(str, arguments)]
        call_seconds = float(subprocess.check_output(command).splitlines()[-1])
        times[name] = f"{time.perf_counter() - start:.1f} ({call_seconds:.1f})"
        print(name, *arguments, times[name], file=sys.stderr)
    return times


def _fill_sheet(path: Path) -> None:
    """Alternate yes and no, since only the time is measured."""
    sheet = pq.read_table(path).drop_columns("verdict")
    verdicts = pa.array(("yes", "no")[index % 2] for index in range(len(sheet)))
    pq.write_table(sheet.append_column("verdict", verdicts), path)


def _time_first_page(run_directory: Path) -> float:
    """Return the seconds from the start of `serve` to its first page of facts."""
    start = time.perf_counter()
    with (
        start_server(run_directory) as port,
        closing(HTTPConnection("127.0.0.1", port)) as connection,
    ):
        connection.request("GET", "/api/facts")
        response = connection.getresponse()
        response.read()
        if response.status != 200:
            sys.exit(f"GET /api/facts returned status {response.status}.")
        return time.perf_counter() - start
