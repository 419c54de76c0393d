"""An executor whose stages run on Dask. Only file paths pass through the scheduler."""

import logging
import os
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from unittest.mock import patch

from factloom.errors import FactloomError, format_truncated_list, import_extra
from factloom.execution.executor import Executor
from factloom.execution.source_digests import compute_source_digests
from factloom.execution.spill import SpilledValue, load_item
from factloom.utils.progress import hide_progress_bars, log, track_progress

T = TypeVar("T")

LOOPBACK = "127.0.0.1"  # without a host, Dask finds its address by routing to a public one
PREFETCH_TASKS = 4  # per thread of the cluster
DISABLED_HTTP_ROUTES: dict[str, list[str]] = {
    f"distributed.{role}.http.routes": [] for role in ("scheduler", "worker")
}


class BroadcastValue(NamedTuple):
    """A shared value on disk, which each worker loads once."""

    path: Path
    load: Callable[[], Any]


class DaskExecutor(Executor):
    """A task whose worker dies is retried, and only the files of its last attempt are read."""

    directory: Path

    def __init__(self, client: Any, directory: Path):
        self.directory, self._client = directory, client
        # The key is the value's id, which stays unique because the entry references the value.
        self._broadcasts: dict[int, tuple[object, BroadcastValue]] = {}

    def broadcast_value(
        self, value: T, save: Callable[[T, Path], None], load: Callable[[Path], T]
    ) -> None:
        save(value, path := Path(tempfile.mkdtemp(dir=self.directory)))
        self._broadcasts[id(value)] = value, BroadcastValue(path, partial(load, path))

    def _run_stage(
        self,
        label: str,
        total: int | None,
        stage: Callable[..., T],
        rows: Iterator[tuple],
        shared: dict[str, Any],
        threads: bool,
    ) -> Iterable[T]:
        broadcasts = {name: self._ensure_broadcast(value) for name, value in shared.items()}

        def submit_tasks() -> Iterator[Any]:
            pending: deque[Any] = deque()
            for row in rows:
                spilled_row = list(map(self._ensure_spilled, row))
                task = partial(_run_task, stage, spilled_row, broadcasts, compute_source_digests())
                pending.append(self._client.submit(task, pure=False))
                while len(pending) > PREFETCH_TASKS * max(1, sum(self._client.nthreads().values())):
                    yield pending.popleft()
            yield from pending

        return (future.result() for future in track_progress(submit_tasks(), label, total))

    def _ensure_spilled(self, item: object) -> SpilledValue:
        if isinstance(item, SpilledValue):
            return item
        return SpilledValue.write_value(item, self.directory)

    def _ensure_broadcast(self, value: object) -> BroadcastValue:
        if id(value) not in self._broadcasts:
            spilled = SpilledValue.write_value(value, self.directory)
            self._broadcasts[id(value)] = value, BroadcastValue(spilled.path, spilled.read_value)
        return self._broadcasts[id(value)][1]


@contextmanager
def connect_cluster(
    worker_count: int | None, scheduler: str | None, directory: Path
) -> Iterator[DaskExecutor]:
    """Start `worker_count` local processes, or else connect to the address `scheduler`.

    Every worker must see `directory` under the same path.
    """
    distributed = import_extra("distributed", "cluster")
    with ExitStack() as stack:
        if worker_count:
            cluster = _start_local_cluster(distributed, worker_count, directory)
            scheduler = stack.enter_context(cluster)
        try:
            client = stack.enter_context(distributed.Client(scheduler, set_as_default=False))
        except (OSError, ValueError) as error:
            fix = "Give the address that `dask scheduler` prints, such as tcp://host:8786."
            raise FactloomError(f"No scheduler at {scheduler} ({error}). {fix}") from None
        _check_workers(client, directory)
        try:
            yield DaskExecutor(client, directory)
        except distributed.KilledWorker as error:
            raise FactloomError(
                f"Several workers died on the same task, last {error.last_worker.address}. "
                "They probably ran out of memory: give each more, or use fewer."
            ) from None
        except distributed.client.FutureCancelledError as error:
            raise FactloomError(f"The cluster canceled the job ({error.reason}).") from None
        finally:
            if not worker_count:
                with suppress(OSError):  # an exception in flight is more informative
                    client.run(_release_broadcasts, directory, on_error="ignore")


@contextmanager
def _start_local_cluster(distributed: Any, worker_count: int, directory: Path) -> Iterator[Any]:
    # Dask limits its workers' threads through this process's environment.
    with patch.dict(os.environ), import_extra("dask", "cluster").config.set(DISABLED_HTTP_ROUTES):
        try:
            cluster = distributed.LocalCluster(
                n_workers=worker_count,
                threads_per_worker=1,
                host=LOOPBACK,
                security=True,  # or else any user of the machine could run code through it
                dashboard_address=f"{LOOPBACK}:0",
                scheduler_kwargs={"dashboard": False},
                memory_limit=0,  # Dask would count the mapped files, and has nothing to spill
                local_directory=str(directory),
                silence_logs=logging.CRITICAL,
            )
        except RuntimeError as error:
            fix = 'In a script, call factloom under `if __name__ == "__main__":`.'
            raise FactloomError(f"The workers did not start ({error}). {fix}") from error
        with cluster:
            yield cluster


def _check_workers(client: Any, directory: Path) -> None:
    """Raise unless every worker can write in `directory` and has this process's source code."""
    if not (is_writable := client.run(os.access, directory, os.W_OK)):
        log.warning("The cluster has no workers yet. Waiting for one")
    if addresses := [address for address in is_writable if not is_writable[address]]:
        raise FactloomError(
            f"These workers cannot write in {directory}: {format_truncated_list(addresses)}. "
            "Run them under your user account, and put the output in a directory that every "
            "machine has under the same path."
        )
    digests = client.run(compute_source_digests, on_error="return")
    if addresses := [
        address for address in digests if digests[address] != compute_source_digests()
    ]:
        raise _build_version_error(addresses)


def _build_version_error(addresses: list[str]) -> FactloomError:
    return FactloomError(
        f"These workers have no factloom, or another version: {format_truncated_list(addresses)}. "
        "Install this version there, and restart them."
    )


# The rest of this module runs on the workers.

_broadcast_cache: dict[Path, Any] = {}
_broadcast_cache_lock = threading.Lock()


def _run_task(
    stage: Callable[..., T],
    row: list[SpilledValue],
    broadcasts: dict[str, BroadcastValue],
    client_digests: list[str],
) -> T:
    if compute_source_digests() != client_digests:  # this worker joined after `_check_workers`
        raise _build_version_error([import_extra("distributed", "cluster").get_worker().address])
    with _broadcast_cache_lock:
        for broadcast in broadcasts.values():
            if broadcast.path not in _broadcast_cache:
                _broadcast_cache[broadcast.path] = broadcast.load()
    shared = {name: _broadcast_cache[broadcast.path] for name, broadcast in broadcasts.items()}
    with hide_progress_bars():
        return stage(*map(load_item, row), **shared)


def _release_broadcasts(directory: Path) -> None:
    for path in list(_broadcast_cache):
        if path.parent == directory:
            del _broadcast_cache[path]
