"""Values that are spilled to disk between two stages of one job.

They are pickles, in a directory that only the job can write and that no later job reads.
"""

import os
import pickle
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

import pyarrow as pa

T = TypeVar("T")

ALIGNMENT = 64  # bytes


@dataclass(frozen=True)
class SpilledValue:
    path: Path
    extents: tuple[tuple[int, int], ...]  # byte offset and size of the pickle, then of each array

    @classmethod
    def write_value(cls, value: object, directory: Path) -> Self:
        """Write `value` under a unique name, so that a retried task never overwrites a file."""
        arrays: list[pickle.PickleBuffer] = []
        pickled = pickle.dumps(value, 5, buffer_callback=arrays.append)
        buffers = [memoryview(pickled), *(array.raw() for array in arrays)]
        descriptor, name = tempfile.mkstemp(dir=directory)
        extents = []
        with os.fdopen(descriptor, "wb") as file:
            for buffer in buffers:
                extents.append((file.tell(), len(buffer)))
                file.write(buffer)
                file.write(bytes(-len(buffer) % ALIGNMENT))
        return cls(Path(name), tuple(extents))

    def read_value(self) -> Any:
        """Return the value, whose arrays are read-only memory maps that are paged in on demand."""
        with pa.memory_map(str(self.path)) as file:
            content = file.read_buffer()
        pickled, *arrays = (memoryview(content.slice(*extent)) for extent in self.extents)
        return pickle.loads(pickled, buffers=arrays)


def load_item(item: Any) -> Any:
    return item.read_value() if isinstance(item, SpilledValue) else item


class PartitionStore(Generic[T]):
    """One value for each partition of a stage, loaded one at a time.

    Its files are deleted when it is garbage-collected, but not when a pickled copy is.
    """

    def __init__(self, items: Sequence[T | SpilledValue]):
        self.items = items
        paths = [item.path for item in items if isinstance(item, SpilledValue)]
        weakref.finalize(self, _delete_files, paths)

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[T]:
        return map(load_item, self.items)


def _delete_files(paths: list[Path]) -> None:
    for path in paths:
        with suppress(OSError):  # deleted with its directory, or still mapped on Windows
            path.unlink()
