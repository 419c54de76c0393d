"""The sharding of a batch between processes."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from factloom.execution.distributed import DistributedContext


@given(st.lists(st.integers(1, 3), min_size=1, max_size=9), st.integers(1, 5))
def test_shard_batch_counts_each_group_once_and_leaves_no_rank_empty(group_sizes, world_size):
    group_ids = np.repeat(np.arange(len(group_sizes)), group_sizes)
    counted_groups = []
    for rank in range(world_size):
        is_local, weight = DistributedContext(rank, world_size).shard_batch(group_ids)
        local_groups = set(group_ids[is_local])
        assert local_groups and weight in (0, len(local_groups) / len(group_sizes))
        counted_groups += local_groups if weight else []
    assert sorted(counted_groups) == list(range(len(group_sizes)))
