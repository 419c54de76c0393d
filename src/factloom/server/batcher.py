"""Dynamic batching. One thread runs the model, and requests that queue up share one batch."""

import asyncio
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple, TypeVar

from fastapi import HTTPException

from factloom.utils.progress import hide_progress_bars

MAX_PENDING_REQUESTS = 64
# A batch waits until it has as many requests as were in flight during the previous batch. The
# timeout is a fraction of that batch's duration, up to a maximum.
BATCH_TIMEOUT_FRACTION = 0.5
MAX_BATCH_TIMEOUT_SECONDS = 0.2

T = TypeVar("T")


class _ExtractionJob(NamedTuple):
    texts: list[str]
    threshold: float
    future: Future[list[Any]]


class RequestBatcher:
    """Serializes calls to the model. `extract(texts, threshold)` returns one result per text."""

    def __init__(self, extract: Callable[[list[str], float], list[Any]]):
        self._extract = extract
        self._executor = ThreadPoolExecutor(1)
        self._queue: SimpleQueue[_ExtractionJob] = SimpleQueue()
        self._pending_count = 0
        self._expected_batch_size = 0
        self._batch_deadline = 0.0

    async def run_task(self, task: Callable[[], T]) -> T:
        """Run `task` on the model's thread, without batching."""
        with self._acquire_slot():
            return await asyncio.wrap_future(self._submit_task(task))

    async def extract_facts(self, texts: list[str], threshold: float) -> list[Any]:
        """Return one result for each of `texts`, computed in a batch with concurrent requests."""
        with self._acquire_slot():
            job = _ExtractionJob(texts, threshold, Future())
            self._queue.put(job)
            self._submit_task(self._process_queue)
            return await asyncio.wrap_future(job.future)

    def _submit_task(self, task: Callable[[], T]) -> Future[T]:
        # The thread does not inherit the caller's context, so the bars are hidden in each task.
        return self._executor.submit(hide_progress_bars()(task))

    @contextmanager
    def _acquire_slot(self) -> Iterator[None]:
        if self._pending_count >= MAX_PENDING_REQUESTS:
            message = f"{MAX_PENDING_REQUESTS} requests are already pending. Retry later."
            raise HTTPException(503, message, {"Retry-After": "1"})
        self._pending_count += 1
        try:
            yield
        finally:
            self._pending_count -= 1

    def _process_queue(self) -> None:
        if self._queue.empty():
            return
        jobs = self._dequeue_jobs()
        start_time = time.monotonic()
        jobs = [job for job in jobs if job.future.set_running_or_notify_cancel()]
        for threshold in {job.threshold for job in jobs}:
            self._run_batch([job for job in jobs if job.threshold == threshold])
        self._expected_batch_size = len(jobs) + self._queue.qsize()
        end_time = time.monotonic()
        timeout = min(MAX_BATCH_TIMEOUT_SECONDS, BATCH_TIMEOUT_FRACTION * (end_time - start_time))
        self._batch_deadline = end_time + timeout

    def _dequeue_jobs(self) -> list[_ExtractionJob]:
        """Drain the queue, blocking until the deadline while the batch is smaller than expected."""
        jobs: list[_ExtractionJob] = []
        with suppress(Empty):
            while True:
                block = len(jobs) < self._expected_batch_size
                timeout = max(0, self._batch_deadline - time.monotonic())
                jobs.append(self._queue.get(block, timeout))
        return jobs

    def _run_batch(self, jobs: list[_ExtractionJob]) -> None:
        """Resolve the futures of `jobs`, which all have the same threshold."""
        try:
            texts = [text for job in jobs for text in job.texts]
            results = iter(self._extract(texts, jobs[0].threshold))
        except Exception as error:
            if len(jobs) == 1:
                return jobs[0].future.set_exception(error)
            for job in jobs:  # Retry separately, so that one request's error fails no other.
                self._run_batch([job])
        else:
            for job in jobs:
                job.future.set_result([next(results) for _ in job.texts])
