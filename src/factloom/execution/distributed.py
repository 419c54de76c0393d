"""Data-parallel training: each process runs the same code on one shard of every batch."""

import atexit
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

from factloom.errors import FactloomError
from factloom.execution import launch
from factloom.utils.arrays import Array
from factloom.utils.progress import suppress_output

T = TypeVar("T")

CONTROL_TIMEOUT = timedelta(days=1)  # other ranks may compute what rank 0 reads from a checkpoint


@dataclass(frozen=True)
class DistributedContext:
    rank: int = 0
    world_size: int = 1
    gradient_group: Any = None  # the process group for the collectives of every step
    control_group: Any = None  # the process group between stages, with `CONTROL_TIMEOUT`

    def shard_batch(self, group_ids: Array) -> tuple[Array, float]:
        """Return a mask of this process's items in a batch, and their weight in the batch.

        `group_ids` ascend from 0, and a group's items stay together. A process without a group
        repeats another's with weight 0, since it must still take the step.
        """
        group_count = int(group_ids[-1]) + 1
        weight = len(range(self.rank, group_count, self.world_size)) / group_count
        return group_ids % self.world_size == self.rank % group_count, weight

    def all_reduce(self, values: Tensor) -> Tensor:
        """Sum `values` over all processes, in place."""
        if self.world_size > 1:
            dist.all_reduce(values, group=self.gradient_group)
        return values

    def broadcast(self, value: T) -> T:
        """Wait for all processes, and return the `value` of rank 0."""
        values = [value]
        if self.world_size > 1:
            dist.barrier(self.control_group)
            dist.broadcast_object_list(values, 0, self.control_group)
        return values[0]


SINGLE_PROCESS = DistributedContext()


@contextmanager
def join_process_group(device: torch.device) -> Iterator[DistributedContext]:
    """Yield the context of torchrun's processes, or `SINGLE_PROCESS`. Only rank 0 logs."""
    process = launch.get_process_rank()
    context = _create_context(process, device) if process.world_size > 1 else SINGLE_PROCESS
    try:
        with suppress_output() if context.rank else nullcontext():
            yield context
            context.broadcast(None)  # no process continues before the model is saved
    except RuntimeError as error:
        if not (isinstance(error, dist.DistError) or "gloo" in str(error).lower()):
            raise
        raise FactloomError(
            f"Process {context.rank} of {context.world_size} lost its connection to another "
            "process, whose error gives the cause. The same command resumes. "
            f"({str(error).splitlines()[0]})"
        ) from None


@cache
def _create_context(process: launch.ProcessRank, device: torch.device) -> DistributedContext:
    backend = "gloo"
    if device.type == "cuda":
        if process.local_rank >= (gpu_count := torch.cuda.device_count()):
            raise FactloomError(f"Each process needs a GPU. Set --nproc-per-node to {gpu_count}.")
        torch.cuda.set_device(process.local_rank)
        backend = "cpu:gloo,cuda:nccl"
    if not dist.is_initialized():
        dist.init_process_group("gloo")
        atexit.register(dist.destroy_process_group)
    control_group = dist.new_group(backend="gloo", timeout=CONTROL_TIMEOUT)
    gradient_group = dist.new_group(backend=backend)
    return DistributedContext(process.rank, process.world_size, gradient_group, control_group)
