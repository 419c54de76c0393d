import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.testing import assert_close

from factloom.training.optimizers import RowAdam


@given(st.lists(st.lists(st.integers(0, 5), min_size=1, max_size=8), min_size=1, max_size=6))
def test_row_adam_updates_equal_sparse_adam(batches):
    def train_table(optimizer_class):
        table = nn.Embedding.from_pretrained(
            torch.arange(1.0, 19).view(6, 3), freeze=False, sparse=True
        )
        optimizer = optimizer_class([{"params": [table.weight], "lr": 0.1}])
        for rows in batches:
            table(torch.tensor(rows)).square().sum().backward()
            optimizer.step()
            optimizer.zero_grad()
        return table.weight

    assert_close(train_table(RowAdam), train_table(torch.optim.SparseAdam))
