"""Timing, peak memory and output, shared by the benchmarks."""

import multiprocessing
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from factloom.io.paper_tables import format_markdown

FACTLOOM_COMMAND = [sys.executable, "-m", "factloom"]

Row = dict[str, Any]
T = TypeVar("T")


def time_call(function: Callable[..., object], *arguments: object) -> float:
    """Return the wall-clock seconds of `function(*arguments)`."""
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def get_peak_gb(usage: resource.struct_rusage | None = None) -> float:
    """Return the peak resident memory in `usage`, by default that of this process."""
    usage = usage or resource.getrusage(resource.RUSAGE_SELF)
    return usage.ru_maxrss * 1024 / 1e9  # KiB on Linux


def call_in_subprocess(function: Callable[..., T], *arguments: object) -> T:
    """Call `function` in a new process, so that its memory does not count toward this one's."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


@contextmanager
def start_server(run_directory: Path) -> Iterator[int]:
    """Run `factloom serve` on loopback for the duration of the block, and yield its port."""
    command = [*FACTLOOM_COMMAND, "serve", run_directory, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            for line in server.stderr:
                if "http://127.0.0.1:" in line:
                    break
                print(line, end="", file=sys.stderr)
            else:
                sys.exit(f"`factloom serve {run_directory}` exited before it listened.")
            yield int(line.strip("/\n").rpartition(":")[2])
        finally:
            server.terminate()


def print_table(rows: list[Row]) -> None:
    print(format_markdown(rows), flush=True)
