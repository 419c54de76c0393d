"""Progress bars, log filters and stage timing."""

import logging
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from rich.console import Console
from rich.progress import track as rich_track

from factloom.errors import FactloomError

T = TypeVar("T")

log = logging.getLogger("factloom")
console = Console(stderr=True)
_bars_hidden: ContextVar[bool] = ContextVar("bars_hidden", default=False)
_stage_seconds: ContextVar[dict[str, float] | None] = ContextVar("stage_seconds", default=None)


def track_progress(items: Iterable[T], label: str, total: int | None = None) -> Iterable[T]:
    """Iterate over `items`, with a bar that shows the remaining time if stderr is a terminal."""
    if _bars_hidden.get() or not console.is_terminal:
        return items
    return rich_track(items, label, total, console=console, transient=True)


@contextmanager
def hide_progress_bars() -> Iterator[None]:
    token = _bars_hidden.set(True)
    try:
        yield
    finally:
        _bars_hidden.reset(token)


@contextmanager
def suppress_output() -> Iterator[None]:
    """Hide the progress bars and log messages of the `with` block."""

    def drop_record(_: logging.LogRecord) -> bool:
        return False

    log.addFilter(drop_record)
    try:
        with hide_progress_bars():
            yield
    finally:
        log.removeFilter(drop_record)


@contextmanager
def capture_warnings(suppress: bool = False) -> Iterator[list[str]]:
    """Collect the warnings that the `with` block logs.

    If `suppress` is true, they are emitted only when the block raises a `FactloomError`.
    """
    warnings: list[str] = []

    def capture_record(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.WARNING:
            warnings.append(record.getMessage())
        return record.levelno < logging.WARNING or not suppress

    log.addFilter(capture_record)  # a handler would disable `logging.lastResort`
    try:
        yield warnings
    except FactloomError:
        log.removeFilter(capture_record)
        for warning in warnings if suppress else ():
            log.warning("%s", warning)
        raise
    finally:
        log.removeFilter(capture_record)


@contextmanager
def record_stage_times() -> Iterator[dict[str, float]]:
    """Collect the duration in seconds of each `time_stage` inside the `with` block, by name."""
    seconds: dict[str, float] = {}
    token = _stage_seconds.set(seconds)
    try:
        yield seconds
    finally:
        _stage_seconds.reset(token)


@contextmanager
def time_stage(name: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    elapsed = time.perf_counter() - start
    log.info("%s: %.1f s", name, elapsed)
    if (seconds := _stage_seconds.get()) is not None:
        seconds[name] = round(seconds.get(name, 0) + elapsed, 2)
