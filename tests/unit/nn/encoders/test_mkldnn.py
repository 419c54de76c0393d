import copy

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.testing import assert_close

from factloom.execution.device import use_mixed_precision
from factloom.nn.encoders.mkldnn import pack_linear_layers


@pytest.mark.parametrize("has_bias", [True, False])
def test_packed_layer_follows_every_change_of_its_weights(has_bias):
    pack_linear_layers(module := nn.Sequential(nn.Linear(32, 16, has_bias)))
    [layer], inputs = module, torch.randn(2, 5, 32)
    assert type(layer) is not nn.Linear

    def assert_uses_current_weights(layer):
        with torch.inference_mode(), use_mixed_precision(inputs.device):
            actual = layer(inputs).float()
        assert_close(actual, F.linear(inputs, layer.weight, layer.bias), atol=0.1, rtol=0.02)

    assert_uses_current_weights(layer)
    layer.load_state_dict(nn.Linear(32, 16, has_bias).state_dict())
    assert_uses_current_weights(layer)
    with use_mixed_precision(inputs.device):
        layer(inputs).sum().backward()
    torch.optim.AdamW(layer.parameters(), 0.3, fused=True).step()
    assert_uses_current_weights(layer)
    with torch.no_grad():
        layer.weight.neg_()
    assert_uses_current_weights(layer)
    assert_uses_current_weights(copy.deepcopy(layer))
