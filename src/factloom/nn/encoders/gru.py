"""A bidirectional GRU over packed sentences, with both directions in each matrix product.

The backward pass is explicit, because autograd's overhead for many small steps exceeds their
arithmetic. The tests compare both passes with `torch.nn.GRU`.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from factloom.execution.device import copy_to_device
from factloom.utils.arrays import Array, compute_offsets, compute_segment_ids, concatenate_ranges


def schedule_steps(lengths: Array) -> tuple[list[int], Array]:
    """Return the batch size of each time step, and the token indices [2, T] that the two
    directions read, ordered by time step and then by descending sentence length."""
    order = np.argsort(-lengths, kind="stable")
    batch_sizes = len(lengths) - np.cumsum(np.bincount(lengths))[:-1]
    steps = compute_segment_ids(batch_sizes)
    sentence_ids = order[concatenate_ranges(np.zeros_like(batch_sizes), batch_sizes)]
    offsets = compute_offsets(lengths)
    token_indices = offsets[sentence_ids] + steps, offsets[sentence_ids + 1] - 1 - steps
    return batch_sizes.tolist(), np.stack(token_indices)


class BiGRU(nn.Module):
    """The two directions' states are added, and start from learned vectors (eqs. 3–10)."""

    def __init__(self, input_size: int, hidden_size: int):
        super().__init__()

        def create_parameter(*shape: int) -> nn.Parameter:
            bound = hidden_size**-0.5
            return nn.Parameter(torch.empty(2, *shape).uniform_(-bound, bound))

        # The columns are those of the reset gate, the update gate and the candidate state.
        self.input_weight = create_parameter(input_size, 3 * hidden_size)
        self.input_bias = create_parameter(1, 3 * hidden_size)
        self.state_weight = create_parameter(hidden_size, 3 * hidden_size)
        self.state_bias = create_parameter(1, 3 * hidden_size)
        self.initial = create_parameter(1, hidden_size)

    def forward(self, inputs: Tensor, lengths: Array) -> Tensor:
        """Map concatenated sentences [T, input_size] of `lengths` to states [T, hidden_size]."""
        batch_sizes, token_indices = schedule_steps(lengths)
        steps = copy_to_device(token_indices, inputs.device).split(batch_sizes, dim=1)
        weights = self.input_weight, self.input_bias, self.state_weight, self.state_bias
        return _Recurrence.apply(inputs, self.initial, *weights, steps, torch.is_grad_enabled())


class _Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        inputs: Tensor,
        initial: Tensor,
        input_weight: Tensor,
        input_bias: Tensor,
        state_weight: Tensor,
        state_bias: Tensor,
        steps: tuple[Tensor, ...],
        requires_grad: bool,
    ) -> Tensor:
        size = initial.shape[2]
        output = inputs.new_zeros(len(inputs), size)
        state = initial.expand(2, steps[0].shape[1], size)
        ctx.tape, ctx.input_shape = [], inputs.shape
        ctx.save_for_backward(input_weight, state_weight)
        for step in steps:
            token_indices, batch_size = step.reshape(-1), step.shape[1]
            step_inputs = inputs.index_select(0, token_indices).view(2, batch_size, -1)
            previous = state[:, :batch_size]
            input_terms = torch.baddbmm(input_bias, step_inputs, input_weight)
            state_terms = torch.baddbmm(state_bias, previous, state_weight)
            gates = torch.add(input_terms[..., :-size], state_terms[..., :-size]).sigmoid_()
            reset, update = gates[..., :size], gates[..., size:]
            recurrent_term = state_terms[..., -size:]
            candidate = torch.addcmul(input_terms[..., -size:], reset, recurrent_term).tanh_()
            state = torch.lerp(candidate, previous, update)
            output.index_add_(0, token_indices, state.view(-1, size))
            if requires_grad:
                activations = step_inputs, previous, gates, recurrent_term, candidate
                ctx.tape.append((token_indices, activations))
        return output

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor | None, ...]:
        input_weight, state_weight = ctx.saved_tensors
        size = state_weight.shape[1]
        input_weight_t, state_weight_t = input_weight.mT.contiguous(), state_weight.mT.contiguous()
        grad_inputs = grad_output.new_zeros(ctx.input_shape)
        grad_input_weight, grad_state_weight = map(torch.zeros_like, ctx.saved_tensors)
        grad_input_bias, grad_state_bias = grad_output.new_zeros(2, 2, 1, 3 * size)
        grad_previous = grad_output.new_zeros(2, 0, size)
        while ctx.tape:
            token_indices, activations = ctx.tape.pop()
            step_inputs, previous, gates, recurrent_term, candidate = activations
            reset, update = gates[..., :size], gates[..., size:]
            grad_state = grad_output.index_select(0, token_indices).view_as(candidate)
            grad_state[:, : grad_previous.shape[1]] += grad_previous
            grad_previous = grad_state * update
            grad_candidate = torch.ops.aten.tanh_backward(grad_state - grad_previous, candidate)

            grad_terms = grad_output.new_empty(2, previous.shape[1], 3 * size)
            grad_gates = grad_terms[..., :-size]
            torch.mul(grad_candidate, recurrent_term, out=grad_terms[..., :size])
            torch.mul(grad_state, previous - candidate, out=grad_terms[..., size:-size])
            torch.ops.aten.sigmoid_backward(grad_gates, gates, grad_input=grad_gates)

            # The input and state terms have the same gate gradients. Their candidate gradients
            # differ, because the reset gate scales only the state term.
            torch.mul(grad_candidate, reset, out=grad_terms[..., -size:])
            grad_previous.baddbmm_(grad_terms, state_weight_t)
            grad_state_weight.baddbmm_(previous.mT, grad_terms)
            grad_state_bias += grad_terms.sum(1, keepdim=True)
            grad_terms[..., -size:] = grad_candidate
            grad_step_inputs = torch.bmm(grad_terms, input_weight_t).flatten(0, 1)
            grad_inputs.index_add_(0, token_indices, grad_step_inputs)
            grad_input_weight.baddbmm_(step_inputs.mT, grad_terms)
            grad_input_bias += grad_terms.sum(1, keepdim=True)
        grad_initial = grad_previous.sum(1, keepdim=True)
        grad_weights = grad_input_weight, grad_input_bias, grad_state_weight, grad_state_bias
        return grad_inputs, grad_initial, *grad_weights, None, None
