"""Device selection, transfers, precision and random state."""

import ctypes
import platform
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import TypeVar

import torch

from factloom.utils.arrays import Array
from factloom.utils.threads import get_thread_count, map_in_threads

Item = TypeVar("Item")
Result = TypeVar("Result")

CPU = torch.device("cpu")
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # parameters of glibc's `mallopt`


@cache
def initialize_device() -> torch.device:
    """Return CUDA if it is available, or else the CPU. Only a process's entry points call this.

    For the CPU, glibc is told to keep freed memory, so that each batch does not fault it in again.
    """
    if torch.cuda.is_available():
        return torch.device("cuda")
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(M_TRIM_THRESHOLD, 512 << 20)
    return CPU


def map_over_cores(
    function: Callable[[Item], Result], items: Sequence[Item], device: torch.device
) -> Iterator[Result]:
    """Apply `function`, which runs a network on `device`, to each item in order.

    On a CPU each thread takes an item, since cores that share one are idle between operations.
    """
    core_count = torch.get_num_threads()
    thread_count = min(core_count, get_thread_count(), len(items))
    if thread_count <= 1 or device.type != "cpu":
        yield from map(function, items)
        return

    def call_with_thread_limit(item: Item) -> Result:
        if torch.get_num_threads() != core_count // thread_count:
            torch.set_num_threads(core_count // thread_count)
        return function(item)

    try:
        yield from map_in_threads(call_with_thread_limit, items, thread_count)
    finally:
        torch.set_num_threads(core_count)  # a new thread inherits the count last set in any thread


def copy_to_device(values: Array, device: torch.device) -> torch.Tensor:
    """Copy without blocking, so that the host prepares the next batch while a GPU works."""
    tensor = torch.from_numpy(values)
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)


@contextmanager
def use_deterministic_algorithms(device: torch.device) -> Iterator[None]:
    """Make a GPU sum in a fixed order, as a CPU does, wherever PyTorch supports that."""
    if device.type == "cpu" or torch.are_deterministic_algorithms_enabled():
        yield
        return
    torch.use_deterministic_algorithms(True, warn_only=True)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(False)


@contextmanager
def flush_denormals() -> Iterator[None]:
    """Treat denormal floats as 0 inside the block, since a CPU multiplies them very slowly."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


def fork_random_state(device: torch.device) -> AbstractContextManager[None]:
    """Restore the random state of the CPU and of `device` when the block exits."""
    return torch.random.fork_rng([torch.cuda.current_device()] if device.type == "cuda" else [])


def get_random_state(device: torch.device) -> list[torch.Tensor]:
    device_states = [torch.cuda.get_rng_state()] if device.type == "cuda" else []
    return [torch.get_rng_state(), *device_states]


def set_random_state(states: list[torch.Tensor]) -> None:
    torch.set_rng_state(states[0])
    for state in states[1:]:
        torch.cuda.set_rng_state(state)


def use_mixed_precision(device: torch.device) -> AbstractContextManager[object]:
    """Compute matrix products in bfloat16 inside the block, if the hardware supports it."""
    if _has_bfloat16(device.type):
        return torch.autocast(device.type, torch.bfloat16)
    return nullcontext()


@cache
def _has_bfloat16(device_type: str) -> bool:
    if device_type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    is_native = device_type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return is_native and torch.ops.mkldnn._is_mkldnn_bf16_supported()
