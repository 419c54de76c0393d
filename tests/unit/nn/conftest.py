import pytest
import torch


@pytest.fixture(autouse=True)
def use_fixed_seed():
    torch.manual_seed(0)
