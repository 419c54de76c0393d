import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.testing import assert_close

from factloom.nn.encoders.gru import BiGRU


@given(st.lists(st.integers(1, 7), min_size=1, max_size=5))
def test_bigru_outputs_and_gradients_match_pytorch(lengths):
    gru, reference = BiGRU(5, 4).double(), nn.GRU(5, 4, bidirectional=True).double()
    inputs = torch.randn(sum(lengths), 5, dtype=torch.double, requires_grad=True)
    weights = {}
    for direction, suffix in enumerate(["l0", "l0_reverse"]):
        weights[f"weight_ih_{suffix}"] = gru.input_weight[direction].T
        weights[f"weight_hh_{suffix}"] = gru.state_weight[direction].T
        weights[f"bias_ih_{suffix}"] = gru.input_bias[direction, 0]
        weights[f"bias_hh_{suffix}"] = gru.state_bias[direction, 0]
    states = [
        torch.func.functional_call(reference, weights, (sentence, gru.initial[:, 0]))[0]
        for sentence in inputs.split(lengths)
    ]
    actual, expected = gru(inputs, np.array(lengths)), torch.cat(states).view(-1, 2, 4).sum(1)
    assert_close(actual, expected)
    variables, grad_output = [inputs, *gru.parameters()], torch.randn_like(expected)
    assert_close(
        torch.autograd.grad(actual, variables, grad_output),
        torch.autograd.grad(expected, variables, grad_output),
    )
