"""The choice of a command's executor: in this process or on a Dask cluster."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from factloom.errors import FactloomError
from factloom.execution.dask_executor import connect_cluster
from factloom.execution.executor import Executor
from factloom.io.files import MARKER


@contextmanager
def open_executor(
    parent_directory: Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Iterator[Executor]:
    """Yield an executor that spills into a temporary directory in `parent_directory`.

    It runs on `workers` local processes, on the cluster of `scheduler`, or else in this process.
    """
    if workers is not None and workers < 1:
        raise FactloomError(f"--workers is {workers}. Give a number from 1.")
    if workers is not None and scheduler is not None:
        raise FactloomError("Give either --workers or --scheduler, not both.")
    with tempfile.TemporaryDirectory(
        prefix=f"{MARKER}-work-", dir=parent_directory, ignore_cleanup_errors=True
    ) as name:
        directory = Path(name).absolute()
        if workers or scheduler:
            with connect_cluster(workers, scheduler, directory) as executor:
                yield executor
        else:
            yield Executor(directory)
