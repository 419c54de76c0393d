"""The executor, which maps a stage over partitions and stores the results."""

from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from factloom.execution.spill import PartitionStore, SpilledValue, load_item
from factloom.utils.progress import hide_progress_bars, track_progress
from factloom.utils.threads import map_in_threads

T = TypeVar("T")
S = TypeVar("S", bound=Sized)


@dataclass
class Executor:
    """Runs stages in this process. Without a `directory`, their results stay in memory.

    A stage is a pure function. It is called with one item of each column and with all the
    `shared` keyword arguments, none of which may be mutated afterwards.
    """

    directory: Path | None = None

    def map(
        self,
        label: str,
        stage: Callable[..., T],
        *columns: Iterable[Any],
        threads: bool = True,
        **shared: Any,
    ) -> Iterator[T]:
        """Yield the results of `stage` in the order of `columns`, under the progress bar `label`.

        Pass `threads=False` for a stage that runs a network, which starts threads itself.
        """
        total = len(columns[0]) if isinstance(columns[0], Sized) else None
        items = (
            column.items if isinstance(column, PartitionStore) else column for column in columns
        )
        rows = zip(*items, strict=True)
        return iter(self._run_stage(label, total, stage, rows, shared, threads))

    def map_to_stores(
        self, label: str, stage: Callable[..., tuple], *columns: Iterable[Any], **options: Any
    ) -> list[PartitionStore[Any]]:
        """Call `map`, and return one store for each element of the tuples that `stage` returns."""
        spilling_stage = partial(_spill_results, stage, self.directory)
        results = self.map(label, spilling_stage, *columns, **options)
        return [PartitionStore(items) for items in zip(*results, strict=True)]

    def broadcast_value(
        self, value: T, save: Callable[[T, Path], None], load: Callable[[Path], T]
    ) -> None:
        """Send the shared `value` to other processes through `save` and `load`, not by pickle."""

    def _run_stage(
        self,
        label: str,
        total: int | None,
        stage: Callable[..., T],
        rows: Iterator[tuple],
        shared: dict[str, Any],
        threads: bool,
    ) -> Iterable[T]:
        def call_stage(row: tuple) -> T:
            with nullcontext() if total == 1 else hide_progress_bars():
                return stage(*map(load_item, row), **shared)

        if total == 1:
            return map(call_stage, rows)
        results = map_in_threads(call_stage, rows) if threads else map(call_stage, rows)
        return track_progress(results, label, total)


IN_MEMORY = Executor()


def _spill_results(
    stage: Callable[..., tuple], directory: Path | None, *row: Any, **shared: Any
) -> list:
    results = stage(*row, **shared)
    return [SpilledValue.write_value(value, directory) if directory else value for value in results]


def merge_incrementally(parts: Iterable[S], merge: Callable[[list[S]], S]) -> S:
    """Reduce one or more `parts` in order, with memory proportional to the result's size.

    Pending parts are merged once they outgrow the accumulated result, which amortizes its copies.
    """
    pending: list[S] = []  # the first is the accumulated result
    unmerged_size = 0
    for part in parts:
        unmerged_size += len(part) if pending else 0
        pending.append(part)
        if unmerged_size > len(pending[0]):
            pending, unmerged_size = [merge(pending)], 0
    return merge(pending)
