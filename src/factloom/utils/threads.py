"""A lazy parallel map over threads, for NumPy and Arrow code that releases the GIL."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from itertools import islice
from typing import TypeVar

import pyarrow as pa

S = TypeVar("S")
T = TypeVar("T")

MAX_THREADS = 4  # each holds one item in memory, and more would contend for the GIL


def get_thread_count() -> int:
    """Return Arrow's CPU count, which follows CPU affinity and OMP_NUM_THREADS, up to the limit."""
    return min(pa.cpu_count(), MAX_THREADS)


def map_in_threads(
    function: Callable[[S], T], items: Iterable[S], threads: int | None = None
) -> Iterator[T]:
    """Yield `function(item)` in order, computing up to `threads` results in advance.

    `items` is iterated in the calling thread.
    """
    if (threads := threads or get_thread_count()) == 1:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(threads)
    try:
        futures = (pool.submit(copy_context().run, function, item) for item in items)
        pending = deque(islice(futures, threads))
        while pending:
            pending.extend(islice(futures, 1))
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
