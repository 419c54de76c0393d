"""This process's rank under torchrun, read from the environment without importing PyTorch."""

import os
from typing import NamedTuple


class ProcessRank(NamedTuple):
    rank: int = 0
    world_size: int = 1
    local_rank: int = 0  # among the processes of this machine


def get_process_rank() -> ProcessRank:
    if "TORCHELASTIC_RUN_ID" not in os.environ:
        return ProcessRank()
    return ProcessRank(*(int(os.environ[name]) for name in ("RANK", "WORLD_SIZE", "LOCAL_RANK")))
