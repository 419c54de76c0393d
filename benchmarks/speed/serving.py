"""Latency and throughput of the HTTP service, and latency of the review page's calls."""

import json
import math
import random
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from itertools import chain, cycle
from pathlib import Path
from statistics import median

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

import factloom
from benchmarks.measurement import Row, get_peak_gb, start_server, time_call
from factloom.io.results import CANDIDATES_FILE, FACTS_FILE
from factloom.io.tables import read_json_lines
from factloom.review.service import ReviewService

CLIENT_COUNT = 16
REPEAT_COUNT = 5  # of each review call; the median is reported
HEADERS = {"Content-Type": "application/json"}

FactLists = list[list[Row]]  # one list for each text


def measure_service(run: Path, /, *, sentences: int = 192, singles: int = 16) -> None:
    """Time `POST /extract` on loopback against `Extractor.extract`, on a run's evidence.

    Parameters
    ----------
    run
        The output directory of a run that has no verdicts.
    sentences
        The number of sentences for the throughput.
    singles
        The number of them that are also timed one at a time.
    """
    evidence_sentences = {
        evidence["sentence"]
        for _, fact in read_json_lines(run / FACTS_FILE)
        for evidence in fact["evidence"]
    }
    texts = random.Random(0).choices(sorted(evidence_sentences), k=sentences)
    extractor = factloom.Extractor(factloom.load(run))
    with start_server(run) as port:
        print(json.dumps(_compare_with_python(extractor, port, texts, singles), indent=2))


def _compare_with_python(
    extractor: factloom.Extractor, port: int, texts: list[str], single_count: int
) -> Row:
    statuses, texts_per_client = [], math.ceil(len(texts) / CLIENT_COUNT)

    def extract_in_python(batch: list[str]) -> FactLists:
        return [facts.to_pylist() for facts in extractor.extract(batch)]

    def send_requests(batches: list[list[str]]) -> FactLists:
        """Send one request for each batch, in order, on one connection."""
        fact_lists = []
        with closing(HTTPConnection("127.0.0.1", port)) as connection:
            for batch in batches:
                body = json.dumps({"texts": batch}).encode()
                connection.request("POST", "/extract", body, HEADERS)
                statuses.append((response := connection.getresponse()).status)
                fact_lists += [result["facts"] for result in json.load(response).get("results", [])]
        return fact_lists

    def send_concurrently(batch_size: int) -> FactLists:
        workloads = [
            _split_batches(part, batch_size) for part in _split_batches(texts, texts_per_client)
        ]
        with ThreadPoolExecutor(CLIENT_COUNT) as clients:
            return list(chain.from_iterable(clients.map(send_requests, workloads)))

    extract_in_python(texts)  # warm-up: both sides build their indexes
    send_requests([texts])
    single_texts = texts[:single_count]
    latencies = [
        (time_call(extract_in_python, [text]), time_call(send_requests, [[text]]))
        for text in single_texts
    ]
    seconds = {
        "python, one batch": time_call(extract_in_python, texts),
        "clients, a batch each": time_call(send_concurrently, texts_per_client),
        "clients, one sentence a request": time_call(send_concurrently, 1),
    }
    identical_count = sum(
        _collect_triples(extract_in_python([text])[0]) == _collect_triples(facts)
        for text, facts in zip(single_texts, send_concurrently(1), strict=False)
    )
    return {
        "one_sentence_python_ms": round(1000 * median(python for python, _ in latencies), 1),
        "http_over_python": round(median(http / python for python, http in latencies), 2),
        "sentences_per_second": {
            name: round(len(texts) / total, 1) for name, total in seconds.items()
        },
        "failed_requests": sum(status != 200 for status in statuses),
        "same_facts_alone_and_under_load": f"{identical_count} of {len(single_texts)}",
    }


def _split_batches(texts: list[str], batch_size: int) -> list[list[str]]:
    return [texts[start : start + batch_size] for start in range(0, len(texts), batch_size)]


def _collect_triples(facts: list[Row]) -> set[tuple[str, str, str]]:
    return {(fact["head"], fact["relation"], fact["tail"]) for fact in facts}


def measure_review(run: Path, /, *, facts: int = 1_000_000, verdicts: int = 300) -> None:
    """Time the review page's calls in Python, on renamed copies of a run's candidates.

    Parameters
    ----------
    run
        The output directory of a run. It is not changed.
    facts
        The number of candidates to review.
    verdicts
        The number of verdicts that are stored before the timing.
    """
    with tempfile.TemporaryDirectory() as directory:
        candidates = pq.read_table(run / CANDIDATES_FILE)
        _write_renamed_copies(candidates, facts, Path(directory, CANDIDATES_FILE))
        start = time.perf_counter()
        service = ReviewService(Path(directory))
        opening_seconds = time.perf_counter() - start
        milliseconds = _time_review_calls(service, verdicts)
    totals = {"opening_seconds": round(opening_seconds, 1), "peak_gb": round(get_peak_gb(), 1)}
    print(json.dumps({"facts": facts, **totals, "ms": milliseconds}, indent=2))


def _time_review_calls(service: ReviewService, verdict_count: int) -> dict[str, int]:
    """Return the median milliseconds of each call, after `verdict_count` verdicts."""
    *judged_facts, target = service.get_queue(verdict_count)
    for fact in judged_facts:
        service.add_verdict(fact["fact"], "accepted" if fact["probability"] > 0.6 else "rejected")
    # A reviewer's repeated verdict is not stored again, so each call changes one or the other.
    verdicts, reviewers = cycle(["accepted", "rejected"]), map(str, range(REPEAT_COUNT))

    def add_verdict_and_refit() -> None:
        service.add_verdict(target["fact"], next(verdicts))
        service.get_summary()

    calls = {
        "store a verdict": lambda: service.add_verdict(target["fact"], "skipped", next(reviewers)),
        "a verdict and the new precision": add_verdict_and_refit,
        "the first page": service.search_facts,
        "search by name": lambda: service.search_facts(target["head_name"][:4]),
        "filter": lambda: service.search_facts("", target["relation"], 0.3, 0.8),
        "one fact": lambda: service.get_fact(target["fact"]),
        "twelve for the queue": lambda: service.get_queue(12),
    }
    return {
        name: round(1000 * median(time_call(call) for _ in range(REPEAT_COUNT)))
        for name, call in calls.items()
    }


def _write_renamed_copies(facts: pa.Table, row_count: int, path: Path) -> None:
    with pq.ParquetWriter(path, facts.schema) as writer:
        for start in range(0, row_count, len(facts)):
            copy = facts[: row_count - start]
            for column in ("head", "tail", "head_name", "tail_name"):
                suffix, separator = pa.array([str(start), " "], copy[column].type)
                renamed = pc.binary_join_element_wise(copy[column], suffix, separator)
                copy = copy.set_column(copy.column_names.index(column), column, renamed)
            writer.write_table(copy)
