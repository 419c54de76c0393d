"""The CPU time of each reader, and its growth from one shard to ten."""

import logging
import multiprocessing
import os
import tempfile
import time
from collections import deque
from collections.abc import Callable
from multiprocessing.pool import Pool
from pathlib import Path
from typing import Literal, get_args

import pyarrow as pa

from benchmarks.measurement import Row, print_table
from benchmarks.speed import writers
from factloom.io.corpus import read_corpus
from factloom.io.datasets.opennre import to_opennre_records
from factloom.io.datasets.splits import read_bags, read_dataset
from factloom.io.kg.tables import read_graph
from factloom.io.results import TABLE_EXTENSIONS, write_results
from factloom.io.verdict_sheets import read_verdicts
from factloom.io.word_vectors import read_word_vectors
from factloom.kg.build import build_graph

Kind = Literal["corpus", "graph", "bags", "vectors", "verdicts"]

VOCABULARY = {f"word{index}": index for index in range(300_000)}  # so every vector is parsed
READERS: dict[Kind, Callable[[Path], object]] = {
    "corpus": lambda path: deque(read_corpus(path), maxlen=0),
    "graph": lambda path: build_graph(read_graph([path])),
    "bags": read_bags,
    "vectors": lambda path: read_word_vectors(path, VOCABULARY),
    "verdicts": lambda path: read_verdicts([path]),
}
TABLE_WRITERS = dict.fromkeys(TABLE_EXTENSIONS, write_results) | {".xlsx": writers.write_workbook}
# The writer of each format, by the suffix that follows the kind in the file's name.
WRITERS: dict[Kind, dict[str, Callable[[pa.Table, Path], None]]] = {
    "corpus": TABLE_WRITERS | {" texts": writers.write_text_files},
    "graph": {
        **TABLE_WRITERS,
        ".nt": writers.write_rdf,
        ".ttl": writers.write_rdf,
        " OpenKE": writers.write_openke,
        " RESIDE.json": writers.write_reside,
    },
    "bags": {
        " OpenNRE.jsonl": write_results,
        " Lin.txt": writers.write_lin,
        " NYT-H.json": writers.write_nyt_h,
        " PubTator.txt": writers.write_pubtator,
        " DocRED.json": writers.write_docred,
    },
    "vectors": dict.fromkeys([".txt", ".bin"], writers.write_word_vectors),
    "verdicts": {".csv": write_results},
}


def measure_readers(data: Path, /, *, only: tuple[Kind, ...] = get_args(Kind)) -> None:
    """Measure the CPU seconds of every reader, on the same content in each format.

    Parameters
    ----------
    data
        The directory with wiki/, wiki-bags/ and bc5cdr/.
    only
        The kinds of content to measure.
    """
    logging.disable(logging.WARNING)
    wiki = _load_tables(data / "wiki/corpus", data / "wiki/kg", data / "wiki-bags")
    bc5cdr = _load_tables(*[data / "bc5cdr"] * 3)
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        for kind in only:
            tables = {
                "1 shard": wiki[kind][: len(wiki[kind]) // 10],
                "10 shards": wiki[kind],
                "10 records": wiki[kind][:10],
                "bc5cdr": bc5cdr[kind],
            }
            print_table([_measure_format(kind, suffix, tables, pool) for suffix in WRITERS[kind]])


def _load_tables(corpus: Path, kg: Path, bags: Path) -> dict[Kind, pa.Table]:
    """Return the content of each kind. There is one word vector and one verdict per bag row."""
    rows = pa.Table.from_pylist(list(to_opennre_records(read_dataset(bags).train)))
    words = list(VOCABULARY)[: len(rows)]
    return {
        "corpus": pa.table({"text": [document.text for document in read_corpus(corpus)]}),
        "graph": read_graph([kg]).triples,
        "bags": rows,
        "vectors": pa.table({"word": words}),
        "verdicts": pa.table({"fact": words, "verdict": ["yes"] * len(rows)}),
    }


def _measure_format(kind: Kind, suffix: str, tables: dict[str, pa.Table], pool: Pool) -> Row:
    """Ten reads of one shard share a core with one read of ten shards, so that a host whose speed
    varies slows both equally."""
    with tempfile.TemporaryDirectory() as directory:
        paths = {size: Path(directory, size, kind + suffix) for size in tables}
        for size, path in paths.items():
            path.parent.mkdir()
            WRITERS[kind][suffix](tables[size], path)
        jobs = [(kind, path, 1 if size == "10 shards" else 10) for size, path in paths.items()]
        seconds = dict(zip(paths, pool.starmap(_time_reader, jobs, chunksize=1), strict=True))
    return {
        "reader": kind + suffix,
        "records": len(tables["10 shards"]),
        **seconds,
        "growth": seconds["10 shards"] / seconds["1 shard"],
    }


def _time_reader(kind: Kind, path: Path, repeat_count: int) -> float:
    """Return the mean CPU seconds of one read, pinned to the first core."""
    logging.disable(logging.WARNING)
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    start = time.process_time()
    for _ in range(repeat_count):
        READERS[kind](path)
    return (time.process_time() - start) / repeat_count
