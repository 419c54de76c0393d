import torch
from torch.testing import assert_close

from factloom.nn.pooling import AttentionPool


def test_attention_weights_sum_to_one_in_each_nonempty_segment():
    segment_ids = torch.tensor([0, 0, 0, 2, 3, 3])
    weights = AttentionPool(8).compute_weights(torch.randn(6, 8) * 50, segment_ids, 4)
    assert_close(torch.zeros(4).index_add(0, segment_ids, weights), torch.tensor([1.0, 0, 1, 1]))
