"""The resources that training and inference are given."""

from dataclasses import dataclass

import torch

from factloom.execution.checkpoints import NO_CHECKPOINTS, CheckpointStore
from factloom.execution.distributed import SINGLE_PROCESS, DistributedContext


@dataclass(frozen=True)
class Runtime:
    device: torch.device
    checkpoints: CheckpointStore = NO_CHECKPOINTS
    distributed: DistributedContext = SINGLE_PROCESS
